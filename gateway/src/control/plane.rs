//! The control plane's handle, and the operations that need nothing but the control database.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fairgate_config::{LimitOverrides, Limits, MAX_DURATION, Plans};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};
use tokio::sync::{Mutex, mpsc};
use tracing::{error, info};

use super::command::Command;
use super::error::{ControlError, Result};
use super::follow::Follower;
use super::names;
use super::record::{AccountName, BanRecord, LoginRecord, RuleRecord, TenantRecord};
use super::registry::{Entry, Registry};
use super::secret::Credentials;
use super::server::Server;
use crate::admission::budget::banned;
use crate::gateway::Gateway;
use crate::history::Kind;
use crate::tenant::{Ban, LoginId, Rule, TenantId, Verifier};

const MAX_RULES: usize = 10_000;
const BANS_PER_COMMIT: usize = 256;

pub struct Control {
    pub(super) registry: Mutex<Registry>,
    /// Locked before `registry`, and for a whole operation, so that a name found free stays free.
    pub(super) server: Mutex<Server>,
    /// For what must not wait behind a long operation.
    pub(super) unlocked_server: Server,
    pub(super) follower: Mutex<Follower>,
    pub(super) gateway: Arc<Gateway>,
}

#[derive(Default)]
pub struct TenantChange {
    /// Whose password it sets, if not that of the login with the tenant's name.
    pub login: Option<String>,
    pub plan: Option<String>,
    pub password: Option<SecretString>,
    /// A null removes an override.
    pub limits: Map<String, Value>,
}

/// A tenant whose account and databases are ready on the server.
pub(super) struct Provisioned {
    pub name: String,
    pub plan: String,
    pub adopted: bool,
    pub databases: Vec<String>,
    pub fixed_databases: bool,
    pub account: AccountName,
    pub credentials: Credentials,
}

impl Control {
    pub fn new(registry: Registry, server: Server, gateway: Arc<Gateway>) -> Self {
        gateway.set_directory(registry.snapshot());
        Self {
            registry: Mutex::new(registry),
            unlocked_server: server.clone(),
            follower: Mutex::default(),
            server: Mutex::new(server),
            gateway,
        }
    }

    /// Waits for the operations under way, and holds up all others until the result is dropped.
    pub async fn freeze(&self) -> impl Sized {
        (self.server.lock().await, self.registry.lock().await)
    }

    pub async fn tenants(&self) -> Vec<Entry> {
        self.registry.lock().await.entries().cloned().collect()
    }

    pub async fn tenant(&self, name: &str) -> Result<Entry> {
        self.registry.lock().await.entry(name).cloned()
    }

    pub async fn plans(&self) -> Plans {
        self.registry.lock().await.plans().clone()
    }

    /// Fails, changing nothing, if a plan in use is missing.
    pub async fn set_plans(&self, plans: Plans) -> Result<()> {
        let mut registry = self.registry.lock().await;
        registry.set_plans(plans)?;
        self.gateway.set_directory(registry.snapshot());
        Ok(())
    }

    /// Makes all of the change or none of it.
    pub async fn change(&self, name: &str, change: TenantChange) -> Result<Entry> {
        let sets_password = change.password.is_some();
        let new_secrets = match change.password {
            Some(password) => {
                Some(self.new_secrets(name, change.login.as_deref().unwrap_or(name), password).await?)
            }
            None if change.login.is_some() => {
                return Err(ControlError::Invalid("login: needs a password".into()));
            }
            None => None,
        };
        let entry = self
            .update(name, |registry, record| {
                let (plan, overrides) = changed(registry, record, change.plan, &change.limits)?;
                let limits = Command::SetLimits { tenant: record.id, plan, overrides: overrides.into() };
                Ok([limits].into_iter().chain(new_secrets).collect())
            })
            .await?;
        if sets_password && entry.record.adopted {
            self.catch_up().await;
        }
        info!(tenant = name, plan = entry.record.plan, "changed tenant");
        Ok(entry)
    }

    /// The tenant's limits as they are set, and as they would be after a change. A pause counts for neither.
    pub async fn propose(
        &self,
        name: &str,
        plan: Option<String>,
        limits: &Map<String, Value>,
    ) -> Result<[Limits; 2]> {
        let registry = self.registry.lock().await;
        let record = &registry.entry(name)?.record;
        let (plan, overrides) = changed(&registry, record, plan, limits)?;
        let resolved =
            |(plan, overrides)| registry.plans().get(plan).cloned().unwrap_or_default().with(overrides);
        Ok([(&*record.plan, &record.overrides), (&plan, &overrides)].map(resolved))
    }

    /// An adopted account's password is the server's to set, so there the new one has to work already.
    async fn new_secrets(&self, name: &str, user: &str, password: SecretString) -> Result<Command> {
        names::check_password(password.expose_secret())?;
        let entry = self.tenant(name).await?;
        let login = entry.logins.iter().find(|login| login.name == user).ok_or_else(|| {
            let remedy = match entry.record.adopted {
                true => "set its accounts' passwords on the server",
                false => "see `fairgate tenant login list`",
            };
            ControlError::Invalid(format!("tenant `{name}` has no login `{user}`; {remedy}"))
        })?;
        let verifier = Verifier::of(password.expose_secret().as_bytes());
        let account_password = if entry.record.adopted {
            self.verify_adopted_password(user, &password).await?;
            password
        } else {
            login.account.password.clone()
        };
        let secrets =
            self.registry.lock().await.key.seal(login.id, &Credentials { verifier, account_password });
        Ok(Command::SetSecrets { tenant: entry.record.id, login: login.id.0, secrets })
    }

    /// With no `duration`, the ban lasts until it is lifted.
    pub async fn ban(&self, name: &str, duration: Option<Duration>, reason: Option<String>) -> Result<Entry> {
        let reason = reason.unwrap_or_else(|| "banned by the administrator".into());
        names::check_reason(&reason)?;
        let since = SystemTime::now();
        let until = end_of(since, duration, "a ban", "lifted")?;
        let ban = BanRecord { reason, since, until, automatic: false };
        let told = banned(&ban.clone().into());
        let entry = self.update(name, |_, record| Ok(vec![Command::Ban { tenant: record.id, ban }])).await?;
        if let Some(budget) = self.gateway.budget(entry.tenant.id) {
            budget.record(Kind::Banned, &told, None);
        }
        info!(tenant = name, "banned tenant");
        Ok(entry)
    }

    /// Also returns whether there was a ban to lift.
    pub async fn unban(&self, name: &str) -> Result<(Entry, bool)> {
        let ban = self.tenant(name).await?.record.ban.clone().map(Ban::from);
        let was_banned = ban.is_some_and(|ban| ban.is_active(SystemTime::now()));
        let entry = self.update(name, |_, record| Ok(vec![Command::Unban { tenant: record.id }])).await?;
        info!(tenant = name, was_banned, "unbanned tenant");
        Ok((entry, was_banned))
    }

    /// `None` forgets the rule. With no `duration`, a rule lasts until then.
    pub async fn set_rule(
        &self,
        name: &str,
        fingerprint: u64,
        rule: Option<Rule>,
        duration: Option<Duration>,
    ) -> Result<Entry> {
        let now = SystemTime::now();
        let until = end_of(now, duration, "a rule", "forgotten")?;
        let entry = self
            .update(name, |_, record| {
                let set = |fingerprint, rule| Command::SetRule { tenant: record.id, fingerprint, rule };
                let expired = record.rules.iter().filter(|(_, rule)| !rule.is_active(now));
                let mut commands: Vec<_> = expired.map(|(fingerprint, _)| set(*fingerprint, None)).collect();
                let exists = record.rules.get(&fingerprint).is_some_and(|rule| rule.is_active(now));
                if rule.is_some() && !exists && record.rules.len() - commands.len() >= MAX_RULES {
                    return Err(ControlError::Conflict(format!(
                        "tenant `{name}` has {MAX_RULES} rules; remove some with `fairgate tenant forget`"
                    )));
                }
                if rule.is_none() && !exists {
                    return Err(ControlError::Missing(format!(
                        "tenant `{name}` has no rule for {fingerprint:016x}; `fairgate tenant show` lists its rules"
                    )));
                }
                commands.push(set(fingerprint, rule.map(|rule| RuleRecord { allow: rule == Rule::Allow, until })));
                Ok(commands)
            })
            .await?;
        info!(tenant = name, fingerprint = format!("{fingerprint:016x}"), ?rule, ?duration, "set rule");
        Ok(entry)
    }

    /// Stores the data plane's bans: all that it sends before `stopped` resolves.
    pub async fn store_bans(
        &self,
        bans: &mut mpsc::UnboundedReceiver<(TenantId, Ban)>,
        stopped: impl Future,
    ) {
        let mut stopped = std::pin::pin!(stopped);
        let mut batch = Vec::new();
        loop {
            tokio::select! {
                biased;
                1.. = bans.recv_many(&mut batch, BANS_PER_COMMIT) => {}
                _ = &mut stopped => return,
            }
            let commands: Vec<_> = batch
                .drain(..)
                .map(|(tenant, ban)| Command::Ban { tenant: tenant.0, ban: ban.into() })
                .collect();
            if let Err(error) = self.commit(&mut *self.registry.lock().await, &commands).await {
                error!(%error, "cannot store a ban, so it will not outlive a restart");
            }
        }
    }

    pub(super) async fn add(&self, tenant: Provisioned) -> Result<Entry> {
        let Provisioned { name, plan, adopted, databases, fixed_databases, account, credentials } = tenant;
        let mut registry = self.registry.lock().await;
        // A reload may have removed the plan while the server was at work.
        registry.check_plan(&plan)?;
        // And one of the server's new accounts may have taken the name.
        registry.check_name_is_free(&name)?;
        for database in &databases {
            registry.check_database_is_free(database).await?;
        }
        let id = registry.store.next_id().await?;
        let login = LoginRecord {
            id,
            name: name.clone(),
            host: if adopted { account.host.clone() } else { "%".into() },
            account,
            secrets: registry.key.seal(LoginId(id), &credentials),
            read_only: false,
            suspended: None,
        };
        let record = TenantRecord {
            adopted,
            fixed_databases,
            ..TenantRecord::new(id, name.clone(), plan, databases, vec![login])
        };
        self.commit(&mut registry, &[Command::AddTenant(record.into())]).await?;
        registry.entry(&name).cloned()
    }

    async fn update(
        &self,
        name: &str,
        commands: impl FnOnce(&Registry, &TenantRecord) -> Result<Vec<Command>>,
    ) -> Result<Entry> {
        let mut registry = self.registry.lock().await;
        let commands = commands(&registry, &registry.entry(name)?.record)?;
        self.commit(&mut registry, &commands).await?;
        registry.entry(name).cloned()
    }

    /// Publishes while the registry is locked, so that snapshots reach the data plane in order.
    pub(super) async fn commit(&self, registry: &mut Registry, commands: &[Command]) -> Result<()> {
        registry.apply(commands).await?;
        if commands
            .iter()
            .any(|command| command.tenant().is_some() || matches!(command, Command::SetPause(_)))
        {
            self.gateway.set_directory(registry.snapshot());
        }
        Ok(())
    }
}

fn changed(
    registry: &Registry,
    record: &TenantRecord,
    plan: Option<String>,
    limits: &Map<String, Value>,
) -> Result<(String, LimitOverrides)> {
    let plan = plan.unwrap_or_else(|| record.plan.clone());
    registry.check_plan(&plan)?;
    Ok((plan, record.overrides.patched(limits).map_err(|error| ControlError::Invalid(error.to_string()))?))
}

fn end_of(
    start: SystemTime,
    duration: Option<Duration>,
    what: &str,
    undone: &str,
) -> Result<Option<SystemTime>> {
    if duration.is_some_and(|duration| duration.is_zero() || duration > MAX_DURATION) {
        return Err(ControlError::Invalid(format!(
            "{what} lasts more than 0s and at most 365 days; with no duration it lasts until it is {undone}"
        )));
    }
    Ok(duration.map(|duration| start + duration))
}
