//! The `canaryd.dev/` annotations with which an object's owner tunes its checks. No I/O.
//!
//! Whoever writes them may be untrusted, so they are data and never templates, and each value is
//! checked here before anything uses it.

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};
use jiff::{SignedDuration, Timestamp};

use crate::diagnostic::suggestion;
use crate::spec::{Duration, StatusRange, parse_time};
use crate::value::{Map, Value};

const PREFIX: &str = "canaryd.dev/";
const MAX_VALUE_BYTES: usize = 8 << 10;
const MAX_TIMEOUT: Duration = Duration::seconds(60);
const MAX_SILENCE: SignedDuration = SignedDuration::from_hours(90 * 24);

/// Each annotation, and where it is allowed besides the object itself.
const NAMES: [(&str, Place); 11] = [
    ("scheme", Place::Parent),
    ("port", Place::Parent),
    ("host", Place::Parent),
    ("path", Place::Object),
    ("skip", Place::Object),
    ("status", Place::Namespace),
    ("body-contains", Place::Namespace),
    ("headers", Place::Namespace),
    ("timeout", Place::Namespace),
    ("max-redirects", Place::Namespace),
    ("silence-until", Place::Namespace),
];

/// These decide where a request goes.
pub(crate) const DESTINATION: [&str; 3] = ["scheme", "port", "host"];
/// With these an author could send a request's secret elsewhere, or probe the content of its
/// response.
pub(crate) const SENSITIVE_SETTINGS: [&str; 3] = ["headers", "body-contains", "max-redirects"];

/// These select the site or frame the request, so they could be used for request smuggling.
const RESERVED_HEADERS: [&str; 6] = [
    "host",
    "connection",
    "content-length",
    "te",
    "transfer-encoding",
    "upgrade",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Object,
    /// A Gateway or an IngressClass.
    Parent,
    Namespace,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scheme {
    Http,
    Https,
}

impl Scheme {
    pub(crate) fn default_port(self) -> u16 {
        match self {
            Scheme::Http => 80,
            Scheme::Https => 443,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Scheme::Http => "http",
            Scheme::Https => "https",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub(crate) scheme: Option<Scheme>,
    /// Each port and what it becomes. None stands for every port.
    ports: Vec<(Option<u16>, u16)>,
    /// In lower case.
    pub(crate) hosts: Vec<String>,
    pub(crate) path: Option<String>,
    pub(crate) status: Vec<StatusRange>,
    pub(crate) body_contains: Option<String>,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_redirects: Option<u8>,
    pub(crate) silence_until: Option<Timestamp>,
}

/// The parsed annotations of one object.
#[derive(Default)]
pub(crate) struct Annotations {
    pub(crate) settings: Settings,
    /// The valid annotations as they were written, by their names without the prefix.
    pub(crate) accepted: Vec<(&'static str, Value)>,
    /// The errors, each worded as the end of a sentence about the object.
    pub(crate) faults: Vec<String>,
    /// One of [`DESTINATION`] is bad, so it is not known where the owner wants requests to go.
    pub(crate) lacks_destination: bool,
    /// A silence ends too far ahead. It will become valid as time passes.
    pub(crate) depends_on_time: bool,
}

impl Annotations {
    pub(crate) fn of(object: &Value, place: Place, now: Timestamp) -> Annotations {
        let mut read = Annotations::default();
        for (key, value) in object["metadata"]["annotations"].entries() {
            let outcome = match key.strip_prefix(PREFIX) {
                Some(name) => read.add(name, value, place, now),
                None if has_mistyped_prefix(key) => Err(format!("whose prefix must be {PREFIX}")),
                None => Ok(()),
            };
            read.faults.extend(
                outcome
                    .err()
                    .map(|why| format!("has the annotation {key}, {why}")),
            );
        }
        read
    }

    fn add(
        &mut self,
        name: &str,
        value: &Value,
        place: Place,
        now: Timestamp,
    ) -> Result<(), String> {
        if name == "check" {
            return Err("which must be a label".into());
        }
        let Some((name, also_on)) = NAMES.into_iter().find(|(known, _)| *known == name) else {
            let hint = suggestion(name, NAMES.map(|(known, _)| known));
            return Err(format!("which is unknown{hint}"));
        };
        if place != Place::Object && place != also_on {
            return Err("which belongs on each route".into());
        }
        if let Err(why) = self.settings.set(name, value) {
            self.lacks_destination |= DESTINATION.contains(&name);
            return Err(format!("whose value is bad: {why}"));
        }
        let is_too_far = |until: &mut Timestamp| now.duration_until(*until) > MAX_SILENCE;
        if self.settings.silence_until.take_if(is_too_far).is_some() {
            self.depends_on_time = true;
            return Err("which is more than 90 days ahead".into());
        }
        self.accepted.push((name, value.clone()));
        Ok(())
    }
}

fn has_mistyped_prefix(key: &str) -> bool {
    let (prefix, name) = key.split_once('/').unwrap_or_default();
    let is_near = [
        "canaryd",
        "canaryd.dev",
        "canaryd.io",
        "canaryd.com",
        "canary.dev",
    ]
    .iter()
    .any(|it| it.eq_ignore_ascii_case(prefix));
    is_near && NAMES.iter().any(|(known, _)| *known == name)
}

pub(crate) fn is_skipped(object: &Value) -> bool {
    let skip = object["metadata"]["annotations"]["canaryd.dev/skip"].scalar_text();
    skip.is_some_and(|skip| skip.trim().eq_ignore_ascii_case("true"))
}

impl Settings {
    /// Parses [`Annotations::accepted`] again, from an item's `object.settings`.
    pub(crate) fn from_accepted(accepted: &Map) -> Result<Settings, String> {
        let mut settings = Settings::default();
        for (name, value) in accepted.iter() {
            (settings.set(name, value)).map_err(|why| format!("{PREFIX}{name}: {why}"))?;
        }
        Ok(settings)
    }

    pub(crate) fn port_for(&self, port: u16) -> Option<u16> {
        let mut ports = self.ports.iter();
        let found = ports.find(|(from, _)| from.is_none_or(|from| from == port));
        found.map(|(_, to)| *to)
    }

    fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let written = value.scalar_text().ok_or("it must be text")?;
        if written.len() > MAX_VALUE_BYTES {
            return Err("it is over the limit of 8 KiB".into());
        }
        let text = written.trim();
        match name {
            "scheme" => self.scheme = Some(scheme(text)?),
            "port" => self.ports = list(text, port_mapping)?,
            "host" => self.hosts = list(text, host)?,
            "path" if text.starts_with("http://") || text.starts_with("https://") => {
                return Err("it is a URL: give only its path".into());
            }
            "path" => self.path = Some(text.to_owned()),
            "skip" if ["true", "false"].contains(&&*text.to_ascii_lowercase()) => {}
            "skip" => return Err(format!("{text:?} is neither true nor false")),
            "status" => self.status = list(text, str::parse)?,
            "body-contains" if text.is_empty() => return Err("it is empty".into()),
            "body-contains" => self.body_contains = Some(text.to_owned()),
            "headers" => self.headers = headers(text)?,
            "timeout" => self.timeout = Some(timeout(text)?),
            "max-redirects" => {
                let bad = |_| format!("{text:?} is not a number from 0 to 255");
                self.max_redirects = Some(text.parse().map_err(bad)?);
            }
            "silence-until" => self.silence_until = Some(parse_time(text)?),
            _ => return Err("there is no such setting".into()),
        }
        Ok(())
    }
}

fn list<T>(text: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
    text.split(',').map(|part| read(part.trim())).collect()
}

fn scheme(text: &str) -> Result<Scheme, String> {
    let mut schemes = [Scheme::Http, Scheme::Https].into_iter();
    let found = schemes.find(|scheme| scheme.name().eq_ignore_ascii_case(text));
    found.ok_or_else(|| format!("{text:?} is neither http nor https"))
}

fn port_mapping(text: &str) -> Result<(Option<u16>, u16), String> {
    let number = |part: &str| match part.trim().parse() {
        Ok(port @ 1..) => Ok(port),
        _ => Err(format!(
            "{text:?} is neither a port nor a pair such as 8443:443"
        )),
    };
    match text.split_once(':') {
        Some((from, to)) => Ok((Some(number(from)?), number(to)?)),
        None => Ok((None, number(text)?)),
    }
}

fn host(text: &str) -> Result<String, String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    let is_label = |label: &str| !label.is_empty() && label.chars().all(is_plain);
    match text.split('.').all(is_label) {
        true => Ok(text.to_ascii_lowercase()),
        false => Err(format!("{text:?} is not a host name")),
    }
}

/// No error quotes a value, which may be a credential.
fn headers(text: &str) -> Result<BTreeMap<String, String>, String> {
    let parsed = serde_json::from_str(text);
    let headers: BTreeMap<String, String> =
        parsed.map_err(|_| r#"it is not a JSON map of texts, such as {"Accept": "text/html"}"#)?;
    for (name, value) in &headers {
        let parsed = HeaderName::try_from(name);
        let parsed = parsed.map_err(|_| format!("{name:?} cannot be a header's name"))?;
        if RESERVED_HEADERS.contains(&parsed.as_str()) {
            return Err(format!("the header {name} cannot be set"));
        }
        if HeaderValue::from_bytes(value.as_bytes()).is_err() {
            return Err(format!("the header {name} holds a control character"));
        }
    }
    Ok(headers)
}

fn timeout(text: &str) -> Result<Duration, String> {
    let timeout: Duration = text.parse()?;
    match timeout.0.is_zero() || timeout > MAX_TIMEOUT {
        true => Err(format!("{text} is not above 0 and at most 60s")),
        false => Ok(timeout),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, value: &str, place: Place) -> Annotations {
        let annotations = Value::map([(format!("{PREFIX}{name}"), value.into())]);
        let object = Value::map([("metadata", Value::map([("annotations", annotations)]))]);
        Annotations::of(&object, place, "2030-01-01T00:00:00Z".parse().unwrap())
    }

    #[test]
    fn values_are_read_as_people_type_them() {
        let settings = |name, value| {
            let read = read(name, value, Place::Object);
            assert_eq!((read.faults, read.accepted.len()), (Vec::new(), 1));
            read.settings
        };
        assert_eq!(settings("scheme", "HTTPS\n").scheme, Some(Scheme::Https));
        assert_eq!(
            settings("host", "A.test, b.test").hosts,
            ["a.test", "b.test"]
        );
        assert_eq!(settings("status", "2XX, 401").status.len(), 2);
        let ports = settings("port", "8000:80, 8443:443");
        let mapped = [8000, 8443, 9000].map(|port| ports.port_for(port));
        assert_eq!(mapped, [Some(80), Some(443), None]);
        assert_eq!(settings("port", "81").port_for(9000), Some(81));
        for until in ["2030-04-01", "2030-04-01T02:00:00+02:00"] {
            let expected = "2030-04-01T00:00:00Z".parse().ok();
            assert_eq!(settings("silence-until", until).silence_until, expected);
        }
    }

    #[test]
    fn a_bad_annotation_is_named_and_has_no_effect() {
        for (name, value, cause) in [
            ("pth", "/", r#"did you mean "path"?"#),
            ("check", "true", "must be a label"),
            ("path", "https://a.test/up", "give only its path"),
            ("scheme", "ftp", "neither http nor https"),
            ("port", "0", "neither a port nor a pair"),
            ("host", "a.test/@b", "not a host name"),
            ("skip", "yes", "neither true nor false"),
            ("status", "200,", "neither a status code nor a class"),
            ("body-contains", " ", "empty"),
            ("headers", "Accept: hunter2", "not a JSON map"),
            ("headers", r#"{"hOST": "hunter2"}"#, "cannot be set"),
            (
                "headers",
                r#"{"A": "hunter2\r\nB: c"}"#,
                "control character",
            ),
            ("timeout", "61s", "at most 60s"),
            ("max-redirects", "-1", "from 0 to 255"),
            ("silence-until", "2030-04-02", "more than 90 days"),
            ("silence-until", "2030-01-02T10:00:00", "neither a date nor"),
        ] {
            let read = read(name, value, Place::Object);
            let fault = read.faults.concat();
            assert!(fault.contains(name) && fault.contains(cause), "{fault}");
            assert!(!fault.contains("hunter2") && read.accepted.is_empty());
            assert_eq!(read.settings, Settings::default());
        }
    }

    #[test]
    fn an_annotation_counts_only_where_it_may_stand() {
        let counts = |name, value, place| read(name, value, place).faults.is_empty();
        assert!(counts("port", "80", Place::Parent) && !counts("port", "80", Place::Namespace));
        assert!(counts("status", "200", Place::Namespace));
        assert!(!counts("status", "200", Place::Parent));
        assert!(!counts("skip", "true", Place::Namespace));
    }
}
