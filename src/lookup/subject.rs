//! One object while its items are being derived: its `object` field, its owner's annotations, and
//! its problems.

use jiff::Timestamp;

use super::related::{Reference, RelatedReader};
use crate::objects::Metadata;
use crate::owner::{Annotations, Place, Settings};
use crate::value::{Map, Value};

pub(super) struct Subject<'a> {
    pub(super) value: &'a Value,
    pub(super) related: &'a RelatedReader<'a>,
    pub(super) annotations: Annotations,
    /// The `object` field of its items, which all share this map.
    object: Map,
    pub(super) items: Vec<(Value, Claim)>,
    pub(super) notes: Notes,
    now: Timestamp,
}

/// Decides between endpoints of different objects at the same URL.
#[derive(Clone, Copy, Default)]
pub(super) struct Claim {
    /// A hash of the backend, or 0 if that is not known.
    pub(super) backend: u32,
    /// The higher wins.
    pub(super) rank: i32,
    pub(super) routing: Routing,
}

/// How a controller chooses among the routes that match a request.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Routing {
    /// The longest path wins, then the rank, and then the oldest.
    #[default]
    ByPath,
    /// Like `ByPath`, for an annotated path. The object's own rule matches this many bytes of it.
    Below(u16),
    /// The rank alone decides, and a tie may go either way.
    ByRank { takes_longer_paths: bool },
}

/// The findings about an object other than its items. Most objects have none.
#[derive(Default)]
pub(super) struct Notes {
    /// How many more items there would be, if they could be called.
    pub(super) left_out: usize,
    pub(super) faults: Vec<Fault>,
    /// The objects that it passes some of its requests to.
    pub(super) children: Vec<Reference>,
    pub(super) lacks_parent: bool,
    /// The result depends on the current time, so it must not be cached.
    pub(super) depends_on_time: bool,
}

#[derive(Clone)]
pub(super) struct Fault {
    pub(super) object: Map,
    /// Ends a sentence about the object.
    pub(super) text: String,
    pub(super) is_broken: bool,
    /// It is also listed in `unserved`.
    pub(super) is_unserved: bool,
}

impl Notes {
    pub(super) fn is_empty(&self) -> bool {
        self.left_out == 0 && self.faults.is_empty() && self.children.is_empty()
    }
}

impl<'a> Subject<'a> {
    /// `stored` equals `value`, and has the packed annotations, which the items must share.
    pub(super) fn new(
        value: &'a Value,
        stored: &Value,
        related: &'a RelatedReader<'a>,
        now: Timestamp,
    ) -> Subject<'a> {
        let name = Some(Metadata::of(value).namespace()).filter(|name| !name.is_empty());
        let namespace = name.and_then(|name| related.get(&Reference::of_namespace(name)));
        let namespace = namespace.unwrap_or(&Value::Null);
        let own = Annotations::of(value, Place::Object, now);
        let inherited = Annotations::of(namespace, Place::Namespace, now);
        let labels = &namespace["metadata"]["labels"];
        let mut object = summary(value, &stored["metadata"], labels);
        let accepted = inherited.accepted.iter().chain(&own.accepted).cloned();
        let settings: Map = accepted.collect();
        if !settings.as_slice().is_empty() {
            object = object.with("settings", settings.into());
        }
        let mut subject = Subject {
            value,
            related,
            annotations: Annotations::default(),
            object: object.clone(),
            items: Vec::new(),
            notes: Notes::default(),
            now,
        };
        subject.report(&own, || object.clone());
        subject.report(&inherited, || {
            summary(namespace, &namespace["metadata"], labels)
        });
        subject.annotations = own;
        subject
    }

    pub(super) fn object(&self) -> Value {
        self.object.clone().into()
    }

    pub(super) fn namespace(&self) -> &'a str {
        Metadata::of(self.value).namespace()
    }

    pub(super) fn set_class(&mut self, class: &Value) {
        if self.object.get("class") != Some(class) {
            self.object = self.object.with("class", class.clone());
        }
    }

    /// Reads the settings of a Gateway or an IngressClass. An invalid one is reported as that
    /// object's problem. Its labels are left out, because the Canary may not be allowed to read its
    /// namespace.
    pub(super) fn settings_of(&mut self, parent: &Value) -> Settings {
        let annotations = Annotations::of(parent, Place::Parent, self.now);
        self.report(&annotations, || summary(parent, &Value::Null, &Value::Null));
        annotations.settings
    }

    /// Reports an item that cannot be called, although the object is not broken.
    pub(super) fn uncallable(&mut self, text: impl Into<String>) -> &mut Fault {
        self.notes.left_out += 1;
        self.fault(self.object.clone(), text.into(), false)
    }

    /// Reports a problem that neither breaks the object nor leaves an item out.
    pub(super) fn warn(&mut self, text: &str) {
        self.fault(self.object.clone(), text.into(), false);
    }

    pub(super) fn broken(&mut self, text: impl Into<String>) -> &mut Fault {
        self.notes.left_out += 1;
        self.fault(self.object.clone(), text.into(), true)
    }

    /// Reports a route that nothing serves.
    pub(super) fn unserved(&mut self, text: impl Into<String>) {
        self.broken(text).is_unserved = true;
    }

    fn report(&mut self, annotations: &Annotations, object: impl Fn() -> Map) {
        self.notes.depends_on_time |= annotations.depends_on_time;
        for text in &annotations.faults {
            self.fault(object(), text.clone(), true);
        }
    }

    /// Adds a fault. Duplicates are merged and the number is limited, because one object can have
    /// thousands of rules.
    fn fault(&mut self, object: Map, text: String, is_broken: bool) -> &mut Fault {
        const MAX_PER_SEVERITY: usize = 20;
        let faults = &mut self.notes.faults;
        let alike = || {
            (0..)
                .zip(&*faults)
                .filter(|(_, it)| it.is_broken == is_broken)
        };
        let is_same =
            |fault: &Fault| fault.text == text && name_of(&fault.object) == name_of(&object);
        let known = alike().find(|(_, fault)| is_same(fault));
        let index = known.or_else(|| alike().nth(MAX_PER_SEVERITY - 1));
        let index = index.map(|(index, _)| index).unwrap_or_else(|| {
            faults.push(Fault {
                object,
                text: crate::results::text::message(&text),
                is_broken,
                is_unserved: false,
            });
            faults.len() - 1
        });
        &mut faults[index]
    }
}

/// Builds an item's `object` field. The labels and annotations are taken from the metadata `shown`.
pub(super) fn summary(object: &Value, shown: &Value, namespace_labels: &Value) -> Map {
    let map = |value: &Value| Value::Map(value.as_map().cloned().unwrap_or_default());
    Map::from_iter([
        ("annotations", map(&shown["annotations"])),
        ("apiVersion", object["apiVersion"].clone()),
        ("class", Value::Null),
        ("kind", object["kind"].clone()),
        ("labels", map(&shown["labels"])),
        ("name", object["metadata"]["name"].clone()),
        ("namespace", object["metadata"]["namespace"].clone()),
        ("namespaceLabels", map(namespace_labels)),
    ])
}

/// Names an item's `object`, such as `Ingress shop/web`.
pub(super) fn name_of(object: &Map) -> String {
    let text = |field| object.get(field).and_then(Value::as_str);
    let [kind, name] = ["kind", "name"].map(|field| text(field).unwrap_or_default());
    match text("namespace") {
        Some(namespace) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    }
}
