//! Tells followers which keys have changed. A slow follower blocks nobody, since its changes
//! collect in a set that holds each key once.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::spec::Key;

#[derive(Default)]
pub(crate) struct Feed(Mutex<Vec<Weak<Pending>>>);

#[derive(Default)]
struct Pending {
    keys: Mutex<BTreeSet<Key>>,
    arrived: Notify,
}

pub(crate) struct Changes(Arc<Pending>);

impl Feed {
    pub(crate) fn follow(&self) -> Changes {
        let pending = Arc::new(Pending::default());
        self.0.lock().push(Arc::downgrade(&pending));
        Changes(pending)
    }

    pub(crate) fn announce(&self, key: &Key) {
        self.0.lock().retain(|follower| {
            let follower = follower.upgrade();
            follower.inspect(|pending| pending.add(key)).is_some()
        });
    }
}

impl Pending {
    fn add(&self, key: &Key) {
        self.keys.lock().insert(key.clone());
        self.arrived.notify_one();
    }
}

impl Changes {
    /// What [`Changes::next`] gives, without waiting. It may be empty.
    pub(crate) fn take(&mut self) -> BTreeSet<Key> {
        std::mem::take(&mut *self.0.keys.lock())
    }

    /// The keys that were added, changed or removed since the last call. Safe to cancel.
    pub(crate) async fn next(&mut self) -> BTreeSet<Key> {
        loop {
            let keys = self.take();
            if !keys.is_empty() {
                return keys;
            }
            self.0.arrived.notified().await;
        }
    }
}
