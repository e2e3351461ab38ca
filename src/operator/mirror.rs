//! The objects of one kind as they were last seen. No error of the API server empties a mirror.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::client::Resource;
use crate::objects::{Error, LabelSelector, Metadata, Query, Subscription, Update, Watched};
use crate::spec::Key;
use crate::value::Value;

/// Lets a burst of changes gather, since each batch has the engine link its specs again.
const BATCH_PAUSE: Duration = Duration::from_millis(20);

/// Where the operator looks for objects.
pub(super) struct Sources {
    pub(super) objects: Watched,
    /// Sorted, or just `*`.
    namespaces: Vec<String>,
}

impl Sources {
    pub(super) fn new(objects: Watched, namespaces: Vec<String>) -> Sources {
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
        let inner = Arc::new(Inner::new(resource, &namespaces));
        let followers = namespaces.into_iter().map(|namespace| {
            let query = Query {
                kind: resource.kind.into(),
                api_version: Some(resource.api_version.into()),
                namespace: Some(namespace.clone()),
                label_selector: label_selector.clone(),
                ..Query::default()
            };
            let subscription = Subscription::new(self.objects.clone(), query);
            inner.clone().follow(namespace, subscription)
        });
        let (all, wanted) = (join_all(followers), Arc::new(Notify::new()));
        let first_read = wanted.clone().notified_owned();
        let task = tokio::spawn(async move {
            first_read.await;
            all.await;
        });
        Mirror {
            inner,
            wanted,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

/// It asks nothing of the API server until it is first waited for.
pub(super) struct Mirror {
    inner: Arc<Inner>,
    wanted: Arc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Mirror {
    /// Waits until the API server has given each list, or refused it.
    pub(super) async fn synced(&self) -> &Mirror {
        self.wait_for(Contents::is_settled).await;
        self
    }

    pub(super) async fn wait_for(&self, condition: impl FnMut(&Contents) -> bool) {
        self.wanted.notify_one();
        let mut contents = self.inner.contents.subscribe();
        contents.wait_for(condition).await.ok();
    }

    pub(super) fn get(&self, key: &Key) -> Option<Value> {
        self.read().get(key).cloned()
    }

    /// Updates are blocked while this is held.
    pub(super) fn read(&self) -> watch::Ref<'_, Contents> {
        self.inner.contents.borrow()
    }

    /// Its first batch holds every object.
    pub(super) fn changes(&self) -> ChangeFeed {
        ChangeFeed::new(self.inner.clone())
    }
}

#[derive(Clone, Default)]
pub(super) struct Contents {
    objects: BTreeMap<Key, Value>,
    /// By namespace, or `*`: whether there has been a list, or why not. None until it is asked.
    lists: BTreeMap<String, Option<Result<(), Error>>>,
}

impl Contents {
    pub(super) fn get(&self, key: &Key) -> Option<&Value> {
        self.objects.get(key)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    /// Those of the key's namespace whose names begin with its name.
    pub(super) fn with_prefix<'a>(&'a self, prefix: &'a Key) -> impl Iterator<Item = &'a Value> {
        let matching = self.objects.range(prefix..).take_while(|(key, _)| {
            key.namespace == prefix.namespace && key.name.starts_with(&*prefix.name)
        });
        matching.map(|(_, object)| object)
    }

    /// Why the objects of this namespace are unknown.
    pub(super) fn error(&self, namespace: &str) -> Option<&Error> {
        let list = self.lists.get("*").or_else(|| self.lists.get(namespace));
        list?.as_ref()?.as_ref().err()
    }

    pub(super) fn is_settled(&self) -> bool {
        (self.lists.values()).all(|list| !matches!(list, None | Some(Err(Error::Unavailable(_)))))
    }

    pub(super) fn has_list(&self) -> bool {
        self.lists.values().any(|list| *list == Some(Ok(())))
    }

    /// The changes that make the objects of `namespace` equal to `listed`.
    fn difference(&self, namespace: &str, listed: Vec<Value>) -> Vec<(Key, Option<Value>)> {
        let start = Key::new(if namespace == "*" { "" } else { namespace }, "");
        let known = self.objects.range(start..).map(|(key, _)| key);
        let known = known.take_while(|key| namespace == "*" || *key.namespace == *namespace);
        let mut changes = BTreeMap::from_iter(known.map(|key| (key.clone(), None)));
        changes.extend(
            listed
                .into_iter()
                .map(|object| (key_of(&object), Some(object))),
        );
        Vec::from_iter(changes)
    }
}

/// For each object that has changed since a feed's last batch, its state at that time.
type Backlog = Mutex<BTreeMap<Key, Option<Value>>>;

struct Inner {
    resource: Resource,
    contents: watch::Sender<Contents>,
    /// Each is read and written under the lock of `contents`, so the two agree.
    backlogs: Mutex<Vec<Weak<Backlog>>>,
}

impl Inner {
    fn new(resource: Resource, namespaces: &[String]) -> Inner {
        let lists = namespaces.iter().map(|name| (name.clone(), None));
        Inner {
            resource,
            contents: watch::Sender::new(Contents {
                objects: BTreeMap::new(),
                lists: lists.collect(),
            }),
            backlogs: Mutex::default(),
        }
    }

    async fn follow(self: Arc<Self>, namespace: String, mut subscription: Subscription) {
        let mut has_failed = false;
        loop {
            let update = subscription.next().await;
            match &update {
                Update::Failed(error) => log_error(self.resource, error),
                _ if has_failed => tracing::info!(kind = self.resource.kind, "following"),
                _ => {}
            }
            has_failed = matches!(update, Update::Failed(_));
            self.apply(&namespace, update);
            tokio::time::sleep(BATCH_PAUSE).await;
        }
    }

    fn apply(&self, namespace: &str, update: Update) {
        self.contents.send_if_modified(|contents| {
            let before = contents.lists.get(namespace).cloned().flatten();
            let (list, changes) = match update {
                Update::Failed(_) if before == Some(Ok(())) => return false,
                Update::Failed(error) => (Some(Err(error)), Vec::new()),
                Update::Listed(objects) => (Some(Ok(())), contents.difference(namespace, objects)),
                Update::Changed(changes) => (before.clone(), changes),
            };
            let mut is_modified = list != before;
            contents.lists.insert(namespace.to_owned(), list);
            let backlogs = Vec::from_iter(self.backlogs.lock().iter().filter_map(Weak::upgrade));
            for (key, object) in changes {
                if contents.get(&key) == object.as_ref() {
                    continue;
                }
                is_modified = true;
                let old = match object {
                    Some(object) => contents.objects.insert(key.clone(), object),
                    None => contents.objects.remove(&key),
                };
                for backlog in &backlogs {
                    backlog.lock().entry(key.clone()).or_insert(old.clone());
                }
            }
            is_modified
        });
    }
}

fn log_error(resource: Resource, error: &Error) {
    let kind = resource.kind;
    match error {
        // Every other CRD is optional.
        Error::UnknownKind(_) if resource != Resource::CANARY => tracing::debug!(kind, "no CRD"),
        Error::UnknownKind(_) => {
            tracing::error!("{error}: install it with `canaryd crds | kubectl apply -f -`");
        }
        _ => tracing::warn!(kind, "{error}"),
    }
}

/// One consumer's changes. A slow one gets a single change for each object, however many it missed.
pub(super) struct ChangeFeed {
    contents: watch::Receiver<Contents>,
    backlog: Arc<Backlog>,
}

impl ChangeFeed {
    fn new(inner: Arc<Inner>) -> ChangeFeed {
        let mut contents = inner.contents.subscribe();
        contents.mark_changed();
        let now = inner.contents.borrow();
        let backlog = now.objects.keys().map(|key| (key.clone(), None));
        let backlog = Arc::new(Mutex::new(backlog.collect()));
        inner.backlogs.lock().push(Arc::downgrade(&backlog));
        ChangeFeed { contents, backlog }
    }

    /// What has changed since the last call. It is empty when only a list has been given or
    /// refused. Safe to cancel.
    pub(super) async fn next(&mut self) -> Vec<Change> {
        if self.contents.changed().await.is_err() {
            return std::future::pending().await;
        }
        let contents = self.contents.borrow_and_update();
        changes(std::mem::take(&mut self.backlog.lock()), &contents)
    }

    /// Every object as if it were new, and those that have gone since the last call.
    pub(super) fn all(&mut self) -> Vec<Change> {
        let contents = self.contents.borrow_and_update();
        let mut backlog = std::mem::take(&mut *self.backlog.lock());
        backlog.extend(contents.objects.keys().map(|key| (key.clone(), None)));
        changes(backlog, &contents)
    }
}

fn changes(backlog: BTreeMap<Key, Option<Value>>, now: &Contents) -> Vec<Change> {
    let changes = backlog.into_iter().filter_map(|(key, before)| {
        let after = now.get(&key).cloned();
        (before.is_some() || after.is_some()).then_some(Change { key, before, after })
    });
    changes.collect()
}

/// An object that was made, changed or deleted.
pub(super) struct Change {
    pub(super) key: Key,
    pub(super) before: Option<Value>,
    pub(super) after: Option<Value>,
}

impl Change {
    /// Whether more than the status has changed.
    pub(super) fn is_edit(&self) -> bool {
        let both = self.before.as_ref().zip(self.after.as_ref());
        both.is_none_or(|(before, after)| !is_same_spec(before, after))
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Value> {
        self.before.iter().chain(&self.after)
    }
}

pub(super) fn key_of(object: &Value) -> Key {
    Metadata::of(object).key()
}

/// An object that only waits for its finalizers counts as gone.
pub(super) fn is_alive(object: &Value) -> bool {
    !Metadata::of(object).is_terminating()
}

/// Whether two states of an object differ in nothing that a user writes.
pub(super) fn is_same_spec(one: &Value, other: &Value) -> bool {
    let [one, other] = [one, other].map(Metadata::of);
    (one.uid(), one.generation()) == (other.uid(), other.generation())
        && (one.labels(), one.annotations()) == (other.labels(), other.annotations())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::yaml;

    fn object(namespace: &str, name: &str, generation: u32) -> Value {
        let text =
            format!("metadata: {{namespace: {namespace}, name: {name}, generation: {generation}}}");
        yaml::parse(&text).unwrap()
    }

    fn changed(object: Value) -> Update {
        Update::Changed(vec![(key_of(&object), Some(object))])
    }

    /// Each as its key and its generations before and after, with 0 for absent.
    fn describe(changes: Vec<Change>) -> Vec<String> {
        let generation =
            |object: Option<Value>| object.map_or(0, |it| Metadata::of(&it).generation());
        let one = |Change { key, before, after }| {
            format!("{key} {}>{}", generation(before), generation(after))
        };
        changes.into_iter().map(one).collect()
    }

    #[tokio::test]
    async fn a_feed_gets_only_what_changed_and_an_error_empties_nothing() {
        let inner = Arc::new(Inner::new(Resource::CANARY, &["a".into(), "b".into()]));
        inner.apply(
            "a",
            Update::Listed(vec![object("a", "x", 1), object("a", "y", 1)]),
        );
        assert!(!inner.contents.borrow().is_settled());
        inner.apply("b", Update::Listed(vec![object("b", "x", 1)]));
        let mut feed = ChangeFeed::new(inner.clone());
        assert_eq!(
            describe(feed.next().await),
            ["a/x 0>1", "a/y 0>1", "b/x 0>1"]
        );

        inner.apply("a", changed(object("a", "x", 2)));
        inner.apply("a", changed(object("a", "x", 3)));
        inner.apply("a", changed(object("a", "brief", 1)));
        inner.apply("a", Update::Changed(vec![(Key::new("a", "brief"), None)]));
        inner.apply("b", Update::Failed(Error::Unavailable("away".into())));
        assert_eq!(describe(feed.next().await), ["a/x 1>3"]);
        assert_eq!(inner.contents.borrow().error("b"), None);

        inner.apply(
            "a",
            Update::Listed(vec![object("a", "x", 3), object("a", "z", 1)]),
        );
        assert_eq!(describe(feed.next().await), ["a/y 1>0", "a/z 0>1"]);
        inner.apply("b", Update::Listed(Vec::new()));
        assert_eq!(describe(feed.all()), ["a/x 0>3", "a/z 0>1", "b/x 1>0"]);
    }
}
