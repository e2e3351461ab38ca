//! Keeps one table equal to the cluster: a list, then a watch, and again whenever that breaks.
//!
//! A new list is built aside and swapped in whole, so the table is never empty or partial.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::RwLock;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::api::MIN_RETRY_INTERVAL;
use super::scope::Scope;
use super::signal::State;
use super::table::Table;
use super::wire::{self, Change};
use super::{Api, Error, off_thread};

/// The API server sends a bookmark about once a minute. Past this the connection may be dead with
/// no word of it, and opening it again costs no list.
const LONGEST_SILENCE: Duration = Duration::from_secs(90);
/// How long the table still counts as current without a watch: one of several API servers going
/// away is no outage.
const GRACE: Duration = Duration::from_secs(5);
/// A session that ends sooner than this is followed by ever longer pauses.
const STEADY: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// An API server that has just started refuses everything until it has read its roles.
const ROLES_READ: Duration = Duration::from_secs(10);

pub(super) struct Watch {
    pub(super) table: Arc<RwLock<Table>>,
    pub(super) state: watch::Sender<State>,
}

impl Watch {
    pub(super) fn new() -> Watch {
        Watch {
            table: Arc::default(),
            state: watch::Sender::new(State::Starting),
        }
    }

    /// Never ends.
    pub(super) async fn follow(&self, api: &Api, scope: &Scope) {
        let mut follower = Follower {
            watch: self,
            api,
            scope,
            resume_from: None,
            last_current: None,
        };
        let (mut pause, mut last_away) = (Duration::ZERO, None::<Instant>);
        loop {
            let started = Instant::now();
            let outcome = follower.session().await.map_err(|error| match error {
                Error::Forbidden(_) if last_away.is_some_and(|at| at.elapsed() < ROLES_READ) => {
                    Error::Unavailable("the API server has just started, and refuses".into())
                }
                Error::Unavailable(_) => {
                    last_away = Some(Instant::now());
                    error
                }
                other => other,
            });
            let longest = match &outcome {
                Ok(()) | Err(Error::Unavailable(_)) => LONGEST_PAUSE.min(api.retry_interval()),
                Err(_) => api.retry_interval(),
            };
            pause = match started.elapsed() > STEADY {
                true => Duration::ZERO,
                false => (pause * 2).clamp(MIN_RETRY_INTERVAL, longest),
            };
            if let Err(error) = outcome {
                follower.failed(error);
            }
            sleep(pause).await;
        }
    }
}

struct Follower<'a> {
    watch: &'a Watch,
    api: &'a Api,
    scope: &'a Scope,
    /// None when the next session must begin with a list. That is so after any outage, since the
    /// server may have come back from a backup, with versions that mean something else.
    resume_from: Option<String>,
    last_current: Option<Instant>,
}

impl Follower<'_> {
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
        let (table, version) = self.api.list(self.scope, &self.watch.table).await?;
        let old = std::mem::replace(&mut *self.watch.table.write(), table);
        self.watch.state.send_modify(|_| {});
        off_thread(move || drop(old)).await;
        Ok(version)
    }

    /// Applies events until the stream ends, breaks, falls silent or says to list again.
    async fn read(&mut self, mut events: Body) -> Result<(), Error> {
        let mut line = Vec::new();
        while let Ok(Some(Ok(frame))) = timeout(LONGEST_SILENCE, events.frame()).await {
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
        if let Change::Error = event.r#type {
            let status: wire::Status = wire::parse(event.object.get().as_bytes())?;
            tracing::debug!(
                kind = self.scope.kind.plural,
                status.code,
                status.message,
                "listing again"
            );
            return Ok(None);
        }
        let value = wire::object(event.object, &self.scope.kind)?;
        let version = value["metadata"]["resourceVersion"]
            .as_str()
            .map(String::from);
        let table = &self.watch.table;
        match event.r#type {
            Change::Added | Change::Modified => {
                let like = table.read().nearest(&value).cloned();
                let object = self.scope.store(value, like.as_ref());
                table.write().insert(object);
            }
            Change::Deleted => table.write().remove(&value),
            Change::Bookmark | Change::Error => return Ok(version),
        }
        self.watch.state.send_modify(|_| {});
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
