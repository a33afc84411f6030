//! The cryptography behind TLS, in both directions.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster than aws-lc")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}
