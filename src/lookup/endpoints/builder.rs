//! Turns what a kind knows of each endpoint into the item that templates read.

use std::collections::HashSet;

use super::path;
use super::related::{Reference, Relation};
use crate::objects::Derived;
use crate::value::{Value, intern};

/// Hosts, listeners and paths multiply, so the work on one object is counted, in comparisons of names.
const MOST_WORK: usize = 10_000_000;
const WORK_OF_ENDPOINT: usize = 500;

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

pub(super) struct Built {
    pub(super) derived: Derived,
    pub(super) lacks_parent: bool,
}

/// Collects the endpoints of one object, each of them once.
pub(super) struct Builder {
    /// One map for all of them.
    object: Value,
    annotated_path: Option<String>,
    items: Vec<Value>,
    seen: HashSet<(String, Option<String>, bool)>,
    left_out: usize,
    faults: Vec<String>,
    lacks_parent: bool,
    work: usize,
}

impl Builder {
    pub(super) fn build(object: &Value, derive: impl FnOnce(&Value, &mut Builder)) -> Built {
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
            faults: Vec::new(),
            lacks_parent: false,
            work: 0,
        };
        derive(object, &mut builder);
        Built {
            derived: Derived {
                items: builder.items.into(),
                left_out: builder.left_out,
                faults: builder.faults.into(),
            },
            lacks_parent: builder.lacks_parent,
        }
    }

    /// Takes none past the limit, so `endpoints` may be a product of any size.
    pub(super) fn add_all(&mut self, endpoints: impl Iterator<Item = Endpoint>) {
        for endpoint in endpoints {
            self.add(endpoint);
            if self.work > MOST_WORK {
                return;
            }
        }
    }

    pub(super) fn add(&mut self, endpoint: Endpoint) {
        let path = self.annotated_path.as_deref().unwrap_or(&endpoint.path);
        let length = super::text(&endpoint.host).len() + path.len();
        if !self.has_room(length.max(WORK_OF_ENDPOINT)) {
            return;
        }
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

    /// The paths to call, from one for each match of a route. None stands for a match that a plain
    /// GET does not meet.
    pub(super) fn paths(&mut self, matches: impl Iterator<Item = Option<String>>) -> Vec<String> {
        if let Some(annotated) = &self.annotated_path {
            return vec![annotated.clone()];
        }
        let counted = matches.inspect(|path| self.left_out += usize::from(path.is_none()));
        counted.flatten().collect()
    }

    pub(super) fn add_paths(&mut self, endpoint: Endpoint, paths: &[String]) {
        if url_host(&endpoint.host).is_none() {
            return self.leave_out();
        }
        self.add_all(paths.iter().map(|path| Endpoint {
            path: path.clone(),
            ..endpoint.clone()
        }));
    }

    /// `endpoints` are the listeners and hosts at which `gateway` takes the route.
    pub(super) fn add_attached(
        &mut self,
        gateway: &Reference,
        endpoints: Vec<Endpoint>,
        paths: &[String],
    ) {
        let place = gateway.place();
        if endpoints.is_empty() {
            self.leave_out_because(&format!("attaches to no listener of Gateway {place}"));
        }
        let gateway = Value::from(place);
        for endpoint in endpoints {
            let gateway = gateway.clone();
            self.add_paths(
                Endpoint {
                    gateway,
                    ..endpoint
                },
                paths,
            );
        }
    }

    pub(super) fn lacks(&mut self, parent: &Reference) {
        let kind = match parent.relation {
            Relation::Service => "Service",
            _ => "Gateway",
        };
        self.lacks_parent = true;
        self.leave_out_because(&format!("names the missing {kind} {}", parent.place()));
    }

    /// Whether that much more work may be done on this object.
    pub(super) fn has_room(&mut self, work: usize) -> bool {
        let had_room = self.work <= MOST_WORK;
        self.work = self.work.saturating_add(work);
        if had_room && self.work > MOST_WORK {
            self.leave_out_because("is cut short, since it has too many hosts and paths");
        }
        self.work <= MOST_WORK
    }

    /// `fault` ends a sentence about the object.
    pub(super) fn leave_out_because(&mut self, fault: &str) {
        let [kind, namespace, name] =
            ["kind", "namespace", "name"].map(|field| super::text(&self.object[field]));
        self.faults
            .push(format!("{kind} {namespace}/{name} {fault}"));
        self.leave_out();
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
