//! Works out what a statement did to the SQL session, from its tokens and from the server's response.

use std::sync::atomic::Ordering::Relaxed;

use fairgate_scorer::{Flavor, Kind};

use super::Session;
use super::leftovers::{Changes, Conditions, Kept};
use super::statement::Statement;
use crate::admission::catalog::Catalog;
use crate::admission::shape::{Shape, Standing};
use crate::protocol::response::Summary;
use crate::protocol::{Capabilities, Status};
use crate::sql::arguments::lock_names;
use crate::sql::effects::{Action, Effects, Traits};
use crate::sql::pins::Pins;
use crate::sql::settings::{PARSE_VARIABLES, STATE_TRACKER};

const MAX_NAMED_LOCKS: usize = 64;
/// With the parse variables, those that the gateway itself acts on.
const FOLLOWED: &[&str] = &[
    "wait_timeout",
    "character_set_results",
    "sql_auto_is_null",
    "sql_select_limit",
    "max_error_count",
    STATE_TRACKER,
];

impl Session {
    /// Follows the status bits of the held connection.
    pub(super) fn note_status(&mut self) {
        let Some(lease) = &self.lease else { return };
        if self.status.contains(Status::READ_ONLY_TRANSACTION)
            && !lease.status.contains(Status::IN_TRANSACTION)
        {
            // Unless COMMIT or ROLLBACK ended it, MariaDB can leave the next transaction read-only too.
            self.pins |= Pins::NEXT_TRANSACTION;
        }
        self.status = lease.status;
        self.pins.set(Pins::TRANSACTION, self.status.contains(Status::IN_TRANSACTION));
        self.syntax.backslash_escapes = !self.status.contains(Status::NO_BACKSLASH_ESCAPES);
    }

    /// MariaDB reports the very statement that turns the tracker on.
    pub(super) fn reports_changes_of(&self, effects: &Effects) -> bool {
        self.context.settings.reports_changes
            || self.syntax.flavor == Flavor::MariaDb
                && effects.variables.iter().any(|name| name == STATE_TRACKER)
    }

    /// MariaDB keeps the diagnostics area through statements that use no table.
    pub(super) fn clears_conditions_always(&self) -> bool {
        self.syntax.flavor == Flavor::MySql
    }

    pub(super) fn note_conditions(&mut self, effects: &Effects, summary: &Summary) {
        let is_diagnostic = matches!(effects.action, Action::ShowConditions | Action::GetDiagnostics);
        if !is_diagnostic && (self.clears_conditions_always() || effects.has(Traits::USES_TABLES)) {
            self.leftovers.conditions = Kept::Live(Some(Conditions::default()));
            if let Some(lease) =
                self.lease.as_mut().filter(|_| summary.results == 1 && summary.error.is_none())
            {
                lease.has_conditions = summary.warnings > 0;
            }
        }
        self.leftovers.after_command(summary);
    }

    pub(super) fn note_values(&mut self, shape: &Shape, standing: Standing, summary: &Summary) {
        let (effects, failed) = (&shape.effects, summary.error.is_some());
        self.note_conditions(effects, summary);
        if effects.has(Traits::OPAQUE) {
            // One of its statements may have left warnings that the last one did not clear.
            self.leftovers.conditions = Kept::Live(None);
        }
        if effects.has(Traits::SETS_FOUND_ROWS) && !failed {
            let is_what_was_sent = summary.affected_rows.is_none()
                && !summary.status.is_some_and(|status| status.contains(Status::CURSOR_EXISTS))
                && !effects.has(Traits::HIDES_ROWS)
                && !standing.runs_code;
            self.leftovers.found_rows = Kept::Live(is_what_was_sent.then_some(summary.rows));
        }
        // The id in an OK packet is not LAST_INSERT_ID() when the client supplied it, so the server is asked.
        let is_insert = matches!(shape.kind, Kind::Insert | Kind::Load) || effects.action == Action::Batch;
        let may_have_generated = summary.had_insert_id || is_insert && summary.affected_rows.is_none();
        if may_have_generated && effects.has(Traits::USES_INSERT_ID) || effects.has(Traits::SETS_INSERT_ID) {
            self.leftovers.insert_id = None;
        }
        if let Some(lease) =
            self.lease.as_mut().filter(|_| self.leftovers.insert_id.is_none() || summary.had_insert_id)
        {
            lease.insert_id = None;
        }
    }

    pub(super) fn note_pins(&mut self, effects: &Effects, standing: Standing, summary: &Summary) {
        let (failed, is_batch) = (summary.error.is_some(), effects.action == Action::Batch);
        self.pins |= if failed && !is_batch { effects.pins & Pins::LASTING } else { effects.pins };
        // An error packet has no room to report a change, and SET STATEMENT always reports one.
        let hides_changes = failed || effects.has(Traits::OVERRIDES_VARIABLES);
        if standing.leaves_state || effects.has(Traits::OPAQUE) && hides_changes {
            self.pins |= Pins::STORED_PROGRAM;
        }
        if summary.had_insert_id && self.context.settings.auto_is_null {
            // Whether `id IS NULL` finds the new row depends on a flag that cannot be set.
            self.pins |= Pins::VARIABLE;
        }
        let is_explained = effects.is_only_settings()
            || !is_batch && effects.has(Traits::OVERRIDES_VARIABLES | Traits::CHANGES_DATABASE);
        let runs_unread_statements = effects.has(Traits::DEFINITION) && summary.results > 1;
        if (summary.changed_state && !is_explained || runs_unread_statements)
            && !self.pins.intersects(Pins::LASTING)
        {
            self.pins |= Pins::UNEXPLAINED;
        }
        if self.status.contains(Status::AUTOCOMMIT) {
            self.pins -= Pins::AUTOCOMMIT_OFF;
        } else if effects.has(Traits::USES_TABLES | Traits::SAVEPOINT) || standing.runs_code {
            self.pins |= Pins::AUTOCOMMIT_OFF;
        }
        let has_ended = !failed && !self.pins.contains(Pins::TRANSACTION);
        self.pins -= match effects.action {
            Action::UnlockTables if !failed => Pins::TABLE_LOCK,
            Action::EndTransaction if has_ended => Pins::AUTOCOMMIT_OFF | Pins::NEXT_TRANSACTION,
            Action::EndXa if has_ended => Pins::AUTOCOMMIT_OFF | Pins::XA,
            _ => Pins::empty(),
        };
    }

    /// A new query may call a function that was created around the gateway and is not in the catalog yet.
    /// MySQL reports what that changed only in the next OK packet, unless the result itself ends with one.
    pub(super) fn doubt_functions(&mut self, shape: &Shape) {
        if self.syntax.flavor == Flavor::MySql
            && shape.kind == Kind::Select
            && shape.effects.has(Traits::CALLS_FUNCTIONS)
            && !self.capabilities.contains(Capabilities::DEPRECATE_EOF)
            && !self.pins.intersects(Pins::LASTING)
        {
            self.leftovers.changes.get_or_insert_default().unreported = true;
        }
    }

    /// Lists what must be read back before the next command.
    pub(super) async fn note_changes(&mut self, statement: &Statement<'_>, summary: &Summary) {
        let effects = &statement.shape.effects;
        if effects.has(Traits::TAKES_LOCK) {
            let syntax = statement.syntax;
            match self.budget.read_tokens(&statement.text(), move |sql| lock_names(sql, syntax)).await {
                Some(names) if self.named_locks.len() + names.len() <= MAX_NAMED_LOCKS => {
                    self.named_locks.extend(names)
                }
                _ => self.pins |= Pins::COMPUTED_LOCK,
            }
            self.named_locks.sort_unstable();
            self.named_locks.dedup();
        }
        let facts = self.gateway.backend.facts.load();
        let (mut variables, unlisted): (Vec<_>, Vec<_>) = effects
            .variables
            .iter()
            .cloned()
            .partition(|name| facts.variables.contains(facts.variable_name(name)));
        if summary.error.is_some() && summary.results == 0 {
            // It could fail on replay too. Should the server have assigned some before failing, a reset undoes that.
            if let Some(lease) = self.lease.as_mut().filter(|_| effects.variables.len() > 1) {
                lease.is_dirty = true;
            }
            variables.clear();
        } else if !unlisted.is_empty() || summary.error.is_some() && !variables.is_empty() {
            self.pins |= Pins::VARIABLE;
        }
        let is_for_good = self.pins.intersects(Pins::LASTING);
        if is_for_good {
            // Nothing will be replayed, so only what the gateway itself acts on is worth a round trip.
            variables.retain(|name| PARSE_VARIABLES.contains(&&**name) || FOLLOWED.contains(&&**name));
        }
        let may_have_switched = summary.error.is_none() || summary.results > 0;
        let changes = Changes {
            variables,
            database: effects.has(Traits::SELECTS_DATABASE) && may_have_switched
                || summary.new_database.is_some(),
            named_locks: effects.has(Traits::TAKES_LOCK | Traits::RELEASES_LOCK)
                && !is_for_good
                && !self.named_locks.is_empty(),
            ..Changes::default()
        };
        if !changes.variables.is_empty() || changes.database || changes.named_locks {
            self.leftovers.changes = Some(Box::new(changes));
        }
    }

    /// Tells the tenant's other clients what this statement changed for them.
    pub(super) fn note_growth(&self, shape: &Shape, catalog: Option<&Catalog>, summary: &Summary) {
        let effects = &shape.effects;
        if effects.traits.contains(Traits::CHANGES_SCHEMA | Traits::OPAQUE) {
            // Any compound statement may hold DDL, and must not erase its own record by that alone.
            self.budget.catalog.expire();
        } else if effects.has(Traits::CHANGES_SCHEMA) {
            let is_narrow = matches!(shape.kind, Kind::CreateTable | Kind::CreateIndex | Kind::Maintenance);
            self.budget
                .catalog
                .schema_changed((is_narrow && effects.action == Action::Run).then_some(&shape.tables));
        } else if let Some(catalog) = catalog.filter(|_| summary.total_affected_rows > 0) {
            self.budget.catalog.wrote(summary.total_affected_rows, catalog, &self.tenant.limits);
        }
        if effects.has(Traits::CHANGES_DATABASE) && summary.results > 0 {
            self.budget.epoch.fetch_add(1, Relaxed);
            self.gateway.real_databases.forget();
        }
    }
}
