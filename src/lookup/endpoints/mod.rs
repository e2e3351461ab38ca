//! Endpoints: the addresses that an object exposes, in one shape for every kind. One file a kind.

mod builder;
mod endpoint_slice;
mod ingress;
mod path;
mod port;
mod service;

use std::sync::Arc;

use super::query::counted;
use crate::objects::{Kind, Object};
use crate::value::Value;
use builder::Builder;

pub(super) struct Endpoints {
    pub(super) list: Value,
    /// False for no objects, and for a kind that has no endpoints.
    is_derived: bool,
    left_out: usize,
    /// Objects that opted out.
    skipped: usize,
}

impl Endpoints {
    pub(super) fn of(kind: &Kind, objects: &[Arc<Object>]) -> Endpoints {
        let derive: Option<fn(&Value, &mut Builder)> = match (&*kind.group, &*kind.name) {
            ("networking.k8s.io" | "extensions", "Ingress") => Some(ingress::derive),
            ("", "Service") => Some(service::derive),
            ("discovery.k8s.io", "EndpointSlice") => Some(endpoint_slice::derive),
            _ => None,
        };
        let (mut list, mut left_out, mut skipped) = (Vec::new(), 0, 0);
        if let Some(derive) = derive {
            for object in objects {
                if is_skipped(&object.value) {
                    skipped += 1;
                    continue;
                }
                let derived = object.derived(|value| Builder::build(value, derive));
                list.extend_from_slice(&derived.items);
                left_out += derived.left_out;
            }
        }
        Endpoints {
            list: list.into(),
            is_derived: derive.is_some() && !objects.is_empty(),
            left_out,
            skipped,
        }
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
        remarks
    }
}

fn is_skipped(object: &Value) -> bool {
    let skip = object["metadata"]["annotations"]["canaryd.dev/skip"].scalar_text();
    skip.is_some_and(|skip| skip.eq_ignore_ascii_case("true"))
}
