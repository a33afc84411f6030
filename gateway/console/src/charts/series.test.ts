import { expect, test } from "vitest";

import { PALETTE, colorsOf, stacked } from "./series";

test("a stack adds up, and keeps its gaps", () => {
  expect(
    stacked([
      [1, null, 2],
      [3, 4, null],
    ]),
  ).toEqual([
    [1, null, 2],
    [4, 4, null],
  ]);
});

test("names get different colours, whatever their ranking", () => {
  const names = PALETTE.map((_, number) => `shop${number * 8}`);
  expect(new Set(colorsOf(names).values()).size).toBe(PALETTE.length);
  expect(colorsOf([...names].reverse())).toEqual(colorsOf(names));
  expect(colorsOf([...names, "more"]).has("more")).toBe(false);
});
