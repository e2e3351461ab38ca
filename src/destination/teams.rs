//! Microsoft Teams, through a workflow that posts the Adaptive Card of a webhook request.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::fields::{ProxySetting, WebUrl};
use super::http::{Call, ServiceReply, reason};
use super::text::{Line, Span, Style, Text};
use super::wording::{MAX_LISTED, compose};
use super::{Destination, Message, Outgoing, Pace};
use crate::action::Literal;

/// Teams takes about 28 KB, with what the workflow adds. It drops a larger card after the webhook
/// has accepted it, so the margin is wide.
const MAX_BYTES: usize = 14_000;

/// Posts to a Microsoft Teams channel or chat.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Teams {
    /// The URL of a workflow that posts webhook requests. It is a secret, and is best read from a param.
    url: WebUrl,
    /// An HTTP proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    proxy: Option<ProxySetting>,
}

impl Destination for Teams {
    const NAME: &str = "teams";
    /// A workflow may post 25 cards in five minutes.
    const PACE: Pace = Pace::batched(15);

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("url", str::parse::<WebUrl>);
        fields.parse("proxy", str::parse::<ProxySetting>);
    }

    fn prepare(self, message: &Message, now: Timestamp) -> Result<Outgoing, String> {
        let fits = |text: &Text| payload(text).to_string().len() <= MAX_BYTES;
        let body = payload(&compose(message, now, MAX_LISTED, fits));
        let remark = "if no card appears, see the workflow's run history";
        let call = Call::json(self.url.0, &body).with_reply_parser(parse_reply);
        Ok((call.with_remark(message.is_test.then_some(remark))).into_outgoing(self.proxy))
    }
}

fn payload(text: &Text) -> Json {
    let actions = (text.link.iter())
        .map(|link| json!({"type": "Action.OpenUrl", "title": link.label, "url": link.url}));
    let card = json!({
        "type": "AdaptiveCard",
        "version": "1.4",
        "msteams": {"width": "Full"},
        "body": Vec::from_iter(text.lines().map(block)),
        "actions": Vec::from_iter(actions),
    });
    let attachment = json!({
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": null,
        "content": card,
    });
    json!({"type": "message", "attachments": [attachment]})
}

/// Unlike a TextBlock, a RichTextBlock is not read as Markdown.
fn block(line: &Line) -> Json {
    let is_heading = line.0.iter().any(|span| span.style == Style::Bold);
    json!({
        "type": "RichTextBlock",
        "spacing": if is_heading { "Default" } else { "None" },
        "inlines": Vec::from_iter(line.0.iter().map(run)),
    })
}

fn run(span: &Span) -> Json {
    match span.style {
        Style::Plain => json!({"type": "TextRun", "text": span.text}),
        Style::Bold => json!({"type": "TextRun", "text": span.text, "weight": "Bolder"}),
        Style::Quoted => {
            // Adaptive Cards expand these two functions even here. A space turns them into plain
            // text.
            let text = (span.text.replace("{{DATE", "{{ DATE")).replace("{{TIME", "{{ TIME");
            json!({"type": "TextRun", "text": text, "fontType": "Monospace"})
        }
    }
}

fn parse_reply(body: &Json) -> ServiceReply {
    let (code, message) = (&body["error"]["code"], &body["error"]["message"]);
    ServiceReply {
        reason: reason(&json!([code, message])),
        ..ServiceReply::default()
    }
}
