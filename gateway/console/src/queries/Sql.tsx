import { PageLink, isDropped, statementPath } from "../address/links";

const KEYWORDS =
  /(?<![\w`.])(SELECT|DISTINCT|FROM|WHERE|AND|OR|NOT|IN|LIKE|BETWEEN|AS|ON|(?:LEFT |RIGHT |INNER )?JOIN|(?:GROUP|ORDER) BY|HAVING|LIMIT|DESC|UNION|WITH|INSERT|REPLACE|INTO|VALUES|UPDATE|SET|DELETE|CREATE|ALTER|DROP|TABLE|INDEX|CALL|SHOW)(?![\w`])/i;

export function Sql({ text }: { text: string }) {
  return (
    <code className="sql">
      {text.split(KEYWORDS).map((part, index) => (index % 2 ? <i key={index}>{part}</i> : part))}
    </code>
  );
}

export interface Fingerprinted {
  tenant: string;
  fingerprint: string;
}

export const keyOf = ({ tenant, fingerprint }: Fingerprinted) => `${tenant} ${fingerprint}`;

export function StatementLink({ tenant, fingerprint, statement }: Fingerprinted & { statement: string }) {
  if (isDropped(tenant)) return <Sql text={statement} />;
  return (
    <PageLink className="statement" href={statementPath(tenant, fingerprint)} title={statement}>
      <Sql text={statement} />
    </PageLink>
  );
}
