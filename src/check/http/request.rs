//! From an `http` spec to the request that it describes. No error here repeats a value.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::percent_decode_str;
use url::{Position, Url, form_urlencoded};

use super::spec;
use crate::net::Host;
use crate::net::http::{DEFAULT_USER_AGENT, HeaderSpellings};
use crate::value::Value;

const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Clone)]
pub(in crate::check) struct Request {
    pub(super) method: Method,
    /// It holds no credentials: those are moved to a header.
    pub(in crate::check) url: Url,
    pub(in crate::check) headers: HeaderMap,
    pub(super) spellings: HeaderSpellings,
    pub(super) body: Bytes,
}

impl Request {
    pub(super) fn new(spec: &spec::Http, needs_body: bool) -> Result<Request, String> {
        let mut request = Request::get(&spec.url)?;
        if !spec.query.is_empty() {
            request.url.query_pairs_mut().extend_pairs(&spec.query);
        }
        if let Some(json) = &spec.json {
            request.post(json.to_string(), Some("application/json"));
        } else if let Some(form) = &spec.form {
            request.post_form(form);
        } else if let Some(text) = &spec.body {
            request.post(text.clone(), None);
        }
        if let Some(method) = &spec.method {
            request.method = parse_method(method)?;
        }
        // A body that nobody reads is not worth the server's work of compressing it.
        if needs_body && spec.content_encoding.is_none() {
            request.set(ACCEPT_ENCODING, "gzip");
        }
        if let Some(user) = &spec.basic_auth {
            request.set_basic_auth(user.username.as_bytes(), user.password.as_bytes())?;
        }
        request.add_headers(&spec.headers)?;
        Ok(request)
    }

    pub(in crate::check) fn add_headers(
        &mut self,
        headers: &BTreeMap<String, String>,
    ) -> Result<(), String> {
        for (name, value) in headers {
            self.spellings.add(name);
            let (name, value) = parse_header(name, value)?;
            self.headers.insert(name, value);
        }
        Ok(())
    }

    /// Credentials in the URL become a header.
    pub(in crate::check) fn get(url: &str) -> Result<Request, String> {
        let mut request = Request {
            method: Method::GET,
            url: parse_url(url)?,
            headers: HeaderMap::new(),
            spellings: HeaderSpellings::default(),
            body: Bytes::new(),
        };
        request.set(USER_AGENT, DEFAULT_USER_AGENT);
        request.set(ACCEPT, "*/*");
        if !request.url.username().is_empty() || request.url.password().is_some() {
            let parts = [request.url.username(), request.url.password().unwrap_or("")];
            let [user, password] = parts.map(|part| percent_decode_str(part).collect::<Vec<_>>());
            request.set_basic_auth(&user, &password)?;
            drop_credentials(&mut request.url);
        }
        Ok(request)
    }

    pub(super) fn set(&mut self, name: HeaderName, value: &'static str) {
        self.headers.insert(name, HeaderValue::from_static(value));
    }

    pub(super) fn set_basic_auth(&mut self, user: &[u8], password: &[u8]) -> Result<(), String> {
        if user.contains(&b':') {
            return Err("a user name for basic authentication cannot hold a colon".into());
        }
        let encoded = BASE64_STANDARD.encode([user, b":", password].concat());
        let (_, value) = parse_header("Authorization", &format!("Basic {encoded}"))?;
        self.headers.insert(AUTHORIZATION, value);
        Ok(())
    }

    pub(super) fn post_form<K: AsRef<str>, V: AsRef<str>>(
        &mut self,
        fields: impl IntoIterator<Item = (K, V)>,
    ) {
        let mut form = form_urlencoded::Serializer::new(String::new());
        self.post(form.extend_pairs(fields).finish(), Some(FORM));
    }

    fn post(&mut self, body: String, content_type: Option<&'static str>) {
        self.method = Method::POST;
        self.body = body.into();
        if let Some(content_type) = content_type {
            self.set(CONTENT_TYPE, content_type);
        }
    }

    /// The URL for messages, without its query.
    pub(super) fn shown_url(&self) -> &str {
        &self.url[..Position::AfterPath]
    }

    /// The whole URL for templates. It is sensitive if a secret went into the first URL.
    pub(super) fn url_value(&self, rendered: &Value) -> Value {
        let url = Value::from(self.url.as_str());
        match is_secret(rendered, "url") || is_secret(rendered, "query") {
            true => url.into_secret(),
            false => url,
        }
    }
}

pub(super) fn is_secret(map: &Value, field: &str) -> bool {
    matches!(map, Value::Secret(_)) || map[field].is_sensitive()
}

pub(in crate::check) fn parse_url(text: &str) -> Result<Url, String> {
    let without_zone = Host::split_from_url(text).map(|(_, url)| url);
    let text = without_zone.as_deref().unwrap_or(text).trim();
    let (start, rest) = text.split_at(text.find(['/', '?', '#']).unwrap_or(text.len()));
    let url = match start {
        _ if start.ends_with(':') && rest.starts_with('/') => Url::parse(text),
        "" => Err(url::ParseError::EmptyHost),
        _ if start.ends_with(":443") => Url::parse(&format!("https://{text}")),
        _ => Url::parse(&format!("http://{text}")),
    };
    let url = url.map_err(|error| format!("the URL is not valid: {error}"))?;
    // The parser would take the first segment of `https:///path` for the host.
    if start.ends_with(':') && rest.starts_with("///") && is_web(&url) {
        return Err("the URL is not valid: empty host".into());
    }
    match is_web(&url) {
        true => Ok(url),
        false => Err("the URL must begin with http:// or https://".into()),
    }
}

pub(super) fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub(super) fn drop_credentials(url: &mut Url) {
    url.set_username("").ok();
    url.set_password(None).ok();
}

pub(super) fn parse_method(text: &str) -> Result<Method, String> {
    let method = text.trim().to_ascii_uppercase().parse();
    method.map_err(|_| "the method must be one word, such as GET or POST".into())
}

pub(in crate::check) fn parse_header(
    name: &str,
    value: &str,
) -> Result<(HeaderName, HeaderValue), String> {
    let parsed = HeaderName::try_from(name);
    let parsed = parsed.map_err(|_| format!("{name:?} cannot be a header's name"))?;
    let value = HeaderValue::from_bytes(value.trim_matches([' ', '\t']).as_bytes())
        .map_err(|_| format!("the header {name} holds a line break or a control character"))?;
    Ok((parsed, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_without_a_scheme_gets_the_one_its_port_suggests() {
        for (written, read) in [
            ("shop.test", "http://shop.test/"),
            ("shop.test:8080/a", "http://shop.test:8080/a"),
            ("shop.test:443/a", "https://shop.test/a"),
            (
                "shop.test/?next=https://b",
                "http://shop.test/?next=https://b",
            ),
            ("[::1]:443", "https://[::1]/"),
            (" HTTP://Shop.test:443\n", "http://shop.test:443/"),
        ] {
            assert_eq!(parse_url(written).unwrap().as_str(), read);
        }
    }

    #[test]
    fn a_url_that_lost_its_host_is_refused() {
        for written in [
            "",
            "/healthz",
            "https:///healthz",
            "https://",
            "http://:80/",
        ] {
            assert!(parse_url(written).unwrap_err().contains("empty host"));
        }
    }
}
