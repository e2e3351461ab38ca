//! Chooses the proxy to an API server or an identity provider, as Go does for kubectl.

use http::Uri;

use crate::net::no_proxy::NoProxy;
use crate::net::{Address, Host};

/// `named` is the kubeconfig's `proxy-url`, which `NO_PROXY` does not touch. No error quotes a URL,
/// since it may hold a password.
pub(super) fn choose(named: Option<&str>, server: &Uri) -> Result<Option<Uri>, String> {
    let from_environment = || from_environment(server, |name| std::env::var(name).ok());
    let Some(proxy) = named.map(String::from).or_else(from_environment) else {
        return Ok(None);
    };
    let scheme = if proxy.contains("://") { "" } else { "http://" };
    let url = format!("{scheme}{}", proxy.trim()).parse::<Uri>().ok();
    let is_known = |it: &Uri| {
        matches!(
            it.scheme_str(),
            Some("http" | "https" | "socks5" | "socks5h")
        )
    };
    let url = url.filter(is_known);
    Ok(Some(
        url.ok_or("its proxy is not an http, https or socks5 URL")?,
    ))
}

fn from_environment(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let variable = |name: &str| {
        let values = [name, &name.to_lowercase()].map(&variable);
        values
            .into_iter()
            .flatten()
            .find(|it| !it.trim().is_empty())
    };
    let address = Address::of_url(&server.to_string().parse().ok()?)?;
    let no_proxy = NoProxy::parse(&variable("NO_PROXY").unwrap_or_default());
    match server.scheme_str() {
        _ if is_loopback(&address.host) || no_proxy.matches(&address) => None,
        Some("https") => variable("HTTPS_PROXY"),
        _ => variable("HTTP_PROXY"),
    }
}

fn is_loopback(host: &Host) -> bool {
    matches!(host, Host::Name(name) if &**name == "localhost")
        || host.ip().is_some_and(|ip| ip.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_is_read_as_go_reads_it() {
        let variable = |name: &str| match name {
            "HTTPS_PROXY" => Some("secure".to_owned()),
            "http_proxy" => Some("plain".to_owned()),
            "NO_PROXY" => Some("*.corp.test, ,192.0.2.0/24,".to_owned()),
            _ => None,
        };
        for (server, expected) in [
            ("https://api.test:6443", Some("secure")),
            ("http://api.test", Some("plain")),
            ("https://api.corp.test", None),
            ("https://192.0.2.7", None),
            ("https://LocalHost:6443", None),
            ("https://[::1]:6443", None),
        ] {
            let chosen = from_environment(&server.parse().unwrap(), variable);
            assert_eq!(chosen.as_deref(), expected, "{server}");
        }
    }
}
