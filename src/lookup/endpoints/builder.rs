//! Turns what a kind knows of each endpoint into the item that templates read.

use std::collections::HashSet;

use super::path;
use crate::objects::Derived;
use crate::value::{Value, intern};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scheme {
    Http,
    Https,
}

impl Scheme {
    pub(super) fn usual_port(self) -> u16 {
        match self {
            Scheme::Http => 80,
            Scheme::Https => 443,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Scheme::Http => "http",
            Scheme::Https => "https",
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Endpoint {
    /// None for a port that is not HTTP.
    pub(super) scheme: Option<Scheme>,
    /// A name or an IP address. Taking the object's own value shares its text.
    pub(super) host: Value,
    pub(super) port: u16,
    /// Empty for `/`.
    pub(super) path: String,
    pub(super) port_name: Value,
    pub(super) protocol: Value,
    pub(super) ready: Value,
    pub(super) pod: Value,
    pub(super) gateway: Value,
}

/// Collects the endpoints of one object, each of them once.
pub(super) struct Builder {
    /// One map for all of them.
    object: Value,
    annotated_path: Option<String>,
    items: Vec<Value>,
    seen: HashSet<(String, Option<String>, bool)>,
    left_out: usize,
}

impl Builder {
    pub(super) fn build(object: &Value, derive: impl FnOnce(&Value, &mut Builder)) -> Derived {
        let metadata = &object["metadata"];
        let map = |field| Value::Map(metadata[field].as_map().cloned().unwrap_or_default());
        let annotated_path = metadata["annotations"]["canaryd.dev/path"].scalar_text();
        let mut builder = Builder {
            object: Value::map([
                ("annotations", map("annotations")),
                ("kind", object["kind"].clone()),
                ("labels", map("labels")),
                ("name", metadata["name"].clone()),
                ("namespace", metadata["namespace"].clone()),
            ]),
            annotated_path: annotated_path.map(|path| path.trim().to_owned()),
            items: Vec::new(),
            seen: HashSet::new(),
            left_out: 0,
        };
        derive(object, &mut builder);
        Derived {
            items: builder.items.into(),
            left_out: builder.left_out,
        }
    }

    pub(super) fn add(&mut self, endpoint: Endpoint) {
        let Some(host) = url_host(&endpoint.host) else {
            return self.leave_out();
        };
        let (scheme, port) = (endpoint.scheme, endpoint.port);
        let name = host.as_str().unwrap_or_default();
        let address = format!("{name}:{port}");
        let path = path::rooted(self.annotated_path.as_deref().unwrap_or(&endpoint.path));
        let url = scheme.map(|scheme| {
            let authority = if port == scheme.usual_port() {
                name
            } else {
                &address
            };
            format!("{}://{authority}{path}", scheme.name())
        });
        let is_udp = endpoint.protocol.as_str() == Some("UDP");
        if !self.seen.insert((address.clone(), url.clone(), is_udp)) {
            return;
        }
        self.items.push(Value::map([
            ("address", address.into()),
            ("gateway", endpoint.gateway),
            ("host", host),
            ("object", self.object.clone()),
            ("path", scheme.map(|_| intern(&path)).into()),
            ("pod", endpoint.pod),
            ("port", port.into()),
            ("portName", endpoint.port_name),
            ("protocol", endpoint.protocol),
            ("ready", endpoint.ready),
            ("scheme", scheme.map(|scheme| intern(scheme.name())).into()),
            ("url", url.into()),
        ]));
    }

    /// Counts something that the object exposes and that cannot be called.
    pub(super) fn leave_out(&mut self) {
        self.left_out += 1;
    }
}

/// Ready for a URL, with IPv6 in brackets. None for a wildcard, or whatever else is not one host.
fn url_host(host: &Value) -> Option<Value> {
    let text = host.as_str()?;
    if text.parse::<std::net::Ipv6Addr>().is_ok() {
        return Some(format!("[{text}]").into());
    }
    let is_plain = |letter: char| letter.is_alphanumeric() || "-._".contains(letter);
    (!text.is_empty() && text.chars().all(is_plain)).then(|| host.clone())
}
