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
const MIN_INTERVAL: Duration = Duration::from_millis(100);
const MIN_CONNECTION_TIME: Duration = Duration::from_secs(5);
/// What gRPC clients accept unless they are told otherwise.
const DEFAULT_MESSAGE_LIMIT: usize = 4 << 20;

/// Whether the store holds results from before this process started.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Start {
    /// It holds none. Clients may have flags from before, so they wait for their Canaries' first
    /// runs.
    Cold,
    /// It holds every earlier verdict and value, so no client can have a flag that the store lacks.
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
    /// After a cold start, the Canaries whose first run has not finished.
    awaited: BTreeMap<Key, ()>,
    /// The serialized flags of each Canary that has any.
    members: BTreeMap<Key, String>,
    /// A selector's message is None until all its flags are known.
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
            tokio::time::sleep(MIN_INTERVAL).await;
        }
    }

    /// Resolves once this replica's flags have stopped following the leader's. A client that has just
    /// connected is first given time to read the last known ones.
    pub(super) async fn cut_off(self: Arc<Hub>) {
        tokio::time::sleep(MIN_CONNECTION_TIME).await;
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

    /// A state of None means that the Canary has been removed.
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

    /// Returns whether the Canary's flags have changed.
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
        if bytes > DEFAULT_MESSAGE_LIMIT && earlier.len() <= DEFAULT_MESSAGE_LIMIT {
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

/// One client's subscription to a selector.
pub(super) struct Subscription {
    hub: Arc<Hub>,
    selector: Selector,
    /// This is taken on drop, so that the sender shows whether any other client is left.
    latest: Option<watch::Receiver<Option<Bytes>>>,
}

impl Subscription {
    /// Waits for a message that this client has not received, and returns the latest.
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
