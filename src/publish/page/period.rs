//! The period that a reader chooses with `from` and `to`.

use jiff::Timestamp;
use jiff::civil::Date;

use super::query::Query;
use crate::history::{DAY, Millis, Period};
use crate::spec::parse_time;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct ChosenPeriod {
    from: Millis,
    /// None means up to now.
    until: Option<Millis>,
}

impl ChosenPeriod {
    /// A date is a whole day in UTC, so the period includes the day of `to`. Without `from`, it is
    /// 30 days long.
    pub(super) fn parse(query: &Query) -> Result<Option<ChosenPeriod>, String> {
        let time = |text: &str| {
            // The `+` of an offset is seldom escaped, and then reads as a space.
            parse_time(&text.replace(' ', "+")).map(Timestamp::as_millisecond)
        };
        let end = |text: &str| match Date::strptime("%Y-%m-%d", text) {
            Ok(_) => time(text).map(|start| start + DAY),
            Err(_) => time(text),
        };
        let now = Timestamp::now().as_millisecond();
        let until = query.get("to").map(end).transpose()?;
        let from = query.get("from").map(time).transpose()?;
        match from.or(until.map(|until| until - 30 * DAY)) {
            Some(from) if from >= now => Err("the period must start in the past".into()),
            Some(from) if until.is_some_and(|until| until <= from) => {
                Err("the period must start before it ends".into())
            }
            from => Ok(from.map(|from| ChosenPeriod { from, until })),
        }
    }

    /// The future is cut off, so that it does not count as unknown.
    pub(super) fn up_to(self, now: Millis) -> Period {
        Period {
            from: self.from.min(now),
            until: self.until.map_or(now, |until| until.min(now)),
        }
    }
}
