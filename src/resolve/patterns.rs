//! Regular expressions, compiled once however many items they are tried on.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use regex::{Regex, RegexBuilder};

use super::error::Error;
use super::meter::Meter;

/// A short pattern such as `\w{200}` can take megabytes and a tenth of a second to compile, so one
/// that does not fit in this many bytes counts as [`LARGE`] ordinary ones.
const ORDINARY_BYTES: usize = 256 << 10;
const LARGE: usize = 64;
const MOST_KEPT: usize = 1024;
const STEPS_TO_COMPILE: usize = 15_000;

#[derive(Default)]
struct Kept {
    by_pattern: HashMap<String, Arc<Regex>>,
    weight: usize,
}

static KEPT: LazyLock<RwLock<Kept>> = LazyLock::new(RwLock::default);

/// Whether `pattern` is found anywhere in `text`.
pub(super) fn is_match(text: &str, pattern: &str, meter: &mut Meter) -> Result<bool, Error> {
    // At worst, matching takes the text's length times the pattern's.
    meter.scan(text.len().saturating_mul(1 + pattern.len() / 64))?;
    let kept = KEPT.read().by_pattern.get(pattern).cloned();
    let regex = match kept {
        Some(regex) => regex,
        None => {
            meter.charge(STEPS_TO_COMPILE + pattern.len() * 16)?;
            let (regex, weight) =
                compile(pattern).map_err(|why| meter.fault("not a regular expression", || why))?;
            meter.charge(STEPS_TO_COMPILE * (weight - 1))?;
            regex
        }
    };
    Ok(regex.is_match(text))
}

/// Also gives how many ordinary patterns it counts as.
pub(super) fn compile(pattern: &str) -> Result<(Arc<Regex>, usize), String> {
    let (built, weight) = match RegexBuilder::new(pattern)
        .size_limit(ORDINARY_BYTES)
        .build()
    {
        Err(regex::Error::CompiledTooBig(_)) => (Regex::new(pattern), LARGE),
        built => (built, 1),
    };
    let regex = built.map(Arc::new).map_err(|error| {
        let drawing = error.to_string();
        let cause = drawing.lines().last().unwrap_or_default();
        format!(
            "not a regular expression: {}",
            cause.trim_start_matches("error: ")
        )
    })?;
    let mut kept = KEPT.write();
    if kept.weight + weight > MOST_KEPT {
        *kept = Kept::default();
    }
    if (kept.by_pattern.insert(pattern.to_owned(), regex.clone())).is_none() {
        kept.weight += weight;
    }
    Ok((regex, weight))
}
