//! What the services that page a phone accept.

use serde_json::json;

use super::{Accepted, Kind, Refusal, Request, SECRET, form, require, text};
use crate::support::binary::list;

pub(super) fn pushover(request: &Request) -> Result<Accepted, Refusal> {
    let expect = |holds, why: &str| require(holds, 400, json!({"status": 0, "errors": [why]}));
    require(request.uri.path() == Kind::Pushover.path(), 404, "")?;
    let fields = form(&request.body);
    let length = |name: &str| text(&fields[name]).chars().count();
    let number = |name: &str| text(&fields[name]).parse().unwrap_or(0);
    expect(
        fields["token"] == format!("a{SECRET}"),
        "application token is invalid",
    )?;
    expect(
        fields["user"] == format!("u{SECRET}"),
        "user identifier is invalid",
    )?;
    expect(length("message") > 0, "message cannot be blank")?;
    for (name, most) in [
        ("message", 1024),
        ("title", 250),
        ("url", 512),
        ("url_title", 100),
    ] {
        let why = format!("{name} cannot be longer than {most} characters");
        expect(length(name) <= most, &why)?;
    }
    expect(
        (-2..=2).contains(&number("priority")),
        "priority is invalid",
    )?;
    let has_times = number("retry") >= 30 && (1..=10_800).contains(&number("expire"));
    let why = "retry and expire must be supplied with priority=2";
    expect(number("priority") < 2 || has_times, why)?;
    let words = format!("{}\n{}", text(&fields["title"]), text(&fields["message"]));
    Ok(Accepted {
        links: Vec::from_iter(fields["url"].as_str().map(String::from)),
        ..Accepted::new(fields.clone(), words)
    })
}

pub(super) fn ntfy(request: &Request) -> Result<Accepted, Refusal> {
    let expect = |holds, code: u32, why: &str| {
        let status = (code / 100) as u16;
        require(
            holds,
            status,
            json!({"code": code, "http": status, "error": why}),
        )
    };
    let is_known = request.header("authorization") == format!("Bearer tk_{SECRET}");
    expect(is_known, 40101, "unauthorized")?;
    expect(request.uri.path() == Kind::Ntfy.path(), 40301, "forbidden")?;
    let why = "invalid request: attachments not allowed";
    expect(request.body.len() < 4096, 40014, why)?;
    let fields = request.query();
    let is_priority = ["", "1", "2", "3", "4", "5"].contains(&text(&fields["priority"]));
    expect(is_priority, 40007, "invalid priority parameter")?;
    let words = format!("{}\n{}", text(&fields["title"]), request.body);
    Ok(Accepted {
        links: Vec::from_iter(fields["click"].as_str().map(String::from)),
        ..Accepted::new(fields.clone(), words)
    })
}

pub(super) fn pagerduty(request: &Request) -> Result<Accepted, Refusal> {
    let expect = |holds, why: &str| {
        let error = json!({"status": "invalid event", "message": "Event object is invalid", "errors": [why]});
        require(holds, 400, error)
    };
    require(request.uri.path() == Kind::PagerDuty.path(), 404, "")?;
    require(request.body.len() <= 512 << 10, 413, "")?;
    let body = request.json();
    require(body["routing_key"] == SECRET, 400, "Invalid routing key")?;
    let (action, payload) = (text(&body["event_action"]), &body["payload"]);
    let is_action = ["trigger", "acknowledge", "resolve"].contains(&action);
    expect(is_action, "'event_action' is invalid")?;
    let key = text(&body["dedup_key"]).len();
    expect(
        key <= 255 && (key > 0 || action == "trigger"),
        "'dedup_key' is invalid",
    )?;
    let summary = text(&payload["summary"]);
    if action == "trigger" {
        expect(
            (1..=1024).contains(&summary.chars().count()),
            "'summary' is invalid",
        )?;
        expect(
            !text(&payload["source"]).is_empty(),
            "'source' is missing or blank",
        )?;
        let severities = ["critical", "error", "warning", "info"];
        expect(
            severities.contains(&text(&payload["severity"])),
            "'severity' is invalid",
        )?;
    }
    Ok(Accepted {
        links: (list(&body["links"])
            .iter()
            .map(|it| text(&it["href"]).into()))
        .collect(),
        ..Accepted::new(body.clone(), summary.into())
    })
}
