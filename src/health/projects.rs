//! The kinds of Flux, cert-manager and Gateway API, and Istio's configuration.

use std::collections::{HashMap, HashSet};

use super::State::{Degraded, Healthy, Progressing, Suspended};
use super::condition::Condition;
use super::{Health, is_blank, no_status_yet, outdated, text, without_status};
use crate::value::Value;

pub(super) fn read(group: &str, kind: &str, object: &Value) -> Option<Health> {
    Some(match (group, kind) {
        ("cert-manager.io", _) => cert_manager(object),
        ("gateway.networking.k8s.io", "ReferenceGrant") => without_status(),
        ("gateway.networking.k8s.io", _) => gateway_api(object),
        // These declare a status, which Istio by default never writes.
        ("networking.istio.io" | "security.istio.io" | "telemetry.istio.io", _)
            if is_blank(&object["status"]["conditions"]) =>
        {
            without_status()
        }
        _ if group.ends_with(".toolkit.fluxcd.io") => flux(kind, object),
        _ => return None,
    })
}

fn flux(kind: &str, object: &Value) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    let ready = Condition::named(status, "Ready");
    let is_waiting = |one: &Condition| matches!(one.reason(), "Progressing" | "DependencyNotReady");
    let failure = Condition::when(status, "Stalled", true)
        .or_else(|| Condition::when(status, "Ready", false).filter(|one| !is_waiting(one)))
        .map(|failure| failure.to_health(Degraded));
    if spec["suspend"].as_bool() == Some(true) {
        return failure.unwrap_or_else(|| Suspended.because("spec.suspend is set"));
    }
    let is_static = matches!(kind, "Alert" | "Provider")
        || (kind == "HelmRepository" && text(&spec["type"]) == "oci");
    let Some(ready) = ready else {
        return if is_static {
            without_status()
        } else {
            no_status_yet()
        };
    };
    // After a failure, only the condition says which generation was tried.
    (outdated(object, ready.0).or(failure))
        .or_else(|| outdated(object, status))
        .unwrap_or_else(|| match Condition::when(status, "Reconciling", true) {
            _ if ready.truth() != Some(true) => ready.to_health(Progressing),
            Some(reconciling) => reconciling.to_health(Progressing),
            None => ready.to_health(Healthy),
        })
}

fn cert_manager(object: &Value) -> Health {
    let status = &object["status"];
    let Some(ready) = Condition::named(status, "Ready") else {
        return no_status_yet();
    };
    let issuing = Condition::named(status, "Issuing");
    outdated(object, ready.0).unwrap_or_else(|| match (ready.truth(), issuing) {
        (_, Some(issuing)) if issuing.reason() == "Failed" => issuing.to_health(Degraded),
        // A renewal under way leaves the certificate in use valid.
        (Some(true), _) => ready.to_health(Healthy),
        (_, Some(issuing)) if issuing.truth() == Some(true) => issuing.to_health(Progressing),
        (Some(false), _) if ready.reason() != "Pending" => ready.to_health(Degraded),
        _ => ready.to_health(Progressing),
    })
}

/// Conditions appear on the object, on its listeners, and on an entry for each parent or ancestor.
fn gateway_api(object: &Value) -> Health {
    let status = &object["status"];
    let parts = ["listeners", "parents", "ancestors"].map(|field| status[field].items());
    let holders = || std::iter::once(status).chain(parts.into_iter().flatten());
    let staleness = |holder| outdated(object, Condition::named(holder, "Accepted")?.0);
    // Controllers leave entries behind for parents that a route no longer has.
    let current: Vec<&Value> = holders().filter(|one| staleness(one).is_none()).collect();
    let signals = current.iter().flat_map(|holder| gateway_signals(holder));
    let signals: Vec<Health> = signals.collect();
    let first = |state| signals.iter().find(|signal| signal.state == state).cloned();
    (staleness(status).or_else(|| first(Degraded)))
        .or_else(|| first(Progressing))
        .or_else(|| outdated(object, Condition::named(status, "Programmed")?.0))
        .or_else(|| unanswered_parent(object, &current))
        .or_else(|| first(Healthy))
        .or_else(|| holders().find_map(staleness))
        .unwrap_or_else(no_status_yet)
}

fn gateway_signals(holder: &Value) -> impl Iterator<Item = Health> {
    Condition::all(holder).filter_map(|condition| {
        let state = match (condition.name(), condition.truth(), condition.reason()) {
            ("Conflicted" | "PartiallyInvalid", Some(true), _) => Degraded,
            ("Accepted" | "Programmed", Some(true), _) => Healthy,
            ("Accepted" | "Programmed" | "ResolvedRefs", None, _)
            | ("Accepted", Some(false), "Pending") => Progressing,
            ("Accepted" | "ResolvedRefs", Some(false), _)
            | ("Programmed", Some(false), "Invalid" | "AddressNotUsable") => Degraded,
            ("Programmed", Some(false), _) => Progressing,
            _ => return None,
        };
        let mut signal = condition.to_health(state);
        let place = [
            ("listener", &holder["name"]),
            ("parent", &holder["parentRef"]["name"]),
        ];
        if let Some((what, name)) = place.into_iter().find(|(_, name)| !name.is_null()) {
            signal.message = format!("{what} {}: {}", text(name), signal.message);
        }
        Some(signal)
    })
}

/// A Gateway that does not exist has no controller to refuse the route.
fn unanswered_parent(route: &Value, answers: &[&Value]) -> Option<Health> {
    let place = |reference: &Value| {
        let namespace = reference.get("namespace");
        let namespace = namespace.unwrap_or(&route["metadata"]["namespace"]);
        format!("{}/{}", text(namespace), text(&reference["name"]))
    };
    let mut answered = HashMap::<String, HashSet<&str>>::new();
    for reference in answers.iter().map(|one| &one["parentRef"]) {
        let listeners = answered.entry(place(reference)).or_default();
        listeners.insert(text(&reference["sectionName"]));
    }
    let parents = route["spec"]["parentRefs"].items().iter();
    let mut gateways = parents.filter(|parent| matches!(text(&parent["kind"]), "" | "Gateway"));
    gateways.find_map(|parent| {
        let (gateway, listener) = (place(parent), text(&parent["sectionName"]));
        // On either side, an empty listener name means the whole Gateway.
        let part = match answered.get(&gateway) {
            None => String::new(),
            Some(all) if listener.is_empty() || all.contains(listener) || all.contains("") => {
                return None;
            }
            Some(_) => format!(" on listener {listener}"),
        };
        Some(Progressing.because(format!("Gateway {gateway} has not accepted it{part} yet")))
    })
}
