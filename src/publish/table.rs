//! The report for a person at a terminal: every failure with its cause, and a sample of the rest.

use std::io::{self, Write};

use crate::results::{CheckResult, Standing, State, Status, StepResult, text};
use crate::spec::Duration;

const MAX_PASSES_SHOWN: usize = 20;
/// One long target must not push every other line's cause off the screen.
const MAX_TARGET_WIDTH: usize = 60;

const GREEN: &str = "32";
const RED: &str = "1;31";
const YELLOW: &str = "33";

pub(crate) fn write(states: &[State], coloured: bool, out: &mut dyn Write) -> io::Result<()> {
    let mut table = Table { out, coloured };
    states.iter().try_for_each(|state| table.canary(state))?;
    let count = |standing| {
        states
            .iter()
            .filter(|state| state.standing() == standing)
            .count()
    };
    let (passed, failed) = (count(Standing::Passing), count(Standing::Failing));
    write!(table.out, "Canaries: {passed} passed, {failed} failed")?;
    match count(Standing::Suspended) {
        0 => writeln!(table.out),
        suspended => writeln!(table.out, ", {suspended} suspended"),
    }
}

struct Table<'a> {
    out: &'a mut dyn Write,
    coloured: bool,
}

impl Table<'_> {
    fn canary(&mut self, state: &State) -> io::Result<()> {
        let Some(run) = state.shown_run() else {
            let why = if state.suspended {
                "suspended"
            } else {
                "not run"
            };
            return writeln!(
                self.out,
                "{}  {}  {why}\n",
                self.word(Status::Skipped),
                state.key
            );
        };
        let word = self.word(if run.ok() {
            Status::Passed
        } else {
            Status::Failed
        });
        writeln!(
            self.out,
            "{word}  {}  {}",
            state.key,
            Duration(run.duration)
        )?;
        run.steps.iter().try_for_each(|step| self.step(step))?;
        writeln!(self.out)
    }

    fn step(&mut self, step: &StepResult) -> io::Result<()> {
        write!(
            self.out,
            "  {}  {} ({})",
            self.word(step.status),
            step.name,
            step.r#type
        )?;
        match step.results.as_slice() {
            [only] if *only.message == step.message => writeln!(self.out)?,
            _ => writeln!(self.out, ": {}", step.message)?,
        }
        let warnings = step.results.iter().filter(|it| it.warning.is_some());
        let passes = step.results.iter().filter(|it| it.problem().is_none());
        let shown: Vec<_> = step
            .failures()
            .chain(warnings)
            .chain(passes.take(MAX_PASSES_SHOWN))
            .collect();
        let widths = shown.iter().map(|result| result.target.chars().count());
        let width = widths.filter(|width| *width <= MAX_TARGET_WIDTH).max();
        for result in &shown {
            self.result(result, width.unwrap_or(0))?;
        }
        if let more @ 1.. = step.results.len() - shown.len() {
            writeln!(
                self.out,
                "    and {more} more that passed; -o json lists all"
            )?;
        }
        for output in &step.outputs {
            let stale = if output.stale { " (stale)" } else { "" };
            writeln!(
                self.out,
                "    value{stale}: {}",
                text::message(&output.value.to_string())
            )?;
            for config_map in &output.config_maps {
                let name = config_map["metadata"]["name"].as_str().unwrap_or_default();
                let data = text::message(&config_map["data"].to_string());
                writeln!(
                    self.out,
                    "    ConfigMap {name}, which only the operator writes: {data}"
                )?;
            }
        }
        for planned in &step.planned {
            writeln!(self.out, "    {}  {}", planned.target, planned.rendered)?;
        }
        Ok(())
    }

    fn result(&mut self, result: &CheckResult, width: usize) -> io::Result<()> {
        let word = match (result.ok(), result.warning) {
            (true, None) => self.word(Status::Passed),
            (true, Some(_)) => self.paint("WARN", YELLOW),
            (false, _) => self.word(Status::Failed),
        };
        let millis = result.duration.as_secs_f64() * 1e3;
        let mut line = format!("    {word}  {:width$}  {millis:>5.0}ms  ", result.target);
        line.extend(
            result
                .problem()
                .map(|reason| format!("[{}] ", reason.name())),
        );
        line += &result.message;
        if result.attempts > 1 {
            line += &format!(" ({} attempts)", result.attempts);
        }
        writeln!(self.out, "{}", line.trim_end())
    }

    fn word(&self, status: Status) -> String {
        let (word, colour) = match status {
            Status::Passed => ("PASS", GREEN),
            Status::Failed => ("FAIL", RED),
            Status::Skipped => ("SKIP", YELLOW),
        };
        self.paint(word, colour)
    }

    fn paint(&self, word: &str, colour: &str) -> String {
        if self.coloured {
            format!("\x1b[{colour}m{word}\x1b[0m")
        } else {
            word.to_owned()
        }
    }
}
