//! Detects that the whole process has stalled, as under SIGSTOP or on a frozen machine. A check
//! that was in flight then says nothing about its target.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

const TICK: Duration = Duration::from_millis(100);
/// A longer gap between two ticks is a stall.
const MAX_TICK_GAP: Duration = Duration::from_millis(400);

pub(super) struct StallDetector {
    clock: Arc<Mutex<Clock>>,
    _ticker: AbortOnDropHandle<()>,
}

struct Clock {
    last_tick: Instant,
    /// The monotonic clock stands still while a machine sleeps, and this one does not.
    last_tick_on_wall: SystemTime,
    stalled: Duration,
}

impl StallDetector {
    pub(super) fn watch() -> StallDetector {
        let clock = Arc::new(Mutex::new(Clock {
            last_tick: Instant::now(),
            last_tick_on_wall: SystemTime::now(),
            stalled: Duration::ZERO,
        }));
        let ticked = clock.clone();
        let ticker = tokio::spawn(async move {
            loop {
                sleep(TICK).await;
                ticked.lock().tick();
            }
        });
        StallDetector {
            clock,
            _ticker: AbortOnDropHandle::new(ticker),
        }
    }

    /// The total time of all stalls. It ticks too, since a check may wake before the ticker does.
    pub(super) fn total(&self) -> Duration {
        self.clock.lock().tick()
    }
}

impl Clock {
    fn tick(&mut self) -> Duration {
        let (now, on_wall) = (Instant::now(), SystemTime::now());
        let gap_on_wall = on_wall.duration_since(self.last_tick_on_wall);
        let gap = (now - self.last_tick).max(gap_on_wall.unwrap_or_default());
        if gap > MAX_TICK_GAP {
            self.stalled += gap;
        }
        (self.last_tick, self.last_tick_on_wall) = (now, on_wall);
        self.stalled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pause_is_counted_once_and_a_long_wait_is_none() {
        let stalls = StallDetector::watch();
        sleep(Duration::from_secs(120)).await;
        assert_eq!(stalls.total().as_secs() / 60, 0);
        // Unlike a sleep, this gives the ticker no turn on the way.
        tokio::time::advance(Duration::from_secs(3_600)).await;
        assert_eq!(stalls.total().as_secs() / 60, 60);
        sleep(Duration::from_secs(1)).await;
        assert_eq!(stalls.total().as_secs() / 60, 60);
    }
}
