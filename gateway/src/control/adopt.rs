//! Taking on an account that exists. Nothing here changes the server.

use std::collections::BTreeSet;

use fairgate_config::Plans;
use secrecy::{ExposeSecret, SecretString};
use tracing::{info, warn};

use super::error::{ControlError, Result};
use super::names;
use super::plane::{Control, Provisioned};
use super::record::AccountName;
use super::registry::Entry;
use super::secret::Credentials;
use super::server::{Grants, Server, Session};
use crate::tenant::{Account, Verifier};

const ACCESS_DENIED: [u16; 2] = [1045, 1698];

pub struct Adoption {
    pub user: String,
    /// By default, every database that the account has grants on.
    pub database: Option<String>,
    pub plan: Option<String>,
    pub password: SecretString,
}

impl Control {
    /// Returns the tenant, and what the administrator should know about it.
    pub async fn adopt(&self, adoption: Adoption) -> Result<(Entry, Vec<String>)> {
        let Adoption { user, database, plan, password } = adoption;
        let plan = plan.unwrap_or_else(|| Plans::OBSERVE.into());
        names::check_account(&user)?;
        names::check_password(password.expose_secret())?;
        database.as_deref().map_or(Ok(()), names::check_database)?;

        let server = self.server.lock().await;
        {
            let registry = self.registry.lock().await;
            registry.check_plan(&plan)?;
            registry.check_name_is_free(&user)?;
        }
        if let Ok(roster) = self.read_roster().await
            && roster.users.contains_key(&user)
            && let Err(reason) = roster.gateway_row(&user)
        {
            return Err(ControlError::Invalid(format!("account `{user}` {reason}")));
        }
        let (mut session, account) = log_in(&server, &user, &password).await?;
        let grants = session.grants_with_all_roles().await?;
        let visible = session.texts("SHOW DATABASES").await?;
        check_is_confined(&user, &grants, &visible)?;
        let reachable = grants.databases(&visible);
        let fixed_databases = database.is_some();
        let databases = match database {
            Some(database) if reachable.contains(&database) || visible.contains(&database) => vec![database],
            Some(database) => {
                return Err(ControlError::Invalid(format!(
                    "account `{user}` has no grants on a database `{database}`; check the name, or leave out --database"
                )));
            }
            None if reachable.is_empty() => {
                return Err(ControlError::Invalid(format!(
                    "account `{user}` has grants on no database; grant it one first"
                )));
            }
            None => reachable.iter().cloned().collect(),
        };
        let warnings = self.check_owners(&user, &databases, &reachable).await?;

        let verifier = Verifier::of(password.expose_secret().as_bytes());
        let credentials = Credentials { verifier, account_password: password };
        drop(session);
        {
            // A poll that read the accounts before this one was made would take it for dropped.
            let mut follower = self.follower.lock().await;
            // The next poll learns whether it is read-only.
            follower.settled = None;
            let name = user.clone();
            self.add(Provisioned {
                name,
                plan,
                adopted: true,
                databases,
                fixed_databases,
                account,
                credentials,
            })
            .await?;
        }
        // Replaces the password with the server's hash, and adds the user's other hosts.
        self.catch_up().await;
        let entry = self.tenant(&user).await?;
        info!(tenant = entry.record.name, plan = entry.record.plan, "adopted tenant");
        warnings.iter().for_each(|warning| warn!("{warning}"));
        Ok((entry, warnings))
    }

    /// Refuses another tenant's database, and warns of those that the account can merely get into.
    async fn check_owners(
        &self,
        user: &str,
        claimed: &[String],
        reachable: &BTreeSet<String>,
    ) -> Result<Vec<String>> {
        let mut registry = self.registry.lock().await;
        for database in claimed {
            registry.check_database_is_free(database).await?;
        }
        let mut warnings = Vec::new();
        for database in reachable {
            if let Some(owner) = registry.store.owner_of(database).await? {
                warnings.push(format!(
                    "the grants of `{user}` also let it into `{database}`, which belongs to tenant `{owner}`"
                ));
            }
        }
        Ok(warnings)
    }

    pub(super) async fn verify_adopted_password(&self, user: &str, password: &SecretString) -> Result<()> {
        match log_in(&*self.server.lock().await, user, password).await {
            Err(ControlError::Invalid(problem)) => Err(ControlError::Invalid(format!(
                "{problem}. fairgate never changes an adopted account: set its password on the server first"
            ))),
            result => result.map(drop),
        }
    }
}

/// Logs in, and learns which of the user's accounts the server chose for the gateway's address.
async fn log_in(server: &Server, user: &str, password: &SecretString) -> Result<(Session, AccountName)> {
    let refused = |why: &str| {
        ControlError::Invalid(format!(
            "cannot log in as `{user}`: {why}; check the password, and that the account's host covers the gateway"
        ))
    };
    let mut session = match server.log_in(&Account::new(user.into(), password.clone())).await {
        Err(ControlError::Backend { code: Some(code), message }) if ACCESS_DENIED.contains(&code) => {
            return Err(refused(&message));
        }
        session => session?,
    };
    match session.text("SELECT CURRENT_USER()").await?.rsplit_once('@') {
        Some((actual, host)) if actual == user => {
            Ok((session, AccountName { user: user.into(), host: host.into() }))
        }
        Some((actual, host)) => Err(refused(&format!("the server took it for '{actual}'@'{host}'"))),
        None => Err(refused("the server took it for another account")),
    }
}

/// Tenants are separated by the server's grants alone, so those must stop at databases of their own.
fn check_is_confined(user: &str, grants: &Grants, visible: &[String]) -> Result<()> {
    let system = grants.databases(visible).into_iter().find(|database| names::is_system_database(database));
    let problem = if !grants.global.is_empty() {
        let privileges: Vec<_> = grants.global.iter().map(String::as_str).collect();
        format!("has global privileges ({}), itself or through a role", privileges.join(", "))
    } else if let Some(database) = system {
        format!("has privileges on the server's own database `{database}`")
    } else if grants.by_unix_user {
        "logs in by Unix user, which proves nothing about a client of the gateway".into()
    } else {
        return Ok(());
    };
    Err(ControlError::Invalid(format!(
        "account `{user}` {problem}, so it cannot be kept apart from other tenants; \
         revoke that, or make a new account with `fairgate tenant create --reuse-database`"
    )))
}
