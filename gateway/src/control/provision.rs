//! Creating and dropping tenants, which changes the shared server as well as the control database.
//!
//! The two share no transaction. So what is about to be made on the server is first noted as a
//! [`Leftover`], and storing the tenant removes the note. Whatever fails or crashes in between, a sweep
//! removes what the note names. A sweep never removes a database that holds anything.

use std::collections::BTreeMap;
use std::time::SystemTime;

use fairgate_config::Plans;
use secrecy::{ExposeSecret, SecretString};
use tracing::{info, warn};

use super::command::Command;
use super::error::{ControlError, Result};
use super::names;
use super::plane::{Control, Provisioned};
use super::record::{AccountName, KeptKv, Leftover, TenantRecord};
use super::registry::Entry;
use super::secret::Credentials;
use super::server::{Server, Session};
use crate::tenant::Account;

pub struct NewTenant {
    pub name: String,
    /// The tenant's name by default.
    pub database: Option<String>,
    pub plan: Option<String>,
    pub password: SecretString,
    /// Accepts a database that exists, if no tenant owns it.
    pub reuse_database: bool,
}

pub struct Dropped {
    pub databases: Vec<String>,
    /// Those that were to be dropped and stay, with the reason.
    pub kept: BTreeMap<String, String>,
    /// The id of its key-value data, if it had any.
    pub kv_id: Option<u64>,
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
            None => {
                AccountName { user: names::backend_user(&name), host: admin.host_for_new_accounts().await? }
            }
        };
        let leftover = Leftover { account: account.clone(), database: (!exists).then(|| database.clone()) };
        self.commit(&mut *self.registry.lock().await, &[Command::AddLeftover(leftover)]).await?;

        let credentials = Credentials::for_new_account(&password);
        let tenant = Provisioned {
            name,
            plan,
            adopted: false,
            databases: vec![database],
            fixed_databases: true,
            account,
            credentials,
        };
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
            _ => {
                let is_its = |entry: &&Entry| {
                    entry.record.adopted && entry.logins.iter().any(|login| login.name == *user)
                };
                registry.entries().find(is_its).map(|entry| format!("tenant `{}`", entry.record.name))
            }
        });
        who.map_or(Ok(()), |who| {
            Err(ControlError::Conflict(format!(
                "a grant on the server lets {who} into a database called `{database}`; \
                 revoke it, or choose another name with --database"
            )))
        })
    }

    /// An adopted tenant's account stays on the server in any case.
    pub async fn drop_tenant(&self, name: &str, drop_data: bool) -> Result<Dropped> {
        let server = self.server.lock().await;
        let record = self.tenant(name).await?.record;
        // Dropping data needs the server, so find out first. Without that, the account can go later.
        let admin = match server.admin().await {
            Err(error) if drop_data => return Err(error),
            admin => admin.ok(),
        };
        let kept = if drop_data { self.databases_to_spare(&record).await? } else { BTreeMap::new() };
        let databases = record.databases.iter().filter(|name| !kept.contains_key(*name)).cloned().collect();
        let remove = Command::RemoveTenant { tenant: record.id, keep_data: !drop_data || !kept.is_empty() };
        let id = record.store_id();
        let note =
            KeptKv { id, tenant: name.into(), dropped_at: SystemTime::now(), is_to_be_erased: drop_data };
        self.commit(&mut *self.registry.lock().await, &[remove, Command::AddKeptKv(note)]).await?;
        info!(tenant = name, drop_data, "dropped tenant");
        let dropped = Dropped {
            databases,
            kept,
            kv_id: self.stored_ids().is_ok_and(|ids| ids.contains(&id)).then_some(id),
        };
        if drop_data && let Err(error) = self.erase_kv(id).await {
            warn!(tenant = name, %error, "its key-value data will be erased later");
        }

        let Some(mut admin) = admin else { return Ok(dropped) };
        let result = async {
            if drop_data {
                for login in record.logins.iter().filter(|_| !record.adopted) {
                    // An open transaction would make DROP DATABASE wait.
                    admin.disconnect(&login.account).await?;
                }
                for database in &dropped.databases {
                    admin.drop_database(database).await?;
                }
            }
            Ok(())
        }
        .await;
        self.sweep_with(&mut admin).await;
        result.map_err(|error: ControlError| {
            let databases = dropped.databases.join(", ");
            error.during(format!("tenant `{name}` is gone, but drop its data ({databases}) by hand"))
        })?;
        Ok(dropped)
    }

    /// The tenant's databases that it could not drop itself, or that another tenant can get into.
    async fn databases_to_spare(&self, record: &TenantRecord) -> Result<BTreeMap<String, String>> {
        let mut others = self.tenants().await;
        others.retain(|other| other.record.id != record.id);
        let roster = match self.read_roster().await {
            // Created tenants have only the grants that fairgate gave them.
            Err(_) if !record.adopted && others.iter().all(|other| !other.record.adopted) => {
                return Ok(BTreeMap::new());
            }
            roster => roster?,
        };
        let reach = |record: &TenantRecord| -> Vec<(String, bool)> {
            record.logins.iter().flat_map(|login| roster.all_databases_of(&login.account.user)).collect()
        };
        let own = reach(record);
        let not_own =
            record.databases.iter().filter(|name| record.adopted && !own.contains(&((*name).clone(), true)));
        let mut spared: BTreeMap<_, _> =
            not_own.map(|name| (name.clone(), "the tenant had no right to drop it".to_owned())).collect();
        for other in &others {
            for (name, _) in
                reach(&other.record).into_iter().filter(|(name, _)| record.databases.contains(name))
            {
                spared.insert(name, format!("tenant `{}` uses it", other.record.name));
            }
        }
        Ok(spared)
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
    pub(super) async fn sweep_with(&self, admin: &mut Session) {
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
    if new_database {
        admin.create_database(&tenant.databases[0]).await?;
    }
    open_account(server, admin, &tenant.account, &tenant.credentials, &tenant.databases, false).await
}

pub(super) async fn open_account(
    server: &Server,
    admin: &mut Session,
    account: &AccountName,
    Credentials { account_password: password, .. }: &Credentials,
    databases: &[String],
    read_only: bool,
) -> Result<()> {
    admin.create_account(account, password).await?;
    for database in databases {
        admin.grant_database(account, database, read_only).await?;
    }
    // Better to fail here than at the application's first statement.
    let session = server.log_in(&Account::new(account.user.clone(), password.clone())).await;
    session.map_err(|error| error.during("the new account does not work"))?.use_database(&databases[0]).await
}
