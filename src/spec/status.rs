//! The HTTP statuses that a check expects.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::written_as_text;

/// One status code, or a class such as `2xx`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StatusRange(pub(crate) RangeInclusive<u16>);

written_as_text!(StatusRange, "status", ["string", "integer"]);

impl FromStr for StatusRange {
    type Err = String;

    fn from_str(text: &str) -> Result<StatusRange, String> {
        let lower = text.trim().to_ascii_lowercase();
        let width = if lower.ends_with("xx") { 99 } else { 0 };
        match lower.replace("xx", "00").parse::<u16>() {
            Ok(code @ 100..=999) => Ok(StatusRange(code..=code + width)),
            _ => Err(format!(
                "{text:?} is neither a status code nor a class such as 2xx"
            )),
        }
    }
}

impl fmt::Display for StatusRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.start(), self.0.end()) {
            (code, end) if code == end => write!(formatter, "{code}"),
            (start, _) => write!(formatter, "{}xx", start / 100),
        }
    }
}
