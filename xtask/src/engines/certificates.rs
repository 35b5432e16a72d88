//! The certificates of a test engine and its clients.

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

/// Both are in PEM.
pub(super) struct Identity {
    pub(super) certificate: String,
    pub(super) key: String,
}

impl Authority {
    pub(super) fn new() -> Result<Self> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?))
    }

    /// Its own, in PEM.
    pub(super) fn certificate(&self) -> String {
        self.0.pem()
    }

    /// For a host or a user.
    pub(super) fn issue(&self, name: &str) -> Result<Identity> {
        let mut subject = CertificateParams::new([name.to_owned()])?;
        subject.distinguished_name.push(DnType::CommonName, name);
        let key = KeyPair::generate()?;
        Ok(Identity { certificate: subject.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}
