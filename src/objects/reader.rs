//! One run's view of the objects: who may read what, selectors, and what was read.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::object::identity;
use super::{Error, FieldSelector, Kind, LabelSelector, Metadata, Object, Objects};
use super::{KindRef, Selection, Signals, run_blocking_if_many};
use crate::value::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    /// Any spelling that kubectl takes.
    pub(crate) kind: String,
    pub(crate) api_version: Option<String>,
    pub(crate) name: Option<String>,
    /// `*` is all. None is the reader's own, or all when there is a `namespace_selector`.
    pub(crate) namespace: Option<String>,
    pub(crate) namespace_selector: Option<LabelSelector>,
    pub(crate) label_selector: LabelSelector,
    pub(crate) field_selector: FieldSelector,
    /// Secrets come with `data`, decoded and marked sensitive.
    pub(crate) secret_data: bool,
    /// Names and labels are enough, which makes even a list of the whole cluster cheap.
    pub(crate) only_metadata: bool,
    /// Lifts the tenancy rule, for what canaryd reads on a Canary's behalf, such as a route's
    /// Gateway. The kind must then be canaryd's choice and never the spec's.
    pub(crate) is_exempt: bool,
}

impl Query {
    /// For one object. `api_version` may be a group alone.
    pub(crate) fn named(api_version: &str, kind: &str, namespace: &str, name: &str) -> Query {
        Query {
            kind: kind.to_owned(),
            api_version: Some(api_version.to_owned()),
            name: Some(name.to_owned()),
            namespace: Some(namespace.to_owned()),
            ..Query::default()
        }
    }
}

pub(crate) struct Found {
    pub(crate) kind: Arc<Kind>,
    /// By namespace, then name.
    pub(crate) objects: Vec<Arc<Object>>,
}

pub(crate) struct Reader {
    view: View,
    signals: Signals,
    /// None for a query that was cancelled before it had an answer.
    answers: Mutex<HashMap<Query, Option<Fingerprint>>>,
}

impl Reader {
    /// A reader that is not `trusted` sees only its own `namespace`.
    pub(crate) fn new(objects: Arc<dyn Objects>, namespace: &str, trusted: bool) -> Reader {
        Reader {
            view: View {
                objects,
                namespace: namespace.to_owned(),
                trusted,
            },
            signals: Signals::default(),
            answers: Mutex::default(),
        }
    }

    pub(crate) fn namespace(&self) -> &str {
        &self.view.namespace
    }

    pub(crate) fn is_trusted(&self) -> bool {
        self.view.trusted
    }

    pub(crate) async fn list(&self, query: &Query) -> Result<Vec<Value>, Error> {
        let found = self.find(query).await?;
        let values = found.objects.iter().map(|object| match &object.value {
            Value::Map(secret) if query.secret_data && found.kind.is_secret() => {
                secret.with("data", object.secret_data().into()).into()
            }
            value => value.clone(),
        });
        Ok(values.collect())
    }

    /// Like `list`, for callers that also want the kind, or what was derived from each object.
    pub(crate) async fn find(&self, query: &Query) -> Result<Found, Error> {
        self.answers.lock().entry(query.clone()).or_default();
        let answer = self.view.answer(query, &self.signals).await;
        let fingerprint = Fingerprint::of(&answer);
        if let Some(recorded) = self.answers.lock().get_mut(query) {
            recorded.get_or_insert(fingerprint);
        }
        answer
    }

    /// What the source says of a kind, which anyone may know.
    pub(crate) async fn kind(&self, kind: &str, api_version: &str) -> Result<Arc<Kind>, Error> {
        let kind_ref = KindRef::new(kind, Some(api_version));
        self.view.objects.kind(&kind_ref, &self.signals).await
    }

    pub(crate) fn into_reads(self) -> Reads {
        Reads {
            view: self.view,
            signals: self.signals,
            answers: self.answers.into_inner(),
        }
    }
}

/// What a run read. The watches behind it stay alive while it is held.
pub(crate) struct Reads {
    view: View,
    signals: Signals,
    answers: HashMap<Query, Option<Fingerprint>>,
}

impl Reads {
    /// Resolves once any of the run's queries would get another answer. Safe to cancel.
    pub(crate) async fn changed(&self) {
        const MIN_PAUSE: Duration = Duration::from_millis(200);
        self.signals.fired().await;
        loop {
            let (signals, started) = (Signals::default(), Instant::now());
            for (query, before) in &self.answers {
                let now = Fingerprint::of(&self.view.answer(query, &signals).await);
                if *before != Some(now) {
                    return;
                }
            }
            // Unrelated objects may change constantly, so comparing is limited to about 5% of the
            // time.
            let pause = (started.elapsed() * 20).clamp(MIN_PAUSE, Duration::from_secs(5));
            tokio::time::sleep(pause).await;
            signals.fired().await;
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Fingerprint(u64);

impl Fingerprint {
    fn of(answer: &Result<Found, Error>) -> Fingerprint {
        let mut hasher = DefaultHasher::new();
        match answer {
            Ok(found) => (found.objects.iter()).for_each(|one| hasher.write_u64(one.serial)),
            Err(error) => (std::mem::discriminant(error), "failed").hash(&mut hasher),
        }
        Fingerprint(hasher.finish())
    }
}

struct View {
    objects: Arc<dyn Objects>,
    namespace: String,
    trusted: bool,
}

impl View {
    async fn answer(&self, query: &Query, signals: &Signals) -> Result<Found, Error> {
        if query.name.as_deref().is_some_and(str::is_empty) {
            return Err(Error::Invalid("name is empty".into()));
        }
        let kind_ref = KindRef::new(&query.kind, query.api_version.as_deref());
        let kind = self.objects.kind(&kind_ref, signals).await?;
        self.check_tenancy(query, &kind)?;
        let namespaces = match kind.is_namespaced {
            true => self.namespaces(query, signals).await?,
            false => None,
        };
        let selection = Selection {
            query,
            kind: &kind,
            namespaces: namespaces.as_deref(),
        };
        let objects = matching(self.candidates(selection, signals).await?, query).await?;
        Ok(Found { kind, objects })
    }

    fn check_tenancy(&self, query: &Query, kind: &Kind) -> Result<(), Error> {
        let own = &self.namespace;
        let beyond = match query.namespace.as_deref() {
            _ if self.trusted || query.is_exempt => return Ok(()),
            _ if !kind.is_namespaced => format!("{}, which are cluster-scoped", kind.plural),
            _ if query.namespace_selector.is_some() => "those of a namespaceSelector".to_owned(),
            Some("*") => "all namespaces".to_owned(),
            Some(other) if other != own => format!("namespace {other}"),
            _ => return Ok(()),
        };
        Err(Error::Forbidden(format!(
            "namespace {own} is not trusted, so it may read only its own objects, not {beyond}"
        )))
    }

    /// None stands for all.
    async fn namespaces(
        &self,
        query: &Query,
        signals: &Signals,
    ) -> Result<Option<Vec<String>>, Error> {
        let named = query.namespace.clone().filter(|name| name != "*");
        if let Some(name) = &named {
            check_namespace(name).map_err(Error::Invalid)?;
        }
        let Some(selector) = &query.namespace_selector else {
            let own = || query.namespace.is_none().then(|| self.namespace.clone());
            return Ok(named.or_else(own).map(|name| vec![name]));
        };
        let selecting = Query {
            kind: "Namespace".into(),
            api_version: Some("v1".into()),
            name: named,
            label_selector: selector.clone(),
            is_exempt: true,
            ..Query::default()
        };
        let found = Box::pin(self.answer(&selecting, signals)).await?;
        let names = found
            .objects
            .iter()
            .map(|one| identity(&one.value).1.into());
        Ok(Some(names.collect()))
    }

    /// A source may read several namespaces at once. If that is refused, they are read one by one.
    async fn candidates(
        &self,
        selection: Selection<'_>,
        signals: &Signals,
    ) -> Result<Vec<Arc<Object>>, Error> {
        if selection.namespaces.is_some_and(<[_]>::is_empty) {
            return Ok(Vec::new());
        }
        let answer = self.objects.candidates(&selection, signals).await;
        let (Err(Error::Forbidden(_)), Some(several @ [_, _, ..])) =
            (&answer, selection.namespaces)
        else {
            return answer;
        };
        let mut objects = Vec::new();
        for one in several.chunks(1) {
            let selection = Selection {
                namespaces: Some(one),
                ..selection
            };
            objects.extend(self.objects.candidates(&selection, signals).await?);
        }
        Ok(objects)
    }
}

async fn matching(mut objects: Vec<Arc<Object>>, query: &Query) -> Result<Vec<Arc<Object>>, Error> {
    let (labels, fields) = (query.label_selector.clone(), query.field_selector.clone());
    if labels.is_empty() && fields.is_empty() {
        return Ok(objects);
    }
    let select = run_blocking_if_many(objects.len(), move || {
        objects.retain(|object| labels.matches(Metadata::of(&object.value).labels()));
        if let Some(typo) = fields.find_typo(objects.iter().map(|object| &object.value)) {
            return Err(Error::Invalid(format!("fieldSelector: {typo}")));
        }
        objects.retain(|object| fields.matches(&object.value));
        Ok(objects)
    });
    select.await
}

pub(crate) fn check_namespace(name: &str) -> Result<(), String> {
    let is_allowed = |letter| matches!(letter, 'a'..='z' | '0'..='9' | '-');
    if name == "*" || (!name.is_empty() && name.chars().all(is_allowed)) {
        return Ok(());
    }
    Err(format!(
        "{name:?} is not a namespace: write one name in lower case, or \"*\" for all"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::yaml;

    /// The names that an untrusted reader of namespace `own` gets, or the refusal.
    async fn read(query: Query) -> Result<String, Error> {
        let objects = yaml::parse(
            "[{apiVersion: v1, kind: Pod, metadata: {name: mine, namespace: own}},
              {apiVersion: v1, kind: Pod, metadata: {name: theirs, namespace: other}},
              {apiVersion: v1, kind: Namespace, metadata: {name: own}}]",
        );
        let objects = crate::objects::manifests(objects.unwrap().items().to_vec());
        let found = Reader::new(objects, "own", false).list(&query).await?;
        Ok(found.iter().map(|object| identity(object).1).collect())
    }

    fn query(kind: &str, namespace: Option<&str>) -> Query {
        Query {
            kind: kind.into(),
            namespace: namespace.map(String::from),
            ..Query::default()
        }
    }

    #[tokio::test]
    async fn an_untrusted_namespace_reads_only_its_own_objects() {
        assert_eq!(read(query("Pod", None)).await.unwrap(), "mine");
        assert_eq!(read(query("Pod", Some("own"))).await.unwrap(), "mine");
        let selecting = Query {
            namespace_selector: Some(LabelSelector::default()),
            ..query("Pod", None)
        };
        for refused in [
            query("Pod", Some("other")),
            query("Pod", Some("*")),
            query("Namespace", None),
            query("ns", Some("own")),
            selecting,
        ] {
            let answer = read(refused.clone()).await;
            assert!(matches!(answer, Err(Error::Forbidden(_))), "{refused:?}");
        }
        let exempt = Query {
            is_exempt: true,
            ..query("Pod", Some("other"))
        };
        assert_eq!(read(exempt).await.unwrap(), "theirs");
    }
}
