//! Reads the configuration file. It stops at the first mistake, and names its line and key without
//! quoting the line, which may hold a password.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::de::{DeTable, DeValue};

use crate::{
    AlarmSettings, BackendSettings, HistorySettings, HttpSettings, InvalidValue, KvSettings, LimitOverrides,
    List, LogSettings, LogstoreSettings, MemcachedSettings, MysqlSettings, Plans, RedisSettings,
};

#[derive(Debug, Clone, PartialEq)]
pub struct Config {
    pub mysql: MysqlSettings,
    pub backend: BackendSettings,
    pub kv: KvSettings,
    pub logstores: LogstoreSettings,
    pub redis: RedisSettings,
    pub memcached: MemcachedSettings,
    pub http: HttpSettings,
    pub history: HistorySettings,
    pub alarms: AlarmSettings,
    pub log: LogSettings,
    pub plans: Plans,
    /// The sections whose port nobody asked for, so that fairgate starts even if it is in use.
    pub optional_ports: Vec<&'static str>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Sections {
    mysql: MysqlSettings,
    backend: BackendSettings,
    kv: KvSettings,
    logstores: LogstoreSettings,
    redis: RedisSettings,
    memcached: MemcachedSettings,
    http: HttpSettings,
    history: HistorySettings,
    alarms: AlarmSettings,
    log: LogSettings,
    plans: BTreeMap<String, LimitOverrides>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the configuration file {path}: {cause}")]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{path}: {mistake}")]
    Invalid { path: PathBuf, mistake: Mistake },
}

#[derive(Debug, thiserror::Error)]
pub struct Mistake {
    pub line: Option<usize>,
    /// Dotted, from the top of the file.
    pub key: Option<String>,
    pub problem: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        if let Some(key) = &self.key {
            write!(f, "{key}: ")?;
        }
        f.write_str(&self.problem)
    }
}

impl Config {
    /// The keys that a running gateway does not take up from a reloaded file.
    pub const RESTART_KEYS: [&str; 15] = [
        "mysql.listen",
        "mysql.socket",
        "mysql.threads",
        "backend.url",
        "backend.tls",
        "backend.tls_ca",
        "kv.engine",
        "kv.threads",
        "kv.read_cache",
        "logstores",
        "redis.listen",
        "memcached.listen",
        "memcached.tenant_ports",
        "http.listen",
        "log.format",
    ];

    pub fn load(path: &Path, port_offset: u16) -> Result<Self, ConfigError> {
        let text = std::fs::read_to_string(path)
            .map_err(|cause| ConfigError::Unreadable { path: path.into(), cause })?;
        Self::parse(&text, port_offset).map_err(|mistake| ConfigError::Invalid { path: path.into(), mistake })
    }

    /// `port_offset` is added to each port that the text leaves at its default.
    pub fn parse(text: &str, port_offset: u16) -> Result<Self, Mistake> {
        let mut table = DeTable::parse(text).map_err(|error| syntax_mistake(text, &error))?;
        let source = Source { text, table: table.get_ref().clone() };
        let parents = take_parents(table.get_mut(), &source)?;
        let mut sections: Sections = serde_path_to_error::deserialize(toml::de::Deserializer::from(table))
            .map_err(|error| Mistake {
                line: error.inner().span().map(|span| line_at(text, span.start)),
                key: Some(error.path().to_string()),
                problem: crate::advice::advise(&error.path().to_string(), error.inner().message()),
            })?;

        sections.mysql.validate().map_err(|error| source.invalid(&["mysql"], error))?;
        sections.backend.validate().map_err(|error| source.invalid(&["backend"], error))?;
        sections.logstores.validate().map_err(|error| source.invalid(&["logstores"], error))?;
        sections.kv.validate().map_err(|error| source.invalid(&["kv"], error))?;
        sections.redis.validate().map_err(|error| source.invalid(&["redis"], error))?;
        sections.memcached.validate().map_err(|error| source.invalid(&["memcached"], error))?;
        sections.http.validate().map_err(|error| source.invalid(&["http"], error))?;
        sections.history.validate().map_err(|error| source.invalid(&["history"], error))?;
        sections.alarms.validate().map_err(|error| source.invalid(&["alarms"], error))?;
        for (name, overrides) in &sections.plans {
            overrides.validate().map_err(|error| source.invalid(&["plans", name], error))?;
        }
        let plans = Plans::resolve(sections.plans, &parents)
            .map_err(|broken| source.mistake(&["plans", &broken.plan, "inherits"], broken.problem))?;

        let moved = |section, mut listen: SocketAddr| {
            let key = [section, "listen"];
            if source.line_of(&key).is_none() {
                let port = listen.port().checked_add(port_offset);
                listen
                    .set_port(port.ok_or_else(|| source.mistake(&key, "--port-offset takes it past 65535"))?);
            }
            Ok(listen)
        };
        sections.mysql.listen =
            sections.mysql.listen.iter().map(|listen| moved("mysql", *listen)).collect::<Result<_, _>>()?;
        sections.http.listen = moved("http", sections.http.listen)?;
        let Sections {
            mysql,
            backend,
            kv,
            logstores,
            mut redis,
            mut memcached,
            http,
            history,
            alarms,
            log,
            ..
        } = sections;
        let mut optional_ports = Vec::new();
        for (section, listen) in [("redis", &mut redis.listen), ("memcached", &mut memcached.listen)] {
            if source.line_of(&[section, "listen"]).is_none() {
                *listen = List::from_iter(listen.iter().filter_map(|listen| moved(section, *listen).ok()));
                optional_ports.push(section);
            }
        }
        Ok(Self {
            mysql,
            backend,
            kv,
            logstores,
            redis,
            memcached,
            http,
            history,
            alarms,
            log,
            plans,
            optional_ports,
        })
    }

    /// Takes the values of [`Self::RESTART_KEYS`] from `running`, and returns the keys that differed.
    pub fn keep_restart_keys(&mut self, running: &Self) -> Vec<&'static str> {
        fn keep<T: PartialEq + Clone>(new: &mut T, running: &T) -> bool {
            std::mem::replace(new, running.clone()) != *running
        }
        let differed = [
            keep(&mut self.mysql.listen, &running.mysql.listen),
            keep(&mut self.mysql.socket, &running.mysql.socket),
            keep(&mut self.mysql.threads, &running.mysql.threads),
            keep(&mut self.backend.url, &running.backend.url),
            keep(&mut self.backend.tls, &running.backend.tls),
            keep(&mut self.backend.tls_ca, &running.backend.tls_ca),
            keep(&mut self.kv.engine, &running.kv.engine),
            keep(&mut self.kv.threads, &running.kv.threads),
            keep(&mut self.kv.read_cache, &running.kv.read_cache),
            keep(&mut self.logstores, &running.logstores),
            keep(&mut self.redis.listen, &running.redis.listen),
            keep(&mut self.memcached.listen, &running.memcached.listen),
            keep(&mut self.memcached.tenant_ports, &running.memcached.tenant_ports),
            keep(&mut self.http.listen, &running.http.listen),
            keep(&mut self.log.format, &running.log.format),
        ];
        self.optional_ports.clone_from(&running.optional_ports);
        Self::RESTART_KEYS
            .into_iter()
            .zip(differed)
            .filter_map(|(key, differed)| differed.then_some(key))
            .collect()
    }
}

/// Takes `inherits` out of each plan, leaving only limits. Serde's `flatten` would lose their lines.
fn take_parents(root: &mut DeTable, source: &Source) -> Result<BTreeMap<String, String>, Mistake> {
    let mut parents = BTreeMap::new();
    let Some(DeValue::Table(plans)) = root.get_mut("plans").map(|plans| plans.get_mut()) else {
        return Ok(parents);
    };
    for (name, plan) in plans.iter_mut() {
        let DeValue::Table(plan) = plan.get_mut() else { continue };
        let Some(parent) = plan.remove("inherits") else { continue };
        let Some(parent) = parent.get_ref().as_str() else {
            return Err(
                source.mistake(&["plans", name.get_ref(), "inherits"], "must be a plan's name, in quotes")
            );
        };
        parents.insert(name.get_ref().to_string(), parent.to_owned());
    }
    Ok(parents)
}

/// Finds where in the file a key stands.
struct Source<'a> {
    text: &'a str,
    table: DeTable<'a>,
}

impl Source<'_> {
    fn line_of(&self, path: &[&str]) -> Option<usize> {
        let (key, sections) = path.split_last()?;
        let table =
            sections.iter().try_fold(&self.table, |table, name| table.get(*name)?.get_ref().as_table())?;
        Some(line_at(self.text, table.get(*key)?.span().start))
    }

    fn mistake(&self, path: &[&str], problem: impl Into<String>) -> Mistake {
        Mistake { line: self.line_of(path), key: Some(path.join(".")), problem: problem.into() }
    }

    fn invalid(&self, section: &[&str], error: InvalidValue) -> Mistake {
        self.mistake(&[section, &[&error.key]].concat(), error.problem)
    }
}

fn syntax_mistake(text: &str, error: &toml::de::Error) -> Mistake {
    let line = error.span().map(|span| line_at(text, span.start));
    let key = line.and_then(|line| text.lines().nth(line - 1)?.split_once('=')).map(|(key, _)| key.trim());
    let key = key.filter(|key| key.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)));
    Mistake { line, key: key.map(Into::into), problem: error.message().into() }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}
