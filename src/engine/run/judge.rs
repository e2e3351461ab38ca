//! What the engine asks of every answer: that it is not empty or slow, that the asserts hold, and
//! that it fails if it is expected to.

use std::time::Duration;

use super::context::StepContext;
use super::redact::Redactor;
use crate::action::{Family, Policy};
use crate::budget::Allowance;
use crate::engine::compile::{Assertion, Step};
use crate::resolve::Scope;
use crate::results::{Failure, Findings, Output, Reason};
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
) {
    if attempt.verdict.is_ok() {
        attempt.verdict =
            count(&attempt.found, policy).and(duration(attempt.duration, policy.max_duration));
    }
    if attempt.verdict.is_ok() && !context.step.asserts.is_empty() {
        let asserted = asserts(&context.step.asserts, &attempt.found, context, item);
        attempt.verdict = Box::pin(asserted).await.unwrap_or_else(|failure| {
            attempt.has_broken_assert = true;
            Err(failure)
        });
    }
    if attempt.verdict.is_ok() {
        attempt.warning = warnings(attempt, context, item).await.err().map(Box::new);
    }
}

/// A certificate comes first, since many targets may share it.
async fn warnings(attempt: &Attempt, context: &StepContext, item: &Value) -> Result<(), Failure> {
    let (warn, found) = (&context.step.warn, &attempt.found);
    if let Some((expiry, needed)) = found.expiry.as_ref().zip(warn.valid_for) {
        expiry.expect_valid_for(needed)?;
    }
    duration(attempt.duration, warn.max_duration)?;
    if !warn.asserts.is_empty() {
        Box::pin(asserts(&warn.asserts, found, context, item)).await??;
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

/// Their verdict, or why one of them cannot be evaluated.
async fn asserts(
    asserts: &[Assertion],
    found: &Findings,
    context: &StepContext,
    item: &Value,
) -> Result<Result<(), Failure>, Failure> {
    let fields = found.fields.iter();
    let result = Value::map(fields.map(|(field, value)| (field.name, value.clone())));
    let first_false = |allowance: &Allowance| -> Result<Option<String>, Failure> {
        let names = context.scope(allowance);
        let with_item = names.with("item", item.clone());
        let scope = with_item.with("result", result.clone());
        for assert in asserts {
            if !assert.that.holds(&scope)? {
                return Ok(Some(explain(assert, &scope)));
            }
        }
        Ok(None)
    };
    match context.run.budget.compute(first_false).await.0 {
        Ok(None) => Ok(Ok(())),
        Ok(Some(why)) => Ok(Err(Failure::new(Reason::Assert, why))),
        // The answer could not be read as the assert needs it, which is a verdict on the target.
        Err(failure) if failure.reason == Reason::Body => Ok(Err(failure)),
        // Most often the answer lacks what the assert reads.
        Err(failure) if failure.reason == Reason::Template => Err(Failure {
            reason: Reason::Assert,
            ..failure
        }),
        Err(failure) => Err(failure),
    }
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

/// Turns the verdict round, for a step with `expectFailure`.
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
        // None of these has learnt anything of the target.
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
