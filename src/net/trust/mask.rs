//! Shows webpki copies of certificates, without the three things that it refuses and `rules`
//! judges: a critical extension about policies, a `directoryName` constraint, and CA:TRUE on a leaf.
//!
//! A copy differs in single bytes and has the same length, so each part of it lies where that part
//! of the original does. Every signature is verified over the original, and the rules read only
//! originals. A certificate with nothing to hide is not copied.

use std::borrow::Cow;

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};
use webpki::VerifiedPath;
use x509_parser::prelude::ParsedExtension;

use super::algorithms::FOR_CHAINS;
use super::directory;
use crate::net::certificate::{Bundle, Certificate};

const TRUE: [u8; 3] = [0x01, 1, 0xff];
const DIRECTORY_NAME: u8 = 0xa4;
/// A form of name that webpki passes over in a constraint, unless a certificate has such a name.
const X400_ADDRESS: u8 = 0xa3;

/// A bundle as webpki sees it.
pub(super) struct Masked<'a> {
    bundle: &'a Bundle<'a>,
    pub(super) leaf: CertificateDer<'a>,
    pub(super) others: Vec<CertificateDer<'a>>,
}

impl<'a> Masked<'a> {
    pub(super) fn new(bundle: &'a Bundle<'a>) -> Masked<'a> {
        Masked {
            bundle,
            leaf: leaf(&bundle.leaf),
            others: bundle.others.iter().map(issuer).collect(),
        }
    }

    /// The originals of a path's intermediates, from the bottom up.
    pub(super) fn issuers(&self, path: &VerifiedPath<'_>) -> Option<Vec<&'a Certificate<'a>>> {
        let masked = path.intermediate_certificates();
        masked.map(|one| Some(self.locate(&one.der())?.0)).collect()
    }

    /// Calls `verify` with the algorithms to use on this bundle.
    pub(super) fn with_algorithms<T>(
        &self,
        verify: impl FnOnce(&[&dyn SignatureVerificationAlgorithm]) -> T,
    ) -> T {
        let is_original =
            |(masked, original): (&[u8], &Certificate)| masked.as_ptr() == original.der.as_ptr();
        if self.members().all(is_original) {
            return verify(&FOR_CHAINS);
        }
        let wrap = |algorithm: &&'static _| OverOriginals(*algorithm, self);
        let wrapped: Vec<_> = FOR_CHAINS.iter().map(wrap).collect();
        verify(&wrapped.iter().map(|one| one as _).collect::<Vec<_>>())
    }

    fn members(&self) -> impl Iterator<Item = (&[u8], &'a Certificate<'a>)> {
        let others = self.others.iter().zip(&self.bundle.others);
        let members = std::iter::once((&self.leaf, &self.bundle.leaf)).chain(others);
        members.map(|(masked, original)| (masked.as_ref(), original))
    }

    /// Finds the certificate whose masked copy holds `part`, and the same slice of the original. It
    /// compares addresses, since two certificates may have equal copies.
    fn locate(&self, part: &[u8]) -> Option<(&'a Certificate<'a>, &'a [u8])> {
        self.members().find_map(|(masked, original)| {
            let start = offset(masked, part)?;
            Some((original, original.der.get(start..start + part.len())?))
        })
    }
}

pub(super) fn leaf<'a>(certificate: &Certificate<'a>) -> CertificateDer<'a> {
    mask(certificate, true)
}

pub(super) fn issuer<'a>(certificate: &Certificate<'a>) -> CertificateDer<'a> {
    mask(certificate, false)
}

fn mask<'a>(certificate: &Certificate<'a>, is_leaf: bool) -> CertificateDer<'a> {
    let der: &[u8] = certificate.der;
    let mut masked = Cow::Borrowed(der);
    // Sets the last byte of `old` to `new`, if `old` ends `shift` bytes from the start of `part`.
    let mut replace = |part: &[u8], shift: isize, old: &[u8], new: u8| {
        let end = offset(der, part)?.checked_add_signed(shift)?;
        der.get(..end)?.ends_with(old).then_some(())?;
        masked.to_mut().get_mut(end - 1).map(|byte| *byte = new)
    };
    for extension in certificate.x509.extensions() {
        let value = extension.value;
        match extension.parsed_extension() {
            // The flag follows the two bytes that open a short sequence.
            ParsedExtension::BasicConstraints(basic) if basic.ca && is_leaf => {
                replace(value, 5, &TRUE, 0);
            }
            // The mark "critical" comes before the value's tag and length.
            ParsedExtension::CertificatePolicies(_)
            | ParsedExtension::PolicyMappings(_)
            | ParsedExtension::PolicyConstraints(_)
            | ParsedExtension::InhibitAnyPolicy(_)
            | ParsedExtension::NSCertType(_)
                if extension.critical =>
            {
                replace(value, -1 - length_size(value), &TRUE, 0);
            }
            ParsedExtension::NameConstraints(names) => {
                let subtrees = [&names.permitted_subtrees, &names.excluded_subtrees];
                for name in subtrees.into_iter().flat_map(directory::bases) {
                    let name = name.as_raw();
                    replace(name, -length_size(name), &[DIRECTORY_NAME], X400_ADDRESS);
                }
            }
            _ => {}
        }
    }
    match masked {
        Cow::Borrowed(der) => der.into(),
        Cow::Owned(copy) => copy.into(),
    }
}

/// Where `part` begins, if it is a slice of `whole`.
fn offset(whole: &[u8], part: &[u8]) -> Option<usize> {
    let start = part.as_ptr().addr().checked_sub(whole.as_ptr().addr())?;
    (start < whole.len()).then_some(start)
}

/// How many bytes DER takes to write the length of `content`.
fn length_size(content: &[u8]) -> isize {
    match content.len() {
        0..128 => 1,
        128..256 => 2,
        _ => 3,
    }
}

struct OverOriginals<'a>(&'static dyn SignatureVerificationAlgorithm, &'a Masked<'a>);

impl SignatureVerificationAlgorithm for OverOriginals<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let (_, original) = self.1.locate(message).ok_or(InvalidSignature)?;
        self.0.verify_signature(key, original, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.0.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.0.signature_alg_id()
    }
}

impl std::fmt::Debug for OverOriginals<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}
