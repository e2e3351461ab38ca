//! Lookups find things for later steps to check, one file a lookup.
//!
//! One that gets an answer sets `count`, its lists and a note, even when the answer is empty.
//! Whether empty passes, and what to do with no answer, is the engine's to say.

pub(crate) mod dns;
mod endpoints;
mod query;
pub(crate) mod release;
mod resource;
mod secret;

use crate::context::Context;
use crate::diagnostic::{Diagnostics, Path};
use crate::results::{Failure, Findings};
use crate::spec::Lookup;
use crate::value::Value;

pub(crate) async fn run(
    lookup: &Lookup,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    match lookup {
        Lookup::KubernetesResource(spec) => resource::run(spec, context, found).await,
        Lookup::Release(spec) => release::run(spec, context, found).await,
        Lookup::Dns(spec) => dns::run(spec, context, found).await,
        Lookup::Secret(spec) => secret::run(spec, context, found).await,
    }
}

/// At load, on the action as it was written: the faults that its schema cannot tell.
pub(crate) fn validate(action: &str, literal: &Value, at: &Path, diagnostics: &mut Diagnostics) {
    match action {
        "dns" => dns::validate(literal, at, diagnostics),
        "release" => release::validate(literal, at, diagnostics),
        _ => query::validate(literal, at, diagnostics),
    }
}
