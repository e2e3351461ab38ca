//! Performs one job: its addresses, attempts and timeouts, and the judgement of each answer.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::Timestamp;

use super::action::{Action, Terms};
use super::config::Place;
use super::jobs::Job;
use super::redact::Redactor;
use super::step::Underway;
use crate::context::Context;
use crate::results::{Answer, CheckResult, Failure, Findings, Output, Phase, Reason, text};
use crate::spec::{self, Family};
use crate::value::{Map, Value};

/// The result fields that are small enough for a report.
const DETAILS: [&str; 11] = [
    "status",
    "address",
    "certificate",
    "version",
    "cipher",
    "state",
    "records",
    "rcode",
    "loss",
    "revision",
    "value",
];
/// How long a check waits for this machine to have descriptors or ports again.
const SHORTAGE_PATIENCE: Duration = Duration::from_secs(120);

/// A result, and what later steps may read of it.
pub(super) struct Done {
    pub(super) result: CheckResult,
    pub(super) fields: Map,
    pub(super) unreadable: Option<Box<(&'static str, String)>>,
    pub(super) stale: bool,
    pub(super) output: Option<Box<Output>>,
}

/// One result, or one for each address.
pub(super) async fn perform(underway: &Underway, job: &Job) -> Vec<Done> {
    let action = match &job.action {
        Ok(rendered) => Action::parse(underway.step.kind, rendered),
        Err(failure) => Err((**failure).clone()),
    };
    let task = Task::new(
        underway,
        job,
        action.as_ref().map(Action::terms).unwrap_or_default(),
    );
    match action {
        Ok(action) if task.rendered.exposed().get("addresses").is_some() => {
            Box::pin(task.at_each_address(&action)).await
        }
        Ok(action) => vec![task.at_address(&action, None).await],
        Err(failure) => vec![task.finish(Attempt::failed(failure), 0, None)],
    }
}

/// A failed result that is named after the step itself.
pub(super) fn refuse(underway: &Underway, failure: Failure) -> Done {
    let job = Job::failed(&underway.step, failure.clone());
    Task::new(underway, &job, Terms::default()).finish(Attempt::failed(failure), 0, None)
}

struct Task<'a> {
    underway: &'a Underway,
    job: &'a Job,
    rendered: &'a Value,
    terms: Terms,
    redactor: Redactor<'a>,
}

struct Attempt {
    found: Findings,
    outcome: Result<(), Failure>,
    duration: Duration,
    output: Option<Box<Output>>,
}

impl Attempt {
    fn failed(failure: Failure) -> Attempt {
        Attempt {
            found: Findings::default(),
            outcome: Err(failure),
            duration: Duration::ZERO,
            output: None,
        }
    }
}

impl<'a> Task<'a> {
    fn new(underway: &'a Underway, job: &'a Job, terms: Terms) -> Task<'a> {
        let (step, rendered) = (&underway.step, job.action.as_ref().unwrap_or(&Value::Null));
        Task {
            underway,
            job,
            rendered,
            terms,
            redactor: Redactor::new(rendered, step.kind.family, step.sensitive),
        }
    }

    async fn at_each_address(&self, action: &Action) -> Vec<Done> {
        let mut tries = Tries::new(self);
        loop {
            let (context, started) = (self.context(None), Instant::now());
            let addresses = tokio::time::timeout(context.timeout, action.addresses(&context)).await;
            let failure = match addresses {
                Ok(None) => return vec![self.at_address(action, None).await],
                Ok(Some(Ok(addresses))) if addresses.is_empty() => {
                    Failure::new(Reason::Dns, "the name has no address")
                }
                Ok(Some(Ok(addresses))) => {
                    let each = addresses
                        .into_iter()
                        .map(|one| self.at_address(action, Some(one)));
                    return join_all(each).await;
                }
                Ok(Some(Err(failure))) => failure,
                Err(_) => timed_out(context.timeout, Some(Phase::Resolve)),
            };
            let mut attempt = Attempt::failed(failure);
            attempt.duration = started.elapsed();
            self.apply_expected_failure(&mut attempt);
            if !tries.again(&attempt).await {
                return vec![self.finish(attempt, tries.count, None)];
            }
        }
    }

    async fn at_address(&self, action: &Action, pinned: Option<IpAddr>) -> Done {
        let mut tries = Tries::new(self);
        loop {
            let mut attempt = self.attempt(action, pinned).await;
            self.apply_expected_failure(&mut attempt);
            if !tries.again(&attempt).await {
                return self.finish(attempt, tries.count, pinned);
            }
        }
    }

    fn context(&self, pinned: Option<IpAddr>) -> Context<'_> {
        Context {
            net: &self.underway.net,
            objects: &self.underway.run.objects,
            rendered: self.rendered,
            wants: self.underway.wants,
            needs_endpoints: self.underway.step.feeds_endpoints,
            pinned,
            timeout: self.underway.step.timeout,
        }
    }

    async fn attempt(&self, action: &Action, pinned: Option<IpAddr>) -> Attempt {
        let context = self.context(pinned);
        let mut found = Findings::default();
        let started = Instant::now();
        let outcome =
            tokio::time::timeout(context.timeout, action.perform(&context, &mut found)).await;
        let (phase, duration) = (
            found.phases.stop(),
            started.elapsed().saturating_sub(found.phases.paused),
        );
        let outcome = outcome.unwrap_or_else(|_| Err(timed_out(context.timeout, phase)));
        if self.underway.step.kind.family == Family::Check && self.underway.step.kind.dials() {
            found.set("duration", duration.as_secs_f64());
        }
        self.redactor.mark(&mut found.fields);
        let outcome = outcome
            .and_then(|()| self.judge_count(&found))
            .and_then(|()| judge_duration(duration, self.terms.max_duration))
            .and_then(|()| self.judge_asserts(&found));
        let published = match (outcome, action, &self.underway.step.config) {
            (Ok(()), Action::Config(draft), Some(plan)) => {
                let canary = &self.underway.run.linked.plan;
                let place = Place {
                    objects: &self.underway.run.objects,
                    folder: &canary.folder,
                    plan,
                };
                Box::pin(draft.publish(self.job.target.clone(), place))
                    .await
                    .map(|output| Some(Box::new(output)))
            }
            (outcome, ..) => outcome.map(|()| None),
        };
        let (outcome, output) = match published {
            Ok(output) => (Ok(()), output),
            Err(failure) => (Err(failure), None),
        };
        Attempt {
            found,
            outcome,
            duration,
            output,
        }
    }

    fn judge_count(&self, found: &Findings) -> Result<(), Failure> {
        if found.count != Some(0) || self.terms.allow_empty {
            return Ok(());
        }
        Err(Failure::new(
            Reason::Empty,
            found.note.as_deref().unwrap_or("found nothing"),
        ))
    }

    fn judge_asserts(&self, found: &Findings) -> Result<(), Failure> {
        let asserts = &self.underway.step.asserts;
        if asserts.is_empty() {
            return Ok(());
        }
        let names = crate::resolve::Scope::new(self.underway.names.clone());
        let with_item = names.with("item", self.job.item.clone());
        let scope = with_item.with("result", Value::map(found.fields.iter().cloned()));
        for assert in asserts {
            let failure = match assert.holds(&scope) {
                Ok(true) => continue,
                Ok(false) => Failure::new(Reason::Assert, assert.explain(&scope)),
                Err(error) => Failure::from(error),
            };
            let reads = |field: &str| {
                (assert.uses().reads.iter())
                    .any(|read| read.path.iter().take(2).eq(["result", field]))
            };
            return Err(match (&found.unreadable, failure.reason) {
                (Some((field, why)), _) if reads(field) => Failure::new(Reason::Body, why),
                // The answer lacks what the assert reads, which is the target's doing.
                (_, Reason::Template) => Failure::new(Reason::Assert, failure.message),
                _ => failure,
            });
        }
        Ok(())
    }

    fn apply_expected_failure(&self, attempt: &mut Attempt) {
        let expected = &self.underway.step.expect_failure;
        if expected.is_empty() {
            return;
        }
        let names: Vec<&str> = expected.iter().map(|reason| reason.name()).collect();
        let wanted = format!("expected it to fail with {}", names.join(" or "));
        attempt.outcome = match std::mem::replace(&mut attempt.outcome, Ok(())) {
            Ok(()) => Err(Failure::new(
                Reason::Assert,
                format!("it passed, but {wanted}"),
            )),
            Err(failure) if failure.is_shortage => Err(failure),
            // Nothing was dialled, so nothing is known of the target.
            Err(failure)
                if failure.is_unanswered
                    && failure.reason == Reason::Timeout
                    && self.underway.step.kind.family == Family::Check =>
            {
                Err(failure)
            }
            Err(failure) if expected.contains(&failure.reason) => {
                let message = self.redactor.message(&failure);
                attempt.found.note = Some(format!("failed as expected: {message}"));
                Ok(())
            }
            Err(failure) => {
                let message = format!("{}; {wanted}", self.redactor.message(&failure));
                Err(Failure::new(failure.reason, message))
            }
        };
    }

    fn finish(&self, attempt: Attempt, attempts: u32, pinned: Option<IpAddr>) -> Done {
        let Attempt {
            mut found,
            outcome,
            duration,
            output,
        } = attempt;
        let target = match pinned {
            Some(address) => {
                let address = self.redactor.scrub(address.to_string());
                text::target(format!("{}@{address}", self.job.target)).into()
            }
            None => self.job.target.clone(),
        };
        let earlier = self
            .underway
            .previous()
            .and_then(|step| step.result(&target));
        let mut message = match &outcome {
            Ok(()) => self.redactor.scrub(found.note.take().unwrap_or_default()),
            Err(failure) => self.redactor.message(failure),
        };
        let details = details(&found);
        let unreadable = (found.unreadable.take())
            .map(|(field, why)| Box::new((field, self.redactor.scrub(why))));
        let mut fields = self.underway.fields_to_keep(found.fields);
        let answer = self.answer(found.count, &fields, earlier);
        let stale = found.count.is_none() && answer.is_some();
        if let Some(answer) = answer.as_ref().filter(|_| stale) {
            fields = answer.fields.clone();
            message = format!("{message}; going on with the answer of {:.0}", answer.at);
        }
        let ok = outcome.is_ok();
        let unchanged = earlier.filter(|earlier| earlier.ok() == ok);
        let result = CheckResult {
            target,
            labels: self.job.labels.clone(),
            reason: outcome.err().map(|failure| failure.reason),
            message: text::message(&message).into(),
            since: unchanged.map_or_else(Timestamp::now, |earlier| earlier.since),
            duration,
            attempts,
            runs: earlier.map_or(0, |earlier| earlier.runs) + 1,
            failures: earlier.map_or(0, |earlier| earlier.failures) + u64::from(!ok),
            // Most targets answer as they did before, and then one copy serves both runs.
            details: match earlier {
                Some(earlier) if earlier.details == details => earlier.details.clone(),
                _ => details,
            },
            phases: found.phases.spent.map(|spent| spent.as_secs_f32()),
            expiry: found.expiry,
            answer,
        };
        Done {
            result,
            fields,
            unreadable,
            stale,
            output,
        }
    }

    /// A lookup's new answer or, when it got none, an earlier one that is still young enough.
    fn answer(
        &self,
        count: Option<usize>,
        fields: &Map,
        earlier: Option<&CheckResult>,
    ) -> Option<Arc<Answer>> {
        if self.underway.step.kind.family != Family::Lookup {
            return None;
        }
        if let Some(count) = count {
            return Some(Arc::new(Answer {
                question: self.rendered.clone(),
                fields: fields.clone(),
                count,
                at: Timestamp::now(),
            }));
        }
        let answer = earlier?.answer.clone()?;
        let age = Timestamp::now().duration_since(answer.at).unsigned_abs();
        (answer.question == *self.rendered && age < self.terms.stale_for.0).then_some(answer)
    }
}

/// Counts attempts, and waits between them.
struct Tries {
    count: u32,
    retries: u32,
    delay: Duration,
    first: Instant,
}

impl Tries {
    fn new(task: &Task) -> Tries {
        Tries {
            count: 0,
            retries: task.underway.step.retries,
            delay: task.underway.step.retry_delay,
            first: Instant::now(),
        }
    }

    /// Whether to try again, after the wait that is due.
    async fn again(&mut self, attempt: &Attempt) -> bool {
        let waited = self.first.elapsed();
        let is_shortage = attempt
            .outcome
            .as_ref()
            .is_err_and(|failure| failure.is_shortage);
        let pause = if is_shortage && waited < SHORTAGE_PATIENCE {
            waited.clamp(Duration::from_millis(20), Duration::from_secs(1))
        } else {
            self.count = self.count.saturating_add(1);
            if attempt.outcome.is_ok() || self.count > self.retries {
                return false;
            }
            self.delay
        };
        tokio::time::sleep(pause).await;
        true
    }
}

fn judge_duration(took: Duration, limit: Option<spec::Duration>) -> Result<(), Failure> {
    match limit {
        Some(limit) if took > limit.0 => {
            let message = format!("took {}, expected at most {limit}", spec::Duration(took));
            Err(Failure::new(Reason::Slow, message))
        }
        _ => Ok(()),
    }
}

fn timed_out(timeout: Duration, phase: Option<Phase>) -> Failure {
    let doing = match phase {
        Some(Phase::Resolve) => " while resolving the name",
        Some(Phase::Connect) => " while connecting",
        Some(Phase::Tls) => " during the TLS handshake",
        Some(Phase::Wait) => " while waiting for an answer",
        Some(Phase::Transfer) => " while reading the answer",
        None => "",
    };
    let message = format!("timed out after {}{doing}", spec::Duration(timeout));
    Failure {
        is_unanswered: phase == Some(Phase::Resolve),
        ..Failure::new(Reason::Timeout, message)
    }
}

fn details(found: &Findings) -> Map {
    let small = found
        .fields
        .iter()
        .filter(|(name, _)| DETAILS.contains(name));
    let count = found.count.map(|count| ("count", count.into()));
    small
        .map(|(name, value)| (*name, value.redacted()))
        .chain(count)
        .collect()
}
