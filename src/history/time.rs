//! Times and periods in the store's unit.

use jiff::Timestamp;

/// Milliseconds since 1970.
pub(crate) type Millis = i64;

pub(crate) const HOUR: Millis = 3_600_000;
pub(crate) const DAY: Millis = 24 * HOUR;

/// The end time of a row that has not ended.
pub(super) const OPEN: Millis = Millis::MAX;

/// It includes `from` and excludes `until`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Period {
    pub(crate) from: Millis,
    pub(crate) until: Millis,
}

impl Period {
    pub(crate) fn ending_at(until: Timestamp, length: Millis) -> Period {
        let until = until.as_millisecond();
        Period {
            from: until - length,
            until,
        }
    }

    pub(crate) fn length(self) -> Millis {
        self.until.saturating_sub(self.from)
    }

    pub(crate) fn overlaps(self, other: Period) -> bool {
        self.from < other.until && other.from < self.until
    }
}

/// Rounds down to a multiple of `unit`, such as the start of an hour or of a UTC day.
pub(crate) fn round_down(time: Millis, unit: Millis) -> Millis {
    time - time.rem_euclid(unit)
}

/// A time outside the range of `Timestamp` is clamped to that range.
pub(crate) fn to_timestamp(time: Millis) -> Timestamp {
    let nearest = if time < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    };
    Timestamp::from_millisecond(time).unwrap_or(nearest)
}
