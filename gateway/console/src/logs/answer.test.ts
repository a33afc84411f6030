import { expect, test } from "vitest";

import { parseAnswer } from "./answer";
import { categories, timeSeries } from "./plotting";

const columns = (...types: string[]) => types.map((type) => ({ name: type, type }));

test("the rows keep every digit, and texts stay as they are", () => {
  const answer = parseAnswer(
    String.raw`{"rows":[[9007199254740993,-1.50,1e-7,null,"a \"1\" \\",2]],"complete":true,"total_rows":3}`,
  );
  expect(answer.rows).toEqual([["9007199254740993", "-1.50", "1e-7", null, 'a "1" \\', "2"]]);
  expect(answer).toMatchObject({ complete: true, total_rows: 3 });
});

test("a text beside times and numbers splits the series", () => {
  const rows = [
    ["2027-03-05 00:01:00", "info", "2"],
    ["2027-03-05 00:00:00", "info", "1"],
    ["2027-03-05 00:01:00", "error", "7"],
  ];
  expect(timeSeries({ columns: columns("datetime", "text", "number"), rows })).toMatchObject({
    step: 60,
    series: [
      { label: "info", values: [1, 2] },
      { label: "error", values: [null, 7] },
    ],
  });
});

test("without times, the last number is drawn for each row", () => {
  const result = { columns: columns("number", "number"), rows: [["404", "12"]] };
  expect(timeSeries(result)).toBeUndefined();
  expect(categories(result)).toEqual([{ label: "404", value: "12" }]);
});
