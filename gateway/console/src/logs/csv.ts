import type { Cell, Result } from "./answer";
import { NUMBER } from "./sql";

function field(cell: Cell) {
  if (cell === null) return "";
  if (NUMBER.test(cell)) return cell;
  // A spreadsheet runs a cell that starts with one of these.
  const text = /^[=+\-@\t\r]/.test(cell) ? `'${cell}` : cell;
  // Some spreadsheets split at semicolons and tabs too.
  return text === "" || text !== cell || /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export const toCsv = ({ columns, rows }: Result) =>
  [columns.map(({ name }) => name), ...rows].map((row) => `${row.map(field).join(",")}\r\n`).join("");
