//! The field types that several destinations share. Each is parsed with `FromStr`, both at load and
//! after rendering. No error repeats a value, since it may be a secret.

use std::str::FromStr;

use url::Url;

use crate::net::proxy::{self, Proxy};

/// Reads a type through its `FromStr`. A number is read as its text, so a field that takes one
/// takes a template too.
macro_rules! parsed_field {
    ($type:ty, $json_type:tt) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(from)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": $json_type})
            }
        }
    };
}
pub(super) use parsed_field;

/// An HTTP or HTTPS URL. The scheme is required, because a guess could send a token in the clear.
pub(super) struct WebUrl(pub(super) Url);

parsed_field!(WebUrl, "string");

impl FromStr for WebUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<WebUrl, String> {
        let is_web = |scheme: &str| ["http", "https"].contains(&&*scheme.to_ascii_lowercase());
        match text.trim().split_once("://") {
            // The parser would take the first segment of the path for the host.
            Some((scheme, rest)) if is_web(scheme) && rest.starts_with('/') => {
                Err("the URL is not valid: empty host".into())
            }
            Some((scheme, _)) if is_web(scheme) => (Url::parse(text.trim()).map(WebUrl))
                .map_err(|error| format!("the URL is not valid: {error}")),
            _ if text.trim().is_empty() => Err("the URL is empty".into()),
            _ => Err("the URL must begin with https:// or http://".into()),
        }
    }
}

/// The URL of one of a service's methods, under `apiUrl` or else under `default`.
pub(super) fn endpoint(
    api_url: Option<WebUrl>,
    default: &str,
    path: &[&str],
) -> Result<Url, String> {
    let WebUrl(mut url) = api_url.map_or_else(|| default.parse(), Ok)?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    Ok(url)
}

/// A token or a key, without the white space that a file or a Secret adds around it.
pub(super) struct Token(pub(super) String);

parsed_field!(Token, "string");

impl FromStr for Token {
    type Err = String;

    fn from_str(text: &str) -> Result<Token, String> {
        match text.trim() {
            "" => Err("a token or key cannot be empty".into()),
            token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(Token(token.into())),
            _ => Err("a token or key is one word of ASCII, with no space in it".into()),
        }
    }
}

/// Whether the text is one or more ASCII letters, digits, hyphens and underscores.
pub(super) fn is_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}

pub(super) struct ProxySetting(pub(super) String);

parsed_field!(ProxySetting, "string");

impl FromStr for ProxySetting {
    type Err = String;

    fn from_str(text: &str) -> Result<ProxySetting, String> {
        if !proxy::is_env(text) {
            Proxy::parse(text)?;
        }
        Ok(ProxySetting(text.into()))
    }
}
