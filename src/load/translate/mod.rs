//! canary-checker's Canaries as canaryd's: a document in, a document and diagnostics out. No I/O.
//!
//! The `reader` hands out the written fields and refuses each that nobody asked for, so none can be
//! dropped unnoticed. A `draft` remembers where each of its fields came from, so that a fault which
//! is found in the translation is shown at the user's own line.

mod canary;
mod check;
mod dns;
mod draft;
mod http;
mod kubernetes;
mod names;
mod patterns;
mod probes;
mod reader;
mod retries;
mod scope;
mod steps;
mod test;
mod text;
mod tokens;

use crate::diagnostic::{Anchor, Diagnostic, Diagnostics, Path};
use crate::value::Value;
use draft::Draft;
use reader::Reader;

const GROUP: &str = "canaries.flanksource.com";

pub(super) struct Translation(Draft);

/// Whether a Canary is written in canary-checker's terms.
pub(super) fn applies(canary: &Value) -> bool {
    let spec = &canary["spec"];
    if matches!(spec, Value::List(_)) || spec.get("steps").is_some() {
        return false;
    }
    let is_list = |(name, _): &(&str, _)| matches!(spec[*name], Value::List(_));
    is_in_group(canary) || steps::TYPES.iter().any(is_list)
}

pub(super) fn is_in_group(document: &Value) -> bool {
    let version = document["apiVersion"].as_str().unwrap_or_default().trim();
    let group = version.split('/').next().unwrap_or_default();
    group.eq_ignore_ascii_case(GROUP)
}

/// `as_written` gives the letters of an unquoted scalar, since `1.10` is not `1.1`.
pub(super) fn translate(
    canary: &Value,
    as_written: &dyn Fn(&Path) -> Option<String>,
) -> (Translation, Diagnostics) {
    let reader = Reader::new(as_written);
    let draft = canary::translate(&reader.root(canary));
    (Translation(draft), reader.finish())
}

impl Translation {
    /// It lacks the checks that had an error, and has no `steps` when that leaves none.
    pub(super) fn document(&self) -> Value {
        self.0.to_value()
    }

    /// Moves a diagnostic of the translation to the written field that caused it.
    pub(super) fn trace(&self, diagnostic: &Diagnostic) -> Option<Diagnostic> {
        Some(Diagnostic {
            at: self.0.origin(&diagnostic.at)?,
            anchor: match diagnostic.anchor {
                Anchor::Offset(_) => Anchor::Value,
                whole => whole,
            },
            ..diagnostic.clone()
        })
    }
}
