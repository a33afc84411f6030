import { setParameters, useChoice, useParameter } from "../address/parameters";
import { ofTenant, type Schema } from "../api/client";
import { useGet } from "../api/hooks";
import { Select } from "../controls/Field";
import { Card } from "../controls/layout";
import { Pager } from "../controls/Pager";
import { SearchBox } from "../controls/SearchBox";
import { Segments } from "../controls/Segments";
import { Empty, Loaded } from "../controls/states";
import { Table } from "../controls/Table";
import { Badge, Time } from "../controls/text";
import { bytes, counted } from "../format/numbers";
import { KeyContent } from "./KeyContent";

const KINDS = { all: "All", item: "Items", counter: "Counters", hash: "Hashes", board: "Boards" };
const DATABASES = Object.fromEntries(Array.from({ length: 16 }, (_, number) => [String(number), `Database ${number}`]));

function Glimpse({ view: { kind, value, length } }: { view: Schema["KeyView"] }) {
  if (kind === "hash" || kind === "board")
    return <span className="muted">{counted(length, kind === "hash" ? "field" : "member")}</span>;
  return (
    <code className="line" title={bytes(length)}>
      {value}
    </code>
  );
}

export function Keys({ tenant }: { tenant: string }) {
  const [[kind], [database]] = [useChoice("kind", KINDS), useChoice("db", DATABASES)];
  const [prefix, after, opened] = [useParameter("prefix"), useParameter("after"), useParameter("key")];
  const db = Number(database);
  const query = { prefix, after, db, kind: kind === "all" ? undefined : kind, limit: 50 };
  const page = useGet("/api/tenants/{name}/kv/keys", { ...ofTenant(tenant), query });
  return (
    <>
      <div className="row">
        <SearchBox label="Keys that start with" parameter="prefix" resets="after" />
        <Segments label="Kind" choices={KINDS} value={kind} onChange={(kind) => setParameters({ kind, after: "" })} />
        <Select
          aria-label="Database"
          choices={DATABASES}
          value={database}
          onChange={({ target }) => setParameters({ db: target.value, after: "", key: "" })}
        />
      </div>
      <div className={opened && "with-detail"}>
        {opened && <KeyContent key={opened} tenant={tenant} db={db} id={opened} />}
        <Card title="Keys">
          <Loaded query={page}>
            {({ keys, next }) => (
              <>
                <Table
                  rows={keys}
                  rowKey={(key) => key.id}
                  empty={
                    <Empty title={next ? "None so far" : "No keys"}>
                      {next
                        ? "The search goes on with the next page."
                        : "Write some through SQL or a Redis client, or try another prefix."}
                    </Empty>
                  }
                  columns={[
                    {
                      title: "Key",
                      cell: ({ id, key }) => (
                        <button
                          className="link key"
                          title={key}
                          aria-current={id === opened}
                          onClick={() => setParameters({ key: id })}
                        >
                          {key}
                        </button>
                      ),
                    },
                    { title: "Kind", cell: (key) => <Badge>{key.kind}</Badge> },
                    { title: "Value", kind: "wide", cell: (key) => <Glimpse view={key} /> },
                    {
                      title: "Expires",
                      cell: ({ expires_at }) =>
                        expires_at ? <Time at={expires_at} /> : <span className="muted">Never</span>,
                    },
                  ]}
                />
                <Pager
                  steps={{
                    First: !!after && (() => setParameters({ after: "" })),
                    Next: !!next && (() => setParameters({ after: next })),
                  }}
                />
              </>
            )}
          </Loaded>
        </Card>
      </div>
    </>
  );
}
