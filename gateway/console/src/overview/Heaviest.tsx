import { PageLink, TenantLink, isDropped, tenantPath } from "../address/links";
import { useChoice } from "../address/parameters";
import type { Schema } from "../api/client";
import { Swatch } from "../charts/Chart";
import { COLORS } from "../charts/series";
import { Meter } from "../controls/Meter";
import { Table, type Column } from "../controls/Table";
import { percent, rate, seconds } from "../format/numbers";
import { Interventions } from "../load/Interventions";
import { StatementLink } from "../queries/Sql";
import { BanButton } from "../tenant/Ban";
import { tenantColors } from "./ServerTime";

type Tenant = Schema["LoadHistory"]["tenants"][number];

const peakOf = ({ load }: Tenant) => Math.max(0, ...load);

/** By peak at first, since a tenant that has just turned noisy needs minutes to overtake a steady one's sum. */
const RANKINGS = { peak: peakOf, time: ({ sums }: Tenant) => sums.server_seconds };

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
  const [ranking, rankBy] = useChoice("by", RANKINGS);
  const sortBy = (key: typeof ranking): Column<Tenant>["sort"] => ({
    direction: key === ranking ? "descending" : undefined,
    choose: () => rankBy(key),
  });
  return (
    <Table
      rows={history.tenants.toSorted((a, b) => RANKINGS[ranking](b) - RANKINGS[ranking](a))}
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
        { title: "Peak cores", kind: "number", sort: sortBy("peak"), cell: (tenant) => rate(peakOf(tenant)) },
        {
          title: "Share",
          kind: "number",
          cell: ({ sums }) => <Share part={sums.server_seconds / (history.total.server_seconds || 1)} />,
        },
        { title: "Time", kind: "number", sort: sortBy("time"), cell: ({ sums }) => seconds(sums.server_seconds) },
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
