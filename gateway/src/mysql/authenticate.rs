//! Checks who a client is, at login and at a change of user.

use std::sync::Arc;

use bytes::BytesMut;

use super::Stop;
use super::client::Client;
use super::login::{default_method, exchange};
use crate::error;
use crate::gateway::Gateway;
use crate::protocol::handshake::{
    CACHING_SHA2_PASSWORD, Credentials, MORE_DATA, MethodSwitch, SHA2_ACCEPTED, Scramble, fresh_scramble,
};
use crate::protocol::{Capabilities, Wire};
use crate::tenant::Login;

/// A client that has proved who it is, and what it asked for.
pub struct Entry {
    pub login: Arc<Login>,
    pub capabilities: Capabilities,
    pub collation: u16,
    pub database: Vec<u8>,
    pub scramble: Scramble,
}

/// Checks the answer to `scramble` or, unless it `is_answered`, sets a new challenge first.
pub async fn authenticate(
    gateway: &Gateway,
    client: &Client,
    wire: &mut Wire,
    credentials: &Credentials<'_>,
    mut scramble: Scramble,
    is_answered: bool,
) -> Result<Entry, Stop> {
    let Credentials { capabilities, collation, user, mut method, .. } = *credentials;
    let mut answer = BytesMut::from(credentials.answer);
    if !is_answered && capabilities.contains(Capabilities::PLUGIN_AUTH) {
        method = default_method(&gateway.backend.facts.load().greeting);
        scramble = fresh_scramble();
        wire.put(|p| MethodSwitch { method, scramble: Some(scramble) }.write(p));
        answer = exchange(wire).await?;
    }
    // For an empty password, some clients answer with one NUL.
    let answer = if answer[..] == [0] { &[] } else { &answer[..] };
    let name = String::from_utf8_lossy(user);
    let login = gateway.find_login(&name, client.origin).filter(|login| match method {
        CACHING_SHA2_PASSWORD => login.verifier.accepts_sha2(&scramble, answer),
        _ => login.verifier.accepts_native(&scramble, answer),
    });
    let Some(login) = login else {
        let (host, using) = (client.host(), if answer.is_empty() { "NO" } else { "YES" });
        let message = format!("Access denied for user '{name:.80}'@'{host}' (using password: {using})");
        return Err(error::ACCESS_DENIED.with(message).into());
    };
    // The verifier is always at hand, so the slow path with its RSA key is never needed.
    if method == CACHING_SHA2_PASSWORD && !answer.is_empty() {
        wire.put(|p| p.extend([MORE_DATA, SHA2_ACCEPTED]));
    }
    Ok(Entry { login, capabilities, collation, database: credentials.database.to_vec(), scramble })
}
