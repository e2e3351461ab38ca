//! Follows the store, and keeps the latest message for each selector that has a client.
//!
//! A message is built once and shared. Nothing is queued: a client that falls behind skips to the
//! latest.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use prometheus::IntGauge;
use tokio::sync::watch;

use super::{Selector, definition, wire};
use crate::results::{State, Store};
use crate::spec::Key;

/// Changes that come faster than this share a message.
const LEAST_GAP: Duration = Duration::from_millis(100);
const LEAST_STAY: Duration = Duration::from_secs(5);
/// What gRPC clients accept unless they are told otherwise.
const LARGEST_USUAL_MESSAGE: usize = 4 << 20;

/// What the store knows of the time before this process.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    /// Nothing. Clients may hold flags from before, so they wait for their Canaries' first runs.
    Cold,
    /// Every verdict and value that there was. No client can have seen a flag that it lacks.
    Warm,
}

pub(crate) struct Hub {
    flags: Mutex<Flags>,
    clients: IntGauge,
    is_cut_off: watch::Receiver<bool>,
}

#[derive(Default)]
struct Flags {
    /// The store has been read.
    is_open: bool,
    /// Canaries of a cold start whose first run is yet to end.
    awaited: BTreeMap<Key, ()>,
    /// Of each Canary that has any flag.
    members: BTreeMap<Key, String>,
    /// None until the selector's flags are whole.
    messages: HashMap<Selector, watch::Sender<Option<Bytes>>>,
}

impl Hub {
    /// Clients get nothing until [`Hub::follow`] is called. `clients` counts them.
    pub(crate) fn new(clients: IntGauge, is_cut_off: watch::Receiver<bool>) -> Arc<Hub> {
        let flags = Mutex::default();
        Arc::new(Hub {
            flags,
            clients,
            is_cut_off,
        })
    }

    /// Call it once every Canary is in the store. It never returns.
    pub(crate) async fn follow(&self, store: &Store, start: Start) {
        let mut changes = store.changes();
        self.flags.lock().open(&store.snapshot(), start);
        loop {
            let keys = changes.next().await.into_iter();
            let states = keys.map(|key| (store.get(&key).map(|slot| slot.state()), key));
            self.flags.lock().update(states);
            tokio::time::sleep(LEAST_GAP).await;
        }
    }

    /// Resolves once this replica's flags have stopped following the leader's. A client that has just
    /// connected is first given time to read the last known ones.
    pub(super) async fn cut_off(self: Arc<Hub>) {
        tokio::time::sleep(LEAST_STAY).await;
        if self.is_cut_off.clone().wait_for(|it| *it).await.is_err() {
            std::future::pending().await
        }
    }

    pub(super) fn subscribe(self: Arc<Hub>, selector: Selector) -> Subscription {
        let mut flags = self.flags.lock();
        let mut latest = match flags.messages.get(&selector) {
            Some(sender) => sender.subscribe(),
            None => {
                let (sender, receiver) = watch::channel(None);
                flags.publish(&selector, &sender);
                flags.messages.insert(selector.clone(), sender);
                receiver
            }
        };
        drop(flags);
        latest.mark_changed();
        self.clients.inc();
        Subscription {
            hub: self,
            selector,
            latest: Some(latest),
        }
    }
}

impl Flags {
    fn open(&mut self, states: &[State], start: Start) {
        for state in states {
            self.set(&state.key, definition::members(state));
            if start == Start::Cold && is_pending(state) {
                self.awaited.insert(state.key.clone(), ());
            }
        }
        self.is_open = true;
        for (selector, sender) in &self.messages {
            self.publish(selector, sender);
        }
    }

    /// A Canary with no state is gone.
    fn update(&mut self, states: impl Iterator<Item = (Option<State>, Key)>) {
        let mut changed = BTreeMap::new();
        for (state, key) in states {
            let members = state.as_ref().map(definition::members);
            let has_arrived =
                !state.as_ref().is_some_and(is_pending) && self.awaited.remove(&key).is_some();
            if self.set(&key, members.unwrap_or_default()) || has_arrived {
                changed.insert(key, ());
            }
        }
        for (selector, sender) in &self.messages {
            if selector.selects_any(&changed) {
                self.publish(selector, sender);
            }
        }
    }

    /// Whether that is a change.
    fn set(&mut self, key: &Key, members: String) -> bool {
        if members == self.members.get(key).map_or("", String::as_str) {
            return false;
        }
        match members.is_empty() {
            true => self.members.remove(key),
            false => self.members.insert(key.clone(), members),
        };
        true
    }

    fn publish(&self, selector: &Selector, sender: &watch::Sender<Option<Bytes>>) {
        if !self.is_open || selector.selects_any(&self.awaited) {
            return;
        }
        let members = selector.pick(&self.members).map(String::as_str);
        let message = wire::flags(definition::document(members));
        let bytes = message.len();
        let earlier = sender.send_replace(Some(message)).unwrap_or_default();
        if bytes > LARGEST_USUAL_MESSAGE && earlier.len() <= LARGEST_USUAL_MESSAGE {
            tracing::warn!(
                selector = selector.to_string(),
                bytes,
                "these flags are over the 4 MiB that most clients accept: narrow the selector"
            );
        }
    }
}

fn is_pending(state: &State) -> bool {
    state.awaits_first_run && !state.suspended
}

/// One client's place at the hub.
pub(super) struct Subscription {
    hub: Arc<Hub>,
    selector: Selector,
    /// Taken only on the way out, so that the last client of a selector can tell that it is.
    latest: Option<watch::Receiver<Option<Bytes>>>,
}

impl Subscription {
    /// The latest message, once there is one that this client has not had.
    pub(super) async fn next(&mut self) -> Option<Bytes> {
        let latest = self.latest.as_mut()?;
        loop {
            latest.changed().await.ok()?;
            if let Some(message) = latest.borrow_and_update().clone() {
                return Some(message);
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let messages = &mut self.hub.flags.lock().messages;
        self.latest = None;
        let sender = messages.get(&self.selector);
        if sender.is_some_and(watch::Sender::is_closed) {
            messages.remove(&self.selector);
        }
        self.hub.clients.dec();
    }
}
