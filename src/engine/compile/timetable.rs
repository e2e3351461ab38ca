//! When a Canary runs, and when it is in maintenance. It reads no clock: the time is an argument.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::results::text;
use crate::spec::{self, Crontab, Key, Schedule};

pub(in crate::engine) struct Timetable {
    schedule: Schedule,
    zone: TimeZone,
    maintenance: Vec<(Crontab, Duration)>,
    /// From 0 to 1, fixed by the Canary's name, so that load is spread and a restart moves nothing.
    pub(in crate::engine) offset: f64,
}

impl Timetable {
    pub(in crate::engine) fn new(key: &Key, spec: &spec::Canary) -> Timetable {
        let hash = text::sha256(key.to_string().as_bytes());
        let number = u32::from_str_radix(&hash[..8], 16).unwrap_or_default();
        Timetable {
            schedule: spec.schedule.clone(),
            zone: spec.time_zone.0.clone(),
            maintenance: (spec.maintenance.iter())
                .map(|window| (window.schedule.clone(), window.r#for.0))
                .collect(),
            offset: f64::from(number) / (f64::from(u32::MAX) + 1.0),
        }
    }

    pub(in crate::engine) fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        match &self.schedule {
            Schedule::Crontab(crontab) => crontab.next_after(time, &self.zone),
            Schedule::Every(interval) => {
                let period = i64::try_from(interval.0.as_millis()).ok()?;
                let phase = (period as f64 * self.offset) as i64;
                let now = time.as_millisecond();
                let into_period = (now - phase).checked_rem_euclid(period)?;
                Timestamp::from_millisecond(now - into_period + period).ok()
            }
        }
    }

    /// The ticks after `from`, up to and including `to`.
    pub(in crate::engine) fn ticks_between(&self, from: Timestamp, to: Timestamp) -> u64 {
        // A machine may sleep through months of ticks, and the count need not be exact then.
        const MAX_COUNTED: usize = 10_000;
        let ticks = std::iter::successors(self.next_after(from), |tick| self.next_after(*tick));
        let counted = ticks.take(MAX_COUNTED).take_while(|tick| *tick <= to);
        counted.count() as u64
    }

    /// The gap between the next two ticks.
    pub(in crate::engine) fn interval(&self, now: Timestamp) -> Option<Duration> {
        let next = self.next_after(now)?;
        Some(self.next_after(next)?.duration_since(next).unsigned_abs())
    }

    /// The end of a maintenance window that `now` falls in. Another may follow at once.
    pub(in crate::engine) fn maintenance_end(&self, now: Timestamp) -> Option<Timestamp> {
        let end = |(crontab, length): &(Crontab, Duration)| {
            let length = SignedDuration::try_from(*length).ok()?;
            let start = crontab.next_after(now.checked_sub(length).ok()?, &self.zone)?;
            start.checked_add(length).ok().filter(|_| start <= now)
        };
        self.maintenance.iter().filter_map(end).max()
    }

    pub(in crate::engine) fn next_maintenance(&self, now: Timestamp) -> Option<Timestamp> {
        let starts = self.maintenance.iter();
        starts
            .filter_map(|(crontab, _)| crontab.next_after(now, &self.zone))
            .min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{from_value, yaml};

    fn timetable(name: &str, fields: &str) -> Timetable {
        let spec = yaml::parse(&format!("{{steps: [], {fields}}}")).unwrap();
        Timetable::new(&Key::new("default", name), &from_value(&spec).unwrap())
    }

    fn at(time: &str) -> Timestamp {
        format!("2026-03-01T{time}Z").parse().unwrap()
    }

    #[test]
    fn ticks_are_a_period_apart_wherever_the_count_begins() {
        let every = timetable("web", "schedule: '@every 1m'");
        let first = every.next_after(at("10:00:00")).unwrap();
        let second = every.next_after(first).unwrap();
        assert_eq!(second.duration_since(first).as_millis(), 60_000);
        assert_eq!(
            every.next_after(first + Duration::from_secs(7)),
            Some(second)
        );
        assert_eq!(every.ticks_between(at("10:00:00"), at("11:00:00")), 60);
    }

    #[test]
    fn maintenance_holds_from_its_start_until_its_end() {
        let nightly = timetable("web", "maintenance: [{schedule: '0 2 * * *', for: 30m}]");
        assert_eq!(nightly.maintenance_end(at("01:59:59")), None);
        assert_eq!(
            nightly.maintenance_end(at("02:00:00")),
            Some(at("02:30:00"))
        );
        assert_eq!(
            nightly.maintenance_end(at("02:29:59")),
            Some(at("02:30:00"))
        );
        assert_eq!(nightly.maintenance_end(at("02:30:00")), None);
    }
}
