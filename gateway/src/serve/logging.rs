//! Structured logs on standard error.

use std::io::{self, IsTerminal};

use fairgate_config::{LogFormat, LogLevel, LogSettings};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Registry, fmt, reload};

pub struct Logging(reload::Handle<Targets, Registry>);

impl Logging {
    pub fn start(settings: &LogSettings) -> Self {
        let (filter, handle) = reload::Layer::new(filter(settings.level));
        // Reporting a failed write would panic, if the failure is that nobody reads standard error any more.
        let layer = fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
        let layer = match settings.format {
            LogFormat::Text => layer.with_ansi(io::stderr().is_terminal()).boxed(),
            LogFormat::Json => layer.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(filter).with(layer).init();
        Self(handle)
    }

    pub fn set_level(&self, level: LogLevel) {
        self.0.reload(filter(level)).expect("the subscriber lives as long as the process");
    }
}

/// Libraries stay at warnings: what they say below that may quote a statement or a request.
fn filter(level: LogLevel) -> Targets {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Trace => Level::TRACE,
    };
    Targets::new().with_default(level.min(Level::WARN)).with_target("fairgate", level)
}
