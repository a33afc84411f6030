//! The scorer's tests. The SQL cases are data, in `tests/cases`.

mod analysis;
mod key;
mod lexer;
mod properties;
mod record;
mod shop;
mod verdicts;

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

fn cases_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name)
}

fn read_cases<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    #[derive(Deserialize)]
    struct File<T> {
        case: Vec<T>,
    }
    toml::from_str::<File<T>>(&std::fs::read_to_string(path).unwrap()).unwrap().case
}

/// Collects mismatches, so that one run reports every failing case.
#[derive(Default)]
struct Failures(Vec<String>);

impl Failures {
    fn compare<T: PartialEq + std::fmt::Debug>(&mut self, case: &str, what: &str, found: T, expected: T) {
        if found != expected {
            self.0.push(format!("{case}: {what} is {found:?}, expected {expected:?}"));
        }
    }

    fn finish(self) {
        assert!(self.0.is_empty(), "\n{}", self.0.join("\n"));
    }
}
