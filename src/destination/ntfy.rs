//! Publishing to a topic of ntfy.

use std::str::FromStr;

use http::HeaderValue;
use http::header::AUTHORIZATION;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;
use url::Url;

use super::fields::{ProxySetting, Token, WebUrl, is_word, parsed_field};
use super::http::{Call, PLAIN_TEXT, ServiceReply, reason};
use super::text::{Text, Tone};
use super::wording::{MAX_LISTED, compose};
use super::{Destination, Message, Outgoing, Pace};
use crate::action::Literal;

/// ntfy turns a message of 4,096 bytes into an attachment. Push services have the same limit for
/// the title, the message and all other fields together.
const MAX_BYTES: usize = 3000;
const MAX_TOPIC_LENGTH: usize = 64;
const DEFAULT: u8 = 3;
const HIGH: u8 = 4;

/// Publishes to an ntfy topic.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Ntfy {
    /// The server and the topic: `https://ntfy.sh/TOPIC`. Whoever knows an open topic can read it.
    url: TopicUrl,
    /// An access token, for a protected topic. Best read from a param.
    token: Option<Token>,
    /// From 1 to 5, or `min`, `low`, `default`, `high` or `max`. Default: 4 for a critical incident,
    /// and otherwise 3. A message with only ended incidents has at most 3.
    priority: Option<Priority>,
    /// An HTTP proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    proxy: Option<ProxySetting>,
}

impl Destination for Ntfy {
    const NAME: &str = "ntfy";
    /// After a burst, ntfy allows a request every five seconds.
    const PACE: Pace = Pace::batched(5);

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("url", str::parse::<TopicUrl>);
        fields.parse("token", str::parse::<Token>);
        fields.parse("priority", str::parse::<Priority>);
        fields.parse("proxy", str::parse::<ProxySetting>);
    }

    fn prepare(self, message: &Message, now: Timestamp) -> Result<Outgoing, String> {
        let text = compose(message, now, MAX_LISTED, |text: &Text| {
            text.title.to_string().len() + text.plain_body_and_link().len() <= MAX_BYTES
        });
        let chosen = self.priority.map(|priority| priority.0);
        let priority = match text.tone {
            Tone::Critical => chosen.unwrap_or(HIGH),
            Tone::Warning => chosen.unwrap_or(DEFAULT),
            Tone::Ended => chosen.unwrap_or(DEFAULT).min(DEFAULT),
        };
        // In a header, ntfy would decode whatever in the title looks like RFC 2047.
        let mut url = self.url.0;
        url.query_pairs_mut()
            .append_pair("title", &text.title.to_string())
            .append_pair("priority", &priority.to_string())
            .extend_pairs(text.link.iter().map(|link| ("click", &link.url)));
        let mut call = Call::post(url, PLAIN_TEXT, text.plain_body_and_link());
        if let Some(Token(token)) = self.token {
            let bearer = HeaderValue::try_from(format!("Bearer {token}"));
            let bearer = bearer.map_err(|_| "the token cannot go in a header")?;
            call.request.headers.insert(AUTHORIZATION, bearer);
        }
        Ok(call
            .with_reply_parser(parse_reply)
            .into_outgoing(self.proxy))
    }
}

/// A success is answered with the message as it was published.
fn parse_reply(body: &Json) -> ServiceReply {
    ServiceReply {
        is_failure: !body["id"].is_string(),
        reason: reason(&body["error"]),
        ..ServiceReply::default()
    }
}

struct TopicUrl(Url);

parsed_field!(TopicUrl, "string");

impl FromStr for TopicUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<TopicUrl, String> {
        let WebUrl(mut url) = text.parse()?;
        let path = url.path().trim_end_matches('/').to_owned();
        let topic = path.rsplit('/').next().unwrap_or_default();
        if topic.is_empty() {
            return Err("the URL has no topic: write https://ntfy.sh/TOPIC".into());
        }
        if topic.len() > MAX_TOPIC_LENGTH || !is_word(topic) {
            return Err(format!(
                "a topic is at most {MAX_TOPIC_LENGTH} letters, digits, hyphens and underscores"
            ));
        }
        url.set_path(&path);
        Ok(TopicUrl(url))
    }
}

struct Priority(u8);

parsed_field!(Priority, ["string", "integer"]);

impl FromStr for Priority {
    type Err = String;

    fn from_str(text: &str) -> Result<Priority, String> {
        Ok(Priority(match &*text.trim().to_ascii_lowercase() {
            "1" | "min" => 1,
            "2" | "low" => 2,
            "3" | "default" => DEFAULT,
            "4" | "high" => HIGH,
            "5" | "max" | "urgent" => 5,
            _ => return Err("ntfy's priority is 1 to 5, or min, low, default, high or max".into()),
        }))
    }
}
