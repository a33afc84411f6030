import { navigate, useSearch } from "wouter/use-browser-location";

export type Changes = Record<string, string | undefined>;

/** An empty value removes its parameter. */
export function withParameters(address: string, changes: Changes) {
  const [path = "", search] = address.split("?");
  const parameters = new URLSearchParams(search);
  for (const [name, value] of Object.entries(changes)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  return [path, parameters.toString()].filter(Boolean).join("?");
}

export function setParameters(changes: Changes, options?: { replace: boolean }) {
  const here = location.pathname + location.search;
  const next = withParameters(here, changes);
  if (next !== here) navigate(next, options);
}

/** The router's own hook decodes once too often for a text that holds `%`. */
export const useParameter = (name: string) => new URLSearchParams(useSearch()).get(name) || undefined;

/** One of the keys of `choices`; the first by default. */
export function useChoice<Key extends string>(name: string, choices: Record<Key, unknown>) {
  const [given, keys] = [useParameter(name), Object.keys(choices) as Key[]];
  const choose = (key: Key) => setParameters({ [name]: key === keys[0] ? undefined : key });
  return [keys.find((key) => key === given) ?? keys[0]!, choose] as const;
}
