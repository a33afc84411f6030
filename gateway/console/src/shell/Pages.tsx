import type { ReactNode } from "react";
import { Link, Redirect, Route, Switch } from "wouter";

import { tenantPath } from "../address/links";
import { useParameter, withParameters } from "../address/parameters";
import { AlarmsPage } from "../alarms/AlarmsPage";
import { AuditPage } from "../audit/AuditPage";
import { Page } from "../controls/layout";
import { Empty } from "../controls/states";
import { DashboardsPage } from "../dashboards/DashboardsPage";
import { KvPage } from "../kv/KvPage";
import { LogsPage } from "../logs/LogsPage";
import { OverviewPage } from "../overview/OverviewPage";
import { PeoplePage } from "../people/PeoplePage";
import { QueriesPage } from "../queries/QueriesPage";
import { StatementPage } from "../queries/StatementPage";
import { AccountPage } from "../session/AccountPage";
import { useSession } from "../session/session";
import { TenantPage } from "../tenant/TenantPage";
import { TenantsPage } from "../tenants/TenantsPage";

function DeadEnd({ title, why }: { title: string; why: string }) {
  return (
    <Page title={title}>
      <div className="card">
        <Empty title={why}>
          <Link href="/">Go to the overview</Link>
        </Empty>
      </div>
    </Page>
  );
}

/** The router leaves escapes of reserved characters, such as `@`, in a path's parts. */
const unescaped = (part: string) => part.replace(/%[2-7][0-9A-F]/g, decodeURIComponent);

/** The gateway decides what a tenant may see. This only says so before asking. */
export function Pages() {
  const own = useSession().tenant;
  const [picked, range] = [useParameter("tenant"), useParameter("range")];
  const notYours = <DeadEnd title="Not yours" why={`This login sees only the tenant ${own}.`} />;
  const about = (tenant: string, page: ReactNode) => (own && own !== tenant ? notYours : page);
  const forStaff = (page: ReactNode) => (own ? notYours : page);
  if (own && picked && picked !== own) return notYours;
  return (
    <Switch>
      <Route path="/">
        {own ? <Redirect to={withParameters(tenantPath(own), { range })} replace /> : <OverviewPage />}
      </Route>
      <Route path="/tenants">{forStaff(<TenantsPage />)}</Route>
      <Route path="/tenants/:name">{({ name }) => about(unescaped(name), <TenantPage name={unescaped(name)} />)}</Route>
      <Route path="/queries" component={QueriesPage} />
      <Route path="/queries/:name/:fingerprint">
        {({ name, fingerprint }) =>
          about(unescaped(name), <StatementPage tenant={unescaped(name)} fingerprint={fingerprint} />)
        }
      </Route>
      <Route path="/logs" component={LogsPage} />
      <Route path="/dashboards" component={DashboardsPage} />
      <Route path="/kv" component={KvPage} />
      <Route path="/alarms">{forStaff(<AlarmsPage />)}</Route>
      <Route path="/audit">{forStaff(<AuditPage />)}</Route>
      <Route path="/people">{forStaff(<PeoplePage />)}</Route>
      <Route path="/account" component={AccountPage} />
      <Route>
        <DeadEnd title="Not found" why="There is no such page." />
      </Route>
    </Switch>
  );
}
