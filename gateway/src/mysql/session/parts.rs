//! Layer 1 for a command of several statements, or of one that stands for another: PREPARE and EXECUTE.
//!
//! Every statement is judged against the tables as they are before any runs. One that cannot be seen that early is
//! judged by what the whole command is measured to cost.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fairgate_config::Mode;
use fairgate_scorer::{Lexer, Syntax, TokenKind, split_statements};
use mysql_common::Value;
use mysql_common::constants::ColumnType;
use tokio::sync::OwnedSemaphorePermit;

use super::Session;
use super::prejudge::{Clearance, Subject, hides_work};
use super::statement::Statement;
use crate::admission::budget::Reservation;
use crate::admission::catalog::Catalog;
use crate::admission::shape::exact_key;
use crate::mysql::Stop;
use crate::pool::Need;
use crate::sql::arguments::{DynamicSql, dynamic_source, used_database};
use crate::sql::dynamic::{Dynamic, Variables};
use crate::sql::effects::{Action, Traits};
use crate::sql::inline::inline;
use crate::sql::pins::Pins;

/// A value this long may have been cut.
const MAX_VALUE: usize = 65_536;
/// Each takes a round trip to read.
const MAX_PARAMETERS: usize = 32;

/// A statement of SQL-level PREPARE.
pub struct Named {
    _permit: OwnedSemaphorePermit,
    /// `None` if it could not be worked out.
    text: Option<(Arc<[u8]>, Reservation)>,
    database: Option<Arc<str>>,
    /// Of the command that prepared it.
    origin: u128,
}

/// What a part of a command stands for.
struct Meaning {
    text: Vec<u8>,
    database: Option<Arc<str>>,
    runs_now: bool,
    /// Whether all of its parameters are in place.
    is_whole: bool,
}

/// What the parts so far have changed.
struct Progress {
    syntax: Syntax,
    database: Option<Arc<str>>,
    variables: Variables,
    /// Names the command, with those that prepared what it executes.
    exact: u128,
}

impl Session {
    pub(super) async fn judge_parts(
        &mut self,
        statement: &Statement<'_>,
        catalog: &Arc<Catalog>,
        clearance: &mut Clearance,
    ) -> Result<(), Stop> {
        let (syntax, is_dynamic) = (statement.syntax, statement.shape.effects.has(Traits::DYNAMIC));
        let parts = self.budget.read_tokens(statement.sql, move |sql| split_statements(sql, syntax)).await;
        if parts.len() > 1 && !self.context.multi_statements {
            // The server will refuse it.
            return Ok(());
        }
        let (database, exact) = (self.context.database.clone(), exact_key(statement.sql, 0));
        let mut progress = Progress { syntax, database, variables: Variables::default(), exact };
        let (mut has_job, mut has_other, mut defines, mut predicted) = (false, false, false, Duration::ZERO);
        let mut hidden = None;
        for part in parts {
            tokio::task::consume_budget().await;
            let part = &statement.sql[part];
            let meaning = if is_dynamic { self.meaning(part, &mut progress, catalog).await? } else { None };
            let (text, database) = match &meaning {
                Some(meaning) => (&*meaning.text, meaning.database.clone()),
                None => (part, progress.database.clone()),
            };
            let subject = Subject { text, syntax, database: database.as_ref() };
            let shape = self.budget.shape_of(text, syntax, subject.database).await;
            let is_allowed = self.check_rule(&shape)?;
            let (runs_now, is_whole) = meaning.as_ref().map_or((true, true), |m| (m.runs_now, m.is_whole));
            let (mut is_job, mut runs_code) = (false, false);
            if shape.needs_catalog() {
                let standing = shape.standing(catalog, self.budget.revision.load(Relaxed));
                runs_code = standing.leaves_state || hides_work(&shape, standing);
                clearance.standing.runs_code |= standing.runs_code;
                clearance.standing.leaves_state |= standing.leaves_state;
                self.enforce_size(&shape, standing, catalog).await?;
                let is_judged = self.is_judged(&shape, is_allowed) && (runs_now || is_whole);
                if is_judged && let Some((finding, _)) = self.decide(&shape, subject, catalog).await? {
                    let time = self.apply(finding, &shape, standing, clearance)?;
                    (is_job, predicted) = (time.is_none(), predicted + time.unwrap_or_default());
                }
                let reads_new_table = defines
                    && shape.effects.has(Traits::SETS_FOUND_ROWS)
                    && shape.tables.iter().any(|table| catalog.table(table).is_none());
                let is_hidden = hides_work(&shape, standing) || !is_whole || reads_new_table;
                if is_judged && runs_now && is_hidden && hidden.is_none() {
                    hidden = Some((shape.clone(), text.to_vec(), database.clone()));
                }
            }
            has_job |= is_job && runs_now;
            has_other |= !is_job && runs_now && !shape.effects.is_only_settings();
            defines |= shape.effects.has(Traits::CHANGES_SCHEMA);
            if is_dynamic && runs_now && (runs_code || shape.effects.pins.contains(Pins::USER_VARIABLE)) {
                progress.variables.follow(text, syntax, runs_code);
            }
            if shape.effects.action == Action::Use {
                progress.database = used_database(part, syntax).map(Arc::from).or(progress.database);
            }
        }
        clearance.is_job = has_job && !has_other;
        if clearance.is_throttled || !statement.shape.has_run() {
            clearance.predicted = clearance.predicted.max(predicted);
        }
        if let Some((shape, text, database)) = hidden {
            let subject = Subject { text: &text, syntax, database: database.as_ref() };
            self.judge_hidden(statement, &shape, subject, progress.exact, catalog, clearance).await?;
        }
        Ok(())
    }

    /// `None` for a part that stands for itself, or for something unknown.
    async fn meaning(
        &mut self,
        part: &[u8],
        progress: &mut Progress,
        catalog: &Catalog,
    ) -> Result<Option<Meaning>, Stop> {
        let (text, database, using) = match Dynamic::of(part, progress.syntax) {
            None => return Ok(None),
            Some(Dynamic::Deallocate { name }) => {
                self.prepared.named.remove(&name);
                return Ok(None);
            }
            Some(Dynamic::Prepare { name, source }) => {
                self.prepared.named.remove(&name);
                let _permit = self.budget.keep_statement()?;
                let text = self.source_text(part, source, progress).await?;
                let kept = text
                    .clone()
                    .and_then(|text| Some((text.clone(), self.budget.reserve(text.len(), 0).ok()?)));
                let named = Named {
                    _permit,
                    text: kept,
                    database: progress.database.clone(),
                    origin: progress.exact,
                };
                self.prepared.named.insert(name, named);
                (text, progress.database.clone(), None)
            }
            Some(Dynamic::Immediate { source, using }) => {
                (self.source_text(part, source, progress).await?, progress.database.clone(), Some(using))
            }
            Some(Dynamic::Execute { name, using }) => {
                let Some(named) = self.prepared.named.get(&name) else { return Ok(None) };
                progress.exact = progress.exact.rotate_left(1) ^ named.origin;
                (named.text.as_ref().map(|(text, _)| text.clone()), named.database.clone(), Some(using))
            }
        };
        let (Some(text), syntax) = (text, progress.syntax) else { return Ok(None) };
        let has_parameters =
            move |sql: &[u8]| Lexer::new(sql, syntax).any(|token| token.kind == TokenKind::Placeholder);
        let is_whole = !self.budget.read_tokens(&text, has_parameters).await;
        let mut meaning = Meaning { text: text.to_vec(), database, runs_now: using.is_some(), is_whole };
        let Some(using) = using.filter(|_| !is_whole) else { return Ok(Some(meaning)) };

        let subject = Subject { text: &text, syntax, database: meaning.database.as_ref() };
        let shape = self.budget.shape_of(&text, syntax, subject.database).await;
        meaning.is_whole = !self.matters(&shape, subject, catalog).await;
        if !meaning.is_whole && using.len() <= MAX_PARAMETERS {
            let mut values = Vec::new();
            for expression in &using {
                values.extend(self.evaluate(expression, progress).await?);
            }
            if values.len() == using.len() {
                (meaning.text, meaning.is_whole) = (inline(&text, syntax, &values), true);
            }
        }
        Ok(Some(meaning))
    }

    async fn source_text(
        &mut self,
        part: &[u8],
        source: &[u8],
        progress: &Progress,
    ) -> Result<Option<Arc<[u8]>>, Stop> {
        let syntax = progress.syntax;
        if let Some(literal) = self.budget.read_tokens(part, move |sql| dynamic_source(sql, syntax)).await
            && let (DynamicSql::Text(text), true) = (literal.sql, literal.is_whole)
        {
            return Ok(Some(text.into()));
        }
        Ok(match self.evaluate(source, progress).await? {
            Some((_, Value::Bytes(text))) if text.len() < MAX_VALUE => Some(text.into()),
            _ => None,
        })
    }

    /// The value that an expression will have, if the server can be asked for it now.
    async fn evaluate(
        &mut self,
        expression: &[u8],
        progress: &Progress,
    ) -> Result<Option<(ColumnType, Value)>, Stop> {
        let acts = matches!(self.tenant.limits.prejudge_mode, Mode::Enforce | Mode::Throttle);
        let Some(value) = progress.variables.resolve(expression, progress.syntax).filter(|_| acts) else {
            return Ok(None);
        };
        self.borrow(Need::Usual).await?;
        self.save_leftovers().await?;
        let cut = format!(", {MAX_VALUE}) AS BINARY), IF(0, ");
        let sql =
            [b"SELECT CAST(LEFT(", &*value, cut.as_bytes(), &value, b", NULL) AS kind LIMIT 1"].concat();
        let reply = self.held()?.query(sql).await?;
        // A column's type is the sixth byte from the end of its definition.
        let kind = reply.last_column.iter().nth_back(5).and_then(|kind| ColumnType::try_from(*kind).ok());
        let is_number = kind.is_some_and(|kind| kind.is_numeric_type());
        let kind =
            if is_number { ColumnType::MYSQL_TYPE_NEWDECIMAL } else { ColumnType::MYSQL_TYPE_VAR_STRING };
        Ok(reply
            .rows
            .first()
            .map(|row| (kind, row.bytes(0).map_or(Value::NULL, |bytes| Value::Bytes(bytes.to_vec())))))
    }
}
