//! The control database: one SQLite file, written through [`Command`]s and synced before they return.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Context;
use sqlx::sqlite::{SqliteRow, SqliteSynchronous};
use sqlx::{Connection, Row, SqliteConnection, query, query_as, query_scalar};

use super::command::Command;
use super::record::{
    AccountName, BanRecord, Grouping, KeptKv, Leftover, LoginRecord, Pause, RuleRecord, TenantRecord,
};
use super::secret::Sealed;
use crate::sqlite::{self, Migrations, time};

const MIGRATIONS: Migrations = &[
    ("tenants", include_str!("../../migrations/0001_tenants.sql")),
    ("expiry", include_str!("../../migrations/0002_expiry.sql")),
    ("kept_kv", include_str!("../../migrations/0003_kept_kv.sql")),
    ("console", include_str!("../../migrations/0004_console.sql")),
];

pub struct Store(pub(super) SqliteConnection);

impl Store {
    pub async fn open(path: &Path) -> anyhow::Result<Self> {
        let failed = || format!("cannot open the control database {}", path.display());
        sqlite::open(path, MIGRATIONS, SqliteSynchronous::Full).await.with_context(failed).map(Self)
    }

    /// Applies all of `commands` or none.
    pub async fn apply(&mut self, commands: &[Command]) -> sqlx::Result<()> {
        let mut transaction = self.0.begin().await?;
        for command in commands {
            command.apply(&mut transaction).await?;
        }
        transaction.commit().await
    }

    /// One tenant, if it exists, or with `None` all of them.
    pub async fn tenants(&mut self, only: Option<u64>) -> sqlx::Result<Vec<TenantRecord>> {
        let (first, last) = only.map_or((0, i64::MAX), |id| (id.cast_signed(), id.cast_signed()));
        let select = |sql: &'static str| query(sql).bind(first).bind(last);

        let mut tenants = BTreeMap::new();
        let sql = "SELECT * FROM tenants LEFT JOIN bans ON tenant = id WHERE id BETWEEN ? AND ?";
        for row in select(sql).fetch_all(&mut self.0).await? {
            let tenant = read_tenant(&row)?;
            tenants.insert(tenant.id, tenant);
        }
        let sql = "SELECT * FROM logins WHERE tenant BETWEEN ? AND ? ORDER BY tenant, id";
        for row in select(sql).fetch_all(&mut self.0).await? {
            owner(&mut tenants, &row)?.logins.push(LoginRecord {
                id: row.try_get("id")?,
                name: row.try_get("name")?,
                host: row.try_get("host")?,
                account: read_account(&row)?,
                secrets: Sealed(row.try_get("secrets")?),
                read_only: row.try_get("read_only")?,
                suspended: row.try_get("suspended")?,
            });
        }
        let sql = "SELECT * FROM databases WHERE tenant BETWEEN ? AND ? ORDER BY tenant, name";
        for row in select(sql).fetch_all(&mut self.0).await? {
            owner(&mut tenants, &row)?.databases.push(row.try_get("name")?);
        }
        for row in select("SELECT * FROM rules WHERE tenant BETWEEN ? AND ?").fetch_all(&mut self.0).await? {
            let fingerprint = row.try_get::<i64, _>("fingerprint")?.cast_unsigned();
            let until = row.try_get::<Option<u64>, _>("until")?.map(time);
            owner(&mut tenants, &row)?
                .rules
                .insert(fingerprint, RuleRecord { allow: row.try_get("allow")?, until });
        }
        Ok(tenants.into_values().collect())
    }

    /// Neither this id nor any above it has been used.
    pub async fn next_id(&mut self) -> sqlx::Result<u64> {
        query_scalar("SELECT id + 1 FROM last_id").fetch_one(&mut self.0).await
    }

    /// The name of the tenant that owns `database`.
    pub async fn owner_of(&mut self, database: &str) -> sqlx::Result<Option<String>> {
        let sql = "SELECT t.name FROM databases d JOIN tenants t ON t.id = d.tenant WHERE d.name = ?";
        query_scalar(sql).bind(database).fetch_optional(&mut self.0).await
    }

    /// The account of the dropped tenant that left `database` behind.
    pub async fn former_account(&mut self, database: &str) -> sqlx::Result<Option<AccountName>> {
        let sql = "SELECT account_user, account_host FROM kept_databases WHERE name = ?";
        let row = query_as(sql).bind(database).fetch_optional(&mut self.0).await?;
        Ok(row.map(|(user, host)| AccountName { user, host }))
    }

    pub async fn grouping(&mut self) -> sqlx::Result<Option<Grouping>> {
        let rule: Option<String> =
            query_scalar("SELECT rule FROM grouping").fetch_optional(&mut self.0).await?;
        rule.map(|rule| serde_json::from_str(&rule).map_err(|error| sqlx::Error::Decode(error.into())))
            .transpose()
    }

    /// It may have ended.
    pub async fn pause(&mut self) -> sqlx::Result<Option<Pause>> {
        let row = query_as("SELECT since, until, reason FROM pause").fetch_optional(&mut self.0).await?;
        Ok(row.map(|(since, until, reason)| Pause { since: time(since), until: time(until), reason }))
    }

    pub async fn ignored_users(&mut self) -> sqlx::Result<HashSet<String>> {
        Ok(query_scalar("SELECT name FROM ignored_users").fetch_all(&mut self.0).await?.into_iter().collect())
    }

    pub async fn kept_kv(&mut self) -> sqlx::Result<Vec<KeptKv>> {
        let rows = query_as("SELECT * FROM kept_kv").fetch_all(&mut self.0).await?;
        let read = |(id, tenant, dropped_at, is_to_be_erased): (i64, _, _, _)| KeptKv {
            id: id.cast_unsigned(),
            tenant,
            dropped_at: time(dropped_at),
            is_to_be_erased,
        };
        Ok(rows.into_iter().map(read).collect())
    }

    pub async fn leftovers(&mut self) -> sqlx::Result<Vec<Leftover>> {
        let rows = query("SELECT * FROM leftovers").fetch_all(&mut self.0).await?;
        let read = |row| Ok(Leftover { account: read_account(row)?, database: row.try_get("database")? });
        rows.iter().map(read).collect()
    }
}

fn read_tenant(row: &SqliteRow) -> sqlx::Result<TenantRecord> {
    let ban = match row.try_get("reason")? {
        Some(reason) => Some(BanRecord {
            reason,
            since: time(row.try_get("since")?),
            until: row.try_get::<Option<u64>, _>("until")?.map(time),
            automatic: row.try_get("automatic")?,
        }),
        None => None,
    };
    let overrides = serde_json::from_str(row.try_get("overrides")?);
    Ok(TenantRecord {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        plan: row.try_get("plan")?,
        overrides: overrides.map_err(|error| sqlx::Error::Decode(error.into()))?,
        adopted: row.try_get("adopted")?,
        created_at: time(row.try_get("created_at")?),
        databases: Vec::new(),
        fixed_databases: row.try_get("fixed_databases")?,
        logins: Vec::new(),
        ban,
        rules: BTreeMap::new(),
    })
}

fn read_account(row: &SqliteRow) -> sqlx::Result<AccountName> {
    Ok(AccountName { user: row.try_get("account_user")?, host: row.try_get("account_host")? })
}

fn owner<'a>(
    tenants: &'a mut BTreeMap<u64, TenantRecord>,
    row: &SqliteRow,
) -> sqlx::Result<&'a mut TenantRecord> {
    tenants.get_mut(&row.try_get("tenant")?).ok_or(sqlx::Error::RowNotFound)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tenant(id: u64) -> TenantRecord {
        let account = AccountName { user: "fg_shop".into(), host: "%".into() };
        let secrets = Sealed("1:00".into());
        TenantRecord {
            id,
            name: "shop".into(),
            plan: "default".into(),
            overrides: Default::default(),
            adopted: false,
            created_at: time(1),
            databases: vec!["shop".into()],
            logins: vec![LoginRecord {
                id: id + 1,
                name: "shop".into(),
                host: "%".into(),
                account,
                secrets,
                read_only: false,
                suspended: None,
            }],
            fixed_databases: false,
            ban: None,
            rules: [(u64::MAX, RuleRecord { allow: false, until: Some(time(7)) })].into(),
        }
    }

    async fn store_with_tenant() -> (tempfile::TempDir, Store) {
        let folder = tempfile::tempdir().unwrap();
        let mut store = Store::open(&folder.path().join("control.db")).await.unwrap();
        // As another node would receive it.
        let sent = serde_json::to_string(&Command::AddTenant(tenant(1).into())).unwrap();
        store.apply(&[serde_json::from_str(&sent).unwrap()]).await.unwrap();
        (folder, store)
    }

    #[tokio::test]
    async fn a_removed_tenant_leaves_its_ids_used_and_its_account_noted() {
        let (_folder, mut store) = store_with_tenant().await;
        assert_eq!(store.tenants(None).await.unwrap(), [tenant(1)]);
        store.apply(&[Command::RemoveTenant { tenant: 1, keep_data: true }]).await.unwrap();
        let account = tenant(1).logins.remove(0).account;
        assert_eq!(store.next_id().await.unwrap(), 3);
        assert_eq!(store.former_account("shop").await.unwrap(), Some(account.clone()));
        assert_eq!(store.leftovers().await.unwrap(), [Leftover { account, database: None }]);

        store.apply(&[Command::AddTenant(tenant(3).into())]).await.unwrap();
        assert_eq!(store.leftovers().await.unwrap(), []);
    }

    #[tokio::test]
    async fn an_automatic_ban_yields_to_a_dbas_until_that_ends() {
        let (_folder, mut store) = store_with_tenant().await;
        for (reason, since, automatic, expected) in
            [("dba", 0, false, "dba"), ("early", 99, true, "dba"), ("late", 100, true, "late")]
        {
            let until = Some(time(since + 100));
            let ban = BanRecord { reason: reason.into(), since: time(since), until, automatic };
            store.apply(&[Command::Ban { tenant: 1, ban }]).await.unwrap();
            assert_eq!(store.tenants(Some(1)).await.unwrap().remove(0).ban.unwrap().reason, expected);
        }
    }

    #[tokio::test]
    async fn a_rule_from_the_first_schema_never_expires() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("control.db");
        let mut old = sqlite::open(&path, &MIGRATIONS[..1], SqliteSynchronous::Off).await.unwrap();
        let rows = "INSERT INTO tenants VALUES (1, 'shop', 'default', '{}', 0, 0, 0); INSERT INTO rules VALUES (1, 5, 1)";
        query(rows).execute(&mut old).await.unwrap();
        let tenants = Store::open(&path).await.unwrap().tenants(None).await.unwrap();
        assert_eq!(tenants[0].rules[&5], RuleRecord { allow: true, until: None });
    }

    #[tokio::test]
    async fn refuses_a_database_from_a_newer_version() {
        let (folder, mut store) = store_with_tenant().await;
        query("UPDATE _sqlx_migrations SET version = 999 WHERE version = 1")
            .execute(&mut store.0)
            .await
            .unwrap();
        let error = Store::open(&folder.path().join("control.db")).await.err().unwrap();
        assert!(format!("{error:#}").contains("written by a newer fairgate"), "{error}");
    }
}
