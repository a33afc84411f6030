//! What a test's clients connect to, for tests whose right answer is whatever a plain server does.

use crate::{Gateway, Login, Server, setting};

/// A gateway in front of a server or, when `FAIRGATE_TEST_DIRECT` is set, the server alone.
pub struct Front {
    pub gateway: Option<Gateway>,
    pub server: Server,
}

impl Front {
    pub fn start() -> Self {
        Self::with(&[], "")
    }

    /// Takes the server's extra options and the gateway's TOML.
    pub fn with(server_options: &[&str], config: &str) -> Self {
        let server = Server::with_options(server_options);
        let gateway =
            (!Self::is_direct()).then(|| Gateway::setup().backend(&server.url()).config(config).start());
        Self { gateway, server }
    }

    pub fn is_direct() -> bool {
        setting("FAIRGATE_TEST_DIRECT").is_some()
    }

    /// A tenant of the default plan with `limits` overridden, or an ordinary account of the server.
    #[track_caller]
    pub fn create_tenant(&self, name: &str, limits: &[&str]) -> Login {
        match &self.gateway {
            Some(gateway) => gateway.create_tenant_with(name, limits),
            None => self.server.create_account(name),
        }
    }
}
