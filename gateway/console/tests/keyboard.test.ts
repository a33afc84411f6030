import type { Locator, Page } from "playwright-core";
import { expect, test } from "vitest";

import { PASSWORD, admin, createTenant } from "./harness/tenants";
import { button, card, link, newPage, sees, visitAs } from "./harness/visit";

const MAX_PRESSES = 40;

async function tabTo(page: Page, target: Locator) {
  const element = await target.elementHandle();
  for (let presses = 0; presses < MAX_PRESSES; presses++) {
    if (await element.evaluate((element) => element.matches(":focus-visible"))) return;
    await page.keyboard.press("Tab");
  }
  throw new Error("the keyboard does not reach it");
}

async function activate(page: Page, target: Locator) {
  await tabTo(page, target);
  await page.keyboard.press("Enter");
}

/** Tabbing to an input selects its text, so this replaces it. */
async function typeIn(page: Page, target: Locator, text: string) {
  await tabTo(page, target);
  await page.keyboard.type(text);
}

test("a tenant is found, banned, unbanned and given a limit with the keyboard alone", async () => {
  const tenant = await createTenant("rowdy");
  const page = await visitAs("admin", "/tenants");
  await activate(page, link(page, "Skip to content"));
  await typeIn(page, page.getByRole("searchbox"), "rowd");
  await sees(page, "1–1 of 1");
  await activate(page, link(page, "rowdy"));

  await activate(page, button(page, "Ban"));
  await page.getByRole("dialog").waitFor();
  await page.keyboard.press("Escape");
  await page.locator("dialog").waitFor({ state: "detached" });
  await page.keyboard.press("Enter");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.type("too loud\n");
  await sees(page, "Banned by an admin");
  expect(await tenant.sql("SELECT 1")).toMatch(/ERROR 13047.*too loud/);

  await activate(page, button(page, "Unban"));
  await sees(page, "The ban on rowdy is lifted");
  expect(await tenant.sql("SELECT 1")).toBe("1");

  await activate(page, button(page, "Limits"));
  await typeIn(page, page.getByLabel("max_select_rows"), "77");
  await sees(page, "max_select_rows → 77");
  await sees(page, "Tried on");
  await page.keyboard.press("Enter");
  await sees(page, "Saved the limits");
  const { data } = await admin.GET("/api/tenants/{name}", { params: tenant.params });
  expect(data?.overrides).toEqual({ max_select_rows: 77 });
});

test("a tenant logs in, searches its logs and opens a row with the keyboard alone", async () => {
  const tenant = await createTenant("typist");
  await tenant.log("app", [{ message: "disk full" }, { message: "all is well" }]);
  const page = await newPage();
  await page.goto("/");
  await typeIn(page, page.getByLabel("Name"), "typist");
  await typeIn(page, page.getByLabel("Password"), `${PASSWORD}\n`);
  await page.waitForURL("/tenants/typist");
  await activate(page, link(page, "Logs"));
  await typeIn(page, page.getByLabel("Search the logs"), "disk\n");
  const rows = card(page, "Rows");
  await expect.poll(() => rows.locator("summary").count()).toBe(1);
  await activate(page, rows.locator("summary", { hasText: "disk full" }));
  await sees(rows.locator("dd"), "disk full");
});
