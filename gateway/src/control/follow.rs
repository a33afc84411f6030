//! Keeps up with the server's accounts, which a control panel may change at any time.
//!
//! Every second the server is asked for a checksum of its grant tables, and only a new one has them read.
//! Without SELECT on those tables nothing is followed, and adopted tenants keep the password that they were given.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use fairgate_scorer::Flavor;
use tracing::{debug, info, warn};

use super::command::Command;
use super::error::{ControlError, Result};
use super::names;
use super::plane::Control;
use super::reconcile::{Findings, Reconciler};
use super::record::Grouping;
use super::server::{GrantTables, Roster};
use crate::backend::BackendError;
use crate::mysql::passthrough::{Passage, Passages};
use crate::tenant::{LoginId, TenantId, Verifier};

const POLL: Duration = Duration::from_secs(1);

/// Locked before the registry, from reading the accounts until the result is stored.
#[derive(Default)]
pub(super) struct Follower {
    /// The checksum and `mysql.pass_through`, as last acted on.
    pub settled: Option<(u64, Vec<String>)>,
    /// A digest of each tenant's grants.
    grants: HashMap<TenantId, u64>,
    /// The stored hashes that were found to be of created logins' backend passwords.
    pub intact: HashMap<LoginId, Verifier>,
    has_warned: bool,
}

impl Control {
    /// Catches up with the server, and goes on doing so in the background.
    pub async fn follow_server(self: &Arc<Self>) {
        self.poll().await;
        let (poller, keeper) = (self.clone(), self.clone());
        tokio::spawn(async move { keeper.store_passwords().await });
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(POLL).await;
                poller.poll().await;
            }
        });
    }

    /// Adopts every account that can be, and remembers `grouping` for those that come later.
    pub async fn adopt_all(&self, grouping: Grouping, dry_run: bool) -> Result<Findings> {
        grouping.mapping.values().try_for_each(|tenant| names::check_account(tenant))?;
        if grouping.separator.as_deref() == Some("") {
            return Err(ControlError::Invalid("a prefix ends at some text, such as `_`".into()));
        }
        // Keeps a `create` from taking a name meanwhile.
        let _server = self.server.lock().await;
        let mut follower = self.follower.lock().await;
        let roster = self.read_roster().await?;
        let mut registry = self.registry.lock().await;
        registry.check_plan(&grouping.plan)?;
        let (mut commands, findings) = Reconciler {
            next_id: registry.store.next_id().await?,
            registry: &registry,
            roster: &roster,
            grouping: Some(&grouping),
            ignored: &HashSet::new(),
            passed_through: &self.gateway.settings.load().pass_through,
        }
        .run();
        if !dry_run {
            commands.push(Command::SetGrouping(grouping));
            self.commit(&mut registry, &commands).await?;
            follower.settled = None;
            info!(
                tenants = findings.joined.len(),
                skipped = findings.skipped.len(),
                "adopted the server's accounts"
            );
        }
        Ok(findings)
    }

    /// Reads the accounts again now, changed or not.
    pub(super) async fn catch_up(&self) {
        self.follower.lock().await.settled = None;
        self.poll().await;
    }

    pub(super) async fn read_roster(&self) -> Result<Roster> {
        self.grant_tables().read().await.map_err(unreadable)
    }

    fn grant_tables(&self) -> GrantTables<'_> {
        let backend = &self.gateway.backend;
        GrantTables::new(&backend.watch, backend.facts.load().flavor == Flavor::MariaDb)
    }

    async fn poll(&self) {
        let mut follower = self.follower.lock().await;
        if !self.gateway.is_ready() {
            return;
        }
        match self.follow(&mut follower).await {
            Ok(()) => follower.has_warned = false,
            Err(error) if std::mem::replace(&mut follower.has_warned, true) => debug!(%error),
            Err(error) => warn!(%error, "changes to the server's accounts are not being followed"),
        }
    }

    async fn follow(&self, follower: &mut Follower) -> Result<()> {
        let listed = self.gateway.settings.load().pass_through.clone();
        let state = (self.grant_tables().checksum().await.map_err(unreadable)?, listed);
        if follower.settled.as_ref() == Some(&state) {
            return Ok(());
        }
        let roster = self.read_roster().await?;
        self.gateway.logins.passages.store(passages(&roster, &state.1).into());
        self.mirror(follower, &roster, &state.1).await?;
        if self.restore_backend_passwords(follower, &roster).await? {
            follower.settled = Some(state);
        }
        Ok(())
    }

    async fn mirror(
        &self,
        follower: &mut Follower,
        roster: &Roster,
        passed_through: &[String],
    ) -> Result<()> {
        let mut registry = self.registry.lock().await;
        let (grouping, ignored) = (registry.grouping.clone(), registry.store.ignored_users().await?);
        let next_id = registry.store.next_id().await?;
        let (grouping, ignored) = (grouping.as_ref(), &ignored);
        let (commands, findings) =
            Reconciler { registry: &registry, roster, grouping, ignored, passed_through, next_id }.run();
        if !commands.is_empty() {
            self.commit(&mut registry, &commands).await?;
        }
        for (tenant, users) in &findings.joined {
            info!(tenant, ?users, "adopted new accounts");
        }
        for command in &commands {
            if let Command::SetLogin { login, .. } = command
                && let Some(reason) = &login.suspended
            {
                warn!("account '{}'@'{}' is not served: it {reason}", login.name, login.host);
            }
        }
        let before = std::mem::take(&mut follower.grants);
        for entry in registry.entries() {
            let grants: Vec<_> =
                entry.logins.iter().map(|login| roster.grants_of(&login.account.user)).collect();
            let (id, digest) = (entry.tenant.id, BuildHasherDefault::<DefaultHasher>::new().hash_one(grants));
            // A new tenant's grants are taken as changed only if they are not fairgate's own.
            if before.get(&id).map_or(entry.record.adopted, |known| *known != digest) {
                self.gateway.renew_connections(id);
            }
            follower.grants.insert(id, digest);
        }
        Ok(())
    }
}

fn passages(roster: &Roster, listed: &[String]) -> Passages {
    let users = listed.iter().filter_map(|user| Some((user, roster.users.get(user)?)));
    let by_user = users.map(|(user, rows)| {
        let passages = rows.iter().map(|row| Passage {
            host: row.host.clone(),
            verifier: row.verifier.clone(),
            route: roster.route(user, row).map(|chosen| chosen.host.0.clone()),
            by_unix_user: row.by_unix_user,
        });
        (user.clone(), passages.collect())
    });
    Passages { by_user: by_user.collect(), skips_names: roster.skips_names }
}

fn unreadable(error: BackendError) -> ControlError {
    let code = if let BackendError::Server(packet) = &error { Some(packet.code) } else { None };
    let message = format!("cannot read the server's accounts, which takes SELECT ON mysql.*: {error}");
    ControlError::Backend { code, message }
}
