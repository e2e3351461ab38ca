//! The `heartbeat` check: a job reports in, and silence is a failure.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::{Action, Context, Family, Literal, Policy, Role, result_fields, unusable};
use crate::heartbeat::{Record, Token};
use crate::results::{Failure, Field, Findings, Reason, Type};
use crate::spec::Duration;
use crate::value::Value;

/// Waits for a job to report to `POST /api/v1/heartbeats/NAMESPACE/CANARY/STEP`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Heartbeat {
    /// The longest time from one report to the next. Allow for the job's own duration.
    within: Duration,
    /// The bearer token that a report must have. As a template it can read only params.
    token: String,
}

result_fields! {
    []
    REPORTED_AT = Field::new("reportedAt", Type::Text).public().reported();
    AGE = Field::new("age", Type::Number).public();
    MESSAGE = Field::new("message", Type::Text).reported();
}

impl Action for Heartbeat {
    const NAME: &str = "heartbeat";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = false;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("token", Role::ReportToken)];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("token", Token::new);
        // The schema has already reported text that is not a duration.
        fields.parse("within", |text| text.parse().map_or(Ok(()), check_within));
    }

    fn target(_: &Value, _: &str) -> Option<String> {
        None
    }

    fn policy(&self) -> Policy {
        Policy::default()
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        Token::new(&self.token).map_err(unusable)?;
        let unknown = |why: &str| {
            let message = format!("the last report is not known: {why}");
            Failure::new(Reason::Unavailable, message)
        };
        let reports = context
            .reports
            .ok_or_else(|| unknown("this is no daemon"))?;
        let record = context.deadline.limit_early(reports.record(context.step));
        let record = record
            .await
            .ok_or_else(|| unknown(&reports.wait_reason()))?;

        let now = Timestamp::now();
        if let Some(last) = &record.last {
            found.set(REPORTED_AT, last.at);
            found.set(AGE, silence(&record, now).as_secs_f64());
            found.set(MESSAGE, last.message.as_str());
        }
        reports.expire_in(time_left(&record, self.within, now)?, now);
        if record.last.is_none() {
            let due = record.loaded_at.checked_add(self.within.0);
            let due = due.unwrap_or(Timestamp::MAX);
            found.note = Some(format!("no report yet; the first is due by {due:.0}"));
            found.is_pending = true;
        }
        Ok(())
    }
}

fn check_within(within: Duration) -> Result<(), String> {
    match within < Duration::seconds(1) {
        true => Err(format!("within is {within}, and the least is 1s")),
        false => Ok(()),
    }
}

/// Returns the time until the next report is overdue. The messages give no age, since they would
/// then change at every run.
fn time_left(
    record: &Record,
    within: Duration,
    now: Timestamp,
) -> Result<std::time::Duration, Failure> {
    let (since, left) = (
        record.silent_since(),
        within.0.saturating_sub(silence(record, now)),
    );
    let missing = |what| {
        let message = format!("no report since {what}, expected one within {within}");
        Err(Failure::new(Reason::Missing, message))
    };
    match &record.last {
        Some(last) if !last.ok => {
            let message = format!("the job reported a failure at {since:.0}");
            let failure = Failure::new(Reason::Unhealthy, message);
            Err(match last.message.as_str() {
                "" => failure,
                said => failure.quoting(format!(": {said}")),
            })
        }
        _ if !left.is_zero() => Ok(left),
        Some(_) => missing(format!("{since:.0}")),
        None => missing(format!("the step was first loaded at {since:.0}")),
    }
}

fn silence(record: &Record, now: Timestamp) -> std::time::Duration {
    let silence = now.duration_since(record.silent_since());
    silence.try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heartbeat::Report;

    #[test]
    fn a_good_report_holds_until_within_has_passed() {
        let at = |second| Timestamp::from_second(second).unwrap();
        for (last, now, expected) in [
            (None, 0, Ok(60)),
            (None, 59, Ok(1)),
            (None, 60, Err(Reason::Missing)),
            (Some((100, true)), 159, Ok(1)),
            (Some((100, true)), 160, Err(Reason::Missing)),
            (Some((100, false)), 100, Err(Reason::Unhealthy)),
            (Some((100, false)), 900, Err(Reason::Unhealthy)),
            // A report from the future gains no time.
            (Some((900, true)), 100, Ok(60)),
        ] {
            let record = Record {
                loaded_at: at(0),
                last: last.map(|(second, ok)| Report::new(at(second), ok, "")),
            };
            let left = time_left(&record, Duration::seconds(60), at(now));
            let left = left.map(|it| it.as_secs()).map_err(|it| it.reason);
            assert_eq!(left, expected, "{last:?} at {now}");
        }
    }
}
