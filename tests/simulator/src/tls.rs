//! A private certificate authority, like a cluster's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub struct Authority {
    pub pem: String,
    /// For `localhost` and `127.0.0.1`.
    pub server_pem: String,
    pub server_key_pem: String,
}

/// Gives each authority a name of its own.
static NUMBER: AtomicU32 = AtomicU32::new(1);

impl Authority {
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(
            DnType::CommonName,
            format!("simulator CA {}", NUMBER.fetch_add(1, Ordering::Relaxed)),
        );
        let key = KeyPair::generate().expect("a key");
        let pem = params.self_signed(&key).expect("a CA certificate").pem();
        let server_key = KeyPair::generate().expect("a key");
        let names = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])
            .expect("valid names");
        let server =
            names.signed_by(&server_key, &Issuer::new(params, key)).expect("a server certificate");
        Self { pem, server_pem: server.pem(), server_key_pem: server_key.serialize_pem() }
    }

    pub(crate) fn server_config(&self) -> Arc<ServerConfig> {
        let certificate = CertificateDer::from_pem_slice(self.server_pem.as_bytes())
            .expect("our own certificate");
        let key =
            PrivateKeyDer::from_pem_slice(self.server_key_pem.as_bytes()).expect("our own key");
        Arc::new(
            ServerConfig::builder_with_provider(
                rustls::crypto::aws_lc_rs::default_provider().into(),
            )
            .with_safe_default_protocol_versions()
            .expect("the default versions")
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .expect("a matching key"),
        )
    }
}
