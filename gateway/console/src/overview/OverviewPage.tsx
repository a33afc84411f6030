import { PageLink } from "../address/links";
import { POLL, useGet } from "../api/hooks";
import { Card, Page } from "../controls/layout";
import { Loaded } from "../controls/states";
import { EnforcementBanner, SwitchOffButton } from "../enforcement/Enforcement";
import { Incidents } from "../incidents/Incidents";
import { LoadChart } from "../load/LoadChart";
import { useLoad } from "../load/useLoad";
import { Running } from "../queries/Running";
import { RangePicker } from "../range/RangePicker";
import { useRange } from "../range/useRange";
import { useIsAdmin, useSession } from "../session/session";
import { DemoControls } from "./DemoControls";
import { Health } from "./Health";
import { Heaviest } from "./Heaviest";
import { ServerTime } from "./ServerTime";
import { Bans, NearestLimits } from "./standouts";

export function OverviewPage() {
  const range = useRange("5m");
  const overview = useGet("/api/overview", {}, { poll: POLL.live });
  const load = useLoad(range, { limit: 1 });
  const [isAdmin, { demo }] = [useIsAdmin(), useSession()];
  const offUntil = overview.data?.enforcement_off_until;
  return (
    <Page
      title="Overview"
      note={demo && isAdmin && <DemoControls />}
      tools={
        <>
          {isAdmin && overview.data && !offUntil && <SwitchOffButton />}
          <RangePicker range={range} />
        </>
      }
    >
      {offUntil && <EnforcementBanner until={offUntil} />}
      {overview.data?.tenant_count === 0 && (
        <div className="notice info">
          <p>
            There are no tenants yet. <PageLink href="/tenants">Create one, or adopt the server's accounts.</PageLink>
          </p>
        </div>
      )}
      <Loaded query={overview}>{(now) => <Health overview={now} />}</Loaded>
      <Card title="Server time by tenant" note="cores; drag to zoom">
        <Loaded query={load}>
          {(history) => (
            <>
              <ServerTime history={history} />
              <Heaviest history={history} overview={overview.data} />
            </>
          )}
        </Loaded>
      </Card>
      <div className="columns">
        <LoadChart load={load} topic="refusals" />
        <LoadChart load={load} topic="queues" />
        <Card title="Nearest their limits" note="now">
          <Loaded query={overview}>{(now) => <NearestLimits tenants={now.nearest_limits} />}</Loaded>
        </Card>
        <Card
          title="Bans"
          note="now"
          tools={!!overview.data?.banned_count && <PageLink href="/tenants?show=banned">All bans</PageLink>}
        >
          <Loaded query={overview}>{(now) => <Bans tenants={now.banned} />}</Loaded>
        </Card>
      </div>
      <Card title="Longest running" note="now" tools={<PageLink href="/queries?tab=running">All running</PageLink>}>
        <Running limit={5} poll={POLL.live} />
      </Card>
      <Card title="Latest incidents">
        <Incidents range={range} limit={8} />
      </Card>
    </Page>
  );
}
