//! Making secrets and keeping them: random text, private files, and the master key.
//!
//! The key protects a copy of the control database, such as a backup. It does not protect against
//! someone who can read the whole data directory.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, bail};
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use rand::distr::{Alphanumeric, SampleString};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use crate::tenant::{CryptHash, LoginId, Verifier};

const NONCE_BYTES: usize = 24;

pub fn random_text(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length)
}

/// Replaces `path` durably and all at once with a file that only its owner can read.
pub fn write_private(path: &Path, content: &str) -> anyhow::Result<()> {
    let write = || -> io::Result<()> {
        let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        std::fs::File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// What a login keeps encrypted.
pub(super) struct Credentials {
    pub verifier: Verifier,
    /// Empty for an account of which only the server's hash is known.
    pub account_password: SecretString,
}

impl Credentials {
    pub fn for_new_account(password: &SecretString) -> Self {
        Self {
            verifier: Verifier::of(password.expose_secret().as_bytes()),
            // The suffix satisfies servers that demand every class of character.
            account_password: format!("{}-aZ7", random_text(28)).into(),
        }
    }
}

/// Encrypted [`Credentials`], as `KEY_VERSION:HEX`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sealed(pub(super) String);

pub(super) struct MasterKey {
    version: u32,
    cipher: XChaCha20Poly1305,
}

impl MasterKey {
    /// A missing key is made only if `may_create`: a new one would orphan everything sealed so far.
    pub fn load(path: &Path, may_create: bool) -> anyhow::Result<Self> {
        if !path.try_exists()? {
            if !may_create {
                bail!(
                    "{} is missing, and the tenants' passwords cannot be read without it; restore it from a backup",
                    path.display()
                );
            }
            write_private(path, &format!("1:{}\n", hex::encode(rand::random::<[u8; 32]>())))?;
        }
        let text =
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text).with_context(|| format!("{} is damaged; restore it from a backup", path.display()))
    }

    fn parse(text: &str) -> Option<Self> {
        let (version, key) = versioned(text)?;
        Some(Self { version, cipher: XChaCha20Poly1305::new_from_slice(&key).ok()? })
    }

    /// The result is bound to `login`, so it cannot be moved to another.
    pub fn seal(&self, login: LoginId, credentials: &Credentials) -> Sealed {
        let Credentials { verifier, account_password } = credentials;
        let hashes = match verifier {
            Verifier::Both { native, sha2 } => &[&native[..], sha2].concat()[..],
            Verifier::Native(native) => native,
            Verifier::Crypt(hash) => hash.as_bytes(),
            Verifier::Unusable => &[],
        };
        // Each kind of verifier has a length of its own.
        let plain = [&[hashes.len() as u8], hashes, account_password.expose_secret().as_bytes()].concat();
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: &plain, aad: &login.0.to_be_bytes() };
        let encrypted = self.cipher.encrypt(&XNonce::from(nonce), payload).expect("a password is short");
        Sealed(format!("{}:{}{}", self.version, hex::encode(nonce), hex::encode(encrypted)))
    }

    pub fn open(&self, login: LoginId, sealed: &Sealed) -> Option<Credentials> {
        let (_, bytes) = versioned(&sealed.0).filter(|(version, _)| *version == self.version)?;
        let (nonce, encrypted) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let payload = Payload { msg: encrypted, aad: &login.0.to_be_bytes() };
        let plain = self.cipher.decrypt(&XNonce::from(*nonce), payload).ok()?;
        let (length, rest) = plain.split_first()?;
        let (hashes, password) = rest.split_at_checked((*length).into())?;
        let verifier = match hashes.split_first_chunk() {
            None => Verifier::Unusable,
            Some((native, [])) => Verifier::Native(*native),
            Some((native, rest)) => match rest.try_into() {
                Ok(sha2) => Verifier::Both { native: *native, sha2 },
                Err(_) => Verifier::Crypt(CryptHash::parse(hashes)?),
            },
        };
        Some(Credentials { verifier, account_password: std::str::from_utf8(password).ok()?.into() })
    }
}

fn versioned(text: &str) -> Option<(u32, Vec<u8>)> {
    let (version, bytes) = text.trim().split_once(':')?;
    Some((version.parse().ok()?, hex::decode(bytes).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn opens_only_with_the_same_key_and_login() {
        let key = |digit: &str| MasterKey::parse(&format!("1:{}", digit.repeat(64))).unwrap();
        let credentials =
            Credentials { verifier: Verifier::of(b"client"), account_password: "server".into() };
        let sealed = key("a").seal(LoginId(7), &credentials);
        let opened = key("a").open(LoginId(7), &sealed).unwrap();
        assert_eq!(
            (opened.verifier, opened.account_password.expose_secret()),
            (credentials.verifier, "server")
        );
        assert!(key("a").open(LoginId(8), &sealed).is_none());
        assert!(key("b").open(LoginId(7), &sealed).is_none());
    }
}
