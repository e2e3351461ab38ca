//! The `kubernetesResource` lookup: objects of any kind, and their endpoints.

use schemars::JsonSchema;
use serde::Deserialize;

use super::endpoints::Endpoints;
use super::problems::PROBLEMS;
use super::query::{self, ENDPOINTS, RESOURCES};
use crate::action::{Action, Context, Family, Literal, Policy, Role, result_fields};
use crate::objects::{Found, Query, run_blocking_if_many};
use crate::results::{Failure, Field, Findings, Type};
use crate::spec::Duration;
use crate::value::Value;

/// Finds Kubernetes objects of any kind, and the endpoints that they expose.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct KubernetesResource {
    /// Any spelling that kubectl takes: `Ingress`, `ing`, `ingresses.networking.k8s.io`.
    kind: String,
    /// Tells apart kinds that share a name.
    api_version: Option<String>,
    /// Only the object of this name.
    name: Option<String>,
    /// Default: the Canary's own. `"*"` is all.
    namespace: Option<String>,
    /// Only namespaces with these labels: kubectl's text, or a map.
    namespace_selector: Option<Value>,
    /// Only objects with these labels: kubectl's text (`app=shop,tier!=test`), or a map.
    label_selector: Option<Value>,
    /// Only objects with these fields, as kubectl's text: `status.phase=Running`.
    field_selector: Option<String>,
    /// Pass when nothing is found.
    #[serde(default)]
    allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    stale_for: Option<Duration>,
}

result_fields! {
    [RESOURCES, ENDPOINTS, PROBLEMS]
    UNSERVED = Field::new("unserved", Type::List(&Type::Text));
}

impl Action for KubernetesResource {
    const NAME: &str = "kubernetesResource";
    const FAMILY: Family = Family::Lookup;
    const DIALS: bool = false;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[];

    fn validate(fields: &mut Literal<'_>) {
        query::validate(fields);
    }

    fn target(shown: &Value, own_namespace: &str) -> Option<String> {
        query::target_of_kind(shown, own_namespace)
    }

    fn policy(&self) -> Policy {
        Policy::of_lookup(self.allow_empty, self.stale_for)
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let query = Query {
            kind: self.kind.clone(),
            api_version: self.api_version.clone(),
            name: self.name.clone(),
            namespace: self.namespace.clone(),
            namespace_selector: query::labels(
                "namespaceSelector",
                self.namespace_selector.as_ref(),
            )?,
            label_selector: query::labels("labelSelector", self.label_selector.as_ref())?
                .unwrap_or_default(),
            field_selector: query::fields(self.field_selector.as_deref())?,
            ..Query::default()
        };
        let finder = query::Finder::new(context);
        let Found { kind, objects } = finder.find(&query).await?;
        let count = objects.len();
        let summary = query::summary(&query, &kind, count, context.objects.namespace());
        let (resources, objects) = run_blocking_if_many(count, move || {
            let resources: Value = objects.iter().map(|object| object.value.clone()).collect();
            (resources, objects)
        })
        .await;
        let names_any_kind = Endpoints::are_iterated(context.demand);
        let endpoints = Endpoints::of(objects, names_any_kind, finder).await?;
        let note = summary + &endpoints.remarks();

        found.count = Some(count);
        found.set(RESOURCES, resources);
        found.set(UNSERVED, endpoints.problems.unserved.clone());
        endpoints.report(context.demand, found);
        if !self.allow_empty {
            endpoints.require_some(count, context.demand, &note)?;
        }
        found.note = Some(note);
        Ok(())
    }
}
