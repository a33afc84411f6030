import { useState } from "react";

import type { Schema } from "../api/client";
import { Chart } from "../charts/Chart";
import { Meter } from "../controls/Meter";
import { Pager } from "../controls/Pager";
import { Empty } from "../controls/states";
import { Table } from "../controls/Table";
import { count, exact } from "../format/numbers";
import { zoomTo } from "../range/useRange";
import type { Cell, Result } from "./answer";
import { Value } from "./filters";
import { categories, timeSeries } from "./plotting";

export const VIEWS = { table: "Table", line: "Line", bar: "Bar" } satisfies Record<Schema["PanelView"], string>;

const PAGE = 200;
const MAX_BARS = 30;

function ResultTable({ result: { columns, rows } }: { result: Result }) {
  const [shown, setShown] = useState(PAGE);
  return (
    <>
      <Table
        isGrid
        rows={rows.slice(0, shown)}
        rowKey={(_, index) => index}
        columns={columns.map(({ name, type }, at) => ({
          title: name,
          kind: type === "number" ? "number" : undefined,
          cell: (row: Cell[]) => <Value cell={row[at] ?? null} />,
        }))}
      />
      {rows.length > shown && (
        <Pager steps={{ "Show more": () => setShown(shown + PAGE) }}>
          {exact(shown)} of {exact(rows.length)}
        </Pager>
      )}
    </>
  );
}

function Categories({ result }: { result: Result }) {
  const bars = categories(result)?.slice(0, MAX_BARS);
  if (!bars) return <Empty title="Nothing to draw">A chart needs a column of numbers.</Empty>;
  const most = Math.max(...bars.map(({ value }) => Number(value)));
  return (
    <>
      <dl className="categories">
        {bars.map(({ label, value }, index) => (
          <div key={index}>
            <dt title={label}>{label}</dt>
            <dd>
              <Meter part={Number(value) / most} />
            </dd>
            <dd>
              <Value cell={value} />
            </dd>
          </div>
        ))}
      </dl>
      {result.rows.length > MAX_BARS && (
        <Pager steps={{}}>
          The first {MAX_BARS} of {exact(result.rows.length)}
        </Pager>
      )}
    </>
  );
}

/** Without a column of times, either chart is a list of bars. */
export function ResultView({ result, view }: { result: Result; view: Schema["PanelView"] }) {
  if (result.rows.length === 0) return <Empty title="No rows" />;
  if (view === "table") return <ResultTable result={result} />;
  const plotted = timeSeries(result);
  if (!plotted) return <Categories result={result} />;
  return (
    <>
      <Chart
        label="The result over time"
        kind={view === "bar" ? "bars" : "lines"}
        {...plotted}
        format={count}
        onZoom={zoomTo}
        height={220}
      />
      {plotted.omitted > 0 && <Pager steps={{}}>{exact(plotted.omitted)} more series are not drawn.</Pager>}
    </>
  );
}
