//! The `icmp`, `dns` and `grpc` probers.

use super::step::{Mode, StepBuilder};
use super::{RuleKind, tls};
use crate::load::translate::names::quoted;
use crate::load::translate::reader::{Field, Fields};
use crate::resolve::escape_text;
use crate::value::Value;

pub(super) fn icmp(block: &Fields<'_>, step: &mut StepBuilder) {
    step.copy(&block.get("source_ip_address"), "sourceAddress");
    let (size, ttl) = (block.get("payload_size"), block.get("ttl"));
    let default = |value: u32| (step.mode == Mode::Probe).then_some(value);
    // The payload needs 8 bytes, which identify the reply.
    let (bytes, hops) = (
        size.positive().map(|it| it.max(8)).or(default(28)),
        ttl.positive().or(default(64)),
    );
    step.set("size", bytes, &size);
    step.set("ttl", hops, &ttl);
    let whole = block.get("dont_fragment");
    step.set("dontFragment", whole.flag().then_some(true), &whole);
}

pub(super) fn grpc(block: &Fields<'_>, step: &mut StepBuilder) {
    step.copy(&block.get("service"), "service");
    let switch = block.get("tls");
    tls::switch(&block.get("tls_config"), &switch, switch.flag(), step);
    for (name, list) in block.get("metadata").entries() {
        let values = list.texts();
        step.action()
            .set_key("metadata", name, escape_text(&values.join(", ")), &list);
    }
}

pub(super) fn dns(block: &Fields<'_>, step: &mut StepBuilder) {
    step.copy(&block.required("query_name"), "name");
    step.copy(&block.get("query_class"), "class");
    step.copy(&block.get("source_ip_address"), "sourceAddress");
    let kind = block.get("query_type");
    let name = kind.text().unwrap_or("ANY".into());
    step.module.asks_for_soa = name.eq_ignore_ascii_case("SOA");
    step.set("type", escape_text(&name), &kind);
    let recursion = block.get("recursion_desired");
    step.set(
        "recursion",
        (!recursion.flag_or(true)).then_some(false),
        &recursion,
    );
    transport(block, step);
    let listed = block.get("valid_rcodes");
    let codes = Vec::from_iter(listed.texts().iter().map(|it| escape_text(it)));
    step.set(
        "expect.rcode",
        (!codes.is_empty()).then(|| Value::from_iter(codes)),
        &listed,
    );
    for (name, section) in [
        ("validate_answer_rrs", "answer"),
        ("validate_authority_rrs", "authority"),
        ("validate_additional_rrs", "additional"),
    ] {
        records(&block.get(name).fields(), section, step);
    }
}

fn transport(block: &Fields<'_>, step: &mut StepBuilder) {
    let (protocol, switch) = (block.get("transport_protocol"), block.get("dns_over_tls"));
    match protocol
        .text()
        .unwrap_or("udp".into())
        .to_ascii_lowercase()
        .as_str()
    {
        "tcp" => step.set("tcp", true, &protocol),
        "udp" if switch.flag() => step.refuse(&switch, "it needs transport_protocol: tcp"),
        "udp" => {}
        _ => protocol.error("transport_protocol is udp or tcp"),
    }
    tls::switch(&block.get("tls_config"), &switch, switch.flag(), step);
}

fn records(lists: &Fields<'_>, section: &str, step: &mut StepBuilder) {
    let patterns = |name| {
        let items = lists.get(name).items().into_iter();
        Vec::from_iter(items.map(|item| (quoted(&item.text().unwrap_or_default()), item)))
    };
    let mut assert = |that: String, fault: String, from: &Field<'_>| {
        let message = escape_text(&format!("in the {section} section, {fault}"));
        step.assert(RuleKind::Other, &that, Some(&message), from);
    };
    let some =
        |pattern: &str| format!("result.{section}.exists(record, record.line.matches({pattern}))");
    let all =
        |pattern: &str| format!("result.{section}.all(record, record.line.matches({pattern}))");
    for (pattern, item) in patterns("fail_if_matches_regexp") {
        assert(
            format!("!{}", some(&pattern)),
            format!("a record matches {pattern}"),
            &item,
        );
    }
    let required = patterns("fail_if_not_matches_regexp");
    if let Some((_, first)) = required.first() {
        assert(
            format!("size(result.{section}) > 0"),
            "there is no record".into(),
            first,
        );
    }
    let inverted = patterns("fail_if_all_match_regexp");
    if let Some((_, first)) = inverted.first() {
        first.warn(
            "despite its name, this fails when some record does not match, as in blackbox_exporter",
        );
    }
    for (pattern, item) in required.iter().chain(&inverted) {
        assert(
            all(pattern),
            format!("a record does not match {pattern}"),
            item,
        );
    }
    let (any, items): (Vec<_>, Vec<_>) =
        patterns("fail_if_none_matches_regexp").into_iter().unzip();
    if let Some(first) = items.first() {
        let that = Vec::from_iter(any.iter().map(|pattern| some(pattern))).join(" || ");
        assert(
            that,
            format!("no record matches {}", any.join(" or ")),
            first,
        );
    }
}
