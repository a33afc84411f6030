//! The key-value store through SQL.

mod differential;
mod transcripts;

use fairgate_tests::wire::{Answer, Result};

/// Rows as their lines, a write as `ok` and its affected rows, and an error as its code.
fn outcome(answers: &Result<Vec<Answer>>) -> Vec<String> {
    let lines = |answer: &Answer| match answer.columns.len() {
        0 => vec![format!("ok {}", answer.end.affected_rows)],
        _ => answer.lines(),
    };
    match answers {
        Ok(answers) => answers.iter().flat_map(lines).collect(),
        Err(error) => vec![format!("error {}", error.code().unwrap_or(0))],
    }
}
