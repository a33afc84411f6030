//! The files in `cases/`: each statement is followed by its outcome, as lines that start with `>`.
//!
//! An error's code may be followed by a part of its message, and `> columns:` gives a result's headings.

use fairgate_tests::{Protocol, Stack};

use super::outcome;

/// A server cannot prepare these.
const TEXT_ONLY: &[&str] = &["USE", "SHOW WARNINGS", "BEGIN", "START", "SELECT ROW_COUNT()"];

fn replay(transcript: &str) {
    let (stack, mut differences) = (Stack::start(), Vec::new());
    for (tenant, protocol) in ["one", "two"].into_iter().zip(Protocol::BOTH) {
        let login = stack.gateway.create_tenant(tenant);
        stack.server.create_small_table(tenant);
        let mut client = login.connect().using(protocol);
        let transcript = transcript.replace("TENANT", tenant);
        let mut lines =
            transcript.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
        while let Some(sql) = lines.next() {
            let expected: Vec<_> =
                std::iter::from_fn(|| lines.next_if(|line| line.starts_with('>'))).collect();
            let expected: Vec<_> = expected.iter().map(|line| line[1..].trim_start()).collect();
            client.protocol =
                if TEXT_ONLY.iter().any(|start| sql.starts_with(start)) { Protocol::Text } else { protocol };
            let answers = client.query(sql);
            let mut found = outcome(&answers);
            match (answers, expected.first()) {
                (Ok(answers), Some(first)) if first.starts_with("columns:") => {
                    let names: Vec<_> = answers[0].columns.iter().map(|column| &*column.name).collect();
                    found.insert(0, format!("columns: {}", names.join("|")));
                }
                (Err(error), first) => {
                    let part = first.and_then(|first| first.splitn(3, ' ').nth(2)).unwrap_or("");
                    let message = error.server().message;
                    let is_expected =
                        message.contains(part) && first.is_some_and(|first| first.starts_with(&found[0]));
                    found[0] =
                        format!("{} {}", found[0], if is_expected { part } else { &message }).trim().into();
                }
                _ => {}
            }
            if found != expected {
                differences
                    .push(format!("{protocol:?}: {sql}\n  expected {expected:?}\n     found {found:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn items_are_read_and_written() {
    replay(include_str!("cases/items.txt"));
}

#[test]
fn counters_and_scores_are_exact_and_boards_are_ranked() {
    replay(include_str!("cases/numbers.txt"));
}

#[test]
fn statements_find_their_route_and_leave_what_mysql_would() {
    replay(include_str!("cases/routing.txt"));
}

#[test]
fn the_schema_describes_itself() {
    replay(include_str!("cases/catalog.txt"));
}

#[test]
fn what_is_not_supported_is_refused_with_an_example() {
    replay(include_str!("cases/refusals.txt"));
}
