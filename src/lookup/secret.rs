//! The `secret` lookup: the certificates in Secrets and, for one named Secret, its data.

use super::query;
use crate::context::Context;
use crate::objects::{FieldSelector, Found, Query};
use crate::results::{Failure, Findings, Reason};
use crate::spec;
use crate::value::{Map, Value};

pub(super) async fn run(
    spec: &spec::Secret,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let query = to_query(spec)?;
    let Found { kind, objects } = query::Finder::new(context).find(&query).await?;
    let certificates = objects.iter().flat_map(|secret| secret.certificates());
    let certificates: Value = certificates.cloned().collect();
    let count = certificates.items().len();

    if let Some(name) = &spec.name {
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
        found.set("data", data);
    }
    let mut note = query::summary(&query, &kind, objects.len(), context.objects.namespace());
    if !objects.is_empty() {
        note = format!(
            "{note}, {}",
            query::counted(count, "certificate", "certificates")
        );
    }
    // Without a name only the certificates can be read, so Secrets that hold none are no find.
    found.count = Some(if spec.name.is_some() {
        objects.len()
    } else {
        count
    });
    found.note = Some(note);
    found.set("certificates", certificates);
    Ok(())
}

fn to_query(spec: &spec::Secret) -> Result<Query, Failure> {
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
