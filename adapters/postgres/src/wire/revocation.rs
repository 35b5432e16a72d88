//! Lists of revoked certificates, from `sslcrl` and `sslcrldir`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateRevocationListDer;
use rustls::pki_types::pem::PemObject;
use sqlweir_core::{Error, ErrorKind, Result};

use super::tls::unreadable;

/// Where the lists are.
#[derive(Default)]
pub(super) struct Revocation {
    pub(super) file: Option<PathBuf>,
    pub(super) folder: Option<PathBuf>,
}

impl Revocation {
    /// What checks a chain against the lists, if there are any. As in libpq, each of its issuers then needs one that has
    /// not expired.
    pub(super) fn verifier(
        &self,
        roots: &RootCertStore,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Option<Arc<WebPkiServerVerifier>>> {
        let in_folder = self.folder.as_deref().map(hashed_files).transpose()?;
        let files = self.file.iter().chain(in_folder.iter().flatten());
        let lists = files.map(|file| lists(file)).collect::<Result<Vec<_>>>()?.concat();
        if lists.is_empty() {
            return Ok(None);
        }
        let builder = WebPkiServerVerifier::builder_with_provider(Arc::new(roots.clone()), provider.clone());
        builder.with_crls(lists).enforce_revocation_expiration().build().map(Some).map_err(|error| {
            Error::new(ErrorKind::Project, format!("cannot use the lists of revoked certificates: {error}"))
                .with_hint("each must be of version 2, with a CRL number")
        })
    }
}

/// The lists that `openssl rehash` has named, like `5ed36f99.r0`.
fn hashed_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut files: Vec<_> = entries.map_err(|error| unreadable(folder, error))?.iter().map(|it| it.path()).collect();
    files.retain(|file| file.extension().and_then(|it| it.to_str()?.strip_prefix('r')?.parse::<u32>().ok()).is_some());
    if files.is_empty() {
        return Err(unreadable(folder, "it has no revocation list that `openssl rehash` has named"));
    }
    Ok(files)
}

fn lists(file: &Path) -> Result<Vec<CertificateRevocationListDer<'static>>> {
    let pem = std::fs::read(file).map_err(|error| unreadable(file, error))?;
    let found = CertificateRevocationListDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>().ok();
    found.filter(|found| !found.is_empty()).ok_or_else(|| unreadable(file, "expected PEM revocation lists"))
}
