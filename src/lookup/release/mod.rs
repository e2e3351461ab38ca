//! The `release` lookup: what Helm or Flux has deployed, as it is in the cluster now.

mod flux;
mod helm;
mod live;
pub(crate) mod stored;

use super::endpoints::Endpoints;
use super::query::{Finder, counted};
use crate::context::Context;
use crate::diagnostic::{Diagnostics, Path};
use crate::results::{Failure, Findings, Reason};
use crate::spec::{self, ReleaseKind};
use crate::value::Value;
use live::Live;

const MOST_OBJECTS: usize = 10_000;
const ONE_NAMESPACE: &str = "a release is in one namespace, so \"*\" cannot stand here";

/// A release, whichever tool made it.
struct Release {
    /// In Helm's words: `deployed`, `failed`, `pending-upgrade`.
    status: &'static str,
    revision: Value,
    /// Why it is not well, as the end of a sentence about it.
    fault: Option<String>,
    objects: Vec<Identity>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    kind: String,
    /// Not looked at for a cluster-scoped kind.
    namespace: String,
    name: String,
    api_version: String,
}

pub(super) async fn run(
    spec: &spec::Release,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let finder = Finder::new(context);
    let (name, own) = (&spec.name, context.objects.namespace());
    let namespace = spec.namespace.as_deref().unwrap_or(own);
    let (noun, release) = match spec.kind {
        _ if namespace == "*" => return Err(Failure::new(Reason::Template, ONE_NAMESPACE)),
        ReleaseKind::Helm => ("Helm release", helm::read(namespace, name, finder).await?),
        ReleaseKind::HelmRelease => (
            "HelmRelease",
            flux::helm_release(namespace, name, finder).await?,
        ),
        ReleaseKind::Kustomization => (
            "Kustomization",
            flux::kustomization(namespace, name, finder).await?,
        ),
    };
    let identities = release.as_ref().map_or(&[][..], |release| &release.objects);
    let live = Live::fetch(identities, !spec.skip_forbidden, finder).await?;
    let endpoints = Endpoints::of(live.objects.clone(), finder).await?;

    let count = live.resources.items().len();
    found.count = Some(count);
    found.set("resources", live.resources.clone());
    found.set("endpoints", endpoints.list.clone());
    found.set("status", release.as_ref().map(|release| release.status));
    found.set(
        "revision",
        release.as_ref().map(|release| release.revision.clone()),
    );
    let Some(release) = release else {
        found.note = Some(format!("no {noun} named {name} in namespace {namespace}"));
        return Ok(());
    };
    if let Some(fault) = release.fault {
        let message = format!("{noun} {namespace}/{name} {fault}");
        return Err(Failure::new(Reason::Unhealthy, message));
    }
    if let Some(refusal) = live.refusal().filter(|_| !spec.skip_forbidden) {
        return Err(refusal);
    }
    found.note = Some(format!(
        "revision {}, {}{}{}",
        release.revision.scalar_text().unwrap_or("unknown".into()),
        counted(count, "object", "objects"),
        live.remarks(),
        endpoints.remarks()
    ));
    Ok(())
}

pub(super) fn validate(literal: &Value, at: &Path, diagnostics: &mut Diagnostics) {
    super::query::validate(literal, at, diagnostics);
    if literal["namespace"].as_str() == Some("*") {
        diagnostics.error(&at.key("namespace"), ONE_NAMESPACE);
    }
}
