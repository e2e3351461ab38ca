//! What a scrape asks for. No I/O.

use std::time::Duration;

use http::StatusCode;

use crate::load::{Module, Prober};
use crate::net::{Address, Host};
use crate::value::Value;

const USUAL_BUDGET: f64 = 120.0;
const LONGEST_BUDGET: f64 = 86_400.0;

pub(super) type Refusal = (StatusCode, String);

#[derive(Default)]
pub(super) struct Request {
    pub(super) module: String,
    pub(super) target: String,
    pub(super) hostname: String,
    pub(super) is_debug: bool,
    /// The scrape's timeout in seconds, as its header has it. Empty with none.
    pub(super) budget: String,
}

impl Request {
    /// Of a parameter that is given twice, the first counts.
    pub(super) fn parse(query: &str) -> Request {
        let first = |wanted: &str| {
            let mut pairs = url::form_urlencoded::parse(query.as_bytes());
            pairs
                .find(|(name, _)| name == wanted)
                .map(|(_, value)| value.into_owned())
                .filter(|it| !it.is_empty())
        };
        Request {
            module: first("module").unwrap_or("http_2xx".into()),
            target: decoded_again(first("target").unwrap_or_default()),
            hostname: first("hostname").unwrap_or_default(),
            is_debug: first("debug").is_some_and(|it| it == "true"),
            budget: String::new(),
        }
    }

    pub(super) fn check(&self, module: &Module) -> Result<(), Refusal> {
        let why = match (&module.refusal, &module.host_header) {
            _ if self.target.is_empty() => "Target parameter is missing".into(),
            (Some(why), _) => format!("Module {:?} cannot be used: {why}", module.name),
            (_, Some(host))
                if module.prober == Prober::Http
                    && !self.hostname.is_empty()
                    && *host != self.hostname =>
            {
                "The module has a Host header, and the hostname parameter names another".into()
            }
            _ => return Ok(()),
        };
        Err((StatusCode::BAD_REQUEST, why))
    }

    /// `own` is the module's.
    pub(super) fn timeout(
        &self,
        own: Option<Duration>,
        offset: Duration,
    ) -> Result<Duration, Refusal> {
        let seconds = if self.budget.is_empty() {
            Some(0.0)
        } else {
            self.budget.parse::<f64>().ok()
        };
        let Some(seconds) = seconds.filter(|it| !it.is_nan()) else {
            let why = "The header X-Prometheus-Scrape-Timeout-Seconds is not a number";
            return Err((StatusCode::INTERNAL_SERVER_ERROR, why.into()));
        };
        let budget = if seconds == 0.0 {
            USUAL_BUDGET
        } else {
            seconds.min(LONGEST_BUDGET)
        };
        Ok(
            match Duration::try_from_secs_f64(budget - offset.as_secs_f64()) {
                Ok(left) => own.map_or(left, |own| own.min(left)),
                Err(_) => own.unwrap_or_default(),
            },
        )
    }

    /// The target as the native action takes it, and its host.
    pub(super) fn place(&self, module: &Module) -> Result<(String, Host), String> {
        let target = self.target.as_str();
        if target.contains(char::is_control) {
            return Err("the target holds a control character".into());
        }
        let has_scheme = |schemes: [&str; 2]| {
            target
                .split_once("://")
                .is_some_and(|(own, _)| schemes.iter().any(|it| it.eq_ignore_ascii_case(own)))
        };
        let of_url = |url: String| {
            let host = match Host::split_from_url(&url) {
                Some((scoped, _)) => scoped,
                None => {
                    let parsed = url::Url::parse(&url)
                        .map_err(|error| format!("the target is not a URL: {error}"))?;
                    Address::of_url(&parsed)
                        .ok_or("the target has no host")?
                        .host
                }
            };
            Ok((url, host))
        };
        let of_address = |port| Address::parse(target, port).map(|it| (it.to_string(), it.host));
        match module.prober {
            Prober::Http if has_scheme(["http", "https"]) => of_url(target.to_owned()),
            Prober::Http => of_url(format!("http://{target}")),
            Prober::Websocket if has_scheme(["ws", "wss"]) => of_url(target.to_owned()),
            Prober::Websocket => Err("the target must begin with ws:// or wss://".into()),
            Prober::Icmp => Ok((target.to_owned(), Host::parse(target)?)),
            Prober::Tcp => of_address(None),
            Prober::Dns => of_address(Some(if module.uses_tls { 853 } else { 53 })),
            Prober::Grpc => {
                let bare = target
                    .strip_prefix("http://")
                    .or(target.strip_prefix("https://"))
                    .unwrap_or(target);
                Address::parse(bare, Some(if module.uses_tls { 443 } else { 80 }))
                    .map(|it| (it.to_string(), it.host))
            }
        }
    }

    /// Puts the `hostname` parameter into a rendered action.
    pub(super) fn apply_hostname(&self, module: &Module, mut action: Value) -> Value {
        if self.hostname.is_empty() {
            return action;
        }
        let mut set = |outer: &str, name: &str, text: &str| {
            let inner = action[outer]
                .as_map()
                .cloned()
                .unwrap_or_default()
                .with(name, text.into());
            action = action
                .as_map()
                .cloned()
                .unwrap_or_default()
                .with(outer, inner.into())
                .into();
        };
        let is_http = module.prober == Prober::Http;
        if is_http {
            set("headers", "host", &self.hostname);
        }
        if !module.has_server_name && (is_http || (module.prober == Prober::Tcp && module.uses_tls))
        {
            set("tls", "serverName", Address::split(&self.hostname).0);
        }
        action
    }
}

/// blackbox_exporter decodes the target a second time, unless that fails.
fn decoded_again(target: String) -> String {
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
        for (header, own, millis) in [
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
            let request = Request {
                budget: header.unwrap_or("").into(),
                ..Request::default()
            };
            let timeout = request.timeout(own.map(Duration::from_secs), Duration::from_millis(500));
            assert_eq!(
                timeout.ok().map(|it| it.as_millis()),
                millis,
                "{header:?} {own:?}"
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
            assert_eq!(Request::parse(query).target, target);
        }
    }
}
