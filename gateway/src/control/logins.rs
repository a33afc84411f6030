//! A created tenant's further logins. Each has a backend account of its own, so the server's grants decide
//! what it may do.

use secrecy::{ExposeSecret, SecretString};
use tracing::info;

use super::command::Command;
use super::error::{ControlError, Result};
use super::names;
use super::plane::Control;
use super::provision::open_account;
use super::record::{AccountName, Leftover, LoginRecord};
use super::registry::Entry;
use super::secret::Credentials;
use crate::tenant::LoginId;

const MAX_LOGINS: usize = 100;

impl Control {
    pub async fn add_login(
        &self,
        tenant: &str,
        name: String,
        password: SecretString,
        read_only: bool,
    ) -> Result<Entry> {
        names::check_tenant(&name)?;
        names::check_password(password.expose_secret())?;
        if self.gateway.settings.load().pass_through.contains(&name) {
            return Err(ControlError::Conflict(format!(
                "`{name}` is in mysql.pass_through; choose another name"
            )));
        }
        let server = self.server.lock().await;
        let record = self.created_tenant(tenant).await?.record;
        self.registry.lock().await.check_login_is_free(&name)?;
        if record.logins.len() >= MAX_LOGINS {
            return Err(ControlError::Conflict(format!(
                "tenant `{tenant}` has {MAX_LOGINS} logins; remove some"
            )));
        }
        let mut admin = server.admin().await?;
        admin.check_can_manage_accounts().await?;
        let account =
            AccountName { user: names::backend_user(&name), host: admin.host_for_new_accounts().await? };
        let leftover = Leftover { account: account.clone(), database: None };
        self.commit(&mut *self.registry.lock().await, &[Command::AddLeftover(leftover)]).await?;

        let result = async {
            let credentials = Credentials::for_new_account(&password);
            open_account(&server, &mut admin, &account, &credentials, &record.databases, read_only).await?;
            let mut registry = self.registry.lock().await;
            registry.check_login_is_free(&name)?;
            let id = registry.store.next_id().await?;
            let secrets = registry.key.seal(LoginId(id), &credentials);
            info!(tenant, login = name, read_only, "adding login");
            let login =
                LoginRecord { id, name, host: "%".into(), account, secrets, read_only, suspended: None };
            self.commit(&mut registry, &[Command::SetLogin { tenant: record.id, login }]).await?;
            registry.entry(tenant).cloned()
        }
        .await;
        self.sweep_with(&mut admin).await;
        result
    }

    /// Closes the login's connections. If the server is down, its account goes with the next sweep.
    pub async fn remove_login(&self, tenant: &str, name: &str) -> Result<Entry> {
        let server = self.server.lock().await;
        let record = self.created_tenant(tenant).await?.record;
        if name == tenant {
            return Err(ControlError::Invalid(
                "a tenant's first login goes only with `fairgate tenant drop`".into(),
            ));
        }
        let login = record.logins.iter().find(|login| login.name == name).ok_or_else(|| {
            ControlError::Missing(format!(
                "tenant `{tenant}` has no login `{name}`; see `fairgate tenant login list`"
            ))
        })?;
        let commands = [
            Command::RemoveLogin { tenant: record.id, login: login.id },
            Command::AddLeftover(Leftover { account: login.account.clone(), database: None }),
        ];
        self.commit(&mut *self.registry.lock().await, &commands).await?;
        info!(tenant, login = name, "removed login");
        if let Ok(mut admin) = server.admin().await {
            self.sweep_with(&mut admin).await;
        }
        self.tenant(tenant).await
    }

    async fn created_tenant(&self, name: &str) -> Result<Entry> {
        let entry = self.tenant(name).await?;
        if entry.record.adopted {
            return Err(ControlError::Invalid(format!(
                "the logins of the adopted tenant `{name}` are the server's accounts; make or drop one there, \
                 and group it with `fairgate tenant adopt --all --map`"
            )));
        }
        Ok(entry)
    }
}
