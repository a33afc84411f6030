import { Fragment, type ReactNode } from "react";
import { useLocation } from "wouter";

import { setParameters, useParameter, withParameters } from "../address/parameters";
import { useGet } from "../api/hooks";
import { Page } from "../controls/layout";
import { Empty, Loaded } from "../controls/states";
import { useChosenTenant, useIsStaff } from "../session/session";
import { TenantPicker } from "./TenantPicker";

/** Asks staff for a tenant, and offers the busiest. */
export function ChooseTenant() {
  const busiest = useGet("/api/standings", { query: { limit: 8 } });
  return (
    <div className="card">
      <Loaded query={busiest}>
        {({ tenants }) => (
          <Empty title={tenants.length > 0 ? "Choose a tenant" : "No tenants yet"}>
            <div className="row">
              {tenants.map(({ name }) => (
                <button key={name} onClick={() => setParameters({ tenant: name })}>
                  {name}
                </button>
              ))}
            </div>
          </Empty>
        )}
      </Loaded>
    </div>
  );
}

interface Props {
  title: string;
  tools?: ReactNode;
  children: (tenant: string) => ReactNode;
}

/** A page about one tenant's data. Nothing of one tenant's state is left when staff pick another. */
export function TenantDataPage({ title, tools, children }: Props) {
  const [path, navigate] = useLocation();
  const [tenant, range] = [useChosenTenant(), useParameter("range")];
  const picker = useIsStaff() && (
    <TenantPicker value={tenant} onChange={(tenant) => navigate(withParameters(path, { tenant, range }))} />
  );
  return (
    <Page title={title} note={picker} tools={tenant && tools}>
      {tenant ? <Fragment key={tenant}>{children(tenant)}</Fragment> : <ChooseTenant />}
    </Page>
  );
}
