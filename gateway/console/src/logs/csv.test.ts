import { expect, test } from "vitest";

import type { Cell } from "./answer";
import { toCsv } from "./csv";

const csvOf = (cell: Cell) => toCsv({ columns: [{ name: "a", type: "text" }], rows: [[cell]] }).slice(3, -2);

test.each(["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "-"])("%j is made text", (cell) => {
  expect(csvOf(cell)).toBe(`"'${cell}"`);
});

test.each(["-5", "-0.25", "-1.5e-7", "9007199254740993", "a=b"])("%j stays as it is", (cell) => {
  expect(csvOf(cell)).toBe(cell);
});

test("separators and quotes cannot start another cell", () => {
  expect(["a,=1", "a;=1", "a\n=1", 'say "a"'].map(csvOf)).toEqual(['"a,=1"', '"a;=1"', '"a\n=1"', '"say ""a"""']);
});

test("null and an empty text differ", () => {
  expect([null, ""].map(csvOf)).toEqual(["", '""']);
});

test("a column's name is guarded too", () => {
  expect(toCsv({ columns: [{ name: "=x", type: "number" }], rows: [] })).toBe(`"'=x"\r\n`);
});
