//! Checks a client's password without keeping it.

use sha1::{Digest, Sha1};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use super::{CryptHash, Key};

/// What is known of a password.
#[derive(Clone, PartialEq, Eq)]
pub enum Verifier {
    /// The double hashes that MySQL's two challenge-response methods need.
    Both { native: [u8; 20], sha2: [u8; 32] },
    /// As a server stores it for `mysql_native_password`.
    Native([u8; 20]),
    /// As a server stores it for `caching_sha2_password`. Only the password itself can be checked against it.
    Crypt(CryptHash),
    /// No password is right.
    Unusable,
}

impl Verifier {
    pub fn of(password: &[u8]) -> Self {
        Self::Both { native: native_hash(password), sha2: Sha256::digest(Sha256::digest(password)).into() }
    }

    /// Reads a hash from the grant tables.
    pub fn from_stored(stored: &[u8]) -> Self {
        let verifier = match stored {
            [] => Some(Self::of(b"")),
            [b'*', digits @ ..] => hex::FromHex::from_hex(digits).ok().map(Self::Native),
            _ => CryptHash::parse(stored).map(Self::Crypt),
        };
        verifier.unwrap_or(Self::Unusable)
    }

    /// Slow for [`Self::Crypt`].
    pub fn accepts_password(&self, password: &[u8]) -> bool {
        match self {
            Self::Both { native, .. } | Self::Native(native) => native_hash(password).ct_eq(native).into(),
            Self::Crypt(hash) => hash.accepts(password),
            Self::Unusable => false,
        }
    }

    /// What a server stores for `mysql_native_password`.
    pub fn native_hash(&self) -> Option<&[u8; 20]> {
        let (Self::Both { native, .. } | Self::Native(native)) = self else { return None };
        Some(native)
    }

    /// Checks a `mysql_native_password` answer to `scramble`, and returns what a right one reveals.
    pub fn accepts_native(&self, scramble: &[u8], answer: &[u8]) -> Option<Key> {
        let native = self.native_hash()?;
        // Clients answer with nothing when the password is empty.
        if answer.is_empty() {
            return self.accepts_password(b"").then(|| Key::password(b""));
        }
        let mask = Sha1::new().chain_update(scramble).chain_update(native).finalize();
        unmask::<Sha1>(answer, &mask, native).map(|hash| Key::Sha1(hash.into()))
    }

    /// Checks a `caching_sha2_password` answer to `scramble`.
    pub fn accepts_sha2(&self, scramble: &[u8], answer: &[u8]) -> bool {
        let Self::Both { sha2, .. } = self else { return false };
        if answer.is_empty() {
            return self.accepts_password(b"");
        }
        let mask = Sha256::new().chain_update(sha2).chain_update(scramble).finalize();
        unmask::<Sha256>(answer, &mask, sha2).is_some()
    }
}

fn native_hash(password: &[u8]) -> [u8; 20] {
    Sha1::digest(Sha1::digest(password)).into()
}

/// The password's single hash, if `answer` hides the one whose hash is `stored`.
fn unmask<D: Digest>(answer: &[u8], mask: &[u8], stored: &[u8]) -> Option<Vec<u8>> {
    let hash: Vec<u8> = answer.iter().zip(mask).map(|(a, m)| a ^ m).collect();
    (answer.len() == mask.len() && bool::from(D::digest(&hash).as_slice().ct_eq(stored))).then_some(hash)
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Verifier(..)")
    }
}

#[cfg(test)]
mod tests {
    use mysql_common::auth::plugins::caching_sha2_password::scramble_sha256;
    use mysql_common::auth::plugins::mysql_native_password::scramble_native;

    use super::*;

    #[test]
    fn accepts_only_the_right_answer() {
        let (verifier, scramble) = (Verifier::of(b"secret"), [7; 20]);
        let native = scramble_native(&scramble, b"secret").unwrap();
        assert!(verifier.accepts_native(&scramble, &native).is_some());
        assert!(verifier.accepts_sha2(&scramble, &scramble_sha256(&scramble, b"secret").unwrap()));
        assert!(verifier.accepts_native(&[8; 20], &native).is_none());
        assert!(verifier.accepts_native(&scramble, &[&native[..], &[0]].concat()).is_none());
        assert!(!verifier.accepts_sha2(&scramble, &scramble_sha256(&scramble, b"Secret").unwrap()));
        assert!(verifier.accepts_native(&scramble, b"").is_none());
        assert!(Verifier::of(b"").accepts_native(&scramble, b"").is_some());
    }
}
