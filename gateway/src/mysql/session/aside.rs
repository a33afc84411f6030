//! On MySQL, a command that is not a statement keeps the diagnostics area and adds to it, and some repeat the
//! previous statement's count of warnings in their answer. A shared connection would give another client's.

use super::Session;
use super::leftovers::{Condition, Kept};
use crate::error;
use crate::mysql::Stop;
use crate::pool::Need;
use crate::protocol::command;

impl Session {
    /// Runs such a command with the conditions put aside. On MariaDB there is nothing to do about them.
    pub(super) async fn run_aside(&mut self, kind: u8, body: &[u8]) -> Result<(), Stop> {
        if matches!(kind, command::SET_OPTION | command::STMT_RESET) {
            // The gateway answers these with the status bits, which an error packet did not bring.
            self.save_leftovers().await?;
        }
        if !self.clears_conditions_always() {
            return self.run_other(kind, body).await;
        }
        if kind == command::FIELD_LIST {
            self.borrow(Need::Usual).await?;
            self.save_leftovers().await?;
            self.held()?.clear_conditions().await?;
        }
        self.save_leftovers().await?;
        let Kept::Saved(mut earlier) = std::mem::take(&mut self.leftovers.conditions) else {
            return self.run_other(kind, body).await;
        };
        let repeats = matches!(kind, command::PING | command::INIT_DB | command::SET_OPTION);
        let repeated = earlier.warning_count.min(self.leftovers.raised.into()) as u16;
        self.repeated_warnings = repeats.then_some(repeated);
        let earlier_error = self.leftovers.last_error.take();
        let outcome = self.run_other(kind, body).await;
        let mut raised = self.repeated_warnings.take().unwrap_or(0);
        let outcome = self.answer_servers_error(outcome);
        if kind == command::FIELD_LIST && outcome.is_ok() {
            // It warns that it is deprecated, without counting that in its answer.
            self.leftovers.conditions = Kept::Live(None);
            self.save_leftovers().await?;
            if let Kept::Saved(added) = std::mem::take(&mut self.leftovers.conditions) {
                added.rows.into_iter().for_each(|row| earlier.add(row, &self.context.settings));
            }
        } else if let Some(error) = &self.leftovers.last_error {
            earlier.add(Condition::error(error.code, &error.message), &self.context.settings);
        }
        match self.leftovers.last_error {
            Some(_) => raised = raised.saturating_add(1),
            None => self.leftovers.last_error = earlier_error,
        }
        (self.leftovers.conditions, self.leftovers.raised) = (Kept::Saved(earlier), raised);
        outcome
    }

    /// Answers at once with the errors that the gateway gives in the server's place.
    fn answer_servers_error(&mut self, outcome: Result<(), Stop>) -> Result<(), Stop> {
        let numbers = [error::UNKNOWN_STATEMENT.number, error::NO_CURSOR.number];
        match outcome {
            Err(Stop::Refused(refusal)) if numbers.contains(&refusal.code.number) => self.refuse(&refusal),
            outcome => outcome?,
        }
        Ok(())
    }
}
