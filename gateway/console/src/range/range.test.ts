import { expect, test } from "vitest";

import { boundsOf, incidentWindow, loadWindow, parseRange, rangeText } from "./range";

test("a preset ends now, and includes this second", () => {
  const range = parseRange("1h")!;
  expect(boundsOf(range, 10_000_500)).toEqual({ from: 6401, to: 10_001 });
  expect(loadWindow(range)).toEqual({ within: "3600s", until: undefined });
  expect(incidentWindow(range)).toEqual({ within: "3600s" });
});

test("a dragged range covers whole seconds, and stays where it is", () => {
  const range = parseRange(rangeText({ from: 60.7, to: 179.2 }))!;
  expect(boundsOf(range)).toEqual({ from: 60, to: 180 });
  expect(loadWindow(range)).toEqual({ within: "120s", until: "1970-01-01T00:03:00Z" });
  expect(incidentWindow(range)).toEqual({ at: "1970-01-01T00:02:00Z", within: "60s" });
});

test.each(["", "2h", "constructor", "5-5", "9-5", "1-9999999999", "-1-5", "1e3-2e3"])("%j is no range", (text) => {
  expect(parseRange(text)).toBeUndefined();
});
