//! Discord's webhooks.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use url::Url;

use super::fields::{ProxySetting, WebUrl};
use super::http::{Call, ServiceReply, reason};
use super::text::{Span, Style, Text, utf16_length};
use super::wording::{MAX_LISTED, compose};
use super::{Destination, Message, Outgoing, Pace};
use crate::action::Literal;

const MAX_LENGTH: usize = 2000;
const SUPPRESS_EMBEDS: u8 = 1 << 2;

/// Posts to a Discord channel.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Discord {
    /// The webhook's URL, with `?thread_id=ID` for a thread. It is a secret, and is best read from a param.
    url: WebUrl,
    /// An HTTP proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    proxy: Option<ProxySetting>,
}

impl Destination for Discord {
    const NAME: &str = "discord";
    /// Discord publishes no figure for webhooks, and says in each 429 how long to wait.
    const PACE: Pace = Pace::batched(3);

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("url", str::parse::<WebUrl>);
        fields.parse("proxy", str::parse::<ProxySetting>);
    }

    fn prepare(self, message: &Message, now: Timestamp) -> Result<Outgoing, String> {
        let fits = |text: &Text| utf16_length(&content(text)) <= MAX_LENGTH;
        let body = json!({
            "content": content(&compose(message, now, MAX_LISTED, fits)),
            "allowed_mentions": {"parse": []},
            "flags": SUPPRESS_EMBEDS,
        });
        let call = Call::json(with_wait(self.url.0), &body).with_reply_parser(parse_reply);
        Ok(call.into_outgoing(self.proxy))
    }
}

fn content(text: &Text) -> String {
    let lines = text
        .lines()
        .map(|line| line.0.iter().map(markdown).collect());
    let link = text.link.iter().map(|link| format!("<{}>", link.url));
    Vec::<String>::from_iter(lines.chain(link)).join("\n")
}

/// Inline code is the one place where Discord makes no link of a URL. Nothing can be escaped
/// there, so a backtick becomes an apostrophe.
fn markdown(span: &Span) -> String {
    match span.style {
        Style::Plain => span.text.clone(),
        Style::Bold => format!("**{}**", span.text),
        Style::Quoted => format!("`{}`", span.text.replace('`', "'")),
    }
}

/// Without `wait`, Discord reports success for a message that it then fails to save.
fn with_wait(mut url: Url) -> Url {
    let pairs = url.query_pairs().into_owned();
    let others = Vec::from_iter(pairs.filter(|(name, _)| name != "wait"));
    (url.query_pairs_mut().clear().extend_pairs(others)).append_pair("wait", "true");
    url
}

fn parse_reply(body: &Json) -> ServiceReply {
    ServiceReply {
        reason: reason(&body["message"]),
        retry_after: body["retry_after"].as_f64(),
        ..ServiceReply::default()
    }
}
