//! Statements that the gateway answers itself: its own three, and those that ask for what only it still knows.

mod top_queries;

use std::time::SystemTime;

use bytes::BufMut;
use bytesize::ByteSize;
use fairgate_scorer::{Lexer, TokenKind};
use mysql_common::Value;
use mysql_common::constants::ColumnType;
use top_queries::TOP_COLUMNS;

use super::routing::{failed, several_statements};
use super::statement::Statement;
use super::{Score, Session};
use crate::admission::budget::ban_end;
use crate::admission::shape::Shape;
use crate::history::Unit;
use crate::mysql::Stop;
use crate::protocol::ending::OK;
use crate::protocol::rows::{Column, Encoding, ResultSet, write_columns};
use crate::route::Claim;
use crate::sql::Tokens;
use crate::sql::effects::Action;
use crate::sql::inline::inline;
use crate::{error, quota};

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
        let Score { verdict, word, code, fingerprint, .. } = self.score(text).await?;
        let row = vec![
            Value::UInt(verdict.score.into()),
            word.into(),
            code.map_or(Value::NULL, |code| Value::UInt(code.into())),
            Value::UInt(verdict.rows_examined),
            verdict.reasons.join("; ").into(),
            verdict.advice.into(),
            format!("{fingerprint:016x}").into(),
        ];
        self.answer_rows(&ResultSet { columns: SCORE_COLUMNS, rows: vec![row] }, encoding);
        Ok(())
    }

    async fn show_quota(&mut self, encoding: Encoding) {
        let catalog = self.fresh_catalog().await;
        let (usage, tenant) = (self.gateway.usage_of(&self.budget), self.tenant.clone());
        let ban = tenant.ban.as_ref().filter(|ban| ban.is_active(SystemTime::now()));
        let uses = quota::uses(&self.budget, &usage, Some(&catalog));
        let used = |quota: &str| match uses.iter().find(|one| one.limit == quota) {
            Some(one) => Some(match one.unit {
                Unit::Count => one.measured.to_string(),
                Unit::Bytes => ByteSize(one.measured).to_string(),
                Unit::Milliseconds => format!("{:.3}s", one.measured as f64 / 1000.0),
            }),
            None if quota == "slow_quota_mode" => {
                usage.throttled_until.as_ref().map(|end| format!("throttled until {end}"))
            }
            None => None,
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
