//! Room for large answers that are being read. A check that finds none waits for it.

use std::sync::{Arc, LazyLock};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Room is counted in blocks, since a semaphore hands out at most `u32::MAX` permits at once.
const BLOCK: usize = 1 << 10;

/// What the runs of all trusted namespaces share.
pub(super) static OF_THE_PROCESS: LazyLock<Pool> = LazyLock::new(|| Pool::new(144 << 20));

pub(super) struct Pool {
    free: Arc<Semaphore>,
    blocks: u32,
}

/// It is given back when dropped.
pub(crate) struct Room {
    _permits: [Option<OwnedSemaphorePermit>; 2],
}

impl Pool {
    pub(super) fn new(bytes: usize) -> Pool {
        let blocks = u32::try_from(bytes / BLOCK).unwrap_or(u32::MAX).max(1);
        Pool {
            free: Arc::new(Semaphore::new(blocks as usize)),
            blocks,
        }
    }

    /// The part that one run may hold, so that its slow targets never hold up every other run.
    pub(super) fn share(&self) -> Pool {
        Pool::new(self.blocks as usize * BLOCK / 4 * 3)
    }

    /// Takes `bytes` of this share, and as much of `whole`. More than the share gets all of it.
    pub(super) async fn take(&self, whole: &Pool, bytes: usize) -> Room {
        let blocks =
            u32::try_from(bytes.div_ceil(BLOCK)).map_or(self.blocks, |it| it.min(self.blocks));
        let own = self.free.clone().acquire_many_owned(blocks).await;
        let shared = whole.free.clone().acquire_many_owned(blocks).await;
        Room {
            _permits: [own.ok(), shared.ok()],
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn one_run_waits_before_it_has_taken_all_the_room() {
        let whole = Pool::new(8 * BLOCK);
        let (run, other) = (whole.share(), whole.share());
        let take = |share: &Pool, bytes| share.take(&whole, bytes).now_or_never();
        let huge = take(&run, usize::MAX).unwrap();
        assert!(take(&run, 1).is_none());
        assert!(take(&other, 3 * BLOCK).is_none());
        assert!(take(&other, 2 * BLOCK).is_some());
        drop(huge);
        assert!(take(&other, 6 * BLOCK).is_some());
    }
}
