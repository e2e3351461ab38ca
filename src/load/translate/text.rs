//! Text and durations, as a native document writes them.

use crate::resolve::escape_text;

/// Appends escaped text. A `$` next to a template needs more care, because it would be read as part
/// of that template.
pub(super) fn push_escaped(translated: &mut String, text: &str, is_before_template: bool) {
    let kept = match is_before_template {
        true => text.trim_end_matches('$'),
        false => text,
    };
    if !translated.is_empty() && kept.starts_with('$') {
        translated.push('$');
    }
    *translated += &escape_text(kept);
    if kept.len() < text.len() {
        *translated += &format!("$({:?})", &text[kept.len()..]);
    }
}

/// Formats milliseconds in the largest exact unit. Days are never used, because CEL cannot parse
/// them.
pub(super) fn duration(millis: u64) -> String {
    let units = [("h", 3_600_000), ("m", 60_000), ("s", 1_000)];
    let exact = |(_, scale): &(&str, u64)| millis >= *scale && millis.is_multiple_of(*scale);
    let (unit, scale) = units.into_iter().find(exact).unwrap_or(("ms", 1));
    format!("{}{unit}", millis / scale)
}

/// Parses a duration such as `1m30s` into milliseconds.
pub(super) fn parse_duration(text: &str) -> Result<u64, String> {
    if text == "0" {
        return Ok(0);
    }
    let length: crate::spec::Duration = text.parse()?;
    Ok((length.0.as_secs_f64() * 1e3).round() as u64)
}
