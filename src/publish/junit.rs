//! The report as JUnit XML: a suite for each Canary, and a case for each result.

use std::fmt;
use std::io::{self, Write};

use crate::results::{Failure, Reason, State, Status, StepResult};

/// `unresolved` holds the failures of presets and Plugins, which share one suite.
pub(crate) fn write(
    states: &[State],
    unresolved: &[Failure],
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut suites: Vec<Vec<Case>> = states.iter().map(cases).collect();
    if !unresolved.is_empty() {
        suites.push(unresolved.iter().map(Case::unresolved).collect());
    }
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuites name="canaryd" {}>"#,
        counts(suites.iter().flatten())
    )?;
    for (index, cases) in suites.iter().enumerate() {
        let state = states.get(index);
        let name = state.map_or("plugins".into(), |state| state.key.to_string());
        write!(
            out,
            r#"  <testsuite name="{}" {}"#,
            Escaped(&name),
            counts(cases.iter())
        )?;
        if let Some(run) = state.and_then(State::shown_run) {
            let seconds = run.duration.as_secs_f64();
            write!(
                out,
                r#" time="{seconds:.3}" timestamp="{:.0}""#,
                run.started_at
            )?;
        }
        writeln!(out, ">")?;
        cases.iter().try_for_each(|case| case.write(&name, out))?;
        writeln!(out, "  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")
}

struct Case<'a> {
    step: &'a str,
    name: &'a str,
    seconds: f64,
    status: Status,
    reason: Option<Reason>,
    message: &'a str,
}

fn cases(state: &State) -> Vec<Case<'_>> {
    match state.shown_run() {
        Some(run) => run.steps.iter().flat_map(step_cases).collect(),
        None => vec![Case::whole("canary", Status::Skipped, "suspended")],
    }
}

fn step_cases(step: &StepResult) -> Vec<Case<'_>> {
    if step.results.is_empty() {
        return vec![Case::whole(&step.name, step.status, &step.message)];
    }
    let cases = step.results.iter().map(|result| Case {
        step: &step.name,
        name: &result.target,
        seconds: result.duration.as_secs_f64(),
        // A failure that `minPassing` tolerates must not fail the build that reads this.
        status: match (result.ok(), step.status) {
            (true, _) => Status::Passed,
            (false, Status::Passed) => Status::Skipped,
            (false, _) => Status::Failed,
        },
        reason: result.reason,
        message: &result.message,
    });
    cases.collect()
}

impl<'a> Case<'a> {
    fn whole(step: &'a str, status: Status, message: &'a str) -> Case<'a> {
        Case {
            step,
            name: step,
            seconds: 0.0,
            status,
            reason: None,
            message,
        }
    }

    fn unresolved(failure: &'a Failure) -> Case<'a> {
        Case {
            name: failure.place.as_deref().unwrap_or(&failure.message),
            reason: Some(failure.reason),
            ..Case::whole("resolve", Status::Failed, &failure.message)
        }
    }

    fn write(&self, suite: &str, out: &mut dyn Write) -> io::Result<()> {
        let (suite, step, name) = (Escaped(suite), Escaped(self.step), Escaped(self.name));
        let (seconds, message) = (self.seconds, Escaped(self.message));
        write!(
            out,
            r#"    <testcase classname="{suite}.{step}" name="{name}" time="{seconds:.3}""#
        )?;
        let reason = self.reason.map_or("failed", Reason::name);
        match self.status {
            Status::Passed => writeln!(out, "/>"),
            Status::Skipped => writeln!(out, r#"><skipped message="{message}"/></testcase>"#),
            Status::Failed => writeln!(
                out,
                r#"><failure type="{reason}" message="{message}">{message}</failure></testcase>"#
            ),
        }
    }
}

fn counts<'a>(cases: impl Iterator<Item = &'a Case<'a>> + Clone) -> String {
    let with = |status| cases.clone().filter(|case| case.status == status).count();
    let (failures, skipped) = (with(Status::Failed), with(Status::Skipped));
    format!(
        r#"tests="{}" failures="{failures}" errors="0" skipped="{skipped}""#,
        cases.count()
    )
}

/// Escapes text for an XML element or a quoted attribute.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| match letter {
            '&' => formatter.write_str("&amp;"),
            '<' => formatter.write_str("&lt;"),
            '>' => formatter.write_str("&gt;"),
            '"' => formatter.write_str("&quot;"),
            '\'' => formatter.write_str("&#39;"),
            // XML cannot hold these, even escaped.
            '\0'..='\x08' | '\x0b'..='\x1f' | '\u{fffe}' | '\u{ffff}' => {
                formatter.write_str("\u{fffd}")
            }
            _ => fmt::Write::write_char(formatter, letter),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unresolved_plugin_is_named_by_its_place() {
        let place = "Plugin a/b, option c: d";
        let failure = Failure::of_place(place.into(), Reason::Template, "no value: x");
        let case = Case::unresolved(&failure);
        assert_eq!(case.name, place);
        assert_eq!(case.message, "Plugin a/b, option c: d: no value: x");
    }
}
