//! Reads a certificate revocation list (RFC 5280, section 5). No I/O.
//!
//! A list may have a million entries, so they are read one at a time and only a digest of each is kept.

use aws_lc_rs::digest;
use jiff::Timestamp;
use rustls::pki_types::CertificateRevocationListDer;
use rustls::pki_types::pem::PemObject;
use url::Url;
use x509_cert::der::asn1::{AnyRef, BitStringRef, ContextSpecific, IntRef};
use x509_cert::der::oid::db::rfc5280::ID_CE_ISSUING_DISTRIBUTION_POINT;
use x509_cert::der::{self, Decode, Encode, Reader, SliceReader, Tag, TagNumber};
use x509_cert::ext::Extensions;
use x509_cert::ext::pkix::IssuingDistributionPoint;
use x509_cert::ext::pkix::name::{DistributionPointName, GeneralName};
use x509_cert::time::Time;

use super::{RevocationStatus, timestamp, trimmed_serial};
use crate::net::certificate::Certificate;

const UNREADABLE: &str = "is not a CRL that can be read";

pub(crate) struct Crl {
    /// When the issuer will publish the next list.
    pub(super) next_update: Option<Timestamp>,
    /// The digest of each revoked serial number and its Unix time of revocation, sorted by digest.
    revoked: Vec<([u8; 16], i64)>,
    extensions: Extensions,
}

impl Crl {
    /// Takes DER or PEM. An error completes a sentence that begins with the list.
    pub(crate) fn read(bytes: &[u8], issuer: &Certificate<'_>) -> Result<Crl, String> {
        let decoded = CertificateRevocationListDer::from_pem_slice(bytes);
        let der = decoded.as_deref().unwrap_or(bytes);
        let (content, signature) = split_signed(der).map_err(|_| UNREADABLE)?;
        let (list, issuer_name) = Crl::parse(content).map_err(|_| UNREADABLE)?;
        if issuer_name != issuer.x509.subject().as_raw() {
            return Err("is that of another issuer".into());
        }
        match issuer.has_signed(content, signature) {
            true => Ok(list),
            false => Err("has no signature of the issuer that can be verified".into()),
        }
    }

    /// Returns the list and the name of its issuer.
    fn parse(content: &[u8]) -> der::Result<(Crl, Vec<u8>)> {
        AnyRef::from_der(content)?.sequence(|fields| {
            let _version: Option<u8> = fields.decode()?;
            let _algorithm: AnyRef = fields.decode()?;
            let issuer: AnyRef = fields.decode()?;
            let _issued: Time = fields.decode()?;
            let next_update: Option<Time> = fields.decode()?;
            let revoked = match fields.peek_tag() {
                Ok(Tag::Sequence) => fields.decode::<AnyRef>()?.sequence(entries)?,
                _ => Vec::new(),
            };
            let extensions = ContextSpecific::decode_explicit(fields, TagNumber::N0)?;
            let list = Crl {
                next_update: next_update
                    .map(|next_update| timestamp(next_update.to_unix_duration())),
                revoked,
                extensions: extensions.map(|it| it.value).unwrap_or_default(),
            };
            Ok((list, issuer.to_der()?))
        })
    }

    /// `urls` are the certificate's distribution points.
    pub(crate) fn standing(
        &self,
        certificate: &Certificate<'_>,
        urls: &[Url],
        now: Timestamp,
    ) -> Result<RevocationStatus, String> {
        self.expect_to_cover(certificate, urls)?;
        let serial = digest_of(certificate.x509.raw_serial());
        let entry = self.revoked.binary_search_by_key(&serial, |entry| entry.0);
        match (
            entry.ok().and_then(|at| self.revoked.get(at)),
            self.next_update,
        ) {
            (Some((_, seconds)), _) => Ok(RevocationStatus::RevokedAt(
                Timestamp::from_second(*seconds).unwrap_or_default(),
            )),
            (None, Some(next_update)) if next_update < now => {
                Err(format!("is out of date since {next_update}"))
            }
            (None, _) => Ok(RevocationStatus::Good),
        }
    }

    /// An issuer may split its list into parts, and absence from the wrong part proves nothing.
    fn expect_to_cover(&self, certificate: &Certificate<'_>, urls: &[Url]) -> Result<(), String> {
        for extension in &self.extensions {
            if extension.extn_id == ID_CE_ISSUING_DISTRIBUTION_POINT {
                let scope = IssuingDistributionPoint::from_der(extension.extn_value.as_bytes());
                if !is_in_scope(&scope.map_err(|_| UNREADABLE)?, certificate, urls) {
                    return Err("does not cover this certificate".into());
                }
            } else if extension.critical {
                let oid = extension.extn_id;
                return Err(format!(
                    "has the critical extension {oid}, which is not read"
                ));
            }
        }
        Ok(())
    }
}

fn is_in_scope(
    scope: &IssuingDistributionPoint,
    certificate: &Certificate<'_>,
    urls: &[Url],
) -> bool {
    let is_own = |name: &GeneralName| match name {
        GeneralName::UniformResourceIdentifier(text) => {
            Url::parse(text.as_str()).is_ok_and(|url| urls.contains(&url))
        }
        _ => false,
    };
    let is_named = match &scope.distribution_point {
        Some(DistributionPointName::FullName(names)) => names.iter().any(is_own),
        Some(DistributionPointName::NameRelativeToCRLIssuer(_)) => false,
        None => true,
    };
    let is_for_others = match certificate.x509.is_ca() {
        true => scope.only_contains_user_certs,
        false => scope.only_contains_ca_certs,
    };
    is_named
        && !is_for_others
        && !scope.only_contains_attribute_certs
        && !scope.indirect_crl
        && scope.only_some_reasons.is_none()
}

/// Returns the signed content and the signature.
fn split_signed(der: &[u8]) -> der::Result<(&[u8], &[u8])> {
    AnyRef::from_der(der)?.sequence(|parts| {
        let content = parts.tlv_bytes()?;
        let _algorithm: AnyRef = parts.decode()?;
        Ok((content, parts.decode::<BitStringRef>()?.raw_bytes()))
    })
}

fn entries(list: &mut SliceReader<'_>) -> der::Result<Vec<([u8; 16], i64)>> {
    let mut revoked = Vec::new();
    while !list.is_finished() {
        revoked.push(list.decode::<AnyRef>()?.sequence(|entry| {
            let (serial, time): (IntRef, Time) = (entry.decode()?, entry.decode()?);
            entry.read_slice(entry.remaining_len())?;
            let seconds = timestamp(time.to_unix_duration()).as_second();
            Ok((digest_of(serial.as_bytes()), seconds))
        })?);
    }
    revoked.sort_unstable();
    revoked.shrink_to_fit();
    Ok(revoked)
}

fn digest_of(serial: &[u8]) -> [u8; 16] {
    let whole = digest::digest(&digest::SHA256, trimmed_serial(serial));
    whole.as_ref().first_chunk().copied().unwrap_or_default()
}
