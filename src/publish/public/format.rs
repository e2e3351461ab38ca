//! Formats states, times and percentages for the public pages.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::condition::Condition;
use super::summary::Day;

pub(super) fn name(condition: Condition) -> &'static str {
    match condition {
        Condition::Operational => "Operational",
        Condition::Paused => "Checks paused",
        Condition::Unknown => "Unknown",
        Condition::Degraded => "Degraded",
        Condition::PartialOutage => "Partial outage",
        Condition::Outage => "Outage",
    }
}

pub(super) fn in_utc(time: Timestamp) -> DateTime {
    Offset::UTC.to_datetime(time)
}

pub(super) fn time(time: Timestamp) -> String {
    in_utc(time).strftime("%b %-d, %Y, %H:%M UTC").to_string()
}

/// The end's date is omitted if it is the same as the start's.
pub(super) fn period(from: Timestamp, until: Timestamp) -> String {
    let (start, end) = (in_utc(from), in_utc(until));
    match start.date() == end.date() {
        true => format!(
            "{}–{}",
            start.strftime("%b %-d, %Y, %H:%M"),
            end.strftime("%H:%M UTC")
        ),
        false => format!("{} to {}", time(from), time(until)),
    }
}

pub(super) fn length(seconds: i64) -> String {
    let (minutes, hours) = (seconds / 60, seconds / 3600);
    let two = |large, unit, small, lesser| match small {
        0 => format!("{large} {unit}"),
        _ => format!("{large} {unit} {small} {lesser}"),
    };
    match seconds {
        ..60 => format!("{} s", seconds.max(1)),
        60..3600 => format!("{minutes} min"),
        3600..86_400 => two(hours, "h", minutes % 60, "min"),
        _ => two(hours / 24, "d", hours % 24, "h"),
    }
}

/// Rounds down, so that only the whole reads 100%.
pub(super) fn percent(share: f64, decimals: usize) -> String {
    let scale = 10_f64.powi(decimals as i32);
    // The slack keeps 0.29 from becoming 28%.
    let steps = (share * 100.0 * scale + 1e-9)
        .floor()
        .min(100.0 * scale - 1.0);
    match () {
        () if share >= 1.0 => "100%".into(),
        () if share > 0.0 && steps == 0.0 => format!("under {:.decimals$}%", 1.0 / scale),
        () => format!("{:.decimals$}%", steps / scale),
    }
}

/// The tooltip of a day's bar.
pub(super) fn day(day: &Day) -> String {
    use Condition::{Degraded, Operational, Outage, PartialOutage, Paused, Unknown};
    let all = [
        Outage,
        PartialOutage,
        Degraded,
        Operational,
        Paused,
        Unknown,
    ];
    let seen = Vec::from_iter(all.into_iter().filter(|it| day.times.time_in(*it) > 0));
    let part = |it: &Condition| format!("{} {}", name(*it), length(day.times.time_in(*it) / 1000));
    let what = match seen[..] {
        [] | [Unknown] => "No data".into(),
        [only] => name(only).into(),
        _ => Vec::from_iter(seen.iter().map(part)).join(", "),
    };
    format!("{} (UTC): {what}", day.date.strftime("%b %-d"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_never_rounded_up() {
        assert_eq!(percent(1.0, 2), "100%");
        assert_eq!(percent(1.0 - 1e-15, 2), "99.99%");
        assert_eq!(percent(0.29, 0), "29%");
        assert_eq!(percent(0.0001, 0), "under 1%");
        assert_eq!(percent(0.0, 2), "0.00%");
    }

    #[test]
    fn a_length_has_two_units_at_most() {
        let lengths = [0, 61, 3600, 3720, 90_000].map(length);
        assert_eq!(lengths, ["1 s", "1 min", "1 h", "1 h 2 min", "1 d 1 h"]);
    }
}
