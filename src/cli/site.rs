//! The flags that say where a daemon is, for the links and labels in its incidents.

use std::net::SocketAddr;

use clap::Args;

use crate::incidents::Site;
use crate::results::text;

#[derive(Args, Clone, Default)]
pub(super) struct SiteOptions {
    /// Where people reach the status page, for the links in alerts and messages [default: the address of --listen]
    #[arg(long, env = "CANARYD_EXTERNAL_URL", value_name = "URL", value_parser = external_url)]
    external_url: Option<String>,
    /// Where this daemon checks from, such as a region. It names an incident of the network
    #[arg(long, env = "CANARYD_LOCATION", value_name = "NAME")]
    location: Option<String>,
}

impl SiteOptions {
    /// `url` and `address` are those of the listener.
    pub(super) fn site(self, url: &str, address: SocketAddr) -> Site {
        let host_name = nix::unistd::gethostname().unwrap_or_default();
        let host_name = host_name.to_string_lossy().into_owned();
        // A link to 0.0.0.0 leads nowhere, so the host's name stands in.
        let own_url = || match address.ip().is_unspecified() {
            true => url.replace(
                &address.to_string(),
                &format!("{host_name}:{}", address.port()),
            ),
            false => url.to_owned(),
        };
        Site {
            url: self
                .external_url
                .filter(|url| !url.is_empty())
                .unwrap_or_else(own_url),
            location: text::label(self.location.unwrap_or_default().trim()),
            host_name,
        }
    }
}

/// An empty URL counts as unset, because a chart or a unit file may pass one.
fn external_url(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() {
        return Ok(String::new());
    }
    let url = url::Url::parse(text).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("write a whole URL, such as https://canaryd.example.com")?;
    match (url.query(), url.fragment(), url.username(), url.password()) {
        (None, None, "", None) => Ok(url.as_str().trim_end_matches('/').to_owned()),
        _ => Err("it may have a path, but no user, password, query or fragment"),
    }
}
