//! How long a target takes to pass when its server is not busy.

use std::time::Duration;

/// In milliseconds, since there is one for each target.
#[derive(Clone, Copy, Default)]
pub(crate) enum UsualDuration {
    #[default]
    Unknown,
    /// A single pass may have waited in a queue. If that became usual, later runs would build the
    /// same queue again.
    OnePass(u16),
    Known(u16),
}

impl UsualDuration {
    pub(crate) fn get(self) -> Option<Duration> {
        match self {
            UsualDuration::Known(millis) => Some(Duration::from_millis(millis.into())),
            _ => None,
        }
    }

    /// It falls at once and rises slowly, so that time spent in a queue does not become usual.
    pub(super) fn after_pass(self, duration: Duration) -> UsualDuration {
        let millis = u16::try_from(duration.as_millis()).unwrap_or(u16::MAX);
        match self {
            UsualDuration::Unknown => UsualDuration::OnePass(millis),
            UsualDuration::OnePass(earlier) | UsualDuration::Known(earlier) => {
                UsualDuration::Known(millis.min(earlier.saturating_add(earlier / 8 + 1)))
            }
        }
    }
}
