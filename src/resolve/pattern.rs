//! A regular expression that is a field of its own, as `matches` is in a `tcp` dialogue.

use super::meter::within_limits;
use super::patterns::{self, Syntax};
use crate::budget::Allowance;
use crate::results::Failure;

pub(crate) fn validate(pattern: &str) -> Result<(), String> {
    patterns::fault(pattern, Syntax::Re2).map_or(Ok(()), Err)
}

pub(crate) fn is_found(pattern: &str, text: &str, allowance: &Allowance) -> Result<bool, Failure> {
    let search = |meter: &mut _| patterns::is_match(text, pattern, Syntax::Re2, meter);
    Ok(within_limits(Some(allowance), search)?)
}
