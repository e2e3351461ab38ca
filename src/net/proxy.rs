//! HTTP proxies: which one to use, and tunnels through it.

use std::sync::LazyLock;

use http::{HeaderValue, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::AsyncWriteExt;

use super::dial::read_line;
use super::{Address, Host, Net, Stream, broken, excerpt};
use crate::results::{Failure, Reason};

pub(crate) struct Proxy {
    pub(crate) address: Address,
    pub(crate) uses_tls: bool,
    pub(crate) authorization: Option<HeaderValue>,
}

impl Net {
    /// The proxy for `url`, by a check's `proxy` field.
    pub(crate) fn proxy(&self, setting: &str, url: &url::Url) -> Result<Option<Proxy>, Failure> {
        static FROM_ENVIRONMENT: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
        let invalid = |why| Failure::new(Reason::Template, why);
        if !is_env(setting) {
            return Proxy::parse(setting).map(Some).map_err(invalid);
        }
        if self.is_restricted() {
            let message = "this Canary may not read the environment, so `proxy: env` is refused";
            return Err(Failure::new(Reason::Forbidden, message));
        }
        let origin = url.origin().ascii_serialization().parse::<Uri>().ok();
        let chosen = origin.and_then(|origin| FROM_ENVIRONMENT.intercept(&origin));
        chosen.map(Proxy::new).transpose().map_err(invalid)
    }
}

pub(crate) fn is_env(setting: &str) -> bool {
    setting.trim().eq_ignore_ascii_case("env")
}

impl Proxy {
    pub(crate) fn parse(url: &str) -> Result<Proxy, String> {
        let matcher = Matcher::builder().all(url.trim()).build();
        let chosen = matcher.intercept(&Uri::from_static("http://any"));
        Proxy::new(chosen.ok_or("the proxy must be `env` or an http:// or https:// URL")?)
    }

    fn new(chosen: Intercept) -> Result<Proxy, String> {
        let (uses_tls, port) = match chosen.uri().scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => return Err("the proxy must be http:// or https://: SOCKS is not spoken".into()),
        };
        let address = Address {
            host: Host::parse(chosen.uri().host().unwrap_or_default())?,
            port: chosen.uri().port_u16().unwrap_or(port),
        };
        Ok(Proxy {
            address,
            uses_tls,
            authorization: chosen.basic_auth().cloned(),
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
            .and_then(|rest| rest.split(' ').nth(1));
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
