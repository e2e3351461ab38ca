//! What OpenSSL demands of a chain, and webpki does not. An error completes a sentence that begins
//! with the certificate at fault.

use jiff::Timestamp;
use x509_parser::oid_registry::{OID_PKCS1_RSAENCRYPTION, OID_PKCS1_RSASSAPSS};
use x509_parser::prelude::{FromDer, ParsedExtension, X509Extension, X509Version};
use x509_parser::public_key::{PublicKey, RSAPublicKey};

use super::Purpose;
use super::directory::DirectoryConstraints;
use crate::net::certificate::Certificate;

const NOT_FOR_SERVERS: &str = "is not meant for servers: its extended key usages lack serverAuth";

pub(super) fn check_leaf(leaf: &Certificate<'_>, purpose: Purpose) -> Result<(), String> {
    check_extensions(leaf)?;
    check_key_size(leaf, purpose)?;
    if purpose == Purpose::Any {
        return Ok(());
    }
    for extension in leaf.x509.extensions() {
        let why = match extension.parsed_extension() {
            ParsedExtension::ExtendedKeyUsage(usage) if !usage.server_auth => NOT_FOR_SERVERS,
            ParsedExtension::KeyUsage(usage)
                if !(usage.digital_signature()
                    || usage.key_encipherment()
                    || usage.key_agreement()) =>
            {
                "is not meant for servers: its key usages lack digitalSignature"
            }
            ParsedExtension::NSCertType(kind) if !kind.ssl_server() => {
                "is not meant for servers: its Netscape certificate type lacks server"
            }
            _ => continue,
        };
        return Err(why.into());
    }
    Ok(())
}

/// What a certificate says of the chains that it may sign. A root's is worked out once.
#[derive(Default)]
pub(super) struct Issuer {
    /// Why it may not sign any certificate.
    flaw: Option<String>,
    excludes_servers: bool,
    pub(super) not_before: Timestamp,
    max_intermediates: Option<u32>,
    key_id: Option<Vec<u8>>,
    serial: Vec<u8>,
    directory: DirectoryConstraints,
}

impl Issuer {
    pub(super) fn new(certificate: &Certificate<'_>) -> Issuer {
        let mut issuer = Issuer {
            flaw: check_extensions(certificate)
                .and(check_may_sign(certificate))
                .err(),
            not_before: certificate.not_before(),
            serial: certificate.x509.raw_serial().to_vec(),
            ..Issuer::default()
        };
        for extension in certificate.x509.extensions() {
            match extension.parsed_extension() {
                ParsedExtension::BasicConstraints(basic) => {
                    issuer.max_intermediates = basic.path_len_constraint;
                }
                ParsedExtension::ExtendedKeyUsage(usage) => {
                    issuer.excludes_servers = !usage.server_auth
                }
                ParsedExtension::SubjectKeyIdentifier(id) => issuer.key_id = Some(id.0.to_vec()),
                ParsedExtension::NameConstraints(names) => issuer.directory = names.into(),
                _ => {}
            }
        }
        issuer
    }

    /// `below` goes from the leaf up to the certificate that this one signed.
    pub(super) fn check(&self, below: &[&Certificate<'_>], purpose: Purpose) -> Result<(), String> {
        self.flaw.clone().map_or(Ok(()), Err)?;
        if self.excludes_servers && purpose == Purpose::Server {
            return Err(NOT_FOR_SERVERS.into());
        }
        if Timestamp::now() < self.not_before {
            return Err(format!("is not valid until {}", self.not_before));
        }
        // A CA that certifies its own new key adds no level, and is bound by no constraint.
        let intermediates = below.iter().skip(1).filter(|one| !one.is_self_issued());
        let count = intermediates.clone().count();
        if let Some(most) = self.max_intermediates.filter(|most| count > *most as usize) {
            return Err(format!(
                "allows {most} intermediates below it (pathlen), and the chain has {count}"
            ));
        }
        let mut bound = below.first().into_iter().chain(intermediates);
        if let Some(name) = bound.find_map(|one| self.directory.violation(one)) {
            return Err(format!(
                "may not vouch for the name {name:?} (name constraints)"
            ));
        }
        match below.last().is_none_or(|signed| self.is_named_by(signed)) {
            true => Ok(()),
            false => Err("is not the one that the certificate below it names: its authority key identifier differs".into()),
        }
    }

    fn is_named_by(&self, signed: &Certificate<'_>) -> bool {
        signed.x509.iter_extensions().all(|extension| {
            let ParsedExtension::AuthorityKeyIdentifier(named) = extension.parsed_extension()
            else {
                return true;
            };
            let key_ids = named.key_identifier.as_ref().zip(self.key_id.as_ref());
            key_ids.is_none_or(|(named, own)| named.0 == own)
                && (named.authority_cert_serial).is_none_or(|serial| serial == self.serial)
        })
    }
}

fn check_may_sign(issuer: &Certificate<'_>) -> Result<(), String> {
    let usage = issuer.x509.key_usage().ok().flatten();
    if (usage.as_ref()).is_some_and(|usage| !usage.value.key_cert_sign()) {
        return Err("may not sign certificates: its key usages lack keyCertSign".into());
    }
    let is_ca = match issuer.x509.basic_constraints() {
        Ok(Some(basic)) => basic.value.ca,
        // Old roots show it in other ways. webpki takes no such intermediate.
        _ => {
            let is_netscape_ca = |extension: &X509Extension<'_>| matches!(extension.parsed_extension(), ParsedExtension::NSCertType(kind) if kind.ssl_ca());
            usage.is_some()
                || issuer.x509.version() == X509Version::V1 && issuer.is_self_issued()
                || issuer.x509.iter_extensions().any(is_netscape_ca)
        }
    };
    match is_ca {
        true => Ok(()),
        false => Err("is not a CA: its basic constraints lack CA:TRUE".into()),
    }
}

fn check_extensions(certificate: &Certificate<'_>) -> Result<(), String> {
    if certificate.x509.key_usage().is_err() {
        return Err("has key usages that cannot be read".into());
    }
    let mut critical = certificate
        .x509
        .iter_extensions()
        .filter(|one| one.critical);
    match critical.find(|extension| !is_understood(extension)) {
        Some(unknown) => Err(format!(
            "has a critical extension that canaryd does not know, {}",
            unknown.oid
        )),
        None => Ok(()),
    }
}

/// Whether an extension may be critical. Like curl, canaryd asks for no policy and checks no
/// revocation, so the extensions about those restrict nothing.
fn is_understood(extension: &X509Extension<'_>) -> bool {
    use ParsedExtension::*;
    matches!(
        extension.parsed_extension(),
        BasicConstraints(_)
            | KeyUsage(_)
            | ExtendedKeyUsage(_)
            | NSCertType(_)
            | SubjectAlternativeName(_)
            | NameConstraints(_)
            | CRLDistributionPoints(_)
            | CertificatePolicies(_)
            | PolicyMappings(_)
            | PolicyConstraints(_)
            | InhibitAnyPolicy(_)
    )
}

/// Only for a leaf: the weak key of an issuer verifies no signature.
fn check_key_size(leaf: &Certificate<'_>, purpose: Purpose) -> Result<(), String> {
    let key = leaf.x509.public_key();
    let is_rsa = [OID_PKCS1_RSAENCRYPTION, OID_PKCS1_RSASSAPSS].contains(&key.algorithm.algorithm);
    let (kind, bits, least) = if is_rsa {
        let parsed = RSAPublicKey::from_der(&key.subject_public_key.data);
        let (_, rsa) = parsed.map_err(|_| "has an RSA key that cannot be read")?;
        ("an RSA", bit_length(rsa.modulus), 2048)
    } else {
        match key.parsed() {
            Ok(PublicKey::EC(point)) => ("an elliptic-curve", point.key_size(), 224),
            Ok(PublicKey::DSA(number)) => ("a DSA", bit_length(number).next_multiple_of(64), 2048),
            _ => return Ok(()),
        }
    };
    match bits {
        _ if bits < least => Err(format!(
            "has {kind} key of {bits} bits, which is too weak: it needs {least}"
        )),
        8193.. if purpose == Purpose::Server => Err(format!(
            "has {kind} key of {bits} bits, and canaryd verifies at most 8192"
        )),
        _ => Ok(()),
    }
}

/// In whole bytes, since a key of 2048 bits is at times one bit short.
fn bit_length(number: &[u8]) -> usize {
    8 * number.iter().skip_while(|byte| **byte == 0).count()
}
