import { TenantLink } from "../address/links";
import { useChoice } from "../address/parameters";
import type { Schema } from "../api/client";
import { POLL, useGet } from "../api/hooks";
import { Card } from "../controls/layout";
import { Meter } from "../controls/Meter";
import { Segments } from "../controls/Segments";
import { Empty, Loaded } from "../controls/states";
import { Table, type Column } from "../controls/Table";
import { count, seconds } from "../format/numbers";
import { Interventions } from "../load/Interventions";
import { useLoad } from "../load/useLoad";
import type { Range } from "../range/range";
import { RuleBadge } from "./rules";
import { ScoreBadge } from "./Score";
import { StatementLink, keyOf, type Fingerprinted } from "./Sql";

const LIMIT = 50;
const ORDERS = { time: "Time", calls: "Calls", rows: "Rows", refusals: "Refusals" };
const ORDERS_SINCE_START = { ...ORDERS, p99: "p99", wait: "Wait" };

const STATEMENT: Column<Fingerprinted & { statement: string }> = {
  title: "Statement",
  kind: "wide",
  cell: (row) => <StatementLink {...row} />,
};
const TENANT: Column<Fingerprinted> = { title: "Tenant", cell: ({ tenant }) => <TenantLink name={tenant} /> };

function timeColumn<Row>(rows: Row[], title: string, time: (row: Row) => number): Column<Row> {
  const most = Math.max(...rows.map(time));
  const cell = (row: Row) => (
    <span className="use">
      {seconds(time(row))}
      <Meter part={time(row) / most} />
    </span>
  );
  return { title, kind: "number", cell };
}

export function RangeTable({
  statements,
  hasTenants = false,
}: {
  statements: Schema["StatementLoad"][];
  hasTenants?: boolean;
}) {
  return (
    <Table
      rows={statements}
      rowKey={keyOf}
      empty={<Empty title="No such statements in this range" />}
      columns={[
        STATEMENT,
        hasTenants && TENANT,
        timeColumn(statements, "Server time", ({ sums }) => sums.server_seconds),
        { title: "Calls", kind: "number", cell: ({ sums }) => count(sums.calls) },
        { title: "Mean", kind: "number", cell: ({ sums }) => seconds(sums.calls ? sums.seconds / sums.calls : null) },
        { title: "Rows", kind: "number", cell: ({ sums }) => count(sums.rows) },
        { title: "What fairgate did", cell: ({ sums }) => <Interventions sums={sums} /> },
      ]}
    />
  );
}

export function TopInRange({ tenant, range }: { tenant?: string; range: Range }) {
  const [by, setBy] = useChoice("by", ORDERS);
  const load = useLoad(range, { tenant, by, limit: LIMIT });
  return (
    <Card title="Top statements" tools={<Segments label="Rank by" choices={ORDERS} value={by} onChange={setBy} />}>
      <Loaded query={load}>{({ statements }) => <RangeTable statements={statements} hasTenants={!tenant} />}</Loaded>
    </Card>
  );
}

export function TopSinceStart({ tenant }: { tenant?: string }) {
  const [by, setBy] = useChoice("by", ORDERS_SINCE_START);
  // Without a tenant, this reads every tenant's statistics.
  const query = useGet(
    "/api/statements",
    { query: { tenant, by, limit: LIMIT } },
    { poll: tenant ? POLL.live : POLL.slow },
  );
  return (
    <Card
      title="Top statements"
      note="since the gateway started"
      tools={<Segments label="Rank by" choices={ORDERS_SINCE_START} value={by} onChange={setBy} />}
    >
      <Loaded query={query}>
        {(statements) => (
          <Table
            rows={statements}
            rowKey={keyOf}
            empty={<Empty title="No such statements yet" />}
            columns={[
              STATEMENT,
              !tenant && TENANT,
              timeColumn(statements, "Time", (row) => row.seconds),
              { title: "Calls", kind: "number", cell: (row) => count(row.calls) },
              { title: "p50", kind: "number", cell: (row) => seconds(row.p50_seconds) },
              { title: "p99", kind: "number", cell: (row) => seconds(row.p99_seconds) },
              { title: "Wait", kind: "number", cell: (row) => seconds(row.wait_seconds) },
              { title: "Rows", kind: "number", cell: (row) => count(row.rows) },
              {
                title: "Refusals",
                kind: "number",
                cell: (row) => count(row.refused + row.killed + row.throttled + row.observed),
              },
              {
                title: "Score",
                kind: "number",
                cell: ({ rule, score }) =>
                  rule ? <RuleBadge rule={rule} /> : score == null ? "–" : <ScoreBadge score={score} />,
              },
            ]}
          />
        )}
      </Loaded>
    </Card>
  );
}
