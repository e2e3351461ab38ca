//! Crontab times, as crontab(5) means them.
//!
//! The `cron` crate wants seconds, counts weekdays from 1, needs both day fields to match, and
//! loses or repeats a time when clocks change. So it is given other fields, and only wall-clock
//! times; the zone is applied here.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Arc;

use cron::TimeUnitSpec;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::written_as_text;
use crate::diagnostic::suggestion;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Crontab {
    /// There are two when both day fields are restricted, because either one may match.
    alternatives: Arc<[cron::Schedule]>,
    /// A schedule that runs every hour follows elapsed time, so that a repeated hour is still
    /// checked.
    every_hour: bool,
}

written_as_text!(Crontab, "crontab", "string");

const SECOND: SignedDuration = SignedDuration::from_secs(1);

const NICKNAMES: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

/// The fields before the day of week, and what each takes.
const FIELDS: [(&str, &str); 5] = [
    ("second", "0-59"),
    ("minute", "0-59"),
    ("hour", "0-23"),
    ("day of month", "1-31"),
    ("month", "1-12 or JAN-DEC"),
];

const WEEKDAYS: [&str; 7] = [
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
];

impl Crontab {
    /// Returns the first time after `after`. A time that a clock change skips runs at the moment of
    /// the change. A time that it repeats runs only the first time.
    pub(crate) fn next_after(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        let mut from = after;
        loop {
            let offset = zone.to_offset(from.checked_add(SECOND).ok()?);
            let next = self.next_at_offset(from, offset)?;
            let change = zone.following(from.checked_add(SECOND).ok()?).next();
            from = match change.filter(|change| change.timestamp() <= next) {
                Some(change) => change.timestamp().checked_sub(SECOND).ok()?,
                None => next,
            };
            if !self.every_hour
                && let Some(change) = self.skipped_between(after, from, zone)
            {
                return Some(change);
            }
            if from == next && (self.every_hour || !is_repeat(next, zone)) {
                return Some(next);
            }
        }
    }

    /// The first change of the clocks in `after < time <= until` that jumps over one of the times.
    fn skipped_between(
        &self,
        after: Timestamp,
        until: Timestamp,
        zone: &TimeZone,
    ) -> Option<Timestamp> {
        let changes = zone.following(after).map(|change| change.timestamp());
        changes
            .take_while(|change| *change <= until)
            .find(|change| {
                let before = change.checked_sub(SECOND).unwrap_or(*change);
                let (old, new) = (zone.to_offset(before), zone.to_offset(*change));
                let missed = self.next_at_offset(before, old);
                missed.is_some_and(|time| time.duration_since(*change) < new.duration_since(old))
            })
    }

    /// Returns the next time, assuming that the offset from UTC does not change.
    fn next_at_offset(&self, after: Timestamp, offset: Offset) -> Option<Timestamp> {
        let shift = i64::from(offset.seconds());
        let wall_clock = chrono::DateTime::from_timestamp(after.as_second() + shift, 0)?;
        let times = self.alternatives.iter();
        let next = times.filter_map(|times| times.after(&wall_clock).next());
        Timestamp::from_second(next.min()?.timestamp() - shift).ok()
    }
}

/// Whether the clocks have shown this time before.
fn is_repeat(time: Timestamp, zone: &TimeZone) -> bool {
    let first = zone
        .to_ambiguous_timestamp(zone.to_datetime(time))
        .earlier();
    first.is_ok_and(|first| first < time)
}

impl FromStr for Crontab {
    type Err = String;

    fn from_str(text: &str) -> Result<Crontab, String> {
        let mut fields: Vec<_> = expand_nickname(text.trim())?.split_whitespace().collect();
        if fields.len() == 5 {
            fields.insert(0, "0");
        }
        let [second, minute, hour, day, month, weekday] = fields[..] else {
            return Err(format!(
                "a crontab time has 5 fields, or 6 with seconds first, and {text:?} has {}",
                fields.len()
            ));
        };
        check_fields(&fields)?;
        let weekdays = renumber_weekdays(weekday)
            .ok_or_else(|| bad_field("day of week", weekday, "0-7 or SUN-SAT"))?;
        let is_open = |field: &str| field.starts_with(['*', '?']);
        let days = if is_open(day) || is_open(weekday) {
            vec![(day, &*weekdays)]
        } else {
            vec![(day, "*"), ("*", &*weekdays)]
        };
        let alternatives: Arc<[cron::Schedule]> = (days.into_iter())
            .map(|(day, weekdays)| [second, minute, hour, day, month, weekdays].join(" "))
            .map(|fields| fields.parse())
            .collect::<Result<_, _>>()
            .map_err(|_| format!("{text:?} is not a crontab time"))?;
        let crontab = Crontab {
            every_hour: alternatives.iter().all(|times| times.hours().count() == 24),
            alternatives,
        };
        match crontab.next_at_offset(Timestamp::UNIX_EPOCH, Offset::UTC) {
            Some(_) => Ok(crontab),
            None => Err(format!("{text:?} never comes: the month has no such day")),
        }
    }
}

fn expand_nickname(text: &str) -> Result<&str, String> {
    let lower = text.to_ascii_lowercase();
    match NICKNAMES.iter().find(|(name, _)| *name == lower) {
        Some((_, fields)) => Ok(fields),
        None if lower.starts_with("@every ") => {
            Err("@every has no fixed start: write a crontab time such as \"0 2 * * *\"".into())
        }
        None if lower.starts_with("tz=") || lower.starts_with("cron_tz=") => {
            Err("a schedule holds no time zone: name it in timeZone".into())
        }
        None if lower.starts_with('@') => {
            let word = lower.split_whitespace().next().unwrap_or_default();
            let known = NICKNAMES.iter().map(|(name, _)| *name).chain(["@every"]);
            let advice = suggestion(word, known.filter(|name| *name != word));
            Err(format!("unknown schedule {text:?}{advice}"))
        }
        None => Ok(text),
    }
}

/// Tries each field alone, to name the one that is wrong.
fn check_fields(fields: &[&str]) -> Result<(), String> {
    for (index, (field, (name, range))) in fields.iter().zip(FIELDS).enumerate() {
        let mut alone = ["*"; 6];
        alone[index] = field;
        if alone.join(" ").parse::<cron::Schedule>().is_err() {
            return Err(bad_field(name, field, range));
        }
    }
    Ok(())
}

fn bad_field(name: &str, field: &str, range: &str) -> String {
    format!("the {name} {field:?} is not valid: it takes {range}, with * , - and /")
}

/// Converts a weekday field in which Sunday is 0 or 7 to a list in which Sunday is 1.
fn renumber_weekdays(field: &str) -> Option<String> {
    let mut days = BTreeSet::new();
    for part in field.split(',') {
        let (range, step) = match part.split_once('/') {
            Some((range, step)) => (range, Some(step.parse().ok().filter(|step| *step > 0)?)),
            None => (part, None),
        };
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (weekday(first)?, weekday(last)?),
            None if matches!(range, "*" | "?") => (0, 6),
            None => (weekday(range)?, step.map_or(weekday(range)?, |_| 7)),
        };
        let last = if last == 0 && first > 0 { 7 } else { last };
        if first > last {
            return None;
        }
        let numbers = (first..=last).step_by(step.unwrap_or(1));
        days.extend(numbers.map(|day| (day % 7 + 1).to_string()));
    }
    Some(Vec::from_iter(days).join(","))
}

fn weekday(word: &str) -> Option<usize> {
    let word = word.to_ascii_lowercase();
    let named = |name: &&str| word.len() >= 3 && name.starts_with(&word);
    let number = word.parse().ok().filter(|day| *day <= 7);
    number.or_else(|| WEEKDAYS.iter().position(named))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(crontab: &str, zone: &str, after: &str, expected: &[&str]) {
        let (crontab, zone) = (crontab.parse::<Crontab>(), TimeZone::get(zone).unwrap());
        let mut time = after.parse().unwrap();
        for expected in expected {
            time = crontab.as_ref().unwrap().next_after(time, &zone).unwrap();
            assert_eq!(time, expected.parse::<Timestamp>().unwrap());
        }
    }

    #[test]
    fn a_skipped_time_runs_once_when_the_clocks_change() {
        let times = ["2026-03-29T03:00+02", "2026-03-30T02:15+02"];
        for after in ["2026-03-28T12:00+01", "2026-03-29T01:59:59.5+01"] {
            check("15,45 2 * * *", "Europe/Berlin", after, &times);
        }
    }

    #[test]
    fn a_repeated_time_runs_once() {
        let times = ["2026-10-25T02:30+02", "2026-10-26T02:30+01"];
        check("30 2 * * *", "Europe/Berlin", "2026-10-25T00:00Z", &times);
        let between = "2026-10-25T02:10+01";
        check("30 2 * * *", "Europe/Berlin", between, &times[1..]);
    }

    #[test]
    fn an_hourly_schedule_keeps_its_pace_through_both_changes() {
        let autumn = [
            "2026-10-25T00:30Z",
            "2026-10-25T01:30Z",
            "2026-10-25T02:30Z",
        ];
        check("30 * * * *", "Europe/Berlin", "2026-10-25T00:00Z", &autumn);
        let spring = ["2026-03-29T00:30Z", "2026-03-29T01:30Z"];
        check("30 * * * *", "Europe/Berlin", "2026-03-29T00:00Z", &spring);
    }

    #[test]
    fn day_fields_combine_as_in_crontab() {
        let (after, sunday) = ("2026-02-01T12:00Z", ["2026-02-08T00:00Z"]);
        for weekday in ["0", "7", "Sun", "sunday"] {
            check(&format!("0 0 * * {weekday}"), "UTC", after, &sunday);
        }
        let weekend = ["2026-02-07T00:00Z", "2026-02-08T00:00Z"];
        check("0 0 * * SAT-SUN", "UTC", after, &weekend);
        let either = ["2026-02-02T00:00Z", "2026-02-04T00:00Z"];
        check("0 0 4 * 1", "UTC", after, &either);
        check("0 0 */2 * 1", "UTC", after, &["2026-02-09T00:00Z"]);
        check("0 0 29 2 *", "UTC", after, &["2028-02-29T00:00Z"]);
    }

    fn random_field(random: &mut fastrand::Rng, low: u32, high: u32) -> String {
        let first = random.u32(low..high);
        let (last, step) = (random.u32(first + 1..=high), random.u32(1..=high / 2));
        match random.u8(..7) {
            0 => format!("{first}"),
            1 => format!("{first},{last}"),
            2 => format!("{first}-{last}"),
            3 => format!("{first}-{last}/{step}"),
            // croner, unlike crontab(5), takes `*/2` in a day field for a restriction.
            4 if high != 31 && high != 7 => format!("*/{step}"),
            _ => "*".into(),
        }
    }

    fn random_crontab(random: &mut fastrand::Rng) -> String {
        let ranges = [(0, 59), (0, 59), (0, 23), (1, 31), (1, 12), (0, 7)];
        let fields = ranges.map(|(low, high)| random_field(random, low, high));
        fields[random.usize(..2)..].join(" ")
    }

    #[test]
    fn agrees_with_croner() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..1500 {
            let text = random_crontab(&mut random);
            let theirs: croner::Cron = text.parse().unwrap();
            let east = random.i32(-24..=28) * 1800;
            let zone = TimeZone::fixed(Offset::from_seconds(east).unwrap());
            let their_zone = chrono::FixedOffset::east_opt(east).unwrap();
            let mut after = random.i64(1_700_000_000..2_000_000_000);
            for _ in 0..4 {
                let start = chrono::DateTime::from_timestamp(after, 0).unwrap();
                let expected =
                    theirs.find_next_occurrence(&start.with_timezone(&their_zone), false);
                let found = text.parse::<Crontab>().ok().and_then(|ours| {
                    ours.next_after(Timestamp::from_second(after).unwrap(), &zone)
                });
                let found = found.map(Timestamp::as_second);
                let expected = expected.ok().map(|time| time.timestamp());
                assert_eq!(found, expected, "{text} after {start} at {east}");
                after = found.unwrap_or(after);
            }
        }
    }

    #[test]
    fn a_daily_time_comes_once_on_each_day_of_a_year() {
        let mut random = fastrand::Rng::with_seed(9);
        for name in ["America/New_York", "Australia/Lord_Howe", "America/Havana"] {
            let zone = TimeZone::get(name).unwrap();
            for hour in 0..4 {
                let text = format!("{} {hour} * * *", random.u8(..60));
                let crontab: Crontab = text.parse().unwrap();
                let mut day = jiff::civil::date(2026, 1, 1);
                let mut time = zone.to_timestamp(day.at(12, 0, 0, 0)).unwrap();
                for _ in 0..365 {
                    time = crontab.next_after(time, &zone).unwrap();
                    day = day.tomorrow().unwrap();
                    assert_eq!(zone.to_datetime(time).date(), day, "{text} in {name}");
                }
            }
        }
    }
}
