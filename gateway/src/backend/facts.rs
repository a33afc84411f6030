//! What the server says of itself, so that the gateway can greet a client as the server would.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use fairgate_scorer::{Charset, Flavor, Syntax};

use super::{AdminLink, BackendError};
use crate::protocol::handshake::Greeting;
use crate::protocol::rows::{Label, Row};
use crate::protocol::{Capabilities, Malformed, Status};
use crate::route::description::CATALOGS;
use crate::sql::settings::{CHARSET_VARIABLES, NAMES, Settings};

/// A change in any of these reaches new logins within a second. Other defaults arrive as connections age.
const DEFAULTS: &str = "SELECT @@version, @@global.max_connections, @@global.max_allowed_packet, \
    @@global.wait_timeout, @@global.interactive_timeout, @@global.character_set_client, @@global.sql_mode, \
    @@lower_case_table_names, @@global.autocommit, @@global.time_zone, @@global.collation_server, \
    @@global.default_storage_engine, @@global.init_connect, @@global.sql_auto_is_null, @@skip_name_resolve";

const COLLATIONS: &str = "SELECT id, character_set_name, collation_name, maxlen, is_default \
    FROM information_schema.collations JOIN information_schema.character_sets USING (character_set_name)";

const PROCESS_COLUMNS: &str = "SELECT LOWER(table_schema), UPPER(column_name) FROM information_schema.columns \
    WHERE table_schema IN ('information_schema', 'performance_schema') AND table_name IN ('PROCESSLIST', 'processlist') \
    ORDER BY table_schema, ordinal_position";

fn catalog_columns() -> String {
    format!(
        "SELECT UPPER(table_name), UPPER(column_name) FROM information_schema.columns \
         WHERE table_schema = 'information_schema' AND table_name IN ('{}') ORDER BY table_name, ordinal_position",
        CATALOGS.join("','")
    )
}

/// Each value of the first column, with those of the second that go with it.
fn grouped(rows: &[Row]) -> Vec<(String, Vec<String>)> {
    let groups = rows.chunk_by(|a, b| a.bytes(0) == b.bytes(0));
    groups.map(|group| (group[0].text(0), group.iter().map(|row| row.text(1)).collect())).collect()
}

/// Neither server states its cores. MariaDB sizes its thread pool by them, and MySQL lists them as `0-31`.
const MARIADB_CORES: &str = "SELECT @@thread_pool_size";
const MYSQL_CORES: &str = "SELECT CAST(SUBSTRING_INDEX(CAST(vcpu_ids AS CHAR), '-', -1) AS UNSIGNED) + 1 \
    FROM information_schema.resource_groups WHERE resource_group_name = 'USR_default'";

struct Collation {
    charset: String,
    name: String,
    label: Label,
    is_default: bool,
}

pub struct Facts {
    /// Grows whenever the facts change; backend connections of an older one log in again.
    pub generation: u64,
    pub greeting: Greeting,
    pub flavor: Flavor,
    version: u32,
    pub max_connections: u32,
    pub max_packet: usize,
    pub cores: Option<usize>,
    pub folds_table_names: bool,
    /// The names of the system variables.
    pub variables: HashSet<String>,
    /// The statements that the server runs for each new client; usually none.
    pub init_connect: Vec<u8>,
    pub resolves_names: bool,
    /// Each schema that has a process list table, and that table's columns.
    pub process_columns: Vec<(String, Vec<String>)>,
    /// Each of the [`CATALOGS`], and its columns.
    pub catalog_columns: Vec<(String, Vec<String>)>,
    collations: HashMap<u16, Collation>,
    defaults: Row,
    initial_settings: DashMap<(u16, Capabilities), Arc<Settings>>,
}

impl Facts {
    pub(super) async fn load(admin: &AdminLink, generation: u64) -> Result<Self, BackendError> {
        let greeting = admin.reconnect().await?;
        let [defaults, collations, variables, process_columns, catalog_columns] = admin
            .queries([DEFAULTS, COLLATIONS, "SHOW VARIABLES", PROCESS_COLUMNS, &catalog_columns()])
            .await?;
        let collation = |row: &Row| {
            let label = Label { collation: row.number(0)?.try_into().ok()?, width: row.number(3)? as u32 };
            Some((
                label.collation,
                Collation {
                    charset: row.text(1),
                    name: row.text(2),
                    label,
                    is_default: row.text(4) == "Yes",
                },
            ))
        };
        let defaults = defaults.into_iter().next().ok_or(Malformed("list of defaults"))?;
        let version = defaults.text(0);
        let parts = version.split(['.', '-']).take(3);
        let flavor = if version.contains("MariaDB") { Flavor::MariaDb } else { Flavor::MySql };
        let cores = admin.query(if flavor == Flavor::MariaDb { MARIADB_CORES } else { MYSQL_CORES }).await;
        Ok(Self {
            generation,
            greeting,
            flavor,
            cores: cores.ok().and_then(|rows| rows.first()?.number(0)).map(|cores| cores.max(1) as usize),
            version: parts.fold(0, |number, part| number * 100 + part.parse().unwrap_or(0)),
            max_connections: defaults.number(1).unwrap_or_default() as u32,
            max_packet: defaults.number(2).unwrap_or_default() as usize,
            folds_table_names: defaults.number(7) != Some(0),
            variables: variables.iter().map(|row| row.text(0).to_lowercase()).collect(),
            collations: collations.iter().filter_map(collation).collect(),
            init_connect: defaults.bytes(12).unwrap_or_default().trim_ascii().to_vec(),
            resolves_names: defaults.number(14) == Some(0),
            process_columns: grouped(&process_columns),
            catalog_columns: grouped(&catalog_columns),
            defaults,
            initial_settings: DashMap::new(),
        })
    }

    pub(super) async fn is_current(&self, admin: &AdminLink) -> Result<bool, BackendError> {
        Ok(admin.query(DEFAULTS).await?.first() == Some(&self.defaults))
    }

    /// How the server reads SQL under `settings`, given the status bits that came with them.
    pub fn syntax(&self, settings: &Settings, status: Status) -> Syntax {
        Syntax {
            charset: settings.charset,
            backslash_escapes: !status.contains(Status::NO_BACKSLASH_ESCAPES),
            ansi_quotes: settings.ansi_quotes,
            ..self.plain_syntax()
        }
    }

    pub fn plain_syntax(&self) -> Syntax {
        let (flavor, version) = (self.flavor, self.version);
        Syntax { flavor, version, charset: Charset::Simple, backslash_escapes: true, ansi_quotes: false }
    }

    /// This server's name for a variable that MySQL 8 and MariaDB 11.1 renamed.
    pub fn variable_name<'a>(&self, name: &'a str) -> &'a str {
        match name {
            "tx_isolation" if self.variables.contains("transaction_isolation") => "transaction_isolation",
            "tx_read_only" if self.variables.contains("transaction_read_only") => "transaction_read_only",
            name => name,
        }
    }

    /// Sets `character_set_results` with its collation, which labels result columns and which its name omits.
    pub fn label_results(&self, settings: &mut Settings, label: Label) {
        settings.label = label;
        let Some(Collation { charset, name, is_default, .. }) = self.collations.get(&label.collation) else {
            return;
        };
        // MariaDB takes the id of a default collation only.
        let sql = match self.flavor == Flavor::MariaDb && !is_default {
            true => format!("{NAMES}'{charset}' COLLATE '{name}'"),
            false => label.collation.to_string(),
        };
        settings.assign("character_set_results", sql);
    }

    /// The character set of text with that label.
    pub fn default_charset(&self) -> String {
        self.defaults.text(5)
    }

    /// The server's `time_zone` and `sql_mode`.
    pub fn default_zone_and_mode(&self) -> (String, String) {
        (self.defaults.text(9), self.defaults.text(6))
    }

    pub fn charset_of(&self, label: Label) -> &str {
        self.collations.get(&label.collation).map_or("utf8mb4", |known| &known.charset)
    }

    /// What a login with this collation and these flags sets. An unknown collation leaves the defaults.
    pub fn initial_settings(&self, collation: u16, capabilities: Capabilities) -> Arc<Settings> {
        let known = self.collations.get(&collation).filter(|Collation { charset, .. }| {
            // No client can speak these.
            !["ucs2", "utf16", "utf16le", "utf32"].contains(&charset.as_str())
        });
        let flags = capabilities & (Capabilities::IGNORE_SPACE | Capabilities::INTERACTIVE);
        let build = || {
            let wait_timeout = Duration::from_secs(self.defaults.number(3).unwrap_or(u32::MAX.into()));
            let sql_mode = self.defaults.text(6);
            let mut settings = Settings::new(&self.defaults.text(5), &sql_mode, wait_timeout);
            settings.auto_is_null = self.defaults.number(13) == Some(1);
            let [client, _, connection] = CHARSET_VARIABLES;
            match known {
                Some(Collation { charset, name, label, .. }) => {
                    settings.record(client, Some(charset.as_bytes()));
                    self.label_results(&mut settings, *label);
                    settings.record(connection, Some(name.as_bytes()));
                }
                None => {
                    CHARSET_VARIABLES.iter().for_each(|name| settings.assign(name, "DEFAULT".to_owned()));
                    let default = self.collations.values().find(|known| known.name == self.defaults.text(10));
                    settings.label = default.map_or(settings.label, |default| default.label);
                }
            }
            if flags.contains(Capabilities::IGNORE_SPACE) {
                settings.record(
                    "sql_mode",
                    Some(format!("{sql_mode},IGNORE_SPACE").trim_matches(',').as_bytes()),
                );
            }
            if flags.contains(Capabilities::INTERACTIVE) && self.defaults.bytes(4) != self.defaults.bytes(3) {
                settings.record("wait_timeout", self.defaults.bytes(4));
            }
            Arc::new(settings)
        };
        self.initial_settings.entry((known.map_or(0, |_| collation), flags)).or_insert_with(build).clone()
    }
}
