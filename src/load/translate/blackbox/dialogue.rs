//! The `tcp` and `websocket` probers, with their `query_response`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::step::StepBuilder;
use super::{Round, RuleKind, http, tls};
use crate::load::translate::draft::Draft;
use crate::load::translate::names::identifier;
use crate::load::translate::reader::{Field, Fields};
use crate::resolve::escape_text;

pub(super) fn tcp(block: &Fields<'_>, step: &mut StepBuilder) {
    step.copy(&block.get("source_ip_address"), "sourceAddress");
    let (switch, mut starts_tls) = (block.get("tls"), false);
    for item in block.get("query_response").items() {
        let (fields, mut draft) = (item.fields(), Draft::from(&item));
        let expects = expect(&fields, &mut draft);
        let sends = send(&fields.get("send"), expects, "\n", &mut draft);
        let start = fields.get("starttls");
        if start.flag() && (switch.flag() || starts_tls) {
            step.refuse(&start, "the connection has TLS already");
        }
        starts_tls |= start.flag();
        draft.set("startTls", start.flag().then_some(true), &start);
        let labels = labels(&fields.get("labels"));
        if expects != RuleKind::Other || sends || start.flag() {
            step.action().at("dialogue").push(draft);
            step.module.rounds.push(Round { expects, labels });
        }
    }
    tls::switch(
        &block.get("tls_config"),
        &switch,
        switch.flag() || starts_tls,
        step,
    );
}

pub(super) fn websocket(block: &Fields<'_>, step: &mut StepBuilder) {
    let config = block.get("http_config").fields();
    http::client(&config, step);
    // blackbox_exporter ignores these fields for WebSockets too.
    config.ignore_keys(&["follow_redirects", "enable_http2"]);
    let login = step.action().take("basicAuth");
    if let Some(login) = login.map(|it| it.to_value()) {
        let part = |name: &str| match login[name]
            .as_str()
            .and_then(|it| it.strip_prefix("$(")?.strip_suffix(')'))
        {
            Some(expression) => format!("({expression})"),
            None => "\"\"".to_owned(),
        };
        let header = format!(
            "Basic $(({} ~ \":\" ~ {}) | b64encode)",
            part("username"),
            part("password")
        );
        step.action()
            .set_key("headers", "authorization", header, &config.whole);
    }
    let headers = block.get("headers");
    match headers
        .value
        .entries()
        .any(|(_, value)| value.as_map().is_some())
    {
        true => http::listed_headers(&headers, step),
        false => http::headers(&headers, step),
    }
    for item in block.get("query_response").items() {
        let (fields, mut draft) = (item.fields(), Draft::from(&item));
        let pattern = fields.get("expect");
        draft.set(
            "expect.matches",
            pattern.text().as_deref().map(escape_text),
            &pattern,
        );
        let expects = if pattern.is_set() {
            RuleKind::Pattern
        } else {
            RuleKind::Other
        };
        if send(&fields.get("send"), expects, "", &mut draft) || pattern.is_set() {
            step.action().at("dialogue").push(draft);
        }
    }
}

fn expect(round: &Fields<'_>, draft: &mut Draft) -> RuleKind {
    let field = round.either("expect", "expect_bytes");
    let Some(text) = field.text() else {
        return RuleKind::Other;
    };
    if field.name().eq_ignore_ascii_case("expect") {
        draft.set("expect.matches", escape_text(&text), &field);
        return RuleKind::Pattern;
    }
    draft.set(
        "expect.nextBase64",
        BASE64_STANDARD.encode(bytes(text, &field)),
        &field,
    );
    RuleKind::Bytes
}

/// Returns whether there is anything to send.
fn send(field: &Field<'_>, expects: RuleKind, end: &str, draft: &mut Draft) -> bool {
    let Some(text) = field.text() else {
        return false;
    };
    match String::from_utf8([bytes(text, field), end.into()].concat()) {
        Ok(text) if expects == RuleKind::Pattern && text.contains('$') => {
            draft.set("sendWithGroups", escape_text(&text), field)
        }
        Ok(text) => draft.set("send", escape_text(&text), field),
        Err(binary) => draft.set(
            "sendBase64",
            BASE64_STANDARD.encode(binary.as_bytes()),
            field,
        ),
    }
    true
}

fn bytes(text: String, field: &Field<'_>) -> Vec<u8> {
    if !field.is_binary() {
        return text.into_bytes();
    }
    let decoded = BASE64_STANDARD.decode(String::from_iter(text.split_whitespace()));
    decoded
        .map_err(|_| field.error("this is not base64"))
        .unwrap_or_default()
}

fn labels(list: &Field<'_>) -> Vec<(String, String)> {
    let mut labels = Vec::<(String, String)>::new();
    for item in list.items().iter().take(100) {
        let fields = item.fields();
        let written = fields.required("name");
        let name = written.text().unwrap_or_default();
        let is_name = name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_')
            && !name.starts_with(char::is_numeric);
        if !is_name || labels.iter().any(|(other, _)| *other == name) {
            written.error(format!(
                "{name:?} is given twice, or is no name for a label as {:?} is",
                identifier(&name)
            ));
        }
        labels.push((name, fields.get("value").text().unwrap_or_default()));
    }
    labels
}
