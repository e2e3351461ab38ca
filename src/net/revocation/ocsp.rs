//! Reads the OCSP answer that a server staples to its handshake (RFC 6960). No I/O.

use aws_lc_rs::digest;
use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::CertificateDer;
use x509_cert::der::{Decode, Encode};
use x509_ocsp::{BasicOcspResponse, CertId, CertStatus, OcspGeneralizedTime, OcspResponse};

use super::{RevocationStatus, timestamp, trimmed_serial};
use crate::net::certificate::Certificate;

const UNREADABLE: &str = "cannot be read";
/// The clock skew that is tolerated.
const SKEW: SignedDuration = SignedDuration::from_mins(5);
/// The lifetime of an answer that has no `nextUpdate`.
const ASSUMED_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// An error completes a sentence that begins with the answer.
pub(crate) fn standing(
    staple: &[u8],
    certificate: &Certificate<'_>,
    issuer: &Certificate<'_>,
    now: Timestamp,
) -> Result<RevocationStatus, String> {
    let whole = OcspResponse::from_der(staple).map_err(|_| UNREADABLE)?;
    let Some(inner) = whole.response_bytes else {
        return Err(format!("is the error {:?}", whole.response_status));
    };
    let answer = BasicOcspResponse::from_der(inner.response.as_bytes()).map_err(|_| UNREADABLE)?;
    let mut entries = answer.tbs_response_data.responses.iter();
    let entry = entries.find(|entry| is_about(&entry.cert_id, certificate, issuer));
    let entry = entry.ok_or("is about another certificate")?;
    if !is_authentic(&answer, issuer, now) {
        return Err("has no signature of the issuer that can be verified".into());
    }
    let time = |time: OcspGeneralizedTime| timestamp(time.0.to_unix_duration());
    let issued = time(entry.this_update);
    let assumed_end = issued.checked_add(ASSUMED_LIFETIME).unwrap_or(issued);
    let due = entry.next_update.map_or(assumed_end, time);
    match entry.cert_status {
        CertStatus::Revoked(when) => Ok(RevocationStatus::RevokedAt(time(when.revocation_time))),
        CertStatus::Unknown(_) => Err("says that the issuer does not know the certificate".into()),
        _ if now.duration_since(due) > SKEW => Err(format!("is out of date since {due}")),
        _ if issued.duration_since(now) > SKEW => Err(format!("is not valid until {issued}")),
        CertStatus::Good(_) => Ok(RevocationStatus::Good),
    }
}

fn is_about(id: &CertId, certificate: &Certificate<'_>, issuer: &Certificate<'_>) -> bool {
    let key = &issuer.x509.public_key().subject_public_key.data;
    let hashes = [
        &digest::SHA1_FOR_LEGACY_USE_ONLY,
        &digest::SHA256,
        &digest::SHA384,
        &digest::SHA512,
    ];
    let is_of_issuer = |hash| digest::digest(hash, key).as_ref() == id.issuer_key_hash.as_bytes();
    trimmed_serial(id.serial_number.as_bytes()) == trimmed_serial(certificate.x509.raw_serial())
        && hashes.into_iter().any(is_of_issuer)
}

/// The answer must be signed by the issuer, or by a responder that the issuer has certified for
/// OCSP.
fn is_authentic(answer: &BasicOcspResponse, issuer: &Certificate<'_>, now: Timestamp) -> bool {
    let content = answer.tbs_response_data.to_der().unwrap_or_default();
    let signature = answer.signature.raw_bytes();
    let is_responder = |enclosed: &x509_cert::Certificate| {
        let der = CertificateDer::from(enclosed.to_der().unwrap_or_default());
        Certificate::parse(&der).is_ok_and(|responder| {
            let usages = responder.x509.extended_key_usage().ok().flatten();
            usages.is_some_and(|usages| usages.value.ocsp_signing)
                && (responder.not_before()..=responder.not_after()).contains(&now)
                && issuer.has_issued(&responder)
                && responder.has_signed(&content, signature)
        })
    };
    issuer.has_signed(&content, signature)
        || answer.certs.iter().flatten().take(4).any(is_responder)
}
