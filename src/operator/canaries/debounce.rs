//! Decides whether a status is worth a write. No I/O.
//!
//! A message can hold a new cause (503 for 500) or a measurement (1.27s for 1.31s), and only a
//! cause is worth a write. What the check reports as its status is a cause, and the duration of a
//! slow answer is not. Other figures come from the target or from a user's assertion, so nothing
//! says which they are. Those count as a cause when they stay the same for several runs.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;

use super::status::Status;
use crate::results::text::without_figures;
use crate::results::{Reason, Run};
use crate::value::Value;

/// How long a message may keep its old measurements.
const REFRESH_INTERVAL: Duration = Duration::from_secs(5 * 60);
const STEADY_RUNS: u32 = 3;

/// One Canary's recent messages.
#[derive(Default)]
pub(super) struct Debounce {
    last_run: Option<Timestamp>,
    /// By the hash of a message's place in the status.
    histories: HashMap<u64, MessageHistory>,
}

struct MessageHistory {
    message: u64,
    /// The `status` field of the check's result.
    code: Value,
    /// How many runs in a row have given this message.
    runs: u32,
    /// How many make it steady. It doubles with each write that it causes, since a slow counter
    /// looks steady too.
    steady_runs: u32,
    change: Option<ChangeKind>,
}

#[derive(Clone, Copy, PartialEq)]
enum ChangeKind {
    Code,
    SteadyFigure,
}

/// A step's own message, or that of one of its failures.
struct Message<'a> {
    step: &'a str,
    target: Option<&'a str>,
    reason: Option<Reason>,
    text: &'a str,
}

impl Debounce {
    /// `status` describes `run`, and `written` is what the API server has.
    pub(super) fn should_write(
        &mut self,
        status: &Status,
        run: Option<&Run>,
        written: &Status,
    ) -> bool {
        if self.last_run != status.run_started_at {
            self.last_run = status.run_started_at;
            self.observe(status, run);
        }
        let gap = (status.run_started_at.zip(written.run_started_at))
            .map(|(now, then)| now.duration_since(then).unsigned_abs());
        if gap >= Some(REFRESH_INTERVAL) {
            return reworded(status, str::to_owned) != reworded(written, str::to_owned);
        }
        reworded(status, without_figures) != reworded(written, without_figures)
            || messages(status).zip(messages(written)).any(|(new, old)| {
                let history = self.histories.get(&new.key());
                new.text != old.text && history.is_some_and(|history| history.change.is_some())
            })
    }

    /// Call it once `status` has replaced `written`.
    pub(super) fn note_write(&mut self, status: &Status, written: &Status) {
        for (new, old) in messages(status).zip(messages(written)) {
            if let Some(history) = self.histories.get_mut(&new.key())
                && history.change.take() == Some(ChangeKind::SteadyFigure)
                && new.text != old.text
                && without_figures(new.text) == without_figures(old.text)
            {
                history.steady_runs = history.steady_runs.saturating_mul(2);
            }
        }
    }

    fn observe(&mut self, status: &Status, run: Option<&Run>) {
        let mut earlier = std::mem::take(&mut self.histories);
        for message in messages(status) {
            if message.text.is_empty() || message.reason == Some(Reason::Slow) {
                continue;
            }
            let (text, code) = (hash(message.text), message.code(run).unwrap_or_default());
            let history = match earlier.remove(&message.key()) {
                Some(history) => history.after(text, code),
                None => MessageHistory {
                    message: text,
                    code,
                    runs: 1,
                    steady_runs: STEADY_RUNS,
                    // What is written may be another leader's, with another code.
                    change: (message.reason == Some(Reason::Status)).then_some(ChangeKind::Code),
                },
            };
            self.histories.insert(message.key(), history);
        }
    }
}

impl MessageHistory {
    fn after(self, message: u64, code: Value) -> MessageHistory {
        let is_same = message == self.message;
        let runs = if is_same {
            self.runs.saturating_add(1)
        } else {
            1
        };
        let change = match () {
            () if code != self.code => Some(ChangeKind::Code),
            () if is_same && self.change.is_some() => self.change,
            () if runs.max(self.runs) >= self.steady_runs => Some(ChangeKind::SteadyFigure),
            () => None,
        };
        MessageHistory {
            message,
            code,
            runs,
            change,
            ..self
        }
    }
}

impl Message<'_> {
    fn key(&self) -> u64 {
        hash((self.step, self.target))
    }

    fn code(&self, run: Option<&Run>) -> Option<Value> {
        let step = run?.steps.iter().find(|step| *step.name == *self.step)?;
        let target = self.target?;
        let index = (step.results).binary_search_by(|result| (*result.target).cmp(target));
        step.results[index.ok()?].details.get("status").cloned()
    }
}

/// The message of a step with failures only sums them up, so it is left out.
fn messages(status: &Status) -> impl Iterator<Item = Message<'_>> {
    status.steps.iter().flat_map(|step| {
        let failures = step.failures.iter().map(|failure| Message {
            step: &step.name,
            target: Some(&failure.target),
            reason: Some(failure.reason),
            text: &failure.message,
        });
        failures.chain(step.failures.is_empty().then_some(Message {
            step: &step.name,
            target: None,
            reason: None,
            text: &step.message,
        }))
    })
}

/// The status without the time of its run, and with each message rewritten.
fn reworded(status: &Status, rewrite: fn(&str) -> String) -> Status {
    let mut status = Status {
        run_started_at: None,
        ..status.clone()
    };
    for step in &mut status.steps {
        step.message = rewrite(&step.message);
        for failure in &mut step.failures {
            failure.message = rewrite(&failure.message);
        }
    }
    for incident in &mut status.incidents {
        incident.message = rewrite(&incident.message);
    }
    for condition in &mut status.conditions {
        condition.message = rewrite(&condition.message);
    }
    status
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The runs, `seconds` apart, after which a Canary with these failures has its status written.
    fn writes<T: AsRef<str>>(
        reason: &str,
        seconds: u64,
        messages: impl IntoIterator<Item = T>,
    ) -> Vec<u64> {
        let (mut debounce, mut written, mut writes) =
            (Debounce::default(), Status::default(), Vec::new());
        for (message, index) in messages.into_iter().zip(0..) {
            let start = Timestamp::UNIX_EPOCH;
            let failure = json!({"target": "t", "reason": reason, "message": message.as_ref(), "since": start});
            let step = json!({"name": "s", "type": "http", "status": "failed", "targets": 1, "passed": 0, "failed": 1, "failures": [failure]});
            let status = json!({"runStartedAt": start + Duration::from_secs(index * seconds), "steps": [step]});
            let status = serde_json::from_value(status).unwrap();
            if debounce.should_write(&status, None, &written) {
                debounce.note_write(&status, &written);
                written = status;
                writes.push(index);
            }
        }
        writes
    }

    #[test]
    fn other_words_are_written_at_once() {
        assert_eq!(
            writes("assert", 1, ["is 1 up", "is 2 down", "is 3 down"]),
            [0, 1]
        );
    }

    #[test]
    fn a_figure_that_was_steady_is_written_at_once_and_one_that_becomes_so_soon() {
        let codes =
            |codes: &[u16]| writes("assert", 1, codes.iter().map(|code| format!("is {code}")));
        assert_eq!(codes(&[500, 500, 500, 503, 503, 503]), [0, 3]);
        assert_eq!(codes(&[500, 503, 503, 503, 503]), [0, 3]);
    }

    #[test]
    fn measurements_are_written_every_five_minutes() {
        let durations = ["took 999ms", "took 1s2ms", "took 2s"]
            .iter()
            .cycle()
            .take(70);
        assert_eq!(writes("assert", 10, durations), [0, 31, 62]);
        let ids = (0..30).map(|run| format!("{{\"id\":\"{:x}-beef\"}}", hash(run)));
        assert_eq!(writes("body", 1, ids), [0]);
        let steady_by_chance = (0..100).map(|run| format!("took {}ms", 300 + run / 5));
        assert_eq!(writes("slow", 1, steady_by_chance), [0]);
    }

    #[test]
    fn a_slow_counter_soon_stops_causing_writes() {
        let counts = (0..250).map(|run| format!("is {}", run / 10));
        assert_eq!(writes("assert", 1, counts), [0, 10, 20]);
    }
}
