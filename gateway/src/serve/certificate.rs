//! The certificate that clients see: the configured one, or a self-signed one made on first use.

use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use fairgate_config::MysqlSettings;
use rcgen::{CertificateParams, DnType, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;

use super::DataDirectory;
use crate::control::secret::write_private;
use crate::protocol::tls::provider;

/// `None` if TLS is not to be offered.
pub fn load(data: &DataDirectory, settings: &MysqlSettings) -> anyhow::Result<Option<Arc<ServerConfig>>> {
    if !settings.tls {
        return Ok(None);
    }
    let own = (data.file("tls.crt"), data.file("tls.key"));
    let configured = settings.tls_certificate.clone().zip(settings.tls_key.clone());
    if configured.is_none() && !own.0.try_exists()? {
        generate(&own.0, &own.1, settings)?;
    }
    let (certificate, key) = configured.unwrap_or(own);
    let unusable =
        || format!("cannot use the certificate {} with the key {}", certificate.display(), key.display());
    Ok(Some(Arc::new(read(&certificate, &key).with_context(unusable)?)))
}

fn read(certificate: &Path, key: &Path) -> anyhow::Result<ServerConfig> {
    let chain = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
    let key = PrivateKeyDer::from_pem_file(key)?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    // MySQL's drivers do not resume sessions unless told to.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(config)
}

/// Names this machine and the addresses listened on, so that a client that trusts the file can verify it.
fn generate(certificate: &Path, key: &Path, settings: &MysqlSettings) -> anyhow::Result<()> {
    let mut names = Vec::from(["localhost", "127.0.0.1", "::1"].map(String::from));
    let addresses = settings.listen.iter().map(|address| address.ip()).filter(|ip| !ip.is_unspecified());
    names.extend(addresses.map(|ip| ip.to_string()));
    names.push(rustix::system::uname().nodename().to_string_lossy().into_owned());
    names.retain(|name| !name.is_empty() && name.is_ascii());
    names.sort();
    names.dedup();
    let (mut parameters, pair) = (CertificateParams::new(names)?, KeyPair::generate()?);
    parameters.distinguished_name.push(DnType::CommonName, "fairgate");
    // The certificate comes last, so an interrupted run is simply done again.
    write_private(key, &pair.serialize_pem())?;
    write_private(certificate, &parameters.self_signed(&pair)?.pem())
}
