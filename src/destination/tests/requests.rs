use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{call, kind, message, notice, prepare, spec};
use crate::destination::Event::{Opened, Resolved};
use crate::destination::smtp::{Mail, Security};
use crate::destination::text::utf16_length;
use crate::destination::{Message, Notice, Outgoing};

fn body(name: &str, message: &Message) -> Json {
    serde_json::from_slice(&call(name, json!({}), message).request.body).unwrap()
}

fn form(encoded: &[u8]) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(encoded).into_owned().collect()
}

fn mail(more: Json, message: &Message) -> Mail {
    match prepare("email", more, message) {
        Outgoing::Mail(mail) => mail,
        Outgoing::Http(_) => panic!("no mail"),
    }
}

fn about(subject: &str) -> Message {
    message([notice(1, Opened, json!({"subject": subject}))])
}

/// Everything that a target or a user can choose is far too long, and made of `letter`.
fn flood(letter: &str, count: usize, length: usize) -> Message {
    let long = letter.repeat(length);
    let target = json!({"namespace": long, "canary": long, "step": long, "target": long});
    let changes = json!({
        "cause": "certificate",
        "subject": long,
        "message": long,
        "labels": {"canary_namespace": long, "canary": long, "step": long},
        "targets": [target, target, target],
        "targetCount": 100_000,
        "url": format!("https://status.test/{}", "a".repeat(490)),
    });
    let notice = |number| Notice {
        note: Some(long.clone()),
        ..notice(number, Opened, changes.clone())
    };
    Message {
        location: long.clone(),
        undelivered: u64::MAX,
        is_test: true,
        ..message((0..count).map(notice))
    }
}

#[test]
fn no_message_is_too_long_for_its_service() {
    for letter in ["a", "😀", "&", "\"", "€"] {
        for (count, length) in [(1, 5000), (30, 5000), (30, 1)] {
            let message = flood(letter, count, length);
            let length_of = |text: &Json| utf16_length(text.as_str().unwrap());
            assert!(length_of(&body("slack", &message)["text"]) <= 3000);
            assert!(length_of(&body("discord", &message)["content"]) <= 2000);
            assert!(call("teams", json!({}), &message).request.body.len() <= 14_000);
            let telegram = body("telegram", &message);
            assert!(length_of(&telegram["text"]) <= 4096);
            assert!(telegram["entities"].as_array().unwrap().len() < 100);
            assert!(call("ntfy", json!({}), &message).request.body.len() <= 3000);
            let pushover = form(&call("pushover", json!({}), &message).request.body);
            assert!(pushover["title"].chars().count() <= 250);
            assert!(pushover["message"].chars().count() <= 1024);
            assert!(count == 1 || pushover["message"].contains(" more opened\n"));
        }
        let event = body("pagerduty", &flood(letter, 1, 5000));
        assert!(event["payload"]["summary"].as_str().unwrap().len() <= 1024);
    }
}

#[test]
fn a_target_s_words_cannot_leave_their_quotation() {
    let discord = body("discord", &about("` @everyone ``` \\"));
    let content = discord["content"].as_str().unwrap();
    assert!(
        content.starts_with("**🔴 Down:** `' @everyone ''' \\`\n"),
        "{content}"
    );
    assert_eq!(discord["allowed_mentions"], json!({"parse": []}));

    let slack = body("slack", &about("<!here> &amp;"));
    assert!(
        slack["text"]
            .as_str()
            .unwrap()
            .starts_with("🔴 Down: &lt;!here&gt; &amp;amp;\n")
    );

    let teams = body("teams", &about("{{{DATE(2017-02-14T06:00:00Z)}}"));
    let title = &teams["attachments"][0]["content"]["body"][0]["inlines"];
    assert_eq!(title[2]["text"], "{{{ DATE(2017-02-14T06:00:00Z)}}");

    let telegram = body("telegram", &about("😀 @all"));
    assert_eq!(
        telegram["entities"][1],
        json!({"type": "code", "offset": 9, "length": 7})
    );
}

#[test]
fn a_target_s_words_add_no_header() {
    let headers = json!({"headers": {"X-Subject": "a\r\nX-Admin: é\n"}});
    let request = call("webhook", headers, &about("")).request;
    assert_eq!(
        request.headers["x-subject"].as_bytes(),
        "a  X-Admin: é".as_bytes()
    );
    assert_eq!(request.headers.len(), 2);

    let mail = mail(json!({}), &about("a\r\nBcc: c@c.test =?utf-8?Q?=0A?=")).content;
    let subject = mail.headers().get_raw("Subject").unwrap();
    assert_eq!(subject, "🔴 Down: a  Bcc: c@c.test = ?utf-8?Q?=0A?=");
    let formatted = String::from_utf8(mail.formatted()).unwrap();
    assert!(
        formatted.is_ascii() && !formatted.contains("\nBcc"),
        "{formatted}"
    );
}

#[test]
fn priority_follows_the_severity_and_an_end_wakes_nobody() {
    let (critical, ended) = (about("a"), message([notice(1, Resolved, json!({}))]));
    let warning = message([notice(1, Opened, json!({"severity": "warning"}))]);
    let pushover = |more: &Json, it| form(&call("pushover", more.clone(), it).request.body);
    let ntfy = |more: &Json, it| {
        let url = call("ntfy", more.clone(), it).request.url;
        form(url.query().unwrap().as_bytes())
    };
    let (all, loud) = (
        [&critical, &warning, &ended],
        json!({"priority": 2, "sound": "siren"}),
    );
    assert_eq!(
        all.map(|it| pushover(&json!({}), it)["priority"].clone()),
        ["1", "0", "0"]
    );
    assert_eq!(
        all.map(|it| pushover(&loud, it)["priority"].clone()),
        ["2", "2", "0"]
    );
    for field in ["retry", "expire", "sound"] {
        assert_eq!(
            all.map(|it| pushover(&loud, it).contains_key(field)),
            [true, true, false]
        );
    }
    assert_eq!(
        all.map(|it| ntfy(&json!({}), it)["priority"].clone()),
        ["4", "3", "3"]
    );
    let loud = json!({"priority": "Max"});
    assert_eq!(
        all.map(|it| ntfy(&loud, it)["priority"].clone()),
        ["5", "5", "3"]
    );
}

#[test]
fn each_service_has_its_usual_address_or_one_under_api_url() {
    for (name, more, url) in [
        (
            "telegram",
            json!({}),
            "https://api.telegram.org/bot1:abc/sendMessage",
        ),
        (
            "pushover",
            json!({}),
            "https://api.pushover.net/1/messages.json",
        ),
        (
            "pagerduty",
            json!({}),
            "https://events.pagerduty.com/v2/enqueue",
        ),
        (
            "pagerduty",
            json!({"apiUrl": "http://a.test/pd/"}),
            "http://a.test/pd/v2/enqueue",
        ),
        (
            "discord",
            json!({"url": "https://a.test/b?wait=false&thread_id=1\n"}),
            "https://a.test/b?thread_id=1&wait=true",
        ),
    ] {
        assert_eq!(call(name, more, &about("a")).request.url.as_str(), url);
    }
}

#[test]
fn a_webhook_s_usual_body_has_only_what_applies() {
    let fields = |it: &Message| {
        let body = body("webhook", it);
        Vec::from_iter(body.as_object().unwrap().keys().cloned())
    };
    assert_eq!(fields(&about("a")), ["event", "incident"]);
    assert_eq!(
        fields(&flood("a", 1, 1)),
        ["event", "incident", "note", "test", "undelivered"]
    );
    assert_eq!(
        call("webhook", json!({"method": "get"}), &about("a"))
            .request
            .body,
        b""
    );
}

#[test]
fn a_test_cannot_touch_a_real_pagerduty_alert() {
    assert_eq!(body("pagerduty", &about("a"))["dedup_key"], "key1");
    assert_eq!(
        body("pagerduty", &flood("a", 1, 1))["dedup_key"],
        "canaryd-test-1772356350000"
    );
}

#[test]
fn mail_is_encrypted_on_every_port_unless_the_spec_says_none() {
    for (more, port, security) in [
        (json!({}), 587, Security::Starttls),
        (json!({"server": "a.test:25"}), 25, Security::Starttls),
        (json!({"server": "a.test:465"}), 465, Security::Implicit),
        (json!({"tls": "implicit"}), 465, Security::Implicit),
        (json!({"tls": "none"}), 25, Security::None),
    ] {
        let mail = mail(more, &about("a"));
        assert_eq!((mail.server.port, mail.security), (port, security));
    }
}

#[test]
fn a_rendered_spec_is_checked_as_a_written_one_is() {
    for (name, more, words) in [
        (
            "email",
            json!({"tls": "none", "username": "a", "password": "b"}),
            "in the clear",
        ),
        (
            "email",
            json!({"username": "a", "password": "\n"}),
            "the password cannot be empty",
        ),
        ("email", json!({"to": []}), "at least one address"),
        (
            "ntfy",
            json!({"token": ""}),
            "token: a token or key cannot be empty",
        ),
        (
            "slack",
            json!({"url": null}),
            "url: expected text, found null",
        ),
    ] {
        assert_eq!(kind(name).check(&spec(name, json!({}))), Ok(()));
        let error = kind(name).check(&spec(name, more)).unwrap_err();
        assert!(error.message.contains(words), "{error:?}");
    }
}
