//! Splits a Secret into what anyone may see, its certificates, and its bytes.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::net::certificate::describe_bundle;
use crate::net::keystore::Keystore;
use crate::value::{Map, Value};

/// Annotations in which tools keep a copy of the whole object.
const COPIES: [&str; 3] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
];
const TLS_CERTIFICATE: &str = "tls.crt";

/// By key. None stands for text that is not base64, which only a manifest can hold.
pub(super) type Data = BTreeMap<String, Option<Vec<u8>>>;

pub(super) fn without_data(secret: &Value) -> Value {
    let Some(whole) = secret.as_map() else {
        return Value::Null;
    };
    let mut rest = whole.without("data").without("stringData");
    if let Value::Map(metadata) = &secret["metadata"]
        && let Some(Value::Map(annotations)) = metadata.get("annotations")
    {
        let kept = annotations.iter().filter(|(key, _)| !COPIES.contains(key));
        let kept = Value::map(kept.map(|(key, value)| (key, value.clone())));
        rest = rest.with("metadata", metadata.with("annotations", kept).into());
    }
    if secret["type"].is_null() {
        rest = rest.with("type", "Opaque".into());
    }
    rest.into()
}

/// `stringData` wins over `data`, as it does when the API server stores a Secret.
pub(super) fn data(secret: &Value) -> Data {
    let bytes = |value: &Value| value.scalar_text().unwrap_or_default().as_bytes().to_vec();
    let encoded = secret["data"].entries().map(|(key, value)| {
        let mut text = bytes(value);
        text.retain(|byte| !byte.is_ascii_whitespace());
        (key.to_owned(), BASE64_STANDARD.decode(text).ok())
    });
    let plain = secret["stringData"].entries();
    let plain = plain.map(|(key, value)| (key.to_owned(), Some(bytes(value))));
    encoded.chain(plain).collect()
}

pub(super) fn marked(data: &Data) -> Map {
    let entries = data.iter().filter_map(|(key, bytes)| {
        let text = String::from_utf8_lossy(bytes.as_ref()?);
        Some((key, Value::from(&*text).into_secret()))
    });
    entries.collect()
}

/// The fields of a certificate item, or its `error`.
pub(crate) type Fields = Vec<(&'static str, Value)>;

/// What is kept of a Secret's certificates.
#[derive(Default)]
pub(crate) struct Certificates {
    /// One for each key that holds a PEM bundle, and for a `tls.crt` whatever it holds.
    pub(crate) bundles: Vec<(String, Fields)>,
    /// Each with the passwords to try, if it is encrypted. Opening one may be slow, so it waits until
    /// a lookup asks.
    pub(crate) keystores: Vec<(String, Keystore, Vec<String>)>,
}

impl Certificates {
    pub(super) fn of(secret: &Value, data: &Data) -> Option<Certificates> {
        let mut found = Certificates::default();
        let broken = |fault: &str| vec![("error", format!("{TLS_CERTIFICATE} {fault}").into())];
        for (key, bytes) in data {
            let is_expected = key == TLS_CERTIFICATE;
            let bundle = bytes.as_deref().filter(|pem| is_expected || is_bundle(pem));
            let fields = bundle.and_then(|pem| describe_bundle(pem, private_key(key, pem, data)));
            let fields = match (fields, bytes) {
                (Some(fields), _) => fields,
                (None, bytes) if !is_expected => {
                    found.add_keystore(key, bytes.as_deref().unwrap_or_default(), data);
                    continue;
                }
                (None, None) => broken("is not base64"),
                (None, Some(bytes)) if bytes.trim_ascii().is_empty() => broken("is empty"),
                (None, Some(_)) => broken("holds no PEM certificate"),
            };
            found.bundles.push((key.clone(), fields));
        }
        if secret["type"].as_str() == Some("kubernetes.io/tls")
            && !data.contains_key(TLS_CERTIFICATE)
        {
            found
                .bundles
                .push((TLS_CERTIFICATE.into(), broken("is missing")));
        }
        found.bundles.shrink_to_fit();
        (!found.bundles.is_empty() || !found.keystores.is_empty()).then_some(found)
    }

    fn add_keystore(&mut self, key: &str, bytes: &[u8], data: &Data) {
        if let Some(keystore) = Keystore::read(key, bytes) {
            let passwords = keystore.is_encrypted().then(|| passwords(key, data));
            (self.keystores).push((key.into(), keystore, passwords.unwrap_or_default()));
        }
    }
}

/// The values of keys such as `password` and `ca.password`. One named like the keystore comes first.
fn passwords(keystore: &str, data: &Data) -> Vec<String> {
    const MAX_COUNT: usize = 4;
    const MAX_LENGTH: usize = 1_024;
    let stem = keystore
        .split('.')
        .next()
        .unwrap_or(keystore)
        .to_lowercase();
    let mut named = Vec::from_iter(data.iter().filter_map(|(key, bytes)| {
        let (key, bytes) = (
            key.to_lowercase(),
            bytes.as_ref().filter(|it| it.len() <= MAX_LENGTH)?,
        );
        let is_password = key.contains("pass") || key.contains("pwd");
        Some((
            !key.contains(&stem),
            str::from_utf8(bytes).ok().filter(|_| is_password)?,
        ))
    }));
    named.sort_by_key(|(is_of_another, _)| *is_of_another);
    // One that was made with `echo` ends in a line break, which the keystore's may or may not have.
    let both = named
        .iter()
        .take(MAX_COUNT)
        .flat_map(|(_, it)| [it.trim_end(), it]);
    let mut passwords = Vec::from_iter(both.map(String::from));
    passwords.dedup();
    passwords
}

/// A certificate that is quoted or indented belongs to some configuration file, not to a bundle.
fn is_bundle(bytes: &[u8]) -> bool {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut lines = bytes.trim_ascii_start().split(|byte| *byte == b'\n');
    lines.any(|line| line.starts_with(b"-----BEGIN CERTIFICATE-----"))
}

/// `NAME.key` beside `NAME.crt`, or a key in the bundle itself.
fn private_key<'a>(key: &str, pem: &'a [u8], data: &'a Data) -> Option<&'a [u8]> {
    const MARKER: &[u8] = b"PRIVATE KEY-----";
    let beside = (key.strip_suffix(".crt")).and_then(|stem| data.get(&format!("{stem}.key")));
    match beside {
        Some(bytes) => Some(bytes.as_deref().unwrap_or_default()),
        None => Some(pem).filter(|pem| pem.windows(MARKER.len()).any(|part| part == MARKER)),
    }
}
