//! When a Canary runs, and when it does not.

use std::str::FromStr;

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Crontab, Duration, written_as_text};
use crate::diagnostic::suggestion;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Schedule {
    Every(Duration),
    Crontab(Crontab),
}

written_as_text!(Schedule, "schedule", "string");

impl Default for Schedule {
    fn default() -> Schedule {
        Schedule::Every(Duration::seconds(60))
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Schedule, String> {
        let text = text.trim();
        let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        if word.eq_ignore_ascii_case("@every") {
            return interval(rest.trim()).map(Schedule::Every);
        }
        let bare = if word.eq_ignore_ascii_case("every") {
            rest
        } else {
            text
        };
        if bare.parse::<Duration>().is_ok() {
            return Err(format!(
                "{text:?} is not a schedule: write \"@every {bare}\""
            ));
        }
        text.parse().map(Schedule::Crontab)
    }
}

fn interval(text: &str) -> Result<Duration, String> {
    let interval: Duration = text.parse()?;
    if interval < Duration::seconds(1) {
        return Err(format!("@every takes 1s or more, not {text}"));
    }
    Ok(interval)
}

/// A time during which the Canary is suspended.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Maintenance {
    /// When it starts, as a crontab time in the Canary's `timeZone`.
    pub(crate) schedule: Crontab,
    /// How long it lasts.
    pub(crate) r#for: Duration,
}

/// An IANA time zone, such as `Europe/Berlin`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Zone(pub(crate) TimeZone);

written_as_text!(Zone, "time-zone", "string");

impl Default for Zone {
    fn default() -> Zone {
        Zone(TimeZone::UTC)
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Zone, String> {
        match TimeZone::get(text.trim()) {
            Ok(zone) if !zone.is_unknown() => Ok(Zone(zone)),
            _ => {
                let known: Vec<_> = jiff::tz::db().available().collect();
                let advice = suggestion(text, known.iter().map(|name| name.as_str()));
                Err(format!("{text:?} is not an IANA time zone name{advice}"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_in_any_letter_case() {
        let every = Schedule::Every(Duration::seconds(90));
        assert_eq!(" @Every  1m30s ".parse(), Ok(every));
        assert_eq!("@HOURLY".parse::<Schedule>(), "0 * * * *".parse());
        assert_eq!("europe/berlin".parse::<Zone>(), "Europe/Berlin".parse());
    }

    #[test]
    fn bad_schedules_name_the_cause() {
        for (written, cause) in [
            ("@every 500ms", "1s or more"),
            ("@every 30", "has no unit"),
            ("30s", "write \"@every 30s\""),
            ("every 5m", "write \"@every 5m\""),
            ("@hourley", "did you mean \"@hourly\"?"),
            ("* * * *", "has 4"),
            ("0 0 0 * * * 2030", "has 7"),
            ("60 * * * *", "the minute \"60\""),
            ("*/0 * * * *", "the minute \"*/0\""),
            ("0 0 * * 8", "the day of week \"8\""),
            ("0 0 * * fri-mon", "the day of week \"fri-mon\""),
            ("0 0 30 2 *", "never comes"),
        ] {
            let message = written.parse::<Schedule>().unwrap_err();
            assert!(message.contains(cause), "{written}: {message}");
        }
    }
}
