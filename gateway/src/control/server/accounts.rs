//! The statements that make and remove tenants' accounts and databases, for MariaDB and MySQL alike.

use secrecy::{ExposeSecret, SecretString};

use super::{Session, identifier, literal};
use crate::control::error::{ControlError, Result};
use crate::control::record::AccountName;

/// All there is on a database, less EVENT, whose statements would run without passing the gateway.
pub(super) const TENANT_PRIVILEGES: [&str; 17] = [
    "SELECT",
    "INSERT",
    "UPDATE",
    "DELETE",
    "CREATE",
    "DROP",
    "REFERENCES",
    "INDEX",
    "ALTER",
    "CREATE TEMPORARY TABLES",
    "LOCK TABLES",
    "EXECUTE",
    "CREATE VIEW",
    "SHOW VIEW",
    "CREATE ROUTINE",
    "ALTER ROUTINE",
    "TRIGGER",
];
/// Without EXECUTE, since a routine writes with the privileges of its definer.
const READ_PRIVILEGES: &str = "SELECT, SHOW VIEW";
/// Granted where the server has them and the administrator may pass them on.
const OPTIONAL_PRIVILEGES: [&str; 2] = ["DELETE HISTORY", "SHOW CREATE ROUTINE"];

impl AccountName {
    fn sql(&self) -> String {
        format!("{}@{}", literal(&self.user), literal(&self.host))
    }
}

impl Session {
    pub(in crate::control) async fn database_exists(&mut self, database: &str) -> Result<bool> {
        let sql =
            format!("SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = {}", literal(database));
        Ok(!self.texts(sql).await?.is_empty())
    }

    pub(in crate::control) async fn is_empty(&mut self, database: &str) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = {0}
             UNION SELECT 1 FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA = {0}
             UNION SELECT 1 FROM information_schema.EVENTS WHERE EVENT_SCHEMA = {0}",
            literal(database)
        );
        Ok(self.texts(sql).await?.is_empty())
    }

    pub(in crate::control) async fn create_database(&mut self, database: &str) -> Result<()> {
        let result =
            self.run(format!("CREATE DATABASE {} CHARACTER SET utf8mb4", identifier(database))).await;
        result.map_err(|error| error.during(format!("cannot create database `{database}`")))
    }

    pub(in crate::control) async fn drop_database(&mut self, database: &str) -> Result<()> {
        self.run(format!("DROP DATABASE IF EXISTS {}", identifier(database))).await
    }

    pub(in crate::control) async fn use_database(&mut self, database: &str) -> Result<()> {
        self.run(format!("USE {}", identifier(database))).await
    }

    /// The users whose database-level grants cover `database`, as far as the server will say.
    pub(in crate::control) async fn grantees_of(&mut self, database: &str) -> Result<Vec<String>> {
        let sql = format!("SELECT User FROM mysql.db WHERE {} LIKE Db", literal(database));
        Ok(self.texts_if_allowed(sql).await?.unwrap_or_default())
    }

    /// `%` keeps working when the gateway moves. But an anonymous account with a more specific host would
    /// be chosen before it, so where there may be one, this is the gateway's own address.
    pub(in crate::control) async fn host_for_new_accounts(&mut self) -> Result<String> {
        match self.texts_if_allowed("SELECT 1 FROM mysql.user WHERE User = '' LIMIT 1").await? {
            Some(anonymous) if anonymous.is_empty() => Ok("%".into()),
            _ => self.text("SELECT SUBSTRING_INDEX(USER(), '@', -1)").await,
        }
    }

    pub(in crate::control) async fn create_account(
        &mut self,
        account: &AccountName,
        password: &SecretString,
    ) -> Result<()> {
        let result = self.identify("CREATE", account, password).await;
        result.map_err(|error| error.during("cannot create the tenant's account"))
    }

    pub(in crate::control) async fn set_password(
        &mut self,
        account: &AccountName,
        password: &SecretString,
    ) -> Result<()> {
        let result = self.identify("ALTER", account, password).await;
        result.map_err(|error| error.during("cannot set the password of the tenant's account"))
    }

    async fn identify(&mut self, verb: &str, account: &AccountName, password: &SecretString) -> Result<()> {
        let password = password.expose_secret();
        match self.run(format!("{verb} USER {} IDENTIFIED BY {}", account.sql(), literal(password))).await {
            // A server may quote the statement in its error.
            Err(ControlError::Backend { code, message }) => {
                Err(ControlError::Backend { code, message: message.replace(password, "...") })
            }
            result => result,
        }
    }

    pub(in crate::control) async fn grant_database(
        &mut self,
        account: &AccountName,
        database: &str,
        read_only: bool,
    ) -> Result<()> {
        // With MySQL's partial_revokes there are no wildcards, and a backslash would be part of the name.
        let no_wildcards =
            self.texts_if_allowed("SELECT @@partial_revokes").await?.is_some_and(|on| on == ["1"]);
        let pattern =
            if no_wildcards { database.into() } else { database.replace('_', r"\_").replace('%', r"\%") };
        let grant = |privileges: &str| {
            format!("GRANT {privileges} ON {}.* TO {}", identifier(&pattern), account.sql())
        };

        if read_only {
            return self.run(grant(READ_PRIVILEGES)).await;
        }
        let result = self.run(grant(&TENANT_PRIVILEGES.join(", "))).await;
        result.map_err(|error| {
            error.during(format!(
                "cannot grant `{database}`, which takes all privileges on it WITH GRANT OPTION"
            ))
        })?;
        for privilege in OPTIONAL_PRIVILEGES {
            self.texts_if_allowed(grant(privilege)).await?;
        }
        Ok(())
    }

    pub(in crate::control) async fn drop_account(&mut self, account: &AccountName) -> Result<()> {
        self.run(format!("DROP USER IF EXISTS {}", account.sql())).await
    }

    pub(in crate::control) async fn disconnect(&mut self, account: &AccountName) -> Result<()> {
        let sql =
            format!("SELECT ID FROM information_schema.PROCESSLIST WHERE USER = {}", literal(&account.user));
        for id in self.texts(sql).await?.iter().filter_map(|id| id.parse::<u64>().ok()) {
            // It may have ended by itself.
            self.texts_if_allowed(format!("KILL {id}")).await?;
        }
        Ok(())
    }
}
