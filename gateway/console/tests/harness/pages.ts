const withTabs = (path: string, tabs: string[]) => [
  path,
  ...tabs.map((tab) => `${path}${path.includes("?") ? "&" : "?"}tab=${tab}`),
];

/** Those that no tenant may see. */
export const STAFF_PAGES = ["/tenants", "/alarms", "/audit", "/people"];

/** Every page that is about one tenant. */
export const pagesOf = (tenant: string, fingerprint: string) => [
  ...withTabs(`/tenants/${tenant}`, ["limits", "incidents", "rules", "logins"]),
  ...withTabs(`/queries?tenant=${tenant}`, ["start", "running", "score"]),
  `/queries/${tenant}/${fingerprint}`,
  `/logs?tenant=${tenant}`,
  `/logs?tenant=${tenant}&mode=sql`,
  `/dashboards?tenant=${tenant}`,
  `/kv?tenant=${tenant}`,
];
