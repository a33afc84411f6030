//! A client sets its own password.
//!
//! An adopted account's password is the server's, so the statement runs there. A created login's is the
//! gateway's: on the server the statement would hand the tenant its backend account, so it never gets there.
//! The control plane undoes what slips through unseen.

use std::time::Duration;

use fairgate_scorer::{Flavor, Syntax, split_statements};
use secrecy::SecretString;
use tokio::sync::oneshot;

use super::Session;
use super::statement::Statement;
use crate::error;
use crate::mysql::Stop;
use crate::mysql::logins::PasswordChange;
use crate::pool::Need;
use crate::sql::password::{Form, NewPassword, is_log_switch, is_set_in_strings};
use crate::tenant::{Key, Verifier};

/// The control database is frozen while a new process takes over.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_PASSWORD_BYTES: usize = 256;

impl Session {
    /// Returns whether it has answered; if not, the server will.
    pub(super) async fn set_password(&mut self, sql: &[u8], syntax: Syntax) -> Result<bool, Stop> {
        let login = self.gateway.current_login(&self.login).ok_or(Stop::Closed)?;
        if self.budget.read_tokens(sql, move |sql| is_log_switch(sql, syntax)).await {
            // A created login's password reaches no log in any case.
            if !login.adopted {
                self.answer_ok();
            }
            return Ok(!login.adopted);
        }
        let new = self.budget.read_tokens(sql, move |sql| NewPassword::read(sql, syntax)).await;
        if login.account.mirror.as_ref().is_some_and(|mirror| mirror.host != login.host.0) {
            return Err(not_set("From this address the password cannot be changed. Ask the DBA."));
        }
        let Some(new) = new else {
            // A batch would go on without being judged as one.
            let is_single =
                self.budget.read_tokens(sql, move |sql| split_statements(sql, syntax).len() == 1).await;
            return if login.adopted && is_single { Ok(false) } else { Err(not_alone()) };
        };
        let is_hash = new.form == Form::Hash || new.form == Form::Bare && syntax.flavor == Flavor::MariaDb;
        let verifier = if is_hash { Verifier::from_stored(&new.value) } else { Verifier::of(&new.value) };
        let password = str::from_utf8(&new.value).ok().filter(|_| !is_hash).map(SecretString::from);

        if new.value.is_empty() || new.value.len() > MAX_PASSWORD_BYTES {
            return Err(not_set(&format!("A password has 1 to {MAX_PASSWORD_BYTES} bytes.")));
        }
        let names = [login.name.as_bytes(), login.account.user.as_bytes()];
        if new.user.is_some_and(|user| !names.contains(&&user[..])) {
            return Err(not_set("A login can change only its own password."));
        }
        if *self.gateway.is_stopping.borrow() {
            return Err(not_set(
                "The gateway is stopping, and the password is unchanged. Reconnect and try again.",
            ));
        }
        if login.adopted {
            if let Some(mirror) = login.account.mirror.as_ref().filter(|_| !is_hash) {
                *mirror.next_key.lock() = Some(Key::password(&new.value));
            }
            self.borrow(Need::Usual).await?.query(sql).await?.into_rows().map_err(Stop::Failed)?;
        } else if is_hash && !matches!(verifier, Verifier::Native(_)) {
            return Err(not_set(
                "A password's hash is * and 40 hex digits. Write PASSWORD('...') or IDENTIFIED BY.",
            ));
        } else if new.current.is_some_and(|current| !login.verifier.accepts_password(&current)) {
            return Err(not_set("The password after REPLACE is not the current one."));
        }

        // One at a time, so that a tenant cannot fill the queue for others.
        let budget = self.budget.clone();
        let _turn = budget.errand.acquire().await;
        let (stored, is_stored) = oneshot::channel();
        let change =
            PasswordChange { tenant: self.tenant.name.clone(), login: login.id, verifier, password, stored };
        _ = self.gateway.logins.change_sender.send(change).await;
        match tokio::time::timeout(STORE_TIMEOUT, is_stored).await {
            Ok(Err(_)) if !login.adopted => {
                return Err(not_set("The password could not be stored, and is unchanged. Ask the DBA."));
            }
            Err(_) if !login.adopted => {
                return Err(not_set("The password was not stored in time. Check which one works."));
            }
            _ => {}
        }
        self.answer_ok();
        Ok(true)
    }

    /// For PREPARE and EXECUTE IMMEDIATE.
    pub(super) async fn refuse_dynamic_password(&mut self, statement: &Statement<'_>) -> Result<(), Stop> {
        let syntax = statement.syntax;
        let is_refused = !self.login.adopted
            && self.budget.read_tokens(statement.sql, move |sql| is_set_in_strings(sql, syntax)).await;
        if is_refused { Err(not_alone()) } else { Ok(()) }
    }
}

fn not_set(message: &str) -> Stop {
    error::PASSWORD_NOT_SET.with(message).into()
}

fn not_alone() -> Stop {
    let message = "Change a password in a statement of its own, with no other options: \
                   ALTER USER CURRENT_USER() IDENTIFIED BY '...'";
    error::NOT_SUPPORTED.with(message).into()
}
