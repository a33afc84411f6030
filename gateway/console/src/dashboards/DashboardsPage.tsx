import { PageLink } from "../address/links";
import { setParameters, useParameter, withParameters } from "../address/parameters";
import type { Schema } from "../api/client";
import { POLL } from "../api/hooks";
import { DialogButton } from "../controls/Dialog";
import { Segments } from "../controls/Segments";
import { Empty, Loaded } from "../controls/states";
import { useScope } from "../logs/asking";
import type { Range } from "../range/range";
import { RangePicker } from "../range/RangePicker";
import { pollFor, useRange } from "../range/useRange";
import { useSession } from "../session/session";
import { TenantDataPage } from "../tenants/choosing";
import { Panel } from "./Panel";
import { removeDashboard, saveDashboard, useDashboards } from "./store";

interface Props {
  tenant: string;
  range: Range;
}

function Nothing({ title, tenant }: { title: string; tenant: string }) {
  return (
    <div className="card">
      <Empty title={title}>
        Queries that are saved under <PageLink href={withParameters("/logs", { tenant })}>Logs</PageLink> show here.
      </Empty>
    </div>
  );
}

function Board({ tenant, range, dashboards }: Props & { dashboards: Schema["Dashboard"][] }) {
  const { may_write } = useSession();
  const chosen = useParameter("name");
  const dashboard = dashboards.find(({ name }) => name === chosen) ?? dashboards[0]!;
  const { name, panels } = dashboard;
  // Each refresh runs every panel's query at the tenant's cost, so even a short range is slow to poll.
  const [scope] = useScope(tenant, range, pollFor(range) && POLL.slow);
  return (
    <div className="stack">
      <div className="tab-bar">
        <Segments
          look="tabs"
          label="Dashboard"
          choices={Object.fromEntries(dashboards.map(({ name }) => [name, name]))}
          value={name}
          onChange={(name) => setParameters({ name })}
        />
        {may_write && (
          <DialogButton
            label="Remove dashboard"
            look="quiet"
            title={`Remove ${name}`}
            action="Remove"
            danger
            onSubmit={async () => void (await removeDashboard(tenant, name))}
          >
            <p>Its panels go with it. The logs stay.</p>
          </DialogButton>
        )}
      </div>
      {panels.length === 0 && <Nothing title="No panels" tenant={tenant} />}
      <div className="columns" key={name}>
        {panels.map((panel, at) => (
          <Panel
            key={`${at} ${panel.sql}`}
            scope={scope}
            panel={panel}
            replace={
              may_write
                ? (...by) => saveDashboard(tenant, { ...dashboard, panels: panels.toSpliced(at, 1, ...by) })
                : undefined
            }
          />
        ))}
      </div>
    </div>
  );
}

function Dashboards(props: Props) {
  return (
    <Loaded query={useDashboards(props.tenant)}>
      {(dashboards) =>
        dashboards.length > 0 ? (
          <Board {...props} dashboards={dashboards} />
        ) : (
          <Nothing title="No dashboards yet" tenant={props.tenant} />
        )
      }
    </Loaded>
  );
}

export function DashboardsPage() {
  const range = useRange("1h");
  return (
    <TenantDataPage title="Dashboards" tools={<RangePicker range={range} />}>
      {(tenant) => <Dashboards tenant={tenant} range={range} />}
    </TenantDataPage>
  );
}
