//! The full exchange of `caching_sha2_password`, in which the client hands over the password itself.
//!
//! A client sends it as it is over TLS or a Unix socket, and otherwise asks for an RSA key. That key is made
//! at first use and never stored, so clients cannot be configured with it in advance.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use rsa::PrivateKey;
use rsa::pkcs8::{EncodePublicKey, LineEnding};
use tokio::sync::Semaphore;

use super::client::Client;
use super::login::exchange;
use super::{Stop, throttle};
use crate::protocol::Wire;
use crate::protocol::handshake::{MORE_DATA, SHA2_ASK_FOR_KEY, SHA2_SEND_PASSWORD, Scramble};
use crate::tenant::{CryptHash, Key};

/// Wrong passwords can take one core and no more.
static TURNS: Semaphore = Semaphore::const_new(1);

/// Sources queue here first, so that a flood from one is not ahead of all the others.
static LANES: [Semaphore; 256] = [const { Semaphore::const_new(1) }; 256];

/// With the public key as PEM. Some clients have room for no more than the server's own 2,048 bits.
static RSA: LazyLock<(PrivateKey, String)> = LazyLock::new(|| {
    let key = PrivateKey::new(&mut rand::rng(), 2048).expect("the size is valid");
    let public = key.as_public_key().to_public_key_pem(LineEnding::LF).expect("a new key encodes");
    (key, public)
});

/// Asks for the password, and returns it if `hash` accepts it.
pub async fn check(
    client: &Client,
    wire: &mut Wire,
    hash: &CryptHash,
    scramble: Scramble,
) -> Result<Option<Key>, Stop> {
    wire.put(|p| p.extend([MORE_DATA, SHA2_SEND_PASSWORD]));
    let mut reply = exchange(wire).await?;
    let is_encrypted = reply[..] == [SHA2_ASK_FOR_KEY];
    if is_encrypted {
        let public = match LazyLock::get(&RSA) {
            Some((_, public)) => public.as_bytes(),
            None => off_relay(|| RSA.1.as_bytes()).await?,
        };
        wire.put(|p| p.extend([&[MORE_DATA], public].concat()));
        reply = exchange(wire).await?;
    }
    let hash = hash.clone();
    in_turn(client, move || {
        let mut terminated = reply.to_vec();
        if is_encrypted {
            terminated = RSA.0.oaep_decrypt::<sha1::Sha1>(&reply).ok()?;
            terminated.iter_mut().zip(scramble.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
        }
        let password = terminated.strip_suffix(&[0])?;
        hash.accepts(password).then(|| Key::password(password))
    })
    .await
}

/// Runs a slow check of `client`'s password on another thread.
pub async fn in_turn<T: Send + 'static>(
    client: &Client,
    check: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Stop> {
    let lane =
        BuildHasherDefault::<DefaultHasher>::new().hash_one(throttle::source(client)) as usize % LANES.len();
    let _lane = LANES[lane].acquire().await;
    off_relay(check).await
}

async fn off_relay<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Stop> {
    let turn = TURNS.acquire().await.map_err(|_| Stop::Closed)?;
    tokio::task::spawn_blocking(move || (work(), turn).0).await.map_err(|_| Stop::Closed)
}
