//! What a scrape asks for. No I/O.

use std::time::Duration;

use http::StatusCode;

use crate::load::{Module, ProberKind, has_scheme};
use crate::net::{Address, Host};
use crate::value::Value;

const DEFAULT_SCRAPE_SECONDS: f64 = 120.0;
const MAX_SCRAPE_SECONDS: f64 = 86_400.0;

pub(super) type ErrorResponse = (StatusCode, String);

#[derive(Default)]
pub(super) struct ProbeRequest {
    pub(super) module: String,
    pub(super) target: String,
    pub(super) hostname: String,
    pub(super) is_debug: bool,
    /// The scrape's timeout header, in seconds. It is empty if there is no such header.
    pub(super) scrape_timeout: String,
}

impl ProbeRequest {
    /// Parses a query string. If a parameter is repeated, the first value is used.
    pub(super) fn parse(query: &str) -> ProbeRequest {
        let first = |wanted: &str| {
            let mut pairs = url::form_urlencoded::parse(query.as_bytes());
            pairs
                .find(|(name, _)| name == wanted)
                .map(|(_, value)| value.into_owned())
                .filter(|it| !it.is_empty())
        };
        ProbeRequest {
            module: first("module").unwrap_or("http_2xx".into()),
            target: decode_again(first("target").unwrap_or_default()),
            hostname: first("hostname").unwrap_or_default(),
            is_debug: first("debug").is_some_and(|it| it == "true"),
            scrape_timeout: String::new(),
        }
    }

    pub(super) fn validate(&self, module: &Module) -> Result<(), ErrorResponse> {
        let why = match (&module.refusal, &module.host_header) {
            _ if self.target.is_empty() => "Target parameter is missing".into(),
            (Some(why), _) => format!("Module {:?} cannot be used: {why}", module.name),
            (_, Some(host))
                if module.prober == ProberKind::Http
                    && !self.hostname.is_empty()
                    && *host != self.hostname =>
            {
                "The module has a Host header, and the hostname parameter names another".into()
            }
            _ => return Ok(()),
        };
        Err((StatusCode::BAD_REQUEST, why))
    }

    /// Returns the module's timeout or the scrape's timeout less `offset`, whichever is smaller.
    pub(super) fn timeout(
        &self,
        module_timeout: Option<Duration>,
        offset: Duration,
    ) -> Result<Duration, ErrorResponse> {
        let seconds = if self.scrape_timeout.is_empty() {
            Some(0.0)
        } else {
            self.scrape_timeout.parse::<f64>().ok()
        };
        let Some(seconds) = seconds.filter(|it| !it.is_nan()) else {
            let why = "The header X-Prometheus-Scrape-Timeout-Seconds is not a number";
            return Err((StatusCode::INTERNAL_SERVER_ERROR, why.into()));
        };
        let seconds = if seconds == 0.0 {
            DEFAULT_SCRAPE_SECONDS
        } else {
            seconds.min(MAX_SCRAPE_SECONDS)
        };
        Ok(
            match Duration::try_from_secs_f64(seconds - offset.as_secs_f64()) {
                Ok(left) => module_timeout.map_or(left, |module_timeout| module_timeout.min(left)),
                Err(_) => module_timeout.unwrap_or_default(),
            },
        )
    }

    /// Returns the target in the form that the native action takes, and its host.
    pub(super) fn parse_target(&self, module: &Module) -> Result<(String, Host), String> {
        if self.target.contains(char::is_control) {
            return Err("the target holds a control character".into());
        }
        let target = module.native_target(&self.target);
        let host = match module.prober {
            ProberKind::Websocket if !has_scheme(&target, ["ws", "wss"]) => {
                return Err("the target must begin with ws:// or wss://".into());
            }
            ProberKind::Http | ProberKind::Websocket => host_of_url(&target)?,
            ProberKind::Icmp => Host::parse(&target)?,
            ProberKind::Tcp | ProberKind::Dns | ProberKind::Grpc => {
                let address = Address::parse(&target, module.default_port())?;
                return Ok((address.to_string(), address.host));
            }
        };
        Ok((target, host))
    }

    /// Puts the `hostname` parameter into a rendered action.
    pub(super) fn apply_hostname(&self, module: &Module, mut action: Value) -> Value {
        if self.hostname.is_empty() {
            return action;
        }
        let fields = |value: &Value| value.as_map().cloned().unwrap_or_default();
        for (map, key, value) in module.hostname_fields(&self.hostname) {
            let inner = fields(&action[map]).with(key, value.into());
            action = fields(&action).with(map, inner.into()).into();
        }
        action
    }
}

fn host_of_url(url: &str) -> Result<Host, String> {
    if let Some((scoped, _)) = Host::split_from_url(url) {
        return Ok(scoped);
    }
    let url = url::Url::parse(url).map_err(|error| format!("the target is not a URL: {error}"))?;
    Ok(Address::of_url(&url).ok_or("the target has no host")?.host)
}

/// blackbox_exporter decodes the target a second time, unless that fails.
fn decode_again(target: String) -> String {
    let is_escape = |after: &str| {
        after
            .as_bytes()
            .get(..2)
            .is_some_and(|it| it.iter().all(u8::is_ascii_hexdigit))
    };
    if !target.contains(['%', '+']) || !target.split('%').skip(1).all(is_escape) {
        return target;
    }
    let spaced = target.replace('+', " ");
    percent_encoding::percent_decode_str(&spaced)
        .decode_utf8()
        .map_or(target, |it| it.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_timeout_is_the_smaller_of_the_modules_and_what_the_scrape_leaves() {
        for (header, module_timeout, millis) in [
            (None, None, Some(119_500)),
            (Some("0"), Some(5), Some(5_000)),
            (Some("10"), None, Some(9_500)),
            (Some("2.5"), Some(5), Some(2_000)),
            (Some("0.2"), Some(5), Some(5_000)),
            (Some("-1"), None, Some(0)),
            (Some("inf"), Some(5), Some(5_000)),
            (Some("NaN"), None, None),
            (Some("soon"), None, None),
        ] {
            let request = ProbeRequest {
                scrape_timeout: header.unwrap_or("").into(),
                ..ProbeRequest::default()
            };
            let timeout = request.timeout(
                module_timeout.map(Duration::from_secs),
                Duration::from_millis(500),
            );
            assert_eq!(
                timeout.ok().map(|it| it.as_millis()),
                millis,
                "{header:?} {module_timeout:?}"
            );
        }
    }

    #[test]
    fn a_target_is_decoded_again_only_where_that_works() {
        for (query, target) in [
            ("target=a%252Fb%2Bc&target=other", "a/b c"),
            ("target=100%25+sure%2B", "100% sure+"),
            ("target=%25ff", "%ff"),
        ] {
            assert_eq!(ProbeRequest::parse(query).target, target);
        }
    }
}
