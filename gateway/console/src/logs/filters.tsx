import { setParameters, useParameter } from "../address/parameters";
import type { Cell } from "./answer";
import type { Filter } from "./sql";

const isFilter = (one: unknown): one is Filter =>
  Array.isArray(one) && typeof one[0] === "string" && (typeof one[1] === "string" || one[1] === null);

export function useFilters(): Filter[] {
  const json = useParameter("filters") ?? "[]";
  try {
    return (JSON.parse(json) as unknown[]).filter(isFilter);
  } catch {
    return [];
  }
}

const setFilters = (filters: Filter[]) => setParameters({ filters: filters.length > 0 ? JSON.stringify(filters) : "" });
const without = (filters: Filter[], field: string) => filters.filter(([other]) => other !== field);

/** A field has one value, so a second filter on it takes the first one's place. */
export const addFilter = (filters: Filter[], filter: Filter) => setFilters([...without(filters, filter[0]), filter]);

export function Value({ cell }: { cell: Cell }) {
  return cell || <span className="muted">{cell === null ? "NULL" : "empty"}</span>;
}

export function FilterChips({ filters }: { filters: Filter[] }) {
  if (filters.length === 0) return null;
  return (
    <div className="row">
      {filters.map(([field, value]) => (
        <button
          key={field}
          className="small chip"
          aria-label={`Remove the filter on ${field}`}
          onClick={() => setFilters(without(filters, field))}
        >
          <code>
            {field} = <Value cell={value} />
          </code>
          ×
        </button>
      ))}
    </div>
  );
}
