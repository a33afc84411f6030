import { expect, test } from "vitest";

import { HTML, admin, createTenant } from "./harness/tenants";
import {
  button,
  card,
  downloadedLines,
  holdRequests,
  link,
  row,
  sees,
  submit,
  turnTo,
  visitAs,
  visitAsTenant,
} from "./harness/visit";

test("logs are searched, filtered, exported and saved to a dashboard", async () => {
  const tenant = await createTenant("logger");
  await tenant.log("app", [
    { level: "error", message: `${HTML} timeout`, delta: 1 },
    { level: "warn", message: "=1+1 timeout", delta: -5 },
    { level: "info", message: "all is well", delta: 2 },
  ]);
  const page = await visitAs("admin", "/logs");
  await page.getByRole("combobox", { name: "Tenant" }).fill("logg");
  await page.getByRole("option", { name: "logger" }).click();
  await sees(card(page, "Histogram"), "3 rows");
  await page.getByLabel("Search the logs").fill("timeout");
  await button(page, "Run").click();
  await sees(card(page, "Histogram"), "2 rows");
  await card(page, "Rows").getByText(HTML).click();
  await sees(card(page, "Rows").locator("dd"), HTML);
  expect(await page.locator("main img").count()).toBe(0);

  await card(page, "Fields").getByText("level").click();
  await card(page, "Fields").getByRole("button", { name: "warn" }).click();
  await sees(card(page, "Histogram"), "1 row,");
  const lines = await downloadedLines(page, button(page, "Export CSV"));
  expect(lines).toHaveLength(2);
  expect(lines[1]!.split(",")).toEqual(expect.arrayContaining([`"'=1+1 timeout"`, "-5"]));

  await button(page, "Save to dashboard").click();
  await submit(page, "Save", { Title: "Timeouts", Dashboard: "On call" });
  await sees(page, "Saved to On call.");
  await link(page, "Dashboards").click();
  await sees(card(page, "Timeouts"), "=1+1 timeout");
  expect(await card(page, "Timeouts").locator("tbody tr").count()).toBe(1);
});

test("an incomplete answer is marked, and fills in by itself with every digit", async () => {
  const tenant = await createTenant("scanty");
  // More segments than a query reads at once. Those of different days are never merged.
  for (const daysAgo of [1, 2, 3, 4]) {
    await tenant.log("app", [{ _time: new Date(Date.now() - daysAgo * 86_400_000), message: "hello" }]);
    await tenant.sql("ALTER TABLE logs.app FLUSH");
  }
  await admin.PATCH("/api/tenants/{name}", { params: tenant.params, body: { limits: { max_log_scan_bytes: "1B" } } });
  const sql =
    "SELECT COUNT(*) + 9007199254740989 AS n, MAX(LENGTH(message)) FROM app WHERE _time >= $from AND _time < $to";
  const page = await visitAsTenant("scanty", "/account");
  // Only the first answer comes at once, or the mark could be gone before it is seen.
  const release = await holdRequests(page, "**/query");
  await page.route("**/query", (route) => route.continue(), { times: 1 });
  await turnTo(page, `/logs?range=7d&mode=sql&sql=${encodeURIComponent(sql)}`);
  await sees(page, "Incomplete:");
  release();
  await sees(card(page, "Result"), "9007199254740993");
  expect(await page.getByText("Incomplete:").count()).toBe(0);
});

test("keys are browsed by prefix and kind, and a board shows its members", async () => {
  await createTenant(
    "keeper",
    `INSERT INTO kv.items (k, v) VALUES ('cart:1', '<b>tea</b>'), ('note:1', 'other');
     SELECT kv.incr('cart:count', 7);
     INSERT INTO kv.ranks (board, member, score) VALUES ('weekly', 'low', 1), ('weekly', 'high', 9);
     INSERT INTO kv.cache (k, v) VALUES ('page', 'x');
     SELECT v FROM kv.cache WHERE k = 'page'; SELECT v FROM kv.cache WHERE k = 'none'`,
  );
  const page = await visitAsTenant("keeper", "/kv");
  await sees(page, "50%");
  await button(page, "weekly").click();
  await row(card(page, "weekly"), "high").waitFor();
  expect(await card(page, "weekly").locator("td").allInnerTexts()).toEqual(["1", "high", "9", "2", "low", "1"]);

  const keys = () => card(page, "Keys").locator("tbody button").allInnerTexts();
  await page.getByRole("searchbox").fill("cart:");
  await expect.poll(keys).toEqual(["cart:1", "cart:count"]);
  await sees(page, "<b>tea</b>");
  await button(page, "Counters").click();
  await expect.poll(keys).toEqual(["cart:count"]);
});
