//! TLS towards the server. It is required or off: a server that does not offer it is never used in plain text.
//!
//! The trusted certificates are read once, at start-up. No client certificate is sent.

use std::io;
use std::path::Path;
use std::sync::Arc;

use fairgate_config::{BackendAddress, BackendSettings, BackendTls};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::protocol::handshake::{Credentials, Greeting};
use crate::protocol::rows::UTF8MB4_COLLATION;
use crate::protocol::tls::{authorities, provider};
use crate::protocol::{Capabilities, Wire};

pub struct Tls {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl Tls {
    /// `None` if the server is reached in plain text.
    pub fn new(address: &BackendAddress, settings: &BackendSettings) -> io::Result<Option<Self>> {
        let BackendAddress::Tcp { host, .. } = address else { return Ok(None) };
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?;
        let builder = match settings.tls_towards(address) {
            BackendTls::Off => return Ok(None),
            BackendTls::Unverified => {
                let algorithms = builder.crypto_provider().signature_verification_algorithms;
                builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms)))
            }
            BackendTls::Auto | BackendTls::Verify => {
                builder.with_root_certificates(roots(settings.tls_ca.as_deref())?)
            }
        };
        let name = ServerName::try_from(host.clone()).map_err(io::Error::other)?;
        Ok(Some(Self { config: Arc::new(builder.with_no_client_auth()), name }))
    }

    /// Answers the greeting with a request for TLS, and shakes hands.
    pub async fn start(
        &self,
        wire: &mut Wire,
        greeting: &Greeting,
        capabilities: Capabilities,
    ) -> io::Result<()> {
        if !greeting.capabilities.contains(Capabilities::SSL) {
            return Err(io::Error::other("it does not offer TLS (see backend.tls)"));
        }
        let collation = UTF8MB4_COLLATION.into();
        let request =
            Credentials { capabilities, collation, user: b"", answer: b"", database: b"", method: b"" };
        wire.put(|p| request.write_head(p));
        wire.flush().await?;
        wire.connect_tls(self.config.clone(), self.name.clone()).await
    }
}

fn roots(file: Option<&Path>) -> io::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(authorities(file)?) {
        (0, _) => Err(io::Error::other("there is no certificate to trust (see backend.tls_ca)")),
        _ => Ok(roots),
    }
}

/// Checks only that the server holds the key of the certificate that it shows.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
