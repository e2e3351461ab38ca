//! How many local ports canaryd may leave in TIME_WAIT, by closing connections first.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// About a third of the ports that Linux hands out.
const MAX_PORTS_HELD: u32 = 10_000;
const TIME_WAIT: Duration = Duration::from_secs(60);

static PORTS: Mutex<PortBudget> = Mutex::new(PortBudget::new());

/// Returns whether one more port can be spared, and counts it if so.
pub(super) fn take() -> bool {
    PORTS.lock().take(Instant::now())
}

/// Stops closing first for an hour, since this machine has run out of ports.
pub(super) fn note_shortage() {
    PORTS.lock().exhaust(Instant::now());
}

/// The ports that have been left in TIME_WAIT since the count began.
struct PortBudget {
    held: u32,
    count_ends: Option<Instant>,
}

impl PortBudget {
    const fn new() -> PortBudget {
        PortBudget {
            held: 0,
            count_ends: None,
        }
    }

    fn take(&mut self, now: Instant) -> bool {
        if self.count_ends.is_none_or(|end| end <= now) {
            (self.held, self.count_ends) = (0, Some(now + TIME_WAIT));
        }
        if self.held == MAX_PORTS_HELD {
            return false;
        }
        self.held += 1;
        if self.held == MAX_PORTS_HELD {
            self.count_ends = Some(now + TIME_WAIT);
        }
        true
    }

    fn exhaust(&mut self, now: Instant) {
        (self.held, self.count_ends) = (MAX_PORTS_HELD, Some(now + 60 * TIME_WAIT));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_are_held_up_to_a_number_and_not_after_a_shortage() {
        let (mut ports, start) = (PortBudget::new(), Instant::now());
        let taken_at = |seconds, ports: &mut PortBudget| {
            let now = start + Duration::from_secs(seconds);
            (0..20_000).filter(|_| ports.take(now)).count()
        };
        assert_eq!(taken_at(0, &mut ports), 10_000);
        assert_eq!(taken_at(59, &mut ports), 0);
        assert_eq!(taken_at(60, &mut ports), 10_000);
        ports.exhaust(start + TIME_WAIT);
        assert_eq!(taken_at(3_000, &mut ports), 0);
        assert_eq!(taken_at(3_660, &mut ports), 10_000);
    }
}
