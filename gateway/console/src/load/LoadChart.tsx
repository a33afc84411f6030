import type { Schema } from "../api/client";
import { Chart } from "../charts/Chart";
import { COLORS } from "../charts/series";
import { Card } from "../controls/layout";
import { Empty, Loaded } from "../controls/states";
import { count, seconds } from "../format/numbers";
import { zoomTo } from "../range/useRange";
import type { LoadQuery } from "./useLoad";

interface Topic {
  title: string;
  note: string;
  kind: "bars" | "lines";
  format?: (value: number) => string;
  /** Said in place of a chart that would have nothing in it. */
  quiet: string;
  series: [label: string, field: keyof Schema["LoadPoint"], color: string][];
}

const TOPICS = {
  work: {
    title: "Server time",
    note: "cores",
    kind: "bars",
    quiet: "No work",
    series: [["Work", "load", COLORS.blue]],
  },
  calls: {
    title: "Calls",
    note: "a second",
    kind: "lines",
    quiet: "No calls",
    series: [["Calls", "statements_per_second", COLORS.blue]],
  },
  traffic: {
    title: "Traffic",
    note: "a second",
    kind: "lines",
    quiet: "No traffic",
    series: [
      ["Statements", "statements_per_second", COLORS.blue],
      ["KV commands", "commands_per_second", COLORS.teal],
      ["Log rows", "log_rows_per_second", COLORS.violet],
    ],
  },
  latency: {
    title: "Latency",
    note: "without waits",
    kind: "lines",
    format: seconds,
    quiet: "No calls",
    series: [
      ["Mean", "mean_seconds", COLORS.blue],
      ["Slowest", "max_seconds", COLORS.violet],
    ],
  },
  refusals: {
    title: "Refusals",
    note: "a second",
    kind: "bars",
    quiet: "Nothing refused",
    series: [
      ["Refused or killed", "refused_per_second", COLORS.red],
      ["Throttled or observed", "observed_per_second", COLORS.amber],
    ],
  },
  queues: {
    title: "Queues",
    note: "statements waiting",
    kind: "lines",
    quiet: "Nothing queued",
    series: [
      ["Mean", "waiting", COLORS.blue],
      ["Peak", "peak_queued", COLORS.violet],
    ],
  },
  connections: {
    title: "Connections",
    note: "peak",
    kind: "lines",
    quiet: "No connections",
    series: [["Clients", "peak_connections", COLORS.teal]],
  },
} satisfies Record<string, Topic>;

export function LoadChart({ load, topic }: { load: LoadQuery; topic: keyof typeof TOPICS }) {
  const { title, note, kind, format = count, quiet, series: fields }: Topic = TOPICS[topic];
  return (
    <Card title={title} note={note}>
      <Loaded query={load}>
        {({ times, points, step_seconds }) => {
          const series = fields.map(([label, field, color]) => ({
            label,
            color,
            values: points.map((point) => point?.[field] ?? null),
          }));
          if (!series.some(({ values }) => values.some(Boolean))) return <Empty title={`${quiet} in this range`} />;
          return <Chart label={title} {...{ kind, times, series, format }} step={step_seconds} onZoom={zoomTo} />;
        }}
      </Loaded>
    </Card>
  );
}
