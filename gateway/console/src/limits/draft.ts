import type { Schema } from "../api/client";
import { exact } from "../format/numbers";
import { plain } from "../format/words";

type Limit = Pick<Schema["LimitView"], "key" | "kind">;
type Values = Record<string, unknown>;

/** What has been typed, by limit. Null goes back to the plan's value. */
export type Edits = Record<string, string | null>;

export const textOf = (value: unknown) => (typeof value === "number" ? exact(value) : plain(value));

/** A text that is no value goes as it is, and the gateway says what is wrong with it. */
export function valueOf(kind: Limit["kind"], typed: string): unknown {
  const text = typed.trim();
  if (kind === "switch") return text === "true";
  if (kind === "networks") return text.split(/[\s,]+/).filter(Boolean);
  return kind === "count" && /^(\d+|\d{1,3}(,\d{3})+)$/.test(text) ? Number(text.replaceAll(",", "")) : text;
}

/** The edits that would change something, as the API takes them. */
export function changesOf(limits: Limit[], edits: Edits, overrides: Values, plan: Values): Values {
  const changes = limits.flatMap(({ key, kind }): [string, unknown][] => {
    const edit = edits[key];
    if (edit === undefined) return [];
    if (edit === null) return key in overrides ? [[key, null]] : [];
    const value = valueOf(kind, edit);
    return plain(value) === plain(overrides[key] ?? plan[key]) ? [] : [[key, value]];
  });
  return Object.fromEntries(changes);
}
