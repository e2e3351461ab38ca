//! Judges every answer: it must not be empty or slow, its asserts must hold, and with
//! `expectFailure` it must fail.

use std::time::Duration;

use super::context::StepContext;
use super::metrics;
use super::redact::Redactor;
use crate::action::{Family, Policy};
use crate::budget::Allowance;
use crate::engine::compile::{Assertion, Step};
use crate::resolve::Scope;
use crate::results::{EXPIRES_AT, Failure, Findings, METRICS, Output, Reason, Registration};
use crate::spec;
use crate::value::Value;

pub(super) struct Attempt {
    pub(super) found: Findings,
    pub(super) verdict: Result<(), Failure>,
    /// Why the step's `warn` does not hold, if the action has passed.
    pub(super) warning: Option<Box<Failure>>,
    pub(super) duration: Duration,
    pub(super) output: Option<Box<Output>>,
    /// An assert could not be evaluated, so it is not known whether it holds.
    has_broken_assert: bool,
    /// The index of the assert that failed it.
    pub(super) failed_assert: Option<usize>,
}

impl Attempt {
    pub(super) fn new(found: Findings, verdict: Result<(), Failure>, duration: Duration) -> Self {
        Attempt {
            found,
            verdict,
            warning: None,
            duration,
            output: None,
            has_broken_assert: false,
            failed_assert: None,
        }
    }

    pub(super) fn failed(failure: Failure) -> Attempt {
        Attempt::new(Findings::default(), Err(failure), Duration::ZERO)
    }
}

/// Judges an attempt that its action has passed.
pub(super) async fn answer(
    attempt: &mut Attempt,
    policy: &Policy,
    context: &StepContext,
    item: &Value,
    redactor: &Redactor<'_>,
) {
    let step = &context.step;
    if attempt.verdict.is_ok() && attempt.found.trace.is_on() {
        Box::pin(trace_asserts(&mut attempt.found, context, item)).await;
    }
    // Metrics are evaluated before the asserts, since a value matters most when it fails one.
    let mut measured = (Vec::new(), None);
    if attempt.verdict.is_ok() && !step.metrics.is_empty() {
        let redactor = redactor.with_findings(&attempt.found);
        let measure = |scope: &Scope<'_>| metrics::samples(&step.metrics, scope, &redactor);
        measured = Box::pin(with_result(&attempt.found, context, item, measure)).await;
    }
    if attempt.verdict.is_ok() {
        attempt.verdict =
            count(&attempt.found, policy).and(duration(attempt.duration, policy.max_duration));
    }
    if attempt.verdict.is_ok() && !context.step.asserts.is_empty() {
        let asserted = asserts(&context.step.asserts, &attempt.found, context, item);
        if let Err(failed) = Box::pin(asserted).await {
            attempt.verdict = Err(failed.failure);
            (attempt.failed_assert, attempt.has_broken_assert) =
                (Some(failed.index), failed.is_broken);
        }
    }
    let (samples, fault) = measured;
    if let Some(fault) = fault.filter(|_| attempt.verdict.is_ok()) {
        (attempt.verdict, attempt.has_broken_assert) = (Err(fault), true);
    }
    if attempt.verdict.is_ok() {
        attempt.warning = warnings(attempt, context, item).await.err().map(Box::new);
    }
    if !samples.is_empty() {
        attempt.found.set(METRICS, Value::from_iter(samples));
    }
}

/// Runs `work` where `item` and `result` can be read.
async fn with_result<T>(
    found: &Findings,
    context: &StepContext,
    item: &Value,
    work: impl Fn(&Scope<'_>) -> T,
) -> T {
    let fields = found.fields.iter();
    let result = Value::map(fields.map(|(field, value)| (field.name, value.clone())));
    let in_scope = |allowance: &Allowance| {
        let names = context.scope(allowance);
        let with_item = names.with("item", item.clone());
        work(&with_item.with("result", result.clone()))
    };
    context.run.budget.compute(in_scope).await.0
}

/// Traces every assert, although the verdict stops at the first that is false.
async fn trace_asserts(found: &mut Findings, context: &StepContext, item: &Value) {
    let step = &context.step;
    for (field, asserts) in [("assert", &step.asserts), ("warn", &step.warn.asserts)] {
        for assert in asserts {
            let described = with_result(found, context, item, |it| assert.that.describe(it)).await;
            let text = described.unwrap_or_else(|error| Failure::from(error).message);
            found.trace.note(|| format!("{field}: {text}"));
        }
    }
}

/// The first warning that applies. The certificate's comes first, since many targets may share it.
async fn warnings(attempt: &Attempt, context: &StepContext, item: &Value) -> Result<(), Failure> {
    let (warn, found) = (&context.step.warn, &attempt.found);
    if let Some((expiry, needed)) = found.expiry.as_ref().zip(warn.valid_for) {
        expiry.expect_valid_for(needed)?;
    }
    let registration = found.get(EXPIRES_AT).and_then(Registration::of);
    if let Some((registration, needed)) = registration.zip(warn.valid_for) {
        registration.expect_valid_for(needed)?;
    }
    duration(attempt.duration, warn.max_duration)?;
    if !warn.asserts.is_empty() {
        Box::pin(asserts(&warn.asserts, found, context, item))
            .await
            .map_err(|it| it.failure)?;
    }
    found.warning.as_deref().cloned().map_or(Ok(()), Err)
}

fn count(found: &Findings, policy: &Policy) -> Result<(), Failure> {
    if found.count != Some(0) || policy.allow_empty {
        return Ok(());
    }
    let message = found.note.as_deref().unwrap_or("found nothing");
    Err(Failure::new(Reason::Empty, message))
}

fn duration(took: Duration, limit: Option<spec::Duration>) -> Result<(), Failure> {
    match limit {
        Some(limit) if took > limit.0 => {
            let message = format!("took {}, expected at most {limit}", spec::Duration(took));
            Err(Failure::new(Reason::Slow, message))
        }
        _ => Ok(()),
    }
}

struct FailedAssert {
    index: usize,
    failure: Failure,
    /// It could not be evaluated.
    is_broken: bool,
}

async fn asserts(
    asserts: &[Assertion],
    found: &Findings,
    context: &StepContext,
    item: &Value,
) -> Result<(), FailedAssert> {
    let first_failed = |scope: &Scope<'_>| {
        for (index, assert) in asserts.iter().enumerate() {
            let (failure, is_broken) = match assert.that.holds(scope).map_err(Failure::from) {
                Ok(true) => continue,
                Ok(false) => (Failure::new(Reason::Assert, explain(assert, scope)), false),
                // The answer could not be read as the assert needs it, which is a verdict on the target.
                Err(failure) if failure.reason == Reason::Body => (failure, false),
                // Most often the answer lacks what the assert reads.
                Err(failure) if failure.reason == Reason::Template => {
                    let reason = Reason::Assert;
                    (Failure { reason, ..failure }, true)
                }
                Err(failure) => (failure, true),
            };
            return Err(FailedAssert {
                index,
                failure,
                is_broken,
            });
        }
        Ok(())
    };
    with_result(found, context, item, first_failed).await
}

/// A message that cannot be rendered must not hide why the assertion failed.
fn explain(Assertion { that, message }: &Assertion, scope: &Scope<'_>) -> String {
    match message.as_ref().map(|message| message.render(scope)) {
        None => that.explain(scope),
        Some(Ok(message)) => match message.redacted() {
            Value::Text(text) if text.trim().is_empty() => that.explain(scope),
            Value::Text(text) => text.to_string(),
            other => other.to_string(),
        },
        Some(Err(error)) => {
            let why = Failure::from(error).within("its message").message;
            format!("{}; {why}", that.explain(scope))
        }
    }
}

/// Inverts the verdict of a step with `expectFailure`.
pub(super) fn expected_failure(attempt: &mut Attempt, step: &Step, redactor: &Redactor) {
    let expected = &step.expect_failure;
    if expected.is_empty() {
        return;
    }
    let names: Vec<&str> = expected.iter().map(|reason| reason.name()).collect();
    let wanted = format!("expected it to fail with {}", names.join(" or "));
    let is_check = step.kind.family == Family::Check;
    attempt.verdict = match std::mem::replace(&mut attempt.verdict, Ok(())) {
        Ok(()) => Err(Failure::new(
            Reason::Assert,
            format!("it passed, but {wanted}"),
        )),
        // These failures say nothing about the target, so they never count as expected.
        Err(failure) if failure.is_shortage || failure.is_over_budget => Err(failure),
        Err(failure) if attempt.has_broken_assert || failure.reason == Reason::Template => {
            Err(failure)
        }
        Err(failure) if is_check && failure.is_unanswered && failure.reason == Reason::Timeout => {
            Err(failure)
        }
        Err(failure) if expected.contains(&failure.reason) => {
            let message = redactor.message(&failure);
            attempt.found.note = Some(format!("failed as expected: {message}"));
            Ok(())
        }
        Err(failure) => {
            let message = format!("{}; {wanted}", redactor.message(&failure));
            Err(Failure::new(failure.reason, message))
        }
    };
}
