import { useLocation } from "wouter";

import { PageLink } from "../address/links";
import { useParameter, withParameters } from "../address/parameters";
import { useIsStaff } from "../session/session";

const ENTRIES = [
  { label: "Overview", path: "/" },
  { label: "Tenants", path: "/tenants", isForStaff: true },
  { label: "Queries", path: "/queries" },
  { label: "Logs", path: "/logs", needsTenant: true },
  { label: "Dashboards", path: "/dashboards", needsTenant: true },
  { label: "KV", path: "/kv", needsTenant: true },
  { label: "Alarms", path: "/alarms", isForStaff: true },
  { label: "Audit", path: "/audit", isForStaff: true },
  { label: "People", path: "/people", isForStaff: true },
];

export function Navigation() {
  const isStaff = useIsStaff();
  const tenant = useParameter("tenant");
  const section = `/${useLocation()[0].split("/")[1]}`;
  // A tenant's own page is its overview.
  const current = !isStaff && section === "/tenants" ? "/" : section;
  return (
    <nav aria-label="Pages">
      {ENTRIES.filter((entry) => isStaff || !entry.isForStaff).map(({ label, path, needsTenant }) => (
        <PageLink
          key={path}
          href={withParameters(path, needsTenant && isStaff ? { tenant } : {})}
          aria-current={path === current ? "page" : undefined}
        >
          {label}
        </PageLink>
      ))}
    </nav>
  );
}
