//! The signature algorithms: rustls's own, and those of a key that is marked for RSA-PSS alone.
//! Those use the same mathematics, and differ only in the key's algorithm identifier.

use std::sync::LazyLock;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName,
    SignatureVerificationAlgorithm,
};
use rustls::{CertificateError, DigitallySignedStruct, SignatureScheme};
use webpki::aws_lc_rs::{
    RSA_PSS_2048_8192_SHA256_LEGACY_KEY, RSA_PSS_2048_8192_SHA384_LEGACY_KEY,
    RSA_PSS_2048_8192_SHA512_LEGACY_KEY,
};
use x509_parser::oid_registry::OID_PKCS1_RSASSAPSS;

use super::mask;
use crate::net::certificate::Certificate;
use crate::spec::KeyType;

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

static DEFAULT_ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> =
    LazyLock::new(|| crypto::aws_lc_rs::default_provider().signature_verification_algorithms);

/// By their numbers in TLS: `rsa_pss_pss_sha256` and so on.
static PSS_SCHEMES: [(u16, Algorithm); 3] = [
    (0x0809, RSA_PSS_2048_8192_SHA256_LEGACY_KEY),
    (0x080a, RSA_PSS_2048_8192_SHA384_LEGACY_KEY),
    (0x080b, RSA_PSS_2048_8192_SHA512_LEGACY_KEY),
];

pub(in crate::net) static FOR_CHAINS: LazyLock<Vec<Algorithm>> = LazyLock::new(|| {
    // The OID of RSASSA-PSS, with no parameters.
    const UNRESTRICTED: AlgorithmIdentifier =
        AlgorithmIdentifier::from_slice(b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0a");
    static PSS: LazyLock<Vec<PssKey>> = LazyLock::new(|| {
        // A key may also be restricted to one hash, and then has the label of its signatures.
        let both = |&(_, algorithm): &(u16, Algorithm)| {
            [UNRESTRICTED, algorithm.signature_alg_id()].map(|label| PssKey { label, algorithm })
        };
        PSS_SCHEMES.iter().flat_map(both).collect()
    });
    let pss = PSS.iter().map(|key| key as Algorithm);
    DEFAULT_ALGORITHMS.all.iter().copied().chain(pss).collect()
});

/// The signature schemes that a handshake offers.
pub(crate) fn schemes(key_type: Option<KeyType>) -> Vec<SignatureScheme> {
    let usual = DEFAULT_ALGORITHMS.mapping.iter().map(|(scheme, _)| *scheme);
    let pss = PSS_SCHEMES.iter().map(|(number, _)| (*number).into());
    let is_wanted =
        |scheme: &SignatureScheme| key_type.is_none() || key_type_of(*scheme) == key_type;
    usual.chain(pss).filter(is_wanted).collect()
}

pub(crate) fn key_type_of(scheme: SignatureScheme) -> Option<KeyType> {
    match u16::from(scheme).to_be_bytes() {
        [4..=6, 1] | [8, 4..=6 | 9..=11] => Some(KeyType::Rsa),
        [4..=6, 3] => Some(KeyType::Ecdsa),
        _ => None,
    }
}

/// What is needed of a server's certificate to verify its name and its signature of the handshake.
pub(crate) struct ServerKey {
    /// The masked certificate, for webpki.
    leaf: CertificateDer<'static>,
    /// The key itself, if it is marked for RSA-PSS alone.
    pss: Option<Vec<u8>>,
}

impl ServerKey {
    pub(crate) fn of(leaf: &Certificate<'_>) -> ServerKey {
        let key = leaf.x509.public_key();
        let is_pss = key.algorithm.algorithm == OID_PKCS1_RSASSAPSS;
        ServerKey {
            leaf: mask::leaf(leaf).into_owned(),
            pss: is_pss.then(|| key.subject_public_key.data.to_vec()),
        }
    }

    pub(crate) fn is_pss(&self) -> bool {
        self.pss.is_some()
    }

    pub(crate) fn is_valid_for(&self, name: &ServerName<'_>) -> bool {
        webpki::EndEntityCert::try_from(&self.leaf)
            .and_then(|leaf| leaf.verify_is_valid_for_subject_name(name))
            .is_ok()
    }

    pub(crate) fn verify(
        &self,
        message: &[u8],
        signed: &DigitallySignedStruct,
        is_tls13: bool,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match &self.pss {
            None if is_tls13 => {
                crypto::verify_tls13_signature(message, &self.leaf, signed, &DEFAULT_ALGORITHMS)
            }
            None => {
                crypto::verify_tls12_signature(message, &self.leaf, signed, &DEFAULT_ALGORITHMS)
            }
            Some(key) => (PSS_SCHEMES.iter())
                .find(|(number, _)| *number == u16::from(signed.scheme))
                .and_then(|(_, it)| it.verify_signature(key, message, signed.signature()).ok())
                .map(|()| HandshakeSignatureValid::assertion())
                .ok_or(CertificateError::BadSignature.into()),
        }
    }
}

#[derive(Debug)]
struct PssKey {
    label: AlgorithmIdentifier,
    algorithm: Algorithm,
}

impl SignatureVerificationAlgorithm for PssKey {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        self.algorithm.verify_signature(key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.label
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
