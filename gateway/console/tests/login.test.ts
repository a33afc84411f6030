import type { Page } from "playwright-core";
import { expect, test } from "vitest";

import { PASSWORD, admin, gateway } from "./harness/tenants";
import { button, link, newPage, row, sees, submit, turnTo, visitAs } from "./harness/visit";

async function logIn(page: Page, name: string, password: string) {
  await page.getByLabel("Name").fill(name);
  await page.getByLabel("Password").fill(password);
  await button(page, "Log in").click();
}

test("the first link works once, and a password works after it", async () => {
  const page = await newPage();
  await page.goto(gateway.firstLink);
  await sees(page, "Welcome, admin");
  expect(page.url()).toBe(`${gateway.url}/welcome`);
  await page.getByLabel("New password").fill(PASSWORD);
  await button(page, "Set password").click();
  await sees(page, "Server time by tenant");

  await button(page, "Log out").click();
  await button(page, "Log in").waitFor();
  await page.goto(gateway.firstLink);
  await sees(page, "This link has been used");
  await logIn(page, "admin", "not the password");
  await sees(page, "The name or the password is wrong.");
  await logIn(page, "admin", PASSWORD);
  await sees(page, "Server time by tenant");
});

test("an added person comes in by a link, and is shown out when removed", async () => {
  const page = await visitAs("admin", "/people");
  await button(page, "Add person").click();
  await submit(page, "Add", { Name: "guest" });
  const address = await page.getByRole("group", { name: "One-time link" }).locator("code").innerText();
  await button(page, "Done").click();
  await row(page, "guest").waitFor();

  const guest = await newPage();
  await guest.goto(address);
  await link(guest, "Skip for now").click();
  await sees(guest, "Server time by tenant");
  await admin.DELETE("/api/people/{person}", { params: { path: { person: "guest" } } });
  await turnTo(guest, "/audit");
  await button(guest, "Log in").waitFor();
});
