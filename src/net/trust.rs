//! Whether a certificate leads to a trusted root, for how long, and for which names. No I/O.

use std::cell::RefCell;
use std::net::IpAddr;
use std::sync::LazyLock;

use jiff::Timestamp;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, TrustAnchor, UnixTime};
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeIdIter, KeyUsage, VerifiedPath};
use x509_parser::prelude::GeneralName;

use super::certificate::{Bundle, Certificate, ChainEnd};
use crate::results::{Failure, Reason};

pub(super) static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms
});

#[derive(Default)]
pub(crate) struct Roots {
    anchors: Vec<TrustAnchor<'static>>,
    /// In the same order. An anchor has no dates, but a chain ends when its root does.
    certificates: Vec<(CertificateDer<'static>, ChainEnd)>,
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Server,
    Any,
}

impl Roots {
    /// Passes over what cannot serve as a root: system stores hold a few such.
    pub(super) fn new(ders: impl IntoIterator<Item = CertificateDer<'static>>) -> Roots {
        let mut roots = Roots::default();
        for der in ders {
            let (Ok(anchor), Ok(root)) = (
                webpki::anchor_from_trusted_cert(&der),
                Certificate::parse(&der),
            ) else {
                continue;
            };
            let end = ChainEnd {
                not_after: root.not_after(),
                issuer: Some(root.x509.subject().to_string()),
            };
            roots.anchors.push(anchor.to_owned());
            roots.certificates.push((der.clone(), end));
        }
        roots
    }

    pub(crate) fn from_pem(pem: &str) -> Result<Roots, String> {
        let roots = Roots::new(super::certificate::read_pem(pem.as_bytes())?);
        match roots.anchors.is_empty() {
            true => Err("it is not an X.509 certificate".into()),
            false => Ok(roots),
        }
    }

    /// The end of the longest-lived path to a root. That is in the past if the root has expired.
    pub(crate) fn verify(
        &self,
        bundle: &Bundle<'_>,
        purpose: Purpose,
    ) -> Result<ChainEnd, Failure> {
        let leaf = &bundle.leaf;
        // A certificate that is itself trusted needs no path, even if it is marked as a CA.
        if self.certificates.iter().any(|(root, _)| root == leaf.der) {
            return Ok(bundle.leaf_end());
        }
        let outcome = match purpose {
            Purpose::Any if leaf.x509.is_ca() => self.issuing_root(bundle),
            _ => self.longest_path(bundle, purpose),
        };
        outcome.map_err(|error| Failure::new(Reason::Certificate, self.explain(&error, bundle)))
    }

    fn longest_path(
        &self,
        bundle: &Bundle<'_>,
        purpose: Purpose,
    ) -> Result<ChainEnd, webpki::Error> {
        let leaf = EndEntityCert::try_from(bundle.leaf.der)?;
        let others = bundle.others.iter().map(|other| other.der.as_ref().into());
        let others: Vec<CertificateDer> = others.collect();
        let longest = RefCell::new(None::<ChainEnd>);
        // Turning a path down makes webpki go on to the next. None can outlive the leaf.
        let consider = |path: &VerifiedPath<'_>| {
            let end = self.end_of(path, bundle);
            let is_unbeatable = end.issuer.is_none();
            let known = longest.take().into_iter();
            longest.replace(known.chain([end]).max_by_key(|end| end.not_after));
            is_unbeatable
                .then_some(())
                .ok_or(webpki::Error::UnknownIssuer)
        };
        let (roots, now) = (&self.anchors, UnixTime::now());
        let search = leaf.verify_for_usage(
            ALGORITHMS.all,
            roots,
            &others,
            now,
            purpose,
            None,
            Some(&consider),
        );
        let error = search.err().unwrap_or(webpki::Error::UnknownIssuer);
        longest.take().ok_or(error)
    }

    fn end_of(&self, path: &VerifiedPath<'_>, bundle: &Bundle<'_>) -> ChainEnd {
        let on_path = |other: &&Certificate| {
            let mut issuers = path.intermediate_certificates();
            issuers.any(|issuer| issuer.der() == *other.der)
        };
        let issuers = bundle.others.iter().filter(on_path);
        let end = issuers.fold(bundle.leaf_end(), ChainEnd::through);
        self.cut_by_root(end, |anchor| anchor == path.anchor())
            .unwrap_or_else(|| bundle.own_end())
    }

    /// webpki builds no path from a CA's own certificate, so the one step to a root is made here.
    fn issuing_root(&self, bundle: &Bundle<'_>) -> Result<ChainEnd, webpki::Error> {
        let x509 = &bundle.leaf.x509;
        let (signed, signature) = (x509.tbs_certificate.as_ref(), &x509.signature_value.data);
        let has_signed = |anchor: &TrustAnchor<'_>| {
            let key = webpki::spki_for_anchor(anchor);
            webpki::RawPublicKeyEntity::try_from(&key).is_ok_and(|key| {
                let mut algorithms = ALGORITHMS.all.iter();
                algorithms.any(|one| key.verify_signature(*one, signed, signature).is_ok())
            })
        };
        let issuer = x509.issuer().as_raw();
        let is_issuer =
            |anchor: &TrustAnchor<'_>| issuer.ends_with(&anchor.subject) && has_signed(anchor);
        self.cut_by_root(bundle.leaf_end(), is_issuer)
            .ok_or(webpki::Error::UnknownIssuer)
    }

    /// The earlier of `end` and the end of the longest-lived root that `fits`.
    fn cut_by_root(
        &self,
        end: ChainEnd,
        fits: impl Fn(&TrustAnchor<'_>) -> bool,
    ) -> Option<ChainEnd> {
        let roots = self.anchors.iter().zip(&self.certificates);
        let ends = roots
            .filter(|(anchor, _)| fits(anchor))
            .map(|(_, root)| &root.1);
        let root = ends.max_by_key(|root| root.not_after)?;
        Some(if root.not_after < end.not_after {
            root.clone()
        } else {
            end
        })
    }

    fn explain(&self, error: &webpki::Error, bundle: &Bundle<'_>) -> String {
        use webpki::Error::*;
        let issuers = bundle.own_issuers();
        let top = issuers.last().copied().unwrap_or(&bundle.leaf);
        let why = match error {
            UnknownIssuer if self.anchors.is_empty() => {
                "cannot be verified: this system has no trusted roots, so give `ca` or --ca-file"
            }
            UnknownIssuer | CaUsedAsEndEntity if bundle.leaf.is_self_issued() => {
                "is self-signed and not trusted"
            }
            UnknownIssuer => {
                let issuer = top.x509.issuer().to_string();
                return format!(
                    "the certificate has an unknown issuer, {issuer:?}: its root is not trusted, or an intermediate is missing"
                );
            }
            CertExpired { .. } | CertNotValidYet { .. } | InvalidCertValidity => {
                let dates = bundle.summary(bundle.own_end());
                if let Err(failure) = dates.expect_valid_for(Default::default()) {
                    return failure.message;
                }
                match issuers
                    .iter()
                    .any(|issuer| issuer.not_before() > Timestamp::now())
                {
                    true => "has an issuer that is not valid yet",
                    false => "has an issuer that has expired",
                }
            }
            CaUsedAsEndEntity => "is a CA's, which cannot serve as a server's own",
            EndEntityUsedAsCa => "was issued by one that is not a CA",
            UnsupportedCertVersion => {
                "is X.509 v1, which cannot be verified: only `insecure` accepts it"
            }
            RequiredEkuNotFoundContext(_) => {
                "is not meant for servers: its key usages lack serverAuth"
            }
            InvalidSignatureForPublicKey => {
                "was not signed by the trusted issuer of that name, or that issuer's key is too weak"
            }
            UnsupportedSignatureAlgorithmContext(_) => {
                "is signed with an algorithm that is not accepted, such as SHA-1"
            }
            NameConstraintViolation => "has a name that its issuer may not vouch for",
            other => return format!("the certificate cannot be verified: {other}"),
        };
        format!("the certificate {why}")
    }
}

impl ExtendedKeyUsageValidator for Purpose {
    fn validate(&self, usages: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        match self {
            Purpose::Server => KeyUsage::server_auth().validate(usages),
            Purpose::Any => Ok(()),
        }
    }
}

impl Certificate<'_> {
    /// Fails unless it is valid for `host`. A wildcard is covered only by the same wildcard.
    pub(crate) fn expect_name(&self, host: &str) -> Result<(), Failure> {
        let is_covered = match (
            ServerName::try_from(host),
            EndEntityCert::try_from(self.der),
        ) {
            (Ok(name), Ok(leaf)) => leaf.verify_is_valid_for_subject_name(&name).is_ok(),
            _ => self.dns_names().any(|name| name.eq_ignore_ascii_case(host)),
        };
        if is_covered {
            return Ok(());
        }
        let names: Vec<String> = self.names().filter_map(name_text).collect();
        let covered = match names.split_at_checked(5) {
            Some((first, rest @ [_, ..])) => {
                format!("it is for {} and {} more", first.join(", "), rest.len())
            }
            _ if names.is_empty() => "it has no subject alternative name".to_owned(),
            _ => format!("it is for {}", names.join(", ")),
        };
        let message = format!("the certificate is not valid for the name: {covered}");
        Err(Failure::new(Reason::Certificate, message).quoting(format!(", not for {host}")))
    }
}

fn name_text(name: &GeneralName<'_>) -> Option<String> {
    match name {
        GeneralName::DNSName(name) => Some(name.escape_debug().to_string()),
        GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(*bytes)
            .map(IpAddr::from)
            .or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from))
            .map(|ip| ip.to_string())
            .ok(),
        _ => None,
    }
}
