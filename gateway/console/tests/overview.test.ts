import { expect, onTestFinished, test } from "vitest";

import { HTML, admin, createTenant } from "./harness/tenants";
import { button, card, link, row, sees, statusFrom, submit, turnTo, visitAs } from "./harness/visit";

test("the overview names the noisy tenant, its statement, and what was done", async () => {
  const stopTraffic = async () => void (await admin.PUT("/api/demo", { body: { gentle: false, noisy: false } }));
  onTestFinished(stopTraffic);
  const page = await visitAs("admin", "/");
  await button(page, "Start noisy tenant").click();
  const heaviest = card(page, "Server time by tenant").locator("tbody tr").first().filter({ hasText: "demo-noisy" });
  await sees(heaviest, /Refused \d/);
  await button(page, "Stop noisy tenant").waitFor();
  await heaviest.getByRole("link", { name: /FROM orders .*LIKE \?/i }).click();
  await stopTraffic();
  await sees(card(page, "Score and plan"), "Full scan");
  await page.goBack();
  await link(heaviest, "Limits").click();
  await page.getByLabel("max_select_rows").waitFor();

  await link(page, "Overview").click();
  const chart = (await card(page, "Server time by tenant").locator(".u-over").boundingBox())!;
  await page.mouse.move(chart.x + chart.width / 2, chart.y + 20);
  await page.mouse.down();
  await page.mouse.move(chart.x + chart.width - 2, chart.y + 20, { steps: 3 });
  await page.mouse.up();
  await page.waitForURL(/range=\d+-\d+/);
});

test("a tenant that has just turned noisy ranks above a steady one with more time", async () => {
  const history = (await admin.GET("/api/load", { params: { query: { within: "15s" } } })).data!;
  const tenant = (name: string, load: number[]) => ({
    name,
    load,
    sums: { ...history.total, server_seconds: load.reduce((sum, part) => sum + part) },
  });
  const tenants = [tenant("steady", [1, 1, 1]), tenant("sudden", [0, 0, 2])];
  const page = await visitAs("admin", "/account");
  await page.route("**/api/load?*", (route) => route.fulfill({ json: { ...history, tenants } }));
  await turnTo(page, "/");
  const names = () => card(page, "Server time by tenant").locator("a.name").allInnerTexts();
  expect(await names()).toEqual(["sudden", "steady"]);
  await button(page, "Time").click();
  await expect.poll(names).toEqual(["steady", "sudden"]);
});

test("a banner shows while enforcement is off", async () => {
  const page = await visitAs("admin", "/");
  await button(page, "Switch enforcement off").click();
  await submit(page, "Switch off", { Reason: "a migration" });
  await sees(page, "Reason: a migration");
  await button(page, "Enforce again").click();
  await button(page, "Switch enforcement off").waitFor();
  expect((await admin.GET("/api/enforcement")).data?.enforcing).toBe(true);
});

test("a running statement is killed, and its HTML stays text", async () => {
  const tenant = await createTenant("sleeper");
  const client = tenant.sql(`SELECT SLEEP(100) AS \`${HTML}\``);
  const page = await visitAs("admin", "/queries?tab=running&tenant=sleeper");
  await button(row(page, HTML), "Kill").click();
  expect(await page.locator("main img, dialog img").count()).toBe(0);
  await submit(page, "Kill");
  // The server either reports the interruption, or has SLEEP return 1.
  expect(await client).toMatch(/interrupted|^1$/);
  await sees(page, "Nothing is running");
});

test("a hidden tab asks for nothing", async () => {
  const page = await visitAs("admin", "/account");
  await page.clock.install();
  await turnTo(page, "/");
  await page.evaluate(() => Object.defineProperty(document, "visibilityState", { value: "hidden" }));
  const requests: string[] = [];
  page.on("request", (request) => requests.push(new URL(request.url()).pathname));
  await page.clock.fastForward(120_000);
  // Any poll would have been sent before this.
  await statusFrom(page, "GET", "/healthz");
  expect(requests).toEqual(["/healthz"]);
});
