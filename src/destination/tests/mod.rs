//! Messages in, and words, requests and verdicts out.

mod answers;
mod denied;
mod requests;
mod wording;

use jiff::Timestamp;
use serde_json::{Value as Json, json};

use super::http::Call;
use super::{DESTINATIONS, DestinationKind, Event, Message, Notice, Outgoing};
use crate::value::Value;

fn now() -> Timestamp {
    "2026-03-01T09:12:30Z".parse().unwrap()
}

/// About the critical incident of one target, with `changes` to its JSON.
fn notice(number: usize, event: Event, changes: Json) -> Notice {
    let has_ended = event == Event::Resolved;
    let mut incident = json!({
        "id": format!("{number:x}"),
        "key": format!("key{number}"),
        "severity": "critical",
        "state": "down",
        "cause": "target",
        "subject": format!("shop{number}"),
        "reason": "status",
        "message": "status 503",
        "labels": {"canary_namespace": "shop", "canary": "web", "step": "home"},
        "targets": [],
        "targetCount": 1,
        "startedAt": "2026-03-01T09:00:00Z",
        "endedAt": has_ended.then_some("2026-03-01T09:05:10Z"),
        "outcome": has_ended.then_some("recovered"),
        "url": format!("https://status.test/?incident={number}"),
    });
    for (name, value) in changes.as_object().unwrap() {
        incident[name] = value.clone();
    }
    Notice::new(event, serde_json::from_value(incident).unwrap())
}

fn message(notices: impl IntoIterator<Item = Notice>) -> Message {
    Message {
        notices: notices.into_iter().collect(),
        location: String::new(),
        page_url: "https://status.test/".into(),
        undelivered: 0,
        is_test: false,
    }
}

fn kind(name: &str) -> &'static DestinationKind {
    DESTINATIONS.iter().find(|it| it.name == name).unwrap()
}

/// A spec that works, with `more` fields. Its addresses are never dialled.
fn spec(name: &str, more: Json) -> Value {
    let mut spec = match name {
        "telegram" => json!({"token": "1:abc", "chatId": 7}),
        "pushover" => json!({"token": "abc", "user": "def"}),
        "pagerduty" => json!({"routingKey": "abc"}),
        "email" => json!({"server": "mail.test", "from": "a@a.test", "to": "b@b.test"}),
        _ => json!({"url": "https://hooks.test/topic"}),
    };
    for (name, value) in more.as_object().unwrap() {
        spec[name] = value.clone();
    }
    serde_json::from_value(spec).unwrap()
}

fn prepare(name: &str, more: Json, message: &Message) -> Outgoing {
    (kind(name).prepare)(&spec(name, more), message, now()).unwrap()
}

fn call(name: &str, more: Json, message: &Message) -> Call {
    match prepare(name, more, message) {
        Outgoing::Http(call) => call,
        Outgoing::Mail(_) => panic!("{name} sends mail"),
    }
}
