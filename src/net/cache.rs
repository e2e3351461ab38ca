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
    /// How long a value that has expired is kept, to be handed to the next fetch.
    grace: Duration,
}

struct Slots<K, V> {
    by_key: HashMap<K, Arc<Slot<V>>>,
    /// Twice what the last sweep left, so that sweeping takes constant time for each insertion.
    sweep_at: usize,
}

struct Slot<V> {
    /// The outcome and its expiry. A failure is boxed, since nearly all slots hold a value.
    outcome: OnceCell<(Result<V, Box<Failure>>, Instant)>,
    earlier: Option<V>,
}

impl<V: Clone> Slot<V> {
    fn latest(&self) -> Option<V> {
        match self.outcome.get() {
            Some((Ok(value), _)) => Some(value.clone()),
            Some((Err(failure), _)) if !failure.is_shortage => None,
            _ => self.earlier.clone(),
        }
    }
}

const FIRST_SWEEP: usize = 64;

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub(crate) fn new(capacity: usize, grace: Duration) -> Self {
        let slots = Slots {
            by_key: HashMap::new(),
            sweep_at: FIRST_SWEEP,
        };
        Cache {
            slots: Mutex::new(slots),
            capacity,
            grace,
        }
    }

    /// `fetch` receives the expired value, and returns a new one with its lifetime. A failure is
    /// never cached. If the caller that is fetching is cancelled, a waiting one takes over.
    pub(crate) async fn get<F>(
        &self,
        key: K,
        fetch: impl FnOnce(Option<V>) -> F,
    ) -> Result<V, Failure>
    where
        F: Future<Output = Result<(V, Duration), Failure>>,
    {
        let slot = self.slot(key);
        let fill = || async {
            // Boxed, so that a hit does not carry the fetch's state around.
            let outcome = Box::pin(fetch(slot.earlier.clone())).await;
            let lifetime = outcome.as_ref().map_or(Duration::ZERO, |kept| kept.1);
            (
                outcome.map(|kept| kept.0).map_err(Box::new),
                Instant::now() + lifetime,
            )
        };
        let (outcome, _) = slot.outcome.get_or_init(fill).await;
        outcome.clone().map_err(|failure| *failure)
    }

    pub(crate) fn forget(&self, key: &K) {
        self.slots.lock().by_key.remove(key);
    }

    fn slot(&self, key: K) -> Arc<Slot<V>> {
        let mut slots = self.slots.lock();
        let now = Instant::now();
        let is_live = |slot: &Arc<Slot<V>>, grace: Duration| match slot.outcome.get() {
            Some((Ok(_), expires)) => *expires + grace > now,
            Some((Err(_), _)) => false,
            None => Arc::strong_count(slot) > 1,
        };
        let earlier = match slots.by_key.get(&key) {
            Some(slot) if is_live(slot, Duration::ZERO) => return slot.clone(),
            slot => slot.and_then(|slot| slot.latest()),
        };
        if slots.by_key.len() >= slots.sweep_at {
            slots.by_key.retain(|_, slot| is_live(slot, self.grace));
            if slots.by_key.len() >= self.capacity {
                slots.by_key.clear();
            }
            slots.sweep_at = FIRST_SWEEP.max(slots.by_key.len() * 2);
        }
        let slot = Arc::new(Slot {
            outcome: OnceCell::new(),
            earlier,
        });
        slots.by_key.insert(key, slot.clone());
        slot
    }
}
