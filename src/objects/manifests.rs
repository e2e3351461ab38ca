//! Objects from files, answering as a cluster would if they had been applied to it.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use parking_lot::RwLock;
use tokio::sync::watch;

use super::kinds::{KindCatalog, split_api_version};
use super::object::identity;
use super::signal::State;
use super::table::Table;
use super::{Error, Kind, KindRef, Object, Objects, Selection, Signals, builtin};
use crate::value::{Map, Value};

/// Each of `objects` has an `apiVersion`, a `kind` and a name, as the loader makes sure.
pub(crate) fn manifests(objects: Vec<Value>) -> Arc<Manifests> {
    Arc::new(Manifests {
        contents: RwLock::new(Arc::new(Contents::new(objects, None))),
        signal: watch::Sender::new(State::Current),
    })
}

pub(crate) struct Manifests {
    contents: RwLock<Arc<Contents>>,
    signal: watch::Sender<State>,
}

impl Manifests {
    pub(crate) fn replace(&self, objects: Vec<Value>) {
        let before = self.contents.read().clone();
        let contents = Contents::new(objects, Some(&before));
        *self.contents.write() = Arc::new(contents);
        self.signal.send_replace(State::Current);
    }

    fn read(&self, signals: &Signals) -> Arc<Contents> {
        signals.hold(&self.signal.subscribe());
        self.contents.read().clone()
    }
}

impl Objects for Manifests {
    fn kind<'a>(
        &'a self,
        kind_ref: &'a KindRef,
        signals: &'a Signals,
    ) -> BoxFuture<'a, Result<Arc<Kind>, Error>> {
        ready(self.read(signals).catalog.find(kind_ref)).boxed()
    }

    fn candidates<'a>(
        &'a self,
        selection: &'a Selection<'a>,
        signals: &'a Signals,
    ) -> BoxFuture<'a, Result<Vec<Arc<Object>>, Error>> {
        let contents = self.read(signals);
        let table = contents.tables.get(&GroupKind::of(selection.kind));
        let objects = table.map(|table| table.select(selection));
        ready(Ok(objects.unwrap_or_default())).boxed()
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct GroupKind(String, String);

impl GroupKind {
    fn of(kind: &Kind) -> GroupKind {
        GroupKind(kind.group.clone(), kind.name.to_string())
    }

    fn of_object(object: &Value) -> GroupKind {
        let group = split_api_version(text(&object["apiVersion"])).0;
        GroupKind(group.to_owned(), text(&object["kind"]).to_owned())
    }
}

struct Contents {
    catalog: KindCatalog,
    tables: HashMap<GroupKind, Table>,
}

impl Contents {
    fn new(objects: Vec<Value>, before: Option<&Contents>) -> Contents {
        let mut kinds = HashMap::new();
        let defined = objects.iter().filter_map(defined_kind);
        for kind in builtin::kinds().into_iter().chain(defined) {
            kinds.entry(GroupKind::of(&kind)).or_insert(Arc::new(kind));
        }

        let mut tables = HashMap::<GroupKind, Table>::new();
        let mut previous = None;
        for object in objects {
            let key = GroupKind::of_object(&object);
            let kind = kinds.entry(key.clone());
            let kind = kind.or_insert_with(|| Arc::new(guessed_kind(&object)));
            let object = as_applied(&object, kind);
            let stored = before.and_then(|before| before.tables.get(&key)?.get(&object));
            let object = Object::new(kind, object, true, stored.or(previous.as_ref()));
            previous = Some(object.clone());
            tables.entry(key).or_default().insert(object);
        }
        let mut kinds: Vec<_> = kinds.into_values().collect();
        kinds.sort_by_key(|kind| kind.api_version.clone());
        let catalog = KindCatalog {
            kinds,
            stale_groups: Vec::new(),
            is_cluster: false,
        };
        Contents { catalog, tables }
    }
}

fn defined_kind(object: &Value) -> Option<Kind> {
    if text(&object["kind"]) != "CustomResourceDefinition" {
        return None;
    }
    let (spec, names) = (&object["spec"], &object["spec"]["names"]);
    let first = spec["versions"].items().first()?;
    let version = first["name"].as_str()?;
    let api_version = format!("{}/{version}", spec["group"].as_str()?);
    let is_namespaced = text(&spec["scope"]) != "Cluster";
    let short_names = (names["shortNames"].items().iter()).chain([&names["singular"]]);
    Some(Kind {
        may_have_status: !first["subresources"]["status"].is_null(),
        plural: names["plural"].as_str()?.to_owned(),
        short_names: (short_names.filter_map(Value::as_str).map(String::from)).collect(),
        ..Kind::assumed(&api_version, names["kind"].as_str()?, is_namespaced)
    })
}

/// With no CRD to say, an object that lacks a namespace is cluster-scoped if it came from a
/// cluster or its kind is named like such kinds. Charts leave the namespace out of any object.
fn guessed_kind(object: &Value) -> Kind {
    let name = text(&object["kind"]);
    let is_cluster_scoped = identity(object).0.is_empty()
        && (!object["metadata"]["uid"].is_null()
            || (name.starts_with("Cluster") && name != "Cluster")
            || name.ends_with("Class"));
    Kind::assumed(text(&object["apiVersion"]), name, !is_cluster_scoped)
}

fn as_applied(object: &Value, kind: &Kind) -> Value {
    let fields = |value: &Value| -> Map { value.as_map().cloned().unwrap_or_default() };
    let written = &object["metadata"];
    let scalar = |field| written[field].scalar_text().filter(|text| !text.is_empty());
    let name = scalar("name").or_else(|| scalar("generateName"));
    let name = Value::from(name.as_deref());

    let mut metadata = fields(written).without("managedFields");
    metadata = match (kind.is_namespaced, scalar("namespace")) {
        (true, given) => metadata.with("namespace", given.as_deref().unwrap_or("default").into()),
        (false, _) => metadata.without("namespace"),
    };
    if kind.group.is_empty() && &*kind.name == "Namespace" {
        let labels = fields(&written["labels"]).with("kubernetes.io/metadata.name", name.clone());
        metadata = metadata.with("labels", labels.into());
    }
    let metadata = metadata.with("name", name);
    fields(object).with("metadata", metadata.into()).into()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
