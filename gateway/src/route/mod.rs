//! Which route a statement takes: the server's, or that of a schema which the gateway serves itself.
//!
//! It is decided once for each shape, by the tables and the schema's functions that the statement names, and by the
//! current database; never by an alias, a column's qualifier or a string. Whether a real database hides the schema
//! can change at any time, so that is left to each run ([`real`]).
//!
//! A route is a [`Route`], a [`Claim`] that holds its compiled statement, and a list of [`description::TableInfo`],
//! from which SHOW and `information_schema` follow.

pub mod description;
pub mod piped;
pub mod real;
pub mod rewrite;
pub mod show;
pub mod switch;

use std::sync::Arc;

use fairgate_config::Limits;
use fairgate_scorer::{Kind, Syntax, Token, TokenKind, split_statements};
use show::Show;

use crate::admission::shape::Shape;
use crate::error::{self, Refusal};
use crate::kv_sql;
use crate::sql::Tokens;
use crate::sql::arguments::used_database;
use crate::sql::effects::{Action, Traits};

/// The server's current database while the client's is one of the gateway's. Every login may select it, and no
/// statement can change anything in it.
pub const STAND_IN: &str = "information_schema";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Kv,
    Logs,
}

/// A route under the name that it has for one tenant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Schema {
    pub route: Route,
    pub name: Arc<str>,
}

/// For a statement that is not simply the server's.
pub enum Routing {
    /// USE, whose database a shape does not always hold.
    Use,
    /// It is for the server, whose answer must tell of the gateway's schemas.
    Rewritten,
    /// It is the gateway's, unless a real database has the schema's name.
    Own(Schema, Claim),
}

pub enum Claim {
    Kv(Arc<kv_sql::Program>),
    /// The logstores read it anew each time, by their own cache.
    Logs {
        follows_search: bool,
    },
    Show,
    /// Several statements, each of which is the gateway's.
    Script,
    Refused(Refusal),
}

impl Schema {
    pub fn all(limits: &Limits) -> Vec<Self> {
        let kv = limits.kv_enabled.then(|| Self { route: Route::Kv, name: limits.kv_schema.as_str().into() });
        let logs = Self { route: Route::Logs, name: limits.logs_schema.as_str().into() };
        let logs = Some(logs)
            .filter(|logs| logs.is_served(limits) && kv.as_ref().is_none_or(|kv| kv.name != logs.name));
        kv.into_iter().chain(logs).collect()
    }

    pub fn is_served(&self, limits: &Limits) -> bool {
        match self.route {
            Route::Kv => limits.kv_enabled,
            Route::Logs => cfg!(feature = "logs") && limits.logs_enabled,
        }
    }

    /// Whether the statement calls a function of this schema, even one that it lacks.
    fn is_called(&self, sql: &[u8], syntax: Syntax, is_current: bool) -> bool {
        let functions: &[&str] = match self.route {
            Route::Kv => &["incr"],
            // It has none, so `logs.f()` is left to the server.
            Route::Logs => return false,
        };
        let (mut tokens, mut before) = (Tokens::new(sql, syntax), [None; 2]);
        while let Some(token) = tokens.next() {
            if is_name(token) && tokens.is_symbol(0, b'(') {
                let is_own = match before {
                    [Some(schema), Some(dot)] if Token::is_symbol(dot, b'.') => {
                        *Token::name(schema, sql) == *self.name.as_bytes()
                    }
                    _ => is_current && functions.contains(&&*tokens.lower(token)),
                };
                if is_own {
                    return true;
                }
            }
            before = [before[1], Some(token)];
        }
        false
    }

    fn mixed(&self, what: &str) -> Claim {
        Claim::Refused(error::MIXED_ROUTES.with(format!(
            "One {what} cannot use both the `{}` schema, which fairgate serves, and the database server or \
             another schema. Nothing was run. Send them apart.",
            self.name
        )))
    }

    fn claim(&self, sql: &[u8], syntax: Syntax, shape: &Shape, database: Option<&str>) -> Option<Claim> {
        let is_own = |database: Option<&str>| database == Some(&*self.name);
        if let Some(show) = Show::read(sql, syntax) {
            return is_own(show.database.as_deref().or(database)).then_some(Claim::Show);
        }
        let own = shape.tables.iter().filter(|table| is_own(table.database.as_deref())).count();
        let may_call = shape.effects.has(Traits::CALLS_FUNCTIONS);
        let is_switch =
            || self.route == Route::Logs && shape.tables.is_empty() && switch::is_mentioned(sql, syntax);
        if own == 0 && !(may_call && self.is_called(sql, syntax, is_own(database)) || is_switch()) {
            return None;
        }
        Some(match self.route {
            _ if own < shape.tables.len() => self.mixed("statement"),
            Route::Logs => Claim::Logs { follows_search: false },
            Route::Kv => kv_sql::Program::compile(sql, syntax, &self.name)
                .map_or_else(Claim::Refused, |p| Claim::Kv(p.into())),
        })
    }

    fn claim_script(&self, sql: &[u8], syntax: Syntax, database: Option<&str>) -> Option<Claim> {
        let (mut database, mut has_own, mut has_other) = (database.map(str::to_owned), false, false);
        for part in split_statements(sql, syntax) {
            let part = &sql[part];
            let is_named = || {
                Tokens::new(part, syntax)
                    .any(|token| is_name(token) && *token.name(part) == *self.name.as_bytes())
            };
            let is_own = if let Some(used) = used_database(part, syntax) {
                *database.insert(used) == *self.name
            } else {
                let database = database.as_deref();
                (database == Some(&*self.name) || is_named()) && {
                    let shape = Shape::of(part, syntax, database);
                    !shape.effects.action.may_be_local()
                        && self.claim(part, syntax, &shape, database).is_some()
                }
            };
            (has_own, has_other) = (has_own || is_own, has_other || !is_own);
            if has_own && has_other {
                return Some(self.mixed("command of several statements"));
            }
        }
        has_own.then_some(Claim::Script)
    }
}

fn is_name(token: Token) -> bool {
    matches!(token.kind, TokenKind::Word | TokenKind::QuotedName)
}

impl Routing {
    /// `None` for a statement that is the server's alone. `database` is the current one, as the client sees it.
    pub fn of(
        sql: &[u8],
        syntax: Syntax,
        shape: &Shape,
        database: Option<&str>,
        schemas: &[Schema],
    ) -> Option<Self> {
        let action = shape.effects.action;
        if schemas.is_empty() || action.may_be_local() {
            return None;
        }
        if action == Action::Use {
            return Some(Self::Use);
        }
        let claimed = schemas.iter().find_map(|schema| {
            let claim = match action {
                Action::Batch => schema.claim_script(sql, syntax, database),
                _ => schema.claim(sql, syntax, shape, database),
            };
            Some(Self::Own(schema.clone(), claim?))
        });
        let is_in_own = schemas.iter().any(|schema| database == Some(&*schema.name));
        let reads_catalog = shape.kind == Kind::Select && shape.tables.iter().any(description::is_catalog);
        let is_rewritten = || {
            reads_catalog
                || rewrite::lists_databases(sql, syntax)
                || is_in_own && rewrite::asks_database(sql, syntax)
        };
        claimed.or_else(|| is_rewritten().then_some(Self::Rewritten))
    }

    pub fn heap_size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Own(_, Claim::Kv(program)) => program.size(),
                Self::Own(_, Claim::Refused(refusal)) => refusal.message.len(),
                _ => 0,
            }
    }
}
