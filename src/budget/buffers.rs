//! Limits the memory of large answers that are being read. A check waits if the pool is empty.
//!
//! An answer first takes only as much as has arrived, from the `growing` pool, so one that stalls
//! holds little. If that pool is empty, or past 1 MiB, it waits for its maximum size from the
//! `whole` pool. A waiter holds nothing of the `whole` pool, so there can be no deadlock.

use std::sync::{Arc, LazyLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Memory is counted in blocks, since a semaphore hands out at most `u32::MAX` permits at once.
const BLOCK: usize = 1 << 10;
const MAX_GROWING_BYTES: usize = 1 << 20;

/// The pool that the runs of all trusted namespaces share.
static GLOBAL: LazyLock<BufferPool> = LazyLock::new(|| BufferPool::new(144 << 20));

#[derive(Clone)]
pub(super) struct BufferPool {
    growing: Arc<Semaphore>,
    whole: Arc<Semaphore>,
    whole_blocks: usize,
}

/// One run's access to a pool.
pub(super) struct PoolShare {
    pool: BufferPool,
    /// Caps one run's part of the pool, so that its slow targets do not hold up every other run.
    own: Arc<Semaphore>,
    own_blocks: usize,
}

/// A permit for buffer memory, which is released when dropped.
#[derive(Default)]
pub(crate) struct BufferPermit {
    permits: Vec<OwnedSemaphorePermit>,
    bytes: usize,
}

impl BufferPermit {
    /// Whether it covers the answer's maximum size.
    pub(crate) fn is_whole(&self) -> bool {
        self.bytes == usize::MAX
    }
}

impl BufferPool {
    pub(super) fn new(bytes: usize) -> BufferPool {
        let blocks = (bytes / BLOCK).clamp(8, u32::MAX as usize);
        BufferPool {
            growing: Arc::new(Semaphore::new(blocks / 4)),
            whole: Arc::new(Semaphore::new(blocks - blocks / 4)),
            whole_blocks: blocks - blocks / 4,
        }
    }

    pub(super) fn global() -> &'static BufferPool {
        &GLOBAL
    }

    pub(super) fn share(&self) -> PoolShare {
        let own_blocks = self.whole_blocks * 5 / 6;
        PoolShare {
            pool: self.clone(),
            own: Arc::new(Semaphore::new(own_blocks)),
            own_blocks,
        }
    }
}

impl PoolShare {
    /// Grows `room` to cover `bytes` without waiting, and returns whether it does.
    pub(super) fn try_grow(&self, room: &mut BufferPermit, bytes: usize) -> bool {
        if bytes > room.bytes && bytes <= MAX_GROWING_BYTES {
            // A buffer doubles when it grows.
            let wanted = bytes.next_power_of_two();
            let blocks = (wanted - room.bytes).div_ceil(BLOCK) as u32;
            if let Ok(permit) = self.pool.growing.clone().try_acquire_many_owned(blocks) {
                room.permits.push(permit);
                room.bytes = wanted;
            }
        }
        bytes <= room.bytes
    }

    /// Waits for `bytes` of the pool. An answer that is larger than the run's share gets the whole
    /// share.
    pub(super) async fn acquire_whole(&self, bytes: usize) -> BufferPermit {
        let blocks = bytes.div_ceil(BLOCK).min(self.own_blocks) as u32;
        let own = self.own.clone().acquire_many_owned(blocks).await;
        let shared = self.pool.whole.clone().acquire_many_owned(blocks).await;
        BufferPermit {
            permits: own.into_iter().chain(shared).collect(),
            bytes: usize::MAX,
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn one_run_waits_before_it_has_taken_all_the_room() {
        let pool = BufferPool::new(16 * BLOCK);
        let (run, other) = (pool.share(), pool.share());
        let take = |share: &PoolShare, bytes| share.acquire_whole(bytes).now_or_never();
        let huge = take(&run, usize::MAX).unwrap();
        assert!(take(&run, 1).is_none());
        assert!(take(&other, 3 * BLOCK).is_none());
        assert!(take(&other, 2 * BLOCK).is_some());
        drop(huge);
        assert!(take(&other, 10 * BLOCK).is_some());
    }

    #[test]
    fn an_answer_that_stalls_holds_only_what_has_arrived() {
        let share = BufferPool::new(16 << 20).share();
        let grown = |bytes| {
            let mut room = BufferPermit::default();
            (share.try_grow(&mut room, bytes / 2) && share.try_grow(&mut room, bytes))
                .then_some(room)
        };
        assert!(grown(MAX_GROWING_BYTES + 1).is_none());
        let stalled: Vec<_> = std::iter::from_fn(|| grown(50_000)).collect();
        assert_eq!(stalled.len(), 64);
        assert!(share.acquire_whole(10 << 20).now_or_never().is_some());
    }
}
