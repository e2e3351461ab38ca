//! TLS handshakes. Each is a full one: a resumed session would show no certificate, and so hide
//! one that was replaced or has expired.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::client::{Resumption, Tls12Resumption};
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::{self, kx_group};
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::sign::CertifiedKey;
use rustls::{CipherSuite, ClientConfig, ProtocolVersion, SupportedCipherSuite};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::certificate::Summary;
use super::key_shares::KeyShares;
use super::p521::P521;
use super::trust::algorithms::key_type_of;
use super::trust::{Roots, SYSTEM_CACHE_BYTES};
use super::verifier::RecordingVerifier;
use super::{Host, Net, Stream, certificate, errors};
use crate::results::{Failure, Findings, Handshake, Phase, Phases, Reason, ServedChain};
use crate::spec::{self, KeyType, TlsVersion};

/// How many distinct `ca` texts, and how many client certificates, are cached.
const CAPACITY: usize = 256;

/// The configuration that all connections share. Each sets its own verifier on a copy.
fn base(key_type: Option<KeyType>, version: Option<TlsVersion>) -> Result<ClientConfig, Failure> {
    static SHARED: [OnceLock<Result<ClientConfig, Failure>>; 9] = [const { OnceLock::new() }; 9];
    let index = 3 * key_type.map_or(2, |it| it as usize) + version.map_or(2, |it| it as usize);
    SHARED[index]
        .get_or_init(|| new_base(key_type, version))
        .clone()
}

fn new_base(
    key_type: Option<KeyType>,
    version: Option<TlsVersion>,
) -> Result<ClientConfig, Failure> {
    let mut provider = CryptoProvider {
        // With P-384 second, as it is by default, a server without ML-KEM picks it: twice the CPU.
        kx_groups: vec![
            kx_group::X25519MLKEM768,
            kx_group::X25519,
            kx_group::SECP256R1,
            kx_group::SECP384R1,
            &P521,
        ],
        ..aws_lc_rs::default_provider()
    };
    // AES-128 goes first, as in browsers: its hash, SHA-256, is the one that CPUs have instructions for.
    let is_costlier =
        |suite: &SupportedCipherSuite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256;
    provider.cipher_suites.sort_by_key(is_costlier);
    // In TLS 1.2 it is the cipher suite that chooses the certificate.
    provider.cipher_suites.retain(|suite| match suite {
        SupportedCipherSuite::Tls12(suite) if key_type.is_some() => {
            suite.sign.iter().any(|it| key_type_of(*it) == key_type)
        }
        _ => true,
    });
    // The first random bytes take tens of milliseconds, which no target should be charged with.
    provider.secure_random.fill(&mut [0]).ok();
    let versions = match version {
        None => rustls::DEFAULT_VERSIONS,
        Some(TlsVersion::Tls12) => &[&rustls::version::TLS12],
        Some(TlsVersion::Tls13) => &[&rustls::version::TLS13],
    };
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(versions)
        .map_err(|_| Failure::new(Reason::Tls, "this build of canaryd cannot speak TLS"))?
        .with_root_certificates(rustls::RootCertStore::empty())
        .with_no_client_auth();
    config.resumption =
        Resumption::store(Arc::new(KeyShares::new())).tls12_resumption(Tls12Resumption::Disabled);
    Ok(config)
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Settings<'a> {
    pub(crate) ca: Option<&'a str>,
    pub(crate) cert: Option<&'a str>,
    pub(crate) key: Option<&'a str>,
    pub(crate) server_name: Option<&'a str>,
    pub(crate) insecure: bool,
    pub(crate) key_type: Option<KeyType>,
    pub(crate) version: Option<TlsVersion>,
    pub(crate) revocation: bool,
    /// As a check's `proxy` field, for fetching revocation lists.
    pub(crate) proxy: Option<&'a str>,
    pub(crate) alpn: &'a [&'a [u8]],
    /// What to suggest if the server does not speak TLS. Default: that it may be plain HTTP.
    pub(crate) if_plain: Option<&'a str>,
    pub(crate) valid_for: Option<spec::Duration>,
    /// Leave the certificate out of the result: it is a proxy's or a token issuer's.
    pub(crate) unreported: bool,
}

impl<'a> From<&'a spec::TlsOptions> for Settings<'a> {
    fn from(options: &'a spec::TlsOptions) -> Settings<'a> {
        Settings {
            ca: options.ca.as_deref(),
            cert: options.cert.as_deref(),
            key: options.key.as_deref(),
            server_name: options.server_name.as_deref(),
            insecure: options.insecure,
            key_type: options.key_type,
            version: options.version,
            revocation: options.revocation,
            ..Settings::default()
        }
    }
}

pub(crate) struct Secured {
    pub(crate) stream: Stream,
    pub(crate) version: TlsVersion,
    pub(crate) cipher: &'static str,
    /// Whether the server chose HTTP/2.
    pub(crate) is_http2: bool,
    /// For [`await_refusal`]. None if the server can no longer turn the client down.
    pub(crate) refusal_wait: Option<Duration>,
    /// The verdict on `valid_for`. The caller returns it only if it finds no worse failure.
    pub(crate) lasting: Result<(), Failure>,
}

/// Waits for a late refusal, for a client that reads nothing. In TLS 1.3 a server rejects a
/// client's certificate, or the lack of one, only after the handshake looks complete. Sending
/// close_notify makes the server answer with its own, or with that refusal.
pub(crate) async fn await_refusal(
    stream: &mut Stream,
    wait: Option<Duration>,
) -> Result<(), Failure> {
    let Some(wait) = wait else {
        return Ok(());
    };
    stream.end_session();
    stream.flush().await.ok();
    match tokio::time::timeout(wait, stream.read_u8()).await {
        Ok(Err(error)) => match errors::broken(&error) {
            refusal if refusal.reason == Reason::Tls => Err(refusal),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

impl Net {
    /// Makes a handshake over `stream`. The certificate goes into `found` whatever the outcome.
    pub(crate) async fn secure(
        &self,
        stream: Stream,
        host: &Host,
        settings: &Settings<'_>,
        found: &mut Findings,
    ) -> Result<Secured, Failure> {
        let name = server_name(host, settings.server_name)?;
        let configure = || self.shared.tls.config(settings, found.trace.is_on());
        let (config, verifier) = found.phases.pause(configure)?;
        (found.trace).peer("TLS handshake for ", || name.to_str().into_owned());
        found.phases.enter(Phase::Tls);
        let started = Instant::now();
        let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
        let handshake = Box::pin(connector.connect(name, stream)).await;
        let recorded = std::mem::take(&mut *verifier.recorded.lock());
        let summary = recorded.chain.as_ref().map(|chain| &chain.summary);
        if let Some(summary) = summary.filter(|_| !settings.unreported) {
            summary.report(found);
        }
        for described in recorded.described {
            found.trace.peer("  certificate: ", || described);
        }
        let has_pss_key = recorded
            .chain
            .as_ref()
            .is_some_and(|chain| chain.key.is_pss());
        let stream = handshake.map_err(|error| {
            let refusal = recorded.refusal;
            refusal.unwrap_or_else(|| {
                let mut failure = errors::handshake(&error, has_pss_key, settings.if_plain);
                if settings.key_type.is_some() && failure.reason == Reason::Tls {
                    failure.message += "; it may have no certificate of this `keyType`";
                }
                if let Some(version) = settings.version.filter(|_| failure.reason == Reason::Tls) {
                    failure.message += &format!("; only TLS {} was offered", version.name());
                }
                failure
            })
        })?;
        if settings.revocation {
            let chain = ServedChain {
                certificates: recorded.signed_chain,
                staple: recorded.staple,
                proxy: settings.proxy.map(String::from),
            };
            if !found.chains.contains(&chain) {
                found.chains.push(chain);
            }
        }
        let (_, session) = stream.get_ref();
        let cipher = session.negotiated_cipher_suite();
        let cipher = (cipher.and_then(|cipher| cipher.suite().as_str())).unwrap_or_default();
        let chain_not_after = summary.map(Summary::chain_not_after);
        let judged = summary.zip(settings.valid_for);
        let version = match session.protocol_version() {
            Some(ProtocolVersion::TLSv1_3) => TlsVersion::Tls13,
            _ => TlsVersion::Tls12,
        };
        if found.keeps_handshake && !settings.unreported {
            let certificates = session.peer_certificates().unwrap_or_default();
            found.handshake = Some(Box::new(Handshake {
                certificates: certificates.iter().map(|der| der.to_vec()).collect(),
                verified_until: chain_not_after.filter(|_| !settings.insecure),
                version,
                cipher,
            }));
        }
        let may_refuse = recorded.asked_for_certificate && version == TlsVersion::Tls13;
        let secured = Secured {
            version,
            cipher,
            is_http2: session.alpn_protocol() == Some(b"h2"),
            refusal_wait: may_refuse.then(|| started.elapsed() + Duration::from_secs(1)),
            lasting: judged.map_or(Ok(()), |(summary, needed)| summary.expect_valid_for(needed)),
            stream: Box::new(stream),
        };
        found.trace.note(|| {
            let (version, cipher) = (secured.version.name(), secured.cipher);
            let trust = if settings.insecure {
                "not verified"
            } else {
                "verified"
            };
            format!("TLS {version} with {cipher}; the certificate is {trust}")
        });
        Ok(secured)
    }

    /// A configuration for a library that makes the handshakes itself. rustls tells the library
    /// only that a certificate was refused, so the returned function gives the reason.
    pub(super) fn tls_config(
        &self,
        settings: &Settings<'_>,
    ) -> Result<(ClientConfig, impl Fn() -> Option<Failure> + use<>), Failure> {
        let (config, verifier) = self.shared.tls.config(settings, false)?;
        Ok((config, move || verifier.recorded.lock().refusal.take()))
    }

    /// The roots in `ca`, or else the system's with those of `--ca-file`.
    pub(crate) fn roots(
        &self,
        ca: Option<&str>,
        phases: &mut Phases,
    ) -> Result<Arc<Roots>, Failure> {
        phases.pause(|| self.shared.tls.roots(ca))
    }
}

pub(crate) fn server_name(
    host: &Host,
    chosen: Option<&str>,
) -> Result<ServerName<'static>, Failure> {
    let invalid = || Failure::new(Reason::Template, "the server name is not a host name");
    let chosen = chosen.map(|name| Host::parse(name.trim())).transpose();
    match chosen.map_err(|_| invalid())?.as_ref().unwrap_or(host) {
        Host::Ip(ip) => Ok((*ip).into()),
        Host::Scoped(ip, _) => Ok((*ip).into()),
        Host::Name(name) => {
            ServerName::try_from(name.trim_end_matches('.').to_owned()).map_err(|_| invalid())
        }
    }
}

/// A client certificate with its key.
pub(crate) fn identity(cert: &str, key: &str) -> Result<CertifiedKey, String> {
    let chain = certificate::read_pem(cert.as_bytes())
        .map_err(|why| format!("cannot use `cert`: {why}"))?;
    let identity = CertifiedKey::new(chain, certificate::read_key(key.as_bytes())?);
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(_)) => Err("`key` is not the key of `cert`".into()),
        _ => Ok(identity),
    }
}

/// The costly parts of a TLS configuration, each made once.
pub(super) struct ConfigCache {
    extra_roots: Vec<CertificateDer<'static>>,
    system_roots: Mutex<Option<Arc<Roots>>>,
    own_roots: Mutex<HashMap<String, Arc<Roots>>>,
    identities: Mutex<HashMap<String, Arc<CertifiedKey>>>,
}

impl ConfigCache {
    pub(super) fn new(extra_roots: Vec<CertificateDer<'static>>) -> ConfigCache {
        ConfigCache {
            extra_roots,
            system_roots: Mutex::default(),
            own_roots: Mutex::default(),
            identities: Mutex::default(),
        }
    }

    /// A configuration for one connection, with its own verifier.
    fn config(
        &self,
        settings: &Settings<'_>,
        is_traced: bool,
    ) -> Result<(ClientConfig, Arc<RecordingVerifier>), Failure> {
        let verifier = Arc::new(RecordingVerifier {
            roots: self.roots(settings.ca)?,
            insecure: settings.insecure,
            key_type: settings.key_type,
            identity: self.identity(settings)?,
            checks_revocation: settings.revocation,
            is_traced,
            recorded: Mutex::default(),
        });
        let mut config = base(settings.key_type, settings.version)?;
        config
            .dangerous()
            .set_certificate_verifier(verifier.clone());
        config.client_auth_cert_resolver = verifier.clone();
        config.alpn_protocols = settings.alpn.iter().map(|name| name.to_vec()).collect();
        Ok((config, verifier))
    }

    fn roots(&self, ca: Option<&str>) -> Result<Arc<Roots>, Failure> {
        if let Some(pem) = ca {
            let read = || Roots::from_pem(pem).map_err(|why| format!("cannot use `ca`: {why}"));
            return get_or_parse(&self.own_roots, pem, read);
        }
        let mut known = self.system_roots.lock();
        if let Some(roots) = &*known {
            return Ok(roots.clone());
        }
        let store = rustls_native_certs::load_native_certs();
        for error in &store.errors {
            if let rustls_native_certs::ErrorKind::Io { inner, .. } = &error.kind {
                errors::shortage(inner).map_or(Ok(()), Err)?;
            }
        }
        let all = store.certs.into_iter().chain(self.extra_roots.clone());
        Ok(known
            .insert(Arc::new(Roots::new(all, SYSTEM_CACHE_BYTES)))
            .clone())
    }

    fn identity(&self, settings: &Settings<'_>) -> Result<Option<Arc<CertifiedKey>>, Failure> {
        let Some((cert, key)) = settings.cert.zip(settings.key) else {
            return Ok(None);
        };
        let both = [cert, key].join("\0");
        get_or_parse(&self.identities, &both, || identity(cert, key)).map(Some)
    }
}

fn get_or_parse<T>(
    known: &Mutex<HashMap<String, Arc<T>>>,
    pem: &str,
    read: impl FnOnce() -> Result<T, String>,
) -> Result<Arc<T>, Failure> {
    if let Some(value) = known.lock().get(pem) {
        return Ok(value.clone());
    }
    let value = Arc::new(read().map_err(|why| Failure::new(Reason::Template, why))?);
    let mut known = known.lock();
    if known.len() >= CAPACITY {
        known.clear();
    }
    known.insert(pem.to_owned(), value.clone());
    Ok(value)
}
