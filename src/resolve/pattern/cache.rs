//! Looks up compiled patterns in a process-wide cache, and runs them on a meter.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;

use super::matcher::Matcher;
use super::{Syntax, compile, re2};
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;
use crate::value::Map;

/// The most memory that compiled patterns may hold between evaluations.
const CACHE_BYTES: usize = 32 << 20;

#[derive(Default)]
struct Cache {
    by_syntax: [HashMap<String, Arc<Matcher>>; 2],
    bytes: usize,
}

static CACHE: LazyLock<RwLock<Cache>> = LazyLock::new(RwLock::default);

/// Whether `pattern` is found anywhere in `text`.
pub(in crate::resolve) fn is_match(
    text: &str,
    pattern: &str,
    syntax: Syntax,
    meter: &mut Meter,
) -> Result<bool, Error> {
    cached(pattern, syntax, meter)?.is_match(text, meter)
}

/// Returns the capture groups of an RE2 pattern in `text`, by number and by name.
pub(super) fn groups(text: &str, pattern: &str, meter: &mut Meter) -> Result<Map, Error> {
    // The crate's search cannot be metered, so its worst case is paid for first.
    let states = cached(pattern, Syntax::Re2, meter)?.states();
    meter.charge(states.saturating_mul(text.len() / 8 + 16))?;
    let (translated, names) = re2::translate_with_names(pattern).unwrap_or_default();
    let compiled = regex::Regex::new(&translated).ok();
    let Some(found) = compiled.and_then(|it| it.captures(text)) else {
        return Ok(Map::default());
    };
    let numbers = (0..found.len()).map(|number| (number.to_string(), number));
    let names = names
        .into_iter()
        .map(|(name, number)| (name.to_owned(), number));
    let mut groups = Vec::new();
    for (key, number) in numbers.chain(names) {
        let taken = found.get(number).map_or("", |group| group.as_str());
        meter.allocate(taken.len())?;
        groups.push((key.into(), taken.into()));
    }
    Ok(Map::new(groups))
}

/// Returns what is wrong with a literal pattern, at load. A pattern that is costly to compile is
/// left to the run, whose budget pays for it.
pub(in crate::resolve) fn literal_error(pattern: &str, syntax: Syntax) -> Option<String> {
    let mut meter = Meter::quick();
    let error = cached(pattern, syntax, &mut meter).err()?;
    (!meter.is_exhausted()).then(|| error.to_string())
}

fn cached(pattern: &str, syntax: Syntax, meter: &mut Meter) -> Result<Arc<Matcher>, Error> {
    meter.charge_bytes(pattern.len())?;
    if let Some(matcher) = CACHE.read().by_syntax[syntax as usize].get(pattern) {
        return Ok(matcher.clone());
    }
    let matcher = Arc::new(compile::compile(pattern, syntax, meter)?);
    CACHE.write().insert(pattern, syntax, matcher.clone());
    Ok(matcher)
}

impl Cache {
    /// A full cache starts afresh: the patterns that are in use soon come back.
    fn insert(&mut self, pattern: &str, syntax: Syntax, matcher: Arc<Matcher>) {
        let bytes = pattern.len() + matcher.most_bytes();
        if self.bytes + bytes > CACHE_BYTES {
            *self = Cache::default();
        }
        let patterns = &mut self.by_syntax[syntax as usize];
        if patterns.insert(pattern.to_owned(), matcher).is_none() {
            self.bytes += bytes;
        }
    }
}
