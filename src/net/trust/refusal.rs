//! Why a chain was refused, in words for the person on call.

use std::fmt::Display;

use jiff::Timestamp;
use webpki::Error;
use x509_parser::oid_registry as oids;
use x509_parser::prelude::{GeneralName, X509Version};

use super::rules::{self, Issuer};
use super::{Purpose, Roots};
use crate::net::certificate::{Bundle, Certificate};

pub(super) fn of_issuer(subject: impl Display, why: String) -> String {
    format!("the issuer {:?} {why}", subject.to_string())
}

/// webpki does not say which certificate is at fault, so this looks for it in the bundle.
pub(super) fn explain(
    error: &Error,
    bundle: &Bundle<'_>,
    roots: &Roots,
    purpose: Purpose,
) -> String {
    use Error::*;
    let (leaf, issuers) = (&bundle.leaf, bundle.own_issuers());
    let why = match error {
        UnknownIssuer => return unknown_issuer(bundle, roots),
        CertExpired { .. } | CertNotValidYet { .. } | InvalidCertValidity => return dates(bundle),
        UnsupportedCertVersion if leaf.x509.version() != X509Version::V3 => {
            "is X.509 v1, which cannot be verified: only `insecure` accepts it"
        }
        UnsupportedCertVersion => "has an issuer that is X.509 v1, and so is not a CA",
        EndEntityUsedAsCa => "was issued by one that is not a CA",
        UnsupportedCriticalExtension
        | RequiredEkuNotFoundContext(_)
        | PathLenConstraintViolated => {
            if let Some(message) = broken_rule(leaf, &issuers, purpose) {
                return message;
            }
            "came with an issuer whose extensions do not allow this chain"
        }
        InvalidSignatureForPublicKey => {
            "was not signed by the trusted issuer of that name, or that issuer's key is too weak"
        }
        UnsupportedSignatureAlgorithmContext(_) => return signature_algorithm(leaf, &issuers),
        UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            "was not signed by the trusted issuer of that name, or that issuer's type of key is one that canaryd cannot verify"
        }
        NameConstraintViolation if leaf.names().any(is_not_a_host) => {
            "has a name that its issuer may not vouch for, or a URI or e-mail address under a name constraint, which canaryd cannot judge"
        }
        NameConstraintViolation => "has a name that its issuer may not vouch for",
        MaximumPathDepthExceeded => {
            "has more than 6 intermediates, which is all that canaryd follows"
        }
        MaximumPathBuildCallsExceeded
        | MaximumSignatureChecksExceeded
        | MaximumNameConstraintComparisonsExceeded => {
            "came with too many issuers or name constraints to try them all"
        }
        MalformedNameConstraint | InvalidNetworkMaskConstraint => {
            "has an issuer with a malformed name constraint"
        }
        MalformedDnsIdentifier => "has a malformed DNS name",
        EmptyEkuExtension => "or one of its issuers has an empty list of extended key usages",
        SignatureAlgorithmMismatch => "or one of its issuers names two signature algorithms",
        _ => "or one of its issuers is malformed, or has an obsolete field such as a unique ID",
    };
    format!("the certificate {why}")
}

fn unknown_issuer(bundle: &Bundle<'_>, roots: &Roots) -> String {
    if roots.anchors.is_empty() {
        return "the certificate cannot be verified: this system has no trusted roots, so give `ca` or --ca-file".into();
    }
    if bundle.leaf.is_self_issued() {
        return "the certificate is self-signed and not trusted".into();
    }
    let top = bundle.own_issuers().pop().unwrap_or(&bundle.leaf);
    let issuer = top.x509.issuer().to_string();
    let is_respelt = roots
        .anchors
        .iter()
        .zip(&roots.certificates)
        .any(|(anchor, root)| {
            root.subject.eq_ignore_ascii_case(&issuer)
                && !top.x509.issuer().as_raw().ends_with(&anchor.subject)
        });
    let why = match is_respelt {
        true => {
            "a trusted root has that name in another case or string type, and canaryd compares bytes"
        }
        false => "its root is not trusted, or an intermediate is missing",
    };
    format!("the certificate has an unknown issuer, {issuer:?}: {why}")
}

fn dates(bundle: &Bundle<'_>) -> String {
    let dates = bundle.summary(bundle.own_end());
    if let Err(failure) = dates.expect_valid_for(Default::default()) {
        return failure.message;
    }
    let is_early = |issuer: &&Certificate| issuer.not_before() > Timestamp::now();
    match bundle.own_issuers().iter().any(is_early) {
        true => "the certificate has an issuer that is not valid yet".into(),
        false => "the certificate has an issuer that has expired".into(),
    }
}

fn broken_rule(
    leaf: &Certificate<'_>,
    issuers: &[&Certificate<'_>],
    purpose: Purpose,
) -> Option<String> {
    if let Err(why) = rules::check_leaf(leaf, purpose) {
        return Some(format!("the certificate {why}"));
    }
    let mut below = vec![leaf];
    issuers.iter().find_map(|issuer| {
        let why = Issuer::new(issuer).check(&below, purpose).err();
        below.push(issuer);
        Some(of_issuer(issuer.x509.subject(), why?))
    })
}

fn signature_algorithm(leaf: &Certificate<'_>, issuers: &[&Certificate<'_>]) -> String {
    let of_issuers = issuers.iter().filter(|issuer| !issuer.is_self_issued());
    let mut of_issuers = of_issuers.filter_map(|issuer| {
        Some(of_issuer(
            issuer.x509.subject(),
            unaccepted_signature(issuer)?,
        ))
    });
    let of_leaf = unaccepted_signature(leaf).map(|why| format!("the certificate {why}"));
    of_leaf.or_else(|| of_issuers.next()).unwrap_or_else(|| {
        "the certificate has an issuer that is signed with an algorithm that is not accepted".into()
    })
}

fn unaccepted_signature(certificate: &Certificate<'_>) -> Option<String> {
    let algorithm = &certificate.x509.signature_algorithm.algorithm;
    // The algorithm's identifier is written out in the certificate, with its parameters.
    let is_accepted = super::algorithms::FOR_CHAINS.iter().any(|accepted| {
        let identifier = accepted.signature_alg_id();
        let before_signature = certificate
            .der
            .get(certificate.x509.tbs_certificate.as_ref().len()..);
        memchr::memmem::find(before_signature.unwrap_or_default(), &identifier).is_some()
    });
    let sha1_with_ecdsa = x509_parser::der_parser::oid!(1.2.840.10045.4.1);
    let name = match algorithm {
        _ if is_accepted => return None,
        oid if [oids::OID_PKCS1_SHA1WITHRSA, sha1_with_ecdsa].contains(oid) => "SHA-1".into(),
        oid if *oid == oids::OID_PKCS1_MD5WITHRSAENC => "MD5".into(),
        oid if *oid == oids::OID_SIG_ED448 => "Ed448".into(),
        oid if *oid == oids::OID_PKCS1_RSASSAPSS => {
            "RSA-PSS with SHA-1, or with a salt that is not as long as its hash".into()
        }
        oid => oid.to_id_string(),
    };
    Some(format!(
        "is signed with an algorithm that canaryd does not accept: {name}"
    ))
}

fn is_not_a_host(name: &GeneralName<'_>) -> bool {
    !matches!(name, GeneralName::DNSName(_) | GeneralName::IPAddress(_))
}
