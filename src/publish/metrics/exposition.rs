//! Writes samples in Prometheus's text format.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use jiff::Timestamp;

/// A metric's name, its help text, and how to read it from a subject.
pub(super) type Family<T> = (&'static str, &'static str, fn(&T) -> Option<f64>);

pub(super) struct Exposition<'a> {
    out: &'a mut dyn Write,
    family: String,
    /// Written before the family's first sample, if it has one.
    header: Option<String>,
}

impl<'a> Exposition<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Exposition<'a> {
        Exposition {
            out,
            family: String::new(),
            header: None,
        }
    }

    pub(super) fn families<T>(
        &mut self,
        families: &[Family<T>],
        subjects: &[(String, &T)],
    ) -> io::Result<()> {
        for (name, help, read) in families {
            self.begin(name, help);
            for (labels, subject) in subjects {
                read(subject).map_or(Ok(()), |value| self.sample("", labels, value))?;
            }
        }
        Ok(())
    }

    /// Begins a counter if the name ends in `_total`, as Prometheus's convention has it, and otherwise a
    /// gauge.
    pub(super) fn begin(&mut self, name: &'static str, help: &str) {
        let kind = match name.ends_with("_total") {
            true => "counter",
            false => "gauge",
        };
        self.begin_as(name.to_owned(), kind, help);
    }

    pub(super) fn begin_as(&mut self, name: String, kind: &str, help: &str) {
        self.header = Some(format!("# HELP {name} {help}\n# TYPE {name} {kind}\n"));
        self.family = name;
    }

    pub(super) fn sample(
        &mut self,
        suffix: &str,
        labels: impl Display,
        value: f64,
    ) -> io::Result<()> {
        if let Some(header) = self.header.take() {
            self.out.write_all(header.as_bytes())?;
        }
        writeln!(self.out, "{}{suffix}{{{labels}}} {value}", self.family)
    }

    /// A gauge of the daemon as a whole.
    pub(super) fn gauge(&mut self, name: &str, help: &str, value: f64) -> io::Result<()> {
        writeln!(
            self.out,
            "# HELP {name} {help}\n# TYPE {name} gauge\n{name} {value}"
        )
    }
}

pub(super) fn with_label(labels: &str, name: &str, value: &str) -> String {
    let mut labels = labels.to_owned();
    push_label(&mut labels, name, value);
    labels
}

pub(crate) fn push_label(labels: &mut String, name: &str, value: &str) {
    let comma = if labels.is_empty() { "" } else { "," };
    labels.extend([comma, name, "=\""]);
    if value
        .bytes()
        .any(|byte| matches!(byte, b'\\' | b'"' | b'\n'))
    {
        let escaped = value.replace('\\', r"\\").replace('"', "\\\"");
        write!(labels, "{}", escaped.replace('\n', r"\n")).ok();
    } else {
        labels.push_str(value);
    }
    labels.push('"');
}

pub(super) fn flag(holds: bool) -> f64 {
    u8::from(holds).into()
}

pub(super) fn seconds(time: Timestamp) -> f64 {
    time.as_millisecond() as f64 / 1e3
}
