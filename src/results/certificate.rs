//! What a result keeps of a certificate: its dates, and which one it is.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Failure, Reason, text};
use crate::spec::Duration;

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct CertificateId {
    /// Its subject or, if it has none, its first name.
    pub(crate) subject: String,
    pub(crate) sha256: [u8; 32],
}

impl CertificateId {
    /// In hexadecimal.
    pub(crate) fn fingerprint(&self) -> String {
        text::hexadecimal(&self.sha256)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Expiry {
    /// When the leaf expires.
    pub(crate) not_after: Timestamp,
    /// When the chain expires, which is what `validFor` judges.
    pub(crate) chain_not_after: Timestamp,
    /// The certificate of the chain that expires first.
    pub(crate) chain_end: Arc<CertificateId>,
}

impl Expiry {
    /// Fails unless the chain stays valid for `needed`.
    pub(crate) fn expect_valid_for(&self, needed: Duration) -> Result<(), Failure> {
        let end = self.chain_not_after;
        let Some(what) = describe_expiry(end, needed) else {
            return Ok(());
        };
        let message = match end < self.not_after {
            true => format!(
                "the issuer {:?} {what} (the leaf lasts until {})",
                self.chain_end.subject, self.not_after
            ),
            false => format!("the certificate {what}"),
        };
        Err(Failure::new(Reason::Certificate, message).blaming(&self.chain_end))
    }
}

/// Describes the expiry, as in "expires in 3d", if less than `needed` is left until `end`.
pub(super) fn describe_expiry(end: Timestamp, needed: Duration) -> Option<String> {
    let now = Timestamp::now();
    let left = Duration(now.duration_until(end).unsigned_abs());
    if end < now {
        return Some(format!("expired {left} ago, at {end}"));
    }
    (left < needed).then(|| format!("expires in {left}, at {end}, expected at least {needed}"))
}

/// What the revocation check needs of a handshake. That check runs after the attempt.
#[derive(PartialEq)]
pub(crate) struct ServedChain {
    /// In DER: the leaf, and then each one's issuer.
    pub(crate) certificates: Vec<Vec<u8>>,
    /// The server's OCSP answer. Empty if it sent none.
    pub(crate) staple: Vec<u8>,
    /// As a check's `proxy` field. Lists are fetched through it.
    pub(crate) proxy: Option<String>,
}

/// A handshake that succeeded.
pub(crate) struct Handshake {
    /// In DER, as the server sent them.
    pub(crate) certificates: Vec<Vec<u8>>,
    /// The end of the longest-lived path to a root. None if the chain was not verified.
    pub(crate) verified_until: Option<Timestamp>,
    pub(crate) version: crate::spec::TlsVersion,
    pub(crate) cipher: &'static str,
}
