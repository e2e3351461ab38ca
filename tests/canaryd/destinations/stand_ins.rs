//! The stand-ins refuse and notice what the services would, so that the other tests can fail.

use serde_json::{Value, json};

use crate::support::runtime;
use crate::support::services::{Kind, SECRET, Service};

/// Text is sent as it is.
fn post(service: &Service, body: &Value) -> u16 {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    let request = (client.build().unwrap())
        .post(service.web.url(&service.kind.path()))
        .bearer_auth(format!("tk_{SECRET}"));
    let request = match body {
        Value::String(text) => request.body(text.clone()),
        json => request.json(json),
    };
    let response = runtime().block_on(async { request.send().await });
    response.unwrap().status().as_u16()
}

fn message(kind: Kind, text: &str) -> Value {
    match kind {
        Kind::Webhook | Kind::Ntfy => text.into(),
        Kind::Slack => {
            let section = json!({"elements": [{"type": "text", "text": text}]});
            json!({"text": text, "blocks": [{"type": "rich_text", "elements": [section]}]})
        }
        Kind::Discord => json!({"content": text}),
        Kind::Teams => json!({"type": "message", "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "content": {"type": "AdaptiveCard", "body": [{"type": "RichTextBlock", "inlines": [{"text": text}]}]},
        }]}),
        Kind::Telegram => json!({"chat_id": -1_001_234_567_890_i64, "text": text}),
        Kind::Pushover => format!("token=a{SECRET}&user=u{SECRET}&message={text}").into(),
        Kind::PagerDuty => json!({
            "routing_key": SECRET,
            "event_action": "trigger",
            "payload": {"summary": text, "source": "a", "severity": "info"},
        }),
    }
}

#[test]
fn too_long_a_text_is_refused() {
    for (kind, longest) in [
        (Kind::Slack, 3000),
        (Kind::Discord, 2000),
        (Kind::Teams, 14_000),
        (Kind::Telegram, 4096),
        (Kind::Pushover, 1024),
        (Kind::Ntfy, 4095),
        (Kind::PagerDuty, 1024),
    ] {
        let service = Service::start(kind);
        post(&service, &message(kind, &"a".repeat(longest + 400)));
        post(&service, &message(kind, &"a".repeat(longest)));
        assert!(matches!(service.refusals()[..], [400 | 413]), "{kind:?}");
        assert_eq!(service.accepted().len(), 1, "{kind:?}");
    }
}

#[test]
fn bad_markup_and_too_many_requests_are_refused() {
    let telegram = Service::start(Kind::Telegram);
    let mut halved = message(Kind::Telegram, "😀");
    halved["entities"] = json!([{"type": "code", "offset": 0, "length": 1}]);
    assert_eq!(post(&telegram, &halved), 400);
    for _ in 0..21 {
        post(&telegram, &message(Kind::Telegram, "a"));
    }
    assert_eq!(telegram.refusals(), [400, 429]);
}

#[test]
fn a_careless_message_pings_and_links() {
    for kind in [Kind::Slack, Kind::Discord, Kind::Telegram] {
        let service = Service::start(kind);
        post(
            &service,
            &message(kind, "<!channel> @everyone http://evil.test"),
        );
        let seen = &service.accepted()[0];
        assert!(
            seen.pings.len() == 1 && seen.links == ["http://evil.test"],
            "{seen:?}"
        );
    }
}
