//! Translates an `http` module's checks of the response, in blackbox_exporter's order.

use super::RuleKind;
use super::step::{Mode, StepBuilder};
use crate::load::translate::names::quoted;
use crate::load::translate::reader::{Field, Fields};
use crate::resolve::escape_text;
use crate::value::Value;

/// The limit for a body that is only counted. The timeout is the real limit.
const UNLIMITED_BODY: &str = "1024Gi";
/// The limit for a body that is held in memory.
const MAX_BUFFERED_BODY: &str = "64Mi";

pub(super) fn translate(block: &Fields<'_>, step: &mut StepBuilder) {
    let listed = block.get("valid_status_codes");
    let codes = Vec::from_iter(listed.items().iter().filter_map(Field::number));
    step.set(
        "expect.status",
        (!codes.is_empty()).then(|| Value::from_iter(codes)),
        &listed,
    );
    headers(&block.get("fail_if_header_matches"), false, step);
    headers(&block.get("fail_if_header_not_matches"), true, step);
    let before = step.module.rules.len();
    body_patterns(&block.get("fail_if_body_matches_regexp"), false, step);
    body_patterns(&block.get("fail_if_body_not_matches_regexp"), true, step);
    let has_patterns = step.module.rules.len() > before;
    cel(
        &block.get("fail_if_body_json_matches_cel"),
        false,
        has_patterns,
        step,
    );
    cel(
        &block.get("fail_if_body_json_not_matches_cel"),
        true,
        has_patterns,
        step,
    );
    body_handling(block, step.module.rules.len() > before, step);
    versions(&block.get("valid_http_versions"), step);
    for (name, wants_tls, found) in [
        ("fail_if_ssl", false, "over TLS"),
        ("fail_if_not_ssl", true, "without TLS"),
    ] {
        let field = block.get(name);
        if field.flag() {
            let that = holds("result.url.startsWith(\"https:\")", wants_tls);
            step.assert(
                RuleKind::Other,
                &that,
                Some(&format!("the last answer came {found} ({name})")),
                &field,
            );
        }
    }
}

fn holds(condition: &str, is_wanted: bool) -> String {
    format!("{}{condition}", if is_wanted { "" } else { "!" })
}

fn verb(is_wanted: bool) -> &'static str {
    if is_wanted {
        "does not match"
    } else {
        "matches"
    }
}

fn headers(list: &Field<'_>, is_wanted: bool, step: &mut StepBuilder) {
    for item in list.items() {
        let fields = item.fields();
        let name = fields.required("header").text().unwrap_or_default();
        let written = fields.required("regexp");
        let (key, pattern) = (
            quoted(&name.to_ascii_lowercase()),
            quoted(&written.text().unwrap_or_default()),
        );
        let is_present = format!("{key} in result.headerValues");
        let matches = format!("result.headerValues[{key}].exists(value, value.matches({pattern}))");
        let mut that = holds(&matches, is_wanted);
        if fields.get("allow_missing").flag() {
            that = format!("!({is_present}) || {that}");
        } else {
            let message = escape_text(&format!("the header {name} is missing"));
            step.assert(RuleKind::Pattern, &is_present, Some(&message), &item);
        }
        let message = escape_text(&format!("the header {name} {} {pattern}", verb(is_wanted)));
        step.assert(RuleKind::Pattern, &that, Some(&message), &written);
    }
}

fn body_patterns(list: &Field<'_>, is_wanted: bool, step: &mut StepBuilder) {
    for item in list.items() {
        let pattern = quoted(&item.text().unwrap_or_default());
        let that = holds(&format!("result.body.matches({pattern})"), is_wanted);
        let message = escape_text(&format!("the body {} {pattern}", verb(is_wanted)));
        step.assert(RuleKind::Pattern, &that, Some(&message), &item);
    }
}

fn cel(field: &Field<'_>, is_wanted: bool, has_patterns: bool, step: &mut StepBuilder) {
    const BODY_CONSUMED: &str =
        "blackbox_exporter fails every probe of a module with both body patterns and CEL";
    let Some(expression) = field.text() else {
        return;
    };
    if has_patterns && step.mode == Mode::Probe {
        field.warn(format!(
            "{BODY_CONSUMED}, and so does /probe: split it into two"
        ));
        return step.assert(RuleKind::Cel, "false", Some(BODY_CONSUMED), field);
    }
    // A trailing comment must not swallow the closing bracket.
    let end = if expression.contains("//") { "\n" } else { "" };
    let condition = holds(&format!("({}{end})", expression.trim()), is_wanted);
    let message = escape_text(&format!(
        "{} is {} of the body",
        expression.trim(),
        !is_wanted
    ));
    let that = format!("[json.doubles(result.json)].all(body, {condition})");
    step.assert(RuleKind::Cel, &that, Some(&message), field);
}

fn body_handling(block: &Fields<'_>, is_buffered: bool, step: &mut StepBuilder) {
    let (coding, limit) = (block.get("compression"), block.get("body_size_limit"));
    if step.mode == Mode::Probe {
        step.set("contentEncoding", "identity", &coding);
        step.set(
            "maxBody",
            if is_buffered {
                MAX_BUFFERED_BODY
            } else {
                UNLIMITED_BODY
            },
            &limit,
        );
    }
    // Patterns match the raw bytes, whatever charset the server declares.
    step.set("charset", is_buffered.then_some("utf-8"), &block.whole);
    step.copy(&coding, "contentEncoding");
    let max = bytes(&limit);
    step.set("maxBody", max, &limit);
    // canaryd decodes and limits only a body that something reads, so an assert reads its size.
    if step.mode == Mode::Import && !is_buffered && (coding.is_set() || max.is_some()) {
        let that = max.map_or("result.size >= 0".into(), |max| {
            format!("result.size <= {max}")
        });
        step.assert(
            RuleKind::Other,
            &that,
            None,
            if max.is_some() { &limit } else { &coding },
        );
    }
}

/// Parses a size, where `1MB` and `1MiB` are the same. Returns `None` for no limit.
fn bytes(field: &Field<'_>) -> Option<i64> {
    let text = field.text()?.to_ascii_uppercase().replace("IB", "B");
    let digits = text.trim_end_matches(|it: char| it.is_ascii_alphabetic());
    let unit = ["B", "KB", "MB", "GB", "TB"]
        .iter()
        .position(|unit| *unit == &text[digits.len()..]);
    let unit = unit.or((digits == text).then_some(0));
    let Some((number, unit)) = digits.trim().parse::<f64>().ok().zip(unit) else {
        field.error("this is not a size such as 512KB or 10MB");
        return None;
    };
    Some((number * 1024_f64.powi(unit as i32)) as i64).filter(|bytes| *bytes > 0)
}

fn versions(list: &Field<'_>, step: &mut StepBuilder) {
    if !list.is_set() {
        return;
    }
    let native = |item: &Field<'_>| match item.text().unwrap_or_default().as_str() {
        "HTTP/1.0" => Some("1.0"),
        "HTTP/1.1" => Some("1.1"),
        "HTTP/2.0" => Some("2"),
        "HTTP/3.0" => None,
        other => {
            item.warn(format!("{other:?} never matches, as in blackbox_exporter: write HTTP/1.0, HTTP/1.1 or HTTP/2.0"));
            None
        }
    };
    let valid = Value::from_iter(list.items().iter().filter_map(native));
    let message =
        "the answer is HTTP/$(result.httpVersion), which is not among valid_http_versions";
    step.assert(
        RuleKind::Other,
        &format!("result.httpVersion in {valid}"),
        Some(message),
        list,
    );
}
