//! An account of the server whose password the gateway was never told.
//!
//! Only its hash is stored. A client's login reveals enough to log in to the server in turn, and that stays
//! in memory: after a restart the first client supplies it again.

use std::sync::OnceLock;

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretSlice};

use super::{Account, Verifier};

/// What the gateway proves an account with.
#[derive(Debug, Clone)]
pub enum Key {
    Password(SecretSlice<u8>),
    /// SHA-1 of the password, which is all that `mysql_native_password` takes.
    Sha1(SecretSlice<u8>),
}

impl Key {
    pub fn password(password: &[u8]) -> Self {
        Self::Password(password.to_vec().into())
    }
}

#[derive(Debug, Default)]
pub struct Mirror {
    /// The host of the row that the server must choose for the gateway.
    pub host: String,
    pub key: OnceLock<Key>,
    /// What a client is changing the password to, so that its key outlives the change.
    pub next_key: Mutex<Option<Key>>,
}

impl Mirror {
    /// Keeps what was learnt under `before`, if that fits the account's present `verifier`.
    pub fn new(host: String, verifier: &Verifier, before: Option<(&Account, &Verifier)>) -> Self {
        let key = before.and_then(|(account, old_verifier)| {
            if old_verifier == verifier {
                return account.key();
            }
            let next = account.mirror.as_ref().and_then(|mirror| mirror.next_key.lock().clone());
            next.into_iter().chain(account.key()).find(
                |key| matches!(key, Key::Password(password) if verifier.accepts_password(password.expose_secret())),
            )
        });
        Self { host, key: key.map(OnceLock::from).unwrap_or_default(), ..Self::default() }
    }
}
