//! The hashes that MySQL stores for `caching_sha2_password`: SHA-crypt over SHA-256.
//!
//! MySQL's salt has 20 bytes and the `sha-crypt` crate cuts every salt to 16, so the rounds are spelt out here.
//! A check takes milliseconds, which is too long for the relay's thread.

use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

const SALT_BYTES: usize = 20;
const DIGEST_CHARS: usize = 43;
const ALPHABET: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// The server's own limit. The work grows with the square of the length.
const MAX_PASSWORD_BYTES: usize = 256;

/// `$A$`, the rounds in thousands as three hex digits, `$`, the salt and the digest.
#[derive(Clone, PartialEq, Eq)]
pub struct CryptHash {
    rounds: usize,
    stored: Box<[u8]>,
}

impl CryptHash {
    pub fn parse(stored: &[u8]) -> Option<Self> {
        let (thousands, rest) = stored.strip_prefix(b"$A$")?.split_at_checked(3)?;
        let rounds = usize::from_str_radix(str::from_utf8(thousands).ok()?, 16).ok()? * 1000;
        (rest.strip_prefix(b"$")?.len() == SALT_BYTES + DIGEST_CHARS)
            .then(|| Self { rounds, stored: stored.into() })
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.stored
    }

    pub fn accepts(&self, password: &[u8]) -> bool {
        let (salt, expected) = self.stored["$A$005$".len()..].split_at(SALT_BYTES);
        password.len() <= MAX_PASSWORD_BYTES
            && encode(&stretch(password, salt, self.rounds)).ct_eq(expected).into()
    }
}

fn stretch(password: &[u8], salt: &[u8], rounds: usize) -> [u8; 32] {
    let cycled = |digest: &[u8], length| digest.iter().copied().cycle().take(length).collect::<Vec<u8>>();
    let alternate = Sha256::digest([password, salt, password].concat());
    let mut first = Sha256::new_with_prefix([password, salt, &cycled(&alternate, password.len())].concat());
    for bit in 0..usize::BITS - password.len().leading_zeros() {
        first.update(if password.len() >> bit & 1 == 1 { &alternate[..] } else { password });
    }
    let mut digest: [u8; 32] = first.finalize().into();
    let password = cycled(&Sha256::digest(password.repeat(password.len())), password.len());
    let salt = cycled(&Sha256::digest(salt.repeat(16 + usize::from(digest[0]))), salt.len());
    for round in 0..rounds {
        let ends = [&digest[..], &password[..]];
        digest = Sha256::new_with_prefix(ends[round % 2])
            .chain_update(if round % 3 == 0 { &[][..] } else { &salt })
            .chain_update(if round % 7 == 0 { &[][..] } else { &password })
            .chain_update(ends[1 - round % 2])
            .finalize()
            .into();
    }
    digest
}

/// Base 64 from the low bits up, of bytes that lie ten apart.
fn encode(digest: &[u8; 32]) -> Vec<u8> {
    let triples = (0..10).map(|group| [0, 10, 20].map(|step| digest[(group * 21 + step) % 30]));
    let words =
        triples.chain([[0, digest[31], digest[30]]]).map(|[a, b, c]| u32::from_be_bytes([0, a, b, c]));
    let digits = words.flat_map(|word| [0, 6, 12, 18].map(|shift| ALPHABET[(word >> shift) as usize & 63]));
    digits.take(DIGEST_CHARS).collect()
}
