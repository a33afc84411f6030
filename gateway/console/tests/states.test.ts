import type { Page } from "playwright-core";
import { beforeAll, expect, test } from "vitest";

import { STAFF_PAGES, pagesOf } from "./harness/pages";
import { admin, createTenant } from "./harness/tenants";
import { button, holdRequests, sees, startTurningTo, turnTo, visitAs } from "./harness/visit";

const FINGERPRINT = "0123456789abcdef";
const PAGES = ["/", ...STAFF_PAGES, ...pagesOf("blank", FINGERPRINT)];
const ERROR = "The test broke this.";

beforeAll(async () => void (await createTenant("blank")));

/** The console does not retry a 400, which spares a second on each page. */
const breakRequests = (page: Page, url: string | RegExp, status = 400) =>
  page.route(url, (route) => route.fulfill({ status, json: { error: ERROR } }));

async function expectErrors(page: Page, paths: string[]) {
  for (const path of paths) {
    await turnTo(page, path);
    await expect.poll(() => page.locator("[role=alert]").allInnerTexts(), { message: path }).toContain(ERROR);
  }
}

test("every page shows that it is loading, and then why it failed", async () => {
  const page = await visitAs("admin", "/account");
  await button(page, "Log out").waitFor();
  await breakRequests(page, "**/api/**");
  const release = await holdRequests(page, "**/api/**");
  // The box that scores a statement is ready before any answer.
  for (const path of PAGES.filter((path) => !path.endsWith("tab=score"))) {
    await startTurningTo(page, path);
    expect(await page.locator("main [aria-busy=true]").count(), path).toBeGreaterThan(0);
  }
  release();
  await expectErrors(page, PAGES);
});

test("a part of a page shows its own error, and a passing one can be tried again", async () => {
  const tenant = await createTenant("partial");
  await tenant.log("app", [{ message: "hello" }]);
  await admin.PUT("/api/tenants/{name}/dashboards/{dashboard}", {
    params: { path: { name: "partial", dashboard: "main" } },
    body: { panels: [{ title: "All", sql: "SELECT * FROM app", view: "table" }] },
  });
  const page = await visitAs("admin", "/account");
  await breakRequests(page, /\/api\/(.*\/)?(incidents|quotas|statements|running|query|keys|score)(\?|$)/);
  await expectErrors(page, [
    "/",
    "/tenants/partial?tab=limits",
    "/tenants/partial?tab=incidents",
    `/queries/partial/${FINGERPRINT}`,
    "/logs?tenant=partial",
    "/logs?tenant=partial&mode=sql",
    "/dashboards?tenant=partial",
    "/kv?tenant=partial",
  ]);

  await breakRequests(page, "**/api/standings?*", 503);
  // This page does not poll, so only the button asks again.
  await turnTo(page, "/logs");
  await sees(page.getByRole("alert"), ERROR);
  await page.unroute("**/api/standings?*");
  await button(page, "Try again").click();
  await sees(page, "Choose a tenant");
  expect(await page.getByRole("alert").count()).toBe(0);
});

test("a page with nothing to show says so", async () => {
  const now = Math.floor(Date.now() / 1000);
  const sayings = {
    [`/?range=${now - 7200}-${now - 3600}`]: "No work in this range",
    "/tenants?search=nobody": "No tenant matches",
    "/tenants/blank": "No such statements in this range",
    "/tenants/blank?tab=limits&find=nonsense": "No limit matches",
    "/tenants/blank?tab=incidents": "No incidents in this range",
    "/tenants/blank?tab=rules": "No rules",
    "/queries?tenant=blank": "No such statements in this range",
    "/queries?tenant=blank&tab=start": "No such statements yet",
    "/queries?tenant=blank&tab=running": "Nothing is running",
    [`/queries/blank/${FINGERPRINT}`]: "No example to score",
    "/logs?tenant=blank": "No logstores yet",
    "/dashboards?tenant=blank": "No dashboards yet",
    "/kv?tenant=blank": "No keys",
    "/audit?who=nobody": "No such changes",
    "/alarms": "No alarms",
    "/nowhere": "There is no such page.",
  };
  const page = await visitAs("admin", "/account");
  // Other tests raise alarms, and nothing clears them.
  await page.route("**/api/alarms", (route) => route.fulfill({ json: { alarms: [], has_webhook: false } }));
  for (const [path, saying] of Object.entries(sayings)) {
    await turnTo(page, path);
    expect(await page.locator(".empty strong").allInnerTexts(), path).toContain(saying);
  }
});
