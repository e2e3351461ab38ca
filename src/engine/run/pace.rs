//! How fast a step's checks start. A check that waits here has not begun, so the wait is never
//! counted as its target's.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::capacity::{Capacity, Claim, Permit};

/// The time over which a large run spreads its starts. Targets often share a server, so it is as
/// long as the interval allows: the last check must have `longest_wait` left to time out in.
pub(in crate::engine) fn window(interval: Duration, longest_wait: Duration) -> Duration {
    const MAX_WINDOW: Duration = Duration::from_secs(120);
    // A twentieth is for lookups, and for adding up the results.
    let usable = (interval - interval / 20).saturating_sub(longest_wait);
    usable.max(interval / 2).min(MAX_WINDOW)
}

/// Spaces out the starts of one step.
pub(super) struct Pace {
    claim: Arc<Claim>,
    gap: Duration,
    next_start: Instant,
    /// Late passes less prompt ones, from 0 to [`MAX_LATENESS`].
    lateness: u32,
    /// How late the passes are, as a moving average.
    delay: Duration,
    timeout: Duration,
}

/// So many checks may start ahead of their time. Waking for each one would nearly double its CPU.
const BURST: u32 = 32;
/// A thousand starts a second: gentle on one server that hosts every target.
const MAX_GAP: Duration = Duration::from_millis(1);
/// Above half of this, most answers are late, and the step falls back to [`MAX_GAP`].
const MAX_LATENESS: u32 = 32;
/// The most that a long queue multiplies [`MAX_GAP`] by. A run must end even if every target is slow.
const MAX_BACKOFF: f64 = 4.0;
/// A check that is faster than this has waited in no queue worth slowing down for.
const PROMPT: Duration = Duration::from_millis(25);
/// The usual duration that is assumed for a target that has none yet.
const USUAL: Duration = Duration::from_millis(50);

impl Pace {
    /// For `jobs` checks that should all have started within `window`, at most `most` at a time.
    pub(super) fn new(
        capacity: &Arc<Capacity>,
        jobs: usize,
        window: Duration,
        most: usize,
        timeout: Duration,
    ) -> Pace {
        Pace {
            claim: Claim::new(capacity, most),
            gap: window.div_f64(jobs.max(1) as f64).min(MAX_GAP),
            next_start: Instant::now(),
            lateness: 0,
            delay: Duration::ZERO,
            timeout,
        }
    }

    /// Passes that come late mean that a shared server is falling behind, and that its queue would
    /// end in timeouts. Failures say nothing, since targets that hang must not slow the run.
    pub(super) fn note_pass(&mut self, duration: Duration, usual: Option<Duration>) {
        let delay = duration.saturating_sub(PROMPT + usual.unwrap_or(USUAL) * 3 / 2);
        self.delay = (self.delay * 15 + delay) / 16;
        let is_late = !delay.is_zero() || duration > PROMPT.max(self.timeout / 4);
        self.lateness = match is_late {
            true => (self.lateness + 1).min(MAX_LATENESS),
            false => self.lateness.saturating_sub(1),
        };
    }

    fn current_gap(&self) -> Duration {
        // A step with no gap is not paced at all.
        if self.lateness <= MAX_LATENESS / 2 || self.gap.is_zero() {
            return self.gap;
        }
        // Even `MAX_GAP` may be too fast for a server. Its queue stops growing once the gap fits it.
        let backoff = self.delay.div_duration_f64(PROMPT.max(self.timeout / 20));
        MAX_GAP.mul_f64(backoff.clamp(1.0, MAX_BACKOFF))
    }

    pub(super) async fn admit(&mut self) -> Permit {
        let (now, gap) = (Instant::now(), self.current_gap());
        let burst = gap * BURST;
        if self.next_start > now + burst {
            tokio::time::sleep_until(self.next_start).await;
        }
        // Time lost to a stall is not made up all at once.
        let earliest = now.checked_sub(burst).unwrap_or(now);
        self.next_start = self.next_start.max(earliest) + gap;
        self.claim.acquire().await
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(10);

    /// Starts 40,000 checks with a window of 10s, at a server that needs `service` for each, one at
    /// a time, and is `distance` away. Returns the seconds until the last start, and the longest check.
    async fn simulate(
        service: Duration,
        distance: Duration,
        usual: Option<Duration>,
    ) -> (u64, Duration) {
        const JOBS: usize = 40_000;
        let capacity = Capacity::for_descriptors(1_024);
        let mut pace = Pace::new(
            &capacity,
            JOBS,
            Duration::from_secs(10),
            usize::MAX,
            TIMEOUT,
        );
        let began = Instant::now();
        let (mut idle_at, mut longest, mut in_flight) = (began, Duration::ZERO, VecDeque::new());
        for _ in 0..JOBS {
            pace.admit().await;
            let now = Instant::now();
            idle_at = idle_at.max(now) + service;
            in_flight.push_back((now, idle_at + distance));
            longest = longest.max(idle_at + distance - now);
            while let Some((start, end)) = in_flight.pop_front_if(|(_, end)| *end <= now) {
                pace.note_pass(end - start, usual);
            }
        }
        (began.elapsed().as_secs_f64().round() as u64, longest)
    }

    #[tokio::test(start_paused = true)]
    async fn starts_slow_down_for_a_server_that_falls_behind() {
        // It answers 1,600 a second, so at full pace the last check would wait for 15s.
        let service = Duration::from_micros(625);
        let (seconds, longest) = simulate(service, Duration::ZERO, None).await;
        assert!((24..=28).contains(&seconds), "{seconds}");
        assert!(longest < Duration::from_millis(400), "{longest:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn starts_back_off_for_a_server_that_cannot_take_a_thousand_a_second() {
        // It answers 500 a second, so at 1,000 a second the last check would wait for 40s.
        let (seconds, longest) = simulate(Duration::from_millis(2), Duration::ZERO, None).await;
        assert!((78..=80).contains(&seconds), "{seconds}");
        assert!(longest < Duration::from_secs(3), "{longest:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn the_backoff_is_bounded_and_spares_targets_that_are_known_to_be_slow() {
        let distance = Duration::from_secs(3);
        let (new, _) = simulate(Duration::ZERO, distance, None).await;
        let (known, _) = simulate(Duration::ZERO, distance, Some(distance)).await;
        // 12,000 start before the first answer, and the rest at 250 or 1,000 a second.
        assert!((113..=116).contains(&new), "{new}");
        assert_eq!(known, 31);
    }

    #[tokio::test(start_paused = true)]
    async fn targets_that_are_always_slow_keep_the_full_pace() {
        let distance = Duration::from_secs(2);
        let (seconds, _) = simulate(Duration::ZERO, distance, Some(distance)).await;
        assert_eq!(seconds, 10);
    }

    #[test]
    fn starts_take_what_the_timeouts_leave_of_the_interval() {
        for (interval, longest_wait, expected) in [
            (60, 10, 47),
            (60, 21, 36),
            (60, 45, 30),
            (10, u64::MAX, 5),
            (3_600, 10, 120),
            (0, 10, 0),
        ] {
            let [interval, longest_wait] = [interval, longest_wait].map(Duration::from_secs);
            assert_eq!(window(interval, longest_wait).as_secs(), expected);
        }
    }
}
