//! Opens connections to the server and logs in on them.

use std::sync::Arc;

use arc_swap::ArcSwap;
use fairgate_config::{BackendAddress, BackendSettings};
use mysql_common::auth::plugins::caching_sha2_password::scramble_sha256;
use mysql_common::auth::plugins::mysql_native_password::scramble_native;
use secrecy::ExposeSecret;
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;

use super::{BackendError, Connection};
use crate::protocol::ending::{ERROR, OK};
use crate::protocol::handshake::{
    CACHING_SHA2_PASSWORD, Credentials, Greeting, MORE_DATA, MethodSwitch, NATIVE_PASSWORD, SHA2_ACCEPTED,
    SHA2_ASK_FOR_KEY, SHA2_SEND_PASSWORD,
};
use crate::protocol::rows::UTF8MB4_COLLATION;
use crate::protocol::{Capabilities, ErrorPacket, Malformed, OkPacket, Stream, Wire};
use crate::tenant::Account;

/// Four of the server's own network buffers.
const BUFFER: usize = 64 * 1024;

pub struct Connector {
    address: BackendAddress,
    pub settings: ArcSwap<BackendSettings>,
}

impl Connector {
    pub fn new(address: BackendAddress, settings: &BackendSettings) -> Self {
        Self { address, settings: ArcSwap::new(Arc::new(settings.clone())) }
    }

    /// Logs in with no database, and with those of `wanted` that the server offers.
    pub async fn connect(&self, account: &Account, wanted: Capabilities) -> Result<Connection, BackendError> {
        let connect = async {
            let mut wire = Wire::new(self.dial().await.map_err(BackendError::Unreachable)?, BUFFER);
            let packet = wire.read_packet(BUFFER).await.map_err(BackendError::Unreachable)?;
            if packet.first() == Some(&ERROR) {
                return Err(ErrorPacket::parse(&packet)?.into());
            }
            let greeting = Greeting::parse(&packet)?;
            let capabilities = (Capabilities::BACKEND | wanted) & greeting.capabilities;
            let mut connection = Connection::new(wire, greeting, capabilities);
            self.log_in(&mut connection, account, |credentials, wire| {
                wire.put(|p| credentials.write_login(p))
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

    async fn log_in(
        &self,
        connection: &mut Connection,
        account: &Account,
        open: impl FnOnce(&Credentials<'_>, &mut Wire),
    ) -> Result<(), BackendError> {
        let password = account.password.expose_secret().as_bytes();
        let Connection { wire, greeting, capabilities, .. } = connection;
        if greeting.method != CACHING_SHA2_PASSWORD {
            greeting.method = NATIVE_PASSWORD.to_vec();
        }
        let credentials = Credentials {
            capabilities: *capabilities,
            collation: UTF8MB4_COLLATION.into(),
            user: account.user.as_bytes(),
            answer: &answer(greeting, password),
            database: b"",
            method: &greeting.method,
        };
        open(&credentials, wire);
        loop {
            wire.flush().await?;
            let packet = wire.read_packet(BUFFER).await?;
            let terminated = || [password, &[0]].concat();
            let reply = match &packet[..] {
                [OK, ..] => {
                    connection.logged_in(OkPacket::parse(&packet, connection.capabilities)?.status);
                    return Ok(());
                }
                [ERROR, ..] => return Err(ErrorPacket::parse(&packet)?.into()),
                [MORE_DATA, SHA2_ACCEPTED] => continue,
                [MORE_DATA, SHA2_SEND_PASSWORD] if matches!(self.address, BackendAddress::Unix(_)) => {
                    terminated()
                }
                [MORE_DATA, SHA2_SEND_PASSWORD] => vec![SHA2_ASK_FOR_KEY],
                [MORE_DATA, key @ ..] => {
                    let masked: Vec<u8> = terminated()
                        .iter()
                        .zip(greeting.scramble.iter().cycle())
                        .map(|(p, s)| p ^ s)
                        .collect();
                    mysql_common::crypto::encrypt(&masked, key).map_err(|_| Malformed("public key"))?
                }
                other => {
                    let switch = MethodSwitch::parse(other).ok_or(Malformed("login packet"))?;
                    greeting.scramble = switch
                        .scramble
                        .filter(|_| [NATIVE_PASSWORD, CACHING_SHA2_PASSWORD].contains(&switch.method))
                        .ok_or_else(|| {
                            BackendError::LoginMethod(String::from_utf8_lossy(switch.method).into_owned())
                        })?;
                    greeting.method = switch.method.to_vec();
                    answer(greeting, password)
                }
            };
            wire.put(|p| p.extend(reply));
        }
    }
}

fn answer(challenge: &Greeting, password: &[u8]) -> Vec<u8> {
    let answer = match &*challenge.method {
        CACHING_SHA2_PASSWORD => scramble_sha256(&challenge.scramble, password).map(Vec::from),
        _ => scramble_native(&challenge.scramble, password).map(Vec::from),
    };
    answer.unwrap_or_default()
}
