//! Gets a password into MySQL's `caching_sha2_password` cache over a Unix socket.
//!
//! Until an account is in that cache, the server asks for the password itself. On a Unix socket it
//! takes only plain text, where sqlx always tries RSA and is denied. After one login here, sqlx's works.

use std::io;
use std::path::Path;

use mysql_common::constants::{CapabilityFlags as Capability, Command};
use secrecy::ExposeSecret;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::tenant::Account;

const PLUGIN: &[u8] = b"caching_sha2_password\0";
const UTF8MB4: u8 = 45;
/// Any wrong answer to the challenge makes the server ask for the password.
const WRONG_ANSWER: [u8; 32] = [1; 32];
/// A switch of method, the request for the password, and the verdict.
const MAX_ROUNDS: usize = 3;

/// Whether the server took the password.
pub async fn prime(socket: &Path, account: &Account) -> io::Result<bool> {
    let mut stream = UnixStream::connect(socket).await?;
    let (mut sequence, _greeting) = read(&mut stream).await?;
    let capabilities = Capability::CLIENT_PROTOCOL_41
        | Capability::CLIENT_SECURE_CONNECTION
        | Capability::CLIENT_PLUGIN_AUTH;
    let mut reply = [
        &capabilities.bits().to_le_bytes()[..],
        &[0; 4], // No limit on packets.
        &[UTF8MB4],
        &[0; 23],
        account.user.as_bytes(),
        &[0, WRONG_ANSWER.len() as u8],
        &WRONG_ANSWER,
        PLUGIN,
    ]
    .concat();
    for _ in 0..MAX_ROUNDS {
        write(&mut stream, sequence.wrapping_add(1), &reply).await?;
        let packet;
        (sequence, packet) = read(&mut stream).await?;
        reply = match packet.as_slice() {
            [0xFE, plugin @ ..] if plugin.starts_with(PLUGIN) => WRONG_ANSWER.into(),
            [0x01, 0x04] => [account.password.expose_secret().as_bytes(), &[0]].concat(),
            [0x00, ..] => return write(&mut stream, 0, &[Command::COM_QUIT as u8]).await.map(|()| true),
            _ => break,
        };
    }
    Ok(false)
}

async fn read(stream: &mut UnixStream) -> io::Result<(u8, Vec<u8>)> {
    let header = stream.read_u32_le().await?;
    let mut payload = vec![0; header as usize & 0xFF_FFFF];
    stream.read_exact(&mut payload).await?;
    Ok(((header >> 24) as u8, payload))
}

async fn write(stream: &mut UnixStream, sequence: u8, payload: &[u8]) -> io::Result<()> {
    let header = payload.len() as u32 | u32::from(sequence) << 24;
    stream.write_all(&[&header.to_le_bytes(), payload].concat()).await
}
