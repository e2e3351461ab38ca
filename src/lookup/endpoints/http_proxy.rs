//! Contour's HTTPProxy has one endpoint for each route, at its own virtual host or at that of each
//! root that includes it.

use super::builder::{Builder, Call, Endpoint};
use super::controllers::CONTOUR;
use super::hosts::Wildcard;
use super::path::{Match, Unmatched};
use super::port::AppProtocol;
use super::{explanation, false_condition, ingress_class, namespace_of, text};
use crate::lookup::related::{Reference, Relation};
use crate::objects::Metadata;
use crate::value::Value;

/// The depth is limited, because includes may form a cycle.
const MAX_DEPTH: usize = 8;

/// A root, and the conditions of the includes that lead from it to a proxy.
type Mount<'a> = (&'a Value, Vec<&'a Value>);

pub(super) fn derive(builder: &mut Builder) {
    let proxy = builder.subject.value;
    if let Some(why) = refusal(&proxy["status"]) {
        return (builder.subject).unserved(format!("is refused by Contour: {why}"));
    }
    children(proxy)
        .into_iter()
        .for_each(|child| builder.delegates_to(child));
    let mounts = mounts(proxy, MAX_DEPTH, builder);
    if mounts.is_empty() {
        (builder.subject).unserved("has no virtualhost, and no HTTPProxy includes it");
    }
    for (root, above) in mounts {
        ingress_class::enter(root, Some(&CONTOUR), builder);
        let (host, spec) = (&root["spec"]["virtualhost"], &proxy["spec"]);
        let is_tcp = !spec["tcpproxy"].is_null();
        let (app_protocol, port) = match host["tls"].is_null() {
            _ if is_tcp => (AppProtocol::Tls, 443),
            true => (AppProtocol::Http, 80),
            false => (AppProtocol::Https, 443),
        };
        let mut calls = Vec::from_iter(is_tcp.then(Call::default));
        for route in spec["routes"].items().iter().filter(|_| !is_tcp) {
            let conditions = above.iter().copied().chain(route["conditions"].items());
            let matched = matched(conditions, builder);
            calls.extend(
                builder
                    .calls(vec![matched], &route["services"])
                    .into_iter()
                    .flatten(),
            );
        }
        if calls.is_empty() || !builder.spend(calls.len()) {
            continue;
        }
        let hosts = builder
            .hosts(&host["fqdn"], Wildcard::OneLabel, &[])
            .into_iter();
        let places = Vec::from_iter(hosts.map(|host| Endpoint {
            app_protocol,
            host,
            port,
            ..Endpoint::default()
        }));
        builder.add_calls(&places, &calls);
    }
}

fn refusal(status: &Value) -> Option<String> {
    let error =
        false_condition(status, "Valid").map(|it| it["errors"].items().first().unwrap_or(it));
    let is_refused = matches!(text(&status["currentStatus"]), "invalid" | "orphaned");
    (error.map(explanation)).or_else(|| is_refused.then(|| text(&status["description"]).into()))
}

fn children(proxy: &Value) -> Vec<Reference> {
    let includes = proxy["spec"]["includes"].items().iter();
    includes.map(|include| included(proxy, include)).collect()
}

fn included(proxy: &Value, include: &Value) -> Reference {
    let namespace = include["namespace"].as_str().unwrap_or(namespace_of(proxy));
    Reference::new(Relation::HttpProxy, namespace, text(&include["name"]))
}

fn mounts<'a>(proxy: &'a Value, depth: usize, builder: &mut Builder<'_, 'a>) -> Vec<Mount<'a>> {
    if !proxy["spec"]["virtualhost"].is_null() {
        return vec![(proxy, Vec::new())];
    }
    let own = Metadata::of(proxy);
    let itself = Reference::new(Relation::HttpProxy, own.namespace(), own.name());
    let all = Reference::all(Relation::HttpProxy);
    let all = builder.subject.related.anywhere(all, own.namespace());
    let mut found = Vec::new();
    for parent in all.parents_of(&itself, children) {
        for include in parent["spec"]["includes"].items() {
            if depth == 0 || !builder.spend(100 + found.len()) {
                return found;
            }
            if included(parent, include) == itself {
                for (root, mut conditions) in mounts(parent, depth - 1, builder) {
                    conditions.extend(include["conditions"].items());
                    found.push((root, conditions));
                }
            }
        }
    }
    found
}

/// Joins the path prefixes, from the root's include down to the route.
fn matched<'a>(conditions: impl Iterator<Item = &'a Value>, builder: &mut Builder) -> Match {
    let (mut path, mut rank) = (String::new(), 0);
    for condition in conditions {
        let is_absent = condition["header"]["notpresent"].as_bool() == Some(true);
        let part = match condition.entries().next() {
            Some(("prefix", prefix)) => text(prefix).to_owned(),
            Some(("exact", exact)) => {
                rank = 1;
                text(exact).to_owned()
            }
            Some(("regex", pattern)) => builder.path_matching(text(pattern), true)?.0,
            Some(_) if !is_absent => return Err(Unmatched::Conditions),
            _ => continue,
        };
        path = format!("{}{part}", path.trim_end_matches('/'));
    }
    Ok((path, rank))
}
