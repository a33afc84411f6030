import { expect, test } from "vitest";

import { HTML, admin, createTenant } from "./harness/tenants";
import { button, downloadedLines, sees, takeFaults, turnTo, visitAs } from "./harness/visit";

test("HTML and formulas in SQL and in a ban's reason stay text", async () => {
  const statement = `SELECT 1 AS \`${HTML}\``;
  const tenant = await createTenant("marked", statement);
  const fingerprint = await tenant.fingerprintOf(statement);
  await tenant.log("app", [{ message: HTML }]);
  const page = await visitAs("admin", "/account");
  async function expectText(path: string) {
    await turnTo(page, path);
    await sees(page.getByRole("main"), HTML);
    expect(await page.locator("main img").count(), path).toBe(0);
  }

  await expectText("/queries?tenant=marked&tab=start");
  await expectText(`/queries/marked/${fingerprint}`);
  const sql = "SELECT message, '@SUM(A1)' AS `=cmd` FROM app";
  await expectText(`/logs?tenant=marked&mode=sql&sql=${encodeURIComponent(sql)}`);
  const [head, line] = await downloadedLines(page, button(page, "Export CSV"));
  expect(head).toContain(`,"'=cmd"`);
  expect(line).toContain(`,"'@SUM(A1)"`);

  await admin.PUT("/api/tenants/{name}/ban", { params: tenant.params, body: { reason: HTML } });
  for (const path of ["/tenants/marked", "/", "/audit?tenant=marked"]) await expectText(path);
});

test("the policy stops an inline script, and the suite notices a breach", async () => {
  const page = await visitAs("admin", "/account");
  await page.evaluate(() => {
    document.body.append(Object.assign(document.createElement("script"), { text: "document.body.id = 'ran'" }));
  });
  await expect.poll(() => takeFaults(page).join()).toContain("Content Security Policy");
  expect(await page.locator("#ran").count()).toBe(0);
});
