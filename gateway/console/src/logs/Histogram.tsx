import { Chart } from "../charts/Chart";
import { COLORS } from "../charts/series";
import { Card } from "../controls/layout";
import { count, counted, seconds } from "../format/numbers";
import { zoomTo } from "../range/useRange";
import { Answered } from "./Answered";
import { useAnswer, type Scope } from "./asking";
import { histogramQuery, stepFor, type Search } from "./sql";

export function Histogram({ scope, search }: { scope: Scope; search: Search }) {
  const step = stepFor(scope.bounds);
  const query = useAnswer(scope, histogramQuery(search, step));
  const counts = new Map(query.data?.rows.map(([time, rows]) => [Number(time), Number(rows)]));
  const first = Math.floor(scope.bounds.from / step) * step;
  const times = Array.from({ length: Math.ceil((scope.bounds.to - first) / step) }, (_, at) => first + at * step);
  const series = [{ label: "Rows", color: COLORS.blue, values: times.map((time) => counts.get(time) ?? 0) }];
  const total = [...counts.values()].reduce((sum, rows) => sum + rows, 0);
  return (
    <Card title="Histogram" note={query.data && `${counted(total, "row")}, in steps of ${seconds(step)}`}>
      <Answered query={query}>
        {() => (
          <Chart
            label="Rows over time"
            kind="bars"
            {...{ times, step, series }}
            format={count}
            onZoom={zoomTo}
            height={110}
          />
        )}
      </Answered>
    </Card>
  );
}
