//! The certificate that clients see, and MariaDB's way to vouch for it with no authority.
//!
//! MariaDB's clients since 11.4 verify certificates by default. They accept a self-signed one if the OK that
//! ends the login holds a digest of the password's hash, the scramble and the certificate, which someone in
//! the middle cannot make for a certificate of their own. That needs `mysql_native_password`.

use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use sha2::{Digest, Sha256};

use crate::protocol::ending::OK;
use crate::protocol::handshake::Scramble;
use crate::protocol::tls::provider;
use crate::protocol::{Capabilities, OkPacket, Wire, frame};
use crate::tenant::Verifier;

/// Names the digest that follows.
const SHA256: char = '\u{1}';

pub struct Certificate {
    pub config: Arc<ServerConfig>,
    fingerprint: [u8; 32],
}

impl Certificate {
    pub fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, rustls::Error> {
        let fingerprint = Sha256::digest(chain.first().ok_or(rustls::Error::NoCertificatesPresented)?).into();
        let builder =
            ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_single_cert(chain, key)?;
        // MySQL's drivers do not resume sessions unless told to.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Self { config: Arc::new(config), fingerprint })
    }

    /// Adds the digest to the OK that is queued, if that is all there is. Other clients ignore it.
    pub fn vouch(
        &self,
        wire: &mut Wire,
        capabilities: Capabilities,
        verifier: &Verifier,
        scramble: &Scramble,
    ) {
        let payload = match (frame::header(&wire.output), wire.output.get(frame::HEADER..)) {
            (Some((length, _)), Some(payload @ [OK, ..])) if length == payload.len() => payload.to_vec(),
            _ => return,
        };
        let (Some(hash), Ok(ok)) = (verifier.native_hash(), OkPacket::parse(&payload, capabilities)) else {
            return;
        };
        let digest = Sha256::new().chain_update(hash).chain_update(scramble).chain_update(self.fingerprint);
        let info = format!("{SHA256}{}", hex::encode_upper(digest.finalize()));
        wire.discard_output();
        wire.sequence = wire.sequence.wrapping_sub(1);
        wire.put(|p| OkPacket { info: info.as_bytes(), ..ok }.write(p, OK, capabilities, true));
    }
}
