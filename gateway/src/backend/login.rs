//! Proves an account to the server, at login and at a change of user.

use fairgate_config::BackendAddress;
use mysql_common::auth::plugins::caching_sha2_password::scramble_sha256;
use mysql_common::auth::plugins::mysql_native_password::scramble_native;
use secrecy::ExposeSecret;
use sha1::{Digest, Sha1};

use super::{BackendError, Connection, Connector};
use crate::protocol::ending::{ERROR, OK};
use crate::protocol::handshake::{
    CACHING_SHA2_PASSWORD, Credentials, Greeting, MORE_DATA, MethodSwitch, NATIVE_PASSWORD, SHA2_ACCEPTED,
    SHA2_ASK_FOR_KEY, SHA2_SEND_PASSWORD,
};
use crate::protocol::rows::UTF8MB4_COLLATION;
use crate::protocol::{ErrorPacket, Malformed, OkPacket, Wire};
use crate::tenant::{Account, Key};

const MAX_PACKET: usize = 64 * 1024;

impl Connector {
    pub(super) async fn log_in(
        &self,
        connection: &mut Connection,
        account: &Account,
        open: impl FnOnce(&Credentials<'_>, &mut Wire),
    ) -> Result<(), BackendError> {
        let key = account.key().ok_or(BackendError::OtherAccount)?;
        self.prove(connection, &account.user, &key, open).await?;
        let Some(mirror) = &account.mirror else { return Ok(()) };
        // The server chooses the row by the gateway's address, and rows can change between two polls.
        let rows = connection.query("SELECT CAST(CURRENT_USER() AS BINARY) LIMIT 1").await?.into_rows()?;
        let expected = format!("{}@{}", account.user, mirror.host);
        rows.iter().any(|row| row.text(0) == expected).then_some(()).ok_or(BackendError::OtherAccount)
    }

    async fn prove(
        &self,
        connection: &mut Connection,
        user: &str,
        key: &Key,
        open: impl FnOnce(&Credentials<'_>, &mut Wire),
    ) -> Result<(), BackendError> {
        let Connection { wire, greeting, capabilities, .. } = connection;
        if greeting.method != CACHING_SHA2_PASSWORD || matches!(key, Key::Sha1(_)) {
            greeting.method = NATIVE_PASSWORD.to_vec();
        }
        let credentials = Credentials {
            capabilities: *capabilities,
            collation: UTF8MB4_COLLATION.into(),
            user: user.as_bytes(),
            answer: &answer(greeting, key)?,
            database: b"",
            method: &greeting.method,
        };
        open(&credentials, wire);
        loop {
            wire.flush().await?;
            let packet = wire.read_packet(MAX_PACKET).await?;
            let terminated = || password_of(key).map(|password| [password, &[0]].concat());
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
                    terminated()?
                }
                [MORE_DATA, SHA2_SEND_PASSWORD] => vec![SHA2_ASK_FOR_KEY],
                [MORE_DATA, key @ ..] => {
                    let masked: Vec<u8> = terminated()?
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
                    answer(greeting, key)?
                }
            };
            wire.put(|p| p.extend(reply));
        }
    }
}

fn answer(challenge: &Greeting, key: &Key) -> Result<Vec<u8>, BackendError> {
    let answer = match (&*challenge.method, key) {
        (NATIVE_PASSWORD, Key::Sha1(hash)) => {
            let hash = hash.expose_secret();
            let mask = Sha1::new_with_prefix(challenge.scramble).chain_update(Sha1::digest(hash)).finalize();
            Some(hash.iter().zip(mask).map(|(h, m)| h ^ m).collect())
        }
        (NATIVE_PASSWORD, _) => scramble_native(&challenge.scramble, password_of(key)?).map(Vec::from),
        _ => scramble_sha256(&challenge.scramble, password_of(key)?).map(Vec::from),
    };
    Ok(answer.unwrap_or_default())
}

fn password_of(key: &Key) -> Result<&[u8], BackendError> {
    match key {
        Key::Password(password) => Ok(password.expose_secret()),
        Key::Sha1(_) => Err(BackendError::OtherAccount),
    }
}
