//! Random statements get the same rows, counts and error codes as from MyISAM tables of the same shape.
//!
//! `FAIRGATE_TEST_SEED` runs one seed alone.

use fairgate_tests::wire::{Capability, Execute, Param};
use fairgate_tests::{Client, Server, Stack, setting, sized};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::outcome;

const STEPS: usize = 300;
const TABLES: &[&str] = &[
    "SET sql_mode = 'STRICT_ALL_TABLES'",
    "CREATE TABLE items (k VARBINARY(99) PRIMARY KEY, v MEDIUMBLOB NOT NULL) ENGINE=MyISAM",
    "CREATE TABLE cache LIKE items",
    "CREATE TABLE counters (name VARBINARY(99) PRIMARY KEY, n BIGINT NOT NULL) ENGINE=MyISAM",
    "CREATE TABLE ranks (board VARBINARY(99), member VARBINARY(99), score BIGINT NOT NULL, \
     PRIMARY KEY (board, member)) ENGINE=MyISAM",
    "CREATE ALGORITHM=TEMPTABLE VIEW ranked AS SELECT *, ROW_NUMBER() OVER \
     (PARTITION BY board ORDER BY score DESC, member DESC) place FROM ranks",
];

/// Each `<name>` is one of the choices of its rule. In the end, each `$x` is a value of that kind.
#[rustfmt::skip]
const GRAMMAR: &[(&str, &[&str])] = &[
    ("op", &["=", "=", "<", "<=", ">", ">=", "<>"]),
    ("way", &["", " ASC", " DESC"]),
    ("limit", &["", "", " LIMIT $c"]),
    ("page", &["<limit>", " LIMIT $c OFFSET $c", " LIMIT $c, $c"]),
    ("put", &["INSERT", "INSERT IGNORE", "REPLACE", "REPLACE"]),
    ("on_key", &["KEY = $k", "KEY <op> $k", "$k <op> KEY", "KEY IN ($k, $k, $k)", "KEY NOT IN ($k, $k)", "KEY LIKE $p",
        "KEY NOT LIKE $p", "KEY BETWEEN $k AND $k", "(KEY = $k OR KEY = $k)", "KEY IN ($k, NULL)"]),

    ("items", &["<put> INTO TABLE VALUES <item_rows>", "<put> INTO TABLE (v, k) VALUES ($v, $k)",
        "INSERT INTO TABLE VALUES <item_rows> ON DUPLICATE KEY UPDATE v = <new_v>",
        "INSERT INTO TABLE VALUES ($k, NULL)", "SELECT nothing FROM TABLE",
        "UPDATE TABLE SET v = $v WHERE k = $k", "UPDATE TABLE SET v = $v WHERE <item_filter> ORDER BY k<way><limit>",
        "DELETE FROM TABLE WHERE k = $k", "DELETE FROM TABLE WHERE <item_filter> AND <on_key> ORDER BY k<way><limit>",
        "<read_items>", "<read_items>", "<read_items>", "<read_items>"]),
    ("read_items", &["SELECT * FROM TABLE WHERE <item_filter> ORDER BY k<way><page>",
        "SELECT k, <json> j FROM TABLE WHERE <item_filter> ORDER BY j<way>, 1<page>",
        "SELECT COUNT(*), COUNT(<json>), MAX(k) FROM TABLE WHERE <item_filter>"]),
    ("item_rows", &["($k, $v)", "($k, $v), <item_rows>", "($k, $v), ($k, $v)"]),
    ("new_v", &["VALUES(v)", "$v", "v", "IF(k < $k, VALUES(v), v)", "GREATEST(v, VALUES(v))"]),
    ("json", &["JSON_UNQUOTE(JSON_EXTRACT(v, '$.city'))", "JSON_VALUE(v, '$.city')"]),
    ("on_item", &["<on_key>", "<on_key>", "<json> <op> $t", "<json> IN ($t, $t)", "<json> LIKE 'o%'", "<json> IS NULL",
        "JSON_VALUE(v, '$.n') <op> $n", "JSON_VALUE(v, '$.n') BETWEEN $n AND $n", "v <op> $v", "LENGTH(k) <op> $c"]),
    ("item_filter", &["<on_item>", "<on_item> AND <on_item>", "(<on_item> OR <on_item>)", "NOT (<on_item>)", "1 = 1"]),

    ("counters", &["<put> INTO counters VALUES <counter_rows>", "REPLACE INTO counters VALUES ($k, 9223372036854775807)",
        "INSERT INTO counters VALUES <counter_rows> ON DUPLICATE KEY UPDATE n = <new_n>",
        "INSERT INTO counters VALUES ($k, 'many')", "REPLACE INTO counters VALUES ($k, 9223372036854775808)",
        "UPDATE counters SET n = <step_n> WHERE name = $k", "UPDATE counters SET n = <step_n> WHERE name = $k AND n <op> $n",
        "UPDATE counters SET n = <step_n> WHERE n < 1000000 AND <counter_filter> ORDER BY name<limit>",
        "DELETE FROM counters WHERE <counter_filter> ORDER BY n<way>, name LIMIT $c",
        "SELECT * FROM counters WHERE <counter_filter> ORDER BY n<way>, name<way><page>",
        "SELECT COUNT(*), SUM(n), MIN(n) FROM counters WHERE <counter_filter>"]),
    ("counter_rows", &["($k, $n)", "($k, $n), <counter_rows>"]),
    ("step_n", &["n + $n", "n - $n", "$n - n", "$n", "GREATEST(n, $n)", "n + 1, n = n - $n"]),
    ("new_n", &["n + VALUES(n)", "VALUES(n)", "n - $n", "LEAST(n, VALUES(n))"]),
    ("counter_filter", &["<on_key>", "n <op> $n", "n IN ($n, $n, '3')", "<on_key> AND n <op> $n"]),

    ("ranks", &["<put> INTO ranks (board, member, score) VALUES <rank_rows>", "REPLACE INTO ranks VALUES <rank_rows>",
        "INSERT INTO ranks VALUES <rank_rows> ON DUPLICATE KEY UPDATE score = <new_score>",
        "UPDATE ranks SET score = <step_score> WHERE board = $b AND member = $k",
        "UPDATE ranks SET score = <step_score> WHERE <on_board> AND <on_member>",
        "DELETE FROM ranks WHERE board = $b AND <on_member> AND <on_member>",
        "DELETE FROM ranks WHERE board = $b ORDER BY score, member LIMIT $c",
        "<read_ranks>", "<read_ranks>", "<read_ranks>", "<read_ranks>", "<read_ranks>"]),
    ("read_ranks", &["SELECT * FROM ranks WHERE board = $b AND <on_rank> ORDER BY <rank_order><page>",
        "SELECT * FROM ranks WHERE board = $b ORDER BY <rank_order><page>",
        "SELECT * FROM ranks WHERE <on_board> AND <on_rank> AND <on_rank> ORDER BY board<way>, <rank_order><page>",
        "SELECT * FROM ranks WHERE <on_rank> ORDER BY place, board<page>",
        "SELECT COUNT(*) FROM ranks WHERE <on_board> AND <on_rank>"]),
    ("rank_rows", &["($b, $k, $n)", "($b, $k, $n), <rank_rows>", "($b, $k, $n), ($b, $k, $n), ($b, $k, $n)"]),
    ("step_score", &["score + $n", "score - $n", "$n", "$n - score", "GREATEST(score, $n)", "LEAST($n, score)"]),
    ("new_score", &["score + VALUES(score)", "VALUES(score)", "GREATEST(score, VALUES(score))", "<step_score>"]),
    ("on_board", &["board = $b", "board = $b", "board IN ($b, $b)", "board <op> $b", "board LIKE 'a%'"]),
    ("on_member", &["<on_key>", "score <op> $n", "score BETWEEN $n AND $n", "score IN ($n, $n)", "score <op> 2.5"]),
    ("on_rank", &["<on_member>", "place <op> $c", "place <op> $n", "place BETWEEN $c AND $c", "place IN ($c, $c)"]),
    ("rank_order", &["place<way>", "score<way>, member<way>", "member<way>"]),
];

enum Value {
    Bytes(Vec<u8>),
    Number(i32),
}

fn expand(text: &str, rng: &mut StdRng) -> String {
    let rules =
        GRAMMAR.iter().filter_map(|(name, choices)| Some((text.find(&format!("<{name}>"))?, name, choices)));
    let Some((at, name, choices)) = rules.min_by_key(|(at, ..)| *at) else { return text.to_owned() };
    let choice = choices.choose(rng).unwrap();
    expand(&format!("{}{choice}{}", &text[..at], &text[at + name.len() + 2..]), rng)
}

fn value(kind: char, rng: &mut StdRng) -> Option<Value> {
    let mut pick = |choices: &[&[u8]]| choices.choose(rng).unwrap().to_vec();
    Some(match kind {
        'k' => Value::Bytes(
            [pick(&[b"a", b"b", b"A", b"\xff"]), pick(&[b"", b"a", b"\0", b"\xff", b"_"])].concat(),
        ),
        'p' => Value::Bytes(pick(&[
            b"a%", b"\xff%", b"%", b"%a", b"_", b"a_", b"a\\_", b"a\xff%", b"b%%", b"aa",
        ])),
        'b' => Value::Bytes(pick(&[b"a", b"a", b"ab", b"b"])),
        't' => Value::Bytes(pick(&[b"oslo", b"olbia", b"rome", b""])),
        'v' => {
            let city = pick(&[b"\"city\":\"oslo\",", b"\"city\":\"olbia\",", b"\"city\":\"rome\",", b""]);
            Value::Bytes([b"{", &*city, b"\"n\":", &pick(&[b"1", b"-2", b"2.5", b"\"3\""]), b"}"].concat())
        }
        'n' => Value::Number(rng.random_range(-3..7)),
        'c' => Value::Number(rng.random_range(0..6)),
        _ => return None,
    })
}

/// The statement, with either literals or parameters.
fn statement(table: &str, is_prepared: bool, rng: &mut StdRng) -> (String, Vec<Value>) {
    let (rule, key) = match table {
        "counters" => ("<counters>", "name"),
        "ranks" => ("<ranks>", "member"),
        _ => ("<items>", "k"),
    };
    let text =
        expand(rule, rng).replace("DUPLICATE KEY", "@").replace("KEY", key).replace('@', "DUPLICATE KEY");
    let text = text.replace("TABLE", table);
    let mut parts = text.split('$');
    let (mut sql, mut parameters) = (parts.next().unwrap().to_owned(), Vec::new());
    for part in parts {
        match value(part.chars().next().unwrap(), rng) {
            None => sql += &format!("${}", &part[..1]),
            Some(value) if is_prepared => {
                sql.push('?');
                parameters.push(value);
            }
            Some(Value::Number(number)) => sql += &number.to_string(),
            Some(Value::Bytes(bytes)) if bytes.is_ascii() => {
                sql += &format!(
                    "'{}'",
                    String::from_utf8(bytes).unwrap().replace('\\', r"\\").replace('\0', r"\0")
                )
            }
            Some(Value::Bytes(bytes)) => sql += &format!("X'{}'", hex::encode(bytes)),
        }
        sql += &part[1..];
    }
    (sql, parameters)
}

fn run(client: &mut Client, sql: &str, values: &[Value]) -> (Vec<String>, Vec<fairgate_tests::wire::Row>) {
    let parameters: Vec<_> = values
        .iter()
        .map(|value| match value {
            Value::Bytes(bytes) => Param::VarString(bytes),
            Value::Number(number) => Param::Long(*number),
        })
        .collect();
    let answers = match &*parameters {
        [] => client.query(sql),
        _ => client.try_prepare(sql).and_then(|statement| {
            let answers = client.try_execute(&statement, &Execute::with(&parameters));
            client.close(statement).and(answers)
        }),
    };
    (outcome(&answers), answers.into_iter().flatten().flat_map(|answer| answer.rows).collect())
}

#[test]
fn random_statements_get_what_myisam_tables_give_at_scale() {
    if !Server::is_mariadb() {
        // MySQL reads no JSON from a BLOB.
        return;
    }
    let stack = Stack::start();
    let seeds = setting("FAIRGATE_TEST_SEED")
        .map(|seed| seed.parse().unwrap())
        .map_or(0..sized(2, 100), |seed: u64| seed..seed + 1);
    for seed in seeds {
        let flags = if seed % 2 == 0 { Capability::empty() } else { Capability::CLIENT_FOUND_ROWS };
        let mut own =
            stack.gateway.create_tenant(&format!("own{seed}")).database(Some("kv")).with(flags).connect();
        let mut plain =
            stack.server.create_account(&format!("plain{seed}")).with(flags).collation(63).connect();
        plain.run_all(TABLES);
        let rng = &mut StdRng::seed_from_u64(seed);
        for (phase, table) in ["items", "cache", "counters", "ranks", "items"].into_iter().enumerate() {
            if phase == 4 {
                own.run("CREATE INDEX by_city ON items ((v->>'$.city'))");
                own.run("CREATE INDEX by_n ON items ((v->>'$.n'))");
            }
            let mut with_rows = 0;
            for step in 0..STEPS {
                let (sql, values) = statement(table, rng.random(), rng);
                let on_view = if sql.starts_with("SELECT") {
                    sql.replace("FROM ranks", "FROM ranked")
                } else {
                    sql.clone()
                };
                let shown = values.iter().map(|value| match value {
                    Value::Bytes(bytes) => bytes.escape_ascii().to_string(),
                    Value::Number(number) => number.to_string(),
                });
                let shown: Vec<_> = shown.collect();
                let (found, expected) = (run(&mut own, &sql, &values), run(&mut plain, &on_view, &values));
                assert!(
                    found == expected,
                    "seed {seed}, step {step}: {sql} {shown:?}\n{:?}\n{:?}",
                    found.0,
                    expected.0
                );
                with_rows += usize::from(!found.1.is_empty());
            }
            assert!(with_rows > STEPS / 20, "only {with_rows} statements on {table} gave rows");
            for client in [&mut own, &mut plain] {
                client.run(format!("TRUNCATE {table}"));
            }
        }
    }
}
