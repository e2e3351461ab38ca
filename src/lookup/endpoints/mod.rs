//! Endpoints: the addresses that an object exposes, in one shape for every kind. One file a kind.

mod builder;
mod endpoint_slice;
mod hosts;
mod http_route;
mod ingress;
mod knative_service;
mod openshift_route;
mod path;
mod port;
mod related;
mod service;
mod service_entry;
mod virtual_service;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::query::{Finder, counted, some_of};
use crate::health::group_of;
use crate::objects::{Derived, Error, Object, in_bulk};
use crate::value::Value;
use builder::Builder;
use related::Related;

#[derive(Default)]
pub(super) struct Endpoints {
    pub(super) list: Value,
    /// False when no object is of a kind that has endpoints.
    is_derived: bool,
    left_out: usize,
    /// Objects that opted out.
    pub(super) skipped: usize,
    /// Why endpoints were left out. Each names its object.
    pub(super) faults: Vec<String>,
    pub(super) lacks_parent: bool,
}

/// How a kind's endpoints come about.
#[derive(Clone, Copy)]
enum Source {
    /// From the object alone, so they are worked out once.
    Own(fn(&Value, &mut Builder)),
    HttpRoute,
    VirtualService,
}

impl Endpoints {
    pub(super) async fn of(
        objects: Vec<Arc<Object>>,
        finder: Finder<'_>,
    ) -> Result<Endpoints, Error> {
        let count = objects.len();
        let (exposing, skipped, references) = in_bulk(count, move || {
            let with_source = |object: Arc<Object>| Some((source(&object.value)?, object));
            let exposing = objects.into_iter().filter_map(with_source);
            let (skipped, exposing): (Vec<_>, Vec<_>) =
                exposing.partition(|(_, one)| is_skipped(&one.value));
            let references = exposing.iter().flat_map(|(source, object)| match source {
                Source::Own(_) => Vec::new(),
                Source::HttpRoute => http_route::parents(&object.value),
                Source::VirtualService => virtual_service::references(&object.value),
            });
            let references: BTreeSet<_> = references.collect();
            (exposing, skipped.len(), references)
        })
        .await;
        let mut related = Related::default();
        related.fetch(references, finder).await?;
        let routes = exposing
            .iter()
            .filter(|(source, _)| matches!(source, Source::HttpRoute));
        let namespaces =
            routes.filter_map(|(_, route)| http_route::selected_namespace(&route.value, &related));
        related.fetch(namespaces.collect(), finder).await?;
        Ok(in_bulk(count, move || {
            Endpoints::derive(&exposing, skipped, &related)
        })
        .await)
    }

    fn derive(exposing: &[(Source, Arc<Object>)], skipped: usize, related: &Related) -> Endpoints {
        let mut all = Endpoints {
            is_derived: skipped + exposing.len() > 0,
            skipped,
            ..Endpoints::default()
        };
        let mut list = Vec::new();
        let mut take = |derived: &Derived| {
            list.extend_from_slice(&derived.items);
            all.left_out += derived.left_out;
            all.faults.extend_from_slice(&derived.faults);
        };
        for (source, object) in exposing {
            let derive = match source {
                Source::Own(derive) => {
                    take(object.derived(|value| Builder::build(value, derive).derived));
                    continue;
                }
                Source::HttpRoute => http_route::derive,
                Source::VirtualService => virtual_service::derive,
            };
            let built = Builder::build(&object.value, |route, builder| {
                derive(route, related, builder)
            });
            take(&built.derived);
            all.lacks_parent |= built.lacks_parent;
        }
        all.list = list.into();
        all
    }

    /// What follows the count of objects in a step's message.
    pub(super) fn remarks(&self) -> String {
        if !self.is_derived {
            return String::new();
        }
        let count = counted(self.list.items().len(), "endpoint", "endpoints");
        let mut remarks = format!(", {count}");
        if self.left_out > 0 {
            remarks += &format!(", {} left out with no address to call", self.left_out);
        }
        if self.skipped > 0 {
            remarks += &format!(", {} skipped by annotation", self.skipped);
        }
        if !self.faults.is_empty() {
            remarks += &format!(": {}", some_of(&self.faults));
        }
        remarks
    }
}

fn source(object: &Value) -> Option<Source> {
    Some(
        match (group_of(text(&object["apiVersion"])), text(&object["kind"])) {
            ("networking.k8s.io" | "extensions", "Ingress") => Source::Own(ingress::derive),
            ("", "Service") => Source::Own(service::derive),
            ("discovery.k8s.io", "EndpointSlice") => Source::Own(endpoint_slice::derive),
            ("gateway.networking.k8s.io", "HTTPRoute") => Source::HttpRoute,
            ("networking.istio.io", "VirtualService") => Source::VirtualService,
            ("networking.istio.io", "ServiceEntry") => Source::Own(service_entry::derive),
            ("route.openshift.io", "Route") => Source::Own(openshift_route::derive),
            ("serving.knative.dev", "Service") => Source::Own(knative_service::derive),
            _ => return None,
        },
    )
}

fn is_skipped(object: &Value) -> bool {
    let skip = object["metadata"]["annotations"]["canaryd.dev/skip"].scalar_text();
    skip.is_some_and(|skip| skip.eq_ignore_ascii_case("true"))
}

/// An empty list of rules or matches means one that takes everything.
fn at_least_one(list: &Value) -> &[Value] {
    static BLANK: [Value; 1] = [Value::Null];
    match list.items() {
        [] => &BLANK,
        items => items,
    }
}

fn namespace_of(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
