//! Parses certificates and bundles, and describes them. It does no I/O, and `trust` decides whom to
//! trust.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use aws_lc_rs::digest;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, SubjectPublicKeyInfoDer};
use rustls::sign::SigningKey;
use x509_parser::prelude::{ASN1Time, FromDer, GeneralName, X509Certificate};

use crate::results::{CERTIFICATE, CertificateId, Expiry, Failure, Findings, Reason, text};
use crate::spec;
use crate::value::Value;

const MARKER: &str = "-----BEGIN CERTIFICATE-----";
/// The most issuers above a leaf that are followed.
pub(super) const MAX_ISSUERS: usize = 8;

/// The fields of a certificate item, or its `error`. None when `pem` has no certificate's marker.
pub(crate) fn describe_bundle(
    pem: &[u8],
    key: Option<&[u8]>,
) -> Option<Vec<(&'static str, Value)>> {
    let mut windows = pem.windows(MARKER.len());
    windows.find(|window| *window == MARKER.as_bytes())?;
    Some(match read_pem(pem) {
        Ok(ders) => describe(&ders, key),
        Err(why) => vec![("error", why.into())],
    })
}

pub(crate) fn describe(
    ders: &[CertificateDer<'_>],
    key: Option<&[u8]>,
) -> Vec<(&'static str, Value)> {
    item_fields(ders, key).unwrap_or_else(|why| vec![("error", why.into())])
}

/// The index of a chain's first certificate, that one's subject, and the whole chain.
pub(super) type Chain = (usize, String, Vec<CertificateDer<'static>>);

/// A chain begins at each certificate that has issued none of the others, and then at each that is in
/// no chain yet, as with two CAs that have signed each other.
pub(super) fn split_into_chains(ders: &[CertificateDer<'static>]) -> Result<Vec<Chain>, String> {
    let all = ders
        .iter()
        .map(Certificate::parse)
        .collect::<Result<Vec<_>, _>>()?;
    let is_issuer = |one: &Certificate| {
        (all.iter()).any(|other| !other.is_self_issued() && other.is_issued_by(one))
    };
    let (issuers, leaves): (Vec<_>, Vec<_>) = (0..).zip(&all).partition(|(_, it)| is_issuer(it));
    let (mut chains, mut chained) = (Vec::new(), HashSet::new());
    let outlived = outlived_authorities(&all);
    for (index, first) in leaves.into_iter().chain(issuers) {
        if !chained.contains(&first.der) && !outlived.contains(&**first.der) {
            let chain = std::iter::once(first).chain(first.issuers_among(&all));
            let chain = Vec::from_iter(chain.map(|member| member.der));
            chained.extend(chain.iter().copied());
            let chain = chain.into_iter().map(|der| der.clone().into_owned());
            chains.push((index, first.x509.subject().to_string(), chain.collect()));
        }
    }
    Ok(chains)
}

/// The DER of each CA for which `all` has a longer-lived one with the same subject.
pub(super) fn outlived_authorities<'a>(all: &[Certificate<'a>]) -> HashSet<&'a [u8]> {
    let authorities = || all.iter().filter(|member| member.is_authority());
    let mut last_days = HashMap::new();
    for member in authorities() {
        let known = last_days.entry(member.x509.subject().as_raw());
        let known = known.or_insert(Timestamp::MIN);
        *known = member.not_after().max(*known);
    }
    let outlived =
        authorities().filter(|it| it.not_after() < last_days[it.x509.subject().as_raw()]);
    outlived.map(|member| &**member.der).collect()
}

fn item_fields(
    ders: &[CertificateDer<'_>],
    key: Option<&[u8]>,
) -> Result<Vec<(&'static str, Value)>, String> {
    let bundle = Bundle::stored(ders)?;
    let mut fields = bundle.leaf.fields();
    let others = bundle.others.iter().map(Certificate::fields);
    let chain = std::iter::once(fields.clone()).chain(others);
    fields.push(("chain", chain.map(Value::map).collect()));
    fields.push(("chainNotAfter", bundle.own_end().not_after.into()));
    // The PEM is encoded again from the certificates, so that a key in the same file is left out.
    fields.push(("pem", ders.iter().map(to_pem).collect::<String>().into()));
    let matches = key.map(|key| bundle.leaf.has_key(key)).transpose();
    fields.push(("keyMatches", matches.clone().unwrap_or(Some(false)).into()));
    fields.extend(matches.err().map(|why| ("keyError", why.into())));
    fields.shrink_to_fit();
    Ok(fields)
}

/// The certificates in PEM text, each once. There is at least one.
pub(crate) fn read_pem(text: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let mut ders = CertificateDer::pem_slice_iter(tidy(text).as_bytes())
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| match error {
            pem::Error::MissingSectionEnd { .. } => "the PEM text is cut short",
            _ => "the PEM text is damaged",
        })?;
    let mut seen = HashSet::new();
    ders.retain(|der| seen.insert(der.clone()));
    match (ders.is_empty(), text.trim_ascii().is_empty()) {
        (false, _) => Ok(ders),
        (true, true) => Err("it is empty".into()),
        (true, false) => Err(format!("it holds no PEM certificate ({MARKER})")),
    }
}

pub(super) fn read_key(text: &[u8]) -> Result<Arc<dyn SigningKey>, String> {
    let text = tidy(text);
    let key = PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| {
        match text.contains("ENCRYPTED") {
            true => "the private key is encrypted",
            false => "the private key is not a PEM private key",
        }
    })?;
    rustls::crypto::aws_lc_rs::sign::any_supported_type(&key)
        .map_err(|_| "the private key is damaged, too weak or of an unknown type".into())
}

/// Undoes what editors, YAML and `cat` do to PEM: a BOM, indentation, a lost final line break.
fn tidy(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text).replace("-----BEGIN", "\n-----BEGIN");
    text.lines().flat_map(|line| [line.trim(), "\n"]).collect()
}

fn to_pem(der: &CertificateDer<'_>) -> String {
    let lines = der.chunks(48).map(|line| BASE64_STANDARD.encode(line));
    let lines = lines.collect::<Vec<_>>().join("\n");
    format!("{MARKER}\n{lines}\n-----END CERTIFICATE-----\n")
}

pub(crate) struct Certificate<'a> {
    pub(super) der: &'a CertificateDer<'a>,
    pub(super) x509: X509Certificate<'a>,
}

impl<'a> Certificate<'a> {
    pub(crate) fn parse(der: &'a CertificateDer<'a>) -> Result<Certificate<'a>, String> {
        let parsed = X509Certificate::from_der(der);
        let (_, x509) = parsed.map_err(|_| "it is not an X.509 certificate")?;
        Ok(Certificate { der, x509 })
    }

    pub(super) fn not_before(&self) -> Timestamp {
        timestamp(self.x509.validity().not_before)
    }

    pub(super) fn not_after(&self) -> Timestamp {
        timestamp(self.x509.validity().not_after)
    }

    pub(super) fn is_self_issued(&self) -> bool {
        self.is_issued_by(self)
    }

    /// Roots of version 1 cannot say that they are CAs.
    fn is_authority(&self) -> bool {
        self.x509.is_ca() || (self.is_self_issued() && self.x509.extensions().is_empty())
    }

    fn is_issued_by(&self, issuer: &Certificate<'_>) -> bool {
        self.x509.issuer().as_raw() == issuer.x509.subject().as_raw()
    }

    /// Whether it issued `other`, judged by name and signature.
    pub(super) fn has_issued(&self, other: &Certificate<'_>) -> bool {
        let (content, signature) = (&other.x509.tbs_certificate, &other.x509.signature_value);
        other.is_issued_by(self) && self.has_signed(content.as_ref(), &signature.data)
    }

    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let key = SubjectPublicKeyInfoDer::from(self.x509.public_key().raw);
        let Ok(key) = webpki::RawPublicKeyEntity::try_from(&key) else {
            return false;
        };
        let mut algorithms = super::trust::algorithms::FOR_CHAINS.iter();
        algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
    }

    /// One line that describes it in a trace.
    pub(super) fn trace_text(&self) -> String {
        let (subject, issuer, end) = (self.x509.subject(), self.x509.issuer(), self.not_after());
        let names = Vec::from_iter(self.dns_names());
        let names = match names.len() {
            0 => String::new(),
            count => format!(", for {}", text::listed(&names[..count.min(10)], count)),
        };
        format!("{subject}{names}, issued by {issuer}, valid until {end}")
    }

    /// Its issuers from the bottom up, taking the longest-lived where there is a choice.
    fn issuers_among<'s>(&'s self, others: &'s [Certificate<'a>]) -> Vec<&'s Certificate<'a>> {
        let above = |below: &&Certificate<'a>| {
            let is_above =
                |other: &&Certificate| !below.is_self_issued() && below.is_issued_by(other);
            others
                .iter()
                .filter(is_above)
                .max_by_key(|issuer| issuer.not_after())
        };
        let chain = std::iter::successors(Some(self), above);
        chain.skip(1).take(MAX_ISSUERS).collect()
    }

    /// Its alternative names, DNS and IP.
    pub(super) fn names(&self) -> impl Iterator<Item = &GeneralName<'a>> {
        let extension = self.x509.subject_alternative_name().ok().flatten();
        extension
            .into_iter()
            .flat_map(|names| &names.value.general_names)
    }

    pub(super) fn dns_names(&self) -> impl Iterator<Item = &str> {
        self.names().filter_map(|name| match name {
            GeneralName::DNSName(name) => Some(*name),
            _ => None,
        })
    }

    pub(super) fn id(&self) -> Arc<CertificateId> {
        let subject = Some(self.x509.subject().to_string()).filter(|it| !it.is_empty());
        let subject = subject.or_else(|| self.dns_names().next().map(String::from));
        let mut sha256 = [0; 32];
        sha256.copy_from_slice(digest::digest(&digest::SHA256, self.der).as_ref());
        Arc::new(CertificateId {
            subject: subject.unwrap_or_default(),
            sha256,
        })
    }

    fn has_key(&self, pem: &[u8]) -> Result<bool, String> {
        let key = read_key(pem)?;
        let public = key.public_key();
        Ok(public.is_some_and(|public| *public == *self.x509.public_key().raw))
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("subject", self.x509.subject().to_string().into()),
            ("issuer", self.x509.issuer().to_string().into()),
            ("dnsNames", self.dns_names().collect()),
            ("serial", self.x509.serial.to_str_radix(16).into()),
            ("notBefore", self.not_before().into()),
            ("notAfter", self.not_after().into()),
        ]
    }
}

/// "Never" is written as the last second of the year 9999, a day past what a `Timestamp` holds.
fn timestamp(time: ASN1Time) -> Timestamp {
    let seconds = time.timestamp();
    let seconds = seconds.clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)
}

/// A certificate, and those that came with it.
pub(crate) struct Bundle<'a> {
    pub(crate) leaf: Certificate<'a>,
    pub(super) others: Vec<Certificate<'a>>,
}

/// The certificate of a chain that expires first.
#[derive(Clone)]
pub(crate) struct ChainEnd {
    pub(super) not_after: Timestamp,
    /// None for the leaf.
    pub(super) issuer: Option<Arc<CertificateId>>,
}

impl<'a> Bundle<'a> {
    /// A server puts its own certificate first. Any later one that does not parse is skipped, as
    /// clients do.
    pub(super) fn served(
        leaf: &'a CertificateDer<'a>,
        others: &'a [CertificateDer<'a>],
    ) -> Result<Bundle<'a>, Failure> {
        let unreadable = |why| {
            let message = format!("the server's certificate cannot be read: {why}");
            Failure::new(Reason::Certificate, message)
        };
        Ok(Bundle {
            leaf: Certificate::parse(leaf).map_err(unreadable)?,
            others: others.iter().flat_map(Certificate::parse).collect(),
        })
    }

    /// A file may list its certificates in any order. If it has only roots, the longest-lived
    /// represents the bundle. Of a CA that is there twice, as with a cross-certificate, the
    /// longer-lived counts, since a client takes that one.
    pub(crate) fn stored(ders: &'a [CertificateDer<'a>]) -> Result<Bundle<'a>, String> {
        let all = ders.iter().map(Certificate::parse);
        let mut others = all.collect::<Result<Vec<_>, _>>()?;
        let longest_lived = (0..)
            .zip(&others)
            .max_by_key(|(_, root)| root.not_after())
            .map(|(index, _)| index);
        let outlived = outlived_authorities(&others);
        let is_intermediate =
            |it: &Certificate| !it.is_self_issued() && !outlived.contains(&**it.der);
        let leaf = (others.iter().position(|member| !member.is_authority()))
            .or_else(|| others.iter().position(is_intermediate))
            .or(longest_lived)
            .ok_or("it is empty")?;
        let leaf = others.remove(leaf);
        Ok(Bundle { leaf, others })
    }

    pub(super) fn leaf_end(&self) -> ChainEnd {
        ChainEnd {
            not_after: self.leaf.not_after(),
            issuer: None,
        }
    }

    /// The end of the chain as far as the bundle itself shows it, going by names alone.
    pub(crate) fn own_end(&self) -> ChainEnd {
        let issuers = self.own_issuers().into_iter();
        issuers.fold(self.leaf_end(), ChainEnd::through)
    }

    pub(super) fn own_issuers(&self) -> Vec<&Certificate<'a>> {
        self.leaf.issuers_among(&self.others)
    }

    pub(crate) fn summary(&self, end: ChainEnd) -> Summary {
        let mut fields = self.leaf.fields();
        fields.push(("chainNotAfter", end.not_after.into()));
        let leaf = self.leaf.id();
        Summary {
            description: Value::map(fields),
            not_before: self.leaf.not_before(),
            expiry: Arc::new(Expiry {
                not_after: self.leaf.not_after(),
                chain_not_after: end.not_after,
                chain_end: end.issuer.unwrap_or_else(|| leaf.clone()),
            }),
            leaf,
        }
    }
}

impl ChainEnd {
    pub(super) fn through(self, issuer: &Certificate<'_>) -> ChainEnd {
        if issuer.not_after() >= self.not_after {
            return self;
        }
        ChainEnd {
            not_after: issuer.not_after(),
            issuer: Some(issuer.id()),
        }
    }
}

/// What results need of a bundle, without the parsed certificates.
pub(crate) struct Summary {
    description: Value,
    not_before: Timestamp,
    expiry: Arc<Expiry>,
    leaf: Arc<CertificateId>,
}

impl Summary {
    pub(super) fn chain_not_after(&self) -> Timestamp {
        self.expiry.chain_not_after
    }

    /// Of several certificates in one check, the result shows the one whose chain ends first.
    pub(crate) fn report(&self, found: &mut Findings) {
        let known = found.expiry.as_ref().map(|known| known.chain_not_after);
        if known.is_none_or(|known| self.expiry.chain_not_after <= known) {
            found.set(CERTIFICATE, self.description.clone());
            found.expiry = Some(self.expiry.clone());
        }
    }

    /// Fails unless the chain is valid now, and stays so for `needed`.
    pub(crate) fn expect_valid_for(&self, needed: spec::Duration) -> Result<(), Failure> {
        if Timestamp::now() < self.not_before {
            let message = format!("the certificate is not valid until {}", self.not_before);
            return Err(Failure::new(Reason::Certificate, message).blaming(&self.leaf));
        }
        self.expiry.expect_valid_for(needed)
    }

    /// Says which certificate is at fault for a chain that is not trusted.
    pub(crate) fn blame(&self, refusal: Failure) -> Failure {
        match self.expiry.chain_not_after < Timestamp::now() {
            true => refusal.blaming(&self.expiry.chain_end),
            false => refusal.blaming(&self.leaf),
        }
    }
}
