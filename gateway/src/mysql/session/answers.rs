//! Statements that the gateway answers itself: its own three, and those that ask for what only it still knows.

mod top_queries;

use std::time::SystemTime;

use bytes::BufMut;
use bytesize::ByteSize;
use fairgate_config::Mode;
use fairgate_scorer::{Lexer, TokenKind};
use mysql_common::Value;
use mysql_common::constants::ColumnType;
use top_queries::TOP_COLUMNS;

use super::Session;
use super::prejudge::Subject;
use super::routing::{failed, several_statements};
use super::statement::Statement;
use crate::admission::budget::ban_end;
use crate::admission::ruling::{Basis, Decision};
use crate::admission::shape::{Shape, exact_key};
use crate::error;
use crate::mysql::Stop;
use crate::protocol::ending::OK;
use crate::protocol::rows::{Column, Encoding, ResultSet, write_columns};
use crate::route::Claim;
use crate::sql::Tokens;
use crate::sql::effects::Action;
use crate::sql::inline::inline;

const SCORE_COLUMNS: &[Column] = &[
    Column::small_number("score", 3),
    Column::text("verdict", 8),
    Column::small_number("code", 5),
    Column::number("rows_examined"),
    Column::text("reasons", 2048),
    Column::text("advice", 2048),
    Column::text("fingerprint", 16),
];
const QUOTA_COLUMNS: &[Column] =
    &[Column::text("quota", 32), Column::text("limit", 64), Column::text("used", 512)];

impl Session {
    /// Returns whether it has answered; if not, the server will.
    pub(super) async fn answer_locally(&mut self, statement: &Statement<'_>) -> Result<bool, Stop> {
        let (text, encoding) = (statement.text(), statement.encoding());
        let mut tokens = Tokens::new(&text, statement.syntax);
        tokens.next();
        match statement.shape.effects.action {
            Action::ExplainScore => {
                let start = tokens.next().map_or(0, |score| score.end);
                self.explain_score(&text[start..], encoding).await?;
            }
            Action::ShowQuota => self.show_quota(encoding).await,
            Action::ShowTopQueries => self.show_top_queries(encoding).await,
            Action::ShowProcesslist => {
                self.show_processlist(Some(&text), tokens.is_any(0, &["FULL"]), encoding).await?
            }
            Action::Kill => return self.kill_statement(tokens).await,
            Action::Password => return self.set_password(&text, statement.syntax).await,
            Action::ShowConditions => return self.show_conditions(tokens, encoding).await,
            _ => return self.get_diagnostics(tokens).await,
        }
        Ok(true)
    }

    /// Answers the prepare of a statement that the server does not know, and returns its number of parameters.
    pub(super) async fn prepare_locally(
        &mut self,
        id: u32,
        sql: &[u8],
        shape: &Shape,
    ) -> Result<Option<u16>, Stop> {
        let claim = self.claim_of(shape).await?;
        if claim.is_none() {
            self.check_ban().map_err(Stop::Closing)?;
        }
        let columns = match shape.effects.action {
            _ if claim.is_some() => &[],
            Action::ExplainScore => SCORE_COLUMNS,
            Action::ShowQuota => QUOTA_COLUMNS,
            Action::ShowTopQueries => TOP_COLUMNS,
            Action::Password => &[],
            _ => return Ok(None),
        };
        let syntax = self.syntax;
        let placeholders = move |sql: &[u8]| {
            Lexer::new(sql, syntax).filter(|token| token.kind == TokenKind::Placeholder).count()
        };
        let count = self.budget.read_tokens(sql, placeholders).await;
        let count = u16::try_from(count)
            .map_err(|_| error::NOT_SUPPORTED.with("The statement has too many placeholders"))?;
        match claim {
            Some((_, Claim::Kv(program))) => {
                program.with_columns((sql, syntax), None, |columns| self.put_prepared(id, count, columns))
            }
            #[cfg(feature = "logs")]
            Some((schema, Claim::Logs { .. })) => {
                Box::pin(self.prepare_logs((id, count), sql, shape, schema)).await?
            }
            #[cfg(not(feature = "logs"))]
            Some((_, Claim::Logs { .. })) => return Ok(None),
            Some((schema, Claim::Show)) => {
                let (listing, _) = self
                    .listing(
                        &inline(sql, syntax, &vec![(ColumnType::MYSQL_TYPE_STRING, "".into()); count.into()]),
                        schema,
                    )
                    .await?;
                self.put_prepared(id, count, &listing.columns());
            }
            Some((_, Claim::Script)) => return Err(failed(several_statements())),
            Some((_, Claim::Refused(refusal))) => return Err(failed(refusal.clone())),
            None => self.put_prepared(id, count, columns),
        }
        Ok(Some(count))
    }

    pub(super) fn put_prepared(&mut self, id: u32, count: u16, columns: &[Column<'_>]) {
        self.wire.put(|p| {
            p.put_u8(OK);
            p.put_u32_le(id);
            p.put_u16_le(columns.len() as u16);
            p.put_u16_le(count);
            p.put_bytes(0, 3);
        });
        for columns in [&vec![Column::text("?", 0); count.into()], columns] {
            write_columns(
                columns,
                &mut self.wire.output,
                &mut self.wire.sequence,
                self.capabilities,
                self.status,
            );
        }
    }

    async fn explain_score(&mut self, text: &[u8], encoding: Encoding) -> Result<(), Stop> {
        let database = self.context.database.clone();
        let subject = Subject { text, syntax: self.syntax, database: database.as_ref() };
        let shape = self.shape_of(text).await;
        let (mut verdict, decision, size) = match self.claim_of(&shape).await? {
            Some((schema, Claim::Kv(program))) => {
                let verdict = self.assess_kv(text, &shape, schema, program).await?;
                let decision = Decision::of(&verdict, shape.fingerprint, Basis::Estimate);
                (verdict, decision, Ok(()))
            }
            #[cfg(feature = "logs")]
            Some((schema, Claim::Logs { .. })) => {
                let verdict = Box::pin(self.assess_logs(text, &shape, schema)).await?;
                let decision = Decision::Pass(verdict.predicted);
                (verdict, decision, Ok(()))
            }
            Some((_, Claim::Refused(refusal))) => return Err(failed(refusal.clone())),
            Some(_) => return Err(failed(several_statements())),
            None => {
                let catalog = self.fresh_catalog().await;
                let (verdict, decision) = self.assess(&shape, subject, &catalog).await?;
                (verdict, decision, self.check_size(&shape.growth, &catalog))
            }
        };
        let limits = &self.tenant.limits;
        let runaway = shape.runaways.load_full().and_then(|runaways| {
            runaways.refusal(&shape, || exact_key(text.trim_ascii(), 0), limits, self.now)
        });
        let decision = runaway.map_or(decision, Decision::Refuse);
        let (decision, mode) = match (self.check_rule(&shape), size, decision) {
            (Err(denial), _, _) => (Decision::Refuse(denial), Mode::Enforce),
            (_, Err(refusal), _) => (Decision::Refuse(refusal), limits.size_mode),
            (Ok(true), _, Decision::Refuse(_)) => {
                verdict.reasons.push("the DBA allows this fingerprint".to_owned());
                (Decision::Pass(verdict.predicted), Mode::Enforce)
            }
            (_, _, decision) => (decision, limits.prejudge_mode),
        };
        let (word, code) = match decision {
            Decision::Pass(_) => ("pass", Value::NULL),
            Decision::Job => ("job", Value::NULL),
            Decision::Refuse(refusal) => {
                if verdict.score >= 60 || *refusal.code == error::DENIED {
                    verdict.reasons.push(refusal.message);
                }
                if !matches!(mode, Mode::Enforce | Mode::Throttle) {
                    verdict
                        .reasons
                        .push("that is not enforced for this tenant now, so it would run".to_owned());
                }
                (
                    if mode == Mode::Throttle { "throttle" } else { "refuse" },
                    Value::UInt(refusal.code.number.into()),
                )
            }
        };
        let row = vec![
            Value::UInt(verdict.score.into()),
            word.into(),
            code,
            Value::UInt(verdict.rows_examined),
            verdict.reasons.join("; ").into(),
            verdict.advice.into(),
            format!("{:016x}", shape.fingerprint).into(),
        ];
        self.answer_rows(&ResultSet { columns: SCORE_COLUMNS, rows: vec![row] }, encoding);
        Ok(())
    }

    async fn show_quota(&mut self, encoding: Encoding) {
        let catalog = self.fresh_catalog().await;
        let (usage, tenant) = (self.gateway.usage_of(&self.budget), self.tenant.clone());
        let (tables, table_rows) = catalog.largest();
        let ban = tenant.ban.as_ref().filter(|ban| ban.is_active(SystemTime::now()));
        let used = |quota: &str| match quota {
            "max_table_rows" => Some(table_rows.to_string()),
            "max_tables" => Some(tables.to_string()),
            "max_bytes" => Some(ByteSize(catalog.bytes).to_string()),
            "max_kv_bytes" => usage.kv_bytes.map(|bytes| ByteSize(bytes).to_string()),
            "max_kv_records" => usage.kv_records.map(|records| records.to_string()),
            "max_log_bytes" => usage.logs.map(|logs| ByteSize(logs.bytes).to_string()),
            "max_log_queries" => usage.logs.map(|logs| logs.running.to_string()),
            "max_log_queued" => usage.logs.map(|logs| logs.queued.to_string()),
            "max_log_memory" => usage.logs.map(|logs| ByteSize(logs.memory).to_string()),
            "cache_bytes" => {
                Some(ByteSize(self.budget.cache.statistics(fairgate_kvdb::now()).bytes).to_string())
            }
            "time_sum" => Some(format!("{:.3}s", usage.time_sum_seconds)),
            "max_queued" => Some(usage.queued.to_string()),
            "slow_quota_mode" => usage.throttled_until.as_ref().map(|end| format!("throttled until {end}")),
            "max_slow_statements" => Some(usage.slow_statements.to_string()),
            "max_slow_time" => Some(format!("{:.3}s", usage.slow_seconds)),
            "max_client_connections" => Some(usage.client_connections.to_string()),
            "max_backend_connections" => Some(usage.backend_connections.to_string()),
            _ => None,
        };
        let ban = ban.map(|ban| format!("{}: {}", ban_end(ban), ban.reason));
        let off_until = self.gateway.directory().enforcement_off_until.map(humantime::format_rfc3339_seconds);
        let enforcement = off_until.map_or("on".to_owned(), |until| format!("off until {until}"));
        let mut rows = vec![
            vec!["plan".into(), tenant.plan.as_str().into(), Value::NULL],
            vec!["ban".into(), Value::NULL, ban.into()],
            vec!["enforcement".into(), enforcement.into(), Value::NULL],
        ];
        let limits = serde_json::to_value(&tenant.limits).unwrap_or_default();
        for (quota, limit) in limits.as_object().into_iter().flatten() {
            let limit = limit.as_str().map_or_else(|| limit.to_string(), str::to_owned);
            rows.push(vec![quota.into(), limit.into(), used(quota).into()]);
        }
        self.answer_rows(&ResultSet { columns: QUOTA_COLUMNS, rows }, encoding);
    }
}
