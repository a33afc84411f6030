import { expect, test } from "vitest";

import { admin, createTenant } from "./harness/tenants";
import { button, card, link, row, sees, submit, visitAs } from "./harness/visit";

const ORDERS = `CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(20));
  INSERT INTO orders SELECT seq, CONCAT('gift ', seq) FROM seq_1_to_5000; ANALYZE TABLE orders`;
const SCAN = "SELECT id FROM orders WHERE note = 'gift 42'";

test("a tighter quota is previewed, saved, audited, and refuses a real client", async () => {
  const tenant = await createTenant("scanner", ORDERS);
  expect(await tenant.sql(SCAN)).toBe("42");
  const page = await visitAs("admin", "/tenants/scanner?tab=limits");
  const [limit, proposal] = [page.getByLabel("max_unindexed_rows"), card(page, "Unsaved changes")];

  await limit.fill("many");
  await proposal.getByRole("alert").waitFor();
  expect(await button(page, "Save").isDisabled()).toBe(true);
  await limit.fill("100");
  await sees(proposal, "Would refuse");
  const [input, cover] = [(await limit.boundingBox())!, (await proposal.boundingBox())!];
  expect(input.y + input.height).toBeLessThan(cover.y);
  await sees(proposal, /FROM orders WHERE note/i);
  expect(await tenant.sql(SCAN)).toBe("42");
  await button(page, "Save").click();
  await sees(page, "Saved the limits");
  expect(await tenant.sql(SCAN)).toContain("ERROR 13017");

  await page.setViewportSize({ width: 390, height: 844 });
  expect(await limit.isVisible()).toBe(true);
  await button(page, "Reset to 200,000").click();
  await button(page, "Save").click();
  await proposal.waitFor({ state: "detached" });
  expect(await tenant.sql(SCAN)).toBe("42");
  await link(page.getByRole("main"), "Audit").click();
  await sees(page, "200000 → 100");
});

test("a statement is scored without running, denied, and let through again", async () => {
  const tenant = await createTenant("scored", ORDERS);
  const page = await visitAs("admin", "/queries?tab=score&tenant=scored");
  await page.getByLabel("SQL").fill(SCAN);
  await button(page, "Score").click();
  await page.getByRole("link", { name: "Fingerprint" }).click();
  await sees(page, "No example to score");
  await button(page, "Deny").click();
  await submit(page, "Deny");
  await sees(page, "Denied");
  expect(await tenant.sql(SCAN)).toContain("ERROR");
  await button(page, "Forget rule").click();
  await button(page, "Deny").waitFor();
  expect(await tenant.sql(SCAN)).toBe("42");
});

test("a tenant is created with a password that is shown once, and dropped by its name", async () => {
  const page = await visitAs("admin", "/tenants");
  await button(page, "Create tenant").click();
  await submit(page, "Create", { Name: "fresh" });
  const password = await page.getByRole("group", { name: "Password" }).locator("code").innerText();
  await button(page, "Done").click();
  await link(row(page, "fresh"), "fresh").click();
  expect(await page.content()).not.toContain(password);

  await button(page, "Drop").click();
  await submit(page, "Drop tenant", { "Type its name to confirm": "other" });
  await page.getByRole("dialog").getByRole("alert").waitFor();
  await submit(page, "Drop tenant", { "Type its name to confirm": "fresh" });
  await sees(page, "Dropped fresh.");
  expect((await admin.GET("/api/standings", { params: { query: { search: "fresh" } } })).data?.total).toBe(0);
});
