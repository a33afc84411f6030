import type { Schema } from "../api/client";
import { rfc3339 } from "../format/times";
import type { Bounds } from "../range/range";

/** It may hold `$from` and `$to`, and a `?` for each parameter. */
export interface Query {
  sql: string;
  parameters?: string[];
}

export type Filter = [field: string, value: string | null];

export interface Search {
  store: Pick<Schema["LogstoreView"], "name" | "fields">;
  text: string;
  filters: Filter[];
}

export const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;
const STEPS = [1, 5, 10, 30, 60, 300, 600, 1800, 3600, 10_800, 21_600, 43_200, 86_400];
const MAX_BARS = 150;

/** A search in front of a bar is not SQL, so its quotes need not pair up. */
const LEADING_SEARCH = /^(?![\s(]*(?:SELECT|WITH|EXPLAIN)\b)[^]*?\|(?=\s*(?:SELECT|WITH)\b)/;
const QUOTED = /'(?:[^'\\]|\\[^])*'|"(?:[^"\\]|\\[^])*"|`[^`]*`|\/\*[^]*?\*\/|(?:--\s|#).*/;
const TOKEN = new RegExp(`${LEADING_SEARCH.source}|${QUOTED.source}|\\?|\\$\\w+`, "gi");

export const identifier = (name: string) => `\`${name.replaceAll("`", "``")}\``;
const literal = (text: string) => `'${text.replaceAll("\\", "\\\\").replaceAll("'", "''")}'`;

export function withBounds(sql: string, { from, to }: Bounds) {
  return sql.replace(TOKEN, (token) =>
    token === "$from" ? literal(rfc3339(from)) : token === "$to" ? literal(rfc3339(to)) : token,
  );
}

/** For a panel or the editor, which have no parameters. */
export function inlined({ sql, parameters = [] }: Query) {
  const left = [...parameters];
  return sql.replace(TOKEN, (token) => (token === "?" ? literal(left.shift() ?? "") : token));
}

function condition({ store }: Search, [field, value]: Filter): Query {
  if (value === null) return { sql: `${identifier(field)} IS NULL` };
  // As text, a long number would be compared as a double.
  const isNumber = NUMBER.test(value) && store.fields.some(({ name, type }) => name === field && type === "number");
  return isNumber
    ? { sql: `${identifier(field)} = ${value}` }
    : { sql: `${identifier(field)} = ?`, parameters: [value] };
}

function select(columns: string, search: Search, rest: string): Query {
  const conditions: Query[] = [
    { sql: "_time >= $from AND _time < $to" },
    ...(search.text.trim() ? [{ sql: "search(?)", parameters: [search.text] }] : []),
    ...search.filters.map((filter) => condition(search, filter)),
  ];
  return {
    sql: `SELECT ${columns}\nFROM ${identifier(search.store.name)}\nWHERE ${conditions.map(({ sql }) => sql).join(" AND ")}\n${rest}`,
    parameters: conditions.flatMap(({ parameters = [] }) => parameters),
  };
}

export const stepFor = ({ from, to }: Bounds) => STEPS.find((step) => (to - from) / step <= MAX_BARS) ?? 86_400;

export const rowsQuery = (search: Search, limit: number) => select("*", search, `ORDER BY _time DESC LIMIT ${limit}`);

/** In Unix seconds, which no change of the clocks makes ambiguous. */
export const histogramQuery = (search: Search, step: number) =>
  select(`__time__ DIV ${step} * ${step}, COUNT(*)`, search, "GROUP BY 1");

export const valuesQuery = (search: Search, field: string) =>
  select(`${identifier(field)}, COUNT(*)`, search, "GROUP BY 1 ORDER BY 2 DESC LIMIT 10");

/** What the SQL editor starts with. */
export const starterQuery = (search: Search, step: number) =>
  select(`FROM_UNIXTIME(__time__ DIV ${step} * ${step}) AS time, COUNT(*) AS count`, search, "GROUP BY 1 ORDER BY 1");
