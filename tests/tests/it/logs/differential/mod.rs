//! The same queries on the same rows, here and in MariaDB, and here again with the index and the caches off.

mod generate;

use fairgate_tests::wire::{Answer, Result};
use fairgate_tests::{Client, Server, setting, sized};
use generate::{COLUMNS, Generator};

use super::shop_with;

/// The differences that docs/logs-sql.md names: a time shows no empty fraction, and a group may be shown in any of
/// its spellings. Sums of doubles depend on their order.
fn is_same(ours: &str, theirs: &str, has_groups: bool) -> bool {
    let spelling = |text: &str| text.trim_end().to_uppercase().replace('É', "E");
    let is_near = |(a, b): (f64, f64)| (a - b).abs() <= 1e-9 * a.abs().max(1.0);
    ours == theirs.replace(".000000", "")
        || has_groups && spelling(ours) == spelling(theirs)
        || ours.parse().ok().zip(theirs.parse().ok()).is_some_and(is_near)
}

fn cells(answers: Result<Vec<Answer>>) -> Vec<Vec<String>> {
    let text = |cell: &Option<Vec<u8>>| {
        cell.as_ref().map_or("NULL".into(), |bytes| String::from_utf8_lossy(bytes).into_owned())
    };
    match answers {
        Ok(answers) => answers[0].rows.iter().map(|row| row.iter().map(text).collect()).collect(),
        Err(error) => vec![vec![format!("error {}", error.server().code)]],
    }
}

fn difference(sql: &str, clients: &mut [Client; 2], server: &mut Client) -> Option<String> {
    let (expected, has_groups) = (
        cells(server.query(sql)),
        ["GROUP", "DISTINCT", "MIN(", "MAX(", "UNION", "INTERSECT", "EXCEPT"]
            .iter()
            .any(|word| sql.contains(word)),
    );
    clients.iter_mut().find_map(|client| {
        let answers = client.query(sql);
        let (message, found) =
            (answers.as_ref().err().map(|error| error.clone().server().message), cells(answers));
        let is_alike = |at: &usize| {
            found.get(*at).zip(expected.get(*at)).is_some_and(|(ours, theirs)| {
                ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| is_same(a, b, has_groups))
            })
        };
        let at = (0..found.len().max(expected.len())).find(|at| !is_alike(at))?;
        Some(format!(
            "{sql}\n  row {at}: ours {:?} {}\n       theirs {:?}",
            found.get(at),
            message.unwrap_or_default(),
            expected.get(at)
        ))
    })
}

#[test]
fn queries_give_what_mariadb_gives_at_scale() {
    if !Server::is_mariadb() {
        return;
    }
    let (stack, login, mut client) = shop_with("", &[]);
    let (mut server, mut plain) = (stack.server.root_in("shop"), login.connect());
    client.run("USE logs");
    plain.run_all(&["USE logs", "SET log_index = OFF", "SET log_result_cache = OFF"]);
    let seed = setting("FAIRGATE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut generator = Generator::new(seed);
    for session in [&mut client, &mut plain, &mut server] {
        session.run("SET time_zone = '+05:30'");
    }
    for (table, parts) in [("app", 3), ("users", 1)] {
        client.run(format!("CREATE TABLE {table} ({COLUMNS})"));
        server.run(format!("CREATE TABLE {table} ({COLUMNS}) COLLATE utf8mb4_general_ci"));
        // The last part of `app` stays in memory.
        for part in 0..parts {
            client.run(format!("ALTER TABLE {table} FLUSH"));
            let insert = format!(
                "INSERT INTO {table} VALUES {}",
                generator.rows(part * 200..part * 200 + if parts == 1 { 25 } else { 200 })
            );
            [&mut client, &mut server].into_iter().for_each(|session| _ = session.run(&insert));
        }
    }
    let written = include_str!("queries.sql")
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("--"))
        .map(String::from);
    let (queries, mut clients) =
        (written.chain((0..sized(200, 20_000)).map(|_| generator.query())), [client, plain]);
    let differences: Vec<_> =
        queries.filter_map(|sql| difference(&sql, &mut clients, &mut server)).take(12).collect();
    assert!(differences.is_empty(), "seed {seed}:\n{}", differences.join("\n"));
}
