import { expect, test } from "vitest";

import { changesOf, textOf, valueOf } from "./draft";

test("a text becomes the value that the API takes", () => {
  expect(valueOf("count", textOf(1_000_000))).toBe(1_000_000);
  expect(valueOf("switch", "false")).toBe(false);
  expect(valueOf("networks", "10.0.0.0/8, ::1/128 ")).toEqual(["10.0.0.0/8", "::1/128"]);
  expect(valueOf("duration", " 2s")).toBe("2s");
});

test.each(["", "1,5", "-1", "1e3"])("the count %j is left for the gateway to refuse", (text) => {
  expect(valueOf("count", text)).toBe(text);
});

test("only edits that change something are sent", () => {
  const limits = ["same", "new", "own", "plain"].map((key) => ({ key, kind: "count" as const }));
  const plan = { same: 1000, new: 1, own: 1, plain: 1 };
  const edits = { same: "1,000", new: "2", own: null, plain: null };
  expect(changesOf(limits, edits, { own: 5 }, plan)).toEqual({ new: 2, own: null });
});
