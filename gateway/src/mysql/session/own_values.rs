//! Makes a statement see the client's own values, whichever connection it runs on.

use fairgate_scorer::Flavor;

use super::Session;
use super::leftovers::Kept;
use super::statement::Statement;
use crate::admission::shape::Standing;
use crate::mysql::Stop;
use crate::sql::arguments::{DynamicSql, dynamic_sql};
use crate::sql::effects::Traits;
use crate::sql::processlist::ProcessTables;
use crate::sql::substitute::{Known, Substituted};

/// Restoring FOUND_ROWS() makes the server count that many rows, at nobody's charge.
const MAX_RESTORED_ROWS: u64 = 1 << 16;
/// The gateway reads no more of a user variable, and a process list shows no more of a statement.
const MAX_TEXT: usize = 65_535;

impl Session {
    /// The text to send in the statement's place, if it differs. Needs a held connection.
    pub(super) async fn substitute(
        &mut self,
        statement: &Statement<'_>,
        standing: Standing,
    ) -> Result<Option<Box<Substituted>>, Stop> {
        let (effects, syntax) = (&statement.shape.effects, statement.syntax);
        let is_dynamic = effects.has(Traits::DYNAMIC);
        let mut variable = None;
        if is_dynamic
            && let Some(DynamicSql::Variable(name)) =
                self.budget.read_tokens(statement.sql, move |sql| dynamic_sql(sql, syntax)).await
        {
            variable = self.user_variable(&name).await?.filter(|text| text.len() < MAX_TEXT);
        }
        if standing.reads_found_rows || is_dynamic && effects.has(Traits::OPAQUE) {
            self.restore_found_rows().await?;
        }
        let processes = effects.has(Traits::READS_PROCESSES).then(|| {
            let (facts, database) = (self.gateway.backend.facts.load(), self.context.database.as_deref());
            let own = &statement.sql[..statement.sql.len().min(MAX_TEXT)];
            ProcessTables::new(&facts.process_columns, &self.processes(), self.client.id, own, database)
        });
        // MySQL warns of FOUND_ROWS() while parsing, and then counts the statement's own conditions.
        let counts_its_own = syntax.flavor == Flavor::MySql && effects.has(Traits::READS_FOUND_ROWS);
        let conditions = self.leftovers.conditions.saved().filter(|_| !counts_its_own);
        let known = Known {
            found_rows: self.leftovers.found_rows.saved().copied(),
            row_count: self.leftovers.row_count.saved().copied(),
            warning_count: conditions.map(|conditions| conditions.warning_count),
            error_count: conditions.map(|conditions| conditions.error_count),
            connection_id: self.client.id,
            reports_changes: self.context.settings.reports_changes,
            user: format!("{}@{}", self.login.name, self.host_of(&self.client)),
            processes,
            variable,
        };
        let sql = statement.rewritten.map_or(statement.sql, |rewritten| &rewritten.sql);
        let mut substituted =
            self.budget.read_tokens(sql, move |sql| Substituted::of(sql, syntax, known)).await;
        if let Some(rewritten) = statement.rewritten {
            substituted.get_or_insert_with(|| rewritten.clone()).replacements.extend(&rewritten.replacements);
        }
        if is_dynamic {
            // What a PREPARE replaced shows in the column names of a later EXECUTE.
            let earlier = &mut self.prepared.replacements;
            if let Some(prepared) = substituted.as_ref().filter(|_| !effects.has(Traits::OPAQUE)) {
                earlier.extend(&prepared.replacements);
            } else if !earlier.is_empty() {
                let unchanged = || Substituted { sql: statement.sql.to_vec(), ..Substituted::default() };
                substituted.get_or_insert_with(unchanged).replacements.extend(earlier);
            }
        }
        Ok(substituted.map(Box::new))
    }

    /// For reads that are not in the statement's text.
    async fn restore_found_rows(&mut self) -> Result<(), Stop> {
        let Kept::Saved(rows @ ..=MAX_RESTORED_ROWS) = self.leftovers.found_rows else { return Ok(()) };
        self.save_leftovers().await?;
        // A table for each bit counts from zero to at least `rows`.
        let bits = 0..=rows.max(1).ilog2();
        let tables: Vec<_> =
            bits.clone().map(|bit| format!("(SELECT 0 n UNION ALL SELECT {}) b{bit}", 1 << bit)).collect();
        let sum: Vec<_> = bits.map(|bit| format!("b{bit}.n")).collect();
        let (tables, sum) = (tables.join(","), sum.join("+"));
        let count =
            format!("SELECT STRAIGHT_JOIN SQL_CALC_FOUND_ROWS 1 FROM {tables} WHERE {sum}<{rows} LIMIT 0");
        let lease = self.held()?;
        lease.query(count).await?;
        // It has replaced other clients' conditions, and clearing them again would undo the count.
        lease.has_conditions = false;
        Ok(())
    }
}
