import type { Schema } from "../api/client";
import { useGet } from "../api/hooks";
import { Card } from "../controls/layout";
import { Empty } from "../controls/states";
import { Table } from "../controls/Table";
import { Time } from "../controls/text";
import { ForgetButton, RuleBadge } from "../queries/rules";
import { StatementLink } from "../queries/Sql";
import { useIsAdmin } from "../session/session";

export function Rules({ tenant: { name, rules, rules_until } }: { tenant: Schema["TenantView"] }) {
  const rows = Object.entries(rules).map(([fingerprint, rule]) => ({
    fingerprint,
    rule,
    until: rules_until[fingerprint],
  }));
  // A rule has no text of its own.
  const known = useGet(
    "/api/statements",
    { query: { tenant: name, by: "refusals", limit: 1000 } },
    { enabled: rows.length > 0 },
  );
  const textOf = (fingerprint: string) =>
    known.data?.find((one) => one.fingerprint === fingerprint)?.statement ?? fingerprint;
  return (
    <Card title="Rules" note="these win over a statement's score">
      <Table
        rows={rows}
        rowKey={(row) => row.fingerprint}
        empty={<Empty title="No rules">An admin can allow or deny a statement on its page under Queries.</Empty>}
        columns={[
          { title: "Rule", cell: ({ rule }) => <RuleBadge rule={rule} /> },
          {
            title: "Statement",
            kind: "wide",
            cell: ({ fingerprint }) => (
              <StatementLink tenant={name} fingerprint={fingerprint} statement={textOf(fingerprint)} />
            ),
          },
          { title: "Ends", cell: ({ until }) => (until ? <Time at={until} /> : "Never") },
          useIsAdmin() && {
            title: "Actions",
            kind: "actions",
            cell: ({ fingerprint }) => <ForgetButton tenant={name} fingerprint={fingerprint} look="small" />,
          },
        ]}
      />
    </Card>
  );
}
