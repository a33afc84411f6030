//! Passwords that tenants set with SQL: storing those meant for a login, and undoing those that reached a
//! backend account.

use secrecy::ExposeSecret;
use tracing::{error, info, warn};

use super::command::Command;
use super::error::Result;
use super::follow::Follower;
use super::plane::Control;
use super::secret::Credentials;
use super::server::Roster;
use crate::mysql::logins::PasswordChange;
use crate::tenant::Verifier;

/// Salted hashes take milliseconds each, so after a start they are checked over several polls.
const SLOW_CHECKS_PER_POLL: usize = 50;

impl Control {
    pub(super) async fn store_passwords(&self) {
        let mut changes = self.gateway.logins.changes.lock().await;
        while let Some(change) = changes.recv().await {
            if let Err(error) = self.store_password(change).await {
                error!(%error, "cannot store a tenant's new password");
            }
        }
    }

    async fn store_password(&self, change: PasswordChange) -> Result<()> {
        let PasswordChange { tenant, login: id, verifier, password, stored } = change;
        let mut registry = self.registry.lock().await;
        let logins = &registry.entry(&tenant)?.logins;
        let Some(login) = logins.iter().find(|login| login.id == id).cloned() else { return Ok(()) };
        let account_password = if login.adopted { password } else { Some(login.account.password.clone()) };
        if login.account.mirror.is_some() {
            drop(registry);
            self.catch_up().await;
        } else {
            let credentials =
                Credentials { verifier, account_password: account_password.unwrap_or_default() };
            let secrets = registry.key.seal(id, &credentials);
            self.commit(
                &mut registry,
                &[Command::SetSecrets { tenant: login.tenant.0, login: id.0, secrets }],
            )
            .await?;
        }
        info!(tenant, login = login.name, "a client changed its password");
        _ = stored.send(());
        Ok(())
    }

    /// Gives created logins' accounts back the passwords that only fairgate knows, and ends their connections,
    /// since some may have gone around the gateway. Returns whether every account has been checked.
    pub(super) async fn restore_backend_passwords(
        &self,
        follower: &mut Follower,
        roster: &Roster,
    ) -> Result<bool> {
        let (mut intact, mut is_complete) = (std::collections::HashMap::new(), true);
        let mut slow_checks = 0;
        for entry in self.tenants().await.iter().filter(|entry| !entry.record.adopted) {
            for (record, login) in entry.record.logins.iter().zip(&entry.logins) {
                let mut rows = roster.users.get(&record.account.user).into_iter().flatten();
                let Some(row) = rows.find(|row| row.host.0 == record.account.host) else { continue };
                let known = follower.intact.get(&login.id);
                if known.is_none() && matches!(row.verifier, Verifier::Crypt(_)) {
                    slow_checks += 1;
                    if slow_checks > SLOW_CHECKS_PER_POLL {
                        is_complete = false;
                        continue;
                    }
                }
                let password = &login.account.password;
                if known == Some(&row.verifier)
                    || row.verifier.accepts_password(password.expose_secret().as_bytes())
                {
                    intact.insert(login.id, row.verifier.clone());
                    continue;
                }
                warn!(tenant = entry.record.name, "restoring the password of a backend account");
                let mut admin = self.unlocked_server.admin().await?;
                match admin.set_password(&record.account, password).await {
                    Ok(()) => admin.disconnect(&record.account).await?,
                    Err(error) => error!(tenant = entry.record.name, %error),
                }
            }
        }
        follower.intact = intact;
        Ok(is_complete)
    }
}
