//! The `dns` check.

use std::net::Ipv6Addr;

use super::check::{Check, DEFAULT_TIMEOUT};
use super::text::Syntax;
use crate::load::translate::draft::Draft;
use crate::load::translate::reader::Field;
use crate::load::translate::text::duration;
use crate::resolve::escape_text;
use crate::value::Value;

const TYPES: [&str; 7] = ["A", "CNAME", "MX", "NS", "PTR", "SRV", "TXT"];
const DEFAULT_PORT: u32 = 53;

pub(super) fn translate(check: &mut Check<'_, '_>) {
    check.copy_field(&check.fields.required("query"), "dns.name", Syntax::Go);
    let field = check.fields.get("querytype");
    let kind = field.text().unwrap_or("A".into()).to_ascii_uppercase();
    if !TYPES.contains(&kind.as_str()) {
        let known = TYPES.join(", ");
        field.error(format!(
            "unknown querytype {kind:?}, expected one of {known}"
        ));
    }
    // In canary-checker, type A is a host lookup, which gives addresses of both families.
    let native = if kind == "A" { "IP" } else { &kind };
    check.step.set("dns.type", native, &field);
    server(check);
    time_limit(check);
    let (min, replies) = (
        check.fields.get("minrecords"),
        check.fields.get("exactreply"),
    );
    if kind == "SRV" {
        for ignored in [min, replies] {
            ignored.warn_dropped("canary-checker ignores it for SRV");
        }
        return;
    }
    if let Some(count @ 2..) = min.number() {
        check.assert(&format!("result.records | length >= {count}"), &min);
    }
    if kind == "CNAME" && (!replies.is_set() || expects_own_name(check, &replies)) {
        own_canonical_name(check, &field, &replies);
    } else if replies.is_set() {
        exact_reply(check, &kind, &replies);
    }
}

fn expects_own_name(check: &Check<'_, '_>, replies: &Field<'_>) -> bool {
    let name = |value: &Value| Some(value.as_str()?.trim_end_matches('.').to_lowercase());
    let query = name(check.fields.get("query").value);
    matches!(replies.value.items(), [only] if name(only) == query)
}

/// Go's resolver treats a name that is not an alias as its own canonical name.
fn own_canonical_name(check: &mut Check<'_, '_>, kind: &Field<'_>, replies: &Field<'_>) {
    check.step.set("dns.allowEmpty", true, kind);
    check.assert("result.rcode == \"NOERROR\"", kind);
    if replies.is_set() {
        check.assert("result.records == []", replies);
    } else {
        kind.warn("a name that is no alias passes too, as in canary-checker: add exactreply");
    }
}

fn server(check: &mut Check<'_, '_>) {
    let (server, port) = (check.fields.get("server"), check.fields.get("port"));
    let number = port.positive().filter(|number| *number != DEFAULT_PORT);
    let Some(mut address) = check.text(&server, Syntax::Go) else {
        if number.is_some() {
            port.warn_dropped("with no server, the system's is asked");
        }
        return;
    };
    if address.parse::<Ipv6Addr>().is_ok() {
        address = format!("[{address}]");
    }
    address.extend(number.map(|number| format!(":{number}")));
    check.step.set("dns.server", address, &server);
}

/// A lookup has no `maxDuration`, so `thresholdMillis` becomes its timeout.
fn time_limit(check: &mut Check<'_, '_>) {
    let (timeout, threshold) = (
        check.fields.get("timeout"),
        check.fields.get("thresholdMillis"),
    );
    let seconds = timeout.positive().map(u64::from);
    if let Some(seconds @ 500..) = seconds {
        let length = crate::spec::Duration::seconds(seconds);
        let meant = duration(seconds);
        timeout.warn(format!(
            "this timeout is in seconds, so it is {length} and not {meant}"
        ));
    }
    let longest = seconds.map_or(DEFAULT_TIMEOUT, |seconds| seconds * 1000);
    match threshold.positive().map(u64::from) {
        Some(millis) if millis < longest => check.timeout(millis, &threshold),
        _ => check.timeout(longest, &timeout),
    }
}

fn exact_reply(check: &mut Check<'_, '_>, kind: &str, replies: &Field<'_>) {
    let items = replies.items();
    let mut values = Vec::from_iter(items.iter().map(|item| item.text().unwrap_or_default()));
    if kind == "TXT" {
        // `expect.values` is case-sensitive and canary-checker is not, so this uses an assert.
        values.iter_mut().for_each(|it| *it = it.to_lowercase());
        values.sort();
        let actual = "result.records | map(attribute=\"value\") | map(\"lower\") | sort";
        return check.assert(
            &format!("{actual} == {}", Value::from_iter(values)),
            replies,
        );
    }
    for (item, value) in items.iter().zip(&values) {
        let (name, native) = match value.split_once(' ').filter(|_| kind == "MX") {
            Some((host, preference)) => (host, format!("{preference} {host}")),
            None => (value.as_str(), value.clone()),
        };
        if kind != "A" && !name.ends_with('.') {
            item.warn("this can match here: in canary-checker a name needs its final dot");
        }
        let values = check.step.at("dns.expect.values");
        values.push(Draft::of(escape_text(&native), item));
    }
}
