//! PagerDuty's Events API v2.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::fields::{ProxySetting, Token, WebUrl, endpoint};
use super::http::{Call, ServiceReply, reason};
use super::text::Line;
use super::wording::compose;
use super::{Destination, Event, Message, Outgoing, Pace};
use crate::action::Literal;
use crate::results::text::cut;

const API_URL: &str = "https://events.pagerduty.com";
const MAX_SUMMARY_LENGTH: usize = 1024;
const MAX_SOURCE_LENGTH: usize = 255;

/// Triggers and resolves a PagerDuty alert for each incident.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct PagerDuty {
    /// The Integration Key of an Events API v2 integration. Best read from a param.
    routing_key: Token,
    /// In place of `https://events.pagerduty.com`. An account in the EU has
    /// `https://events.eu.pagerduty.com`.
    api_url: Option<WebUrl>,
    /// An HTTP proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    proxy: Option<ProxySetting>,
}

impl Destination for PagerDuty {
    const NAME: &str = "pagerduty";
    /// A key may send about 120 events a minute.
    const PACE: Pace = Pace::one_by_one(600);

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("routingKey", str::parse::<Token>);
        fields.parse("apiUrl", str::parse::<WebUrl>);
        fields.parse("proxy", str::parse::<ProxySetting>);
    }

    fn prepare(self, message: &Message, now: Timestamp) -> Result<Outgoing, String> {
        let notice = message.only_notice()?;
        let (incident, text) = (&notice.incident, compose(message, now, 1, |_| true));
        let why = Line::of(" – ").quoted(&incident.message, MAX_SUMMARY_LENGTH);
        let source = match incident.subject.trim() {
            "" => "canaryd",
            subject => subject,
        };
        let links = (text.link.iter()).map(|link| json!({"href": link.url, "text": link.label}));
        let body = json!({
            "routing_key": self.routing_key.0,
            "event_action": if notice.event == Event::Resolved { "resolve" } else { "trigger" },
            // Under one key, a second test would join the first one's alert and page nobody.
            "dedup_key": match message.is_test {
                true => format!("canaryd-test-{}", now.as_millisecond()),
                false => incident.key.to_string(),
            },
            "client": "canaryd",
            "links": Vec::from_iter(links),
            "payload": {
                "summary": cut(&format!("{}{why}", text.title), MAX_SUMMARY_LENGTH, "…"),
                "source": cut(source, MAX_SOURCE_LENGTH, "…"),
                "severity": incident.severity.name(),
                "timestamp": incident.started_at.strftime("%FT%TZ").to_string(),
                "class": incident.reason.name(),
                "custom_details": {"details": text.plain_body(), "incident": incident},
            },
        });
        // The test alert is not resolved automatically, since that would cancel the page being
        // tested.
        let remark = "the test alert pages whoever is on call, and stays open until you resolve it";
        let url = endpoint(self.api_url, API_URL, &["v2", "enqueue"])?;
        let call = Call::json(url, &body).with_reply_parser(parse_reply);
        Ok((call.with_remark(message.is_test.then_some(remark))).into_outgoing(self.proxy))
    }
}

fn parse_reply(body: &Json) -> ServiceReply {
    ServiceReply {
        is_failure: body["status"] != "success",
        reason: reason(&body["errors"]).or_else(|| reason(&body["message"])),
        ..ServiceReply::default()
    }
}
