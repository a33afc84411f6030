//! Cases as text, replayed in both protocols: each statement is followed by its outcome, as lines that start with `>`.
//!
//! An error's code may be followed by a part of its message, and `> columns:` gives a result's headings.

use fairgate_tests::wire::{Answer, Result};
use fairgate_tests::{Protocol, Stack};

/// A server cannot prepare these.
const TEXT_ONLY: &[&str] = &["USE", "SHOW WARNINGS", "BEGIN", "START", "SELECT ROW_COUNT()"];

/// Rows as their lines, a write as `ok` and its affected rows, and an error as its code.
pub fn outcome(answers: &Result<Vec<Answer>>) -> Vec<String> {
    let lines = |answer: &Answer| match answer.columns.len() {
        0 => vec![format!("ok {}", answer.end.affected_rows)],
        _ => answer.lines(),
    };
    match answers {
        Ok(answers) => answers.iter().flat_map(lines).collect(),
        Err(error) => vec![format!("error {}", error.code().unwrap_or(0))],
    }
}

pub fn replay(transcript: &str) {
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
