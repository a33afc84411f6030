import { PageLink, TenantLink, isDropped, tenantPath } from "../address/links";
import type { Schema } from "../api/client";
import { Swatch } from "../charts/Chart";
import { COLORS } from "../charts/series";
import { Meter } from "../controls/Meter";
import { Table } from "../controls/Table";
import { percent, seconds } from "../format/numbers";
import { Interventions } from "../load/Interventions";
import { StatementLink } from "../queries/Sql";
import { BanButton } from "../tenant/Ban";
import { tenantColors } from "./ServerTime";

function Share({ part }: { part: number }) {
  return (
    <span className="use">
      <b>{percent(part)}</b>
      <Meter part={part} />
    </span>
  );
}

/** Who is hurting the server, with which statement, and what fairgate did about it. */
export function Heaviest({ history, overview }: { history: Schema["LoadHistory"]; overview?: Schema["Overview"] }) {
  const colors = tenantColors(history);
  const isBanned = (name: string) => !!overview?.banned.some((tenant) => tenant.name === name);
  return (
    <Table
      rows={history.tenants}
      rowKey={(tenant) => tenant.name}
      columns={[
        {
          title: "Tenant",
          cell: ({ name }) => (
            <>
              <Swatch color={colors.get(name) ?? COLORS.grey} />
              <TenantLink name={name} />
            </>
          ),
        },
        {
          title: "Share",
          kind: "number",
          cell: ({ sums }) => <Share part={sums.server_seconds / (history.total.server_seconds || 1)} />,
        },
        { title: "Time", kind: "number", cell: ({ sums }) => seconds(sums.server_seconds) },
        {
          title: "Top statement",
          kind: "wide",
          cell: ({ statement }) => statement && <StatementLink {...statement} />,
        },
        {
          title: "What fairgate did",
          cell: ({ name, sums }) => <Interventions sums={sums} isBanned={isBanned(name)} />,
        },
        {
          title: "Actions",
          kind: "actions",
          cell: ({ name }) =>
            !isDropped(name) && (
              <>
                <PageLink className="button small" href={tenantPath(name, "limits")}>
                  Limits
                </PageLink>
                <BanButton name={name} isBanned={isBanned(name)} look="small" />
              </>
            ),
        },
      ]}
    />
  );
}
