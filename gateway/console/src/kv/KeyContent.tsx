import { useEffect, useRef, useState } from "react";

import { setParameters } from "../address/parameters";
import { ofTenant } from "../api/client";
import { useGet } from "../api/hooks";
import { Card } from "../controls/layout";
import { Pager } from "../controls/Pager";
import { Empty, Loaded } from "../controls/states";
import { Table } from "../controls/Table";

/** An id is the key's bytes in hex. */
const nameOf = (id: string) =>
  new TextDecoder().decode(Uint8Array.from(id.match(/../g) ?? [], (pair) => parseInt(pair, 16)));

export function KeyContent({ tenant, db, id }: { tenant: string; db: number; id: string }) {
  const [after, setAfter] = useState<string>();
  const content = useGet("/api/tenants/{name}/kv/content", { ...ofTenant(tenant), query: { id, db, after } });
  const frame = useRef<HTMLDivElement>(null);
  // On a phone it opens above the list, out of sight.
  useEffect(() => {
    frame.current?.scrollIntoView({ block: "nearest" });
  }, []);
  return (
    <div ref={frame}>
      <Card
        title={nameOf(id)}
        tools={
          <button className="small quiet" onClick={() => setParameters({ key: "" })}>
            Close
          </button>
        }
      >
        <Loaded query={content}>
          {({ value, entries, next }) => {
            const isBoard = entries[0]?.place != null;
            if (value != null) return <pre className="padded">{value}</pre>;
            return (
              <>
                <Table
                  isGrid
                  rows={entries}
                  rowKey={(_, index) => index}
                  empty={<Empty title="Nothing more" />}
                  columns={[
                    isBoard && { title: "Place", cell: (entry) => entry.place },
                    { title: isBoard ? "Member" : "Field", cell: (entry) => entry.name },
                    {
                      title: isBoard ? "Score" : "Value",
                      kind: isBoard ? "number" : undefined,
                      cell: (entry) => entry.value,
                    },
                  ]}
                />
                <Pager
                  steps={{ First: !!after && (() => setAfter(undefined)), Next: !!next && (() => setAfter(next)) }}
                />
              </>
            );
          }}
        </Loaded>
      </Card>
    </div>
  );
}
