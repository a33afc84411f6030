//! Proves an account to the server, at login and at a change of user.

use fairgate_config::BackendAddress;
use mysql_common::auth::plugins::caching_sha2_password::scramble_sha256;
use mysql_common::auth::plugins::mysql_native_password::scramble_native;
use secrecy::ExposeSecret;

use super::{BackendError, Connection, Connector};
use crate::protocol::ending::{ERROR, OK};
use crate::protocol::handshake::{
    CACHING_SHA2_PASSWORD, Credentials, Greeting, MORE_DATA, MethodSwitch, NATIVE_PASSWORD, SHA2_ACCEPTED,
    SHA2_ASK_FOR_KEY, SHA2_SEND_PASSWORD,
};
use crate::protocol::rows::UTF8MB4_COLLATION;
use crate::protocol::{ErrorPacket, Malformed, OkPacket, Wire};
use crate::tenant::Account;

const MAX_PACKET: usize = 64 * 1024;

impl Connector {
    pub(super) async fn log_in(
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
            let packet = wire.read_packet(MAX_PACKET).await?;
            let terminated = || [password, &[0]].concat();
            let reply = match &packet[..] {
                [OK, ..] => {
                    connection.logged_in(OkPacket::parse(&packet, connection.capabilities)?.status);
                    return Ok(());
                }
                [ERROR, ..] => return Err(ErrorPacket::parse(&packet)?.into()),
                [MORE_DATA, SHA2_ACCEPTED] => continue,
                [MORE_DATA, SHA2_SEND_PASSWORD]
                    if wire.is_encrypted() || matches!(self.address, BackendAddress::Unix(_)) =>
                {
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
