//! Formats one attempt's trace for `-v`, with every secret hidden.

use std::fmt::Write;

use super::context::StepContext;
use super::judge::Attempt;
use super::redact::Redactor;
use crate::results::{Phase, TraceLine, text};
use crate::spec::Duration;
use crate::value::HIDDEN;

pub(super) fn of(
    attempt: &Attempt,
    target: &str,
    context: &StepContext,
    redactor: &Redactor<'_>,
) -> String {
    let (canary, step) = (&context.run.linked.plan.key, &context.step.name);
    let mut trace = format!("* {canary}, step {step}: {target}\n");
    let mut add = |mark: char, line: String| {
        writeln!(trace, "{mark} {}", text::message(&redactor.scrub(line))).ok();
    };
    let lines = attempt.found.trace.lines();
    for TraceLine {
        mark,
        label,
        text,
        secrecy,
    } in lines
    {
        let text = if redactor.is_secret(*secrecy) {
            HIDDEN
        } else {
            text
        };
        add(*mark, format!("{label}{text}"));
    }
    if redactor.is_secret(crate::results::Secrecy::Answer) && lines.iter().any(|it| it.mark == '<')
    {
        let hint = "the answer is hidden, since the request held a secret: `sensitive: false` on the step shows it";
        add('*', hint.into());
    }
    let phases = Phase::NAMES.iter().zip(attempt.found.phases.spent);
    let phases = phases.filter(|(_, spent)| !spent.is_zero());
    let phases = Vec::from_iter(phases.map(|(name, spent)| format!("{name} {}", millis(spent))));
    let took = match phases.is_empty() {
        true => millis(attempt.duration),
        false => format!("{}: {}", millis(attempt.duration), phases.join(", ")),
    };
    add('*', format!("took {took}"));
    let (verdict, problem) = match (&attempt.verdict, attempt.warning.as_deref()) {
        (Err(failure), _) => ("failed", Some(failure)),
        (Ok(()), Some(warning)) => ("passed, with a warning", Some(warning)),
        (Ok(()), None) => ("passed", None),
    };
    let why = problem.map(|it| format!(" ({}): {}", it.reason.name(), redactor.message(it)));
    add('*', format!("{verdict}{}", why.unwrap_or_default()));
    trace
}

fn millis(time: std::time::Duration) -> String {
    match time.as_secs() {
        0 => format!("{:.1}ms", time.as_secs_f64() * 1e3),
        _ => Duration(time).to_string(),
    }
}
