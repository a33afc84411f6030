//! Works out the commands that bring adopted tenants into line with the server's accounts. No I/O.
//!
//! Each row of an adopted user is a login, and one that cannot be served is kept as suspended: it must go on
//! hiding the user's less specific rows. A tenant whose accounts are all dropped stays, with its limits and bans.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::command::Command;
use super::names;
use super::record::{AccountName, Grouping, LoginRecord, TenantRecord};
use super::registry::{Entry, Registry};
use super::secret::Credentials;
use super::server::Roster;
use crate::tenant::LoginId;

/// What an administrator is told of an adoption.
#[derive(Debug, Default)]
pub struct Findings {
    /// The users that join each tenant.
    pub joined: BTreeMap<String, Vec<String>>,
    pub skipped: Vec<(AccountName, String)>,
    pub warnings: Vec<String>,
}

pub(super) struct Reconciler<'a> {
    pub registry: &'a Registry,
    pub roster: &'a Roster,
    /// With none, no account joins.
    pub grouping: Option<&'a Grouping>,
    /// Users of dropped tenants.
    pub ignored: &'a HashSet<String>,
    pub passed_through: &'a [String],
    pub next_id: u64,
}

impl Reconciler<'_> {
    pub fn run(mut self) -> (Vec<Command>, Findings) {
        let (registry, mut findings) = (self.registry, Findings::default());
        let mut members: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        for Entry { record, .. } in registry.entries().filter(|entry| entry.record.adopted) {
            members
                .insert(record.name.clone(), record.logins.iter().map(|login| login.name.clone()).collect());
        }
        if let Some(grouping) = self.grouping {
            self.admit(grouping, &mut findings);
            for (tenant, users) in &findings.joined {
                members.entry(tenant.clone()).or_default().extend(users.iter().cloned());
            }
        }
        let mut databases = self.share_out(&members, &mut findings.warnings);

        let (mut commands, mut additions) = (Vec::new(), Vec::new());
        for (name, users) in &members {
            let before = registry.entry(name).ok();
            let databases = databases.remove(&**name).unwrap_or_default();
            let logins = self.logins(users, before, &mut findings);
            match (before, self.grouping) {
                (Some(Entry { record, .. }), _) => commands.extend(differences(record, logins, databases)),
                (None, Some(Grouping { plan, .. })) => {
                    let record =
                        TenantRecord::new(self.new_id(), name.clone(), plan.clone(), databases, logins);
                    additions.push(Command::AddTenant(TenantRecord { adopted: true, ..record }.into()));
                }
                (None, None) => {}
            }
        }
        // Last, since one may get a database that another tenant gives up.
        commands.extend(additions);
        (commands, findings)
    }

    fn admit(&self, grouping: &Grouping, findings: &mut Findings) {
        let logins = self.registry.entries().flat_map(|entry| &entry.record.logins);
        let served: HashSet<&str> = logins.map(|login| &*login.account.user).collect();
        for (user, rows) in self.roster.users.iter().filter(|(user, _)| !served.contains(user.as_str())) {
            let tenant = grouping.tenant_of(user);
            let reasons = rows.iter().map(|row| {
                let reason = self.roster.tenant_route(user, row).err();
                let reason = self.reason_against(user, tenant).or(reason).or_else(|| {
                    self.roster.databases_of(user).is_empty().then(|| "has grants on no database".into())
                })?;
                Some((AccountName { user: user.clone(), host: row.host.0.clone() }, reason))
            });
            match reasons.collect::<Option<Vec<_>>>() {
                Some(skipped) => findings.skipped.extend(skipped),
                None => findings.joined.entry(tenant.into()).or_default().push(user.clone()),
            }
        }
        let unknown = grouping.mapping.keys().filter(|user| !self.roster.users.contains_key(*user));
        findings
            .warnings
            .extend(unknown.map(|user| format!("the mapping names `{user}`, which the server lacks")));
    }

    fn reason_against(&self, user: &str, tenant: &str) -> Option<String> {
        Some(if self.passed_through.iter().any(|listed| listed == user) {
            "is in mysql.pass_through".into()
        } else if self.ignored.contains(user) {
            "belongs to a dropped tenant".into()
        } else if names::is_backend_user(user) {
            "is named like those that fairgate makes for itself".into()
        } else if self.registry.has_login(user) {
            "has the name of a created tenant's login".into()
        } else if self.registry.entry(tenant).is_ok_and(|entry| !entry.record.adopted) {
            format!("would join the created tenant `{tenant}`")
        } else if !user.is_empty() && names::check_account(tenant).is_err() {
            "has a name that no tenant can have; give it one in a mapping".into()
        } else {
            return None;
        })
    }

    /// A database stays with its tenant while that can reach it. A free one goes to a tenant that may drop
    /// it, or else to one that may use it.
    fn share_out<'m>(
        &self,
        members: &'m BTreeMap<String, BTreeSet<String>>,
        warnings: &mut Vec<String>,
    ) -> HashMap<&'m str, Vec<String>> {
        // In lower case, as the control database compares them.
        let mut owners: HashMap<String, &str> = HashMap::new();
        let is_fixed = |record: &TenantRecord| !record.adopted || record.fixed_databases;
        for Entry { record, .. } in self.registry.entries().filter(|entry| is_fixed(&entry.record)) {
            owners.extend(record.databases.iter().map(|name| (name.to_ascii_lowercase(), &*record.name)));
        }
        let mut shares: HashMap<&str, Vec<String>> = HashMap::new();
        let mut claims = Vec::new();
        for (tenant, users) in members {
            let record = self.registry.entry(tenant).ok().map(|entry| &entry.record);
            if let Some(record) = record.filter(|record| record.fixed_databases) {
                shares.insert(tenant, record.databases.clone());
                continue;
            }
            for (database, may_drop) in users.iter().flat_map(|user| self.roster.databases_of(user)) {
                let is_owned = record.is_some_and(|record| record.databases.contains(&database));
                claims.push((!is_owned, !may_drop, tenant, database));
            }
        }
        claims.sort();
        for (.., tenant, database) in claims.into_iter().filter(|claim| !names::is_system_database(&claim.3))
        {
            match owners.get(&database.to_ascii_lowercase()) {
                Some(owner) if owner == tenant => {}
                Some(owner) => warnings.push(format!(
                    "the grants of `{tenant}` also let it into `{database}`, which belongs to tenant `{owner}`"
                )),
                None => {
                    owners.insert(database.to_ascii_lowercase(), tenant);
                    shares.entry(tenant).or_default().push(database);
                }
            }
        }
        shares
    }

    fn logins(
        &mut self,
        users: &BTreeSet<String>,
        before: Option<&Entry>,
        findings: &mut Findings,
    ) -> Vec<LoginRecord> {
        let (roster, mut logins) = (self.roster, Vec::new());
        for (user, row) in users
            .iter()
            .flat_map(|user| roster.users.get(user).into_iter().flatten().map(move |row| (user, row)))
        {
            let route = roster.tenant_route(user, row);
            let account =
                AccountName { user: user.clone(), host: route.as_ref().unwrap_or(&row).host.0.clone() };
            let suspended = route.err();
            if let Some(reason) = &suspended {
                findings
                    .skipped
                    .push((AccountName { user: user.clone(), host: row.host.0.clone() }, reason.clone()));
            }
            let known = before.and_then(|entry| {
                let mut known = entry.record.logins.iter().zip(&entry.logins);
                known.find(|(known, _)| known.name == *user && known.host == row.host.0)
            });
            let id = known.map_or_else(|| self.new_id(), |(known, _)| known.id);
            let secrets = match known {
                Some((known, login)) if login.verifier == row.verifier && login.account.mirror.is_some() => {
                    known.secrets.clone()
                }
                _ => {
                    let credentials =
                        Credentials { verifier: row.verifier.clone(), account_password: "".into() };
                    self.registry.key.seal(LoginId(id), &credentials)
                }
            };
            let (name, host) = (user.clone(), row.host.0.clone());
            let read_only = roster.is_read_only(user);
            logins.push(LoginRecord { id, name, host, account, secrets, read_only, suspended });
        }
        logins
    }

    fn new_id(&mut self) -> u64 {
        self.next_id += 1;
        self.next_id - 1
    }
}

fn differences(record: &TenantRecord, logins: Vec<LoginRecord>, databases: Vec<String>) -> Vec<Command> {
    let tenant = record.id;
    let gone = record.logins.iter().filter(|old| logins.iter().all(|login| login.id != old.id));
    let mut commands: Vec<_> = gone.map(|old| Command::RemoveLogin { tenant, login: old.id }).collect();
    let changed = logins.into_iter().filter(|login| !record.logins.contains(login));
    commands.extend(changed.map(|login| Command::SetLogin { tenant, login }));
    if BTreeSet::from_iter(&databases) != BTreeSet::from_iter(&record.databases) {
        commands.push(Command::SetDatabases { tenant, databases });
    }
    commands
}
