//! Flux's HelmRelease, which points at a Helm release, and its Kustomization, which keeps an inventory.

use super::{Lifetime, MAX_OBJECTS, ObjectRef, ReleaseState, helm};
use crate::health::{self, Health, State};
use crate::lookup::query::Finder;
use crate::objects::Query;
use crate::results::{Failure, Reason, text};
use crate::value::Value;

pub(super) async fn helm_release(
    namespace: &str,
    name: &str,
    finder: Finder<'_>,
) -> Result<Option<ReleaseState>, Failure> {
    let Some(object) = fetch("HelmRelease", "helm", namespace, name, finder).await? else {
        return Ok(None);
    };
    let spec = |field| {
        object["spec"][field]
            .as_str()
            .filter(|text| !text.is_empty())
    };
    let storage = spec("storageNamespace").unwrap_or(namespace);
    let name = shorten_name(match (spec("releaseName"), spec("targetNamespace")) {
        (Some(given), _) => given.to_owned(),
        (None, Some(target)) => format!("{target}-{name}"),
        (None, None) => name.to_owned(),
    });
    let own = from_health(&object);
    Ok(Some(match helm::read(storage, &name, finder).await? {
        Some(stored) => ReleaseState {
            fault: own.fault.or(stored.fault),
            ..stored
        },
        None if own.fault.is_some() => own,
        None => ReleaseState {
            status: "unknown",
            fault: Some(format!("has no Helm release {name} in namespace {storage}")),
            ..own
        },
    }))
}

pub(super) async fn kustomization(
    namespace: &str,
    name: &str,
    finder: Finder<'_>,
) -> Result<Option<ReleaseState>, Failure> {
    let Some(object) = fetch("Kustomization", "kustomize", namespace, name, finder).await? else {
        return Ok(None);
    };
    let inventory = format!("the inventory of Kustomization {namespace}/{name}");
    let entries = object["status"]["inventory"]["entries"].items();
    if entries.len() > MAX_OBJECTS {
        let message = format!("{inventory} is over the limit of 10,000 objects");
        return Err(Failure::new(Reason::Limit, message));
    }
    let objects = entries.iter().map(|entry| {
        object_ref(entry, namespace).ok_or_else(|| {
            let message = format!(
                "{inventory} is damaged: {} is not an object's id",
                entry["id"]
            );
            Failure::new(Reason::Unavailable, message)
        })
    });
    Ok(Some(ReleaseState {
        revision: object["status"]["lastAppliedRevision"].clone(),
        objects: objects.collect::<Result<_, _>>()?,
        ..from_health(&object)
    }))
}

async fn fetch(
    kind: &str,
    controller: &str,
    namespace: &str,
    name: &str,
    finder: Finder<'_>,
) -> Result<Option<Value>, Failure> {
    let group = format!("{controller}.toolkit.fluxcd.io");
    let found = finder
        .find(&Query::named(&group, kind, namespace, name))
        .await?;
    let object = found.objects.first().map(|object| object.value.clone());
    if object
        .iter()
        .any(|object| !object["spec"]["kubeConfig"].is_null())
    {
        let message =
            format!("{kind} {namespace}/{name} deploys to another cluster, by spec.kubeConfig");
        return Err(Failure::new(Reason::Unavailable, message));
    }
    Ok(object)
}

/// Takes a release's state from the health of the Flux object.
fn from_health(object: &Value) -> ReleaseState {
    let Health { state, message } = health::of(object);
    let status = match state {
        State::Healthy | State::Suspended => "deployed",
        State::Progressing => "pending",
        State::Degraded => "failed",
        State::Terminating => "uninstalling",
        State::Missing | State::Unknown => "unknown",
    };
    ReleaseState {
        status,
        revision: Value::Null,
        fault: (status != "deployed").then(|| format!("is {state}: {message}")),
        objects: Vec::new(),
    }
}

/// Helm allows 53 characters. Flux shortens a longer name, and appends a hash of the whole name.
fn shorten_name(name: String) -> String {
    if name.len() <= 53 {
        return name;
    }
    let hash = text::sha256(name.as_bytes());
    format!("{}-{}", text::cut(&name, 40, ""), &hash[..12])
}

/// An id is `namespace_name_group_kind`, with `__` for a colon in the name.
fn object_ref(entry: &Value, own_namespace: &str) -> Option<ObjectRef> {
    let (namespace, rest) = entry["id"].as_str()?.split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    let version = entry["v"].as_str()?;
    let is_whole = !name.is_empty() && !kind.is_empty() && namespace != "*";
    is_whole.then(|| ObjectRef {
        kind: kind.to_owned(),
        lifetime: Lifetime::Permanent,
        namespace: if namespace.is_empty() {
            own_namespace
        } else {
            namespace
        }
        .to_owned(),
        name: name.replace("__", ":"),
        api_version: format!("{group}/{version}")
            .trim_start_matches('/')
            .to_owned(),
    })
}
