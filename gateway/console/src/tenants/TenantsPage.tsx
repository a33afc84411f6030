import { TenantLink } from "../address/links";
import { setParameters, useChoice, useParameter } from "../address/parameters";
import type { Schema } from "../api/client";
import { POLL, useGet } from "../api/hooks";
import { Select } from "../controls/Field";
import { Page } from "../controls/layout";
import { Pager } from "../controls/Pager";
import { SearchBox } from "../controls/SearchBox";
import { Segments } from "../controls/Segments";
import { Empty, Loaded } from "../controls/states";
import { Table, type Column } from "../controls/Table";
import { Badge } from "../controls/text";
import { bytes, count, exact, rate } from "../format/numbers";
import { NearestLimit } from "../limits/Use";
import { useIsAdmin } from "../session/session";
import { AdoptAllButton } from "./AdoptAll";
import { AdoptButton, CreateButton } from "./adding";

const PAGE = 50;
const SHOWS = { all: "All", banned: "Banned" };
const ORDERS = {
  load: "Cores",
  name: "Tenant",
  plan: "Plan",
  statements: "Statements/s",
  refused: "Refused/s",
  connections: "Clients",
  queued: "Queued",
  bytes: "Size",
  nearest: "Nearest limit",
};

type Order = keyof typeof ORDERS;
type TenantColumn = Column<Schema["Standing"]>;

export function TenantsPage() {
  const [search, reverse] = [useParameter("search"), !!useParameter("reverse")];
  const offset = (Math.max(parseInt(useParameter("page") ?? "") || 1, 1) - 1) * PAGE;
  const [[by], [show]] = [useChoice("by", ORDERS), useChoice("show", SHOWS)];
  const banned = show === "banned" || undefined;
  const standings = useGet(
    "/api/standings",
    { query: { search, banned, by, reverse, offset, limit: PAGE } },
    { poll: POLL.live },
  );

  const sortBy = (order: string) =>
    setParameters({ by: order, reverse: order === by && !reverse ? "1" : "", page: "" });
  const turn = (pages: number) => () => setParameters({ page: String(offset / PAGE + 1 + pages) });
  const column = (order: Order, cell: TenantColumn["cell"], kind?: "number"): TenantColumn => {
    const ascends = (order === "name" || order === "plan") !== reverse;
    const direction = order !== by ? undefined : ascends ? "ascending" : "descending";
    return { title: ORDERS[order], cell, kind, sort: { direction, choose: () => sortBy(order) } };
  };

  return (
    <Page
      title="Tenants"
      tools={
        useIsAdmin() && (
          <>
            <AdoptAllButton />
            <AdoptButton />
            <CreateButton />
          </>
        )
      }
    >
      <div className="row">
        <SearchBox label="Search by name, plan or database" parameter="search" resets="page" />
        <Segments label="Show" choices={SHOWS} value={show} onChange={(show) => setParameters({ show, page: "" })} />
        <Select
          className="on-phone"
          aria-label="Sort by"
          choices={ORDERS}
          value={by}
          onChange={({ target }) => sortBy(target.value)}
        />
      </div>
      <div className="card">
        <Loaded query={standings}>
          {({ tenants, total }) => (
            <>
              <Table
                rows={tenants}
                rowKey={(tenant) => tenant.name}
                empty={
                  search || banned || offset ? (
                    <Empty title="No tenant matches" />
                  ) : (
                    <Empty title="No tenants yet">Create one, or adopt the accounts that the server has.</Empty>
                  )
                }
                columns={[
                  column("name", ({ name, ban }) => (
                    <>
                      <TenantLink name={name} />{" "}
                      {ban && (
                        <Badge tone="bad" title={ban.reason}>
                          Banned
                        </Badge>
                      )}
                    </>
                  )),
                  column("plan", (tenant) => tenant.plan),
                  column("load", (tenant) => rate(tenant.load), "number"),
                  column("statements", (tenant) => rate(tenant.statements_per_second), "number"),
                  column(
                    "refused",
                    (tenant) => (
                      <span className={tenant.refused_per_second ? "bad" : ""}>{rate(tenant.refused_per_second)}</span>
                    ),
                    "number",
                  ),
                  column("connections", (tenant) => count(tenant.client_connections), "number"),
                  column("queued", (tenant) => count(tenant.queued), "number"),
                  column("bytes", (tenant) => bytes(tenant.bytes), "number"),
                  column("nearest", ({ nearest }) => (nearest ? <NearestLimit measure={nearest} /> : "–"), "number"),
                ]}
              />
              <Pager steps={{ Previous: offset > 0 && turn(-1), Next: offset + PAGE < total && turn(1) }}>
                {tenants.length > 0 && `${exact(offset + 1)}–${exact(offset + tenants.length)} of ${exact(total)}`}
              </Pager>
            </>
          )}
        </Loaded>
      </div>
    </Page>
  );
}
