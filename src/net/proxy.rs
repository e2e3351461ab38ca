//! HTTP proxies: which one to use, and tunnels through it.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use tokio::io::AsyncWriteExt;

use super::dial::read_line;
use super::no_proxy::NoProxy;
use super::{Address, Net, Stream, broken, excerpt};
use crate::results::{Failure, Reason};

const NOT_A_PROXY: &str = "the proxy must be `env` or an http:// or https:// URL";

#[derive(Clone)]
pub(crate) struct Proxy {
    pub(crate) address: Address,
    pub(crate) uses_tls: bool,
    pub(crate) authorization: Option<HeaderValue>,
}

impl Net {
    /// The proxy for `url`, by a check's `proxy` field.
    pub(crate) fn proxy(&self, setting: &str, url: &url::Url) -> Result<Option<Proxy>, Failure> {
        static FROM_ENVIRONMENT: LazyLock<Environment> = LazyLock::new(Environment::read);
        let invalid = |why| Failure::new(Reason::Template, why);
        if !is_env(setting) {
            return Proxy::parse(setting).map(Some).map_err(invalid);
        }
        if self.is_restricted() {
            let user = self.user;
            let message =
                format!("this {user} may not read the environment, so `proxy: env` is refused");
            return Err(Failure::new(Reason::Forbidden, message));
        }
        FROM_ENVIRONMENT.proxy(url).transpose().map_err(invalid)
    }
}

pub(crate) fn is_env(setting: &str) -> bool {
    setting.trim().eq_ignore_ascii_case("env")
}

/// A variable that cannot be read fails the checks that need it, which must not go direct instead.
struct Environment {
    http: Option<Result<Proxy, String>>,
    https: Option<Result<Proxy, String>>,
    no_proxy: NoProxy,
}

impl Environment {
    fn read() -> Environment {
        let variable = |name: &str| {
            let values = [name, &name.to_lowercase()].map(std::env::var);
            (values.into_iter().flatten()).find(|value| !value.trim().is_empty())
        };
        let proxy = |name: &str| {
            let proxy = Proxy::parse(&variable(name)?);
            Some(proxy.map_err(|why| format!("cannot use {name}: {why}")))
        };
        Environment {
            http: proxy("HTTP_PROXY").or_else(|| proxy("ALL_PROXY")),
            https: proxy("HTTPS_PROXY").or_else(|| proxy("ALL_PROXY")),
            no_proxy: NoProxy::parse(&variable("NO_PROXY").unwrap_or_default()),
        }
    }

    fn proxy(&self, url: &url::Url) -> Option<Result<Proxy, String>> {
        match url.scheme() {
            _ if self.no_proxy.matches(&Address::of_url(url)?) => None,
            "https" => self.https.clone(),
            _ => self.http.clone(),
        }
    }
}

impl Proxy {
    /// Reads `[scheme://][user[:password]@]host[:port][/]`. The error repeats none of it.
    pub(crate) fn parse(url: &str) -> Result<Proxy, String> {
        let url = url.trim();
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (uses_tls, port) = match &*scheme.to_ascii_lowercase() {
            "http" => (false, 80),
            "https" => (true, 443),
            other if other.starts_with("socks") => {
                return Err("the proxy must be http:// or https://: SOCKS is not spoken".into());
            }
            _ => return Err(NOT_A_PROXY.into()),
        };
        let (user, place) = rest.rsplit_once('@').unzip();
        let place = place.unwrap_or(rest).split(['/', '?', '#']).next();
        let place = place.unwrap_or_default();
        let address = Address::parse(place.strip_suffix(':').unwrap_or(place), Some(port));
        Ok(Proxy {
            address: address.map_err(|why| format!("{NOT_A_PROXY}: {why}"))?,
            uses_tls,
            authorization: user.and_then(basic_authorization),
        })
    }

    /// Has the proxy at the other end of `stream` connect it to `target`.
    pub(crate) async fn tunnel(
        &self,
        stream: &mut Stream,
        target: &Address,
    ) -> Result<(), Failure> {
        let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n").into_bytes();
        if let Some(credentials) = &self.authorization {
            request.extend([b"Proxy-Authorization: ", credentials.as_bytes(), b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        let sent = stream.write_all(&request).await;
        sent.and(stream.flush().await)
            .map_err(|error| broken(&error))?;
        let line = read_line(stream).await?;
        let code = line
            .strip_prefix("HTTP/")
            .and_then(|rest| rest.split_whitespace().nth(1));
        match code.and_then(|code| code.parse::<u16>().ok()) {
            Some(200..=299) => {}
            Some(code) => {
                let message = format!("it answered CONNECT with status {code}");
                return Err(Failure::new(Reason::Connect, message));
            }
            None => {
                let failure = Failure::new(Reason::Protocol, "its answer is not HTTP");
                return Err(failure.quoting(format!(": {}", excerpt(&line))));
            }
        }
        while !read_line(stream).await?.is_empty() {}
        Ok(())
    }
}

fn basic_authorization(user_and_password: &str) -> Option<HeaderValue> {
    let (user, password) = (user_and_password.split_once(':')).unwrap_or((user_and_password, ""));
    let decoded: Vec<u8> = percent_decode_str(&format!("{user}:{password}")).collect();
    let encoded = BASE64_STANDARD.encode(decoded);
    let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}
