import { PALETTE, type Series } from "../charts/series";
import type { Cell, Result } from "./answer";

/** The gateway spells times in the browser's zone, and a date alone would be read as UTC. */
const unixSeconds = (time: string) =>
  new Date(time.length === 10 ? `${time}T00:00` : time.replace(" ", "T")).getTime() / 1000;

const placesOf = ({ columns }: Result, ...types: string[]) =>
  columns.flatMap(({ type }, at) => (types.includes(type) ? [at] : []));

/** Each column of numbers is a series, split by the texts beside it. Undefined without times or numbers. */
export function timeSeries(result: Result) {
  const [timeAt] = placesOf(result, "datetime", "date");
  const [numbers, texts] = [placesOf(result, "number"), placesOf(result, "text")];
  if (timeAt === undefined || numbers.length === 0) return undefined;

  const [points, moments] = [new Map<string, Map<number, number>>(), new Set<number>()];
  for (const row of result.rows) {
    const time = unixSeconds(row[timeAt] ?? "");
    if (Number.isNaN(time)) continue;
    moments.add(time);
    for (const at of numbers.filter((at) => row[at] !== null)) {
      const names = texts.map((text) => row[text] ?? "NULL");
      const label = (names.length > 0 && numbers.length === 1 ? names : [...names, result.columns[at]!.name]).join(" ");
      points.set(label, (points.get(label) ?? new Map<number, number>()).set(time, Number(row[at])));
    }
  }
  if (points.size === 0) return undefined;
  const times = [...moments].sort((a, b) => a - b);
  const gaps = times.slice(1).map((time, at) => time - times[at]!);
  const series: Series[] = [...points].slice(0, PALETTE.length).map(([label, values], index) => ({
    label,
    color: PALETTE[index]!,
    values: times.map((time) => values.get(time) ?? null),
  }));
  return { times, step: gaps.length > 0 ? Math.min(...gaps) : 60, series, omitted: points.size - series.length };
}

/** The last column of numbers, named by the other columns. */
export function categories(result: Result): { label: string; value: Cell }[] | undefined {
  const valueAt = placesOf(result, "number").at(-1);
  if (valueAt === undefined) return undefined;
  return result.rows.map((row) => ({
    label: row
      .filter((_, at) => at !== valueAt)
      .map((cell) => cell ?? "NULL")
      .join(" "),
    value: row[valueAt] ?? null,
  }));
}
