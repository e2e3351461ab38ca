//! The certificate that a listener serves.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// A certificate and its key, which are reloaded when their files change.
pub(crate) struct Identity {
    files: [PathBuf; 2],
    loaded: Mutex<([Vec<u8>; 2], Arc<ServerConfig>)>,
}

impl Identity {
    pub(crate) fn load(certificate: PathBuf, key: PathBuf) -> Result<Arc<Identity>, String> {
        let files = [certificate, key];
        let contents = read(&files)?;
        let config = configure(&files, &contents)?;
        let loaded = Mutex::new((contents, config));
        Ok(Arc::new(Identity { files, loaded }))
    }

    /// While the files are unreadable or half replaced, the last good pair is used.
    pub(super) fn current(&self) -> Arc<ServerConfig> {
        let mut loaded = self.loaded.lock();
        if let Ok(contents) = read(&self.files)
            && contents != loaded.0
        {
            match configure(&self.files, &contents) {
                Ok(config) => loaded.1 = config,
                Err(error) => tracing::warn!(error, "keeping the last good certificate"),
            }
            loaded.0 = contents;
        }
        loaded.1.clone()
    }
}

fn read([certificate, key]: &[PathBuf; 2]) -> Result<[Vec<u8>; 2], String> {
    let read = |path: &PathBuf| {
        std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    Ok([read(certificate)?, read(key)?])
}

fn configure(
    files: &[PathBuf; 2],
    [certificate, key]: &[Vec<u8>; 2],
) -> Result<Arc<ServerConfig>, String> {
    let [certificate_file, key_file] = files.each_ref().map(|path| path.display());
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(certificate).collect();
    let chain = (chain.ok().filter(|chain| !chain.is_empty()))
        .ok_or_else(|| format!("{certificate_file} holds no PEM certificate"))?;
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|_| format!("{key_file} holds no PEM private key"))?;
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| format!("cannot use {certificate_file} with {key_file}: {error}"))?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config))
}
