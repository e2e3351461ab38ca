//! Regular expressions, compiled once however many items they are tried on.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use regex::Regex;

use super::error::Error;
use super::meter::Meter;

const MOST_KEPT: usize = 256;
const STEPS_TO_COMPILE: usize = 5_000;

static KEPT: LazyLock<RwLock<HashMap<String, Arc<Regex>>>> = LazyLock::new(RwLock::default);

/// Whether `pattern` is found anywhere in `text`.
pub(super) fn is_match(text: &str, pattern: &str, meter: &mut Meter) -> Result<bool, Error> {
    // At worst, matching takes the text's length times the pattern's.
    meter.scan(text.len().saturating_mul(1 + pattern.len() / 64))?;
    let kept = KEPT.read().get(pattern).cloned();
    let regex = match kept {
        Some(regex) => regex,
        None => {
            meter.charge(STEPS_TO_COMPILE + pattern.len() * 16)?;
            compile(pattern).map_err(|why| meter.fault("not a regular expression", || why))?
        }
    };
    Ok(regex.is_match(text))
}

pub(super) fn compile(pattern: &str) -> Result<Arc<Regex>, String> {
    let regex = Regex::new(pattern).map(Arc::new).map_err(|error| {
        let drawing = error.to_string();
        let cause = drawing.lines().last().unwrap_or_default();
        format!(
            "not a regular expression: {}",
            cause.trim_start_matches("error: ")
        )
    })?;
    let mut kept = KEPT.write();
    if kept.len() >= MOST_KEPT {
        kept.clear();
    }
    kept.insert(pattern.to_owned(), regex.clone());
    Ok(regex)
}
