//! Checks a client's password without keeping it.

use sha1::{Digest, Sha1};
use sha2::Sha256;
use subtle::ConstantTimeEq;

/// The double hashes of a password that MySQL's two challenge-response methods need.
#[derive(Clone, PartialEq, Eq)]
pub struct Verifier {
    pub native: [u8; 20],
    pub sha2: [u8; 32],
}

impl Verifier {
    pub fn of(password: &[u8]) -> Self {
        Self {
            native: Sha1::digest(Sha1::digest(password)).into(),
            sha2: Sha256::digest(Sha256::digest(password)).into(),
        }
    }

    pub fn accepts_password(&self, password: &[u8]) -> bool {
        Self::of(password).native.ct_eq(&self.native).into()
    }

    /// Checks a `mysql_native_password` answer to `scramble`.
    pub fn accepts_native(&self, scramble: &[u8], answer: &[u8]) -> bool {
        let mask = Sha1::new().chain_update(scramble).chain_update(self.native).finalize();
        self.unmasks_to::<Sha1>(answer, &mask, &self.native)
    }

    /// Checks a `caching_sha2_password` answer to `scramble`.
    pub fn accepts_sha2(&self, scramble: &[u8], answer: &[u8]) -> bool {
        let mask = Sha256::new().chain_update(self.sha2).chain_update(scramble).finalize();
        self.unmasks_to::<Sha256>(answer, &mask, &self.sha2)
    }

    fn unmasks_to<D: Digest>(&self, answer: &[u8], mask: &[u8], stored: &[u8]) -> bool {
        // Clients answer with nothing when the password is empty.
        if answer.is_empty() {
            return self.accepts_password(b"");
        }
        let single_hash: Vec<u8> = answer.iter().zip(mask).map(|(a, m)| a ^ m).collect();
        answer.len() == mask.len() && bool::from(D::digest(single_hash).as_slice().ct_eq(stored))
    }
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
        assert!(verifier.accepts_native(&scramble, &native));
        assert!(verifier.accepts_sha2(&scramble, &scramble_sha256(&scramble, b"secret").unwrap()));
        assert!(!verifier.accepts_native(&[8; 20], &native));
        assert!(!verifier.accepts_native(&scramble, &[&native[..], &[0]].concat()));
        assert!(!verifier.accepts_sha2(&scramble, &scramble_sha256(&scramble, b"Secret").unwrap()));
        assert!(!verifier.accepts_native(&scramble, b""));
        assert!(Verifier::of(b"").accepts_native(&scramble, b""));
    }
}
