//! A bounded cache of answers that expire. Callers who ask at the same time share one fetch.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::results::Failure;

pub(crate) struct Cache<K, V> {
    slots: Mutex<Slots<K, V>>,
    capacity: usize,
}

struct Slots<K, V> {
    by_key: HashMap<K, Slot<V>>,
    /// Twice what the last sweep left, so that sweeping takes constant time for each insertion.
    sweep_at: usize,
}

/// An outcome, and when it stops being good.
type Slot<V> = Arc<OnceCell<(Result<V, Failure>, Instant)>>;

const FIRST_SWEEP: usize = 64;

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub(crate) fn new(capacity: usize) -> Self {
        let slots = Slots {
            by_key: HashMap::new(),
            sweep_at: FIRST_SWEEP,
        };
        Cache {
            slots: Mutex::new(slots),
            capacity,
        }
    }

    /// `fetch` gives a value and how long to keep it. A failure is never kept. If the caller who is
    /// fetching is cancelled, one who was waiting takes over.
    pub(crate) async fn get<F>(&self, key: K, fetch: impl FnOnce() -> F) -> Result<V, Failure>
    where
        F: Future<Output = Result<(V, Duration), Failure>>,
    {
        let slot = self.slot(key);
        let fill = || async {
            // Boxed, so that a hit does not carry the fetch's state around.
            let outcome = Box::pin(fetch()).await;
            let lifetime = outcome.as_ref().map_or(Duration::ZERO, |kept| kept.1);
            (outcome.map(|kept| kept.0), Instant::now() + lifetime)
        };
        slot.get_or_init(fill).await.0.clone()
    }

    pub(crate) fn forget(&self, key: &K) {
        self.slots.lock().by_key.remove(key);
    }

    fn slot(&self, key: K) -> Slot<V> {
        let mut slots = self.slots.lock();
        let now = Instant::now();
        let is_live = |slot: &Slot<V>| match slot.get() {
            Some((_, expires)) => *expires > now,
            None => Arc::strong_count(slot) > 1,
        };
        if let Some(slot) = slots.by_key.get(&key).filter(|slot| is_live(slot)) {
            return slot.clone();
        }
        if slots.by_key.len() >= slots.sweep_at {
            slots.by_key.retain(|_, slot| is_live(slot));
            if slots.by_key.len() >= self.capacity {
                slots.by_key.clear();
            }
            slots.sweep_at = FIRST_SWEEP.max(slots.by_key.len() * 2);
        }
        let slot = Slot::default();
        slots.by_key.insert(key, slot.clone());
        slot
    }
}
