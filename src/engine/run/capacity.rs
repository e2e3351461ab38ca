//! How many checks may be in flight at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tokio::sync::Notify;

/// The process's room for checks in flight, shared fairly between runs.
pub(super) struct Capacity {
    free: Mutex<usize>,
    released: Notify,
}

impl Capacity {
    pub(super) fn for_descriptors(descriptors: u64) -> Arc<Capacity> {
        /// For listeners, scrapers, watches and files.
        const RESERVED: u64 = 64;
        /// Each costs memory, even while it hangs.
        const MAX_IN_FLIGHT: u64 = 32_768;
        let room = (descriptors.saturating_sub(RESERVED) / 4 * 3).clamp(4, MAX_IN_FLIGHT);
        Arc::new(Capacity {
            free: Mutex::new(room as usize),
            released: Notify::new(),
        })
    }
}

/// One step's part of the [`Capacity`].
pub(super) struct Claim {
    capacity: Arc<Capacity>,
    most: usize,
    held: AtomicUsize,
}

/// Room for one check, given back when dropped.
pub(super) struct Permit(Arc<Claim>);

impl Claim {
    /// For at most `most` checks at a time.
    pub(super) fn new(capacity: &Arc<Capacity>, most: usize) -> Arc<Claim> {
        Arc::new(Claim {
            capacity: capacity.clone(),
            most,
            held: AtomicUsize::new(0),
        })
    }

    pub(super) async fn acquire(self: &Arc<Self>) -> Permit {
        loop {
            let released = self.capacity.released.notified();
            if self.try_take() {
                return Permit(self.clone());
            }
            released.await;
        }
    }

    /// A step may hold no more than is still free. However many of its targets hang, it leaves
    /// half of the room to the others.
    fn try_take(&self) -> bool {
        let mut free = self.capacity.free.lock();
        let held = self.held.load(Ordering::Relaxed);
        let allowed = held < self.most.min(*free);
        if allowed {
            *free -= 1;
            self.held.fetch_add(1, Ordering::Relaxed);
        }
        allowed
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let Claim { capacity, held, .. } = &*self.0;
        held.fetch_sub(1, Ordering::Relaxed);
        *capacity.free.lock() += 1;
        capacity.released.notify_waiters();
    }
}
