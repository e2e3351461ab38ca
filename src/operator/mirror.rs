//! The objects of one kind as they were last seen. No fault of the API server empties a mirror.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, watch};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::client::Resource;
use crate::objects::{Error, LabelSelector, Object, Objects, Query, Reader, identity};
use crate::spec::Key;
use crate::value::{Map, Value};

const RETRY_PAUSE: Duration = Duration::from_secs(2);
const LEAST_PAUSE: Duration = Duration::from_millis(20);

/// Where the operator looks for objects.
pub(super) struct Sources {
    objects: Arc<dyn Objects>,
    /// In order, or just `*`.
    namespaces: Vec<String>,
}

impl Sources {
    pub(super) fn new(objects: Arc<dyn Objects>, namespaces: Vec<String>) -> Sources {
        let mut namespaces = BTreeSet::from_iter(namespaces);
        if namespaces.is_empty() || namespaces.contains("*") {
            namespaces = ["*".to_owned()].into();
        }
        Sources {
            objects,
            namespaces: Vec::from_iter(namespaces),
        }
    }

    pub(super) fn mirror(&self, resource: Resource) -> Mirror {
        self.mirror_of(resource, LabelSelector::default())
    }

    pub(super) fn mirror_of(&self, resource: Resource, label_selector: LabelSelector) -> Mirror {
        let namespaces = match resource.is_namespaced {
            true => self.namespaces.clone(),
            false => vec!["*".to_owned()],
        };
        let queries = namespaces.into_iter().map(|namespace| Query {
            kind: resource.kind.into(),
            api_version: Some(resource.api_version.into()),
            namespace: Some(namespace),
            label_selector: label_selector.clone(),
            is_narrow: true,
            ..Query::default()
        });
        let (sender, seen) = watch::channel(Snapshot::default());
        let (wanted, objects) = (Arc::new(Notify::new()), self.objects.clone());
        let task = tokio::spawn(follow(objects, queries.collect(), wanted.clone(), sender));
        Mirror {
            seen,
            wanted,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

/// It asks nothing of the API server until it is first read.
pub(super) struct Mirror {
    seen: watch::Receiver<Snapshot>,
    wanted: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Mirror {
    /// Waits until the API server has given each list, or refused it.
    pub(super) async fn read(&self) -> Snapshot {
        self.read_when(Snapshot::is_settled).await
    }

    pub(super) async fn read_when(&self, condition: impl FnMut(&Snapshot) -> bool) -> Snapshot {
        self.wanted.notify_one();
        let mut seen = self.seen.clone();
        let snapshot = seen.wait_for(condition).await;
        snapshot
            .map(|snapshot| snapshot.clone())
            .unwrap_or_default()
    }

    /// For a mirror that has been read.
    pub(super) fn now(&self) -> Snapshot {
        self.seen.borrow().clone()
    }

    /// Its first answer holds every object.
    pub(super) fn follow(&self) -> Follower {
        let mut seen = self.seen.clone();
        seen.mark_changed();
        Follower {
            seen,
            last: Snapshot::default(),
        }
    }
}

pub(super) struct Follower {
    seen: watch::Receiver<Snapshot>,
    last: Snapshot,
}

/// An object that was made, changed or deleted.
pub(super) struct Change {
    pub(super) key: Key,
    pub(super) before: Option<Value>,
    pub(super) after: Option<Value>,
}

impl Change {
    /// Whether it is more than one of status.
    pub(super) fn is_edit(&self) -> bool {
        let both = self.before.as_ref().zip(self.after.as_ref());
        both.is_none_or(|(before, after)| !is_same_spec(before, after))
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Value> {
        self.before.iter().chain(&self.after)
    }
}

impl Follower {
    /// Every object as if it were new, and those that have gone since the last call.
    pub(super) fn all(&mut self) -> Vec<Change> {
        let mut changes = self.catch_up();
        changes.retain(|change| change.after.is_none());
        changes.extend(self.last.changes_since(&Snapshot::default()));
        changes
    }

    /// What has changed since the last call, which may be nothing but a list's fault. Safe to cancel.
    pub(super) async fn next(&mut self) -> Vec<Change> {
        if self.seen.changed().await.is_err() {
            return std::future::pending().await;
        }
        self.catch_up()
    }

    fn catch_up(&mut self) -> Vec<Change> {
        let now = self.seen.borrow_and_update().clone();
        let changes = now.changes_since(&self.last);
        self.last = now;
        changes
    }
}

#[derive(Clone, Default)]
pub(super) struct Snapshot(Arc<[Part]>);

/// What one watch covers.
struct Part {
    /// `*` for all.
    namespace: String,
    /// The last list, by namespace and name, or why there has been none.
    objects: Result<Arc<[Arc<Object>]>, Error>,
}

impl Part {
    fn is_same_as(&self, other: &Part) -> bool {
        match (&self.objects, &other.objects) {
            (Ok(own), Ok(others)) => own
                .iter()
                .map(Arc::as_ptr)
                .eq(others.iter().map(Arc::as_ptr)),
            (own, others) => own.as_ref().err() == others.as_ref().err(),
        }
    }
}

impl Snapshot {
    /// Those of the key's namespace whose names begin with its name.
    pub(super) fn beginning_with<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Value> {
        self.lists().flat_map(|objects| {
            let first = objects
                .partition_point(|object| identity(&object.value) < (&key.namespace, &key.name));
            objects[first..]
                .iter()
                .map(|object| &object.value)
                .take_while(|object| {
                    let (namespace, name) = identity(object);
                    namespace == &*key.namespace && name.starts_with(&*key.name)
                })
        })
    }

    /// Why the objects of this namespace are unknown.
    pub(super) fn fault(&self, namespace: &str) -> Option<&Error> {
        let part = self
            .0
            .iter()
            .find(|part| ["*", namespace].contains(&part.namespace.as_str()));
        part?.objects.as_ref().err()
    }

    pub(super) fn get(&self, key: &Key) -> Option<&Value> {
        self.lists().find_map(|objects| {
            let found = objects.binary_search_by(|object| {
                identity(&object.value).cmp(&(&key.namespace, &key.name))
            });
            Some(&objects.get(found.ok()?)?.value)
        })
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Value> {
        self.lists().flatten().map(|object| &object.value)
    }

    pub(super) fn is_settled(&self) -> bool {
        let is_open = |part: &Part| matches!(part.objects, Err(Error::Unavailable(_)));
        !self.0.is_empty() && !self.0.iter().any(is_open)
    }

    pub(super) fn has_list(&self) -> bool {
        self.lists().next().is_some()
    }

    fn lists(&self) -> impl Iterator<Item = &[Arc<Object>]> {
        self.0
            .iter()
            .filter_map(|part| part.objects.as_deref().ok())
    }

    fn changes_since(&self, earlier: &Snapshot) -> Vec<Change> {
        let (mut old, mut new) = (
            earlier.lists().flatten().peekable(),
            self.lists().flatten().peekable(),
        );
        let mut changes = Vec::new();
        loop {
            let order = match (old.peek(), new.peek()) {
                (Some(old), Some(new)) if Arc::ptr_eq(old, new) => Ordering::Equal,
                (Some(old), Some(new)) => identity(&old.value).cmp(&identity(&new.value)),
                (Some(_), None) => Ordering::Less,
                (None, _) => Ordering::Greater,
            };
            let (before, after) = (
                old.next_if(|_| order.is_le()),
                new.next_if(|_| order.is_ge()),
            );
            let Some(either) = after.or(before) else {
                return changes;
            };
            if before.map(Arc::as_ptr) != after.map(Arc::as_ptr) {
                let [before, after] = [before, after].map(|object| Some(object?.value.clone()));
                changes.push(Change {
                    key: key_of(&either.value),
                    before,
                    after,
                });
            }
        }
    }
}

async fn follow(
    objects: Arc<dyn Objects>,
    queries: Vec<Query>,
    wanted: Arc<Notify>,
    seen: watch::Sender<Snapshot>,
) {
    wanted.notified().await;
    let mut faults = vec![None; queries.len()];
    loop {
        let (reader, started) = (Reader::new(objects.clone(), "", true), Instant::now());
        let last = seen.borrow().clone();
        let mut parts = Vec::new();
        for (index, (query, fault)) in queries.iter().zip(&mut faults).enumerate() {
            let found = reader.find(query).await.map(|found| found.objects.into());
            note_fault(query, fault, found.as_ref().err());
            let kept = last.0.get(index).and_then(|part| part.objects.clone().ok());
            parts.push(Part {
                namespace: query.namespace.clone().unwrap_or_default(),
                objects: found.or_else(|error| kept.ok_or(error)),
            });
        }
        let is_same = parts.len() == last.0.len()
            && parts
                .iter()
                .zip(&*last.0)
                .all(|(new, old)| new.is_same_as(old));
        if !is_same {
            seen.send_replace(Snapshot(parts.into()));
        }
        // Each look takes in every object, so looking is kept to a small share of the time.
        let pause = (started.elapsed() * 10).clamp(LEAST_PAUSE, LEAST_PAUSE * 10);
        let reads = reader.into_reads();
        sleep(pause).await;
        // When discovery itself has failed, no watch can tell of its recovery. Where there is one,
        // looking again makes no request.
        let has_fault = faults.iter().any(Option::is_some);
        tokio::select! {
            () = reads.changed() => {}
            () = sleep(RETRY_PAUSE), if has_fault => {}
        }
    }
}

fn note_fault(query: &Query, last: &mut Option<Error>, fault: Option<&Error>) {
    let kind = &query.kind;
    match fault {
        _ if fault == last.as_ref() => {}
        None => tracing::info!(kind, "following"),
        // Every other CRD is optional.
        Some(Error::UnknownKind(_)) if kind != Resource::CANARY.kind => {
            tracing::debug!(kind, "no CRD")
        }
        Some(error @ Error::UnknownKind(_)) => {
            tracing::error!("{error}: install it with `canaryd crds | kubectl apply -f -`");
        }
        Some(error) => tracing::warn!(kind, "{error}"),
    }
    *last = fault.cloned();
}

pub(super) fn key_of(object: &Value) -> Key {
    let (namespace, name) = identity(object);
    Key::new(namespace, name)
}

/// One that only waits for its finalizers is as good as gone.
pub(super) fn is_alive(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_null()
}

/// Whether two states of an object differ in nothing that a user writes.
pub(super) fn is_same_spec(one: &Value, other: &Value) -> bool {
    const WRITTEN: [&str; 4] = ["uid", "generation", "labels", "annotations"];
    WRITTEN
        .iter()
        .all(|field| one["metadata"][field] == other["metadata"][field])
}

pub(super) fn fields(value: &Value) -> Map {
    value.as_map().cloned().unwrap_or_default()
}
