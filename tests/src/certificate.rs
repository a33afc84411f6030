//! A certificate with its key and the authority that signed it, as PEM files.

use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::Scratch;

pub struct Certificate {
    pub ca: PathBuf,
    pub file: PathBuf,
    pub key: PathBuf,
    _scratch: Scratch,
}

impl Certificate {
    /// Each has an authority of its own.
    pub fn issue(name: &str) -> Self {
        let issue = || {
            let mut authority = CertificateParams::default();
            authority.distinguished_name.push(DnType::CommonName, "test authority");
            authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
            let (key, scratch) = (KeyPair::generate()?, Scratch::create());
            let certificate = CertificateParams::new([name.to_owned()])?.signed_by(&key, &authority)?;
            Ok::<_, rcgen::Error>(Self {
                ca: scratch.write("ca.pem", authority.pem()),
                file: scratch.write("certificate.pem", certificate.pem()),
                key: scratch.write("key.pem", key.serialize_pem()),
                _scratch: scratch,
            })
        };
        issue().expect("a certificate")
    }

    /// The options with which a server shows it.
    pub fn server_options(&self) -> [String; 3] {
        [("ca", &self.ca), ("cert", &self.file), ("key", &self.key)]
            .map(|(name, path)| format!("--ssl-{name}={}", path.display()))
    }
}
