import type { Schema } from "../api/client";
import { Figure, Figures } from "../controls/layout";
import { Badge } from "../controls/text";
import { count, counted, percent, rate } from "../format/numbers";

function Backend({ backend, isAlone }: { backend: Schema["BackendView"]; isAlone: boolean }) {
  const { address, version, up, contended, load, cores, pool_lent, pool_size, pool_waiting } = backend;
  return (
    <>
      <Figure
        label="Server"
        note={
          <span title={`${version} at ${address}`}>
            {isAlone ? version.split("-", 2).reverse().join(" ") : address}
          </span>
        }
      >
        <span className={`light ${!up ? "bad" : contended ? "warn" : "good"}`} />
        {!up ? "Down" : contended ? "Contended" : "Healthy"}
      </Figure>
      <Figure label="Load" note={`${rate(load)} of ${counted(cores, "core")}`}>
        {percent(load / cores)}
      </Figure>
      <Figure label="Pool" note={`${count(pool_waiting)} waiting`}>
        {count(pool_lent)} <small>of {count(pool_size)}</small>
      </Figure>
    </>
  );
}

export function Health({ overview }: { overview: Schema["Overview"] }) {
  const { backends, running, queued, queueing, tenant_count, banned_count, client_connections } = overview;
  return (
    <Figures>
      {backends.map((backend) => (
        <Backend key={backend.address} backend={backend} isAlone={backends.length === 1} />
      ))}
      <Figure label="Running" note={counted(client_connections, "client")}>
        {count(running)}
      </Figure>
      <Figure label="Queued" note={queueing[0] ? `most by ${queueing[0].name}` : "nobody waits"}>
        {count(queued)}
      </Figure>
      <Figure
        label="Tenants"
        note={banned_count ? <Badge tone="bad">{count(banned_count)} banned</Badge> : "none banned"}
      >
        {count(tenant_count)}
      </Figure>
    </Figures>
  );
}
