import { execFile } from "node:child_process";

import { inject } from "vitest";

import { adminClient } from "./admin";

export const PASSWORD = "a test's password";
/** Opens a dialog, which fails the test, if it is ever taken for markup. */
export const HTML = "<img src=x onerror=alert(1)>";
export const gateway = inject("gateway");
export const admin = adminClient(gateway.url, gateway.token);

/** What the `mariadb` client prints, errors included. */
function runClient(name: string, sql: string) {
  const login = ["-h", "127.0.0.1", "-P", gateway.mysqlPort, "-u", name, `-p${PASSWORD}`];
  return new Promise<string>((resolve, reject) => {
    execFile(
      "mariadb",
      ["--no-defaults", ...login, "--skip-column-names", "-e", sql, name],
      (error, output, errors) => {
        if (error?.code === "ENOENT") reject(new Error("there is no `mariadb` client on PATH"));
        else resolve((output + errors).trim());
      },
    );
  });
}

export async function createTenant(name: string, setUp?: string) {
  await admin.POST("/api/tenants", { body: { name, password: PASSWORD } });
  const sql = (text: string) => runClient(name, text);
  const output = setUp && (await sql(setUp));
  if (output?.includes("ERROR")) throw new Error(output);
  const params = { path: { name } };
  return {
    name,
    params,
    sql,
    fingerprintOf: async (sql: string) =>
      (await admin.POST("/api/tenants/{name}/score", { params, body: { sql } })).data!.fingerprint,
    log: (store: string, rows: object[]) =>
      admin.POST("/api/tenants/{name}/logs/{store}", {
        params: { path: { name, store } },
        body: rows.map((row) => JSON.stringify(row)).join("\n"),
        bodySerializer: (body) => body,
      }),
  };
}
