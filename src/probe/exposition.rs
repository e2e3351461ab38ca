//! The gauges of one probe, in Prometheus's text format.

use std::fmt::Write;

use crate::publish::push_label;

pub(super) struct Gauges {
    text: String,
    last_name: &'static str,
}

impl Gauges {
    pub(super) fn new() -> Gauges {
        Gauges {
            text: String::with_capacity(4096),
            last_name: "",
        }
    }

    pub(super) fn add(&mut self, name: &'static str, help: &str, value: impl Into<f64>) {
        self.labelled(name, help, &[], value);
    }

    /// The samples of one name must follow each other.
    pub(super) fn labelled(
        &mut self,
        name: &'static str,
        help: &str,
        labels: &[(&str, &str)],
        value: impl Into<f64>,
    ) {
        if std::mem::replace(&mut self.last_name, name) != name {
            self.text
                .extend(["# HELP ", name, " ", help, "\n# TYPE ", name, " gauge\n"]);
        }
        self.text.push_str(name);
        if !labels.is_empty() {
            let mut written = String::new();
            labels
                .iter()
                .for_each(|(name, value)| push_label(&mut written, name, value));
            self.text.extend(["{", &written, "}"]);
        }
        writeln!(self.text, " {}", value.into()).ok();
    }

    /// Adds the text of other gauges.
    pub(super) fn append(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }
}
