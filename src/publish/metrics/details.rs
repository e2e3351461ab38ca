//! The series that a step asks for, with `metrics` and `detailedMetrics`.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use super::exposition::{Exposition, push_label, with_label};
use super::results::write_check_labels;
use crate::results::{CheckResult, Field, HTTP_STATUS, LOSS, Phase, StepResult};
use crate::value::Value;

type Steps<'a> = [(String, &'a StepResult)];

const FIELDS: [(&str, &str, &Field); 2] = [
    (
        "canaryd_check_http_status_code",
        "The status of the last HTTP answer.",
        HTTP_STATUS,
    ),
    (
        "canaryd_check_loss_ratio",
        "The share of pings that were lost.",
        LOSS,
    ),
];

impl Exposition<'_> {
    pub(super) fn detailed_metrics(&mut self, steps: &Steps<'_>) -> io::Result<()> {
        let detailed = || results(steps.iter().filter(|(_, step)| step.has_detailed_metrics));
        for (name, help, field) in FIELDS {
            self.begin(name, help);
            for (labels, result) in detailed() {
                match result.details.get(field.name) {
                    Some(Value::Int(number)) => self.sample("", labels, *number as f64)?,
                    Some(Value::Float(number)) => self.sample("", labels, *number)?,
                    _ => {}
                }
            }
        }
        self.begin(
            "canaryd_check_phase_seconds",
            "How long the last attempt spent in a phase.",
        );
        for (labels, result) in detailed() {
            for (phase, seconds) in Phase::NAMES.iter().zip(result.phases) {
                let micros = (f64::from(seconds) * 1e6).round();
                self.sample("", with_label(&labels, "phase", phase), micros / 1e6)?;
            }
        }
        Ok(())
    }

    pub(super) fn custom_metrics(&mut self, steps: &Steps<'_>) -> io::Result<()> {
        // A family's samples must be adjacent in the output, and several steps may produce them.
        let mut families: BTreeMap<Arc<str>, Vec<(String, f64)>> = BTreeMap::new();
        for (check_labels, result) in
            results(steps.iter().filter(|(_, step)| step.has_custom_metrics))
        {
            for sample in result.samples() {
                let mut labels = check_labels.clone();
                for (name, value) in sample.labels.iter() {
                    push_label(&mut labels, name, value.as_str().unwrap_or_default());
                }
                families
                    .entry(sample.name)
                    .or_default()
                    .push((labels, sample.value));
            }
        }
        for (name, samples) in families {
            self.begin_as(
                format!("canaryd_custom_{name}"),
                "gauge",
                "A value from a step's metrics.",
            );
            samples
                .iter()
                .try_for_each(|(labels, value)| self.sample("", labels, *value))?;
        }
        Ok(())
    }
}

/// Each result of these steps, with its labels.
fn results<'a>(
    steps: impl Iterator<Item = &'a (String, &'a StepResult)>,
) -> impl Iterator<Item = (String, &'a CheckResult)> {
    steps.flat_map(|(step_labels, step)| {
        step.results.iter().map(move |result| {
            let mut labels = step_labels.clone();
            write_check_labels(&mut labels, step, result);
            (labels, result)
        })
    })
}
