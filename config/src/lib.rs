//! fairgate's configuration file, plans and limits as validated types.

mod limits;

pub use limits::{LimitOverrides, Limits, Mode};

mod settings;
pub use settings::{BackendAddress, BackendSettings, MysqlSettings};
