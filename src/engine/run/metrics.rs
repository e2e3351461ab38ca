//! Evaluates a step's `metrics` over one answer.

use super::job::shown_text;
use super::redact::Redactor;
use crate::engine::compile::Metric;
use crate::resolve::Scope;
use crate::results::{Failure, Reason, Sample, text};
use crate::value::{Map, Value};

/// The samples that can be evaluated, and the failure of the first that cannot.
pub(super) fn samples(
    metrics: &[Metric],
    scope: &Scope<'_>,
    redactor: &Redactor<'_>,
) -> (Vec<Sample>, Option<Failure>) {
    let (mut samples, mut fault) = (Vec::<Sample>::new(), None);
    for metric in metrics {
        let new = sample(metric, scope, redactor).and_then(|new| {
            // Prometheus would take only one of the two.
            match samples.iter().any(|it| it.is_of_same_series(&new)) {
                true => Err(Failure::new(
                    Reason::Template,
                    "it is given twice with the same labels",
                )),
                false => Ok(new),
            }
        });
        match new {
            Ok(new) => samples.push(new),
            Err(failure) => {
                fault = fault.or(Some(failure.within(&format!("metric {}", metric.name))))
            }
        }
    }
    (samples, fault)
}

fn sample(metric: &Metric, scope: &Scope<'_>, redactor: &Redactor<'_>) -> Result<Sample, Failure> {
    // Most often the answer lacks what the expression reads.
    let unanswered = |error| match Failure::from(error) {
        failure if failure.reason == Reason::Template => Failure {
            reason: Reason::Assert,
            ..failure
        },
        failure => failure,
    };
    let value = number(&metric.value.evaluate(scope).map_err(unanswered)?)?;
    let mut labels = Vec::new();
    for (name, template) in &metric.labels {
        let label = shown_text(template.render(scope).map_err(unanswered)?);
        let label = label.map_err(|failure| failure.within(&format!("labels.{name}")))?;
        // Prometheus treats an empty label as absent.
        if !label.is_empty() {
            labels.push((name.clone(), text::label(&redactor.scrub(label)).into()));
        }
    }
    Ok(Sample {
        name: metric.name.clone(),
        labels: Map::new(labels),
        value,
    })
}

/// Text is accepted too, since headers and Redis give their numbers as text.
fn number(value: &Value) -> Result<f64, Failure> {
    if value.is_sensitive() {
        let message = "its value is sensitive; if the answer holds no secret, give the step `sensitive: false`";
        return Err(Failure::new(Reason::Template, message));
    }
    let number = value
        .scalar_text()
        .and_then(|text| text.trim().parse::<f64>().ok());
    number.filter(|it| it.is_finite()).ok_or_else(|| {
        let failure = Failure::new(
            Reason::Assert,
            format!("expected a number, found {}", value.kind()),
        );
        match value.as_str() {
            Some(text) => failure.quoting(format!(": {}", crate::net::excerpt(text))),
            None => failure,
        }
    })
}
