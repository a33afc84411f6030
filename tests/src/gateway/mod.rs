//! The `fairgate` binary under test: the one beside this binary, or the one that `FAIRGATE_BIN` names.

mod admin;
mod serve;

pub use admin::Reply;
pub use serve::{Gateway, GatewaySetup};

use crate::Server;

/// A server with a gateway in front of it.
pub struct Stack {
    pub gateway: Gateway,
    pub server: Server,
}

impl Stack {
    pub fn start() -> Self {
        Self::with(&[], "")
    }

    /// Takes the server's extra options and the gateway's TOML.
    pub fn with(server_options: &[&str], config: &str) -> Self {
        let server = Server::with_options(server_options);
        Self { gateway: Gateway::setup().backend(&server.url()).config(config).start(), server }
    }
}
