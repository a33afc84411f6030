//! Reads every account from the server's grant tables, which takes SELECT on `mysql`.
//!
//! The tables are read as they are stored, so an edit by hand counts before its FLUSH PRIVILEGES.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::roster::{AccountRow, DatabaseGrant, Roster};
use crate::backend::{AdminLink, BackendError};
use crate::protocol::rows::Row;
use crate::tenant::{HostPattern, Verifier};

const GRANTS: &str = "\
    SELECT User, Host, Db, '', CONCAT(Select_priv, Insert_priv, Update_priv, Delete_priv, Create_priv, Drop_priv,
           Grant_priv, References_priv, Index_priv, Alter_priv, Create_tmp_table_priv, Lock_tables_priv,
           Create_view_priv, Show_view_priv, Create_routine_priv, Alter_routine_priv, Execute_priv, Event_priv,
           Trigger_priv) FROM mysql.db";
/// Where `Drop_priv` is in the flags above.
const DROP: usize = 5;
/// And where those of INSERT, UPDATE and DELETE are.
const WRITES: std::ops::Range<usize> = 1..4;
const TABLE_GRANTS: &str =
    "SELECT User, Host, Db, Table_name, Table_priv, Column_priv FROM mysql.tables_priv";
const COLUMN_GRANTS: &str =
    "SELECT User, Host, Db, Table_name, Column_name, Column_priv FROM mysql.columns_priv";
const ROUTINE_GRANTS: &str = "SELECT User, Host, Db, Routine_name, Proc_priv FROM mysql.procs_priv";
const PROXIES: &str = "SELECT User, Host FROM mysql.proxies_priv";
const DATABASES: &str = "SHOW DATABASES";

struct Dialect {
    tables: &'static str,
    accounts: &'static str,
    /// Grantee and role, each as user and host.
    roles: &'static str,
    /// Those that every account has.
    common_roles: &'static str,
    /// Grantee, as `'user'@'host'`, and privilege.
    global: &'static str,
    read_account: fn(&Row) -> AccountRow,
}

const MARIADB: Dialect = Dialect {
    tables: "mysql.global_priv, mysql.roles_mapping",
    accounts: "SELECT User, Host, Priv FROM mysql.global_priv",
    roles: "SELECT User, Host, Role, '' FROM mysql.roles_mapping",
    common_roles: "SELECT 'PUBLIC@'",
    global: "SELECT CONCAT('''', User, '''@''', Host, ''''), JSON_VALUE(Priv, '$.access') AS access
               FROM mysql.global_priv HAVING access <> '0'",
    read_account: read_mariadb_account,
};

const MYSQL: Dialect = Dialect {
    tables: "mysql.user, mysql.role_edges, mysql.global_grants",
    accounts: "SELECT User, Host, plugin, authentication_string, account_locked, password_expired, ssl_type,
                      User_attributes->>'$.Restrictions'
                 FROM mysql.user",
    roles: "SELECT TO_USER, TO_HOST, FROM_USER, FROM_HOST FROM mysql.role_edges",
    common_roles: "SELECT @@mandatory_roles",
    global: "SELECT GRANTEE, PRIVILEGE_TYPE FROM information_schema.USER_PRIVILEGES
              WHERE PRIVILEGE_TYPE <> 'USAGE'
             UNION SELECT GRANTEE, 'GRANT OPTION' FROM information_schema.USER_PRIVILEGES WHERE IS_GRANTABLE = 'YES'",
    read_account: read_mysql_account,
};

pub struct GrantTables<'a> {
    link: &'a AdminLink,
    dialect: &'static Dialect,
}

impl<'a> GrantTables<'a> {
    pub(in crate::control) fn new(link: &'a AdminLink, is_mariadb: bool) -> Self {
        Self { link, dialect: if is_mariadb { &MARIADB } else { &MYSQL } }
    }

    /// Changes whenever [`Self::read`] would give another answer. The server does the reading.
    pub(in crate::control) async fn checksum(&self) -> Result<u64, BackendError> {
        let checksums = format!(
            "CHECKSUM TABLE {}, mysql.db, mysql.tables_priv, mysql.columns_priv, mysql.procs_priv, mysql.proxies_priv",
            self.dialect.tables
        );
        let answers = self.link.queries([&checksums, DATABASES, self.dialect.common_roles]).await?;
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for field in answers.iter().flatten().flat_map(|row| [row.bytes(0), row.bytes(1)]) {
            hasher.update(field.unwrap_or(b"\0"));
        }
        Ok(hasher.digest())
    }

    pub(in crate::control) async fn read(&self) -> Result<Roster, BackendError> {
        let Dialect { accounts, roles, common_roles, global, read_account, .. } = *self.dialect;
        let facts = "SELECT SUBSTRING_INDEX(USER(), '@', -1), @@skip_name_resolve";
        let [accounts, roles, common_roles, global, proxies, databases, facts] =
            self.link.queries([accounts, roles, common_roles, global, PROXIES, DATABASES, facts]).await?;
        let grant_rows = self.link.queries([GRANTS, TABLE_GRANTS, COLUMN_GRANTS, ROUTINE_GRANTS]).await?;

        let mut own: HashMap<Name, Privileges> = HashMap::new();
        let mut global_by_grantee: HashMap<String, BTreeSet<String>> = HashMap::new();
        for row in &global {
            global_by_grantee.entry(row.text(0)).or_default().insert(row.text(1));
        }
        for row in &accounts {
            let global = global_by_grantee.remove(&format!("'{}'@'{}'", row.text(0), row.text(1)));
            own.entry(name(row, 0)).or_default().global = global.unwrap_or_default();
        }
        for row in &proxies {
            own.entry(name(row, 0)).or_default().global.insert("PROXY".into());
        }
        for row in &roles {
            own.entry(name(row, 0)).or_default().roles.push(name(row, 2));
        }
        let mut grants: HashMap<String, Vec<(HostPattern, DatabaseGrant)>> = HashMap::new();
        for row in grant_rows.iter().flatten() {
            let grant = read_grant(row);
            own.entry(name(row, 0)).or_default().grants.push(grant.clone());
            grants.entry(row.text(0)).or_default().push((HostPattern(row.text(1)), grant));
        }

        let common_roles = common_roles.iter().flat_map(|row| role_names(&row.text(0))).collect();
        let (common_global, _) = inherited(&own, common_roles);
        let mut users: BTreeMap<String, Vec<AccountRow>> = BTreeMap::new();
        for row in &accounts {
            let (mut account, privileges) = (read_account(row), &own[&name(row, 0)]);
            if !account.is_role {
                (account.global, account.role_grants) = inherited(&own, privileges.roles.clone());
                account.global.extend(privileges.global.iter().chain(&common_global).cloned());
                users.entry(row.text(0)).or_default().push(account);
            }
        }
        users.values_mut().for_each(|rows| rows.sort_by_key(|row| row.host.precedence()));
        let facts = facts.first().ok_or(crate::protocol::Malformed("empty result"))?;
        Ok(Roster {
            users,
            grants,
            databases: databases.iter().map(|row| row.text(0)).collect(),
            gateway_host: facts.text(0),
            skips_names: facts.number(1) == Some(1),
            is_over_tcp: self.link.is_over_tcp(),
        })
    }
}

/// User and host.
type Name = (String, String);

#[derive(Default)]
struct Privileges {
    global: BTreeSet<String>,
    grants: Vec<DatabaseGrant>,
    roles: Vec<Name>,
}

fn name(row: &Row, first: usize) -> Name {
    (row.text(first), row.text(first + 1))
}

/// All that `roles` give, with the roles granted to them in turn.
fn inherited(
    own: &HashMap<Name, Privileges>,
    mut roles: Vec<Name>,
) -> (BTreeSet<String>, Vec<DatabaseGrant>) {
    let (mut seen, mut global, mut grants) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    while let Some(role) = roles.pop() {
        if let Some(privileges) = own.get(&role).filter(|_| seen.insert(role.clone())) {
            global.extend(privileges.global.iter().cloned());
            grants.extend(privileges.grants.iter().cloned());
            roles.extend(privileges.roles.iter().cloned());
        }
    }
    (global, grants)
}

fn role_names(list: &str) -> Vec<Name> {
    let unquoted = |text: &str| text.trim().trim_matches(['`', '\'', '"']).to_owned();
    let names = list.split(',').map(|role| role.rsplit_once('@').unwrap_or((role, "%")));
    names.map(|(user, host)| (unquoted(user), unquoted(host))).filter(|(user, _)| !user.is_empty()).collect()
}

fn read_grant(row: &Row) -> DatabaseGrant {
    let (object, privileges) = (row.text(3), format!("{} {}", row.text(4), row.text(5)));
    let may_drop = object.is_empty() && privileges.as_bytes().get(DROP) == Some(&b'Y');
    let may_write = if object.is_empty() {
        privileges.get(WRITES).is_some_and(|flags| flags.contains('Y'))
    } else {
        privileges.split([',', ' ']).any(|privilege| ["Insert", "Update", "Delete"].contains(&privilege))
    };
    DatabaseGrant { database: row.text(2), object, privileges, may_drop, may_write }
}

fn read_mariadb_account(row: &Row) -> AccountRow {
    let json: Value = serde_json::from_slice(row.bytes(2).unwrap_or_default()).unwrap_or_default();
    // Among the alternatives, an empty object stands for the method at the top.
    let others = json["auth_or"].as_array().into_iter().flatten().filter(|other| other["plugin"].is_string());
    let methods = others.chain([&json]).map(|method| {
        let text = |key: &str| method[key].as_str().unwrap_or_default();
        (text("plugin").to_owned(), text("authentication_string").as_bytes())
    });
    AccountRow {
        is_role: json["is_role"] == true,
        is_locked: json["account_locked"] == true,
        is_expired: json["password_last_changed"] == 0,
        needs_tls: json["ssl_type"].as_i64().is_some_and(|kind| kind > 0),
        ..with_methods(row, methods)
    }
}

fn read_mysql_account(row: &Row) -> AccountRow {
    AccountRow {
        is_locked: row.text(4) == "Y",
        is_expired: row.text(5) == "Y",
        needs_tls: !row.text(6).is_empty(),
        partial_revokes: row.text(7),
        ..with_methods(row, [(row.text(2), row.bytes(3).unwrap_or_default())].into_iter())
    }
}

fn with_methods<'a>(row: &Row, methods: impl Iterator<Item = (String, &'a [u8])>) -> AccountRow {
    let mut account = AccountRow::new(HostPattern(row.text(1)));
    for (plugin, stored) in methods {
        match &*plugin {
            "" | "mysql_native_password" | "caching_sha2_password" => {
                account.verifier = Verifier::from_stored(stored)
            }
            "unix_socket" | "auth_socket" => account.by_unix_user = true,
            _ => account.other_method = Some(plugin),
        }
    }
    account
}
