//! A statement of the `logs` route. Its work is done on the logstores' threads; here it is only waited for.
//!
//! Like one of the `kv` route, it fills the time sum, takes no seat in layer 4, and earns no ban.

mod query;
mod write;

use std::time::{Duration, Instant};

use encoding_rs::Encoding as Charset;
use fairgate_analytics_backend::sql::{Constant, Request, Settings, Zone};
use fairgate_scorer::{Kind, Outcome, Syntax, Verdict};

use super::Session;
use super::accounting::Sent;
use super::prejudge::Clearance;
use super::routing::failed;
use super::statement::{Form, Statement};
use crate::admission::shape::Shape;
use crate::error;
use crate::logs::query_limits;
use crate::logs::results::{self, Presentation};
use crate::mysql::Stop;
use crate::protocol::rows::Encoding;
use crate::route::{Schema, piped, switch};
use crate::sql::Tokens;

/// About what a thread gets through in a second.
const ROWS_A_SECOND: f64 = 20e6;

fn is_query(sql: &[u8], syntax: Syntax, shape: &Shape) -> bool {
    shape.kind == Kind::Select
        || piped::split(sql, syntax).is_some()
        || Tokens::new(sql, syntax).is_any(0, &["EXPLAIN", "DESCRIBE", "DESC"])
}

impl Session {
    /// The value of a variable whose values are plain words.
    fn setting(&self, name: &str) -> Option<&str> {
        self.context.settings.assigned(name).and_then(|value| value.strip_prefix('\'')?.strip_suffix('\''))
    }

    fn client_charset(&self) -> Result<&'static Charset, Stop> {
        let default = self.gateway.backend.facts.load().default_charset();
        results::charset(self.setting("character_set_client").unwrap_or(&default)).map_err(failed)
    }

    fn presentation(&self, encoding: Encoding) -> Result<Presentation, Stop> {
        let label = self.context.settings.label;
        Ok(Presentation {
            encoding,
            label,
            charset: results::charset(self.gateway.backend.facts.load().charset_of(label)).map_err(failed)?,
        })
    }

    fn log_request(
        &self,
        text: &[u8],
        syntax: Syntax,
        schema: &Schema,
        parameters: Vec<Constant>,
    ) -> Result<Request, Stop> {
        let (facts, charset) = (self.gateway.backend.facts.load(), self.client_charset()?);
        let decoded = |bytes| results::decode(bytes, charset).map_err(failed);
        let (search, sql) =
            piped::split(text, syntax).map_or((None, text), |at| (Some(&text[..at]), &text[at + 1..]));
        let (zone, sql_mode) = facts.default_zone_and_mode();
        let settings = Settings {
            syntax: Syntax { charset: fairgate_scorer::Charset::Simple, ..syntax },
            pipes_concat: self
                .context
                .settings
                .assigned("sql_mode")
                .unwrap_or(&sql_mode)
                .contains("PIPES_AS_CONCAT"),
            zone: Zone::named(self.setting("time_zone").unwrap_or(&zone))
                .map_err(|error| failed(error.into()))?,
            select_limit: Some(self.context.settings.select_limit)
                .filter(|limit| *limit < i64::MAX as usize / 4),
            switches: self.log_switches,
        };
        let (tenant, limits) = (self.tenant.store_id, query_limits(&self.tenant.limits));
        Ok(Request {
            tenant,
            schema: schema.name.clone(),
            sql: decoded(sql)?,
            search: search.map(decoded).transpose()?,
            parameters,
            settings,
            limits,
        })
    }

    /// One set, or one for each row of a bulk.
    fn log_parameters(&self, form: &Form<'_>) -> Result<Vec<Vec<Constant>>, Stop> {
        let Form::Execute(execution) = form else { return Ok(vec![Vec::new()]) };
        let incomplete = || failed(error::NOT_SUPPORTED.with("A bulk needs a value or NULL for each ?"));
        let sets = match execution.bulk_rows() {
            Some(rows) => rows.collect::<Option<_>>().ok_or_else(incomplete)?,
            None => vec![execution.parameters()?],
        };
        let charset = self.client_charset()?;
        let constants =
            |set: Vec<_>| set.into_iter().map(|parameter| results::constant(parameter, charset)).collect();
        sets.into_iter().map(constants).collect::<Result<_, _>>().map_err(failed)
    }

    pub(super) async fn run_logs(&mut self, statement: &Statement<'_>, schema: &Schema) -> Result<(), Stop> {
        let Statement { sql, syntax, shape, .. } = *statement;
        self.check_own_ban_and_rate()?;
        if let Some((name, value)) = switch::assignment(&statement.text(), syntax) {
            let unfit = || {
                failed(
                    error::WRONG_ARGUMENT
                        .with(format!("Variable '{name}' takes ON, OFF or DEFAULT, in a SET of its own")),
                )
            };
            let usual = fairgate_analytics_backend::sql::Switches::default().named(&name).copied();
            *self.log_switches.named(&name).ok_or_else(unfit)? =
                value.ok_or_else(unfit)?.or(usual).unwrap_or_default();
            self.answer_ok();
            return Ok(());
        }
        let mut clearance = Clearance {
            predicted: shape.predicted(),
            is_allowed: self.check_rule(shape)?,
            is_own: true,
            ..Clearance::default()
        };
        let (mut sets, started) = (self.log_parameters(&statement.form)?, self.now);
        let outcome = if is_query(sql, syntax, shape) {
            let request = self.log_request(sql, syntax, schema, sets.pop().unwrap_or_default())?;
            self.query_logs(statement, request, &mut clearance).await
        } else {
            let request = self.log_request(sql, syntax, schema, Vec::new())?;
            let outcome = self.write_logs(statement, request, sets).await;
            self.now = Instant::now();
            self.account(
                shape,
                &clearance,
                Sent { at: started, work: None, rows: outcome.as_ref().ok().copied() },
            );
            outcome.map(drop)
        };
        self.client.set_own_statement(None);
        outcome
    }

    /// Answers a prepare. A query's columns are those that it has with NULL for each parameter.
    pub(super) async fn prepare_logs(
        &mut self,
        (id, count): (u32, u16),
        sql: &[u8],
        shape: &Shape,
        schema: &Schema,
    ) -> Result<(), Stop> {
        let mut outputs = Vec::new();
        if is_query(sql, self.syntax, shape) {
            let (request, logs) = (
                self.log_request(sql, self.syntax, schema, vec![Constant::NULL; count.into()])?,
                self.gateway.logs.clone(),
            );
            let engine = logs.engine().await.map_err(failed)?;
            let described = logs.spawn(async move { Ok(engine.describe(&request).await?) });
            outputs = self.attend(described.outcome(), sql, true).await?.map_err(failed)?;
            self.client.set_own_statement(None);
        }
        self.presentation(Encoding::Binary)?
            .with_columns(&outputs, |columns| self.put_prepared(id, count, columns));
        Ok(())
    }

    /// For EXPLAIN SCORE. No log query is refused beforehand, since one that meets a limit keeps what it has done.
    pub(super) async fn assess_logs(
        &mut self,
        sql: &[u8],
        shape: &Shape,
        schema: &Schema,
    ) -> Result<Verdict, Stop> {
        let (mut rows, mut reasons) = (0, Vec::new());
        if is_query(sql, self.syntax, shape) {
            let (request, logs) =
                (self.log_request(sql, self.syntax, schema, Vec::new())?, self.gateway.logs.clone());
            let engine = logs.engine().await.map_err(failed)?;
            let estimate = logs.spawn(async move { Ok(engine.estimate(&request).await?) });
            let estimate = self.attend(estimate.outcome(), sql, true).await?.map_err(failed)?;
            self.client.set_own_statement(None);
            (rows, reasons) = (estimate.rows, estimate.scans);
        }
        let predicted = Duration::from_secs_f64(rows as f64 / ROWS_A_SECOND);
        let share = predicted.div_duration_f64(self.tenant.limits.max_log_time);
        if share >= 1.0 {
            reasons.push(
                "may reach max_log_time, and then has to be repeated; narrow its time range, or add a search"
                    .into(),
            );
        }
        let score = 100 - (40.0 * share.min(1.0).sqrt()) as u8;
        Ok(Verdict {
            score,
            outcome: Outcome::Pass,
            rows_examined: rows,
            rows_sorted: 0,
            reasons,
            advice: None,
            value_dependent: true,
            is_doubtful: false,
            predicted,
        })
    }
}
