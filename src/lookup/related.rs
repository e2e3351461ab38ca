//! The other objects that an object's endpoints depend on, such as a route's Gateway.
//!
//! Deriving does no I/O. It reads through a [`RelatedReader`], which records what has not been
//! fetched yet. The caller fetches that and derives again.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use futures::future::join_all;
use parking_lot::Mutex;

use super::query::{Finder, is_single_namespace};
use crate::objects::{Error, Metadata, Object, Query};
use crate::value::{Value, intern};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Relation {
    Namespace,
    IngressClass,
    Gateway,
    ListenerSet,
    ExperimentalListenerSet,
    IstioGateway,
    VirtualService,
    HttpProxy,
    Service,
    EndpointSlice,
}

impl Relation {
    pub(super) fn group_and_kind(self) -> (&'static str, &'static str) {
        match self {
            Relation::Namespace => ("v1", "Namespace"),
            Relation::IngressClass => ("networking.k8s.io", "IngressClass"),
            Relation::Gateway => ("gateway.networking.k8s.io", "Gateway"),
            Relation::ListenerSet => ("gateway.networking.k8s.io", "ListenerSet"),
            Relation::ExperimentalListenerSet => ("gateway.networking.x-k8s.io", "XListenerSet"),
            Relation::IstioGateway => ("networking.istio.io", "Gateway"),
            Relation::VirtualService => ("networking.istio.io", "VirtualService"),
            Relation::HttpProxy => ("projectcontour.io", "HTTPProxy"),
            Relation::Service => ("v1", "Service"),
            Relation::EndpointSlice => ("discovery.k8s.io", "EndpointSlice"),
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Reference {
    pub(super) relation: Relation,
    /// `None` means every namespace.
    namespace: Option<Arc<str>>,
    name: Option<Arc<str>>,
    /// A label selector, as text.
    labels: Option<Arc<str>>,
    /// An untrusted Canary may read the object, because it shows only where the Canary's own route
    /// is served.
    is_exempt: bool,
}

impl Reference {
    pub(super) fn new(relation: Relation, namespace: &str, name: &str) -> Reference {
        Reference {
            name: Some(intern(name)),
            ..Reference::all(relation).within(namespace)
        }
    }

    pub(super) fn of_namespace(name: &str) -> Reference {
        Reference::new(Relation::Namespace, name, name)
    }

    pub(super) fn all(relation: Relation) -> Reference {
        use Relation::{EndpointSlice, HttpProxy, Service, VirtualService};
        Reference {
            relation,
            namespace: None,
            name: None,
            labels: None,
            is_exempt: ![VirtualService, HttpProxy, Service, EndpointSlice].contains(&relation),
        }
    }

    pub(super) fn within(mut self, namespace: &str) -> Reference {
        self.namespace = Some(intern(namespace));
        self
    }

    pub(super) fn labelled(mut self, selector: &str) -> Reference {
        self.labels = Some(intern(selector));
        self
    }

    pub(super) fn exempt(mut self) -> Reference {
        self.is_exempt = true;
        self
    }

    pub(super) fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }

    /// `namespace/name`
    pub(super) fn place(&self) -> String {
        let name = self.name.as_deref().unwrap_or_default();
        format!("{}/{name}", self.namespace())
    }

    /// Returns `None` if the reference is malformed, and so can name no object.
    fn query(&self) -> Option<Query> {
        let (group, kind) = self.relation.group_and_kind();

        if !self.namespace.as_deref().is_none_or(is_single_namespace)
            || self.name.as_deref() == Some("")
        {
            return None;
        }
        Some(Query {
            kind: kind.into(),
            api_version: Some(group.into()),
            name: self.name.as_deref().map(String::from),
            namespace: Some(self.namespace.as_deref().unwrap_or("*").into()),
            label_selector: self.labels.as_deref().unwrap_or_default().parse().ok()?,
            is_exempt: self.is_exempt,
            ..Query::default()
        })
    }
}

/// What was found for one reference.
#[derive(Default)]
pub(super) struct Fetched {
    /// The objects, sorted by namespace and then by name.
    pub(super) objects: Vec<Arc<Object>>,
    /// Why the objects could not be read. That is rarely fatal, because most related objects only
    /// refine the result.
    refusal: Option<Error>,
    fingerprint: u64,
    parents: OnceLock<HashMap<Reference, Vec<usize>>>,
    ports: Mutex<HashMap<String, Option<u16>>>,
}

impl Fetched {
    fn new(objects: Vec<Arc<Object>>, refusal: Option<Error>) -> Fetched {
        let mut hasher = DefaultHasher::new();
        refusal.is_some().hash(&mut hasher);
        (objects.iter()).for_each(|object| object.serial.hash(&mut hasher));
        Fetched {
            objects,
            refusal,
            fingerprint: hasher.finish(),
            ..Fetched::default()
        }
    }

    pub(super) fn is_refused(&self) -> bool {
        self.refusal.is_some()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        self.objects.iter().map(|object| &object.value)
    }

    /// Finds an object by name. The objects must all have the same namespace, or none.
    pub(super) fn named(&self, name: &str) -> Option<&Arc<Object>> {
        let order = |object: &Arc<Object>| Metadata::of(&object.value).name().cmp(name);
        self.objects.get(self.objects.binary_search_by(order).ok()?)
    }

    /// Returns the objects that have `child` among their `children`. The index is cached, so every
    /// call must pass the same function.
    pub(super) fn parents_of(
        &self,
        child: &Reference,
        children: fn(&Value) -> Vec<Reference>,
    ) -> Vec<&Value> {
        let index = self.parents.get_or_init(|| {
            let mut index: HashMap<_, Vec<_>> = HashMap::new();
            for (place, parent) in self.values().enumerate() {
                for child in BTreeSet::from_iter(children(parent)) {
                    index.entry(child).or_default().push(place);
                }
            }
            index
        });
        let places = index.get(child).into_iter().flatten();
        places.map(|place| &self.objects[*place].value).collect()
    }

    /// Caches a port by `question`, because many routes search the same long list of Services.
    pub(super) fn port(&self, question: String, find: impl FnOnce() -> Option<u16>) -> Option<u16> {
        *self.ports.lock().entry(question).or_insert_with(find)
    }
}

/// References, each with the fingerprint of the answer that it had.
pub(super) type Inputs = [(Reference, u64)];

#[derive(Default)]
pub(super) struct Related(HashMap<Reference, Fetched>);

impl Related {
    pub(super) async fn fetch(
        &mut self,
        mut references: BTreeSet<Reference>,
        finder: Finder<'_>,
    ) -> Result<(), Error> {
        // Fetches run concurrently, because a daemon may have to ask the API server for each new
        // reference.
        const CONCURRENCY: usize = 16;
        self.fetch_many_namespaces(&mut references, finder).await?;
        for some in Vec::from_iter(references).chunks(CONCURRENCY) {
            tokio::task::consume_budget().await;
            let answers = join_all(some.iter().map(|one| fetch(one, finder))).await;
            for (reference, answer) in some.iter().zip(answers) {
                self.0.insert(reference.clone(), answer?);
            }
        }
        Ok(())
    }

    /// Past a few Namespaces, one list of all is cheaper.
    async fn fetch_many_namespaces(
        &mut self,
        references: &mut BTreeSet<Reference>,
        finder: Finder<'_>,
    ) -> Result<(), Error> {
        const FEW: usize = 2;
        let is_namespace = |one: &Reference| one.relation == Relation::Namespace;
        if references.iter().filter(|one| is_namespace(one)).count() <= FEW {
            return Ok(());
        }
        let all = fetch(&Reference::all(Relation::Namespace), finder).await?;
        for reference in references.extract_if(.., is_namespace) {
            let found = Vec::from_iter(all.named(reference.namespace()).cloned());
            (self.0).insert(reference, Fetched::new(found, all.refusal.clone()));
        }
        Ok(())
    }

    pub(super) fn object(&self, reference: &Reference) -> Option<&Arc<Object>> {
        self.0.get(reference)?.objects.first()
    }

    /// Whether every input still has the same fingerprint. The error lists the inputs that are not
    /// fetched yet.
    pub(super) fn is_unchanged(&self, inputs: &Inputs) -> Result<bool, Vec<Reference>> {
        let mut missing = Vec::new();
        for (reference, fingerprint) in inputs {
            match self.0.get(reference) {
                Some(answer) if answer.fingerprint != *fingerprint => return Ok(false),
                Some(_) => {}
                None => missing.push(reference.clone()),
            }
        }
        missing.is_empty().then_some(true).ok_or(missing)
    }
}

async fn fetch(reference: &Reference, finder: Finder<'_>) -> Result<Fetched, Error> {
    let Some(query) = reference.query() else {
        return Ok(Fetched::default());
    };
    match finder.find(&query).await {
        Ok(found) => Ok(Fetched::new(found.objects, None)),
        Err(Error::UnknownKind(_)) => Ok(Fetched::default()),
        Err(error @ (Error::Forbidden(_) | Error::Limit(_))) => {
            Ok(Fetched::new(Vec::new(), Some(error)))
        }
        Err(other) => Err(other),
    }
}

/// What one derivation reads. A reference that is not fetched yet reads as nothing.
pub(super) struct RelatedReader<'a> {
    related: &'a Related,
    nothing: Fetched,
    log: RefCell<ReadLog>,
}

#[derive(Default)]
pub(super) struct ReadLog {
    pub(super) inputs: BTreeSet<(Reference, u64)>,
    pub(super) missing: BTreeSet<Reference>,
    /// Why a required object could not be read.
    pub(super) error: Option<Error>,
}

impl<'a> RelatedReader<'a> {
    pub(super) fn new(related: &'a Related) -> RelatedReader<'a> {
        RelatedReader {
            related,
            nothing: Fetched::default(),
            log: RefCell::default(),
        }
    }

    pub(super) fn fetched(&self, reference: &Reference) -> &Fetched {
        let (answer, mut log) = (self.related.0.get(reference), self.log.borrow_mut());
        match answer {
            Some(answer) => log.inputs.insert((reference.clone(), answer.fingerprint)),
            None => log.missing.insert(reference.clone()),
        };
        answer.unwrap_or(&self.nothing)
    }

    pub(super) fn get(&self, reference: &Reference) -> Option<&Value> {
        self.fetched(reference).values().next()
    }

    /// Like `get`, but a refusal fails the lookup.
    pub(super) fn require(&self, reference: &Reference) -> Option<&Value> {
        let answer = self.fetched(reference);
        if let Some(refusal) = &answer.refusal {
            self.log.borrow_mut().error = Some(refusal.clone());
        }
        answer.values().next()
    }

    /// Reads from the whole cluster or, if RBAC refuses that, from `namespace`.
    pub(super) fn anywhere(&self, reference: Reference, namespace: &str) -> &Fetched {
        let reference = reference.exempt();
        match self.fetched(&reference) {
            answer if answer.is_refused() => self.fetched(&reference.within(namespace)),
            answer => answer,
        }
    }

    /// False once this derivation is sure to be repeated.
    pub(super) fn is_complete(&self) -> bool {
        self.log.borrow().missing.is_empty()
    }

    pub(super) fn into_log(self) -> ReadLog {
        self.log.into_inner()
    }
}
