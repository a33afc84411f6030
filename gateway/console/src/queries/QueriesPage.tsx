import { setParameters, useChoice } from "../address/parameters";
import { POLL } from "../api/hooks";
import { Card, Page } from "../controls/layout";
import { Segments } from "../controls/Segments";
import { RangePicker } from "../range/RangePicker";
import { useRange } from "../range/useRange";
import { useChosenTenant, useIsStaff } from "../session/session";
import { ChooseTenant } from "../tenants/choosing";
import { TenantPicker } from "../tenants/TenantPicker";
import { Running } from "./Running";
import { ScoreBox } from "./ScoreBox";
import { TopInRange, TopSinceStart } from "./TopStatements";

const TABS = { top: "Top", start: "Since start", running: "Running", score: "Score a statement" };

export function QueriesPage() {
  const [tab, setTab] = useChoice("tab", TABS);
  const [tenant, range] = [useChosenTenant(), useRange("15m")];
  return (
    <Page
      title="Queries"
      note={
        useIsStaff() && (
          <TenantPicker value={tenant} none="All tenants" onChange={(tenant) => setParameters({ tenant })} />
        )
      }
    >
      <div className="tab-bar">
        <Segments look="tabs" label="Section" choices={TABS} value={tab} onChange={setTab} />
        {tab === "top" && <RangePicker range={range} />}
      </div>
      {tab === "top" && <TopInRange tenant={tenant} range={range} />}
      {tab === "start" && <TopSinceStart tenant={tenant} />}
      {tab === "running" && (
        <Card title="Running and queued" note="in that order, and the oldest first">
          <Running tenant={tenant} limit={100} poll={POLL.running} />
        </Card>
      )}
      {tab === "score" && (tenant ? <ScoreBox key={tenant} tenant={tenant} /> : <ChooseTenant />)}
    </Page>
  );
}
