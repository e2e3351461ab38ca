//! One target's latency as charts: by hour for two days, and by day beyond.

use jiff::Timestamp;
use serde::Serialize;

use super::days::DAYS;
use crate::history::{
    DAY, Database, Error, HOUR, Latency, Millis, Period, Resolution, Source, round_down,
    to_timestamp,
};
use crate::spec::Key;

const HOURS: Millis = 48;
/// For a longer period, only the last days are drawn.
const MAX_DAYS: Millis = 400;

#[derive(Serialize)]
pub(super) struct Chart {
    is_hourly: bool,
    from: Timestamp,
    until: Timestamp,
    /// How many hours or days it has room for.
    slots: i64,
    /// These three are in seconds. `ceiling` is the top of the axis.
    ceiling: f64,
    mean: f64,
    longest: f64,
    points: Vec<Point>,
}

#[derive(Serialize)]
struct Point {
    slot: i64,
    start: Timestamp,
    checks: i64,
    mean: f64,
    longest: f64,
}

/// It blocks. Returns no chart for a target that has no latency.
pub(super) fn read(
    database: &Database,
    source: &Source,
    target: (&Key, &str, &str),
    now: Millis,
    chosen: Option<Period>,
) -> Result<Vec<Chart>, Error> {
    let chart = |resolution, period: Period| -> Result<Chart, Error> {
        let is_hourly = resolution == Resolution::Hour;
        let length = if is_hourly { HOUR } else { DAY };
        let from = round_down(period.from, length);
        let latencies = database.latency(source, target, period, resolution)?;
        let points = Vec::from_iter(latencies.into_iter().map(|it: Latency| Point {
            slot: (it.started_at - from) / length,
            start: to_timestamp(it.started_at),
            checks: it.checks,
            mean: it.mean.as_secs_f64(),
            longest: it.longest.as_secs_f64(),
        }));
        let checks: f64 = points.iter().map(|it| it.checks as f64).sum();
        let total: f64 = points.iter().map(|it| it.mean * it.checks as f64).sum();
        Ok(Chart {
            is_hourly,
            from: to_timestamp(from),
            until: to_timestamp(period.until),
            slots: (period.until - from - 1).max(0) / length + 1,
            ceiling: ceiling(points.iter().map(|it| it.mean).fold(0.0, f64::max)),
            mean: total / checks.max(1.0),
            longest: points.iter().map(|it| it.longest).fold(0.0, f64::max),
            points,
        })
    };
    let last = |count: Millis, length: Millis| Period {
        from: now - (count - 1) * length,
        until: now,
    };
    let days = chosen.map_or(last(DAYS as Millis, DAY), |chosen| Period {
        from: chosen.from.max(chosen.until - MAX_DAYS * DAY),
        ..chosen
    });
    let mut charts = vec![
        chart(Resolution::Hour, last(HOURS, HOUR))?,
        chart(Resolution::Day, days)?,
    ];
    if charts.iter().all(|chart| chart.points.is_empty()) {
        charts.clear();
    }
    Ok(charts)
}

/// Rounds up to a round number whose half is round too.
fn ceiling(seconds: f64) -> f64 {
    let power = 10_f64.powf(seconds.max(0.001).log10().floor());
    let steps = [1.0, 1.2, 1.6, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0].map(|step| step * power);
    let enough = steps.into_iter().find(|step| *step >= seconds);
    enough.unwrap_or(10.0 * power)
}
