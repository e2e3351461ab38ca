//! Builds the endpoint items that templates read, and applies the owner's annotations to them.

use std::collections::HashSet;

use super::hosts::Wildcard;
use super::path::{self, Match, Unmatched};
use super::port::AppProtocol;
use super::text;
use crate::lookup::related::Reference;
use crate::lookup::subject::{Claim, Routing, Subject};
use crate::owner::{Scheme, Settings};
use crate::results::short_hash;
use crate::value::{Value, intern};

/// Hosts, listeners and paths multiply, so the work on one object is limited. The unit is one
/// comparison of names.
const MAX_WORK: usize = 10_000_000;
const WORK_OF_ENDPOINT: usize = 500;
pub(super) const WORK_OF_PATTERN: usize = 20_000;

#[derive(Clone, Default)]
pub(super) struct Endpoint {
    pub(super) app_protocol: AppProtocol,
    /// A name or an IP address. It is a `Value`, so that it shares the object's text.
    pub(super) host: Value,
    pub(super) port: u16,
    pub(super) call: Call,
    pub(super) port_name: Value,
    pub(super) protocol: Value,
    pub(super) ready: Value,
    pub(super) pod: Value,
    pub(super) gateway: Value,
}

/// A path to request, for one match of a route.
#[derive(Clone, Default)]
pub(super) struct Call {
    /// Empty for `/`.
    pub(super) path: String,
    pub(super) claim: Claim,
}

/// Collects the endpoints of one object, each of them once.
pub(super) struct Builder<'s, 'a> {
    pub(super) subject: &'s mut Subject<'a>,
    /// The settings of the Gateway or IngressClass that serves the next endpoints.
    parent: Settings,
    seen: HashSet<(String, Option<String>, bool)>,
    /// The annotated hosts that have been used in place of a wildcard.
    wildcard_hosts: HashSet<String>,
    /// How many bytes of the annotated path the best match covers. The outer `None` means that no
    /// match was compared, and the inner that none fits.
    takes_path: Option<Option<usize>>,
    /// A rule needs more than a plain GET. That is reported only if the object has no other
    /// endpoint.
    has_conditional_rule: bool,
    /// Whether it is normal for this object to have no endpoint.
    pub(super) may_be_empty: bool,
    work: usize,
}

impl<'s, 'a> Builder<'s, 'a> {
    pub(super) fn build(subject: &'s mut Subject<'a>, derive: fn(&mut Builder)) {
        let mut builder = Builder {
            subject,
            parent: Settings::default(),
            seen: HashSet::new(),
            wildcard_hosts: HashSet::new(),
            takes_path: None,
            has_conditional_rule: false,
            may_be_empty: false,
            work: 0,
        };
        derive(&mut builder);
        let Builder {
            subject,
            wildcard_hosts,
            ..
        } = builder;
        let mut hosts = subject.annotations.settings.hosts.iter();
        let is_broken = subject.notes.faults.iter().any(|fault| fault.is_unserved);
        if let Some(host) = hosts.find(|host| !is_broken && !wildcard_hosts.contains(*host)) {
            let fault =
                format!("has the annotation canaryd.dev/host, and no wildcard that {host} matches");
            subject.broken(fault);
        }
        if let Some(Some(length)) = builder.takes_path {
            let claims = subject
                .items
                .iter_mut()
                .map(|(_, claim)| &mut claim.routing);
            claims
                .filter(|it| **it == Routing::ByPath)
                .for_each(|it| *it = Routing::Below(length as u16));
        }
        if builder.has_conditional_rule && subject.items.is_empty() {
            subject.warn(&Unmatched::Conditions.to_string());
        }
        if builder.takes_path == Some(None) && !subject.items.is_empty() {
            subject.warn(
                "has no rule that takes a plain GET of its canaryd.dev/path, so another route may \
                 answer: correct that, or leave it out with canaryd.dev/skip",
            );
        }
        if subject.items.is_empty() && subject.notes.faults.is_empty() && !builder.may_be_empty {
            subject.uncallable("exposes nothing that can be called");
        }
    }

    /// Applies the annotations of this Gateway or IngressClass to later endpoints. It is null if
    /// there is none.
    pub(super) fn set_parent(&mut self, parent: &Value, class: &Value) {
        self.subject.set_class(class);
        self.parent = self.subject.settings_of(parent);
    }

    /// Whether an annotation gives the public port for this port.
    pub(super) fn maps_port(&self, port: u16) -> bool {
        let own = &self.subject.annotations.settings;
        own.port_for(port).or(self.parent.port_for(port)).is_some()
    }

    /// Returns the hosts to call for a route's host. `addresses` are used for a route that accepts
    /// any host.
    pub(super) fn hosts(
        &mut self,
        host: &Value,
        wildcard: Wildcard,
        addresses: &[Value],
    ) -> Vec<Value> {
        let pattern = host.as_str().filter(|it| !it.is_empty()).unwrap_or("*");
        if !pattern.starts_with('*') {
            return vec![host.clone()];
        }
        if pattern != "*" {
            let what = format!("the wildcard host {pattern}");
            return self.hosts_where(&what, |name| wildcard.matches(pattern, name));
        }
        match addresses.is_empty() || !self.subject.annotations.settings.hosts.is_empty() {
            true => self.hosts_where("no host, and no address that can be called", |_| true),
            false => addresses.to_vec(),
        }
    }

    /// Returns the annotated hosts that fit. `what` describes the object's host, for the problem
    /// that is reported if none fits.
    pub(super) fn hosts_where(&mut self, what: &str, fits: impl Fn(&str) -> bool) -> Vec<Value> {
        let lists = [&self.subject.annotations.settings.hosts, &self.parent.hosts];
        let work = lists.iter().map(|hosts| hosts.len()).sum();
        let fitting =
            lists.map(|hosts| Vec::from_iter(hosts.iter().filter(|it| fits(it)).cloned()));
        let names = fitting.into_iter().find(|names| !names.is_empty());
        let Some(names) = names.filter(|_| self.spend(work)) else {
            self.subject.uncallable(format!(
                "has {what}: name a host to call with the annotation canaryd.dev/host"
            ));
            return Vec::new();
        };
        self.wildcard_hosts.extend(names.iter().cloned());
        names.into_iter().map(Value::from).collect()
    }

    /// Returns a call for each match of a rule, or `None` where a plain GET does not satisfy the
    /// match. The rule is reported only if no match gives a call.
    pub(super) fn calls(&mut self, matches: Vec<Match>, backend: &Value) -> Vec<Option<Call>> {
        let backend = match backend {
            Value::Null => 0,
            named => short_hash((self.subject.namespace(), named.to_string())),
        };
        let call = |path, rank| Call {
            path,
            claim: Claim {
                backend,
                rank,
                ..Claim::default()
            },
        };
        let settings = &self.subject.annotations.settings;
        if let Some(annotated) = &settings.path {
            let has_extras = annotated.contains('?') || !settings.headers.is_empty();
            let taken = matches
                .iter()
                .map(|one| path::taken_of(one, annotated, has_extras));
            self.takes_path = self.takes_path.max(taken.max());
            return vec![Some(call(String::new(), 0)); matches.len()];
        }
        let unmatched = matches.iter().filter(|one| one.is_err()).count();
        self.subject.notes.left_out += unmatched;
        let has_no_call = unmatched == matches.len();
        for why in matches.iter().filter_map(|one| one.as_ref().err()) {
            match why {
                Unmatched::Conditions => self.has_conditional_rule = true,
                _ if has_no_call => self.subject.warn(&why.to_string()),
                _ => {}
            }
        }
        let matches = matches.into_iter();
        (matches.map(|one| one.ok().map(|(path, rank)| call(path, rank)))).collect()
    }

    /// Finds a path that a regular expression or a glob is sure to match.
    pub(super) fn path_matching(&mut self, pattern: &str, is_whole: bool) -> Match {
        match !path::is_pattern(pattern) || self.spend(WORK_OF_PATTERN) {
            true => path::matching(pattern, is_whole).map(|path| (path, 0)),
            false => Err(Unmatched::Pattern(pattern.into())),
        }
    }

    /// Adds an endpoint for each call at each of `places`.
    pub(super) fn add_calls(&mut self, places: &[Endpoint], calls: &[Call]) {
        self.add_all(places.iter().flat_map(|place| {
            calls.iter().map(|call| Endpoint {
                call: call.clone(),
                ..place.clone()
            })
        }));
    }

    /// Stops at the work limit, so `endpoints` may be of any length.
    pub(super) fn add_all(&mut self, endpoints: impl Iterator<Item = Endpoint>) {
        for endpoint in endpoints {
            self.add(endpoint);
            if self.work > MAX_WORK {
                return;
            }
        }
    }

    pub(super) fn add(&mut self, mut endpoint: Endpoint) {
        let annotated = self.subject.annotations.settings.path.as_deref();
        let path = path::rooted(annotated.unwrap_or(&endpoint.call.path));
        let length = text(&endpoint.host).len() + path.len();
        if !self.spend(length.max(WORK_OF_ENDPOINT))
            || !self.subject.related.is_complete()
            || self.subject.annotations.lacks_destination
        {
            return;
        }
        let Some(host) = url_host(&endpoint.host) else {
            let fault = format!("has {}, which is not a host name", endpoint.host);
            self.subject.uncallable(fault);
            return;
        };
        self.apply_scheme_and_port(&mut endpoint);
        let (scheme, port, name) = (endpoint.app_protocol.scheme(), endpoint.port, text(&host));
        let address = format!("{name}:{port}");
        let url = scheme.map(|scheme| match port == scheme.default_port() {
            true => format!("{}://{name}{path}", scheme.name()),
            false => format!("{}://{address}{path}", scheme.name()),
        });
        let is_udp = endpoint.protocol.as_str() == Some("UDP");
        if !self.seen.insert((address.clone(), url.clone(), is_udp)) {
            return;
        }
        let mut claim = endpoint.call.claim;
        if self.wildcard_hosts.contains(name) {
            // A route that names the host comes before any wildcard.
            claim.rank = i32::MIN;
        }
        let item = Value::map([
            ("address", address.into()),
            (
                "appProtocol",
                endpoint.app_protocol.name().map(intern).into(),
            ),
            ("gateway", endpoint.gateway),
            ("host", host),
            ("object", self.subject.object()),
            ("path", scheme.map(|_| intern(&path)).into()),
            ("pod", endpoint.pod),
            ("port", port.into()),
            ("portName", endpoint.port_name),
            ("protocol", endpoint.protocol),
            ("ready", endpoint.ready),
            ("scheme", scheme.map(|scheme| intern(scheme.name())).into()),
            ("url", url.into()),
        ]);
        self.subject.items.push((item, claim));
    }

    /// Applies the `scheme` and `port` annotations. When the scheme changes, its default port
    /// changes with it.
    fn apply_scheme_and_port(&self, endpoint: &mut Endpoint) {
        let (own, written) = (&self.subject.annotations.settings, endpoint.port);
        let is_tcp = matches!(endpoint.protocol.as_str(), None | Some("TCP"));
        if let Some(scheme) = own.scheme.or(self.parent.scheme).filter(|_| is_tcp) {
            let before = endpoint.app_protocol.transport();
            if before.is_some_and(|before| before.default_port() == written) {
                endpoint.port = scheme.default_port();
            }
            endpoint.app_protocol = endpoint.app_protocol.over(scheme);
        }
        for settings in [&self.parent, own] {
            let mapped = settings
                .port_for(endpoint.port)
                .or(settings.port_for(written));
            endpoint.port = mapped.unwrap_or(endpoint.port);
        }
        // An annotation that gives port 443 and no scheme means https.
        let has_no_scheme = own.scheme.or(self.parent.scheme).is_none();
        let is_plain = endpoint.app_protocol.transport() == Some(Scheme::Http);
        if has_no_scheme && is_plain && endpoint.port == 443 && self.maps_port(written) {
            endpoint.app_protocol = endpoint.app_protocol.over(Scheme::Https);
        }
    }

    pub(super) fn report_missing_parent(&mut self, parent: &Reference) {
        let (_, kind) = parent.relation.group_and_kind();
        self.subject.notes.lacks_parent = true;
        (self.subject).unserved(format!("names the missing {kind} {}", parent.place()));
    }

    /// Records that this object passes requests to `child`, which has its own endpoints.
    pub(super) fn delegates_to(&mut self, child: Reference) {
        let answer = self.subject.related.fetched(&child);
        if !answer.objects.is_empty() {
            self.may_be_empty = true;
            return self.subject.notes.children.push(child);
        }
        let (kind, place) = (child.relation.group_and_kind().1, child.place());
        match answer.is_refused() {
            true => drop(self.subject.uncallable(format!(
                "hands requests to {kind} {place}, which this Canary may not read"
            ))),
            false => {
                (self.subject).unserved(format!("hands requests to the missing {kind} {place}"))
            }
        }
    }

    /// Counts work against the object's limit, and returns false once that is exceeded.
    pub(super) fn spend(&mut self, work: usize) -> bool {
        let was_within_limit = self.work <= MAX_WORK;
        self.work = self.work.saturating_add(work);
        if was_within_limit && self.work > MAX_WORK {
            let fault = "is cut short, since it has too many hosts and paths";
            self.subject.uncallable(fault).is_unserved = true;
        }
        self.work <= MAX_WORK
    }
}

/// Formats a host for a URL, with IPv6 in brackets. Returns `None` if it is not a valid host.
fn url_host(host: &Value) -> Option<Value> {
    let text = host.as_str()?;
    if text.parse::<std::net::Ipv6Addr>().is_ok() {
        return Some(format!("[{text}]").into());
    }
    let is_plain = |letter: char| letter.is_alphanumeric() || "-._".contains(letter);
    (!text.is_empty() && text.chars().all(is_plain)).then(|| host.clone())
}
