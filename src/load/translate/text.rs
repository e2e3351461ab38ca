//! Text and durations, as a native document writes them.

/// Text that no template can be found in.
pub(super) fn escape_text(text: &str) -> String {
    text.replace("$(", "$$(")
}

/// A dollar that touches a template would be read as part of it.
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

/// In the largest unit that keeps it exact. CEL reads it too, so that is never days.
pub(super) fn duration(millis: u64) -> String {
    let units = [("h", 3_600_000), ("m", 60_000), ("s", 1_000)];
    let exact = |(_, scale): &(&str, u64)| millis >= *scale && millis.is_multiple_of(*scale);
    let (unit, scale) = units.into_iter().find(exact).unwrap_or(("ms", 1));
    format!("{}{unit}", millis / scale)
}

/// Milliseconds, of a duration such as `1m30s`.
pub(super) fn parse_duration(text: &str) -> Result<u64, String> {
    if text == "0" {
        return Ok(0);
    }
    let length: crate::spec::Duration = text.parse()?;
    Ok((length.0.as_secs_f64() * 1e3).round() as u64)
}
