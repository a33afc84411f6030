import { PageLink } from "../address/links";
import { useChoice, withParameters } from "../address/parameters";
import { ofTenant, type Schema } from "../api/client";
import { POLL, useGet } from "../api/hooks";
import { Page } from "../controls/layout";
import { Segments } from "../controls/Segments";
import { Loaded } from "../controls/states";
import { Badge } from "../controls/text";
import { EnforcementBanner } from "../enforcement/Enforcement";
import { LimitsEditor } from "../limits/LimitsEditor";
import { RangePicker } from "../range/RangePicker";
import { useRange } from "../range/useRange";
import { useIsAdmin, useIsStaff } from "../session/session";
import { Activity } from "./Activity";
import { BanButton, Penalties } from "./Ban";
import { DropButton } from "./Drop";
import { Logins } from "./Logins";
import { Rules } from "./Rules";
import { TenantIncidents } from "./TenantIncidents";

const TABS = { activity: "Activity", limits: "Limits", incidents: "Incidents", rules: "Rules", logins: "Logins" };
const ELSEWHERE = { "/queries": "Queries", "/logs": "Logs", "/kv": "KV", "/audit": "Audit" };

function Facts({ tenant }: { tenant: Schema["TenantView"] }) {
  return (
    <>
      <Badge>Plan {tenant.plan}</Badge>
      {tenant.adopted && <Badge>Adopted</Badge>}
    </>
  );
}

export function TenantPage({ name }: { name: string }) {
  const [tab, setTab] = useChoice("tab", TABS);
  const range = useRange("15m");
  const query = useGet("/api/tenants/{name}", ofTenant(name), { poll: POLL.live });
  const [isAdmin, isStaff] = [useIsAdmin(), useIsStaff()];
  const tools = query.data && isStaff && (
    <>
      {Object.entries(ELSEWHERE).map(([path, label]) => (
        <PageLink key={path} className="button quiet" href={withParameters(path, { tenant: name })}>
          {label}
        </PageLink>
      ))}
      <BanButton name={name} isBanned={!!query.data.ban} />
      {isAdmin && <DropButton tenant={query.data} />}
    </>
  );
  return (
    <Page title={name} note={query.data && <Facts tenant={query.data} />} tools={tools}>
      <Loaded query={query}>
        {(tenant) => (
          <div className="stack">
            {tenant.enforcement_off_until && <EnforcementBanner until={tenant.enforcement_off_until} />}
            <Penalties tenant={tenant} />
            <div className="tab-bar">
              <Segments look="tabs" label="Section" choices={TABS} value={tab} onChange={setTab} />
              {(tab === "activity" || tab === "incidents") && <RangePicker range={range} />}
            </div>
            {tab === "activity" && <Activity tenant={tenant} range={range} />}
            {tab === "limits" && <LimitsEditor tenant={tenant} />}
            {tab === "incidents" && <TenantIncidents name={name} range={range} />}
            {tab === "rules" && <Rules tenant={tenant} />}
            {tab === "logins" && <Logins tenant={tenant} />}
          </div>
        )}
      </Loaded>
    </Page>
  );
}
