//! Endpoints: the addresses that an object exposes, in one shape for every kind. One file a kind.
//!
//! An endpoint must reach the object that it comes from. Where that takes a guess which another
//! backend could answer, the object gets a problem instead.

mod builder;
mod conflicts;
mod controllers;
mod endpoint_slice;
mod gateway_route;
mod hosts;
mod http_proxy;
mod ingress;
mod ingress_class;
mod ingress_route;
mod knative_service;
mod openshift_route;
mod path;
mod port;
mod public_port;
mod service;
mod service_entry;
pub(crate) mod traefik_rule;
mod virtual_service;

use std::sync::Arc;

use super::problems::{PROBLEMS, Problems};
use super::query::{ENDPOINTS, Finder, pluralize};
use super::subject::{Fault, Subject};
use super::survey::{Deriver, Survey};
use crate::action::Demand;
use crate::health::group_of;
use crate::objects::{Error, Metadata, Object, run_blocking_if_many};
use crate::results::{Failure, Findings, Reason};
use crate::value::Value;
use builder::Builder;

/// A kind that has endpoints.
pub(super) struct EndpointKind {
    pub(super) group: &'static str,
    pub(super) kind: &'static str,
    /// It takes requests from outside, so `coverage` expects it to be checked.
    pub(super) is_route: bool,
    derive: fn(&mut Builder<'_, '_>),
}

const GATEWAY_API: &str = "gateway.networking.k8s.io";

#[rustfmt::skip]
pub(super) const ENDPOINT_KINDS: &[EndpointKind] = &[
    EndpointKind::route("networking.k8s.io", "Ingress", ingress::derive),
    EndpointKind::other("extensions", "Ingress", ingress::derive),
    EndpointKind::route(GATEWAY_API, "HTTPRoute", gateway_route::derive),
    EndpointKind::route(GATEWAY_API, "GRPCRoute", gateway_route::derive),
    EndpointKind::route(GATEWAY_API, "TLSRoute", gateway_route::derive),
    EndpointKind::route(GATEWAY_API, "TCPRoute", gateway_route::derive),
    EndpointKind::route("networking.istio.io", "VirtualService", virtual_service::derive),
    EndpointKind::route("traefik.io", "IngressRoute", ingress_route::derive),
    EndpointKind::route("traefik.containo.us", "IngressRoute", ingress_route::derive),
    EndpointKind::route("projectcontour.io", "HTTPProxy", http_proxy::derive),
    EndpointKind::route("route.openshift.io", "Route", openshift_route::derive),
    EndpointKind::route("serving.knative.dev", "Service", knative_service::derive),
    EndpointKind::other("", "Service", service::derive),
    EndpointKind::other("discovery.k8s.io", "EndpointSlice", endpoint_slice::derive),
    EndpointKind::other("networking.istio.io", "ServiceEntry", service_entry::derive),
];

impl EndpointKind {
    const fn route(
        group: &'static str,
        kind: &'static str,
        derive: fn(&mut Builder),
    ) -> EndpointKind {
        EndpointKind {
            is_route: true,
            ..EndpointKind::other(group, kind, derive)
        }
    }

    const fn other(
        group: &'static str,
        kind: &'static str,
        derive: fn(&mut Builder),
    ) -> EndpointKind {
        EndpointKind {
            group,
            kind,
            is_route: false,
            derive,
        }
    }

    pub(super) fn of(object: &Value) -> Option<&'static EndpointKind> {
        let wanted = (group_of(text(&object["apiVersion"])), text(&object["kind"]));
        ENDPOINT_KINDS
            .iter()
            .find(|it| (it.group, it.kind) == wanted)
    }
}

pub(super) struct EndpointDeriver;

impl Deriver for EndpointDeriver {
    fn derive(&self, object: &Object, subject: &mut Subject<'_>) {
        match EndpointKind::of(&object.value) {
            Some(source) => Builder::build(subject, source.derive),
            None => drop(subject.uncallable("is of a kind for which canaryd knows no endpoints")),
        }
    }

    fn variant(&self, _: &Object) -> u64 {
        0
    }
}

#[derive(Default)]
pub(super) struct Endpoints {
    list: Value,
    pub(super) problems: Problems,
    /// How many objects were examined, including those that opted out.
    surveyed: usize,
    skipped: usize,
    left_out: usize,
    lacks_parent: bool,
}

impl Endpoints {
    /// With `names_any_kind`, an object of a kind that has no endpoints is a problem.
    pub(super) async fn of(
        mut objects: Vec<Arc<Object>>,
        names_any_kind: bool,
        finder: Finder<'_>,
    ) -> Result<Endpoints, Error> {
        let count = objects.len();
        let objects = run_blocking_if_many(count, move || {
            objects.retain(|object| names_any_kind || EndpointKind::of(&object.value).is_some());
            objects
        });
        let survey = Survey::of(objects.await, EndpointDeriver, finder).await?;
        Ok(run_blocking_if_many(count, move || Endpoints::from_survey(&survey)).await)
    }

    pub(super) fn from_survey(survey: &Survey) -> Endpoints {
        let (list, conflicts) = conflicts::settle(&survey.entries);
        let faults = survey.notes().flat_map(|notes| &notes.faults);
        Endpoints {
            list,
            problems: Problems::of(faults.chain(&conflicts)),
            surveyed: survey.entries.len() + survey.skipped,
            skipped: survey.skipped,
            left_out: survey.notes().map(|notes| notes.left_out).sum::<usize>() + conflicts.len(),
            lacks_parent: survey.notes().any(|notes| notes.lacks_parent),
        }
    }

    pub(super) fn add_faults(&mut self, faults: Vec<Fault>) {
        if !faults.is_empty() {
            let added = Problems::of(faults.iter()).list;
            self.problems.list = [self.problems.list.items(), added.items()].concat().into();
        }
    }

    /// Whether a later step goes through the endpoints or the problems.
    pub(super) fn are_iterated(demand: &Demand) -> bool {
        ([ENDPOINTS, PROBLEMS].iter()).any(|field| demand.iterated.contains(field.name))
    }

    pub(super) fn report(&self, demand: &Demand, found: &mut Findings) {
        found.set(ENDPOINTS, self.list.clone());
        self.problems.report(ENDPOINTS, demand, found);
    }

    /// Fails a lookup that found `count` objects and no endpoint. Otherwise losing the Gateway, or
    /// every Pod, would leave nothing to check, and the Canary would pass.
    pub(super) fn require_some(
        &self,
        count: usize,
        demand: &Demand,
        note: &str,
    ) -> Result<(), Failure> {
        let is_all_skipped = count == 0 || (self.surveyed > 0 && self.skipped == self.surveyed);
        let reason = match self.list.items() {
            [] if self.lacks_parent => Reason::Missing,
            [] if demand.iterated.contains(ENDPOINTS.name) && !is_all_skipped => Reason::Empty,
            _ => return Ok(()),
        };
        let why = match self.surveyed {
            0 => ", of kinds for which canaryd knows no endpoints",
            _ => "",
        };
        Err(Failure::new(
            reason,
            format!("{note}{why}, so there is nothing to check"),
        ))
    }

    /// What follows the count of objects in a step's message.
    pub(super) fn remarks(&self) -> String {
        if self.surveyed == 0 {
            return self.problems.remarks();
        }
        let count = pluralize(self.list.items().len(), "endpoint", "endpoints");
        let mut remarks = format!(", {count}");
        if self.left_out > 0 {
            remarks += &format!(", {} left out with no address to call", self.left_out);
        }
        if self.skipped > 0 {
            remarks += &format!(", {} skipped by annotation", self.skipped);
        }
        remarks + &self.problems.remarks()
    }
}

/// An empty list of rules or matches stands for one that matches everything.
fn at_least_one(list: &Value) -> &[Value] {
    static BLANK: [Value; 1] = [Value::Null];
    match list.items() {
        [] => &BLANK,
        items => items,
    }
}

/// Joins a condition's reason and message.
fn explanation(condition: &Value) -> String {
    let parts = [&condition["reason"], &condition["message"]].map(text);
    let parts = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty()));
    match parts.is_empty() {
        true => "it gives no reason".into(),
        false => parts.join(": "),
    }
}

/// The condition of this type in `status`, if it is false.
fn false_condition<'a>(status: &'a Value, r#type: &str) -> Option<&'a Value> {
    let mut conditions = status["conditions"].items().iter();
    conditions.find(|it| text(&it["type"]) == r#type && text(&it["status"]) == "False")
}

fn namespace_of(object: &Value) -> &str {
    Metadata::of(object).namespace()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
