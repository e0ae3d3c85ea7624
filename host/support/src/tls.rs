//! What a TLS client trusts.

use std::{path::Path, sync::Arc};

use anyhow::{Context, bail};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

/// Those of the file, or else the system's.
pub fn roots(ca_file: Option<&Path>) -> anyhow::Result<RootCertStore> {
    let certificates = match ca_file {
        Some(path) => CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .with_context(|| format!("cannot read `ca_file` {}", path.display()))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    match ca_file {
        _ if !roots.is_empty() => Ok(roots),
        Some(path) => bail!("`ca_file` {} holds no PEM certificate", path.display()),
        None => bail!("this system has no root certificates: install them, or set `ca_file`"),
    }
}

pub fn client(roots: Arc<RootCertStore>) -> anyhow::Result<ClientConfig> {
    #[allow(deprecated, reason = "every other TLS client in the binary is built on ring")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
