import type { Page } from "playwright-core";
import { beforeAll, expect, test } from "vitest";

import { STAFF_PAGES, pagesOf } from "./harness/pages";
import { admin, createTenant } from "./harness/tenants";
import { sees, statusFrom, turnTo, visitAs, visitAsTenant } from "./harness/visit";

const SECRET = "only_for_the_owner";
const STATEMENT = `SELECT 1 AS ${SECRET}`;
/** The first word of each button that changes something. */
const CHANGING =
  /^(Add|Adopt|Allow|Ban|Change|Create|Deny|Drop|Edit|Enforce|Forget|Kill|Lift|Login link|Remove|Reset|Save|Send|Start|Stop|Switch|Unban)\b/;

let ownersPages: string[];

beforeAll(async () => {
  const owner = await createTenant("owner", `${STATEMENT}; INSERT INTO kv.items (k, v) VALUES ('key', '${SECRET}')`);
  await owner.log("app", [{ message: SECRET }]);
  const [name, fingerprint] = [owner.name, await owner.fingerprintOf(STATEMENT)];
  const panels = [{ title: SECRET, sql: "SELECT message FROM app", view: "table" as const }];
  await admin.PUT("/api/tenants/{name}/dashboards/{dashboard}", {
    params: { path: { name, dashboard: "main" } },
    body: { panels },
  });
  await admin.PUT("/api/tenants/{name}/rules/{fingerprint}", {
    params: { path: { name, fingerprint } },
    body: { rule: "allow" },
  });
  ownersPages = pagesOf(name, fingerprint);
});

/** Visits each page, none of which may show an error, and gives the buttons that would change something. */
async function tour(page: Page, paths: string[]) {
  const changing: string[] = [];
  for (const path of paths) {
    await turnTo(page, path);
    expect(await page.locator("[role=alert]").allInnerTexts(), path).toEqual([]);
    expect(await page.innerText("h1"), path).not.toMatch(/^Not /);
    changing.push(...(await page.locator("main button").allInnerTexts()).filter((label) => CHANGING.test(label)));
  }
  return changing;
}

test("every page works for an admin", async () => {
  const page = await visitAs("admin", "/account");
  expect(await tour(page, ["/", ...STAFF_PAGES, ...ownersPages])).toEqual(
    expect.arrayContaining(["Ban", "Forget rule", "Edit"]),
  );
});

test("a viewer sees everything, and can change nothing", async () => {
  await admin.POST("/api/people", { body: { name: "viewer", role: "viewer" } });
  const page = await visitAs("viewer", "/account");
  expect(await tour(page, ["/", ...STAFF_PAGES, ...ownersPages])).toEqual([]);
  await sees(page, SECRET);
  await turnTo(page, "/tenants/owner?tab=limits");
  expect(await page.locator("main form :is(input, select)").count()).toBe(0);

  expect(await statusFrom(page, "PUT", "/api/tenants/owner/ban", {})).toBe(403);
  expect(await statusFrom(page, "PATCH", "/api/tenants/owner", { limits: { weight: 1 } })).toBe(403);
  expect(await statusFrom(page, "PATCH", "/api/people/viewer", { role: "admin" })).toBe(403);
  expect(await statusFrom(page, "DELETE", "/api/tenants/owner/dashboards/main")).toBe(403);
});

test("a tenant has its own pages, and changes only its dashboards", async () => {
  const page = await visitAsTenant("owner", "/");
  await page.waitForURL("/tenants/owner");
  expect(await page.locator("nav a").allInnerTexts()).toEqual(["Overview", "Queries", "Logs", "Dashboards", "KV"]);
  const changing = await tour(
    page,
    ownersPages.map((path) => path.replace("tenant=owner", "")),
  );
  expect(new Set(changing)).toEqual(new Set(["Save to dashboard", "Remove dashboard", "Edit", "Remove"]));
});

test("a tenant cannot see another's data by any address or request", async () => {
  await createTenant("stranger");
  const page = await visitAsTenant("stranger", "/account");
  for (const path of [...STAFF_PAGES, ...ownersPages]) {
    await turnTo(page, path);
    expect(await page.innerText("h1"), path).toBe("Not yours");
  }
  for (const path of [
    "/queries?tab=start",
    "/logs",
    "/dashboards",
    "/kv",
    "/queries?tab=start&tenant=stranger&tenant=owner",
  ]) {
    await turnTo(page, path);
    expect(await page.content(), path).not.toContain(SECRET);
  }

  const ofOwner = ["", "/logins", "/quotas", "/logs", "/dashboards", "/kv", "/kv/keys", "/kv/content?id=6b6579"].map(
    (rest) => `tenants/owner${rest}`,
  );
  const filtered = ["load", "incidents", "statements", "running"].flatMap((route) => [
    route,
    `${route}?tenant=owner`,
    `${route}?tenant=stranger&tenant=owner`,
  ]);
  for (const route of [...ofOwner, ...filtered, "overview", "standings", "tenants", "audit", "people", "alarms"]) {
    expect(await statusFrom(page, "GET", `/api/${route}`), route).toBe(403);
  }
  expect(await statusFrom(page, "POST", "/api/tenants/owner/query", { sql: "SELECT * FROM app" })).toBe(403);
  expect(await statusFrom(page, "POST", "/api/tenants/owner/score", { sql: STATEMENT })).toBe(403);
  expect(await statusFrom(page, "GET", "/api/load?tenant=stranger")).toBe(200);
});
