//! fairgate's configuration file, plans and limits as validated types.
//!
//! The file is strict, because a misspelt limit would otherwise leave a tenant unlimited. A [`Config`]
//! is known to be good: no value in it can stall the gateway or overflow its arithmetic.

mod advice;
mod backend_url;
mod bounds;
mod console;
mod doors;
mod file;
mod kv;
mod limits;
mod list;
mod logstores;
mod network;
mod plans;
mod settings;
mod size;

pub use advice::parse_duration;
pub use backend_url::{BackendAddress, BackendUrl, UrlError};
pub use bounds::{InvalidValue, MAX_DURATION};
pub use console::{AlarmSettings, HistorySettings, HttpSettings, SecretUrl};
pub use doors::{MemcachedSettings, RedisSettings, TenantPort};
pub use file::{Config, ConfigError, Mistake};
pub use kv::{KvEngine, KvSettings};
pub use limits::{LimitOverrides, Limits, Mode};
pub use list::List;
pub use logstores::LogstoreSettings;
pub use network::Network;
pub use plans::Plans;
pub use settings::{BackendSettings, BackendTls, LogFormat, LogLevel, LogSettings, MysqlSettings};
