//! A certificate authority that lives as long as the demo, and the certificates of its sites.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::ResolvesServerCertUsingSni;
use rustls::sign::CertifiedKey;
use time::{Duration, OffsetDateTime};
use tokio_rustls::TlsAcceptor;

use super::{DOMAIN, Fallible};

pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

pub(super) struct Site {
    pub(super) name: &'static str,
    pub(super) host: String,
    pub(super) certificate: Certificate,
    pub(super) key: KeyPair,
}

impl Authority {
    pub(super) fn new() -> Fallible<Authority> {
        let mut params = named(CertificateParams::default(), "canaryd demo CA", 3650);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Authority(issuer))
    }

    pub(super) fn pem(&self) -> String {
        self.0.pem()
    }

    pub(super) fn issue(&self, name: &'static str, days_left: i64) -> Fallible<Site> {
        let host = format!("{name}.{DOMAIN}");
        let params = named(CertificateParams::new([host.clone()])?, &host, days_left);
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.0)?;
        Ok(Site {
            name,
            host,
            certificate,
            key,
        })
    }
}

fn named(mut params: CertificateParams, name: &str, days_left: i64) -> CertificateParams {
    let now = OffsetDateTime::now_utc();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = now - Duration::days(10);
    params.not_after = now + Duration::days(days_left);
    params
}

/// Shows each client the certificate of the site that it asks for.
pub(super) fn acceptor(sites: &[Site]) -> Fallible<TlsAcceptor> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth();
    let mut by_name = ResolvesServerCertUsingSni::new();
    for site in sites {
        let chain = vec![site.certificate.der().clone()];
        let key = PrivatePkcs8KeyDer::from(site.key.serialize_der()).into();
        let identity = CertifiedKey::from_der(chain, key, &provider)?;
        by_name.add(&site.host, identity)?;
    }
    Ok(Arc::new(builder.with_cert_resolver(Arc::new(by_name))).into())
}
