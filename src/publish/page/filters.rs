//! Template filters that format numbers and times.

use std::sync::OnceLock;

use jiff::Timestamp;
use minijinja::{Environment, Error};

use crate::history::to_timestamp;
use crate::publish::availability::{percent, percent_with};
use crate::publish::html::parse_time;

/// The first runs end within about this many seconds of the start.
const FIRST_RUNS: i64 = 60;

static STARTED: OnceLock<Timestamp> = OnceLock::new();

pub(super) fn note_start() {
    STARTED.get_or_init(Timestamp::now);
}

pub(super) fn add_to(templates: &mut Environment) {
    templates.add_filter("grouped", grouped);
    templates.add_filter("counted", |count: u64, one: &str, many: &str| {
        format!("{} {}", grouped(count), if count == 1 { one } else { many })
    });
    templates.add_filter("latency", latency);
    templates.add_filter("span", |time: &str| Ok::<_, Error>(span(until(time)?)));
    templates.add_filter("lasting", lasting);
    templates.add_filter("duration", duration);
    templates.add_filter("duration_to", |start: &str, end: &str| {
        let length = parse_time(start)?.duration_until(parse_time(end)?);
        Ok::<_, Error>(duration(length.as_millis() as i64))
    });
    templates.add_filter("percent", percent);
    templates.add_filter("share", share);
    templates.add_test("before", |time: &str, other: Option<&str>| {
        Ok::<_, Error>(Some(parse_time(time)?) < other.map(parse_time).transpose()?)
    });
    templates.add_filter("day", |time: &str| Ok::<_, Error>(day(parse_time(time)?)));
    templates.add_filter("last_day", |end: &str| {
        Ok::<_, Error>(day(to_timestamp(parse_time(end)?.as_millisecond() - 1)))
    });
    templates.add_filter("days_left", |time: &str| {
        Ok::<_, Error>(until(time)?.div_euclid(86_400))
    });
    templates.add_filter("utc", |time: &str| {
        let time = parse_time(time)?;
        Ok::<_, Error>(format!("{}, {}", day(time), time.strftime("%H:%M:%S UTC")))
    });
}

fn until(time: &str) -> Result<i64, Error> {
    Ok(Timestamp::now().duration_until(parse_time(time)?).as_secs())
}

/// In UTC, with the year unless it is this one.
fn day(time: Timestamp) -> String {
    let year = |time: Timestamp| jiff::tz::Offset::UTC.to_datetime(time).year();
    match year(time) == year(Timestamp::now()) {
        true => time.strftime("%b %-d").to_string(),
        false => time.strftime("%b %-d, %Y").to_string(),
    }
}

/// How long a state has lasted. A state that the first runs found may be older than the daemon, so
/// its length is only a lower bound.
fn lasting(since: &str, is_lower_bound: Option<bool>) -> Result<String, Error> {
    let start = parse_time(since)?;
    let age = STARTED.get().map(|it| it.duration_until(start));
    let is_first = age.is_some_and(|age| !age.is_negative() && age.as_secs() < FIRST_RUNS);
    let length = span(until(since)?);
    Ok(match is_first || is_lower_bound == Some(true) {
        true => format!("at least {length}"),
        false => length,
    })
}

/// Formats the known share of a period. It rounds down, so only the whole period reads 100%.
fn share(share: f64) -> String {
    percent_with(share, 1)
}

/// Unlike an age, the length of an outage is given to the second for its first hour.
fn duration(millis: i64) -> String {
    match millis / 1000 {
        0 => "<1s".into(),
        seconds @ 60..3600 if seconds % 60 > 0 => format!("{} {}s", span(seconds), seconds % 60),
        seconds => span(seconds),
    }
}

fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

fn latency(seconds: f64) -> String {
    match seconds {
        ..0.00995 => format!("{:.1} ms", seconds * 1e3),
        ..0.9995 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}

/// Formats a number of seconds, ignoring its sign.
fn span(seconds: i64) -> String {
    let seconds = seconds.unsigned_abs();
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match (days, hours, minutes) {
        (0, 0, 0) => format!("{seconds}s"),
        (0, 0, _) => format!("{minutes}m"),
        (0, _, _) => format!("{hours}h {}m", minutes % 60),
        _ => format!("{days}d {}h", hours % 24),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_change_their_unit_at_the_boundary() {
        assert_eq!(
            [999, 1000, 1_002_003].map(grouped),
            ["999", "1,000", "1,002,003"]
        );
        assert_eq!(
            [0.00042, 0.00999, 0.9994, 0.9996].map(latency),
            ["0.4 ms", "10 ms", "999 ms", "1.0 s"]
        );
        assert_eq!(
            [-59, 60, 3660, 90_000].map(span),
            ["59s", "1m", "1h 1m", "1d 1h"]
        );
        assert_eq!(
            [999, 90_000, 120_000, 3_661_000].map(duration),
            ["<1s", "1m 30s", "2m", "1h 1m"]
        );
        assert_eq!(
            [0.0, 0.0004, 0.5, 0.99999, 1.0].map(share),
            ["0%", "<0.1%", "50%", "99.9%", "100%"]
        );
    }
}
