import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";

import { isLasting, statusOf, type Schema } from "./client";

export const SESSION = ["session"];

function onError(error: Error) {
  if (statusOf(error) === 401 && cache.getQueryData(SESSION)) switchSession(null);
}

export const cache = new QueryClient({
  queryCache: new QueryCache({ onError }),
  mutationCache: new MutationCache({ onError }),
  defaultOptions: {
    // A gateway on this machine answers while the browser thinks it is offline.
    queries: { networkMode: "always", staleTime: 1000, retry: (failures, error) => failures < 1 && !isLasting(error) },
    // Answers may hold passwords.
    mutations: { networkMode: "always", gcTime: 0 },
  },
});

/** Forgets all that the last visitor saw. */
export function switchSession(session: Schema["SessionView"] | null) {
  cache.removeQueries({ predicate: (query) => query.queryKey[0] !== SESSION[0] });
  cache.setQueryData(SESSION, session);
}
