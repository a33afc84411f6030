import type { ComponentProps } from "react";
import { Link } from "wouter";

import { useParameter, withParameters } from "./parameters";

export const tenantPath = (name: string, tab?: string) =>
  withParameters(`/tenants/${encodeURIComponent(name)}`, { tab });

export const statementPath = (tenant: string, fingerprint: string) =>
  `/queries/${encodeURIComponent(tenant)}/${fingerprint}`;

/** The history outlives a tenant, and then has this in place of its name. */
export const isDropped = (tenant: string) => tenant.startsWith("(dropped ");

/** Keeps the chosen range, so that the next page is about the same time. */
export function PageLink({ href, ...rest }: ComponentProps<"a"> & { href: string }) {
  return <Link href={withParameters(href, { range: useParameter("range") })} {...rest} />;
}

export function TenantLink({ name, tab }: { name: string; tab?: string }) {
  if (isDropped(name)) return <span className="muted">{name}</span>;
  return (
    <PageLink className="name" href={tenantPath(name, tab)}>
      {name}
    </PageLink>
  );
}
