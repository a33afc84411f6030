import { TenantLink } from "../address/links";
import { setParameters, useParameter } from "../address/parameters";
import type { Schema } from "../api/client";
import { POLL, useGet } from "../api/hooks";
import { Page } from "../controls/layout";
import { Pager } from "../controls/Pager";
import { SearchBox } from "../controls/SearchBox";
import { Empty, Loaded } from "../controls/states";
import { Table } from "../controls/Table";
import { Time } from "../controls/text";
import { spaced } from "../format/words";
import { TenantPicker } from "../tenants/TenantPicker";
import { changesIn } from "./details";

const VIAS: Record<Schema["Via"], string> = { console: "Console", api: "API", cli: "CLI" };

function Details({ entry }: { entry: Schema["AuditView"] }) {
  const changes = changesIn(entry.details).filter(({ key, value }) => key !== "name" || value !== entry.tenant);
  return changes.map(({ key, value, before }, index) => (
    <code key={index} className="change">
      <span className="muted">{key}</span> {before !== undefined && `${before} → `}
      {value}
    </code>
  ));
}

export function AuditPage() {
  const [tenant, who] = [useParameter("tenant"), useParameter("who")];
  const before = Number(useParameter("before")) || undefined;
  const trail = useGet(
    "/api/audit",
    { query: { tenant, who, before, limit: 50 } },
    { poll: before ? undefined : POLL.live },
  );
  return (
    <Page title="Audit trail" note="Who changed what, from the console, the API or the CLI.">
      <div className="row">
        <TenantPicker value={tenant} none="All tenants" onChange={(tenant) => setParameters({ tenant, before: "" })} />
        <SearchBox label="Who, by exact name" parameter="who" resets="before" />
      </div>
      <div className="card">
        <Loaded query={trail}>
          {({ entries, more }) => (
            <>
              <Table
                rows={entries}
                rowKey={(entry) => entry.id}
                empty={<Empty title="No such changes" />}
                columns={[
                  { title: "Action", cell: ({ action }) => <b>{spaced(action)}</b> },
                  { title: "Time", cell: ({ time }) => <Time at={time} /> },
                  {
                    title: "Who",
                    cell: ({ who, role, unix_user }) => (
                      <span title={role}>
                        {who} {unix_user && <small>as {unix_user}</small>}
                      </span>
                    ),
                  },
                  { title: "Tenant", cell: ({ tenant }) => tenant && <TenantLink name={tenant} /> },
                  { title: "Details", kind: "wide", cell: (entry) => <Details entry={entry} /> },
                  {
                    title: "From",
                    cell: ({ via, address }) => (
                      <>
                        {VIAS[via]} <small>{address}</small>
                      </>
                    ),
                  },
                ]}
              />
              <Pager
                steps={{
                  Latest: !!before && (() => setParameters({ before: "" })),
                  Older: more && (() => setParameters({ before: String(entries.at(-1)?.id) })),
                }}
              />
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}
