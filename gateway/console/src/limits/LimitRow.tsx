import { useId, type ChangeEvent } from "react";

import type { Schema } from "../api/client";
import { Select, VERBATIM } from "../controls/Field";
import { Badge, Prose } from "../controls/text";
import { textOf } from "./draft";
import { Use } from "./Use";

const SWITCH: Record<string, string> = { true: "yes", false: "no" };

interface Props {
  limit: Schema["LimitView"];
  use?: Schema["Measure"];
  planValue: unknown;
  override: unknown;
  edit?: string | null;
  isChanged: boolean;
  /** With none, the limit is only shown. */
  onEdit?: (text: string | null) => void;
}

export function LimitRow({
  limit: { key, kind, choices, description },
  use,
  planValue,
  override,
  edit,
  isChanged,
  onEdit,
}: Props) {
  const id = useId();
  const text = edit ?? textOf(edit === null ? planValue : (override ?? planValue));
  const isOwn = edit !== null && (override !== undefined || isChanged);
  const input = {
    id,
    value: text,
    "aria-describedby": `${id}-about`,
    onChange: ({ target }: ChangeEvent<HTMLInputElement | HTMLSelectElement>) => {
      onEdit?.(target.value);
      // The proposal opens over the foot of the window.
      target.scrollIntoView({ block: "nearest" });
    },
  };
  return (
    <div className={isChanged ? "limit changed" : "limit"}>
      <div>
        <label htmlFor={onEdit && id}>{key}</label>
        <small id={`${id}-about`}>
          <Prose text={description} />
        </small>
      </div>
      <div>{use && <Use measure={use} />}</div>
      {!onEdit ? (
        <b>{(kind === "switch" ? SWITCH[text] : text) || "any"}</b>
      ) : kind === "mode" || kind === "switch" ? (
        <Select choices={kind === "mode" ? choices : SWITCH} {...input} />
      ) : (
        <input
          {...VERBATIM}
          inputMode={kind === "count" ? "numeric" : "text"}
          placeholder={kind === "networks" ? "any" : ""}
          {...input}
        />
      )}
      <div>
        {isOwn && !onEdit && <Badge tone="info">Its own</Badge>}
        {isOwn && onEdit && (
          <button
            type="button"
            className="small quiet"
            title="Go back to the plan's value"
            onClick={() => onEdit(null)}
          >
            Reset to {textOf(planValue) || "any"}
          </button>
        )}
      </div>
    </div>
  );
}
