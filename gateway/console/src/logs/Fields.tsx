import { useState } from "react";

import { Card } from "../controls/layout";
import { Meter } from "../controls/Meter";
import { count } from "../format/numbers";
import { Answered } from "./Answered";
import { useAnswer, type Scope } from "./asking";
import { Value, addFilter } from "./filters";
import { valuesQuery, type Search } from "./sql";

interface Props {
  scope: Scope;
  search: Search;
}

function TopValues({ scope, search, field }: Props & { field: string }) {
  return (
    <Answered query={useAnswer(scope, valuesQuery(search, field))}>
      {({ rows }) =>
        rows.length === 0 ? (
          <small>No values</small>
        ) : (
          rows.map(([value = null, times]) => (
            <button
              key={JSON.stringify(value)}
              className="field-value"
              title={value ?? undefined}
              onClick={() => addFilter(search.filters, [field, value])}
            >
              <code>
                <Value cell={value} />
              </code>
              <small>{count(Number(times))}</small>
              <Meter part={Number(times) / Number(rows[0]![1])} />
            </button>
          ))
        )
      }
    </Answered>
  );
}

/** Its values cost a query, so they are asked for only while it is open. */
function Field({ type, ...props }: Props & { field: string; type: string }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="log-field" onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <code>{props.field}</code> <small>{type}</small>
      </summary>
      {isOpen && <TopValues {...props} />}
    </details>
  );
}

export function Fields(props: Props) {
  return (
    <Card title="Fields" note="top values">
      {props.search.store.fields
        .filter(({ type }) => type !== "datetime")
        .map(({ name, type }) => (
          <Field key={name} field={name} type={type} {...props} />
        ))}
    </Card>
  );
}
