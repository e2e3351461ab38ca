//! What each HTTP service is sent, and how its refusals are reported.

use serde_json::json;

use super::{assert_hides, assert_says, notify};
use crate::support::binary::{Folder, Output, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::free_port;
use crate::support::services::{Kind, SECRET, Service, notifier};
use crate::support::web::{Web, answering};

fn notifiers(services: &[Service]) -> String {
    let spec = |service: &Service| notifier(&service.kind.name(), &service.yaml());
    services.iter().map(spec).collect()
}

#[test]
fn each_service_accepts_a_test_message_that_says_so() {
    let services = Kind::ALL.map(Service::start);
    let output = notify(&notifiers(&services), &["--location", "eu-west"]);
    assert_eq!(output.code, 0, "{output:?}");
    for service in &services {
        assert_says(&output, &service.kind.name(), "accepted with status 20");
        let [message] = &service.accepted()[..] else {
            panic!("{:?}", service.accepted());
        };
        if service.kind == Kind::Webhook {
            let fields = Vec::from_iter(message.payload.as_object().unwrap().keys());
            assert_eq!(fields, ["event", "incident", "test"]);
            continue;
        }
        assert!(message.text.starts_with("[TEST] "), "{message:?}");
        assert!(
            message.payload.to_string().contains("eu-west") || message.text.contains("eu-west")
        );
        assert_eq!(message.links.len(), 1, "{message:?}");
    }
    assert_says(&output, "pagerduty", "stays open until you resolve it");
    assert_hides(&(output.stdout + &output.stderr), SECRET);
}

#[test]
fn a_wrong_token_is_reported_in_the_service_s_words_and_is_not_shown() {
    const WRONG: &str = "Wr0ngT0kenThatMustNotBePrinted42";
    let services = Kind::ALL.map(Service::start);
    let spec = notifiers(&services).replace(SECRET, WRONG);
    let output = notify(&spec, &["--log-level", "debug"]);
    assert_eq!(output.code, 1, "{output:?}");
    for (name, words) in [
        ("webhook", "status 404: Cannot POST ***"),
        ("slack", "status 403: invalid_token"),
        ("discord", "status 401: Invalid Webhook Token"),
        ("teams", "status 401: AuthorizationFailed"),
        ("telegram", "status 401: Unauthorized"),
        ("pushover", "status 400: application token is invalid"),
        ("ntfy", "status 401: unauthorized"),
        ("pagerduty", "status 400: Invalid routing key"),
    ] {
        assert_says(&output, name, words);
    }
    assert_hides(&(output.stdout + &output.stderr), WRONG);
}

#[test]
fn a_rate_limit_is_a_failure_and_one_request_is_made() {
    let services = Kind::ALL.map(Service::start);
    services.iter().for_each(|service| service.throttle_for(60));
    let output = notify(&notifiers(&services), &[]);
    for service in &services {
        assert_says(&output, &service.kind.name(), "status 429: ");
        assert_eq!(service.refusals(), [429]);
    }
}

#[test]
fn a_message_waits_as_long_as_the_service_asks_and_outlasts_a_503() {
    let [telegram, slack] = [Kind::Telegram, Kind::Slack].map(Service::start);
    let hasty = |it: &Service| notifier(&it.kind.name(), &format!("wait: 0s\n{}", it.yaml()));
    let step = format!(
        "- {{name: a, tcp: {{address: '127.0.0.1:{}'}}}}",
        free_port()
    );
    let folder = Folder::with_spec(&(canary(&step) + &hasty(&telegram) + &hasty(&slack)));
    telegram.throttle_for(8);
    slack.fail_with(Some(503));
    let daemon = Daemon::serve(&folder, &[]);
    eventually("a refusal", || {
        slack.refusals().pop().ok_or_else(|| daemon.log())
    });
    slack.fail_with(None);
    for service in [&slack, &telegram] {
        assert!(
            service.await_accepted(1)[0]
                .text
                .contains("connection refused")
        );
    }
    assert!(telegram.refusals().len() <= 1, "{:?}", telegram.refusals());
    assert_hides(&daemon.log(), SECRET);
}

#[test]
fn a_200_from_something_else_is_no_delivery() {
    let portal = Web::http(answering(200, "<html>Please log in</html>"));
    let [_webhook, kinds @ ..] = Kind::ALL;
    let spec = kinds.map(Service::start).map(|service| {
        let destination = service
            .yaml()
            .replace(&service.web.url(""), &portal.url(""));
        notifier(&service.kind.name(), &destination)
    });
    let output = notify(&spec.concat(), &[]);
    for kind in kinds {
        assert_says(&output, &kind.name(), "the answer is a web page");
    }
}

#[test]
fn numbers_may_be_written_as_numbers_as_text_or_as_templates() {
    let [telegram, pushover] = [Kind::Telegram, Kind::Pushover].map(Service::start);
    let chat = |id: &str, topic: &str| {
        (telegram.yaml_with(&format!("topicId: {topic}"))).replace("-1001234567890", id)
    };
    let params = "params: [{name: chat, valueFrom: {env: CHAT}}, {name: two, value: 2}]";
    let spec = [
        notifier("number", &chat("-1001234567890", "2")),
        notifier("text", &chat("'-1001234567890'", "'2'")),
        notifier(
            "template",
            &format!("{params}\n{}", chat("$(params.chat)", "$(params.two)")),
        ),
        notifier(
            "loud",
            &format!(
                "{params}\n{}",
                pushover.yaml_with("priority: $(params.two)")
            ),
        ),
    ];
    let folder = Folder::with_spec(&spec.concat());
    let output =
        Output::of((folder.command(&["notify", "spec.yaml"])).env("CHAT", "-1001234567890\n"));
    assert_eq!(output.code, 0, "{output:?}");
    let topics = telegram.accepted().into_iter();
    assert_eq!(
        Vec::from_iter(topics.map(|it| it.payload["message_thread_id"].clone())),
        [2, 2, 2]
    );
    assert_eq!(pushover.accepted()[0].payload["priority"], "2");
}

#[test]
fn a_webhook_sends_the_method_headers_and_body_that_it_is_given() {
    let [json, text] = [Kind::Webhook; 2].map(Service::start);
    let fields = "method: put, headers: {X-Event: $(event), X-Key: $(params.key)}, \
                  json: {key: $(params.key), count: $(incident.targetCount), test: $(test)}";
    let params = "params: [{name: key, value: abc, sensitive: true}]";
    let with_login = text
        .yaml_with("body: 'it $(event)'")
        .replace("http://", "http://me:p%40ss@");
    let spec = notifier("json", &format!("{params}\n{}", json.yaml_with(fields)))
        + &notifier("text", &with_login);
    let output = notify(&spec, &[]);
    assert_eq!(output.code, 0, "{output:?}");

    let request = &json.web.requests()[0];
    assert_eq!(request.method, "PUT");
    assert_eq!(
        [request.header("x-event"), request.header("x-key")],
        [Some("opened"), Some("abc")]
    );
    assert_eq!(
        json.accepted()[0].payload,
        json!({"key": "abc", "count": 1, "test": true})
    );
    let request = &text.web.requests()[0];
    assert_eq!((&*request.method, &*request.body), ("POST", "it opened"));
    assert_eq!(request.header("authorization"), Some("Basic bWU6cEBzcw=="));
}
