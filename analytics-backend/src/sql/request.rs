//! A statement, with all of its connection's and its tenant's settings that bear on it.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use fairgate_scorer::Syntax;

use super::run::Key;
use super::{Constant, Type, Zone};
use crate::Error;

#[derive(Clone)]
pub struct Request {
    pub tenant: u64,
    /// What the tenant calls the schema of its logstores.
    pub schema: Arc<str>,
    pub sql: String,
    /// What stood in front of it, and applies to its logstore.
    pub search: Option<String>,
    pub parameters: Vec<Constant>,
    pub settings: Settings,
    pub limits: Limits,
}

#[derive(Clone)]
pub struct Settings {
    pub syntax: Syntax,
    pub pipes_concat: bool,
    pub zone: Zone,
    /// For a query with no LIMIT of its own.
    pub select_limit: Option<usize>,
    pub switches: Switches,
}

/// The variables that only log SQL has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Switches {
    /// An answer may be incomplete, if it says so.
    pub partial_results: bool,
    /// For final results, and for those of single chunks.
    pub log_result_cache: bool,
    pub log_index: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Queries at once.
    pub running: usize,
    pub queued: usize,
    pub wait: Duration,
    /// Of all the tenant's queries together.
    pub memory: usize,
    /// Of one query, summed over its threads.
    pub work: Duration,
    pub scanned_bytes: u64,
}

impl Default for Switches {
    fn default() -> Self {
        Self { partial_results: false, log_result_cache: true, log_index: true }
    }
}

impl Switches {
    /// `name` is in lower case.
    pub fn named(&mut self, name: &str) -> Option<&mut bool> {
        match name {
            "partial_results" => Some(&mut self.partial_results),
            "log_result_cache" => Some(&mut self.log_result_cache),
            "log_index" => Some(&mut self.log_index),
            _ => None,
        }
    }
}

impl Request {
    /// All that a plan depends on besides the query's tokens and its logstores.
    pub(super) fn key(&self) -> Key {
        let (Settings { syntax, pipes_concat, zone, select_limit, switches }, mut key) =
            (&self.settings, Key::new());
        (
            self.tenant,
            &self.schema,
            self.search.is_some(),
            syntax,
            pipes_concat,
            &zone.name,
            select_limit,
            switches.log_index,
        )
            .hash(&mut key);
        key
    }

    pub(super) fn check_schema(&self, name: &str) -> Result<(), Error> {
        if name == &*self.schema {
            Ok(())
        } else {
            Err(Error::unsupported(format!("tables outside the schema `{}`", self.schema)))
        }
    }

    pub(super) fn variable(&self, name: &[u8]) -> Result<Constant, Error> {
        let name = String::from_utf8_lossy(name).to_lowercase();
        match (name.trim_start_matches("session.").trim_start_matches("local."), self.settings.switches) {
            ("time_zone", _) => Ok(Constant::text(&self.settings.zone.name)),
            (name, mut switches) => match switches.named(name) {
                Some(is_on) => Ok(Constant(Type::Int, (*is_on).into())),
                None => Err(Error::unsupported(format!("@@{name}; select it apart"))),
            },
        }
    }
}
