//! Encryption, with the meanings that libpq gives to `sslmode` and its certificate files.

use std::env;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::revocation::Revocation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

enum Roots {
    System,
    File(PathBuf),
}

pub(super) struct Tls {
    mode: Mode,
    roots: Option<Roots>,
    revocation: Revocation,
    /// The client's certificate and key.
    identity: Option<(PathBuf, PathBuf)>,
    connector: OnceLock<Result<MakeRustlsConnect>>,
}

impl Tls {
    pub(super) fn new(settings: &Settings, host: &str) -> Result<Self> {
        let value = |key: &str| settings.get::<String>(key).map(|given| given.filter(|value| !value.is_empty()));
        let file = |given: Option<String>, usual: &str| match given {
            Some(path) => Some(settings.project_dir().join(path)),
            None => env::home_dir().map(|home| home.join(".postgresql").join(usual)).filter(|path| path.exists()),
        };
        let roots = match value("sslrootcert")? {
            Some(name) if name == "system" => Some(Roots::System),
            given => file(given, "root.crt").map(Roots::File),
        };
        let mode = match value("sslmode")?.as_deref() {
            None if matches!(roots, Some(Roots::System)) => Mode::VerifyFull,
            Some("disable") => Mode::Disable,
            Some("allow") => Mode::Allow,
            Some("prefer") | None => Mode::Prefer,
            Some("require") => Mode::Require,
            Some("verify-ca") => Mode::VerifyCa,
            Some("verify-full") => Mode::VerifyFull,
            Some(_) => {
                return Err(Error::new(ErrorKind::Project, "the connection's `sslmode` is not a known mode")
                    .with_hint("use disable, allow, prefer, require, verify-ca or verify-full"));
            }
        };
        // A Unix socket is never encrypted.
        let mode = if host.starts_with('/') { Mode::Disable } else { mode };
        if roots.is_none() && matches!(mode, Mode::VerifyCa | Mode::VerifyFull) {
            return Err(Error::new(ErrorKind::Project, "the connection's `sslmode` needs certificates to trust")
                .with_hint("set `sslrootcert` to a PEM file, or to `system` for those of the operating system"));
        }
        let identity = match (file(value("sslcert")?, "postgresql.crt"), file(value("sslkey")?, "postgresql.key")) {
            (Some(_), None) => return Err(Error::new(ErrorKind::Project, "a client certificate needs `sslkey`")),
            (certificate, key) => certificate.zip(key),
        };
        let (roots, identity) = if mode == Mode::Disable { (None, None) } else { (roots, identity) };
        let folder = value("sslcrldir")?.map(|path| settings.project_dir().join(path));
        let named = value("sslcrl")?;
        let file = if named.is_none() && folder.is_some() { None } else { file(named, "root.crl") };
        // Only a certificate that is checked can be found revoked.
        let revocation = if roots.is_some() { Revocation { file, folder } } else { Revocation::default() };
        Ok(Self { mode, roots, revocation, identity, connector: OnceLock::new() })
    }

    /// How to connect first, and how to try again if that fails.
    pub(super) fn attempts(&self) -> (SslMode, Option<SslMode>) {
        match self.mode {
            Mode::Disable => (SslMode::Disable, None),
            Mode::Allow => (SslMode::Disable, Some(SslMode::Require)),
            Mode::Prefer => (SslMode::Prefer, Some(SslMode::Disable)),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => (SslMode::Require, None),
        }
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        self.connector.get_or_init(|| self.client_config().map(MakeRustlsConnect::new)).clone()
    }

    fn client_config(&self) -> Result<ClientConfig> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is small and builds everywhere")]
        let provider = Arc::new(ring::default_provider());
        let trusted = match &self.roots {
            None => None,
            Some(Roots::System) => Some(rustls_native_certs::load_native_certs().certs),
            Some(Roots::File(path)) => Some(certificates(path)?),
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(trusted.iter().flatten().cloned());
        let algorithms = provider.signature_verification_algorithms;
        let revocation = self.revocation.verifier(&store, &provider)?;
        let verifier = Verifier { mode: self.mode, trusted, store, revocation, algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::new(ErrorKind::Connection, format!("cannot set up TLS: {error}")))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        // The parser's message could quote a line of the key.
        let secret =
            PrivateKeyDer::from_pem_file(key).map_err(|_| unreadable(key, "expected an unencrypted PEM key"))?;
        builder.with_client_auth_cert(certificates(certificate)?, secret).map_err(|error| unreadable(key, error))
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = std::fs::read(path).map_err(|error| unreadable(path, error))?;
    let found = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).ok_or_else(|| unreadable(path, "expected PEM certificates"))
}

pub(super) fn unreadable(path: &Path, reason: impl Display) -> Error {
    Error::new(ErrorKind::Project, format!("cannot use {}: {reason}", path.display()))
}

/// Checks the chain whenever there are certificates to trust, and the host name only in `verify-full`.
#[derive(Debug)]
struct Verifier {
    mode: Mode,
    trusted: Option<Vec<CertificateDer<'static>>>,
    store: RootCertStore,
    revocation: Option<Arc<WebPkiServerVerifier>>,
    algorithms: WebPkiSupportedAlgorithms,
}

type Signed = Result<HandshakeSignatureValid, rustls::Error>;

impl Verifier {
    /// A certificate that nobody vouches for proves nothing, and may be in an old format that rustls cannot read.
    fn signature(&self, check: impl FnOnce(&WebPkiSupportedAlgorithms) -> Signed) -> Signed {
        if self.trusted.is_some() { check(&self.algorithms) } else { Ok(HandshakeSignatureValid::assertion()) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.store, intermediates, now, self.algorithms.all) {
            // rustls objects to a server that presents an authority's own certificate, as a self-signed one often is.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_))) if trusted.contains(certificate) => {}
            outcome => outcome?,
        }
        if let Some(revocation) = &self.revocation {
            match revocation.verify_server_cert(certificate, intermediates, host, &[], now) {
                // It looks at the name last, and whether that matters is for the mode to say.
                Err(rustls::Error::InvalidCertificate(
                    CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
                )) => {}
                outcome => outcome.map(|_| ())?,
            }
        }
        if self.mode == Mode::VerifyFull {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(&self, message: &[u8], by: &CertificateDer<'_>, dss: &DigitallySignedStruct) -> Signed {
        self.signature(|algorithms| verify_tls12_signature(message, by, dss, algorithms))
    }

    fn verify_tls13_signature(&self, message: &[u8], by: &CertificateDer<'_>, dss: &DigitallySignedStruct) -> Signed {
        self.signature(|algorithms| verify_tls13_signature(message, by, dss, algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
