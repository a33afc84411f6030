import type { Schema } from "../api/client";
import { Chart } from "../charts/Chart";
import { COLORS, colorsOf, type Series } from "../charts/series";
import { Empty } from "../controls/states";
import { count, seconds } from "../format/numbers";
import { zoomTo } from "../range/useRange";

/** Less than this is the rounding of the tenants' figures. */
const MIN_REST = 1e-4;

export const tenantColors = (history: Schema["LoadHistory"]) => colorsOf(history.tenants.map((tenant) => tenant.name));

function byTenant(history: Schema["LoadHistory"]): Series[] {
  const colors = tenantColors(history);
  const named = history.tenants.filter(({ name }) => colors.has(name));
  const series = named.map(({ name, load }) => ({
    label: name,
    color: colors.get(name)!,
    values: history.points.map((point, at) => point && (load[at] ?? 0)),
  }));
  const rest = history.points.map(
    (point, at) =>
      point &&
      Math.max(
        0,
        named.reduce((left, { load }) => left - (load[at] ?? 0), point.load),
      ),
  );
  return rest.some((value) => value && value > MIN_REST)
    ? [...series, { label: "Others", color: COLORS.grey, values: rest }]
    : series;
}

export function ServerTime({ history }: { history: Schema["LoadHistory"] }) {
  const { times, points, step_seconds } = history;
  const series = byTenant(history);
  const down = points.reduce((sum, point) => sum + (point?.backend_down ?? 0) * step_seconds, 0);
  return (
    <>
      {down > 0 && <p className="notice bad">The server did not answer for {seconds(down)} of this range.</p>}
      {series.length > 0 ? (
        <Chart
          label="Server time by tenant"
          kind="bars"
          {...{ times, series }}
          step={step_seconds}
          format={count}
          onZoom={zoomTo}
          height={190}
        />
      ) : (
        <Empty title="No work in this range">Tenants show here within seconds of their first statement.</Empty>
      )}
    </>
  );
}
