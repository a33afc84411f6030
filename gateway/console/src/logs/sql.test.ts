import { expect, test } from "vitest";

import { inlined, rowsQuery, stepFor, withBounds, type Search } from "./sql";

const store = { name: "a`b?", fields: [{ name: "id", type: "number" }] };
const search = (more: Partial<Search>): Search => ({ store, text: "", filters: [], ...more });
const bounds = { from: 0, to: 60 };

test("names are quoted, and users' texts are parameters", () => {
  expect(
    rowsQuery(
      search({
        text: "it's",
        filters: [
          ["x`y", "' OR 1"],
          ["z", null],
        ],
      }),
      5,
    ),
  ).toEqual({
    sql: "SELECT *\nFROM `a``b?`\nWHERE _time >= $from AND _time < $to AND search(?) AND `x``y` = ? AND `z` IS NULL\nORDER BY _time DESC LIMIT 5",
    parameters: ["it's", "' OR 1"],
  });
});

test("only a number goes into the text, with all its digits", () => {
  expect(rowsQuery(search({ filters: [["id", "9007199254740993"]] }), 1).sql).toContain("`id` = 9007199254740993");
  expect(rowsQuery(search({ filters: [["id", "1 OR 1"]] }), 1).parameters).toEqual(["1 OR 1"]);
});

test("a saved query has its parameters as literals", () => {
  const sql = inlined(rowsQuery(search({ text: String.raw`c?nn $& $to \'` }), 1));
  expect(withBounds(sql, bounds)).toContain(String.raw`search('c?nn $& $to \\''')`);
  expect(sql).toContain("FROM `a``b?`");
});

test.each([
  ["SELECT $from, $to, $total", "SELECT '1970-01-01T00:00:00Z', '1970-01-01T00:01:00Z', $total"],
  ["SELECT '$to', \"$to\", `$to` /* $to */", "SELECT '$to', \"$to\", `$to` /* $to */"],
  ["SELECT 1 -- it's\n, $to, 'a'", "SELECT 1 -- it's\n, '1970-01-01T00:01:00Z', 'a'"],
  ["it's $to | select $to, 'a'", "it's $to | select '1970-01-01T00:01:00Z', 'a'"],
])("the range goes into %j", (sql, expected) => {
  expect(withBounds(sql, bounds)).toBe(expected);
});

test("a histogram has round steps", () => {
  expect([60, 3600, 604_800].map((to) => stepFor({ from: 0, to }))).toEqual([1, 30, 10_800]);
});
