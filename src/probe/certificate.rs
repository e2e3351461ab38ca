//! The series of a handshake, with names and numbers written as Go writes them.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use aws_lc_rs::digest;
use parking_lot::Mutex;
use x509_parser::prelude::{
    AttributeTypeAndValue, FromDer, GeneralName, X509Certificate, X509Name,
};

use super::exposition::Gauges;
use crate::load::ProberKind;
use crate::results::Handshake;
use crate::results::text::hexadecimal;

/// Go's zero time, which stands for a chain that was not verified.
const NEVER_VERIFIED: i64 = -62_135_596_800;

/// The last number of each attribute's identifier under 2.5.4, in the order in which Go prints them.
const ATTRIBUTES: [(u8, &str); 9] = [
    (5, "SERIALNUMBER"),
    (3, "CN"),
    (11, "OU"),
    (10, "O"),
    (17, "POSTALCODE"),
    (9, "STREET"),
    (7, "L"),
    (8, "ST"),
    (6, "C"),
];

pub(super) fn add(handshake: &Handshake, prober: ProberKind, gauges: &mut Gauges) {
    gauges.append(&chain_series(&handshake.certificates));
    let version = format!("TLS {}", handshake.version.name());
    gauges.labelled(
        "probe_tls_version_info",
        "The version of TLS.",
        &[("version", &version)],
        1,
    );
    if prober != ProberKind::Grpc {
        let end = handshake
            .verified_until
            .map_or(NEVER_VERIFIED, |it| it.as_second());
        let help = "When the longest-lived verified chain expires, in Unix time.";
        gauges.add(
            "probe_ssl_last_chain_expiry_timestamp_seconds",
            help,
            end as f64,
        );
    }
    if prober == ProberKind::Http {
        let cipher = handshake.cipher.replace("TLS13_", "TLS_");
        gauges.labelled(
            "probe_tls_cipher_info",
            "The cipher suite.",
            &[("cipher", &cipher)],
            1,
        );
    }
}

/// Returns the series of a chain. They are cached, because most chains recur and parsing one is a
/// large part of a probe's cost.
fn chain_series(chain: &[Vec<u8>]) -> Arc<str> {
    const MAX_CACHED_CHAINS: usize = 512;
    const MAX_CACHED_BYTES: usize = 8 << 10;
    type Cache = HashMap<Vec<Vec<u8>>, Arc<str>>;
    static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
    if let Some(text) = CACHE.lock().get(chain) {
        return text.clone();
    }
    let mut gauges = Gauges::new();
    add_chain(chain, &mut gauges);
    let (text, mut cache) = (Arc::<str>::from(gauges.into_text()), CACHE.lock());
    if cache.len() >= MAX_CACHED_CHAINS {
        cache.clear();
    }
    if chain.iter().map(Vec::len).sum::<usize>() <= MAX_CACHED_BYTES {
        cache.insert(chain.to_vec(), text.clone());
    }
    text
}

fn add_chain(chain: &[Vec<u8>], gauges: &mut Gauges) {
    let parsed = chain
        .iter()
        .filter_map(|der| Some((der, X509Certificate::from_der(der).ok()?.1)));
    let certificates = Vec::from_iter(parsed);
    if let Some(end) = certificates
        .iter()
        .map(|(_, it)| it.validity().not_after.timestamp())
        .min()
    {
        let help = "When the first of the certificates that the server sent expires, in Unix time.";
        gauges.add("probe_ssl_earliest_cert_expiry", help, end as f64);
    }
    if let Some((der, leaf)) = certificates.first() {
        let alternatives = leaf.subject_alternative_name().ok().flatten();
        let names = alternatives
            .iter()
            .flat_map(|it| &it.value.general_names)
            .filter_map(|name| match name {
                GeneralName::DNSName(name) => Some(*name),
                _ => None,
            });
        let labels = [
            (
                "fingerprint_sha256",
                hexadecimal(digest::digest(&digest::SHA256, der).as_ref()),
            ),
            ("issuer", distinguished_name(leaf.issuer())),
            ("serialnumber", hexadecimal(&leaf.serial.to_bytes_be())),
            ("subject", distinguished_name(leaf.subject())),
            ("subjectalternative", Vec::from_iter(names).join(",")),
        ];
        let labels = labels
            .each_ref()
            .map(|(name, value)| (*name, value.as_str()));
        gauges.labelled(
            "probe_ssl_last_chain_info",
            "The server's own certificate.",
            &labels,
            1,
        );
    }
}

fn distinguished_name(name: &X509Name<'_>) -> String {
    let is = |attribute: &AttributeTypeAndValue<'_>, number: u8| {
        attribute.attr_type().as_bytes() == [0x55, 4, number]
    };
    let mut parts = Vec::new();
    for (number, short) in ATTRIBUTES {
        let own = name.iter_attributes().filter(|it| is(it, number));
        let mut values = Vec::from_iter(own.map(|it| {
            format!(
                "{short}={}",
                escape(&String::from_utf8_lossy(it.as_slice()))
            )
        }));
        // Go keeps only one of each of these two.
        if ["CN", "SERIALNUMBER"].contains(&short) {
            values.drain(..values.len().saturating_sub(1));
        }
        parts.extend((!values.is_empty()).then(|| values.join("+")));
    }
    let others = name
        .iter_attributes()
        .filter(|it| !ATTRIBUTES.iter().any(|(number, _)| is(it, *number)));
    let others = Vec::from_iter(others.map(|it| {
        format!(
            "{}=#{}",
            it.attr_type().to_id_string(),
            der_hex(it.as_slice())
        )
    }));
    parts.extend(others.into_iter().rev());
    parts.join(",")
}

fn escape(value: &str) -> String {
    let mut text = String::new();
    for (at, letter) in value.char_indices() {
        let is_at_edge =
            (letter == ' ' && (at == 0 || at + 1 == value.len())) || (letter == '#' && at == 0);
        if is_at_edge || ",+\"\\<>;".contains(letter) {
            text.push('\\');
        }
        text.push(letter);
    }
    text
}

/// Encodes a value as DER in hexadecimal: as a PrintableString if possible, and otherwise as a
/// UTF8String.
fn der_hex(value: &[u8]) -> String {
    let is_printable = value
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || b" '()+,-./:=?".contains(byte));
    let mut text = String::from(if is_printable { "13" } else { "0c" });
    match value.len() {
        length @ ..128 => write!(text, "{length:02x}"),
        length @ ..256 => write!(text, "81{length:02x}"),
        length => write!(text, "82{length:04x}"),
    }
    .ok();
    text + &hexadecimal(value)
}
