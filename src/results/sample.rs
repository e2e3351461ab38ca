//! The values of a step's own `metrics`. They are kept in a result's `details`, so a result with
//! none pays nothing for them.

use std::sync::Arc;

use super::{CheckResult, Field, Type};
use crate::value::{Map, Value};

/// Templates cannot read it: no action declares it.
pub(crate) const METRICS: &Field = &Field::new("metrics", Type::Any).public().reported();

pub(crate) struct Sample {
    /// Without the prefix that its series has.
    pub(crate) name: Arc<str>,
    pub(crate) labels: Map,
    pub(crate) value: f64,
}

impl Sample {
    pub(crate) fn is_of_same_series(&self, other: &Sample) -> bool {
        self.name == other.name && self.labels == other.labels
    }

    fn of(written: &Value) -> Option<Sample> {
        let (Value::Text(name), Value::Float(value)) = (&written["name"], &written["value"]) else {
            return None;
        };
        Some(Sample {
            name: name.clone(),
            labels: written["labels"].as_map()?.clone(),
            value: *value,
        })
    }
}

impl From<Sample> for Value {
    fn from(
        Sample {
            name,
            labels,
            value,
        }: Sample,
    ) -> Value {
        Value::map([
            ("name", name.into()),
            ("labels", labels.into()),
            ("value", value.into()),
        ])
    }
}

impl CheckResult {
    pub(crate) fn samples(&self) -> impl Iterator<Item = Sample> {
        let written = self.details.get(METRICS.name).map(Value::items);
        written.unwrap_or_default().iter().filter_map(Sample::of)
    }
}
