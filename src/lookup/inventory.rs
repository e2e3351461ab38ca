//! The objects that ought to be checked: routes, LoadBalancer Services and TLS Secrets, each with
//! what keeps a check from reaching it.

use std::collections::HashMap;
use std::time::Duration;

use super::endpoints::{ENDPOINT_KINDS, EndpointDeriver, Endpoints};
use super::problems::Problems;
use super::query::Finder;
use super::secret::CertificateDeriver;
use super::survey::Survey;
use crate::health::group_of;
use crate::objects::{Error, FieldSelector, Query, Reader};
use crate::owner;
use crate::value::Value;

const TIMEOUT: Duration = Duration::from_secs(120);

/// The kind, group, namespace and name of an object.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ObjectId {
    pub(crate) kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
    group: String,
}

impl ObjectId {
    /// Identifies a whole object, or the `object` of an endpoint, a certificate or a problem.
    pub(crate) fn of(item: &Value) -> Option<ObjectId> {
        let (object, names) = match item.get("metadata") {
            Some(metadata) => (item, metadata),
            None => (&item["object"], &item["object"]),
        };
        Some(ObjectId {
            kind: object["kind"].as_str()?.into(),
            namespace: names["namespace"].as_str().unwrap_or_default().into(),
            name: names["name"].as_str()?.into(),
            group: group_of(object["apiVersion"].as_str()?).into(),
        })
    }
}

#[derive(Default)]
pub(crate) struct Inventory {
    pub(crate) objects: Vec<Checkable>,
    /// Why a kind could not be listed.
    pub(crate) errors: Vec<Error>,
}

pub(crate) struct Checkable {
    pub(crate) id: ObjectId,
    pub(crate) is_skipped: bool,
    pub(crate) problem: Option<String>,
    /// The objects that it passes requests to.
    pub(crate) children: Vec<ObjectId>,
}

impl Inventory {
    /// `namespace` may be `*`.
    pub(crate) async fn of(namespace: &str, objects: &Reader) -> Inventory {
        let any = FieldSelector::default;
        let routes = ENDPOINT_KINDS.iter().filter(|source| source.is_route);
        let kinds = routes.map(|it| (it.group, it.kind, any())).chain([
            ("v1", "Service", any().and("spec.type", "LoadBalancer")),
            ("v1", "Secret", any().and("type", "kubernetes.io/tls")),
        ]);
        let mut inventory = Inventory::default();
        for (group, kind, field_selector) in kinds {
            let query = Query {
                kind: kind.into(),
                api_version: Some(group.into()),
                namespace: Some(namespace.into()),
                field_selector,
                ..Query::default()
            };
            match checkables(&query, Finder::within(TIMEOUT, objects)).await {
                Ok(found) => inventory.objects.extend(found),
                Err(Error::UnknownKind(_)) => {}
                Err(error) if inventory.errors.contains(&error) => {}
                Err(error) => inventory.errors.push(error),
            }
        }
        inventory
    }
}

async fn checkables(query: &Query, finder: Finder<'_>) -> Result<Vec<Checkable>, Error> {
    let objects = finder.find(query).await?.objects;
    let (survey, problems);
    if query.kind == "Secret" {
        survey = Survey::of(objects.clone(), CertificateDeriver::default(), finder).await?;
        problems = Problems::of(survey.notes().flat_map(|notes| &notes.faults));
    } else {
        survey = Survey::of(objects.clone(), EndpointDeriver, finder).await?;
        problems = Endpoints::from_survey(&survey).problems;
    }
    let problems = problems.list.items().iter();
    let problems = problems.filter_map(|it| Some((ObjectId::of(it)?, it["message"].as_str()?)));
    let problems = HashMap::<_, _>::from_iter(problems);
    let children = survey.entries.iter().filter_map(|(object, derived)| {
        let children = derived.notes.as_ref()?.children.iter();
        let children = children.filter_map(|it| ObjectId::of(&survey.related.object(it)?.value));
        Some((ObjectId::of(&object.value)?, Vec::from_iter(children)))
    });
    let mut children = HashMap::<_, _>::from_iter(children);
    let checkables = objects.iter().filter_map(|object| {
        let id = ObjectId::of(&object.value)?;
        Some(Checkable {
            is_skipped: owner::is_skipped(&object.value),
            problem: problems.get(&id).map(|message| (*message).to_owned()),
            children: children.remove(&id).unwrap_or_default(),
            id,
        })
    });
    Ok(checkables.collect())
}
