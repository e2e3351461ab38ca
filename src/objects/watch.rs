//! Keeps one table equal to the cluster: a list, then a watch, and again whenever that breaks.
//!
//! A new list is built aside and swapped in whole, so the table is never empty or partial.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use kube::client::Body;
use kube::core::Status;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::backoff::Backoff;
use super::retention::Retention;
use super::scope::Scope;
use super::signal::State;
use super::table::Table;
use super::wire::{self, EventType};
use super::{Api, Error, Metadata, run_blocking};
use crate::spec::Key;

/// The API server sends a bookmark about once a minute. After a longer silence the connection may
/// be dead, and reopening it needs no relist.
const MAX_SILENCE: Duration = Duration::from_secs(90);
/// How long the table still counts as current without a watch: one of several API servers going
/// away is no outage.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Watch {
    pub(super) table: Arc<RwLock<Table>>,
    pub(super) state: watch::Sender<State>,
    retention: Retention,
    subscribers: Mutex<Vec<Weak<Mutex<PendingChanges>>>>,
    /// The registry's epoch when it was last asked to check a refusal.
    epoch: AtomicU64,
    retry: Notify,
}

/// What has changed in the table since a subscriber last looked.
#[derive(Default)]
pub(super) struct PendingChanges {
    pub(super) keys: BTreeSet<Key>,
    pub(super) is_relisted: bool,
}

impl Watch {
    pub(super) fn new(retention: Retention, epoch: u64) -> Watch {
        Watch {
            table: Arc::default(),
            state: watch::Sender::new(State::Starting),
            retention,
            subscribers: Mutex::default(),
            epoch: epoch.into(),
            retry: Notify::new(),
        }
    }

    pub(super) fn is_forbidden(&self) -> bool {
        matches!(*self.state.borrow(), State::Failed(Error::Forbidden(_)))
    }

    /// Makes readers wait for a new attempt, if it was refused and has not had one in this epoch.
    pub(super) fn recheck_refusal(&self, epoch: u64) {
        if self.is_forbidden() && self.epoch.swap(epoch, Ordering::Relaxed) != epoch {
            self.state.send_replace(State::Starting);
            self.retry.notify_one();
        }
    }

    pub(super) fn subscribe(&self) -> Arc<Mutex<PendingChanges>> {
        let pending = Arc::new(Mutex::new(PendingChanges {
            is_relisted: true,
            ..PendingChanges::default()
        }));
        let mut subscribers = self.subscribers.lock();
        subscribers.retain(|subscriber| subscriber.strong_count() > 0);
        subscribers.push(Arc::downgrade(&pending));
        pending
    }

    /// Never returns.
    pub(super) async fn run(&self, api: &Api, scope: &Scope) {
        let mut reflector = Reflector {
            watch: self,
            api,
            scope: &self.retention.requested(scope),
            resume_from: None,
            last_current: None,
        };
        let mut backoff = Backoff::new(api.retry_interval());
        loop {
            let started = Instant::now();
            let outcome = reflector.session().await;
            let (outcome, pause) = backoff.after(outcome, started, Instant::now());
            if let Err(error) = outcome {
                reflector.failed(error);
            }
            timeout(pause, self.retry.notified()).await.ok();
        }
    }

    /// Call it after the table has changed.
    fn announce(&self, record: impl Fn(&mut PendingChanges)) {
        for subscriber in self.subscribers.lock().iter().filter_map(Weak::upgrade) {
            record(&mut subscriber.lock());
        }
        self.state.send_modify(|_| {});
    }
}

struct Reflector<'a> {
    watch: &'a Watch,
    api: &'a Api,
    scope: &'a Scope,
    /// None when the next session must begin with a list. That is so after any outage, since the
    /// server may have come back from a backup, with versions that mean something else.
    resume_from: Option<String>,
    last_current: Option<Instant>,
}

impl Reflector<'_> {
    async fn session(&mut self) -> Result<(), Error> {
        let version = match self.resume_from.take() {
            Some(version) => version,
            None => self.relist().await?,
        };
        let outcome = if self.scope.kind.can_watch {
            let events = match self.api.watch(self.scope, &version).await {
                Ok(Some(events)) => events,
                Ok(None) => return Ok(()),
                Err(error) => {
                    // With `list` but not `watch`, every retry would otherwise list again.
                    self.resume_from = matches!(error, Error::Forbidden(_)).then_some(version);
                    return Err(error);
                }
            };
            self.set_state(State::Current);
            self.resume_from = Some(version);
            self.read(events).await
        } else {
            self.set_state(State::Current);
            sleep(self.api.retry_interval()).await;
            Ok(())
        };
        self.last_current = Some(Instant::now());
        outcome.inspect_err(|_| self.resume_from = None)
    }

    async fn relist(&self) -> Result<String, Error> {
        let Watch {
            table, retention, ..
        } = self.watch;
        let (new, version) = self.api.list(self.scope, retention, table).await?;
        let old = std::mem::replace(&mut *table.write(), new);
        self.watch.announce(|pending| pending.is_relisted = true);
        run_blocking(move || drop(old)).await;
        Ok(version)
    }

    /// Applies events until the stream ends, breaks, falls silent or says to list again.
    async fn read(&mut self, mut events: Body) -> Result<(), Error> {
        let mut line = Vec::new();
        while let Ok(Some(Ok(frame))) = timeout(MAX_SILENCE, events.frame()).await {
            let bytes = frame.into_data().unwrap_or_default();
            for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    self.resume_from = self.apply(&std::mem::take(&mut line))?;
                    if self.resume_from.is_none() {
                        return Ok(());
                    }
                    tokio::task::coop::consume_budget().await;
                }
            }
        }
        Ok(())
    }

    /// Gives the version that the table has reached, or None if it must be listed again.
    fn apply(&self, line: &[u8]) -> Result<Option<String>, Error> {
        let event: wire::Event<'_> = wire::parse(line)?;
        if let EventType::Error = event.r#type {
            let status: Status = wire::parse(event.object.get().as_bytes())?;
            tracing::debug!(
                kind = self.scope.kind.plural,
                status.code,
                status.message,
                "listing again"
            );
            return Ok(None);
        }
        let value = wire::object(event.object, &self.scope.kind)?;
        let metadata = Metadata::of(&value);
        let version = Some(metadata.resource_version().to_owned()).filter(|it| !it.is_empty());
        let Watch {
            table, retention, ..
        } = self.watch;
        match event.r#type {
            EventType::Added | EventType::Modified => {
                let similar = table.read().nearest(&value).cloned();
                let known = table.read().get(&value).cloned();
                let (known, similar) = (known.as_ref(), similar.as_ref());
                let object = retention.store(self.scope, value.clone(), line.len(), known, similar);
                table.write().insert(object);
            }
            EventType::Deleted => table.write().remove(&value),
            EventType::Bookmark | EventType::Error => return Ok(version),
        }
        self.watch.announce(|pending| {
            (pending.keys).insert(metadata.key());
        });
        Ok(version)
    }

    fn failed(&self, error: Error) {
        if self.last_current.is_none_or(|last| last.elapsed() > GRACE) {
            self.set_state(State::Failed(error));
        }
    }

    fn set_state(&self, state: State) {
        let before = self.watch.state.borrow().clone();
        // The error is left to the lookup's result, where a sensitive name in it is hidden.
        let kind = &self.scope.kind.plural;
        match (&before, &state) {
            _ if before == state => return,
            (State::Current, State::Failed(_)) => {
                tracing::warn!(kind, "lost a watch");
            }
            (State::Failed(_), State::Current) => {
                tracing::info!(kind, "a watch works again");
            }
            _ => {}
        }
        self.watch.state.send_replace(state);
    }
}
