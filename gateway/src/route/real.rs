//! What the server has said of databases that have the name of one of the gateway's schemas.
//!
//! Most servers have none, so one question a second answers for all tenants. Only where there is one is each login
//! asked whether it can reach it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use dashmap::DashMap;

use crate::sql::literal;
use crate::tenant::LoginId;

/// A database made, or a right granted, around the gateway goes unnoticed for at most twice this.
const LIFE: Duration = Duration::from_secs(1);
/// Far more than there are names and logins; only a long churn of those gets there.
const MAX_ANSWERS: usize = 100_000;

/// A name, and the login that asks, unless it is the admin.
pub type Question = (Arc<str>, Option<LoginId>);

pub enum Recalled {
    Fresh(bool),
    /// It will do for one more statement, but the caller is to ask again.
    Due(bool),
    /// The caller is to ask, and to wait for the answer.
    Old(Option<bool>),
}

#[derive(Default)]
pub struct RealDatabases(DashMap<Question, (bool, Instant)>);

/// It gives a row if whoever runs it can see the database.
pub fn query(name: &str) -> String {
    format!(
        "SELECT 1 FROM information_schema.schemata WHERE schema_name = {0} AND CAST(schema_name AS BINARY) = {0} LIMIT 1",
        literal(name.as_bytes())
    )
}

impl RealDatabases {
    pub fn recall(&self, question: &Question, now: Instant) -> Recalled {
        let Some((answer, due)) = self.0.get(question).map(|known| *known) else {
            return Recalled::Old(None);
        };
        if now < due {
            return Recalled::Fresh(answer);
        }
        // Others go by the old answer while the caller asks.
        self.remember(question.clone(), answer, now);
        if now < due + LIFE { Recalled::Due(answer) } else { Recalled::Old(Some(answer)) }
    }

    pub fn remember(&self, question: Question, answer: bool, now: Instant) {
        if self.0.len() >= MAX_ANSWERS {
            self.forget();
        }
        self.0.insert(question, (answer, now + LIFE));
    }

    pub fn forget(&self) {
        self.0.clear();
    }
}
