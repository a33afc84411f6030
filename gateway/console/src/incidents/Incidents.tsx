import { TenantLink } from "../address/links";
import type { Schema } from "../api/client";
import { useGet } from "../api/hooks";
import { Pager } from "../controls/Pager";
import { Empty, Loaded } from "../controls/states";
import { Table } from "../controls/Table";
import { Badge, Prose, Time, type Tone } from "../controls/text";
import { count } from "../format/numbers";
import { capitalized } from "../format/words";
import { StatementLink } from "../queries/Sql";
import { incidentWindow, type Range } from "../range/range";
import { pollFor } from "../range/useRange";

export const KINDS = {
  refused: "Refused",
  killed: "Killed",
  banned: "Banned",
  throttled: "Throttled",
  observed: "Observed",
  long_wait: "Long wait",
};

const TONES: Record<Schema["IncidentKind"], Tone> = {
  refused: "bad",
  killed: "bad",
  banned: "bad",
  throttled: "warn",
  observed: "warn",
  long_wait: "info",
};

interface Props {
  range: Range;
  limit: number;
  tenant?: string;
  fingerprint?: string;
  kind?: Schema["IncidentKind"];
}

export function Incidents({ range, ...filter }: Props) {
  const query = useGet("/api/incidents", { query: { ...incidentWindow(range), ...filter } }, { poll: pollFor(range) });
  return (
    <Loaded query={query}>
      {({ incidents, more }) => (
        <>
          <Table
            rows={incidents.toSorted((a, b) => b.last.localeCompare(a.last))}
            rowKey={(incident) => incident.id}
            empty={<Empty title="No incidents in this range">Refusals, kills, bans and long waits show here.</Empty>}
            columns={[
              { title: "Last", cell: ({ last }) => <Time at={last} /> },
              !filter.tenant && { title: "Tenant", cell: ({ tenant }) => <TenantLink name={tenant} /> },
              { title: "Kind", cell: ({ kind }) => <Badge tone={TONES[kind]}>{KINDS[kind]}</Badge> },
              { title: "Times", kind: "number", cell: (incident) => count(incident.count) },
              {
                title: "What happened",
                kind: "wide",
                cell: ({ id, code, tenant, fingerprint, statement, message }) => (
                  <>
                    {fingerprint && statement && !filter.fingerprint && (
                      <StatementLink {...{ tenant, fingerprint, statement }} />
                    )}
                    <p className="detail">
                      <Prose text={capitalized(message)} />{" "}
                      <small>
                        {code ? `Error ${code}, incident` : "Incident"} {id}
                      </small>
                    </p>
                  </>
                ),
              },
            ]}
          />
          {more && (
            <Pager steps={{}}>There are more than these {incidents.length}. Narrow the range to see others.</Pager>
          )}
        </>
      )}
    </Loaded>
  );
}
