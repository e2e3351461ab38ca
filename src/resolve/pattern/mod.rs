//! Regular expressions. Compiling and matching are both metered, which no ready-made matcher
//! allows, so this module drives the automata of the `regex` crate itself.
//!
//! The functions here are for a pattern that is a field of its own, such as a dialogue's `matches`.

mod cache;
mod compile;
mod matcher;
mod re2;

use std::sync::LazyLock;

use regex::{Captures, Regex};

pub(super) use self::cache::{is_match, literal_error};
use super::meter::within_limits;
use crate::budget::Allowance;
use crate::results::Failure;
use crate::value::{Map, Value};

#[derive(Clone, Copy)]
pub(super) enum Syntax {
    /// The syntax of the `regex` crate, for minijinja.
    Rust,
    /// The syntax of RE2 and Go, for CEL and for dialogues.
    Re2,
}

pub(crate) fn validate(pattern: &str) -> Result<(), String> {
    literal_error(pattern, Syntax::Re2).map_or(Ok(()), Err)
}

pub(crate) fn is_found(pattern: &str, text: &str, allowance: &Allowance) -> Result<bool, Failure> {
    let search = |meter: &mut _| is_match(text, pattern, Syntax::Re2, meter);
    Ok(within_limits(Some(allowance), search)?)
}

/// Returns the capture groups of a text that matches, by number and by name.
pub(crate) fn groups(pattern: &str, text: &str, allowance: &Allowance) -> Result<Map, Failure> {
    let search = |meter: &mut _| cache::groups(text, pattern, meter);
    Ok(within_limits(Some(allowance), search)?)
}

/// Puts `groups` in place of `$1`, `${1}` and `${name}`, as Go does. `$$` is a dollar. It stops
/// filling in at 1 MiB, since the groups are the server's text.
pub(crate) fn expand(text: &str, groups: &Map) -> String {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$(?:\$|\{([[:word:]]+)\}|([[:word:]]+))").expect("a constant pattern")
    });
    let mut added = 0;
    let fill = |found: &Captures<'_>| match found.get(1).or(found.get(2)) {
        None => "$",
        Some(_) if added > 1 << 20 => "",
        Some(name) => {
            let group = groups.get(name.as_str()).and_then(Value::as_str);
            group.inspect(|it| added += it.len()).unwrap_or_default()
        }
    };
    REFERENCE.replace_all(text, fill).into_owned()
}
