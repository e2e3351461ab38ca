//! Notices when the whole process has stood still, as under SIGSTOP or on a frozen machine. A check
//! that was in flight then has learnt nothing of its target.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

const TICK: Duration = Duration::from_millis(100);
/// A longer gap between two ticks is a pause.
const LONGEST_GAP: Duration = Duration::from_millis(400);

pub(super) struct Pauses {
    clock: Arc<Mutex<Clock>>,
    _ticker: AbortOnDropHandle<()>,
}

struct Clock {
    last_tick: Instant,
    /// The monotonic clock stands still while a machine sleeps, and this one does not.
    last_tick_on_wall: SystemTime,
    pauses: u64,
}

impl Pauses {
    pub(super) fn watch() -> Pauses {
        let clock = Arc::new(Mutex::new(Clock {
            last_tick: Instant::now(),
            last_tick_on_wall: SystemTime::now(),
            pauses: 0,
        }));
        let ticked = clock.clone();
        let ticker = tokio::spawn(async move {
            loop {
                sleep(TICK).await;
                ticked.lock().tick();
            }
        });
        Pauses {
            clock,
            _ticker: AbortOnDropHandle::new(ticker),
        }
    }

    /// How many there have been. It ticks too, since a check may wake before the ticker does.
    pub(super) fn count(&self) -> u64 {
        self.clock.lock().tick()
    }
}

impl Clock {
    fn tick(&mut self) -> u64 {
        let (now, on_wall) = (Instant::now(), SystemTime::now());
        let gap_on_wall = on_wall.duration_since(self.last_tick_on_wall);
        let gap = (now - self.last_tick).max(gap_on_wall.unwrap_or_default());
        self.pauses += u64::from(gap > LONGEST_GAP);
        (self.last_tick, self.last_tick_on_wall) = (now, on_wall);
        self.pauses
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pause_is_counted_once_and_a_long_wait_is_none() {
        let pauses = Pauses::watch();
        let before = pauses.count();
        sleep(Duration::from_secs(5)).await;
        assert_eq!(pauses.count(), before);
        // Unlike a sleep, this gives the ticker no turn on the way.
        tokio::time::advance(Duration::from_secs(5)).await;
        assert_eq!(pauses.count(), before + 1);
        sleep(Duration::from_secs(1)).await;
        assert_eq!(pauses.count(), before + 1);
    }
}
