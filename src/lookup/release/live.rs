//! Fetches the objects that a release names, and makes a stand-in for each that cannot be had.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;

use super::{Lifetime, ObjectRef};
use crate::health::{FINISHED, FORBIDDEN, GONE, STAND_IN};
use crate::lookup::query::{Finder, join_first_few};
use crate::lookup::subject::{Fault, summary};
use crate::objects::{Error, Object, Query};
use crate::results::{Failure, Reason};
use crate::value::Value;

pub(super) struct LiveObjects {
    /// The objects and the stand-ins, sorted by kind, namespace and name.
    pub(super) resources: Value,
    pub(super) objects: Vec<Arc<Object>>,
    /// A fault for each object that has no name to fetch it by.
    pub(super) faults: Vec<Fault>,
    gone: Vec<String>,
    forbidden: Vec<String>,
    first_refusal: Option<String>,
}

enum Outcome {
    Found(Arc<Object>),
    Gone,
    Forbidden(String),
}

impl LiveObjects {
    pub(super) async fn fetch(
        object_refs: &[ObjectRef],
        lists_forbidden: bool,
        finder: Finder<'_>,
    ) -> Result<LiveObjects, Error> {
        const CONCURRENCY: usize = 16;
        let (unnamed, object_refs): (Vec<_>, Vec<_>) = (BTreeSet::from_iter(object_refs)
            .into_iter())
        .partition(|object_ref| object_ref.lifetime == Lifetime::Unnamed);
        let mut outcomes = Vec::new();
        for some in object_refs.chunks(CONCURRENCY) {
            outcomes.extend(try_join_all(some.iter().map(|one| fetch(one, finder))).await?);
            tokio::task::consume_budget().await;
        }
        let (mut resources, mut objects) = (Vec::new(), Vec::new());
        let (mut gone, mut forbidden, mut first_refusal) = (Vec::new(), Vec::new(), None);
        for (object_ref, (outcome, is_namespaced)) in object_refs.into_iter().zip(outcomes) {
            let name = || format!("{} {}", object_ref.kind, object_ref.name);
            match outcome {
                Outcome::Found(object) => {
                    resources.push(object.value.clone());
                    objects.push(object);
                }
                Outcome::Gone if object_ref.lifetime == Lifetime::Expiring => {
                    resources.push(stand_in(object_ref, is_namespaced, FINISHED));
                }
                Outcome::Gone => {
                    resources.push(stand_in(object_ref, is_namespaced, GONE));
                    gone.push(name());
                }
                Outcome::Forbidden(why) => {
                    resources.extend(
                        lists_forbidden.then(|| stand_in(object_ref, is_namespaced, FORBIDDEN)),
                    );
                    forbidden.push(name());
                    first_refusal.get_or_insert(why);
                }
            }
        }
        Ok(LiveObjects {
            resources: resources.into(),
            objects,
            faults: unnamed.into_iter().map(not_found).collect(),
            gone,
            forbidden,
            first_refusal,
        })
    }

    pub(super) fn refusal(&self) -> Option<Failure> {
        let (why, names) = (
            self.first_refusal.as_ref()?,
            join_first_few(&self.forbidden),
        );
        let message = format!("cannot read {names}: {why}; skipForbidden leaves such objects out");
        Some(Failure::new(Reason::Forbidden, message))
    }

    /// What follows the count of objects in a step's message.
    pub(super) fn remarks(&self) -> String {
        let lists = [
            (&self.gone, "missing"),
            (&self.forbidden, "skipped as forbidden"),
        ];
        let lists = lists.into_iter().filter(|(names, _)| !names.is_empty());
        let remark = |(names, what): (&Vec<String>, _)| {
            format!(", {} {what} ({})", names.len(), join_first_few(names))
        };
        lists.map(remark).collect()
    }
}

/// Also tells whether the kind is namespaced.
async fn fetch(object_ref: &ObjectRef, finder: Finder<'_>) -> Result<(Outcome, bool), Error> {
    let ObjectRef {
        kind,
        namespace,
        name,
        api_version,
        ..
    } = object_ref;
    let kind = match (
        finder.kind(kind, api_version).await,
        api_version.split_once('/'),
    ) {
        // The cluster may have dropped that version since, and serve the object at another.
        (Err(Error::UnknownKind(_)), Some((group, _))) => finder.kind(kind, group).await,
        (kind, _) => kind,
    };
    let kind = match kind {
        Err(Error::UnknownKind(_)) => return Ok((Outcome::Gone, true)),
        kind => kind?,
    };
    let query = Query::named(&kind.api_version, &kind.name, namespace, name);
    let outcome = match finder.find(&query).await {
        Ok(mut found) => found.objects.pop().map_or(Outcome::Gone, Outcome::Found),
        Err(Error::UnknownKind(_)) => Outcome::Gone,
        Err(Error::Forbidden(why)) => Outcome::Forbidden(why),
        Err(other) => return Err(other),
    };
    Ok((outcome, kind.is_namespaced))
}

fn not_found(object_ref: &ObjectRef) -> Fault {
    Fault {
        object: summary(
            &stand_in(object_ref, true, GONE),
            &Value::Null,
            &Value::Null,
        ),
        text: "has only a generateName, so it cannot be found".into(),
        is_broken: false,
        is_unserved: false,
    }
}

fn stand_in(object_ref: &ObjectRef, is_namespaced: bool, why: &str) -> Value {
    let namespace = is_namespaced.then(|| ("namespace", object_ref.namespace.as_str().into()));
    let name = [("name", object_ref.name.as_str().into())];
    Value::map([
        ("apiVersion", object_ref.api_version.as_str().into()),
        ("kind", object_ref.kind.as_str().into()),
        ("metadata", Value::map(name.into_iter().chain(namespace))),
        (STAND_IN, why.into()),
    ])
}
