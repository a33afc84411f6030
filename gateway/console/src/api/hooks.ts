import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";

import { cache } from "./cache";
import { api, bodyOf, isLasting } from "./client";
import type { paths } from "../../schema";

/** Milliseconds between polls. The gateway samples its load every five seconds. A hidden tab polls nothing. */
export const POLL = { running: 2000, live: 5000, slow: 60_000 };

type Reading<Body = unknown> = { get: { responses: { 200: { content: { "application/json": Body } } } } };
type Readable = { [Path in keyof paths]: paths[Path] extends Reading ? Path : never }[keyof paths];
type Body<Path extends Readable> = paths[Path] extends Reading<infer Found> ? Found : never;
export type Parameters<Path extends Readable> = paths[Path]["get"]["parameters"];

/** While other parameters are on their way, the last answer stays. Key a component that must not do that. */
export function useGet<Path extends Readable>(
  path: Path,
  params: Parameters<Path>,
  { poll, enabled }: { poll?: number; enabled?: boolean } = {},
) {
  // The library's types cannot follow a path that is itself generic.
  const get = api.GET as (path: Path, init: object) => Promise<{ data?: Body<Path> }>;
  return useQuery<Body<Path>>({
    queryKey: ["get", path, params],
    queryFn: ({ signal }) => bodyOf(get(path, { params, signal })),
    refetchInterval: (query) => !isLasting(query.state.error) && (poll ?? false),
    placeholderData: keepPreviousData,
    enabled,
  });
}

/** A change is pending until what the page shows has been read again. So is a failed one, which may be a conflict. */
export function useChange<Input = void, Output = unknown>(change: (input: Input) => Promise<Output>) {
  return useMutation({
    mutationFn: change,
    onSettled: (_, error) => {
      const reading = cache.invalidateQueries({ queryKey: ["get"] });
      return error ? undefined : reading;
    },
  });
}
