//! Seeded rows and queries. A template's `{n}`, `{i}`, `{s}`, `{t}` and `{b}` are filled with a number, an integer,
//! a string, a time and a truth value.

use std::ops::Range;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

pub const COLUMNS: &str = "id BIGINT, ts DATETIME(6), status BIGINT, n BIGINT, ms DOUBLE, level VARCHAR(20), msg VARCHAR(200), doc TEXT";

const LEVELS: &[&str] =
    &["'info'", "'INFO'", "'warn'", "'Warn '", "'error'", "'érror'", "''", "'12'", "NULL"];
const WORDS: &[&str] = &[
    "GET",
    "/api/7",
    "timeout",
    "Conn-Reset",
    "a_b",
    "50%",
    "日志",
    "résumé",
    "3.5x",
    "rare",
    "x",
    "by",
    "peer",
    "u1",
    "u2",
    "u3",
];
const DOCUMENTS: &[&str] = &[
    r#"'{"a":1,"b":{"c":"x"},"l":[1,2]}'"#,
    r#"'{"a":"two","l":[]}'"#,
    r#"'{"a":2.5,"b":null}'"#,
    "'[3,4]'",
    "'oops'",
    "NULL",
];

/// Each kind's letter, its leaves, and its forms.
#[rustfmt::skip]
const GRAMMAR: &[(char, &[&str], &[&str])] = &[
    ('i', &["n", "n", "status", "id", "0", "1", "2", "7", "-3", "NULL"], &[
        "{i} + {i}", "{i} - {i}", "({i}) * {i}", "{i} DIV {i}", "{i} % {i}", "{i} MOD 3", "ABS({i})", "SIGN({n})", "({b})", "LENGTH({s})",
        "CHAR_LENGTH({s})", "LOCATE('e', {s})", "HOUR({t})", "MINUTE({t})", "DAYOFWEEK({t})", "WEEK({t}, 1)", "DATEDIFF({t}, {t})",
        "TIMESTAMPDIFF(MINUTE, {t}, {t}) % 1000", "IF({b}, {i}, {i})", "COALESCE({i}, {i})", "NULLIF({i}, {i})", "GREATEST({i}, {i})",
        "CAST({n} AS SIGNED)", "ROUND({i}, -1)", "STRCMP({s}, {s})", "CASE {i} WHEN 1 THEN {i} WHEN 7 THEN {i} END",
    ]),
    ('n', &["ms", "n", "status", "2.5", "0.125", "1e1"], &[
        "{i}", "{n} + {n}", "{n} - {i}", "({n}) * {i}", "({i}) / {i}", "ms / {n}", "ROUND({n}, 1)", "FLOOR({n})", "CEIL({n})", "TRUNCATE({n}, 1)",
        "ABS({n})", "IFNULL({n}, {n})", "LEAST({n}, {n})", "level + 1", "CAST({n} AS DECIMAL(20, 2))", "UNIX_TIMESTAMP({t}) DIV 300 % 7",
    ]),
    ('s', &["level", "level", "msg", "msg", "'info'", "'ERROR'", "'a'", "''"], &[
        "CONCAT({s}, {s})", "CONCAT({s}, {i})", "CONCAT_WS('-', {s}, {s})", "UPPER({s})", "LOWER({s})", "LEFT({s}, {i})", "RIGHT({s}, {i})",
        "SUBSTRING({s}, {i}, {i})", "SUBSTRING_INDEX({s}, ' ', {i})", "TRIM({s})", "REPLACE({s}, 'e', {s})", "LPAD({s}, 6, '*')", "REVERSE({s})",
        "DATE_FORMAT({t}, '%Y-%m-%d %H:%i')", "IF({b}, {s}, {s})", "IFNULL({s}, {s})", "REGEXP_SUBSTR({s}, '[a-d]+')", "JSON_VALUE(doc, '$.a')",
    ]),
    ('t', &["ts", "ts", "TIMESTAMP '2026-03-01 12:00:00'"], &[
        "{t} + INTERVAL ({i}) HOUR", "DATE_SUB({t}, INTERVAL 1 MONTH)", "CAST(DATE({t}) AS DATETIME)", "CAST({t} AS DATETIME)", "IF({b}, {t}, {t})",
    ]),
    ('b', &[
        "status >= 500", "level = 'warn'", "level IN ('error', '12')", "msg LIKE '%rare%'", "msg LIKE 'get %'", "msg LIKE '% RESUME %'", "msg = 'rare'",
        "msg LIKE '%a\\_b%'", "ts >= '2026-03-01 05:30:00'", "ts < '2026-02-28'", "ts BETWEEN '2026-02-27 10:00:00' AND '2026-03-02 10:00:00'", "ms IS NULL",
    ], &[
        "{n} < {n}", "{i} = {i}", "{i} <=> {i}", "{s} = {s}", "{s} > {s}", "{t} <= {t}", "{i} IN ({i}, {i}, 2)", "{i} NOT BETWEEN {i} AND {i}",
        "({b}) AND {b}", "({b} OR {b})", "(NOT {b})", "({b} XOR {b})", "({s}) IS NULL", "({b}) IS NOT TRUE", "{s} LIKE '%e_'", "{s} REGEXP '^[a-g]'", "{s} = {i}",
    ]),
];

#[rustfmt::skip]
const QUERIES: &[&str] = &[
    "SELECT id, {n}, {s} FROM app WHERE {b} ORDER BY id",
    "SELECT id, {i}, {t}, {b} FROM app ORDER BY id",
    "SELECT id FROM app WHERE {b} AND {b} ORDER BY CONCAT({s}), id DESC LIMIT 3, 20",
    "SELECT id, msg FROM app WHERE {b} ORDER BY ts DESC, id LIMIT 7",
    "SELECT COUNT(*), COUNT({s}), SUM({i}), AVG({i}), MIN({n}), MAX({s}), MAX({t}), COUNT(DISTINCT {s}) FROM app WHERE {b}",
    "SELECT CONCAT({s}) k, COUNT(*), SUM({i}), AVG(ms), MIN({s}) FROM app WHERE {b} GROUP BY k ORDER BY k",
    "SELECT 0 + {i} a, level, COUNT(DISTINCT {i}) c, MAX({n}) FROM app GROUP BY a, level HAVING c > 1 ORDER BY a, level",
    "SELECT DISTINCT {i} a, {s} b FROM app WHERE {b} ORDER BY a, b",
    "SELECT a.id, COUNT(b.id), SUM(b.v) FROM (SELECT id, {s} k FROM users) a LEFT JOIN (SELECT id, {s} k, {i} v FROM app WHERE {b}) b ON a.k = b.k GROUP BY a.id ORDER BY 1",
    "SELECT id FROM app WHERE ({i}) IN (SELECT {i} FROM users WHERE {b}) ORDER BY id",
    "SELECT id FROM app WHERE ({s}) NOT IN (SELECT {s} FROM users WHERE {b}) ORDER BY id",
    "SELECT id, RANK() OVER (PARTITION BY level ORDER BY n), SUM({i}) OVER (ORDER BY id ROWS 2 PRECEDING), LAG({s}) OVER (ORDER BY id) FROM app WHERE {b} ORDER BY id",
    "SELECT {s} v FROM app WHERE {b} UNION SELECT {s} FROM users ORDER BY v",
];

pub struct Generator(StdRng);

impl Generator {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices.choose(&mut self.0).unwrap()
    }

    pub fn rows(&mut self, ids: Range<u64>) -> String {
        let row = |id: u64| {
            let words: Vec<_> = (0..self.0.random_range(1..4)).map(|_| self.pick(WORDS)).collect();
            let time = format!(
                "'2026-02-26' + INTERVAL {} SECOND + INTERVAL {} MICROSECOND",
                id * 900 + self.0.random_range(0..4) * 450,
                self.pick(&["0", "0", "250001"])
            );
            let (status, n, ms) = (
                self.pick(&["200", "200", "404", "503", "NULL"]),
                self.0.random_range(-9..12),
                self.pick(&["0.25", "1.5", "-2.5", "120", "0", "NULL"]),
            );
            format!(
                "({id}, {time}, {status}, NULLIF({n}, 11), {ms}, {}, '{}', {})",
                self.pick(LEVELS),
                words.join(" "),
                self.pick(DOCUMENTS)
            )
        };
        ids.map(row).collect::<Vec<_>>().join(",")
    }

    fn fill(&mut self, template: &str, depth: u32) -> String {
        let mut parts = template.split('{');
        let mut text = parts.next().unwrap().to_owned();
        for part in parts {
            let (_, leaves, forms) = GRAMMAR.iter().find(|(letter, ..)| part.starts_with(*letter)).unwrap();
            let choices = if depth == 0 || self.0.random_ratio(1, 3) { leaves } else { forms };
            let chosen = self.pick(choices);
            text += &(self.fill(chosen, depth.saturating_sub(1)) + &part[2..]);
        }
        text
    }

    pub fn query(&mut self) -> String {
        let template = self.pick(QUERIES);
        self.fill(template, 2)
    }
}
