//! One permit for each namespace, so that no namespace can take all of a shared pool.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

#[derive(Default)]
pub(super) struct NamespaceSlots(Mutex<HashMap<Arc<str>, Weak<Semaphore>>>);

impl NamespaceSlots {
    /// The namespace's semaphore, which lasts as long as somebody holds it.
    pub(super) fn get(&self, namespace: &Arc<str>) -> Arc<Semaphore> {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get(namespace).and_then(Weak::upgrade) {
            return slot;
        }
        // Unused entries are removed only when the map would grow, which keeps the cost constant.
        if slots.len() == slots.capacity() {
            slots.retain(|_, slot| slot.strong_count() > 0);
        }
        let slot = Arc::new(Semaphore::new(1));
        slots.insert(namespace.clone(), Arc::downgrade(&slot));
        slot
    }
}
