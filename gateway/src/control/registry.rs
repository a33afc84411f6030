//! The control database with its contents in memory, decrypted and with plans resolved.
//!
//! A command rebuilds only the tenant that it changed. A snapshot still copies one pointer for each
//! tenant, which takes about a millisecond for 10,000.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use fairgate_config::Plans;
use secrecy::ExposeSecret;

use super::command::Command;
use super::error::{ControlError, Result};
use super::record::{Grouping, Pause, TenantRecord};
use super::secret::MasterKey;
use super::store::Store;
use crate::tenant::{Account, Directory, HostPattern, Login, LoginId, Mirror, Rule, Tenant, TenantId};

/// After a change to more tenants than this, reading them all at once is quicker.
const MAX_SINGLE_READS: usize = 64;

/// One tenant, as stored and as the data plane sees it.
#[derive(Clone)]
pub struct Entry {
    pub record: Arc<TenantRecord>,
    pub tenant: Arc<Tenant>,
    /// In the order of the record's.
    pub logins: Vec<Arc<Login>>,
    /// When the first of the tenant's rules expires.
    next_expiry: Option<SystemTime>,
}

pub struct Registry {
    pub(super) store: Store,
    pub(super) key: MasterKey,
    pub(super) grouping: Option<Grouping>,
    /// The one in force.
    pub(super) pause: Option<Pause>,
    /// No rule expires before this.
    next_expiry: Option<SystemTime>,
    plans: Plans,
    entries: BTreeMap<String, Entry>,
    directory: Directory,
}

impl Registry {
    pub async fn open(database: &Path, key: &Path, plans: Plans) -> anyhow::Result<Self> {
        let key = MasterKey::load(key, !database.try_exists()?)?;
        let mut store = Store::open(database).await?;
        let grouping = store.grouping().await?;
        let pause = store.pause().await?.filter(|pause| SystemTime::now() < pause.until);
        let mut registry = Self {
            store,
            key,
            grouping,
            pause,
            next_expiry: None,
            plans,
            entries: BTreeMap::new(),
            directory: Directory::default(),
        };
        registry.check_grouping(&registry.plans)?;
        for record in registry.store.tenants(None).await? {
            registry.insert(registry.resolve(record.into(), &registry.plans)?);
        }
        Ok(registry)
    }

    /// In the order of their names.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }

    pub(super) fn entry(&self, name: &str) -> Result<&Entry> {
        self.entries.get(name).ok_or_else(|| ControlError::NoSuchTenant(name.into()))
    }

    pub(super) fn entry_of(&self, id: TenantId) -> Option<&Entry> {
        self.entries.get(&self.directory.tenants.get(&id)?.name)
    }

    pub(super) fn plans(&self) -> &Plans {
        &self.plans
    }

    pub(super) fn snapshot(&self) -> Arc<Directory> {
        let enforcement_off_until = self.pause.as_ref().map(|pause| pause.until);
        Arc::new(Directory { enforcement_off_until, ..self.directory.clone() })
    }

    pub(super) fn check_plan(&self, plan: &str) -> Result<()> {
        if self.plans.get(plan).is_some() {
            return Ok(());
        }
        let names: Vec<_> = self.plans.iter().map(|(name, _)| name).collect();
        Err(ControlError::Invalid(format!(
            "there is no plan `{plan}`; choose one of {}, or add it to the configuration file and send SIGHUP",
            names.join(", ")
        )))
    }

    pub(super) fn check_name_is_free(&self, name: &str) -> Result<()> {
        if self.entries.contains_key(name) {
            return Err(ControlError::Conflict(format!(
                "tenant `{name}` already exists; change it with `fairgate tenant set`, or choose another name"
            )));
        }
        self.check_login_is_free(name)
    }

    pub(super) fn has_login(&self, name: &str) -> bool {
        self.directory.logins.contains_key(name)
    }

    pub(super) fn check_login_is_free(&self, name: &str) -> Result<()> {
        let login = self.directory.logins.get(name).and_then(|logins| logins.first());
        login.and_then(|login| self.directory.tenants.get(&login.tenant)).map_or(Ok(()), |tenant| {
            Err(ControlError::Conflict(format!("`{name}` is already a login of tenant `{}`", tenant.name)))
        })
    }

    fn check_grouping(&self, plans: &Plans) -> Result<()> {
        match &self.grouping {
            Some(Grouping { plan, .. }) if plans.get(plan).is_none() => Err(ControlError::Conflict(format!(
                "new accounts are adopted onto plan `{plan}`, which the configuration lacks; \
                 keep [plans.{plan}] until `fairgate tenant adopt --all` has named another"
            ))),
            _ => Ok(()),
        }
    }

    pub(super) async fn check_database_is_free(&mut self, database: &str) -> Result<()> {
        match self.store.owner_of(database).await? {
            Some(owner) => Err(ControlError::Conflict(format!(
                "database `{database}` belongs to tenant `{owner}`; choose another with --database"
            ))),
            None => Ok(()),
        }
    }

    pub(super) async fn apply(&mut self, commands: &[Command]) -> Result<()> {
        self.store.apply(commands).await?;
        if commands.iter().any(|command| matches!(command, Command::SetGrouping(_))) {
            self.grouping = self.store.grouping().await?;
        }
        for command in commands {
            if let Command::SetPause(pause) = command {
                self.set_pause(pause.clone())?;
            }
        }
        let ids: BTreeSet<u64> = commands.iter().filter_map(Command::tenant).collect();
        let reads =
            if ids.len() > MAX_SINGLE_READS { vec![None] } else { ids.iter().copied().map(Some).collect() };
        let mut records = BTreeMap::new();
        for only in reads {
            records.extend(self.store.tenants(only).await?.into_iter().map(|record| (record.id, record)));
        }
        for id in ids {
            let record = records.remove(&id);
            let entry = record.map(|record| self.resolve(record.into(), &self.plans)).transpose()?;
            self.remove(TenantId(id));
            if let Some(entry) = entry {
                self.insert(entry);
            }
        }
        Ok(())
    }

    /// Changes nothing if a tenant's plan is missing from `plans`.
    pub(super) fn set_plans(&mut self, plans: Plans) -> Result<()> {
        self.check_grouping(&plans)?;
        let has_changed = |entry: &Entry| plans.get(&entry.record.plan) != self.plans.get(&entry.record.plan);
        self.replace(self.resolved(&plans, has_changed)?);
        self.plans = plans;
        Ok(())
    }

    fn set_pause(&mut self, pause: Option<Pause>) -> Result<()> {
        self.pause = pause;
        self.resolve_again(|_| true)
    }

    /// Ends the pause and the rules whose time has come. Returns whether a new snapshot is due.
    pub(super) fn expire(&mut self, now: SystemTime) -> Result<bool> {
        let is_due = |time: Option<SystemTime>| time.is_some_and(|time| time <= now);
        if is_due(self.pause.as_ref().map(|pause| pause.until)) {
            self.set_pause(None)?;
        } else if is_due(self.next_expiry) {
            self.resolve_again(|entry| is_due(entry.next_expiry))?;
            self.next_expiry = self.entries().filter_map(|entry| entry.next_expiry).min();
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn resolve_again(&mut self, is_outdated: impl Fn(&Entry) -> bool) -> Result<()> {
        let changed = self.resolved(&self.plans, is_outdated)?;
        self.replace(changed);
        Ok(())
    }

    fn resolved(&self, plans: &Plans, is_outdated: impl Fn(&Entry) -> bool) -> Result<Vec<Entry>> {
        let outdated = self.entries().filter(|entry| is_outdated(entry));
        outdated.map(|entry| self.resolve(entry.record.clone(), plans)).collect()
    }

    fn replace(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            self.remove(entry.tenant.id);
            self.insert(entry);
        }
    }

    fn resolve(&self, record: Arc<TenantRecord>, plans: &Plans) -> Result<Entry> {
        let TenantRecord { name, plan, .. } = &*record;
        let limits = plans.get(plan).ok_or_else(|| {
            ControlError::Conflict(format!(
                "tenant `{name}` is on plan `{plan}`, which the configuration lacks; \
                 keep [plans.{plan}] until its tenants are on other plans"
            ))
        })?;
        let rule = |allow| if allow { Rule::Allow } else { Rule::Deny };
        let (limits, is_paused, now) =
            (limits.with(&record.overrides), self.pause.is_some(), SystemTime::now());
        let rules = record.rules.iter().filter(|(_, rule)| rule.is_active(now));
        let next_expiry = rules.clone().filter_map(|(_, rule)| rule.until).min();
        let tenant = Arc::new(Tenant {
            id: TenantId(record.id),
            store_id: record.store_id(),
            name: name.clone(),
            plan: plan.clone(),
            limits: if is_paused { limits.observing() } else { limits },
            databases: record.databases.clone(),
            ban: record.ban.clone().filter(|ban| !(is_paused && ban.automatic)).map(Into::into),
            rules: rules.map(|(fingerprint, record)| (*fingerprint, rule(record.allow))).collect(),
        });

        let before = self.entries.get(name);
        let logins = record.logins.iter().map(|login| {
            let id = LoginId(login.id);
            let known = before.and_then(|before| {
                before.record.logins.iter().zip(&before.logins).find(|(known, _)| known.id == login.id)
            });
            if let Some((_, unchanged)) = known.filter(|(known, _)| *known == login) {
                return Ok(unchanged.clone());
            }
            let credentials = self.key.open(id, &login.secrets).ok_or_else(|| {
                ControlError::Internal(format!(
                    "master.key does not decrypt the password of `{name}`; \
                     restore the key that belongs to this control database"
                ))
            })?;
            let user = login.account.user.clone();
            let account = if credentials.account_password.expose_secret().is_empty() {
                let known = known.map(|(_, known)| (&known.account, &known.verifier));
                Account::mirrored(user, Mirror::new(login.account.host.clone(), &credentials.verifier, known))
            } else {
                Account::new(user, credentials.account_password)
            };
            Ok(Arc::new(Login {
                id,
                tenant: tenant.id,
                name: login.name.clone(),
                host: HostPattern(login.host.clone()),
                verifier: credentials.verifier,
                account,
                adopted: record.adopted,
                read_only: login.read_only,
                suspended: login.suspended.clone(),
            }))
        });
        Ok(Entry { logins: logins.collect::<Result<_>>()?, record, tenant, next_expiry })
    }

    fn insert(&mut self, entry: Entry) {
        self.next_expiry = self.next_expiry.into_iter().chain(entry.next_expiry).min();
        self.directory.tenants.insert(entry.tenant.id, entry.tenant.clone());
        for login in &entry.logins {
            let namesakes = self.directory.logins.entry(login.name.clone()).or_default();
            namesakes.push(login.clone());
            namesakes.sort_by_key(|login| login.host.precedence());
        }
        self.entries.insert(entry.record.name.clone(), entry);
    }

    fn remove(&mut self, id: TenantId) {
        let tenant = self.directory.tenants.remove(&id);
        let Some(entry) = tenant.and_then(|tenant| self.entries.remove(&tenant.name)) else { return };
        for login in &entry.logins {
            let namesakes = self.directory.logins.entry(login.name.clone()).or_default();
            namesakes.retain(|namesake| namesake.id != login.id);
            if namesakes.is_empty() {
                self.directory.logins.remove(&login.name);
            }
        }
    }
}
