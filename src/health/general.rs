//! Judges a kind that canaryd does not know. It collects every signal in the status, and the worst
//! one decides.

use super::condition::{Condition, truth};
use super::words::{Meaning, meaning, split};
use super::{Health, State, explained, is_blank, no_status_yet, number, outdated, text};
use crate::value::Value;

/// Conditions that speak for the whole object.
const SUMMARIES: [&str; 6] = [
    "Ready",
    "Available",
    "Healthy",
    "Succeeded",
    "Complete",
    "Completed",
];
/// The last word of a field that holds a phase.
const PHASES: [&str; 5] = ["phase", "state", "status", "health", "result"];
/// A field with one of these words in its name does not describe the present state.
const NOT_PRESENT: [&str; 9] = [
    "conditions",
    "transition",
    "transitions",
    "desired",
    "events",
    "history",
    "previous",
    "spec",
    "template",
];
const MAX_DEPTH: usize = 4;

pub(super) fn read(object: &Value) -> Health {
    let status = &object["status"];
    let summaries = Condition::all(status).filter(|one| SUMMARIES.contains(&one.name()));
    let mut signals = Signals {
        has_true_summary: summaries.clone().any(|one| one.truth() == Some(true)),
        has_conditions: !is_blank(&status["conditions"]),
        worst: None,
    };
    signals.of_part(status, "status", 0);
    signals.of_replicas(&object["spec"], status);
    if signals.worst.is_none() && status.as_str().is_some() {
        signals.of_phase("status", status, &Value::Null, 0, true);
    }
    let stale = outdated(object, status)
        .or_else(|| summaries.clone().find_map(|one| outdated(object, one.0)));
    match (pause_setting(object), stale, signals.worst) {
        // Suspended passes by default, so it must not hide a failure.
        (Some(_), _, Some(worst)) if worst.state == State::Degraded => worst,
        (Some(switch), _, _) => State::Suspended.because(format!("{switch} is set")),
        (None, Some(stale), _) => stale,
        (None, None, Some(worst)) => worst,
        (None, None, None) if is_blank(status) => no_status_yet(),
        (None, None, None) => State::Unknown
            .because("its status has no condition, phase or count that is known: give a rule"),
    }
}

fn pause_setting(object: &Value) -> Option<String> {
    let is_switch = |name: &str| {
        let first = split(name).into_iter().next().unwrap_or_default();
        matches!(&*first, "pause" | "paused" | "suspend" | "suspended")
    };
    let field = ["spec", "status"].into_iter().find_map(|part| {
        let mut fields = object[part].entries();
        let (name, _) =
            fields.find(|(name, value)| value.as_bool() == Some(true) && is_switch(name))?;
        Some(format!("{part}.{name}"))
    });
    field.or_else(|| {
        let mut annotations = object["metadata"]["annotations"].entries();
        let (name, _) = annotations
            .find(|(name, value)| name.ends_with("/paused") && truth(value) == Some(true))?;
        Some(format!("the annotation {name}"))
    })
}

struct Signals {
    /// A summary condition is true, so signals that are merely unclear are ignored.
    has_true_summary: bool,
    /// The status has conditions, so a healthy part does not prove that the whole object is
    /// healthy.
    has_conditions: bool,
    worst: Option<Health>,
}

impl Signals {
    fn add(&mut self, signal: Health) {
        let rank = |signal: &Health| match signal.state {
            State::Healthy => 0,
            State::Unknown => 1,
            State::Progressing => 2,
            State::Suspended => 3,
            _ => 4,
        };
        if (self.worst.as_ref()).is_none_or(|worst| rank(&signal) > rank(worst)) {
            self.worst = Some(signal);
        }
    }

    /// `part` is the status, or something `depth` levels inside it.
    fn of_part(&mut self, part: &Value, path: &str, depth: usize) {
        if depth > MAX_DEPTH {
            return;
        }

        for condition in Condition::all(part) {
            if let Some(state) = self.of_condition(condition)
                && self.counts(state, depth)
            {
                self.add(condition.to_health(state));
            }
        }
        for (index, item) in part.items().iter().enumerate() {
            self.of_part(item, &format!("{path}[{index}]"), depth + 1);
        }
        for (name, value) in part.entries() {
            let words = split(name);
            if words
                .iter()
                .any(|word| NOT_PRESENT.contains(&word.as_str()))
            {
                continue;
            }
            let path = format!("{path}.{name}");
            if depth == 0 {
                self.of_flag(&words, &path, value);
            }
            match (value, words.last()) {
                (Value::Map(_) | Value::List(_), _) => self.of_part(value, &path, depth + 1),
                (_, Some(last)) if PHASES.contains(&last.as_str()) => {
                    // `phase` describes the whole object, and `backupPhase` only a part of it.
                    self.of_phase(&path, value, part, depth, depth == 0 && words.len() == 1);
                }
                _ => {}
            }
        }
    }

    fn counts(&self, state: State, depth: usize) -> bool {
        match state {
            _ if depth == 0 => true,
            // One paused part does not make the object suspended.
            State::Suspended => false,
            State::Healthy => !self.has_conditions,
            _ => true,
        }
    }

    fn of_condition(&self, condition: Condition<'_>) -> Option<State> {
        let (name, why) = (condition.name(), meaning(condition.reason()));
        let is_set = condition.truth() == Some(true) || condition.0["status"].is_null();
        match (meaning(name), is_set) {
            _ if name == "Warning" && self.has_true_summary => None,
            (Some(Meaning::Bad), true) => Some(State::Degraded),
            (Some(Meaning::Paused), true) => Some(State::Suspended),
            // As on a Deployment, Progressing often stays true after the rollout has ended.
            (Some(Meaning::Busy), true) => {
                let has_ended =
                    name == "Progressing" && matches!(why, Some(Meaning::Good | Meaning::Active));
                (!has_ended).then_some(State::Progressing)
            }
            (Some(Meaning::Busy), false)
                if name == "Progressing" && condition.truth().is_none() =>
            {
                Some(State::Progressing)
            }
            // A completed task may still have failed.
            (_, true) if name.starts_with("Complete") && why == Some(Meaning::Bad) => {
                Some(State::Degraded)
            }
            (Some(Meaning::Good), true) if condition.truth().is_some() => Some(State::Healthy),
            (Some(Meaning::Bad | Meaning::Paused), false) => None,
            (Some(Meaning::Good), _) => self.of_unmet(condition, why),
            (_, false) if why == Some(Meaning::Bad) && !is_informational(condition) => {
                Some(State::Degraded)
            }
            _ => None,
        }
    }

    /// Judges a condition that should be true and is not.
    fn of_unmet(&self, condition: Condition<'_>, why: Option<Meaning>) -> Option<State> {
        let is_summary = SUMMARIES.contains(&condition.name());
        let is_unclear = condition.truth().is_none() || why == Some(Meaning::Neutral);
        match why {
            _ if !is_summary && self.has_true_summary && is_informational(condition) => None,
            _ if text(&condition.0["severity"]) == "Error" => Some(State::Degraded),
            Some(Meaning::Bad) => Some(State::Degraded),
            Some(Meaning::Paused) => Some(State::Suspended),
            _ if !is_summary && self.has_true_summary && is_unclear => None,
            _ => Some(State::Progressing),
        }
    }

    fn of_phase(&mut self, path: &str, value: &Value, beside: &Value, depth: usize, is_own: bool) {
        let Some(phase) = value.scalar_text().filter(|phase| !phase.is_empty()) else {
            return;
        };

        let state = match meaning(&phase) {
            Some(Meaning::Bad) => State::Degraded,
            Some(Meaning::Paused) if is_own => State::Suspended,
            Some(Meaning::Busy) => State::Progressing,
            Some(Meaning::Good | Meaning::Active) if self.counts(State::Healthy, depth) => {
                State::Healthy
            }
            Some(Meaning::Unsure | Meaning::Paused) if is_own || !self.has_true_summary => {
                State::Unknown
            }
            None if is_own && !self.has_true_summary => State::Unknown,
            _ => return,
        };
        let words = ["message", "reason"].iter().find_map(|key| beside.get(key));
        let message = explained(format!("{path} is {phase}"), words.unwrap_or(&Value::Null));
        self.add(state.because(message));
    }

    /// Judges fields such as `ready: false` and `failureMessage: …`.
    fn of_flag(&mut self, words: &[String], path: &str, value: &Value) {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let state = match (words.as_slice(), truth(value)) {
            (["ready" | "healthy" | "available"] | ["ready", "to", _], Some(true)) => {
                State::Healthy
            }
            (
                ["ready", "to", _] | [.., "ready" | "healthy" | "available" | "synced"],
                Some(false),
            ) => State::Progressing,
            (
                ["error" | "errors" | "failure" | "failed"]
                | ["error" | "failure", "message" | "reason" | "description"],
                None | Some(true),
            ) if !is_blank(value) && number(value).is_none() => State::Degraded,
            _ => return,
        };
        let shown = value
            .scalar_text()
            .unwrap_or_else(|| value.to_string().into());
        self.add(state.because(format!("{path} is {shown}")));
    }

    fn of_replicas(&mut self, spec: &Value, status: &Value) {
        let candidates = [
            &status["desiredReplicas"],
            &spec["replicas"],
            &spec["instances"],
            &status["replicas"],
        ];
        let Some(desired) = candidates.into_iter().find_map(Value::as_i64) else {
            return;
        };
        for (field, what) in [
            ("readyReplicas", "ready"),
            ("readyInstances", "ready"),
            ("availableReplicas", "available"),
            ("updatedReplicas", "updated"),
        ] {
            let state = match status[field].as_i64() {
                Some(found) if found < desired => State::Progressing,
                Some(_) if what != "updated" => State::Healthy,
                _ => continue,
            };
            self.add(state.because(format!(
                "{} of {desired} replicas are {what}",
                status[field]
            )));
        }
        if let Some(down @ 1..) = status["unavailableReplicas"].as_i64() {
            self.add(State::Progressing.because(format!("{down} of its replicas are unavailable")));
        }
    }
}

fn is_informational(condition: Condition<'_>) -> bool {
    text(&condition.0["severity"]) == "Info"
}
