//! Checks who a client is, at login and at a change of user.

use std::sync::Arc;

use bytes::BytesMut;
use secrecy::ExposeSecret;

use super::client::Client;
use super::login::{default_method, exchange};
use super::{Stop, sha2_exchange};
use crate::error;
use crate::gateway::Gateway;
use crate::protocol::handshake::{
    CACHING_SHA2_PASSWORD, Credentials, MORE_DATA, MethodSwitch, NATIVE_PASSWORD, SHA2_ACCEPTED, Scramble,
    fresh_scramble,
};
use crate::protocol::{Capabilities, Wire};
use crate::tenant::{Account, Key, Login, Verifier};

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
    scramble: Scramble,
    is_answered: bool,
) -> Result<Entry, Stop> {
    let login = gateway.find_login(&String::from_utf8_lossy(credentials.user), client.origin);
    let mut attempt = Attempt { gateway, client, wire, credentials, scramble, is_answered };
    let Some(login) = login else { return Err(attempt.fail().await) };
    attempt.prove(&login.verifier, &login.account).await?;
    if let Some(reason) = &login.suspended {
        return Err(attempt.denial(&format!(": the account {reason}")));
    }
    let Credentials { capabilities, collation, database, .. } = *credentials;
    Ok(Entry { login, capabilities, collation, database: database.to_vec(), scramble: attempt.scramble })
}

/// One try at a password.
pub struct Attempt<'a> {
    pub gateway: &'a Gateway,
    pub client: &'a Client,
    pub wire: &'a mut Wire,
    pub credentials: &'a Credentials<'a>,
    pub scramble: Scramble,
    pub is_answered: bool,
}

impl Attempt<'_> {
    /// On success, a mirrored `account` has its key.
    pub async fn prove(&mut self, verifier: &Verifier, account: &Account) -> Result<(), Stop> {
        let (throttle, user) = (&self.gateway.logins.throttle, self.credentials.user);
        let (method, answer) = self.challenge(verifier).await?;
        let is_held = throttle.hold_stranger(self.client, user).await?;
        let known_key = account.mirror.as_ref().and_then(|mirror| mirror.key.get());
        let mut key = None;
        let is_right = match (method, verifier, known_key) {
            (NATIVE_PASSWORD, ..) => {
                key = verifier.accepts_native(&self.scramble, &answer);
                key.is_some()
            }
            (_, Verifier::Crypt(_), Some(Key::Password(password))) => {
                self.accepts_sha2(&Verifier::of(password.expose_secret()), &answer)
            }
            (_, Verifier::Crypt(hash), _) if !answer.is_empty() => {
                key = Box::pin(sha2_exchange::check(self.client, self.wire, hash, self.scramble)).await?;
                key.is_some()
            }
            _ => self.accepts_sha2(verifier, &answer),
        };
        if !is_right {
            throttle.fail(self.client, is_held).await;
            let using = if answer.is_empty() { "NO" } else { "YES" };
            return Err(self.denial(&format!(" (using password: {using})")));
        }
        throttle.succeed(self.client, user);
        if let Some(mirror) = &account.mirror {
            // Of mirrored accounts, only one with no password is proved without revealing a key.
            mirror.key.get_or_init(|| key.unwrap_or_else(|| Key::password(b"")));
        }
        Ok(())
    }

    /// Goes through the motions for a name that has no login, so that it looks like a wrong password.
    pub async fn fail(&mut self) -> Stop {
        let nobody = Account::new(String::new(), Default::default());
        self.prove(&Verifier::Unusable, &nobody).await.err().unwrap_or(Stop::Closed)
    }

    pub fn denial(&self, detail: &str) -> Stop {
        let (name, host) = (String::from_utf8_lossy(self.credentials.user), self.client.host());
        error::ACCESS_DENIED.with(format!("Access denied for user '{name:.80}'@'{host}'{detail}")).into()
    }

    /// Returns the client's answer in a method that `verifier` can check.
    async fn challenge(&mut self, verifier: &Verifier) -> Result<(&'static [u8], BytesMut), Stop> {
        let Credentials { capabilities, method: opened_with, answer, .. } = *self.credentials;
        let can_switch = capabilities.contains(Capabilities::PLUGIN_AUTH);
        let method = match verifier {
            _ if !can_switch => NATIVE_PASSWORD,
            Verifier::Native(_) => NATIVE_PASSWORD,
            Verifier::Crypt(_) => CACHING_SHA2_PASSWORD,
            _ if !self.is_answered => default_method(&self.gateway.backend.facts.load().greeting),
            _ if opened_with == CACHING_SHA2_PASSWORD => CACHING_SHA2_PASSWORD,
            _ => NATIVE_PASSWORD,
        };
        let mut answer = BytesMut::from(answer);
        if can_switch && (!self.is_answered || method != opened_with) {
            let scramble = fresh_scramble();
            self.scramble = scramble;
            self.wire.put(|p| MethodSwitch { method, scramble: Some(scramble) }.write(p));
            answer = exchange(self.wire).await?;
        }
        // For an empty password, some clients answer with one NUL.
        if answer[..] == [0] {
            answer.clear();
        }
        Ok((method, answer))
    }

    fn accepts_sha2(&mut self, verifier: &Verifier, answer: &[u8]) -> bool {
        let is_right = verifier.accepts_sha2(&self.scramble, answer);
        if is_right && !answer.is_empty() {
            self.wire.put(|p| p.extend([MORE_DATA, SHA2_ACCEPTED]));
        }
        is_right
    }
}
