//! Opens connections to the server and starts them afresh.

use std::sync::Arc;

use arc_swap::ArcSwap;
use fairgate_config::{BackendAddress, BackendSettings};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;

use super::tls::Tls;
use super::{BackendError, Connection};
use crate::bypass::OwnThreads;
use crate::protocol::ending::ERROR;
use crate::protocol::handshake::{Credentials, Greeting};
use crate::protocol::rows::UTF8MB4_COLLATION;
use crate::protocol::{Capabilities, ErrorPacket, Stream, Wire};
use crate::tenant::Account;

/// Four of the server's own network buffers.
const BUFFER: usize = 64 * 1024;

pub struct Connector {
    pub address: BackendAddress,
    tls: Option<Tls>,
    pub settings: ArcSwap<BackendSettings>,
    pub own_threads: OwnThreads,
}

impl Connector {
    pub fn new(address: BackendAddress, settings: &BackendSettings) -> std::io::Result<Self> {
        let tls = Tls::new(&address, settings)?;
        Ok(Self {
            address,
            tls,
            settings: ArcSwap::new(Arc::new(settings.clone())),
            own_threads: OwnThreads::default(),
        })
    }

    /// Logs in with no database, and with those of `wanted` that the server offers.
    pub async fn connect(&self, account: &Account, wanted: Capabilities) -> Result<Connection, BackendError> {
        let connection =
            self.connect_like(account, Capabilities::BACKEND | wanted, UTF8MB4_COLLATION.into()).await?;
        self.own_threads.note(connection.thread());
        Ok(connection)
    }

    /// The same, with no flags of the gateway's own.
    pub async fn connect_like(
        &self,
        account: &Account,
        wanted: Capabilities,
        collation: u16,
    ) -> Result<Connection, BackendError> {
        let connect = async {
            let mut wire = Wire::new(self.dial().await.map_err(BackendError::Unreachable)?, BUFFER);
            let packet = wire.read_packet(BUFFER).await.map_err(BackendError::Unreachable)?;
            if packet.first() == Some(&ERROR) {
                return Err(ErrorPacket::parse(&packet)?.into());
            }
            let greeting = Greeting::parse(&packet)?;
            let mut capabilities = wanted & greeting.capabilities;
            if let Some(tls) = &self.tls {
                capabilities |= Capabilities::SSL;
                // Boxed, or every client's task would have room for a handshake.
                Box::pin(tls.start(&mut wire, &greeting, capabilities))
                    .await
                    .map_err(BackendError::Unreachable)?;
            }
            let mut connection = Connection::new(wire, greeting, capabilities);
            self.log_in(&mut connection, account, |credentials, wire| {
                wire.put(|p| Credentials { collation, ..*credentials }.write_login(p))
            })
            .await?;
            Ok(connection)
        };
        timeout(self.settings.load().connect_timeout, connect).await?
    }

    /// Starts the connection afresh as `account`: the server rolls back and drops all that it held.
    pub async fn change_user(
        &self,
        connection: &mut Connection,
        account: &Account,
    ) -> Result<(), BackendError> {
        connection.forget_session();
        let change = self.log_in(connection, account, |credentials, wire| {
            wire.put_command(|p| credentials.write_change(p))
        });
        // A rollback can take long, but the caller then closes the connection, which ends in the same state.
        timeout(self.settings.load().connect_timeout, change).await?
    }

    async fn dial(&self) -> std::io::Result<Stream> {
        Ok(match &self.address {
            BackendAddress::Unix(path) => Box::new(UnixStream::connect(path).await?),
            BackendAddress::Tcp { host, port } => {
                let stream = TcpStream::connect((host.as_str(), *port)).await?;
                stream.set_nodelay(true)?;
                rustix::net::sockopt::set_socket_keepalive(&stream, true)?;
                Box::new(stream)
            }
        })
    }
}
