import { keepPreviousData, useQuery } from "@tanstack/react-query";

import { cache } from "../api/cache";
import { api, bodyOf, ofTenant } from "../api/client";
import { boundsOf, type Bounds, type Range } from "../range/range";
import { parseAnswer, type Answer } from "./answer";
import { withBounds, type Query } from "./sql";

const AGAIN_MILLISECONDS = 300;
const MAX_STALLS = 3;

/** Whose logs, and when. */
export interface Scope {
  tenant: string;
  bounds: Bounds;
  /** Tells a second search from the first, when all else is the same. */
  askedAt: number;
}

/** `stalls` counts the answers in a row that got no further. */
export type Attempt = Answer & { stalls: number };

export const isFillingIn = (attempt?: Attempt) => !!attempt && !attempt.complete && attempt.stalls < MAX_STALLS;

/** Holds a moving range still between refreshes: only the very same query goes on where the last one stopped. */
export function useScope(tenant: string, range: Range, poll?: number) {
  const queryKey = ["scope", tenant, range.text];
  const now = (): Scope => ({ tenant, bounds: boundsOf(range), askedAt: Date.now() });
  const { data } = useQuery({
    queryKey,
    queryFn: now,
    initialData: now,
    staleTime: Infinity,
    gcTime: 0,
    refetchInterval: poll,
  });
  return [data, () => void cache.setQueryData(queryKey, now())] as const;
}

export async function ask({ tenant, bounds }: Scope, { sql, parameters }: Query, signal?: AbortSignal) {
  const body = {
    sql: withBounds(sql, bounds),
    parameters,
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
  };
  return parseAnswer(
    await bodyOf(api.POST("/api/tenants/{name}/query", { params: ofTenant(tenant), body, signal, parseAs: "text" })),
  );
}

export function following(last: Attempt | undefined, answer: Answer): Attempt {
  return { ...answer, stalls: last && answer.skipped_rows >= last.skipped_rows ? last.stalls + 1 : 0 };
}

/** Asks again until the answer is complete, or gets no further. */
export function useAnswer(scope: Scope, query: Query) {
  const queryKey = ["logs", scope, query];
  return useQuery({
    queryKey,
    queryFn: async ({ signal }): Promise<Attempt> =>
      following(cache.getQueryData(queryKey), await ask(scope, query, signal)),
    refetchInterval: ({ state }) => !state.error && isFillingIn(state.data) && AGAIN_MILLISECONDS,
    placeholderData: keepPreviousData,
    staleTime: Infinity,
    gcTime: 0,
  });
}
