// Prints how long each page of a running gateway takes to show a week of its data, with nothing in the browser's cache.

import { chromium } from "playwright-core";

import { adminClient, linkFor } from "../harness/admin.ts";
import { isSettled, launchArguments } from "../harness/chromium.ts";
import { STAFF_PAGES, pagesOf } from "../harness/pages.ts";

const RUNS = 3;

const { FAIRGATE_URL: baseURL, FAIRGATE_TOKEN: token, BENCH_TENANT: tenant } = process.env;
if (!baseURL || !token || !tenant) throw new Error("set FAIRGATE_URL, FAIRGATE_TOKEN and BENCH_TENANT");

const admin = adminClient(baseURL, token);
const load = await admin.GET("/api/load", { params: { query: { tenant, within: "7d", limit: 1 } } });
const fingerprint = load.data?.statements[0]?.fingerprint;
if (!fingerprint) throw new Error(`${tenant} has sent no statement in the last week`);

const browser = await chromium.launch(launchArguments());
try {
  const page = await browser.newPage({ baseURL, viewport: { width: 1366, height: 800 } });
  const devtools = await page.context().newCDPSession(page);
  await page.goto(await linkFor(admin, "admin"));
  await page.getByText("Welcome, admin").waitFor();

  console.log("| Page | Milliseconds |\n| --- | ---: |");
  for (const path of ["/", "/queries", "/queries?tab=start", ...STAFF_PAGES, ...pagesOf(tenant, fingerprint)]) {
    const times: number[] = [];
    for (let run = 0; run < RUNS; run++) {
      await page.goto("about:blank");
      await devtools.send("Network.clearBrowserCache");
      await page.goto(`${path}${path.includes("?") ? "&" : "?"}range=7d`, { waitUntil: "commit" });
      await page.waitForFunction(isSettled);
      // The page's own clock starts with the navigation.
      times.push(await page.evaluate(() => performance.now()));
      const errors = await page.getByRole("alert").allInnerTexts();
      if (errors.length > 0) throw new Error(`${path}: ${errors.join(" ")}`);
    }
    const median = times.sort((a, b) => a - b)[Math.floor(RUNS / 2)]!;
    console.log(`| \`${path.replace(fingerprint, "FINGERPRINT")}\` | ${Math.round(median)} |`);
  }
} finally {
  await browser.close();
}
