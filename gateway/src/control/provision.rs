//! Creating and dropping tenants, which changes the shared server as well as the control database.
//!
//! The two share no transaction. So what is about to be made on the server is first noted as a
//! [`Leftover`], and storing the tenant removes the note. Whatever fails or crashes in between, a sweep
//! removes what the note names. A sweep never removes a database that holds anything.

use fairgate_config::Plans;
use secrecy::{ExposeSecret, SecretString};
use tracing::{info, warn};

use super::command::Command;
use super::error::{ControlError, Result};
use super::names;
use super::plane::{Control, Provisioned};
use super::record::{AccountName, Leftover};
use super::registry::Entry;
use super::secret::{Credentials, random_text};
use super::server::{Server, Session};
use crate::tenant::{Account, Verifier};

pub struct NewTenant {
    pub name: String,
    /// The tenant's name by default.
    pub database: Option<String>,
    pub plan: Option<String>,
    pub password: SecretString,
    /// Accepts a database that exists, if no tenant owns it.
    pub reuse_database: bool,
}

impl Control {
    pub async fn create(&self, new: NewTenant) -> Result<Entry> {
        let NewTenant { name, password, reuse_database, .. } = new;
        let database = new.database.unwrap_or_else(|| name.clone());
        let plan = new.plan.unwrap_or_else(|| Plans::DEFAULT.into());
        names::check_tenant(&name)?;
        names::check_database(&database)?;
        names::check_password(password.expose_secret())?;

        let server = self.server.lock().await;
        let former_account = {
            let mut registry = self.registry.lock().await;
            registry.check_plan(&plan)?;
            registry.check_name_is_free(&name)?;
            registry.check_database_is_free(&database).await?;
            registry.store.former_account(&database).await?
        };
        let mut admin = server.admin().await?;
        admin.check_can_manage_accounts().await?;
        self.sweep_with(&mut admin).await;
        let exists = admin.database_exists(&database).await?;
        if exists && !reuse_database {
            return Err(ControlError::Conflict(format!(
                "database `{database}` already exists on the server; choose another with --database, give it to \
                 the new tenant with --reuse-database, or take on its account with `fairgate tenant adopt`"
            )));
        }
        self.check_no_tenant_reaches(&mut admin, &database).await?;

        let account = match former_account.filter(|_| exists) {
            Some(account) => account,
            None => AccountName { user: account_user(&name), host: admin.host_for_new_accounts().await? },
        };
        let leftover = Leftover { account: account.clone(), database: (!exists).then(|| database.clone()) };
        self.commit(&mut *self.registry.lock().await, &[Command::AddLeftover(leftover)]).await?;

        let credentials = Credentials {
            verifier: Verifier::of(password.expose_secret().as_bytes()),
            // The suffix satisfies servers that demand every class of character.
            account_password: format!("{}-aZ7", random_text(28)).into(),
        };
        let tenant =
            Provisioned { name, plan, adopted: false, databases: vec![database], account, credentials };
        let result = match provision(&server, &mut admin, &tenant, !exists).await {
            Ok(()) => self.add(tenant).await,
            Err(error) => Err(error),
        };
        match &result {
            Ok(entry) => info!(tenant = entry.record.name, plan = entry.record.plan, "created tenant"),
            Err(_) => self.sweep_with(&mut admin).await,
        }
        result
    }

    /// Refuses a database that an old wildcard or public grant would open to other tenants.
    async fn check_no_tenant_reaches(&self, admin: &mut Session, database: &str) -> Result<()> {
        let grantees = admin.grantees_of(database).await?;
        let registry = self.registry.lock().await;
        let who = grantees.iter().find_map(|user| match user.as_str() {
            "" | "PUBLIC" => Some("every account".into()),
            _ => registry
                .entry(user)
                .is_ok_and(|entry| entry.record.adopted)
                .then(|| format!("tenant `{user}`")),
        });
        who.map_or(Ok(()), |who| {
            Err(ControlError::Conflict(format!(
                "a grant on the server lets {who} into a database called `{database}`; \
                 revoke it, or choose another name with --database"
            )))
        })
    }

    /// Returns the tenant's databases. An adopted tenant's account stays on the server in any case.
    pub async fn drop_tenant(&self, name: &str, drop_data: bool) -> Result<Vec<String>> {
        let server = self.server.lock().await;
        let record = self.tenant(name).await?.record;
        // Dropping data needs the server, so find out first. Without that, the account can go later.
        let admin = match server.admin().await {
            Err(error) if drop_data => return Err(error),
            admin => admin.ok(),
        };
        let remove = Command::RemoveTenant { tenant: record.id, keep_data: !drop_data };
        self.commit(&mut *self.registry.lock().await, &[remove]).await?;
        info!(tenant = name, drop_data, "dropped tenant");

        let Some(mut admin) = admin else { return Ok(record.databases.clone()) };
        let result = async {
            if drop_data {
                for login in record.logins.iter().filter(|_| !record.adopted) {
                    // An open transaction would make DROP DATABASE wait.
                    admin.disconnect(&login.account).await?;
                }
                for database in &record.databases {
                    admin.drop_database(database).await?;
                }
            }
            Ok(record.databases.clone())
        }
        .await;
        self.sweep_with(&mut admin).await;
        result.map_err(|error: ControlError| {
            let databases = record.databases.join(", ");
            error.during(format!("tenant `{name}` is gone, but drop its data ({databases}) by hand"))
        })
    }

    /// Whether `database` was kept when its tenant was dropped.
    pub async fn has_kept(&self, database: &str) -> Result<bool> {
        Ok(self.registry.lock().await.store.former_account(database).await?.is_some())
    }

    /// Removes what earlier failures left on the server.
    pub async fn sweep(&self) -> Result<()> {
        let server = self.server.lock().await;
        self.sweep_with(&mut server.admin().await?).await;
        Ok(())
    }

    /// What cannot be removed stays noted for the next sweep, and holds nothing else up.
    async fn sweep_with(&self, admin: &mut Session) {
        let leftovers = self.registry.lock().await.store.leftovers().await;
        for leftover in
            leftovers.inspect_err(|error| warn!(%error, "cannot list leftovers")).unwrap_or_default()
        {
            if let Err(error) = self.remove_leftover(admin, &leftover).await {
                warn!(account = leftover.account.user, %error, "cannot remove an unused account yet");
            }
        }
    }

    async fn remove_leftover(&self, admin: &mut Session, leftover: &Leftover) -> Result<()> {
        if let Some(database) = &leftover.database {
            let owner = self.registry.lock().await.store.owner_of(database).await?;
            if owner.is_none() && admin.database_exists(database).await? && admin.is_empty(database).await? {
                admin.drop_database(database).await?;
            }
        }
        admin.drop_account(&leftover.account).await?;
        let done = Command::RemoveLeftover { user: leftover.account.user.clone() };
        self.commit(&mut *self.registry.lock().await, &[done]).await
    }
}

async fn provision(
    server: &Server,
    admin: &mut Session,
    tenant: &Provisioned,
    new_database: bool,
) -> Result<()> {
    let (database, password) = (&tenant.databases[0], &tenant.credentials.account_password);
    if new_database {
        admin.create_database(database).await?;
    }
    admin.create_account(&tenant.account, password).await?;
    admin.grant_database(&tenant.account, database).await?;
    // Better to fail here than at the application's first statement.
    let account = Account { user: tenant.account.user.clone(), password: password.clone() };
    let session = server.log_in(&account).await;
    session.map_err(|error| error.during("the new account does not work"))?.use_database(database).await
}

/// Recognisable in a process list, and within MySQL's 32 characters.
fn account_user(tenant: &str) -> String {
    format!("fg_{tenant:.18}_{}", random_text(10).to_ascii_lowercase())
}
