import type { Schema } from "../api/client";

/** A number is kept as its digits. */
export type Cell = string | null;

export type Answer = Omit<Schema["LogAnswer"], "rows"> & { rows: Cell[][] };

export type Result = Pick<Answer, "columns" | "rows">;

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.e+-]*)/gi;

/** `JSON.parse` alone would round what a double cannot hold. */
export function parseAnswer(json: string): Answer {
  const quoted = json.replace(STRING_OR_NUMBER, (token, number?: string) => (number ? `"${number}"` : token));
  return { ...(JSON.parse(json) as Answer), rows: (JSON.parse(quoted) as Answer).rows };
}
