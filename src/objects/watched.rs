//! The source for a daemon: watches that start on demand, are shared, and stop when unused.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::scope::{Detail, Scope};
use super::signal::{Signal, State, settled};
use super::watch::Watch;
use super::{Api, Error, Kind, Object, Objects, Request, Signals, Spelling};

/// How long a watch outlives its last reader, so that an edited Canary finds it still there.
const LINGER: Duration = Duration::from_secs(20);
/// Each is a connection, and a `forEach` could otherwise open any number of them. The count is by
/// namespace, so that a tenant can use up only its own.
const MOST_NARROW: usize = 1_000;

#[derive(Clone)]
pub(crate) struct Watched {
    api: Arc<Api>,
    running: Arc<Mutex<Running>>,
}

#[derive(Default)]
struct Running {
    watches: HashMap<Subject, Arc<Watch>>,
    /// How many are narrow, by namespace.
    narrow: HashMap<String, usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    Objects(Scope),
    /// The catalog, followed only while some spec names a kind that it lacks.
    Kinds,
}

impl Subject {
    /// The namespace, or `*`, of a watch whose name or selector comes from a spec.
    fn narrow_in(&self) -> Option<&str> {
        match self {
            Subject::Objects(scope) if scope.name.is_some() || scope.kind.is_secret() => {
                Some(scope.namespace.as_deref().unwrap_or("*"))
            }
            _ => None,
        }
    }
}

impl Running {
    fn check_room(&self, subject: &Subject) -> Result<(), Error> {
        let is_full = |namespace: &&str| self.narrow.get(*namespace) >= Some(&MOST_NARROW);
        match subject.narrow_in().filter(is_full) {
            Some(namespace) if !self.watches.contains_key(subject) => Err(Error::Limit(format!(
                "namespace {namespace} is at the limit of 1,000 watches of Secrets and single objects"
            ))),
            _ => Ok(()),
        }
    }

    fn remove(&mut self, subject: &Subject) {
        self.watches.remove(subject);
        if let Some(namespace) = subject.narrow_in()
            && let Some(count @ 2..) = self.narrow.remove(namespace)
        {
            self.narrow.insert(namespace.to_owned(), count - 1);
        }
    }
}

impl Watched {
    pub(crate) fn new(api: Arc<Api>) -> Watched {
        let running = Arc::default();
        Watched { api, running }
    }

    async fn find_kind(&self, spelling: &Spelling, signals: &Signals) -> Result<Arc<Kind>, Error> {
        if let Ok(kind) = self.api.catalog().await?.find(spelling) {
            return Ok(kind);
        }
        let (_, mut signal) = self.join(&mut self.running.lock(), Subject::Kinds);
        signals.hold(&signal);
        settled(&mut signal).await?;
        self.api.catalog().await?.find(spelling)
    }

    /// The widest watch that RBAC allows.
    async fn watch_for(
        &self,
        request: &Request<'_>,
        signals: &Signals,
    ) -> Result<Arc<Watch>, Error> {
        let mut subjects: Vec<_> = request.scopes().into_iter().map(Subject::Objects).collect();
        // Wider ones than a watch that works were refused before, and are not tried at every run.
        let working = subjects.iter().position(|subject| self.is_allowed(subject));
        let mut subjects = subjects.drain(working.unwrap_or(0)..).peekable();
        while let Some(subject) = subjects.next() {
            let (watch, mut signal) = {
                let mut running = self.running.lock();
                running.check_room(&subject)?;
                self.join(&mut running, subject)
            };
            // Held before the wait, so that a list which outlasts the step's timeout goes on.
            let is_newly_held = signals.hold(&signal);
            match settled(&mut signal).await {
                Err(Error::Forbidden(_)) if subjects.peek().is_some() => {
                    if is_newly_held {
                        signals.release(&signal);
                    }
                }
                outcome => return outcome.map(|()| watch),
            }
        }
        Err(Error::Invalid("nothing to watch".into()))
    }

    fn is_allowed(&self, subject: &Subject) -> bool {
        let running = self.running.lock();
        let state = running
            .watches
            .get(subject)
            .map(|watch| watch.state.borrow());
        state.is_some_and(|state| !matches!(*state, State::Failed(Error::Forbidden(_))))
    }

    /// Signals are handed out under the lock that a watch takes to stop, so none is left dangling.
    fn join(&self, running: &mut Running, subject: Subject) -> (Arc<Watch>, Signal) {
        let Running { watches, narrow } = running;
        let watch = watches.entry(subject).or_insert_with_key(|subject| {
            if let Some(namespace) = subject.narrow_in() {
                *narrow.entry(namespace.to_owned()).or_default() += 1;
            }
            let watch = Arc::new(Watch::new());
            tokio::spawn(self.clone().keep(subject.clone(), watch.clone()));
            watch
        });
        (watch.clone(), watch.state.subscribe())
    }

    fn keep(self, subject: Subject, watch: Arc<Watch>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            let follow = async {
                match &subject {
                    Subject::Objects(scope) => watch.follow(&self.api, scope).await,
                    Subject::Kinds => self.follow_kinds(&watch).await,
                }
            };
            tokio::select! {
                () = follow => {}
                () = self.retire(&subject, &watch) => {}
            }
            super::off_thread(move || drop(watch)).await;
        })
    }

    async fn retire(&self, subject: &Subject, watch: &Watch) {
        loop {
            watch.state.closed().await;
            sleep(LINGER).await;
            let mut running = self.running.lock();
            if watch.state.is_closed() {
                running.remove(subject);
                return;
            }
        }
    }

    /// Discovers again whenever a CRD changes or, where RBAC hides CRDs, at intervals.
    async fn follow_kinds(&self, watch: &Watch) {
        // Discovery shows a new CRD a little later than the watch does.
        const SETTLING: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(3)];
        let poll = self.api.retry_interval() / 2;
        let kind = Kind::assumed("apiextensions.k8s.io/v1", "CustomResourceDefinition", false);
        let subject = Subject::Objects(Scope {
            detail: Detail::Metadata,
            ..Scope::all(Arc::new(kind))
        });
        let (_, mut definitions) = self.join(&mut self.running.lock(), subject);
        let rediscover = async || {
            let outcome = self.api.rediscover().await;
            let state = outcome.map_or_else(State::Failed, |()| State::Current);
            watch.state.send_replace(state);
        };
        rediscover().await;
        loop {
            let is_told = *definitions.borrow() == State::Current;
            let is_good = *watch.state.borrow() == State::Current;
            if timeout(poll, definitions.changed()).await.is_ok() {
                for pause in SETTLING {
                    sleep(pause).await;
                    rediscover().await;
                }
            } else if !(is_told && is_good) {
                rediscover().await;
            }
        }
    }
}

impl Objects for Watched {
    fn kind<'a>(
        &'a self,
        spelling: &'a Spelling,
        signals: &'a Signals,
    ) -> BoxFuture<'a, Result<Arc<Kind>, Error>> {
        self.find_kind(spelling, signals).boxed()
    }

    fn candidates<'a>(
        &'a self,
        request: &'a Request<'a>,
        signals: &'a Signals,
    ) -> BoxFuture<'a, Result<Vec<Arc<Object>>, Error>> {
        Box::pin(async {
            let watch = self.watch_for(request, signals).await?;
            Ok(watch.table.read().select(request))
        })
    }
}
