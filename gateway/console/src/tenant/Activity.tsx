import type { Schema } from "../api/client";
import { Card, Figure, Figures } from "../controls/layout";
import { Loaded } from "../controls/states";
import { bytes, count, counted, seconds } from "../format/numbers";
import { LoadChart } from "../load/LoadChart";
import { useLoad } from "../load/useLoad";
import { RangeTable } from "../queries/TopStatements";
import type { Range } from "../range/range";

const TOPICS = ["work", "traffic", "latency", "refusals", "queues", "connections"] as const;

const size = (value: number | null | undefined) => (value == null ? "–" : bytes(value));

export function Activity({ tenant, range }: { tenant: Schema["TenantView"]; range: Range }) {
  const load = useLoad(range, { tenant: tenant.name, limit: 5 });
  const { usage, databases } = tenant;
  return (
    <>
      <Figures>
        <Figure label="Running" note={`${count(usage.queued)} queued`}>
          {count(usage.running)}
        </Figure>
        <Figure label="Clients" note={`${count(usage.backend_connections)} on the server`}>
          {count(usage.client_connections)}
        </Figure>
        <Figure label="Slow statements" note={`${seconds(usage.slow_seconds)} in the window`}>
          {count(usage.slow_statements)}
        </Figure>
        <Figure label="Databases" note={databases.join(", ")}>
          {size(usage.bytes)}
        </Figure>
        <Figure label="Key-value store" note={counted(usage.kv_records ?? 0, "record")}>
          {size(usage.kv_bytes)}
        </Figure>
        <Figure label="Logs" note={`${count(usage.logs?.running ?? 0)} queries running`}>
          {size(usage.logs?.bytes)}
        </Figure>
      </Figures>
      <Card title="Top statements" note="by server time">
        <Loaded query={load}>{({ statements }) => <RangeTable statements={statements} />}</Loaded>
      </Card>
      <div className="columns three">
        {TOPICS.map((topic) => (
          <LoadChart key={topic} load={load} topic={topic} />
        ))}
      </div>
    </>
  );
}
