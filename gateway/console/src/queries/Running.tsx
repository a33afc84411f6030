import { useState } from "react";

import { TenantLink } from "../address/links";
import { api, type Schema } from "../api/client";
import { useGet } from "../api/hooks";
import { announce } from "../controls/Announcements";
import { Dialog } from "../controls/Dialog";
import { Checkbox } from "../controls/Field";
import { Pager } from "../controls/Pager";
import { Empty, Loaded } from "../controls/states";
import { Table } from "../controls/Table";
import { Badge } from "../controls/text";
import { count, seconds } from "../format/numbers";
import { useSession } from "../session/session";
import { Sql, StatementLink } from "./Sql";

type Statement = Schema["RunningStatement"];

function KillDialog({ victim: { id, tenant, statement }, onClose }: { victim: Statement; onClose: () => void }) {
  return (
    <Dialog
      title={`Kill a statement of ${tenant}`}
      action="Kill"
      danger
      onClose={onClose}
      onSubmit={async (form) => {
        const params = { path: { name: tenant, id }, query: { connection: form.checked("connection") } };
        await api.DELETE("/api/tenants/{name}/running/{id}", { params });
        announce("The statement is killed.");
      }}
    >
      <Sql text={statement} />
      <Checkbox label="Also close its connection, which rolls its transaction back" name="connection" />
    </Dialog>
  );
}

export function Running({ tenant, limit, poll }: { tenant?: string; limit: number; poll: number }) {
  const { role, name, may_write } = useSession();
  const query = useGet("/api/running", { query: { tenant, limit } }, { poll });
  // Kept apart from its row, which a poll may take away.
  const [victim, setVictim] = useState<Statement>();
  return (
    <>
      <Loaded query={query}>
        {({ statements, running, queued }) => (
          <>
            <Table
              rows={statements}
              rowKey={(statement) => statement.id}
              empty={<Empty title="Nothing is running" />}
              columns={[
                { title: "Statement", kind: "wide", cell: (statement) => <StatementLink {...statement} /> },
                !tenant && { title: "Tenant", cell: (statement) => <TenantLink name={statement.tenant} /> },
                {
                  title: "Client",
                  cell: ({ login, host }) => (
                    <span className="muted">
                      {login}@{host}
                    </span>
                  ),
                },
                {
                  title: "State",
                  cell: (statement) =>
                    statement.queued ? <Badge tone="info">Queued</Badge> : <Badge tone="good">Running</Badge>,
                },
                { title: "For", kind: "number", cell: (statement) => seconds(statement.seconds) },
                may_write && {
                  title: "Actions",
                  kind: "actions",
                  cell: (statement) =>
                    (role === "admin" || statement.login === name) && (
                      <button className="small danger" aria-haspopup="dialog" onClick={() => setVictim(statement)}>
                        Kill
                      </button>
                    ),
                },
              ]}
            />
            {statements.length > 0 && (
              <Pager steps={{}}>
                {count(running)} running, {count(queued)} queued
              </Pager>
            )}
          </>
        )}
      </Loaded>
      {victim && <KillDialog victim={victim} onClose={() => setVictim(undefined)} />}
    </>
  );
}
