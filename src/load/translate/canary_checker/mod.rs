//! canary-checker's Canaries. Each becomes one of canaryd's, under the same name.

mod canary;
mod check;
mod dns;
mod http;
mod kubernetes;
mod names;
mod patterns;
mod probes;
mod retries;
mod scope;
mod steps;
mod test_expr;
mod text;
mod tokens;

use super::reader::{Field, UnknownKey};
use super::{Confidence, Output, Translator};
use crate::value::Value;

const GROUP: &str = "canaries.flanksource.com";

pub(in crate::load) struct CanaryChecker;

impl Translator for CanaryChecker {
    fn detect(&self, canary: &Value) -> Option<Confidence> {
        let spec = &canary["spec"];
        if matches!(spec, Value::List(_)) || spec.get("steps").is_some() {
            return None;
        }
        let is_list = |(name, _): &(&str, _)| matches!(spec[*name], Value::List(_));
        (is_in_group(canary) || steps::TYPES.iter().any(is_list)).then_some(Confidence::Certain)
    }

    fn unknown_key(&self) -> UnknownKey {
        UnknownKey::Refused
    }

    /// A Canary lacks the checks that had an error, and has no `steps` when that leaves none.
    fn translate(&self, written: &[Field<'_>], output: &mut Output) {
        output.drafts.extend(written.iter().map(canary::translate));
    }
}

pub(in crate::load) fn is_in_group(document: &Value) -> bool {
    let version = document["apiVersion"].as_str().unwrap_or_default().trim();
    let group = version.split('/').next().unwrap_or_default();
    group.eq_ignore_ascii_case(GROUP)
}
