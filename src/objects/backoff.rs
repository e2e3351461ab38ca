//! What the end of a watch's session means, and how long to wait before the next.

use std::time::{Duration, Instant};

use super::Error;
use super::api::MIN_RETRY_INTERVAL;

/// A session that ends sooner than this is followed by ever longer pauses.
const STEADY: Duration = Duration::from_secs(10);
/// The longest pause after an error that clears by itself.
const MAX_TRANSIENT_PAUSE: Duration = Duration::from_secs(4);
/// An API server that has just started refuses everything until it has read its roles.
const RBAC_STARTUP: Duration = Duration::from_secs(10);

pub(super) struct Backoff {
    max_pause: Duration,
    pause: Duration,
    last_unavailable: Option<Instant>,
}

impl Backoff {
    pub(super) fn new(max_pause: Duration) -> Backoff {
        Backoff {
            max_pause,
            pause: Duration::ZERO,
            last_unavailable: None,
        }
    }

    /// Returns the session's outcome as readers should see it, and the pause before the next.
    pub(super) fn after(
        &mut self,
        outcome: Result<(), Error>,
        started: Instant,
        now: Instant,
    ) -> (Result<(), Error>, Duration) {
        let is_starting = (self.last_unavailable).is_some_and(|at| now - at < RBAC_STARTUP);
        let outcome = outcome.map_err(|error| match error {
            Error::Forbidden(_) if is_starting => {
                Error::Unavailable("the API server has just started, and refuses".into())
            }
            Error::Unavailable(_) => {
                self.last_unavailable = Some(now);
                error
            }
            other => other,
        });
        let longest = match &outcome {
            Ok(()) | Err(Error::Unavailable(_)) => MAX_TRANSIENT_PAUSE.min(self.max_pause),
            Err(_) => self.max_pause,
        };
        self.pause = match now - started > STEADY {
            true => Duration::ZERO,
            false => (self.pause * 2).max(MIN_RETRY_INTERVAL).min(longest),
        };
        // After an outage, all watches of all daemons would otherwise list at the same moment.
        (outcome, self.pause.mul_f64(1.0 - fastrand::f64() / 2.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn forbidden() -> Result<(), Error> {
        Err(Error::Forbidden("no".into()))
    }

    fn unavailable() -> Result<(), Error> {
        Err(Error::Unavailable("away".into()))
    }

    #[test]
    fn a_refusal_just_after_an_outage_counts_as_unavailable() {
        let (mut backoff, start) = (Backoff::new(Duration::from_secs(30)), Instant::now());
        let mut is_forbidden_at = |second, outcome| {
            let now = start + Duration::from_secs(second);
            matches!(backoff.after(outcome, now, now).0, Err(Error::Forbidden(_)))
        };
        assert!(is_forbidden_at(0, forbidden()));
        assert!(!is_forbidden_at(1, unavailable()));
        assert!(!is_forbidden_at(2, forbidden()));
        assert!(!is_forbidden_at(10, forbidden()));
        assert!(is_forbidden_at(11, forbidden()));
    }

    #[test]
    fn pauses_grow_to_a_limit_that_depends_on_the_error() {
        let longest = |max_pause, outcome: Result<(), Error>| {
            let (mut backoff, now) = (Backoff::new(Duration::from_secs(max_pause)), Instant::now());
            let pauses = (0..2_000).map(|_| backoff.after(outcome.clone(), now, now).1);
            pauses.max().unwrap().as_secs_f64().ceil() as u64
        };
        assert_eq!(
            [longest(30, forbidden()), longest(30, unavailable())],
            [30, 4]
        );
        assert_eq!([longest(1, forbidden()), longest(1, unavailable())], [1, 1]);
    }

    #[test]
    fn watches_that_failed_together_come_back_spread_out() {
        let eighth_pause = |_| {
            let (mut backoff, now) = (Backoff::new(Duration::from_secs(30)), Instant::now());
            let pauses = (0..8).map(|_| backoff.after(unavailable(), now, now).1);
            Vec::from_iter(pauses)[7].as_millis()
        };
        let mut pauses = Vec::from_iter((0..200).map(eighth_pause));
        pauses.sort();
        assert!((2_000..2_500).contains(&pauses[0]), "{pauses:?}");
        assert!((3_500..=4_000).contains(&pauses[199]), "{pauses:?}");
    }
}
