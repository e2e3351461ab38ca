//! Whether a certificate has been revoked: by the OCSP answer that its server stapled, or else by
//! its issuer's list (CRL). No OCSP responder is asked.

pub(crate) mod crl;
pub(crate) mod ocsp;

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Method};
use jiff::Timestamp;
use rustls::pki_types::CertificateDer;
use tokio::sync::Semaphore;
use url::Url;
use x509_parser::extensions::{DistributionPointName, GeneralName, ParsedExtension};

use self::crl::Crl;
use super::certificate::Certificate;
use super::{Cache, Net, fetch};
use crate::budget::block_in_place;
use crate::results::{Failure, Reason, ServedChain, Trace, short_hash};
use crate::spec::{NameServer, Size};

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(10);
/// A list's next update may be a year away, while its issuer replaces it much sooner.
const MAX_CACHE_TTL: Duration = Duration::from_secs(86_400);
/// How long to wait before fetching again a list that failed or is overdue.
const RETRY_AFTER: Duration = Duration::from_secs(60);
const MAX_URLS: usize = 3;

/// What an issuer says of a certificate.
#[derive(Debug, PartialEq)]
pub(crate) enum RevocationStatus {
    Good,
    RevokedAt(Timestamp),
}

/// The lists that have been fetched. Untrusted Canaries have their own, with lower limits.
pub(super) struct Lists {
    cache: Cache<CacheKey, Result<Arc<Crl>, String>>,
    downloads: Semaphore,
    max_size: Size,
}

#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    url: Url,
    /// A list is verified once, against this certificate.
    issuer: [u8; 32],
    /// This is a hash, since the proxy's URL may hold a password.
    proxy: u32,
    resolver: Option<NameServer>,
}

impl Lists {
    pub(super) fn new(is_trusted: bool) -> Lists {
        let (capacity, max_size) = match is_trusted {
            true => (1_024, Size(32 << 20)),
            false => (64, Size(1 << 20)),
        };
        Lists {
            cache: Cache::new(capacity, Duration::ZERO),
            downloads: Semaphore::new(4),
            max_size,
        }
    }
}

impl Net {
    /// Fails if a certificate of the chain is revoked, and returns a warning if that cannot be
    /// ruled out.
    pub(crate) async fn check_revocation(
        &self,
        served: &ServedChain,
        trace: &mut Trace,
    ) -> Result<Option<Failure>, Failure> {
        let ders = Vec::from_iter(
            served
                .certificates
                .iter()
                .map(|it| CertificateDer::from(&**it)),
        );
        let chain = Vec::from_iter(ders.iter().flat_map(Certificate::parse));
        let mut warning = None;
        for (depth, certificate) in chain.iter().enumerate() {
            // A root has no list, and an intermediate need not have one.
            if depth > 0 && (certificate.is_self_issued() || list_urls(certificate).is_empty()) {
                continue;
            }
            let id = certificate.id();
            let (name, staple) = match depth {
                0 => ("the certificate".to_owned(), &*served.staple),
                _ => (format!("the issuer {:?}", id.subject), &[][..]),
            };
            let standing = match chain.get(depth + 1) {
                Some(issuer) => self.standing(certificate, issuer, staple, served).await?,
                None if depth > 0 => continue,
                None => Err("it is signed by itself, or its issuer is not known".into()),
            };
            let fault = |message| Failure::new(Reason::Certificate, message).blaming(&id);
            match standing {
                Ok((RevocationStatus::Good, source)) => {
                    trace.peer("revocation: ", || format!("{name} is good, says {source}"));
                }
                Ok((RevocationStatus::RevokedAt(time), source)) => {
                    return Err(fault(format!(
                        "{name} was revoked at {time}, says {source}"
                    )));
                }
                Err(why) => {
                    let message = format!("it is not known whether {name} is revoked: {why}");
                    warning.get_or_insert_with(|| fault(message));
                }
            }
        }
        Ok(warning)
    }

    /// Returns the status and its source, or why it is unknown. Only a local shortage is a failure.
    async fn standing(
        &self,
        certificate: &Certificate<'_>,
        issuer: &Certificate<'_>,
        staple: &[u8],
        served: &ServedChain,
    ) -> Result<Result<(RevocationStatus, String), String>, Failure> {
        let (now, mut causes) = (Timestamp::now(), Vec::new());
        if !staple.is_empty() {
            match ocsp::standing(staple, certificate, issuer, now) {
                Ok(standing) => return Ok(Ok((standing, "the stapled OCSP answer".into()))),
                Err(why) => causes.push(format!("the stapled OCSP answer {why}")),
            }
        }
        let urls = list_urls(certificate);
        if urls.is_empty() {
            causes.push(match staple.is_empty() {
                true => "the server staples no OCSP answer, and it names no CRL".into(),
                false => "it names no CRL".into(),
            });
        }
        for url in &urls {
            let list = self.list(url, issuer, served.proxy.as_deref()).await?;
            match list.and_then(|list| list.standing(certificate, &urls, now)) {
                Ok(standing) => return Ok(Ok((standing, format!("the CRL at {url}")))),
                Err(why) => causes.push(format!("the CRL at {url} {why}")),
            }
        }
        Ok(Err(causes.join("; ")))
    }

    async fn list(
        &self,
        url: &Url,
        issuer: &Certificate<'_>,
        proxy: Option<&str>,
    ) -> Result<Result<Arc<Crl>, String>, Failure> {
        let lists = &self.shared.lists[usize::from(self.is_restricted())];
        let key = CacheKey {
            url: url.clone(),
            issuer: issuer.id().sha256,
            proxy: short_hash(proxy),
            resolver: self.resolver,
        };
        let request = fetch::Request {
            method: Method::GET,
            url: url.clone(),
            headers: HeaderMap::new(),
            body: Vec::new(),
            proxy: proxy.map(String::from),
        };
        let download = async {
            let _permit = lists.downloads.acquire().await;
            let bytes = self.download(request, lists.max_size).await?.success()?;
            Ok::<_, Failure>(block_in_place(|| Crl::read(&bytes, issuer)))
        };
        let fetch = |_| async {
            let list = match tokio::time::timeout(DOWNLOAD_TIMEOUT, download).await {
                Ok(Err(failure)) if failure.is_shortage => return Err(failure),
                Ok(Err(failure)) => Err(format!("cannot be fetched: {}", failure.message)),
                Ok(Ok(list)) => list.map(Arc::new),
                Err(_) => Err("cannot be fetched: timed out after 10s".into()),
            };
            let until_due = match list.as_ref().map(|list| list.next_update) {
                Ok(Some(due)) => Timestamp::now().duration_until(due).try_into().ok(),
                Ok(None) => Some(MAX_CACHE_TTL),
                Err(_) => None,
            };
            Ok((list, until_due.unwrap_or(RETRY_AFTER).min(MAX_CACHE_TTL)))
        };
        lists.cache.get(key, fetch).await
    }
}

/// Returns the certificate's CRL distribution points that are HTTP URLs.
fn list_urls(certificate: &Certificate<'_>) -> Vec<Url> {
    let extensions = certificate.x509.extensions().iter();
    let points = extensions.flat_map(|extension| match extension.parsed_extension() {
        ParsedExtension::CRLDistributionPoints(points) => &points.points[..],
        _ => &[],
    });
    let names = points.flat_map(|point| match &point.distribution_point {
        Some(DistributionPointName::FullName(names)) => &names[..],
        _ => &[],
    });
    let urls = names.filter_map(|name| match name {
        GeneralName::URI(text) => Url::parse(text).ok(),
        _ => None,
    });
    let urls = urls.filter(|url| matches!(url.scheme(), "http" | "https"));
    urls.take(MAX_URLS).collect()
}

fn timestamp(since_epoch: Duration) -> Timestamp {
    (Timestamp::UNIX_EPOCH.checked_add(since_epoch)).unwrap_or(Timestamp::MAX)
}

/// Strips the leading zeros of a serial number.
fn trimmed_serial(serial: &[u8]) -> &[u8] {
    let zeros = serial.iter().take_while(|byte| **byte == 0).count();
    &serial[zeros..]
}
