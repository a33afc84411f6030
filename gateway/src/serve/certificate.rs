//! Reads the certificates for clients: a configured one, or a self-signed one made on first use.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use fairgate_config::{Config, MysqlSettings};
use rcgen::{CertificateParams, DnType, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::DataDirectory;
use crate::control::secret::write_private;
use crate::mysql::certificate::Certificate;

pub struct Certificates {
    /// `None` if that port is not to offer TLS.
    pub mysql: Option<Arc<Certificate>>,
    pub http: Arc<ServerConfig>,
}

pub fn load(data: &DataDirectory, Config { mysql, http, .. }: &Config) -> anyhow::Result<Certificates> {
    let usual = mysql.tls_certificate.clone().zip(mysql.tls_key.clone()).filter(|_| mysql.tls);
    let own = http.tls_certificate.clone().zip(http.tls_key.clone());
    Ok(Certificates {
        mysql: mysql.tls.then(|| load_one(data, usual.clone(), mysql)).transpose()?,
        http: load_one(data, own.or(usual), mysql)?.config.clone(),
    })
}

fn load_one(
    data: &DataDirectory,
    configured: Option<(PathBuf, PathBuf)>,
    settings: &MysqlSettings,
) -> anyhow::Result<Arc<Certificate>> {
    let own = (data.file("tls.crt"), data.file("tls.key"));
    if configured.is_none() && !own.0.try_exists()? {
        generate(&own.0, &own.1, settings)?;
    }
    let (certificate, key) = configured.unwrap_or(own);
    let unusable =
        || format!("cannot use the certificate {} with the key {}", certificate.display(), key.display());
    Ok(Arc::new(read(&certificate, &key).with_context(unusable)?))
}

fn read(certificate: &Path, key: &Path) -> anyhow::Result<Certificate> {
    let chain = CertificateDer::pem_file_iter(certificate)?.collect::<Result<_, _>>()?;
    Ok(Certificate::new(chain, PrivateKeyDer::from_pem_file(key)?)?)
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
