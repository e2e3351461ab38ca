//! The `secret` lookup: the certificates in Secrets and, for one named Secret, its data.

use schemars::JsonSchema;
use serde::Deserialize;

use super::query;
use crate::action::{Action, Context, Family, Literal, Policy, Role, result_fields};
use crate::objects::{FieldSelector, Found, Query};
use crate::results::{Failure, Field, Findings, Reason, Type};
use crate::spec::Duration;
use crate::value::{Map, Value};

/// Finds Secrets and the certificates in them.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Secret {
    /// Only the Secret of this name. Its `data` can then be read too.
    name: Option<String>,
    /// Only Secrets with these labels: kubectl's text, or a map.
    label_selector: Option<Value>,
    /// Only Secrets of this type, such as `kubernetes.io/tls`.
    r#type: Option<String>,
    /// Default: the Canary's own. `"*"` is all.
    namespace: Option<String>,
    /// Only namespaces with these labels: kubectl's text, or a map.
    namespace_selector: Option<Value>,
    /// Pass when nothing is found.
    #[serde(default)]
    allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    stale_for: Option<Duration>,
}

result_fields! {
    []
    CERTIFICATES = Field::new("certificates", Type::List(&Type::Map(&Type::Any)));
    DATA = Field::new("data", Type::Map(&Type::Text));
}

impl Action for Secret {
    const NAME: &str = "secret";
    const FAMILY: Family = Family::Lookup;
    const DIALS: bool = false;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[];

    fn validate(fields: &mut Literal<'_>) {
        query::validate(fields);
    }

    fn target(shown: &Value, own_namespace: &str) -> Option<String> {
        Some(query::target("Secret", shown, own_namespace))
    }

    fn policy(&self) -> Policy {
        Policy::of_lookup(self.allow_empty, self.stale_for)
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let query = to_query(self)?;
        let Found { kind, objects } = query::Finder::new(context).find(&query).await?;
        let certificates = objects.iter().flat_map(|secret| secret.certificates());
        let certificates: Value = certificates.cloned().collect();
        let count = certificates.items().len();

        if let Some(name) = &self.name {
            let data = match objects.as_slice() {
                [] => Map::default(),
                [only] => only.secret_data(),
                several => {
                    let message = format!(
                        "{} namespaces have a Secret named {name}: name one namespace, or find their \
                     certificates by labelSelector or type",
                        several.len()
                    );
                    return Err(Failure::new(Reason::Template, message));
                }
            };
            found.set(DATA, data);
        }
        let mut note = query::summary(&query, &kind, objects.len(), context.objects.namespace());
        if !objects.is_empty() {
            note = format!(
                "{note}, {}",
                query::counted(count, "certificate", "certificates")
            );
        }
        // Without a name only the certificates can be read, so Secrets that hold none are no find.
        found.count = Some(if self.name.is_some() {
            objects.len()
        } else {
            count
        });
        found.note = Some(note);
        found.set(CERTIFICATES, certificates);
        Ok(())
    }
}

fn to_query(spec: &Secret) -> Result<Query, Failure> {
    let any_type = FieldSelector::default();
    Ok(Query {
        kind: "Secret".into(),
        api_version: Some("v1".into()),
        name: spec.name.clone(),
        namespace: spec.namespace.clone(),
        namespace_selector: query::labels("namespaceSelector", spec.namespace_selector.as_ref())?,
        label_selector: query::labels("labelSelector", spec.label_selector.as_ref())?
            .unwrap_or_default(),
        field_selector: match &spec.r#type {
            Some(wanted) => any_type.and("type", wanted),
            None => any_type,
        },
        secret_data: spec.name.is_some(),
        ..Query::default()
    })
}
