import { useQuery } from "@tanstack/react-query";

import { TenantLink } from "../address/links";
import { ofTenant, statusOf, type Schema } from "../api/client";
import { POLL, useGet } from "../api/hooks";
import { Card, Figure, Figures, Page } from "../controls/layout";
import { Empty, Failure, Loaded } from "../controls/states";
import { Time } from "../controls/text";
import { count, counted, seconds } from "../format/numbers";
import { Incidents } from "../incidents/Incidents";
import { LoadChart } from "../load/LoadChart";
import { useLoad } from "../load/useLoad";
import { RangePicker } from "../range/RangePicker";
import { useRange } from "../range/useRange";
import { useIsAdmin } from "../session/session";
import { ForgetButton, RuleBadge, RuleButton } from "./rules";
import { Advice, Score, askScore } from "./Score";
import { Sql, type Fingerprinted } from "./Sql";

function Totals({ sums, tally }: { sums: Schema["LoadSums"]; tally?: Schema["StatementView"] }) {
  return (
    <Figures>
      <Figure label="Server time" note={`${seconds(sums.wait_seconds)} queued`}>
        {seconds(sums.server_seconds)}
      </Figure>
      <Figure label="Calls" note={`${counted(sums.rows, "row")}, ${counted(sums.errors, "error")}`}>
        {count(sums.calls)}
      </Figure>
      <Figure label="Refused" note={`${count(sums.observed)} throttled or observed`}>
        {count(sums.refused)}
      </Figure>
      {(["p50", "p95", "p99"] as const).map((rank) => (
        <Figure key={rank} label={rank} note="since start">
          {seconds(tally?.[`${rank}_seconds`])}
        </Figure>
      ))}
    </Figures>
  );
}

/** Asked once, since it costs the server a plan. */
function ExampleScore({ tenant, fingerprint, advice }: Fingerprinted & { advice?: string | null }) {
  const score = useQuery({
    queryKey: ["score", tenant, fingerprint],
    queryFn: () => askScore(tenant, { fingerprint }),
    refetchOnWindowFocus: false,
  });
  if (statusOf(score.error) !== 404) return <Loaded query={score}>{(view) => <Score view={view} />}</Loaded>;
  return (
    <>
      <Empty title="No example to score">fairgate keeps one call of each recent statement that has a plan.</Empty>
      {advice && (
        <div className="padded">
          <Advice advice={advice} />
        </div>
      )}
    </>
  );
}

export function StatementPage(subject: Fingerprinted) {
  const { tenant, fingerprint } = subject;
  const range = useRange("15m");
  const load = useLoad(range, subject);
  const tallies = useGet("/api/statements", { query: subject }, { poll: POLL.live });
  const tally = tallies.data?.[0];
  const { data: owner, error: ownerError } = useGet("/api/tenants/{name}", ofTenant(tenant));
  const [rule, until] = [owner?.rules[fingerprint], owner?.rules_until[fingerprint]];
  const isAdmin = useIsAdmin();
  return (
    <Page
      title="Statement"
      note={
        <>
          <TenantLink name={tenant} />
          <code>{fingerprint}</code>
          {rule && <RuleBadge rule={rule} />}
          {until && (
            <span>
              until <Time at={until} />
            </span>
          )}
        </>
      }
      tools={
        <>
          {isAdmin && owner && rule !== "allow" && <RuleButton {...subject} rule="allow" />}
          {isAdmin && owner && rule !== "deny" && <RuleButton {...subject} rule="deny" />}
          {isAdmin && rule && <ForgetButton {...subject} />}
          <RangePicker range={range} />
        </>
      }
    >
      <Loaded query={load}>
        {({ statements, total }) => {
          const text = tally?.statement ?? statements[0]?.statement;
          return (
            <div className="stack">
              <Failure error={tallies.error ?? ownerError} />
              <div className="card text">
                {text ? <Sql text={text} /> : <span className="muted">This statement was not seen in this range.</span>}
              </div>
              <Totals sums={total} tally={tally} />
              <div className="columns three">
                <LoadChart load={load} topic="latency" />
                <LoadChart load={load} topic="calls" />
                <LoadChart load={load} topic="refusals" />
              </div>
              <Card title="Score and plan" note="of its slowest call">
                <ExampleScore {...subject} advice={tally?.advice} />
              </Card>
              <Card title="Incidents">
                <Incidents range={range} {...subject} limit={20} />
              </Card>
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}
