//! HTTP and SOCKS5 proxies: which one to use, and tunnels through it.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use tokio::io::AsyncWriteExt;
use tokio_socks::TargetAddr;
use tokio_socks::tcp::Socks5Stream;

use super::dial::read_line;
use super::no_proxy::NoProxy;
use super::{Address, Host, Net, Stream, broken, excerpt};
use crate::results::{Failure, Reason};

const NOT_A_PROXY: &str = "the proxy must be `env` or an http://, https:// or socks5:// URL";

#[derive(Clone)]
pub(crate) struct Proxy {
    pub(crate) address: Address,
    pub(crate) protocol: Protocol,
    /// A user and a password.
    login: Option<[Vec<u8>; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Protocol {
    Http,
    Https,
    Socks5,
}

impl Net {
    /// Returns the proxy for `url`, given a check's `proxy` field.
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

/// Validates a check's `proxy` field.
pub(crate) fn validate(setting: &str) -> Result<(), String> {
    match is_env(setting) {
        true => Ok(()),
        false => Proxy::parse(setting).map(drop),
    }
}

pub(crate) fn is_env(setting: &str) -> bool {
    setting.trim().eq_ignore_ascii_case("env")
}

/// An invalid variable fails the checks that need it, since they must not bypass the proxy.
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
    /// Parses `[scheme://][user[:password]@]host[:port][/]`. The error never quotes the URL, which
    /// may hold a password.
    pub(crate) fn parse(url: &str) -> Result<Proxy, String> {
        let url = url.trim();
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (protocol, port) = match &*scheme.to_ascii_lowercase() {
            "http" => (Protocol::Http, 80),
            "https" => (Protocol::Https, 443),
            "socks5" | "socks5h" => (Protocol::Socks5, 1080),
            _ => return Err(NOT_A_PROXY.into()),
        };
        let (user, place) = rest.rsplit_once('@').unzip();
        let place = place.unwrap_or(rest).split(['/', '?', '#']).next();
        let place = place.unwrap_or_default();
        let address = Address::parse(place.strip_suffix(':').unwrap_or(place), Some(port));
        Ok(Proxy {
            address: address.map_err(|why| format!("{NOT_A_PROXY}: {why}"))?,
            protocol,
            login: user.map(|both| {
                let (user, password) = both.split_once(':').unwrap_or((both, ""));
                [user, password].map(|part| percent_decode_str(part).collect())
            }),
        })
    }

    /// Returns the Proxy-Authorization header for an HTTP proxy.
    pub(crate) fn authorization(&self) -> Option<HeaderValue> {
        let login = self
            .login
            .as_ref()
            .filter(|_| self.protocol != Protocol::Socks5)?;
        let encoded = BASE64_STANDARD.encode(login.join(&b':'));
        let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
        value.set_sensitive(true);
        Some(value)
    }

    pub(super) fn socks_login(&self) -> Option<[String; 2]> {
        let login = self.login.as_ref()?.each_ref();
        Some(login.map(|part| String::from_utf8_lossy(part).into_owned()))
    }

    /// Asks the proxy at the other end of `stream` to connect it to `target`.
    pub(crate) async fn tunnel(
        &self,
        stream: &mut Stream,
        target: &Address,
        headers: &http::HeaderMap,
    ) -> Result<(), Failure> {
        match self.protocol {
            Protocol::Socks5 => self.socks_tunnel(stream, target).await,
            Protocol::Http | Protocol::Https => self.http_tunnel(stream, target, headers).await,
        }
    }

    async fn socks_tunnel(&self, stream: &mut Stream, target: &Address) -> Result<(), Failure> {
        let target = match &target.host {
            Host::Name(name) => TargetAddr::Domain(name.into(), target.port),
            Host::Ip(ip) => TargetAddr::Ip((*ip, target.port).into()),
            Host::Scoped(ip, _) => TargetAddr::Ip((*ip, target.port).into()),
        };
        let opened = match &self.socks_login() {
            None => Socks5Stream::connect_with_socket(stream, target).await,
            Some([user, password]) => {
                Socks5Stream::connect_with_password_and_socket(stream, target, user, password).await
            }
        };
        opened.map(drop).map_err(socks_failure)
    }

    async fn http_tunnel(
        &self,
        stream: &mut Stream,
        target: &Address,
        headers: &http::HeaderMap,
    ) -> Result<(), Failure> {
        let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n").into_bytes();
        if let Some(credentials) = self.authorization() {
            request.extend([b"Proxy-Authorization: ", credentials.as_bytes(), b"\r\n"].concat());
        }
        for (name, value) in headers {
            request.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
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

fn socks_failure(error: tokio_socks::Error) -> Failure {
    use tokio_socks::Error;
    let (reason, message) = match error {
        Error::Io(error) => return broken(&error),
        Error::InvalidResponseVersion
        | Error::InvalidReservedByte
        | Error::UnknownAddressType
        | Error::UnknownAuthMethod => (Reason::Protocol, "its answer is not SOCKS5".into()),
        Error::NoAcceptableAuthMethods | Error::AuthorizationRequired => (
            Reason::Connect,
            "it wants a user and a password, or another kind of login".into(),
        ),
        Error::PasswordAuthFailure(_) => {
            (Reason::Connect, "it refused the user or password".into())
        }
        Error::InvalidAuthValues(_) => (
            Reason::Template,
            "a SOCKS5 user and password are each 1 to 255 bytes".into(),
        ),
        other => {
            let cause = other.to_string().to_lowercase();
            (Reason::Connect, format!("it could not connect: {cause}"))
        }
    };
    Failure::new(reason, message)
}
