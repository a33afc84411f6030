//! The cryptography behind TLS, in both directions.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// The certificates of a PEM file, or else those that the system trusts.
pub fn authorities(file: Option<&Path>) -> io::Result<Vec<CertificateDer<'static>>> {
    let Some(file) = file else { return Ok(rustls_native_certs::load_native_certs().certs) };
    let unreadable = |error| io::Error::other(format!("cannot read {}: {error}", file.display()));
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(unreadable)
}
