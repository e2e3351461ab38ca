//! Splits a Secret into what anyone may see, its certificates, and its bytes.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::net::certificate::describe_bundle;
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

/// One item for each key that holds a PEM bundle, and for a `tls.crt` whatever it holds.
pub(super) fn certificates(secret: &Value, data: &Data) -> Box<[Value]> {
    let metadata = &secret["metadata"];
    let labels = metadata["labels"].as_map().cloned().unwrap_or_default();
    let item = |key: &str, fields: Vec<(&'static str, Value)>| {
        let place = [
            ("namespace", metadata["namespace"].clone()),
            ("name", metadata["name"].clone()),
            ("key", key.into()),
            ("labels", labels.clone().into()),
        ];
        Value::map(fields.into_iter().chain(place))
    };
    let broken = |fault: &str| {
        let error = format!("{TLS_CERTIFICATE} {fault}");
        item(TLS_CERTIFICATE, vec![("error", error.into())])
    };

    let mut items = Vec::new();
    for (key, bytes) in data {
        let is_expected = key == TLS_CERTIFICATE;
        let bundle = bytes.as_deref().filter(|pem| is_expected || is_bundle(pem));
        let fields = bundle.and_then(|pem| describe_bundle(pem, private_key(key, pem, data)));
        match (fields, bytes) {
            (Some(fields), _) => items.push(item(key, fields)),
            _ if !is_expected => {}
            (None, None) => items.push(broken("is not base64")),
            (None, Some(bytes)) if bytes.trim_ascii().is_empty() => items.push(broken("is empty")),
            (None, Some(_)) => items.push(broken("holds no PEM certificate")),
        }
    }
    if secret["type"].as_str() == Some("kubernetes.io/tls") && !data.contains_key(TLS_CERTIFICATE) {
        items.push(broken("is missing"));
    }
    items.into()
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
