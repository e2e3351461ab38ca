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
        return failure.means(Degraded);
    }
    if spec["paused"].as_bool() == Some(true) {
        return match Condition::when(status, "Available", false) {
            Some(outage) => outage.means(Degraded),
            None => Suspended.because("its rollout is paused"),
        };
    }
    let wanted = wanted(spec);
    short(status, "updatedReplicas", wanted, "updated")
        .or_else(|| surplus(status, wanted))
        .unwrap_or_else(|| all(status, "availableReplicas", wanted, "available"))
}

fn stateful_set(spec: &Value, status: &Value) -> Health {
    let (wanted, strategy) = (wanted(spec), &spec["updateStrategy"]);
    let to_update = match text(&strategy["type"]) {
        "OnDelete" => 0,
        _ => wanted.saturating_sub(count(&strategy["rollingUpdate"]["partition"])),
    };
    short(status, "updatedReplicas", to_update, "updated")
        .or_else(|| surplus(status, wanted))
        .or_else(|| {
            let waits = count(&spec["minReadySeconds"]) > 0;
            short(status, "availableReplicas", wanted, "available").filter(|_| waits)
        })
        .unwrap_or_else(|| all(status, "readyReplicas", wanted, "ready"))
}

fn daemon_set(spec: &Value, status: &Value) -> Health {
    let wanted = count(&status["desiredNumberScheduled"]);
    short(status, "updatedNumberScheduled", wanted, "updated")
        .filter(|_| text(&spec["updateStrategy"]["type"]) != "OnDelete")
        .unwrap_or_else(|| all(status, "numberAvailable", wanted, "available"))
}

fn replica_set(spec: &Value, status: &Value) -> Health {
    match Condition::when(status, "ReplicaFailure", true) {
        Some(failure) => failure.means(Degraded),
        None => all(status, "availableReplicas", wanted(spec), "available"),
    }
}

fn wanted(spec: &Value) -> i64 {
    spec["replicas"].as_i64().unwrap_or(1)
}

fn all(status: &Value, field: &str, wanted: i64, what: &str) -> Health {
    let found = count(&status[field]);
    let state = if found < wanted { Progressing } else { Healthy };
    state.because(format!("{found} of {wanted} replicas are {what}"))
}

fn short(status: &Value, field: &str, wanted: i64, what: &str) -> Option<Health> {
    Some(all(status, field, wanted, what)).filter(|health| health.state != Healthy)
}

fn surplus(status: &Value, wanted: i64) -> Option<Health> {
    let found = count(&status["replicas"]);
    (found > wanted).then(|| Progressing.because(format!("{found} replicas run, {wanted} should")))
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
                |cause| cause.means(Progressing),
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
    let ended = |(name, state)| Some(Condition::when(status, name, true)?.means(state));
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
