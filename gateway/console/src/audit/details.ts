import { plain } from "../format/words";

type Details = Record<string, unknown>;

const isObject = (value: unknown): value is Details =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Nested values, such as a tenant's limits, by their own names. */
const leaves = (details: Details): [string, unknown][] =>
  Object.entries(details).flatMap(([key, value]): [string, unknown][] =>
    isObject(value) ? leaves(value) : [[key, value]],
  );

/** Each value of a change, with the one that it replaced. */
export function changesIn({ before, ...given }: Details) {
  const old = new Map(isObject(before) ? leaves(before) : []);
  return leaves(given)
    .filter(([key, value]) => value !== null || old.has(key))
    .map(([key, value]) => ({
      key,
      value: value === null ? "the plan's" : plain(value),
      before: old.has(key) ? plain(old.get(key)) : undefined,
    }));
}
