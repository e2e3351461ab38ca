//! Pods, and the built-in kinds that run them.

use super::State::{Degraded, Healthy, Progressing, Suspended, Unknown};
use super::condition::Condition;
use super::{Health, count, explained, is_blank, no_status_yet, outdated, text};
use crate::value::Value;

pub(super) fn read(group: &str, kind: &str, object: &Value) -> Option<Health> {
    let (spec, status) = (&object["spec"], &object["status"]);
    let replicated = |read: fn(&Value, &Value) -> Health| match status["observedGeneration"] {
        Value::Null if is_blank(status) || object["metadata"].get("generation").is_some() => {
            no_status_yet()
        }
        _ => outdated(object, status).unwrap_or_else(|| read(spec, status)),
    };
    Some(match (group, kind) {
        ("apps", "Deployment") => replicated(deployment),
        ("apps", "StatefulSet") => replicated(stateful_set),
        ("apps", "DaemonSet") => replicated(daemon_set),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => replicated(replica_set),
        ("", "Pod") => pod(status),
        ("batch", "Job") => job(spec, status),
        ("batch", "CronJob") => super::cron_job::read(object, jiff::Timestamp::now()),
        _ => return None,
    })
}

fn deployment(spec: &Value, status: &Value) -> Health {
    if let Some(failure) = Condition::when(status, "Progressing", false)
        .or_else(|| Condition::when(status, "ReplicaFailure", true))
    {
        return failure.to_health(Degraded);
    }
    if spec["paused"].as_bool() == Some(true) {
        return match Condition::when(status, "Available", false) {
            Some(outage) => outage.to_health(Degraded),
            None => Suspended.because("its rollout is paused"),
        };
    }
    let desired = desired(spec);
    shortfall(status, "updatedReplicas", desired, "updated")
        .or_else(|| surplus(status, desired))
        .unwrap_or_else(|| replica_health(status, "availableReplicas", desired, "available"))
}

fn stateful_set(spec: &Value, status: &Value) -> Health {
    let (desired, strategy) = (desired(spec), &spec["updateStrategy"]);
    let to_update = match text(&strategy["type"]) {
        "OnDelete" => 0,
        _ => desired.saturating_sub(count(&strategy["rollingUpdate"]["partition"])),
    };
    shortfall(status, "updatedReplicas", to_update, "updated")
        .or_else(|| surplus(status, desired))
        .or_else(|| {
            let waits = count(&spec["minReadySeconds"]) > 0;
            shortfall(status, "availableReplicas", desired, "available").filter(|_| waits)
        })
        .unwrap_or_else(|| replica_health(status, "readyReplicas", desired, "ready"))
}

fn daemon_set(spec: &Value, status: &Value) -> Health {
    let desired = count(&status["desiredNumberScheduled"]);
    shortfall(status, "updatedNumberScheduled", desired, "updated")
        .filter(|_| text(&spec["updateStrategy"]["type"]) != "OnDelete")
        .unwrap_or_else(|| replica_health(status, "numberAvailable", desired, "available"))
}

fn replica_set(spec: &Value, status: &Value) -> Health {
    match Condition::when(status, "ReplicaFailure", true) {
        Some(failure) => failure.to_health(Degraded),
        None => replica_health(status, "availableReplicas", desired(spec), "available"),
    }
}

fn desired(spec: &Value) -> i64 {
    spec["replicas"].as_i64().unwrap_or(1)
}

fn replica_health(status: &Value, field: &str, desired: i64, what: &str) -> Health {
    let found = count(&status[field]);
    let state = if found < desired {
        Progressing
    } else {
        Healthy
    };
    state.because(format!("{found} of {desired} replicas are {what}"))
}

fn shortfall(status: &Value, field: &str, desired: i64, what: &str) -> Option<Health> {
    Some(replica_health(status, field, desired, what)).filter(|health| health.state != Healthy)
}

fn surplus(status: &Value, desired: i64) -> Option<Health> {
    let found = count(&status["replicas"]);
    (found > desired)
        .then(|| Progressing.because(format!("{found} replicas run, {desired} should")))
}

fn pod(status: &Value) -> Health {
    let phase = text(&status["phase"]);
    let containers = ["initContainerStatuses", "containerStatuses"].into_iter();
    let mut containers = containers.flat_map(|field| status[field].items());
    let said = |head: &str| explained(head, &status["message"]);
    match (phase, containers.find_map(broken_container)) {
        ("Succeeded", _) => Healthy.because("it has completed"),
        ("Failed", _) if !is_blank(&status["message"]) => Degraded.because(said("it failed")),
        (_, Some(broken)) => broken,
        ("Failed", None) => Degraded.because("it failed"),
        ("Unknown", None) => Unknown.because(said("its node does not report")),
        _ if Condition::when(status, "Ready", true).is_some() => Healthy.because("it is ready"),
        _ => (Condition::when(status, "PodScheduled", false))
            .or_else(|| Condition::named(status, "Ready"))
            .map_or_else(
                || Progressing.because("it is not ready yet"),
                |cause| cause.to_health(Progressing),
            ),
    }
}

fn broken_container(container: &Value) -> Option<Health> {
    let (name, state) = (text(&container["name"]), &container["state"]);
    let (waiting, code) = (&state["waiting"], count(&state["terminated"]["exitCode"]));
    let message = match text(&waiting["reason"]) {
        "" if code != 0 => explained(
            format!("container {name} exited with {code}"),
            &state["terminated"]["reason"],
        ),
        "" | "ContainerCreating" | "PodInitializing" => return None,
        reason => explained(format!("container {name}: {reason}"), &waiting["message"]),
    };
    Some(Degraded.because(message))
}

fn job(spec: &Value, status: &Value) -> Health {
    let ends = [
        ("Failed", Degraded),
        ("FailureTarget", Degraded),
        ("Complete", Healthy),
    ];
    let ended = |(name, state)| Some(Condition::when(status, name, true)?.to_health(state));
    ends.into_iter().find_map(ended).unwrap_or_else(|| {
        if spec["suspend"].as_bool() == Some(true) {
            return Suspended.because("spec.suspend is set");
        }
        let [active, failed] = ["active", "failed"].map(|field| count(&status[field]));
        Progressing.because(format!(
            "it has not completed; Pods active: {active}, failed: {failed}"
        ))
    })
}
