//! Numbers and times as people read them.

use jiff::Timestamp;
use minijinja::{Environment, Error, ErrorKind};

pub(super) fn add_to(templates: &mut Environment) {
    templates.add_filter("grouped", grouped);
    templates.add_filter("counted", |count: u64, one: &str, many: &str| {
        format!("{} {}", grouped(count), if count == 1 { one } else { many })
    });
    templates.add_filter("latency", latency);
    templates.add_filter("span", |time: &str| Ok::<_, Error>(span(until(time)?)));
    templates.add_filter("span_to", |start: &str, end: &str| {
        Ok::<_, Error>(span(parse(start)?.duration_until(parse(end)?).as_secs()))
    });
    templates.add_filter("days_left", |time: &str| {
        Ok::<_, Error>(until(time)?.div_euclid(86_400))
    });
    templates.add_filter("utc", |time: &str| {
        Ok::<_, Error>(parse(time)?.strftime("%b %-d, %H:%M:%S UTC").to_string())
    });
}

fn parse(time: &str) -> Result<Timestamp, Error> {
    (time.parse()).map_err(|_| Error::new(ErrorKind::InvalidOperation, "not a time"))
}

fn until(time: &str) -> Result<i64, Error> {
    Ok(Timestamp::now().duration_until(parse(time)?).as_secs())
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

/// Whichever way it points.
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
    }
}
