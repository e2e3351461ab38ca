//! Small types that are written as text: durations, sizes, times and shares.

use std::fmt;

use std::str::FromStr;

/// Reads a type through its `FromStr`, and gives its schema a `format` by which the loader finds
/// that same parser.
macro_rules! written_as_text {
    ($type:ty, $format:literal, $json_type:tt) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(from)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                $format.into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": $json_type, "format": $format})
            }
        }
    };
}
pub(crate) use written_as_text;

/// `500ms`, `1m30s`, `14d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Duration(pub(crate) std::time::Duration);

// Not "duration": JSON Schema gives that name to ISO 8601's, and editors would enforce it.
written_as_text!(Duration, "time-span", "string");

const DURATION_UNITS: [(&str, u32); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1_000),
    ("ms", 1),
];
/// The limit is 100 years, so that adding a duration to an instant cannot overflow.
const MAX_MILLIS: f64 = 36_500.0 * 86_400_000.0;

impl Duration {
    pub(crate) const fn seconds(seconds: u64) -> Duration {
        Duration(std::time::Duration::from_secs(seconds))
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Duration, String> {
        let invalid = || format!("{text:?} is not a duration such as 500ms, 1m30s or 14d");
        let mut rest = text.trim();
        let mut millis = 0.0;
        loop {
            let (number, tail) = split_number(rest).ok_or_else(invalid)?;
            let letters = tail.find(|letter: char| !letter.is_ascii_alphabetic());
            let (unit, tail) = tail.split_at(letters.unwrap_or(tail.len()));
            if unit.is_empty() && tail.is_empty() {
                return Err(format!("{text:?} has no unit: add ms, s, m, h or d"));
            }
            if unit == "M" {
                return Err(format!(
                    "{text:?} could mean minutes or months: write m for minutes, or count in days"
                ));
            }
            let (_, scale) = DURATION_UNITS
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(unit))
                .ok_or_else(invalid)?;
            millis += number * f64::from(*scale);
            rest = tail.trim_start();
            if rest.is_empty() {
                break;
            }
        }
        if millis > MAX_MILLIS {
            return Err(format!("{text:?} is longer than the limit of 36500d"));
        }
        Ok(Duration(std::time::Duration::from_secs_f64(millis / 1e3)))
    }
}

/// The two largest units, as a person would say it: `13d23h`, `1s250ms`.
impl fmt::Display for Duration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut millis = self.0.as_millis();
        if millis == 0 {
            return write!(formatter, "{}ms", self.0.as_micros() as f64 / 1e3);
        }
        let total = millis;
        let units = DURATION_UNITS.map(|(name, scale)| (name, u128::from(scale)));
        for (name, scale) in units.into_iter().filter(|unit| unit.1 <= total).take(2) {
            if millis >= scale {
                write!(formatter, "{}{name}", millis / scale)?;
            }
            millis %= scale;
        }
        Ok(())
    }
}

/// A number of bytes: `4096`, `64Ki`, `10Mi`, `5MB`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size(pub(crate) usize);

written_as_text!(Size, "size", ["string", "integer"]);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Size, String> {
        let invalid = || format!("{text:?} is not a size such as 4096, 64Ki or 10Mi");
        let (number, unit) = split_number(text.trim()).ok_or_else(invalid)?;
        let unit = unit.to_ascii_lowercase();
        let scale: u32 = match unit.strip_suffix('b').unwrap_or(&unit) {
            "" => 1,
            "k" => 1_000,
            "m" => 1_000_000,
            "g" => 1_000_000_000,
            "ki" => 1 << 10,
            "mi" => 1 << 20,
            "gi" => 1 << 30,
            _ => return Err(invalid()),
        };
        Ok(Size((number * f64::from(scale)) as usize))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let whole = |(_, shift): &(&str, u32)| self.0 > 0 && self.0.trailing_zeros() >= *shift;
        let units = [("GiB", 30), ("MiB", 20), ("KiB", 10)];
        let (unit, shift) = units.into_iter().find(whole).unwrap_or(("bytes", 0));
        write!(formatter, "{} {unit}", self.0 >> shift)
    }
}

/// An RFC 3339 time, or a date, which stands for its start in UTC.
pub(crate) fn parse_time(text: &str) -> Result<jiff::Timestamp, String> {
    let of_date = || {
        let date = jiff::civil::Date::strptime("%Y-%m-%d", text).ok()?;
        Some(date.to_zoned(jiff::tz::TimeZone::UTC).ok()?.timestamp())
    };
    (text.parse().ok().or_else(of_date)).ok_or_else(|| {
        format!("{text:?} is neither a date nor a time such as 2030-01-31T18:00:00Z")
    })
}

fn split_number(text: &str) -> Option<(f64, &str)> {
    let end = text.find(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let (number, rest) = text.split_at(end.unwrap_or(text.len()));
    Some((number.parse().ok()?, rest.trim_start()))
}

/// A count, or a percentage such as `80%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Share {
    Count(usize),
    Percent(f64),
}

written_as_text!(Share, "share", ["string", "integer"]);

impl Share {
    /// Whether `part` out of `whole` reaches it.
    pub(crate) fn is_met(self, part: usize, whole: usize) -> bool {
        match self {
            Share::Count(count) => part >= count,
            Share::Percent(percent) => part as f64 * 100.0 >= percent * whole as f64,
        }
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Share, String> {
        let share = match text.trim().strip_suffix('%') {
            Some(number) => (number.trim().parse().ok())
                .filter(|percent| (0.0..=100.0).contains(percent))
                .map(Share::Percent),
            None => text.trim().parse().ok().map(Share::Count),
        };
        share.ok_or_else(|| format!("{text:?} is neither a count nor a percentage such as 80%"))
    }
}

impl fmt::Display for Share {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Share::Count(count) => write!(formatter, "{count}"),
            Share::Percent(percent) => write!(formatter, "{percent}%"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_and_said_again() {
        for (written, said) in [
            ("500ms", "500ms"),
            ("90s", "1m30s"),
            ("1m 30S", "1m30s"),
            ("1.5h", "1h30m"),
            ("14d", "14d"),
            ("1d5m", "1d"),
            ("0s", "0ms"),
        ] {
            assert_eq!(written.parse::<Duration>().unwrap().to_string(), said);
        }
    }

    #[test]
    fn bad_durations_name_the_cause() {
        for (written, cause) in [
            ("30", "has no unit"),
            ("1m30", "has no unit"),
            ("3M", "minutes or months"),
            ("-1s", "is not a duration"),
            ("", "is not a duration"),
            ("99999999999999999999d", "limit"),
        ] {
            let message = written.parse::<Duration>().unwrap_err();
            assert!(message.contains(cause), "{written}: {message}");
        }
    }

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        for (written, bytes) in [("4096", 4096), ("10Mi", 10 << 20), ("5MB", 5_000_000)] {
            assert_eq!(written.parse(), Ok(Size(bytes)));
        }
    }
}
