//! The options of `serve`, and the configuration that they and the file add up to.

use std::path::PathBuf;

use anyhow::Context;
use fairgate_config::Config;

use super::DataDirectory;

#[derive(clap::Args)]
pub struct ServeOptions {
    /// The configuration file [default: fairgate.toml in the data directory, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The shared server, as mysql://USER:PASSWORD@HOST:PORT [default: a private mariadbd]
    // A string, because clap would quote a URL that does not parse, password and all.
    #[arg(long, value_name = "URL", env = "FAIRGATE_BACKEND", hide_env_values = true)]
    backend: Option<String>,
    /// Adds the tenant `demo` with sample data, and prints commands to try
    #[arg(long)]
    pub(super) demo: bool,
    /// Starts the demo's gentle traffic at once, as `fairgate demo gentle` does
    #[arg(long, requires = "demo")]
    pub(super) traffic: bool,
    /// Takes over the ports from the gateway that runs on this data directory, which then drains
    #[arg(long)]
    pub(super) takeover: bool,
    /// Adds N to every default port
    #[arg(long, value_name = "N", default_value_t = 0)]
    port_offset: u16,
}

impl ServeOptions {
    pub(super) fn load_config(&self, data: &DataDirectory) -> anyhow::Result<Config> {
        // A link that leads nowhere is a mistake, not an absent file.
        let file = self
            .config
            .clone()
            .or_else(|| Some(data.config()).filter(|path| path.symlink_metadata().is_ok()));
        let mut config = match file {
            Some(path) => Config::load(&path, self.port_offset)?,
            None => Config::parse("", self.port_offset)?,
        };
        if let Some(url) = self.backend.as_deref().filter(|url| !url.is_empty()) {
            config.backend.url = Some(url.parse().context("--backend or FAIRGATE_BACKEND")?);
        }
        let Config { mysql, backend, http, alarms, .. } = &mut config;
        let paths = [
            &mut mysql.socket,
            &mut mysql.tls_certificate,
            &mut mysql.tls_key,
            &mut backend.tls_ca,
            &mut http.tls_certificate,
            &mut http.tls_key,
            &mut alarms.webhook_ca,
        ];
        for path in paths.into_iter().flatten() {
            *path = data.path().join(&path);
        }
        Ok(config)
    }
}
