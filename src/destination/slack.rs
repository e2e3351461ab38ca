//! Slack's incoming webhooks.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::fields::{ProxySetting, WebUrl};
use super::http::{Call, ServiceReply, reason};
use super::text::{Style, Text, utf16_length};
use super::wording::{MAX_LISTED, compose};
use super::{Destination, Message, Outgoing, Pace};
use crate::action::Literal;

/// The limit of a text object.
const MAX_LENGTH: usize = 3000;

/// Posts to a Slack channel.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Slack {
    /// The incoming webhook's URL. It is a secret, and is best read from a param.
    url: WebUrl,
    /// An HTTP proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    proxy: Option<ProxySetting>,
}

impl Destination for Slack {
    const NAME: &str = "slack";
    /// Slack allows one message a second.
    const PACE: Pace = Pace::batched(3);

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("url", str::parse::<WebUrl>);
        fields.parse("proxy", str::parse::<ProxySetting>);
    }

    fn prepare(self, message: &Message, now: Timestamp) -> Result<Outgoing, String> {
        let fits = |text: &Text| utf16_length(&notification(text)) <= MAX_LENGTH;
        let text = compose(message, now, MAX_LISTED, fits);
        let section = json!({"type": "rich_text_section", "elements": elements(&text)});
        let body = json!({
            "blocks": [{"type": "rich_text", "elements": [section]}],
            "text": notification(&text),
            "mrkdwn": false,
            "parse": "none",
            "unfurl_links": false,
            "unfurl_media": false,
        });
        let call = Call::json(self.url.0, &body).with_reply_parser(parse_reply);
        Ok(call.into_outgoing(self.proxy))
    }
}

/// Rich text is never parsed: a mention or a link is an element of its own. mrkdwn has no way to
/// escape `*`, `_` or a backtick.
fn elements(text: &Text) -> Vec<Json> {
    let mut elements = Vec::new();
    for line in text.lines() {
        elements.extend(line.0.iter().map(|span| match span.style {
            Style::Plain => json!({"type": "text", "text": span.text}),
            Style::Bold => json!({"type": "text", "text": span.text, "style": {"bold": true}}),
            Style::Quoted => json!({"type": "text", "text": span.text, "style": {"code": true}}),
        }));
        elements.push(json!({"type": "text", "text": "\n"}));
    }
    let link = text.link.iter();
    elements.extend(link.map(|link| json!({"type": "link", "url": link.url, "text": link.label})));
    elements
}

/// The fallback text that a phone shows. Slack parses mentions in it, which all begin with `<`.
fn notification(text: &Text) -> String {
    format!("{}\n{}", text.title, text.plain_body())
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

/// A webhook answers with a bare word. Slack's other addresses answer an error with 200 and JSON.
fn parse_reply(body: &Json) -> ServiceReply {
    ServiceReply {
        is_failure: body["ok"] == false,
        reason: reason(&body["error"]),
        ..ServiceReply::default()
    }
}
