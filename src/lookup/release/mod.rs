//! The `release` lookup: what Helm or Flux has deployed, as it is in the cluster now.

mod flux;
mod helm;
mod live;
mod outline;
pub(crate) mod stored;

use schemars::JsonSchema;
use serde::Deserialize;

use super::endpoints::Endpoints;
use super::problems::PROBLEMS;
use super::query::{self, ENDPOINTS, Finder, RESOURCES, pluralize};
use crate::action::{Action, Context, Family, Literal, Policy, Role, result_fields};
use crate::results::{Failure, Field, Findings, Reason, Type};
use crate::spec::Duration;
use crate::value::Value;
use live::LiveObjects;

const MAX_OBJECTS: usize = 10_000;
const ONE_NAMESPACE: &str = "a release is in one namespace, so \"*\" cannot stand here";

/// Finds the objects that Helm or Flux has deployed, and their endpoints.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Release {
    /// `Helm` for what the helm command installed, or Flux's `HelmRelease` or `Kustomization`.
    kind: ReleaseKind,
    /// The name of the Helm release, or of the Flux object.
    name: String,
    /// Default: the Canary's own.
    namespace: Option<String>,
    /// Leave out the objects that this Canary may not read, and do not fail for them.
    #[serde(default)]
    skip_forbidden: bool,
    /// Pass when there is no such release, or it holds no objects.
    #[serde(default)]
    allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    stale_for: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
enum ReleaseKind {
    Helm,
    HelmRelease,
    Kustomization,
}

result_fields! {
    [RESOURCES, ENDPOINTS, PROBLEMS]
    STATUS = Field::new("status", Type::Text).reported();
    REVISION = Field::new("revision", Type::Any).reported();
}

impl Action for Release {
    const NAME: &str = "release";
    const FAMILY: Family = Family::Lookup;
    const DIALS: bool = false;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[];

    fn validate(fields: &mut Literal<'_>) {
        query::validate(fields);
        fields.parse("namespace", |namespace| match namespace {
            "*" => Err(ONE_NAMESPACE.to_owned()),
            _ => Ok(()),
        });
    }

    fn target(shown: &Value, own_namespace: &str) -> Option<String> {
        query::target_of_kind(shown, own_namespace)
    }

    fn policy(&self) -> Policy {
        Policy::of_lookup(self.allow_empty, self.stale_for)
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let finder = Finder::new(context);
        let (name, own) = (&self.name, context.objects.namespace());
        let namespace = self.namespace.as_deref().unwrap_or(own);
        let (noun, release) = match self.kind {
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
        let object_refs = release.as_ref().map_or(&[][..], |release| &release.objects);
        let live = LiveObjects::fetch(object_refs, !self.skip_forbidden, finder).await?;
        let mut endpoints = Endpoints::of(live.objects.clone(), false, finder).await?;
        endpoints.add_faults(live.faults.clone());

        let count = live.resources.items().len();
        found.count = Some(count);
        found.set(RESOURCES, live.resources.clone());
        endpoints.report(context.demand, found);
        found.set(STATUS, release.as_ref().map(|release| release.status));
        found.set(
            REVISION,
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
        if let Some(refusal) = live.refusal().filter(|_| !self.skip_forbidden) {
            return Err(refusal);
        }
        let note = format!(
            "revision {}, {}{}{}",
            release.revision.scalar_text().unwrap_or("unknown".into()),
            pluralize(count, "object", "objects"),
            live.remarks(),
            endpoints.remarks()
        );
        // A release gate that reads no endpoints does not care where its routes are served.
        if !self.allow_empty && Endpoints::are_iterated(context.demand) {
            endpoints.require_some(count, context.demand, &note)?;
        }
        found.note = Some(note);
        Ok(())
    }
}

/// A release, whichever tool made it.
struct ReleaseState {
    /// In Helm's words: `deployed`, `failed`, `pending-upgrade`.
    status: &'static str,
    revision: Value,
    /// Why the release is unhealthy, as the end of a sentence about it.
    fault: Option<String>,
    objects: Vec<ObjectRef>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectRef {
    kind: String,
    /// Ignored for a cluster-scoped kind.
    namespace: String,
    name: String,
    api_version: String,
    lifetime: Lifetime,
}

/// Whether an object that was deployed can be expected under its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Lifetime {
    Permanent,
    /// A Job that `ttlSecondsAfterFinished` removes.
    Expiring,
    /// It has only a `generateName`, which is what `name` holds.
    Unnamed,
}
