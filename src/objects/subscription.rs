//! The changes to the objects of one query, as its watch applies them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::signal::{Signal, State};
use super::watch::{PendingChanges, Watch};
use super::{Error, Query, Signals, Watched};
use crate::spec::Key;
use crate::value::Value;

/// When discovery itself has failed, no watch can tell of its recovery.
const DISCOVERY_RETRY: Duration = Duration::from_secs(2);

pub(crate) enum Update {
    /// Every object. Any other is gone.
    Listed(Vec<Value>),
    /// The present state of each that has changed, or None for one that was deleted. It may be
    /// empty after a failure, to say that the watch works again.
    Changed(Vec<(Key, Option<Value>)>),
    Failed(Error),
}

pub(crate) struct Subscription {
    source: Watched,
    query: Query,
    joined: Option<Joined>,
    /// Keeps the watch of CRDs alive while the kind is unknown.
    discovery: Signals,
    last_error: Option<Error>,
}

struct Joined {
    watch: Arc<Watch>,
    signal: Signal,
    pending: Arc<Mutex<PendingChanges>>,
}

impl Subscription {
    /// The query names one namespace or `*`, and may have a label selector.
    pub(crate) fn new(source: Watched, query: Query) -> Subscription {
        Subscription {
            source,
            query,
            joined: None,
            discovery: Signals::default(),
            last_error: None,
        }
    }

    /// Changes that pile up between two calls come as one update, and an error comes once.
    pub(crate) async fn next(&mut self) -> Update {
        loop {
            match self.poll().await {
                Ok(Update::Changed(none)) if none.is_empty() && self.last_error.is_none() => {}
                Ok(update) => {
                    self.last_error = None;
                    return update;
                }
                Err(error) if self.last_error.as_ref() == Some(&error) => {}
                Err(error) => return Update::Failed(self.last_error.insert(error).clone()),
            }
        }
    }

    async fn poll(&mut self) -> Result<Update, Error> {
        let joined = match &mut self.joined {
            Some(joined) => joined,
            None => {
                let joined = self.join().await?;
                self.joined.insert(joined)
            }
        };
        // The watch is held here, so its sender cannot close.
        joined.signal.changed().await.ok();
        let state = joined.signal.borrow_and_update().clone();
        match state {
            State::Current => Ok(joined.take_update()),
            State::Failed(error @ Error::UnknownKind(_)) => {
                // The kind may come back at another version.
                self.joined = None;
                sleep(DISCOVERY_RETRY).await;
                Err(error)
            }
            State::Failed(error) => Err(error),
            State::Starting => match &self.last_error {
                Some(error) => Err(error.clone()),
                None => Ok(Update::Changed(Vec::new())),
            },
        }
    }

    async fn join(&mut self) -> Result<Joined, Error> {
        if self.last_error.is_some() {
            timeout(DISCOVERY_RETRY, self.discovery.fired()).await.ok();
        }
        self.discovery = Signals::default();
        let (watch, mut signal) = self.source.watch(&self.query, &self.discovery).await?;
        self.discovery = Signals::default();
        signal.mark_changed();
        Ok(Joined {
            pending: watch.subscribe(),
            watch,
            signal,
        })
    }
}

impl Joined {
    fn take_update(&self) -> Update {
        let pending = std::mem::take(&mut *self.pending.lock());
        let table = self.watch.table.read();
        if pending.is_relisted {
            return Update::Listed(table.objects().map(|one| one.value.clone()).collect());
        }
        let changes = pending.keys.into_iter().map(|key| {
            let object = table.named(&key.namespace, &key.name);
            (key, object.map(|object| object.value.clone()))
        });
        Update::Changed(changes.collect())
    }
}
