//! Compiles what a step adds to its series: `labels` and `metrics`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::plan::Metric;
use crate::diagnostic::{Anchor, Diagnostics, Path};
use crate::resolve::{Expression, Template};
use crate::spec::{self, RESERVED_LABELS};

const MAX_METRICS: usize = 100;

pub(super) fn labels(
    written: &BTreeMap<String, String>,
    at: &Path,
    diagnostics: &mut Diagnostics,
) -> Vec<(Arc<str>, Template)> {
    for name in written.keys() {
        let fault = if !is_word(name) || name.starts_with(|first: char| first.is_ascii_digit()) {
            "must be letters, digits and _, and not begin with a digit"
        } else if RESERVED_LABELS.contains(&name.as_str()) || name.starts_with("__") {
            "is set by canaryd or Prometheus: choose another name"
        } else {
            continue;
        };
        diagnostics.error_at(
            &at.key(name),
            Anchor::Key,
            format!("the label {name:?} {fault}"),
        );
    }
    let compile = |(name, text): (&String, &String)| {
        let template = Template::compile(&text.as_str().into(), &at.key(name), diagnostics);
        (name.as_str().into(), template)
    };
    written.iter().map(compile).collect()
}

pub(super) fn metrics(step: &spec::Step, at: &Path, diagnostics: &mut Diagnostics) -> Vec<Metric> {
    if step.metrics.len() > MAX_METRICS {
        let message = format!("{} metrics are over the limit of 100", step.metrics.len());
        diagnostics.error_at(at, Anchor::Key, message);
        return Vec::new();
    }
    let compile = |(index, metric): (usize, &spec::Metric)| {
        let at = at.index(index);
        let is_same =
            |other: &spec::Metric| other.name == metric.name && other.labels == metric.labels;
        if !is_word(&metric.name) {
            diagnostics.error(&at.key("name"), "a metric's name is letters, digits and _");
        } else if step.metrics[..index].iter().any(is_same) {
            diagnostics.error(
                &at.key("name"),
                "an earlier metric has this name and these labels",
            );
        }
        for name in metric
            .labels
            .keys()
            .filter(|it| step.labels.contains_key(*it))
        {
            let message = format!("the step's own labels already have {name:?}");
            diagnostics.error_at(&at.key("labels").key(name), Anchor::Key, message);
        }
        Metric {
            name: metric.name.as_str().into(),
            value: Expression::compile(&metric.value, &at.key("value"), diagnostics),
            labels: labels(&metric.labels, &at.key("labels"), diagnostics),
        }
    };
    step.metrics.iter().enumerate().map(compile).collect()
}

fn is_word(name: &str) -> bool {
    !name.is_empty()
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}
