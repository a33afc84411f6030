import { api, ofTenant, type Schema } from "../api/client";
import { useGet } from "../api/hooks";

const ROUTE = "/api/tenants/{name}/dashboards/{dashboard}";

export const useDashboards = (tenant: string, enabled?: boolean) =>
  useGet("/api/tenants/{name}/dashboards", ofTenant(tenant), { enabled });

/** The revision makes it fail if someone else has saved the dashboard meanwhile. */
export const saveDashboard = (tenant: string, { name, revision, panels }: Schema["Dashboard"]) =>
  api.PUT(ROUTE, { params: { path: { name: tenant, dashboard: name } }, body: { revision, panels } });

export const removeDashboard = (tenant: string, dashboard: string) =>
  api.DELETE(ROUTE, { params: { path: { name: tenant, dashboard } } });
