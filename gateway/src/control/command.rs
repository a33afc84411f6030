//! The only way in which the control database changes.
//!
//! A command carries its own ids, times and sealed secrets, and reads nothing but the database, so the
//! same commands in the same order give the same database on any node.

use fairgate_config::LimitOverrides;
use serde::{Deserialize, Serialize};
use sqlx::{SqliteConnection, query};

use super::console_command::ConsoleCommand;
use super::record::{BanRecord, Grouping, KeptKv, Leftover, LoginRecord, Pause, RuleRecord, TenantRecord};
use super::secret::Sealed;
use crate::sqlite::nanos;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// Also claims the tenant's accounts, which are then no longer leftovers.
    AddTenant(Box<TenantRecord>),
    /// The accounts of a created tenant become leftovers.
    RemoveTenant {
        tenant: u64,
        keep_data: bool,
    },
    SetLimits {
        tenant: u64,
        plan: String,
        overrides: Box<LimitOverrides>,
    },
    SetSecrets {
        tenant: u64,
        login: u64,
        secrets: Sealed,
    },
    /// Adds or replaces.
    SetLogin {
        tenant: u64,
        login: LoginRecord,
    },
    RemoveLogin {
        tenant: u64,
        login: u64,
    },
    SetDatabases {
        tenant: u64,
        databases: Vec<String>,
    },
    /// Also lets the users of dropped tenants join again.
    SetGrouping(Grouping),
    /// An automatic ban never replaces a DBA's that is still active.
    Ban {
        tenant: u64,
        ban: BanRecord,
    },
    Unban {
        tenant: u64,
    },
    /// `None` forgets the rule.
    SetRule {
        tenant: u64,
        fingerprint: u64,
        rule: Option<RuleRecord>,
    },
    /// `None` enforces again.
    SetPause(Option<Pause>),
    AddLeftover(Leftover),
    RemoveLeftover {
        user: String,
    },
    AddKeptKv(KeptKv),
    ForgetKeptKv {
        id: u64,
    },
    Console(ConsoleCommand),
}

impl Command {
    /// The tenant that the command changes.
    pub fn tenant(&self) -> Option<u64> {
        match self {
            Self::AddTenant(record) => Some(record.id),
            Self::RemoveTenant { tenant, .. }
            | Self::SetLimits { tenant, .. }
            | Self::SetSecrets { tenant, .. }
            | Self::SetLogin { tenant, .. }
            | Self::RemoveLogin { tenant, .. }
            | Self::SetDatabases { tenant, .. }
            | Self::Ban { tenant, .. }
            | Self::Unban { tenant }
            | Self::SetRule { tenant, .. } => Some(*tenant),
            Self::AddKeptKv(_)
            | Self::ForgetKeptKv { .. }
            | Self::AddLeftover(_)
            | Self::RemoveLeftover { .. }
            | Self::SetGrouping(_)
            | Self::Console(_)
            | Self::SetPause(_) => None,
        }
    }

    pub(super) async fn apply(&self, db: &mut SqliteConnection) -> sqlx::Result<()> {
        let id = self.tenant().map(u64::cast_signed);
        let statement = match self {
            Self::AddTenant(record) => return add_tenant(db, record).await,
            Self::Console(command) => return command.apply(db).await,
            Self::Ban { tenant, ban } => return add_ban(db, *tenant, ban).await,
            Self::SetRule { tenant, fingerprint, rule } => {
                return set_rule(db, *tenant, *fingerprint, *rule).await;
            }
            Self::SetLogin { tenant, login } => return set_login(db, *tenant, login).await,
            Self::SetDatabases { tenant, databases } => {
                query("DELETE FROM databases WHERE tenant = ?").bind(id).execute(&mut *db).await?;
                return add_databases(db, *tenant, databases).await;
            }
            Self::RemoveLogin { login, .. } => {
                query("DELETE FROM logins WHERE id = ? AND tenant = ?").bind(login.cast_signed()).bind(id)
            }
            Self::SetGrouping(grouping) => {
                query("DELETE FROM grouping; DELETE FROM ignored_users; INSERT INTO grouping VALUES (?)")
                    .bind(serde_json::to_string(grouping).map_err(|error| sqlx::Error::Encode(error.into()))?)
            }
            Self::RemoveTenant { keep_data, .. } => query(
                "REPLACE INTO leftovers
                 SELECT account_user, account_host, NULL FROM logins JOIN tenants t ON t.id = tenant
                  WHERE tenant = ?1 AND NOT adopted;
                 REPLACE INTO kept_databases
                 SELECT d.name, account_user, account_host
                   FROM tenants t JOIN databases d ON d.tenant = t.id
                   JOIN logins l ON l.tenant = t.id AND l.name = t.name
                  WHERE t.id = ?1 AND NOT adopted AND ?2;
                 REPLACE INTO ignored_users
                 SELECT l.name FROM logins l JOIN tenants t ON t.id = tenant WHERE tenant = ?1 AND adopted;
                 DELETE FROM tenants WHERE id = ?1",
            )
            .bind(id)
            .bind(keep_data),
            Self::SetLimits { plan, overrides, .. } => {
                query("UPDATE tenants SET plan = ?, overrides = ? WHERE id = ?")
                    .bind(plan)
                    .bind(to_json(overrides))
                    .bind(id)
            }
            Self::SetSecrets { login, secrets, .. } => {
                query("UPDATE logins SET secrets = ? WHERE id = ? AND tenant = ?")
                    .bind(&secrets.0)
                    .bind(login.cast_signed())
                    .bind(id)
            }
            Self::SetPause(None) => query("DELETE FROM pause"),
            Self::SetPause(Some(Pause { since, until, reason })) => {
                query("DELETE FROM pause; INSERT INTO pause VALUES (?, ?, ?)")
                    .bind(nanos(*since))
                    .bind(nanos(*until))
                    .bind(reason)
            }
            Self::Unban { .. } => query("DELETE FROM bans WHERE tenant = ?").bind(id),
            Self::AddLeftover(Leftover { account, database }) => {
                query("REPLACE INTO leftovers VALUES (?, ?, ?)")
                    .bind(&account.user)
                    .bind(&account.host)
                    .bind(database)
            }
            Self::AddKeptKv(KeptKv { id, tenant, dropped_at, is_to_be_erased }) => {
                query("REPLACE INTO kept_kv VALUES (?, ?, ?, ?)")
                    .bind(id.cast_signed())
                    .bind(tenant)
                    .bind(nanos(*dropped_at))
                    .bind(is_to_be_erased)
            }
            Self::ForgetKeptKv { id } => query("DELETE FROM kept_kv WHERE id = ?").bind(id.cast_signed()),
            Self::RemoveLeftover { user } => query("DELETE FROM leftovers WHERE account_user = ?").bind(user),
        };
        statement.execute(db).await.map(drop)
    }
}

async fn add_tenant(db: &mut SqliteConnection, tenant: &TenantRecord) -> sqlx::Result<()> {
    let id = tenant.id.cast_signed();
    query("INSERT INTO tenants VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7); UPDATE last_id SET id = max(id, ?1)")
        .bind(id)
        .bind(&tenant.name)
        .bind(&tenant.plan)
        .bind(to_json(&tenant.overrides))
        .bind(tenant.adopted)
        .bind(nanos(tenant.created_at))
        .bind(tenant.fixed_databases)
        .execute(&mut *db)
        .await?;
    for login in &tenant.logins {
        set_login(db, tenant.id, login).await?;
    }
    add_databases(db, tenant.id, &tenant.databases).await?;
    for (fingerprint, rule) in &tenant.rules {
        set_rule(db, tenant.id, *fingerprint, Some(*rule)).await?;
    }
    match &tenant.ban {
        Some(ban) => add_ban(db, tenant.id, ban).await,
        None => Ok(()),
    }
}

async fn set_login(db: &mut SqliteConnection, tenant: u64, login: &LoginRecord) -> sqlx::Result<()> {
    query(
        "DELETE FROM logins WHERE id = ?1;
         INSERT INTO logins VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9);
         UPDATE last_id SET id = max(id, ?1);
         DELETE FROM leftovers WHERE account_user = ?5",
    )
    .bind(login.id.cast_signed())
    .bind(tenant.cast_signed())
    .bind(&login.name)
    .bind(&login.host)
    .bind(&login.account.user)
    .bind(&login.account.host)
    .bind(&login.secrets.0)
    .bind(login.read_only)
    .bind(&login.suspended)
    .execute(db)
    .await
    .map(drop)
}

/// A database can come from a tenant whose own command follows.
async fn add_databases(db: &mut SqliteConnection, tenant: u64, databases: &[String]) -> sqlx::Result<()> {
    for database in databases {
        query("REPLACE INTO databases VALUES (?1, ?2); DELETE FROM kept_databases WHERE name = ?1")
            .bind(database)
            .bind(tenant.cast_signed())
            .execute(&mut *db)
            .await?;
    }
    Ok(())
}

async fn add_ban(db: &mut SqliteConnection, tenant: u64, ban: &BanRecord) -> sqlx::Result<()> {
    // Selecting from `tenants` ignores a ban that arrives after its tenant was dropped.
    let statement = query(
        "REPLACE INTO bans SELECT id, ?2, ?3, ?4, ?5 FROM tenants WHERE id = ?1 AND NOT (?5 AND EXISTS (
             SELECT 1 FROM bans WHERE tenant = ?1 AND NOT automatic AND (until IS NULL OR until > ?3)))",
    );
    let statement = statement.bind(tenant.cast_signed()).bind(&ban.reason).bind(nanos(ban.since));
    statement.bind(ban.until.map(nanos)).bind(ban.automatic).execute(db).await.map(drop)
}

async fn set_rule(
    db: &mut SqliteConnection,
    tenant: u64,
    fingerprint: u64,
    rule: Option<RuleRecord>,
) -> sqlx::Result<()> {
    let statement = match rule {
        Some(RuleRecord { allow, until }) => {
            query("REPLACE INTO rules (allow, until, tenant, fingerprint) VALUES (?, ?, ?, ?)")
                .bind(allow)
                .bind(until.map(nanos))
        }
        None => query("DELETE FROM rules WHERE tenant = ? AND fingerprint = ?"),
    };
    statement.bind(tenant.cast_signed()).bind(fingerprint.cast_signed()).execute(db).await.map(drop)
}

fn to_json(overrides: &LimitOverrides) -> String {
    serde_json::Value::Object(overrides.to_map()).to_string()
}
