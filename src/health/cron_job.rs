//! A CronJob, whose status tells only when it last started a Job and when one last succeeded.

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::State::{Degraded, Healthy, Suspended};
use super::{Health, is_blank, text};
use crate::spec::{Schedule, Zone};
use crate::value::Value;

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const DAY: SignedDuration = SignedDuration::from_hours(24);

pub(super) fn read(object: &Value, now: Timestamp) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    let time = |value: &Value| text(value).parse::<Timestamp>().ok();
    let (scheduled, succeeded) = (
        time(&status["lastScheduleTime"]),
        time(&status["lastSuccessfulTime"]),
    );
    let created = time(&object["metadata"]["creationTimestamp"]);
    let is_running = !is_blank(&status["active"]);
    let cron = CronSchedule::of(spec);
    // Whether the next two runs after `last` are overdue in every time zone that may apply.
    let has_missed = |last: Option<Timestamp>, is_late: &dyn Fn(Timestamp, Timestamp) -> bool| {
        let both = cron.as_ref().zip(last.or(created));
        both.is_some_and(|(cron, last)| {
            (cron.next_two(last)).all(|it| it.is_some_and(|(one, two)| is_late(one, two)))
        })
    };
    let is_past = |time: Timestamp, grace, at: Timestamp| time.duration_until(at) > grace;
    // A run that took long may have kept the next from starting.
    let is_unscheduled = || {
        has_missed(scheduled.max(succeeded), &|first, second| {
            is_past(second, HOUR, now) || is_past(first, DAY, now)
        })
    };
    let is_unsuccessful = || {
        has_missed(succeeded, &|_, second| {
            is_past(second, DAY, now) || scheduled.is_some_and(|at| is_past(second, HOUR, at))
        })
    };
    let since = |last: Option<Timestamp>| last.map_or("it was made".into(), |at| at.to_string());
    match scheduled {
        Some(at) if succeeded < scheduled && !is_running => {
            Degraded.because(format!("its run of {at} did not succeed"))
        }
        _ if spec["suspend"].as_bool() == Some(true) => Suspended.because("spec.suspend is set"),
        _ if is_running && is_unsuccessful() => {
            Degraded.because(format!("no run has succeeded since {}", since(succeeded)))
        }
        _ if !is_running && is_unscheduled() => {
            Degraded.because(format!("no run has started since {}", since(scheduled)))
        }
        _ => Healthy.because("it is scheduled"),
    }
}

struct CronSchedule {
    schedule: Schedule,
    /// `None` means the controller's own time zone, which no object states.
    zone: Option<TimeZone>,
}

impl CronSchedule {
    fn of(spec: &Value) -> Option<CronSchedule> {
        let written = text(&spec["schedule"]).trim().replace('?', "*");
        let zoned = written.trim_start_matches("CRON_").strip_prefix("TZ=");
        let (zone, schedule) = zoned.and_then(|rest| rest.split_once(' ')).unzip();
        let zone = zone.or(spec["timeZone"].as_str()).map(str::parse::<Zone>);
        Some(CronSchedule {
            schedule: schedule.unwrap_or(&written).trim().parse().ok()?,
            zone: zone.transpose().ok()?.map(|zone| zone.0),
        })
    }

    /// Returns the next two runs in the schedule's zone or, if that is not known, at each offset
    /// from UTC.
    fn next_two(&self, after: Timestamp) -> impl Iterator<Item = Option<(Timestamp, Timestamp)>> {
        let offsets = (-12..=14).filter(|_| self.zone.is_none());
        let zones = offsets.map(|hours| TimeZone::fixed(Offset::constant(hours)));
        zones.chain(self.zone.clone()).map(move |zone| {
            let first = self.next(after, &zone)?;
            Some((first, self.next(first, &zone)?))
        })
    }

    fn next(&self, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
        match &self.schedule {
            Schedule::Every(interval) => after.checked_add(interval.0).ok(),
            Schedule::Crontab(times) => times.next_after(after, zone),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::yaml;

    /// Each line has the schedule, when a run last started and last succeeded, the active Jobs, and
    /// the message. Times are in January, and it is noon on Thursday the 31st.
    const CASES: &str = "\
        */5 * * * *              | 31T11:55 | 31T11:56 |     | it is scheduled
        */5 * * * *              | 31T11:55 | 31T11:51 | job | it is scheduled
        */5 * * * *              | 31T11:55 | 01T00:00 | job | no run has succeeded
        */5 * * * *              | 31T08:00 | 31T07:56 | job | it is scheduled
        */5 * * * *              | 31T08:00 | 31T11:58 |     | it is scheduled
        */5 * * * *              | 20T08:00 | 20T07:56 | job | no run has succeeded
        */5 * * * *              | 01T00:00 | 01T00:01 |     | no run has started
        0 2 * * *                | 31T00:00 | 31T00:01 |     | it is scheduled
        0 2 * * *                | 28T02:00 | 28T02:01 |     | no run has started
        0 9-17 * * *             | 31T08:00 | 31T08:01 |     | it is scheduled
        TZ=UTC 0 9-17 * * *      | 30T17:00 | 30T17:01 |     | no run has started
        0 2 15 * *               | 14T17:00 | 14T17:01 |     | it is scheduled
        CRON_TZ=Japan 0 2 ? * *  | 27T17:00 | 27T17:01 |     | no run has started
        @every 1h                | 31T06:00 | 31T06:01 |     | no run has started
        @monthly                 | 01T00:00 | 01T03:00 |     | it is scheduled
        junk                     | 01T00:00 | 01T03:00 |     | it is scheduled";

    #[test]
    fn a_cron_job_is_degraded_once_it_has_surely_missed_its_runs() {
        for line in CASES.lines() {
            let cells = Vec::from_iter(line.split('|').map(str::trim));
            let [schedule, started, succeeded, active, expected] = cells[..] else {
                panic!("{line}");
            };
            let object = yaml::parse(&format!(
                "{{spec: {{schedule: '{schedule}'}}, status: {{lastScheduleTime: '2030-01-{started}Z', \
                 lastSuccessfulTime: '2030-01-{succeeded}Z', active: [{active}]}}}}"
            ));
            let health = read(&object.unwrap(), "2030-01-31T12:00Z".parse().unwrap());
            assert!(health.message.starts_with(expected), "{line}: {health:?}");
            assert_eq!(health.state == Healthy, expected == "it is scheduled");
        }
    }
}
