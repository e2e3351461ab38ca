use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use serde_json::json;

use super::{call, message, notice, now, spec};
use crate::destination::Retry::{self, After, Backoff, Refused};
use crate::destination::http::Response;
use crate::destination::redact::Redactor;
use crate::destination::{Event, SendError};
use crate::value::Value;

fn judge(name: &str, status: u16, retry_after: Option<&str>, body: &str) -> Option<SendError> {
    let call = call(
        name,
        json!({}),
        &message([notice(1, Event::Opened, json!({}))]),
    );
    let answer = Response {
        status: StatusCode::from_u16(status).unwrap(),
        headers: HeaderMap::from_iter(retry_after.map(|it| (RETRY_AFTER, it.parse().unwrap()))),
        body: body.into(),
    };
    let redactor = Redactor::new(&spec(name, json!({})));
    answer.classify(call.parse_reply, &redactor, now()).err()
}

fn after(seconds: f64) -> Retry {
    After(Duration::from_secs_f64(seconds))
}

#[test]
fn the_status_says_whether_to_try_again() {
    let retry = |status| judge("webhook", status, None, "").map(|error| error.retry);
    assert_eq!([200, 202, 204].map(retry), [None; 3]);
    assert_eq!([408, 429, 500, 503].map(retry), [Some(Backoff); 4]);
    assert_eq!(
        [302, 400, 401, 403, 404, 410, 413].map(retry),
        [Some(Refused); 7]
    );
}

#[test]
fn only_a_webhook_may_answer_with_a_web_page() {
    let page = "\n<!doctype html><title>Log in</title>";
    assert_eq!(judge("webhook", 200, None, page), None);
    for name in ["slack", "discord", "teams", "ntfy"] {
        assert_eq!(
            judge(name, 200, None, page).unwrap().message,
            "status 200, but the answer is a web page, so check the URL"
        );
    }
}

#[test]
fn retry_after_is_seconds_or_a_date_and_is_bounded() {
    for (header, retry) in [
        ("120", after(120.0)),
        ("Sun, 01 Mar 2026 09:13:00 GMT", after(30.0)),
        ("Sun, 01 Mar 2026 09:00:00 GMT", Backoff),
        ("99999999999999999999999", after(3600.0)),
        ("inf", after(3600.0)),
        ("NaN", Backoff),
        ("-1", Backoff),
        ("soon", Backoff),
    ] {
        assert_eq!(
            judge("slack", 429, Some(header), "").unwrap().retry,
            retry,
            "{header}"
        );
    }
}

#[test]
fn each_service_s_own_form_of_answer_is_read() {
    let flood = r#"{"ok": false, "description": "Slow", "parameters": {"retry_after": 7}}"#;
    let unconfirmed = "status 200, but the answer does not confirm the message";
    for (name, status, body, retry, words) in [
        (
            "discord",
            429,
            r#"{"message": "Slow", "retry_after": 1.5}"#,
            after(1.5),
            "429: Slow",
        ),
        ("telegram", 429, flood, after(7.0), "429: Slow"),
        ("telegram", 200, flood, after(7.0), "message: Slow"),
        ("telegram", 200, "", Backoff, unconfirmed),
        (
            "pushover",
            200,
            r#"{"status": 0, "errors": ["x", "y"]}"#,
            Refused,
            "message: x; y",
        ),
        (
            "slack",
            200,
            r#"{"ok": false, "error": "not_authed"}"#,
            Refused,
            ": not_authed",
        ),
        (
            "slack",
            410,
            "channel_is_archived\n",
            Refused,
            "410: channel_is_archived",
        ),
        ("teams", 502, "<html><head>", Backoff, "502: Bad Gateway"),
    ] {
        let error = judge(name, status, None, body).unwrap();
        assert!(
            error.retry == retry && error.message.ends_with(words),
            "{error:?}"
        );
    }
}

#[test]
fn an_echo_of_a_secret_is_hidden_in_any_form() {
    let fields = json!({
        "url": "https://me:p%40ss@Hooks.test/hook/Ab3dEf6hIj9k?sig=x7/y8+z9w0&v=1",
        "headers": {"X-Key": "Bearer tiny"},
        "json": {"room": ["r00m-number-9"]},
        "username": "canaryd",
        "password": "hunter2",
        "to": "ops@example.com",
    });
    let fields: Value = serde_json::from_value(fields).unwrap();
    let fields =
        (fields.as_map().unwrap()).with("from", Value::from("me@hidden.test").into_secret());
    let redactor = Redactor::new(&fields.into());
    for (said, shown) in [
        ("no route Ab3dEf6hIj9k!", "no route ***!"),
        ("no route Ab3dEf6hI...", "no route ***..."),
        ("bad x7%2Fy8%2Bz9w0.", "bad ***."),
        ("(hooks.test)", "(***)"),
        ("got bWU6cEBzcw==, p@ss", "got ***, ***"),
        ("tiny is not destiny", "*** is not destiny"),
        ("in r00m-number-9", "in ***"),
        ("AGNhbmFyeWQAaHVudGVyMg== hunter2", "*** ***"),
        ("ops@example.com, me@hidden.test", "ops@example.com, ***"),
        ("error 401\r\n\u{1b}[2J é", "error 401   [2J é"),
    ] {
        assert_eq!(redactor.scrub(said), shown);
    }
}
