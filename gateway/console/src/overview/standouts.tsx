import { PageLink, TenantLink, tenantPath } from "../address/links";
import { withParameters } from "../address/parameters";
import type { Schema } from "../api/client";
import { Empty } from "../controls/states";
import { Table } from "../controls/Table";
import { Use } from "../limits/Use";
import { BanButton, BanTerms } from "../tenant/Ban";

const SHOWN = 5;

interface Props {
  tenants: Schema["Standing"][];
}

export function NearestLimits({ tenants }: Props) {
  return (
    <Table
      rows={tenants.slice(0, SHOWN)}
      rowKey={(tenant) => tenant.name}
      empty={<Empty title="No tenant is near a limit" />}
      columns={[
        { title: "Tenant", cell: ({ name }) => <TenantLink name={name} tab="limits" /> },
        {
          title: "Limit",
          cell: ({ name, nearest }) => (
            <PageLink href={withParameters(tenantPath(name, "limits"), { find: nearest?.limit })}>
              <code>{nearest?.limit}</code>
            </PageLink>
          ),
        },
        { title: "Use", kind: "number", cell: ({ nearest }) => nearest && <Use measure={nearest} /> },
      ]}
    />
  );
}

export function Bans({ tenants }: Props) {
  return (
    <Table
      rows={tenants.slice(0, SHOWN)}
      rowKey={(tenant) => tenant.name}
      empty={<Empty title="No tenant is banned" />}
      columns={[
        { title: "Tenant", cell: ({ name }) => <TenantLink name={name} /> },
        { title: "Ban", kind: "wide", cell: ({ ban }) => ban && <BanTerms ban={ban} /> },
        { title: "Actions", kind: "actions", cell: ({ name }) => <BanButton name={name} isBanned look="small" /> },
      ]}
    />
  );
}
