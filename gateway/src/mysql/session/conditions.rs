//! SHOW WARNINGS and GET DIAGNOSTICS from saved conditions, when no connection has them any more.
//!
//! Only a condition's level, code and message are saved, and the SQLSTATE of an error.

use fairgate_scorer::{Flavor, TokenKind};
use mysql_common::Value;

use super::Session;
use super::leftovers::{Condition, Kept};
use crate::error;
use crate::mysql::Stop;
use crate::pool::Need;
use crate::protocol::ending::OK;
use crate::protocol::rows::{Column, Encoding, Label, ResultSet};
use crate::sql::diagnostics::GetDiagnostics;
use crate::sql::pins::Pins;
use crate::sql::{Tokens, literal};

const INVALID_CONDITION_NUMBER: u16 = 1758;

/// What a SHOW of conditions asks for.
struct Show {
    is_count: bool,
    only_errors: bool,
    skip: usize,
    take: usize,
}

impl Show {
    /// `None` if the syntax is wrong.
    fn read(mut tokens: Tokens<'_>) -> Option<Self> {
        let is_count = tokens.take_any(&["COUNT"]);
        if is_count {
            b"(*)"
                .iter()
                .all(|symbol| tokens.next().is_some_and(|token| token.is_symbol(*symbol)))
                .then_some(())?;
        }
        let only_errors = tokens.is_any(0, &["ERRORS"]);
        tokens.take_any(&["WARNINGS", "ERRORS"]).then_some(())?;
        let (skip, take) =
            if !is_count && tokens.take_any(&["LIMIT"]) { limit(&mut tokens)? } else { (0, usize::MAX) };
        tokens.is_at_end().then_some(Self { is_count, only_errors, skip, take })
    }
}

impl Session {
    /// Returns `false` if the server is to answer.
    pub(super) async fn show_conditions(
        &mut self,
        tokens: Tokens<'_>,
        encoding: Encoding,
    ) -> Result<bool, Stop> {
        let Some(show) = Show::read(tokens) else { return Ok(false) };
        self.convert_messages().await?;
        let Some(conditions) = self.leftovers.conditions.saved() else { return Ok(false) };
        let settings = &self.context.settings;
        if show.is_count {
            let (name, count) = match show.only_errors {
                true => ("@@session.error_count", conditions.error_count),
                false => ("@@session.warning_count", conditions.warning_count),
            };
            let rows = vec![vec![Value::UInt(count)]; settings.select_limit.min(1)];
            // The server runs it as a SELECT.
            self.leftovers.found_rows = Kept::Saved(rows.len() as u64);
            self.answer_rows(&ResultSet { columns: &[Column::number(name)], rows }, encoding);
            return Ok(true);
        }
        let shown = conditions.rows.iter().filter(|row| !show.only_errors || row.is_error());
        let row = |row: &Condition| {
            vec![row.level.clone().into(), Value::UInt(row.code), row.message.clone().into()]
        };
        let rows = shown.skip(show.skip).take(show.take).map(row).collect();
        let (decimals, digits) = if self.syntax.flavor == Flavor::MariaDb { (39, 4) } else { (31, 5) };
        let text = |name, characters| Column::text(name, characters).labelled(settings.label, decimals);
        let columns = [text("Level", 7), Column::small_number("Code", digits), text("Message", 512)];
        self.answer_rows(&ResultSet { columns: &columns.map(Column::not_null), rows }, encoding);
        Ok(true)
    }

    /// On MariaDB conditions outlast a SET NAMES, and are then shown in the new character set.
    async fn convert_messages(&mut self) -> Result<(), Stop> {
        let label = Some(self.context.settings.label);
        let saved = self.leftovers.conditions.saved().filter(|saved| saved.label != label);
        let Some(saved) = saved.filter(|saved| saved.rows.iter().any(|row| !row.message.is_ascii())) else {
            return Ok(());
        };
        let messages: Vec<_> = saved.rows.iter().map(|row| self.message_sql(row, saved.label)).collect();
        self.borrow(Need::Usual).await?;
        self.save_leftovers().await?;
        let reply = self.held()?.query(format!("SELECT {} LIMIT 1", messages.join(","))).await?;
        if let (Kept::Saved(saved), Some(converted)) = (&mut self.leftovers.conditions, reply.rows.first()) {
            saved.label = label;
            for (column, row) in saved.rows.iter_mut().enumerate() {
                row.message = converted.bytes(column).unwrap_or_default().to_vec();
            }
        }
        Ok(())
    }

    fn message_sql(&self, condition: &Condition, label: Option<Label>) -> String {
        let facts = self.gateway.backend.facts.load();
        let charset = label.map(|label| facts.charset_of(label)).filter(|charset| *charset != "binary");
        let (charset, bytes) = (charset.unwrap_or("utf8mb4"), hex::encode(&condition.message));
        format!("CONVERT(_{charset} X'{bytes}' USING utf8mb3)")
    }

    /// Returns `false` if the server is to answer.
    pub(super) async fn get_diagnostics(&mut self, tokens: Tokens<'_>) -> Result<bool, Stop> {
        let sql = tokens.sql;
        let Some(GetDiagnostics { condition, items }) = GetDiagnostics::read(tokens) else {
            return Ok(false);
        };
        let lacks_row_count = condition.is_none() && self.leftovers.row_count.saved().is_some();
        if self.leftovers.conditions.saved().is_none() && !lacks_row_count {
            return Ok(false);
        }
        self.borrow(Need::Usual).await?;
        self.save_leftovers().await?;
        self.pins |= Pins::USER_VARIABLE;
        let number = match condition {
            Some(token) if token.kind == TokenKind::UserVariable => {
                self.user_variable(token.text(sql)).await?
            }
            Some(token) => Some(token.string(sql, self.syntax)),
            None => None,
        };
        let number = number.and_then(|digits| String::from_utf8(digits).ok()?.parse::<f64>().ok());
        let Some(saved) = self.leftovers.conditions.saved() else { return Ok(false) };
        let row = number.and_then(|number| saved.rows.get((number.round() as usize).checked_sub(1)?));
        if condition.is_some() && row.is_none() {
            self.answer_invalid_condition();
            return Ok(true);
        }
        let value = |item: &str| match (item, row) {
            ("number", _) => Some(format!("CAST({} AS UNSIGNED)", saved.rows.len())),
            ("row_count", _) => self.leftovers.row_count.saved().map(i64::to_string),
            ("mysql_errno", Some(row)) => Some(format!("CAST({} AS UNSIGNED)", row.code)),
            ("message_text", Some(row)) => Some(self.message_sql(row, saved.label)),
            ("returned_sqlstate", Some(row)) => {
                let error =
                    self.leftovers.last_error.as_ref().filter(|error| u64::from(error.code) == row.code)?;
                Some(format!("CONVERT({} USING utf8mb3)", literal(&error.sqlstate)))
            }
            _ => None,
        };
        let mut assignments = Vec::new();
        for (variable, item) in items {
            let value = value(&item).ok_or_else(|| {
                error::NOT_SUPPORTED.with(format!(
                    "The {} of a condition from a shared connection is not kept. Run both statements again: this \
                     client now keeps its connection.",
                    item.to_uppercase()
                ))
            })?;
            assignments.push([variable, b"=", value.as_bytes()].concat());
        }
        self.held()?
            .query([&b"SET "[..], &assignments.join(&b',')].concat())
            .await?
            .into_rows()
            .map_err(Stop::Failed)?;
        // Unlike other statements, this one leaves ROW_COUNT() as it was.
        self.put_ending(OK, 0);
        Ok(true)
    }

    /// The statement succeeds, and adds its error to the conditions.
    fn answer_invalid_condition(&mut self) {
        if let Kept::Saved(saved) = &mut self.leftovers.conditions {
            saved.add(
                Condition::error(INVALID_CONDITION_NUMBER, b"Invalid condition number"),
                &self.context.settings,
            );
        }
        self.put_ending(OK, 1);
        self.leftovers.forget_row_count();
    }
}

/// Reads `count`, `skip, count` or `count OFFSET skip`.
fn limit(tokens: &mut Tokens<'_>) -> Option<(usize, usize)> {
    let number =
        |tokens: &mut Tokens<'_>| str::from_utf8(tokens.next()?.text(tokens.sql)).ok()?.parse::<usize>().ok();
    let first = number(tokens)?;
    if tokens.take_any(&["OFFSET"]) {
        return Some((number(tokens)?, first));
    }
    if tokens.is_symbol(0, b',') {
        tokens.next();
        return Some((first, number(tokens)?));
    }
    Some((0, first))
}
