import { ofTenant, type Schema } from "../api/client";
import { POLL, useGet } from "../api/hooks";
import { Figure, Figures } from "../controls/layout";
import { Loaded } from "../controls/states";
import { bytes, count, counted, percent } from "../format/numbers";
import { TenantDataPage } from "../tenants/choosing";
import { Keys } from "./Keys";

function Summary({ summary: { cache, ...store } }: { summary: Schema["KvSummary"] }) {
  const reads = cache.hits + cache.misses;
  return (
    <Figures>
      <Figure label="Store" note={counted(store.records, "record")}>
        {bytes(store.bytes)}
      </Figure>
      <Figure label="Cache" note={`of ${bytes(cache.limit_bytes)}`}>
        {bytes(cache.bytes)}
      </Figure>
      <Figure label="Cache hit rate" note={`of ${counted(reads, "read")}`}>
        {reads ? percent(cache.hits / reads) : "–"}
      </Figure>
      <Figure label="Cache entries" note={`${count(cache.evictions)} evicted`}>
        {count(cache.entries)}
      </Figure>
    </Figures>
  );
}

function Store({ tenant }: { tenant: string }) {
  return (
    <Loaded query={useGet("/api/tenants/{name}/kv", ofTenant(tenant), { poll: POLL.live })}>
      {(summary) => (
        <div className="stack">
          <Summary summary={summary} />
          <Keys tenant={tenant} />
        </div>
      )}
    </Loaded>
  );
}

export function KvPage() {
  return <TenantDataPage title="Key-value store">{(tenant) => <Store tenant={tenant} />}</TenantDataPage>;
}
