//! Judges the built-in kinds that run no Pods.

use super::State::{Degraded, Healthy, Progressing};
use super::condition::Condition;
use super::{Health, count, is_blank, no_status_yet, outdated, text, without_status};
use crate::objects::is_builtin_group;
use crate::value::Value;

/// Kinds whose status says nothing about their health.
const INFORMATIVE: [&str; 5] = [
    "FlowSchema",
    "PriorityLevelConfiguration",
    "ResourceClaim",
    "ResourceQuota",
    "ValidatingAdmissionPolicy",
];
/// Kinds that follow the conventions, and are left to the general rules.
const CONVENTIONAL: [&str; 4] = [
    "APIService",
    "CertificateSigningRequest",
    "PersistentVolume",
    "PersistentVolumeClaim",
];

pub(super) fn read(group: &str, kind: &str, object: &Value) -> Option<Health> {
    if !group.is_empty() && !is_builtin_group(group) {
        return None;
    }
    let status = &object["status"];
    Some(match kind {
        "Service" if text(&object["spec"]["type"]) != "LoadBalancer" => without_status(),
        "Service" | "Ingress" => load_balanced(status),
        "HorizontalPodAutoscaler" => autoscaler(object),
        "PodDisruptionBudget" => {
            outdated(object, status).unwrap_or_else(|| disruption_budget(status))
        }
        "CustomResourceDefinition" => definition(status),
        "Node" => node(status),
        _ if CONVENTIONAL.contains(&kind) => return None,
        _ if is_blank(status) || INFORMATIVE.contains(&kind) => without_status(),
        _ => return None,
    })
}

fn load_balanced(status: &Value) -> Health {
    match status["loadBalancer"]["ingress"].items() {
        [] => Progressing.because("it has no load balancer address yet"),
        _ => Healthy.because("it has a load balancer"),
    }
}

fn autoscaler(object: &Value) -> Health {
    // autoscaling/v1 keeps the conditions in an annotation.
    let annotation =
        &object["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/conditions"];
    let annotated =
        serde_json::from_str(text(annotation)).map(|list| Value::map([("conditions", list)]));
    let status = annotated.as_ref().unwrap_or(&object["status"]);
    let unable = ["AbleToScale", "ScalingActive"].into_iter();
    let mut unable = unable.filter_map(|name| Condition::when(status, name, false));
    // An autoscaler is disabled while its target has no replicas, and backs off after scaling.
    // Neither is a fault.
    let is_fault =
        |one: &Condition| one.reason() != "ScalingDisabled" && !one.reason().starts_with("Backoff");
    match (
        unable.find(is_fault),
        Condition::named(status, "AbleToScale"),
    ) {
        (Some(fault), _) => fault.to_health(Degraded),
        (None, Some(able)) => able.to_health(Healthy),
        (None, None) => no_status_yet(),
    }
}

fn disruption_budget(status: &Value) -> Health {
    if let Some(failure) = Condition::all(status).find(|one| one.reason() == "SyncFailed") {
        return failure.to_health(Degraded);
    }
    if status["observedGeneration"].is_null() {
        return no_status_yet();
    }
    let [healthy, needed] = ["currentHealthy", "desiredHealthy"].map(|field| count(&status[field]));
    let state = if healthy < needed { Degraded } else { Healthy };
    state.because(format!("healthy Pods: {healthy}, needed: {needed}"))
}

fn definition(status: &Value) -> Health {
    let fault = Condition::when(status, "NamesAccepted", false)
        .or_else(|| Condition::when(status, "NonStructuralSchema", true));
    match (fault, Condition::named(status, "Established")) {
        (Some(fault), _) => fault.to_health(Degraded),
        (None, Some(one)) if one.truth() == Some(true) => one.to_health(Healthy),
        (None, Some(one)) => one.to_health(Progressing),
        (None, None) => no_status_yet(),
    }
}

fn node(status: &Value) -> Health {
    let is_fault = |one: &Condition| match one.name() {
        "Ready" => one.truth() != Some(true),
        name => {
            (name.ends_with("Pressure") || name == "NetworkUnavailable")
                && one.truth() == Some(true)
        }
    };
    match Condition::all(status).find(is_fault) {
        Some(fault) => fault.to_health(Degraded),
        None => Condition::named(status, "Ready")
            .map_or_else(no_status_yet, |one| one.to_health(Healthy)),
    }
}
