//! Whether a certificate leads to a trusted root, for how long, and for which names. No I/O.
//!
//! The aim is the verdict that curl gives. webpki builds the paths and checks their signatures,
//! dates and most constraints. `rules` adds what it leaves out, and `mask` hides from it what it
//! would refuse only because it cannot judge it.

pub(super) mod algorithms;
mod chains;
mod directory;
mod hosts;
mod mask;
mod refusal;
mod rules;

use std::cell::RefCell;
use std::sync::Arc;

use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeIdIter, KeyUsage, VerifiedPath};

use self::algorithms::ServerKey;
pub(super) use self::chains::ExaminedChain;
use self::mask::Masked;
use self::rules::Issuer;
use super::certificate::{Bundle, Certificate, ChainEnd, MAX_ISSUERS};
use crate::results::{Failure, Reason};

/// Room for about 3,000 chains under the system's roots.
pub(super) const SYSTEM_CACHE_BYTES: usize = 12 << 20;
/// Less, since any tenant can add a `ca`, and this memory is outside its budget.
const OWN_CACHE_BYTES: usize = 256 << 10;

pub(crate) struct Roots {
    anchors: Vec<TrustAnchor<'static>>,
    /// In the same order. An anchor is only a name and a key, but its certificate has limits too.
    certificates: Vec<Root>,
    served: chains::ChainCache,
}

struct Root {
    der: CertificateDer<'static>,
    subject: String,
    issuer: Issuer,
    end: ChainEnd,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Server,
    Any,
}

impl Roots {
    /// Skips certificates that cannot serve as roots, since system stores hold a few of those.
    pub(super) fn new(
        ders: impl IntoIterator<Item = CertificateDer<'static>>,
        cache_bytes: usize,
    ) -> Roots {
        let mut roots = Roots {
            anchors: Vec::new(),
            certificates: Vec::new(),
            served: chains::ChainCache::new(cache_bytes),
        };
        for der in ders {
            let Ok(root) = Certificate::parse(&der) else {
                continue;
            };
            let Ok(anchor) =
                webpki::anchor_from_trusted_cert(&mask::issuer(&root)).map(|it| it.to_owned())
            else {
                continue;
            };
            let subject = root.x509.subject().to_string();
            roots.anchors.push(anchor);
            roots.certificates.push(Root {
                der: der.clone(),
                issuer: Issuer::new(&root),
                end: ChainEnd {
                    not_after: root.not_after(),
                    issuer: Some(root.id()),
                },
                subject,
            });
        }
        roots
    }

    pub(crate) fn from_pem(pem: &str) -> Result<Roots, String> {
        let roots = Roots::new(
            super::certificate::read_pem(pem.as_bytes())?,
            OWN_CACHE_BYTES,
        );
        match roots.anchors.is_empty() {
            true => Err("it is not an X.509 certificate".into()),
            false => Ok(roots),
        }
    }

    /// Fails only if the server's own certificate cannot be read.
    pub(super) fn examine(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
    ) -> Result<Arc<ExaminedChain>, Failure> {
        let now = jiff::Timestamp::now();
        self.served.get(leaf, others, now, || {
            let bundle = Bundle::served(leaf, others)?;
            let path = self.verify(&bundle, Purpose::Server);
            let end = path.clone().unwrap_or_else(|_| bundle.own_end());
            let start_dates = (bundle.others.iter().map(Certificate::not_before))
                .chain(self.certificates.iter().map(|root| root.issuer.not_before));
            Ok(ExaminedChain {
                recheck_at: start_dates
                    .filter(|start| *start > now)
                    .fold(end.not_after, Ord::min),
                summary: bundle.summary(end),
                key: ServerKey::of(&bundle.leaf),
                path: path.map(drop),
            })
        })
    }

    /// The end of the longest-lived path to a root. That is in the past if the root has expired.
    pub(crate) fn verify(
        &self,
        bundle: &Bundle<'_>,
        purpose: Purpose,
    ) -> Result<ChainEnd, Failure> {
        let refused = |message| Failure::new(Reason::Certificate, message);
        // A certificate that is itself trusted needs no path.
        let is_trusted = (self.certificates.iter()).any(|root| root.der == *bundle.leaf.der);
        let end = match is_trusted {
            true => bundle.leaf_end(),
            false => self.longest_path(bundle, purpose).map_err(refused)?,
        };
        rules::check_leaf(&bundle.leaf, purpose)
            .map_err(|why| refused(format!("the certificate {why}")))?;
        Ok(end)
    }

    /// The leaf and then each one's issuer, in DER, as far as signatures show. It ends at a root.
    pub(super) fn signed_chain(&self, bundle: &Bundle<'_>) -> Vec<Vec<u8>> {
        /// A server can send hundreds of certificates with one subject, and each costs a signature
        /// check.
        const MAX_CANDIDATES: usize = 16;
        let (mut chain, mut below) = (vec![bundle.leaf.der.to_vec()], &bundle.leaf);
        while !below.is_self_issued() && chain.len() <= MAX_ISSUERS {
            let name = below.x509.issuer().to_string();
            let mut roots = self.certificates.iter().filter(|root| root.subject == name);
            let is_above = |root: &&Root| {
                Certificate::parse(&root.der).is_ok_and(|root| root.has_issued(below))
            };
            if let Some(root) = roots.find(is_above) {
                chain.push(root.der.to_vec());
                break;
            }
            let issuers = bundle.others.iter().take(MAX_CANDIDATES);
            let issuers = issuers.filter(|other| other.has_issued(below));
            let Some(issuer) = issuers.max_by_key(|issuer| issuer.not_after()) else {
                break;
            };
            chain.push(issuer.der.to_vec());
            below = issuer;
        }
        chain
    }

    fn longest_path(&self, bundle: &Bundle<'_>, purpose: Purpose) -> Result<ChainEnd, String> {
        let explain = |error| refusal::explain(&error, bundle, self, purpose);
        let masked = Masked::new(bundle);
        let leaf = EndEntityCert::try_from(&masked.leaf).map_err(explain)?;
        let best = RefCell::new(None);
        // Rejecting a path makes webpki try the next. The search ends at a path that lasts as long
        // as the leaf.
        let consider = |path: &VerifiedPath<'_>| {
            let issuers = masked.issuers(path).ok_or(webpki::Error::UnknownIssuer)?;
            let verdict = self.judge(bundle, &issuers, path.anchor(), purpose);
            let is_unbeatable = matches!(verdict, Some(Ok(ChainEnd { issuer: None, .. })));
            best.replace(longest_lived(best.take().into_iter().chain(verdict)));
            is_unbeatable
                .then_some(())
                .ok_or(webpki::Error::UnknownIssuer)
        };
        let error = masked.with_algorithms(|algorithms| {
            let (roots, others, now) = (&self.anchors, &masked.others, UnixTime::now());
            leaf.verify_for_usage(
                algorithms,
                roots,
                others,
                now,
                purpose,
                None,
                Some(&consider),
            )
            .err()
        });
        let error = error.unwrap_or(webpki::Error::UnknownIssuer);
        best.take().unwrap_or_else(|| Err(explain(error)))
    }

    /// The end of a path that webpki accepts, or the rule that it breaks. `issuers` are those
    /// between the leaf and the anchor, which several roots may share.
    fn judge(
        &self,
        bundle: &Bundle<'_>,
        issuers: &[&Certificate<'_>],
        anchor: &TrustAnchor<'_>,
        purpose: Purpose,
    ) -> Option<Result<ChainEnd, String>> {
        let (mut below, mut end) = (vec![&bundle.leaf], bundle.leaf_end());
        for issuer in issuers {
            if let Err(why) = Issuer::new(issuer).check(&below, purpose) {
                return Some(Err(refusal::of_issuer(issuer.x509.subject(), why)));
            }
            end = end.through(issuer);
            below.push(issuer);
        }
        let roots = self.anchors.iter().zip(&self.certificates);
        let verdicts = roots.filter(|(one, _)| *one == anchor).map(|(_, root)| {
            (root.issuer.check(&below, purpose))
                .map_err(|why| refusal::of_issuer(&root.subject, why))?;
            let ends_first = root.end.not_after < end.not_after;
            Ok(if ends_first { &root.end } else { &end }.clone())
        });
        longest_lived(verdicts)
    }
}

/// The longest-lived valid path. A refusal is returned only if no path is valid.
fn longest_lived(
    verdicts: impl Iterator<Item = Result<ChainEnd, String>>,
) -> Option<Result<ChainEnd, String>> {
    verdicts.max_by_key(|verdict| verdict.as_ref().ok().map(|end| end.not_after))
}

impl ExtendedKeyUsageValidator for Purpose {
    fn validate(&self, usages: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        match self {
            Purpose::Server => KeyUsage::server_auth().validate(usages),
            Purpose::Any => Ok(()),
        }
    }
}
