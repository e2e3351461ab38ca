//! The `kubernetesResource` lookup: objects of any kind, and their endpoints.

use super::endpoints::Endpoints;
use super::query;
use crate::context::Context;
use crate::objects::{Found, Query, in_bulk};
use crate::results::{Failure, Findings, Reason};
use crate::spec;
use crate::value::Value;

pub(super) async fn run(
    spec: &spec::KubernetesResource,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let query = Query {
        kind: spec.kind.clone(),
        api_version: spec.api_version.clone(),
        name: spec.name.clone(),
        namespace: spec.namespace.clone(),
        namespace_selector: query::labels("namespaceSelector", spec.namespace_selector.as_ref())?,
        label_selector: query::labels("labelSelector", spec.label_selector.as_ref())?
            .unwrap_or_default(),
        field_selector: query::fields(spec.field_selector.as_deref())?,
        ..Query::default()
    };
    let finder = query::Finder::new(context);
    let Found { kind, objects } = finder.find(&query).await?;
    let count = objects.len();
    let summary = query::summary(&query, &kind, count, context.objects.namespace());
    let (resources, objects) = in_bulk(count, move || {
        let resources: Value = objects.iter().map(|object| object.value.clone()).collect();
        (resources, objects)
    })
    .await;
    let endpoints = Endpoints::of(objects, finder).await?;
    let note = summary + &endpoints.remarks();
    // Otherwise losing the Gateway, or every Pod, would leave nothing to check, and all would pass.
    let has_none = endpoints.list.items().is_empty();
    let lack = match has_none && !spec.allow_empty {
        true if endpoints.lacks_parent => Some(Reason::Missing),
        true if context.needs_endpoints && endpoints.skipped < count => Some(Reason::Empty),
        _ => None,
    };

    found.count = Some(count);
    found.set("resources", resources);
    found.set("endpoints", endpoints.list);
    found.set("unserved", Value::from_iter(endpoints.faults));
    if let Some(reason) = lack {
        return Err(Failure::new(
            reason,
            note + ", so there is nothing to check",
        ));
    }
    found.note = Some(note);
    Ok(())
}
