import { expect, test } from "vitest";

import { bytes, count, counted, percent, rate, seconds } from "./numbers";
import { localInput, moment } from "./times";

test("counts keep three digits until they are whole, and shorten when long", () => {
  expect([0, 0.12345, 12.34, 1234.5, 99_999, 1_234_567].map(count)).toEqual([
    "0",
    "0.123",
    "12.3",
    "1,235",
    "99,999",
    "1.23M",
  ]);
  expect([counted(1, "row"), counted(1200, "row")]).toEqual(["1 row", "1,200 rows"]);
});

test("a little is not shown as nothing", () => {
  expect([0, 0.001, 0.256].map(rate)).toEqual(["0", "<0.01", "0.26"]);
  expect([0, 0.001, 0.8, 1.5].map(percent)).toEqual(["0%", "<1%", "80%", "150%"]);
});

test("sizes and durations take the unit that fits", () => {
  expect([0, 1023, 1536, 5 * 2 ** 30].map(bytes)).toEqual(["0 B", "1,023 B", "1.5 KiB", "5 GiB"]);
  expect([null, 0, 0.00025, 0.9999, 90, 86_400].map(seconds)).toEqual(["–", "0 s", "250 µs", "1 s", "1.5 min", "1 d"]);
});

test("a time has as much of its date as it needs", () => {
  const now = new Date(2027, 2, 5, 12);
  expect(moment("2027-03-05T03:04:05", now)).toBe("03:04:05");
  expect(moment("2027-03-04T00:04:05", now)).toBe("Mar 4, 00:04");
  expect(moment("2026-03-04T03:04:05", now)).toBe("Mar 4, 2026");
  expect(localInput(now.getTime() / 1000)).toBe("2027-03-05T12:00:00");
});
