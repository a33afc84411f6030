import { useGet, type Parameters } from "../api/hooks";
import { loadWindow, type Range } from "../range/range";
import { pollFor } from "../range/useRange";

export function useLoad(range: Range, query: Parameters<"/api/load">["query"]) {
  return useGet("/api/load", { query: { ...loadWindow(range), ...query } }, { poll: pollFor(range) });
}

export type LoadQuery = ReturnType<typeof useLoad>;
