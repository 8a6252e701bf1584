//! TLS from a certificate and a key.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nunatak_dialect::{Error, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::wrong_setup;

/// Two PEM files.
#[derive(Debug, Clone)]
pub struct Tls {
    /// The server's certificate, followed by any intermediate ones.
    pub certificate: PathBuf,
    /// Its private key, with no passphrase.
    pub key: PathBuf,
}

impl Tls {
    pub(crate) fn acceptor(&self, protocol: &[u8]) -> Result<TlsAcceptor> {
        let chain = CertificateDer::pem_file_iter(&self.certificate).and_then(Iterator::collect);
        let chain: Vec<_> = chain.map_err(|cause| unusable("certificate", &self.certificate, cause))?;
        if chain.is_empty() {
            return Err(unusable("certificate", &self.certificate, "it holds none"));
        }
        let key =
            PrivateKeyDer::from_pem_file(&self.key).map_err(|cause| unusable("key", &self.key, cause))?;
        #[allow(
            deprecated,
            reason = "object_store and sqlx use ring, and one library of cryptography is enough"
        )]
        let cryptography = Arc::new(rustls::crypto::ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(cryptography)
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|cause| unusable("key", &self.key, cause))?;
        config.alpn_protocols = vec![protocol.to_vec()];
        Ok(Arc::new(config).into())
    }
}

fn unusable(what: &str, file: &Path, cause: impl Display) -> Error {
    let message = format!("Cannot use {} as the TLS {what}: {cause}.", file.display());
    wrong_setup(message, "Give a certificate and its key as PEM files, the key with no passphrase.")
}
