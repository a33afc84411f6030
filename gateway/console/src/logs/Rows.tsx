import { useState } from "react";

import { Empty } from "../controls/states";
import type { Cell, Result } from "./answer";
import { addFilter } from "./filters";
import type { Filter } from "./sql";

const GLIMPSE = 300;

function Row({ time, fields, filters }: { time: Cell; fields: [string, string][]; filters: Filter[] }) {
  const [isOpen, setOpen] = useState(false);
  const message = fields.find(([name]) => name === "message");
  return (
    <details className="log-row" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <time>{time?.slice(5, 23)}</time>
        <span>
          {message && <b>{message[1].slice(0, GLIMPSE)} </b>}
          {fields
            .filter((field) => field !== message)
            .map(([name, value]) => (
              <span key={name}>
                <i>{name}=</i>
                {value.slice(0, GLIMPSE)}{" "}
              </span>
            ))}
        </span>
      </summary>
      {isOpen && (
        <dl className="pairs">
          <div>
            <dt>_time</dt>
            <dd>{time}</dd>
          </div>
          {fields.map(([name, value]) => (
            <div key={name}>
              <dt>{name}</dt>
              <dd>
                {value}
                {value.length <= GLIMPSE && (
                  <button
                    className="small quiet"
                    aria-label={`Filter by this ${name}`}
                    onClick={() => addFilter(filters, [name, value])}
                  >
                    Filter
                  </button>
                )}
              </dd>
            </div>
          ))}
        </dl>
      )}
    </details>
  );
}

export function Rows({ result: { columns, rows }, filters }: { result: Result; filters: Filter[] }) {
  if (rows.length === 0) return <Empty title="No rows match">Try a longer range, or fewer words.</Empty>;
  const timeAt = columns.findIndex(({ type }) => type === "datetime");
  return rows.map((row, place) => {
    const fields = columns.flatMap(({ name }, at): [string, string][] =>
      at === timeAt || row[at] == null ? [] : [[name, row[at]]],
    );
    return <Row key={`${place} ${row[timeAt]}`} time={row[timeAt] ?? null} fields={fields} filters={filters} />;
  });
}
