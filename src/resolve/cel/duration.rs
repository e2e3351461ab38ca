//! Parses `duration("1h30m")` as Go does. The crate's parser ignores whatever follows the last
//! unit, so it reads `1h30` as an hour.

use chrono::TimeDelta;

use crate::resolve::data::truncated;
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;

const SECOND: i128 = 1_000_000_000;
/// Digits of a fraction beyond these are less than a nanosecond in any unit.
const FRACTION_DIGITS: usize = 18;

pub(super) fn parse(text: &str, meter: &mut Meter) -> Result<::cel::Value, Error> {
    meter.charge(1 + text.len() / 4)?;
    let Some(nanoseconds) = nanoseconds(text) else {
        return Err(meter.redacted_error("not a duration", || {
            let text = truncated(text);
            format!("{text:?} is not a duration: give each number a unit of h, m, s, ms, us or ns")
        }));
    };
    i64::try_from(nanoseconds)
        .map(|count| ::cel::Value::Duration(TimeDelta::nanoseconds(count)))
        .map_err(|_| Error::invalid("the duration is out of range, which is 292 years"))
}

fn nanoseconds(text: &str) -> Option<i128> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        total = total.saturating_add(scaled(number, length_of(unit)?)?);
        if after.is_empty() {
            return Some(sign * total);
        }
        rest = after;
    }
}

fn length_of(unit: &str) -> Option<i128> {
    Some(match unit {
        "ns" => 1,
        // Go accepts both the micro sign and the Greek letter mu.
        "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
        _ => return None,
    })
}

/// `number` is digits and dots. This is exact, where a float would make `1.001s` a nanosecond short.
fn scaled(number: &str, unit: i128) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let value = |digits: &str| {
        let append =
            |sum: i128, digit: u8| sum.saturating_mul(10).saturating_add((digit - b'0').into());
        digits.bytes().fold(0, append)
    };
    let fraction = &fraction[..fraction.len().min(FRACTION_DIGITS)];
    let part = value(fraction) * unit / 10_i128.pow(fraction.len() as u32);
    Some(value(whole).saturating_mul(unit).saturating_add(part))
}
