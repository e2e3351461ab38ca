//! Telegram's Bot API.

use std::num::NonZeroU32;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::fields::{ProxySetting, WebUrl, endpoint, is_word, parsed_field};
use super::http::{Call, ServiceReply, reason};
use super::text::{Style, Text, utf16_length};
use super::wording::{MAX_LISTED, compose};
use super::{Destination, Message, Outgoing, Pace};
use crate::action::Literal;

const API_URL: &str = "https://api.telegram.org";
const MAX_LENGTH: usize = 4096;
/// Telegram ignores further entities, and would then look for mentions in the text that they cover.
const MAX_ENTITIES: usize = 100;

/// Sends a Telegram message from a bot.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Telegram {
    /// The bot's token from BotFather, such as `123456:ABC-def`. Best read from a param.
    token: BotToken,
    /// The chat's number, which is negative for a group, or a public channel's `@name`.
    chat_id: ChatId,
    /// The number of a topic, in a group that has topics.
    topic_id: Option<TopicId>,
    /// In place of `https://api.telegram.org`.
    api_url: Option<WebUrl>,
    /// An HTTP proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    proxy: Option<ProxySetting>,
}

impl Destination for Telegram {
    const NAME: &str = "telegram";
    /// A bot may send a group 20 messages a minute.
    const PACE: Pace = Pace::batched(4);

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("token", str::parse::<BotToken>);
        fields.parse("chatId", str::parse::<ChatId>);
        fields.parse("topicId", str::parse::<TopicId>);
        fields.parse("apiUrl", str::parse::<WebUrl>);
        fields.parse("proxy", str::parse::<ProxySetting>);
    }

    fn prepare(self, message: &Message, now: Timestamp) -> Result<Outgoing, String> {
        let fits = |text: &Text| {
            let (words, entities) = formatted(text);
            // One entity is reserved for the link.
            utf16_length(&words) <= MAX_LENGTH && entities.len() < MAX_ENTITIES
        };
        let (words, entities) = formatted(&compose(message, now, MAX_LISTED, fits));
        let mut body = json!({
            "chat_id": self.chat_id.0,
            "text": words,
            "entities": entities,
            "link_preview_options": {"is_disabled": true},
        });
        if let Some(topic) = self.topic_id {
            body["message_thread_id"] = topic.0.get().into();
        }
        let bot = format!("bot{}", self.token.0);
        let url = endpoint(self.api_url, API_URL, &[&bot, "sendMessage"])?;
        Ok((Call::json(url, &body).with_reply_parser(parse_reply)).into_outgoing(self.proxy))
    }
}

/// Styles are sent as entities beside the text, so there is no markup to escape. Telegram finds no
/// mention, command or link within `code`.
fn formatted(text: &Text) -> (String, Vec<Json>) {
    let (mut words, mut entities, mut offset) = (String::new(), Vec::new(), 0);
    for line in text.lines() {
        for span in &line.0 {
            let length = utf16_length(&span.text);
            let style = match span.style {
                Style::Plain => None,
                Style::Bold => Some("bold"),
                Style::Quoted => Some("code"),
            };
            let entity = |style| json!({"type": style, "offset": offset, "length": length});
            entities.extend(style.map(entity));
            words += &span.text;
            offset += length;
        }
        words.push('\n');
        offset += 1;
    }
    // As a `text_link`, a URL whose host has no dot would have the whole message refused.
    words.extend(text.link.as_ref().map(|link| link.url.as_str()));
    (words, entities)
}

fn parse_reply(body: &Json) -> ServiceReply {
    ServiceReply {
        is_failure: body["ok"] != true,
        reason: reason(&body["description"]),
        retry_after: body["parameters"]["retry_after"].as_f64(),
        ..ServiceReply::default()
    }
}

struct BotToken(String);

parsed_field!(BotToken, "string");

impl FromStr for BotToken {
    type Err = String;

    fn from_str(text: &str) -> Result<BotToken, String> {
        match text.trim().split_once(':') {
            Some((bot, key)) if bot.parse::<u64>().is_ok() && is_word(key) => {
                Ok(BotToken(text.trim().into()))
            }
            _ => Err("a bot's token is a number, a colon and a key, as BotFather gives it".into()),
        }
    }
}

struct ChatId(Json);

parsed_field!(ChatId, ["string", "integer"]);

impl FromStr for ChatId {
    type Err = String;

    fn from_str(text: &str) -> Result<ChatId, String> {
        let text = text.trim();
        match text.parse::<i64>() {
            Ok(number) => Ok(ChatId(number.into())),
            Err(_) if text.strip_prefix('@').is_some_and(is_word) => Ok(ChatId(text.into())),
            Err(_) => Err("a chat's id is a whole number, or a public channel's @name".into()),
        }
    }
}

struct TopicId(NonZeroU32);

parsed_field!(TopicId, ["string", "integer"]);

impl FromStr for TopicId {
    type Err = String;

    fn from_str(text: &str) -> Result<TopicId, String> {
        (text.trim().parse().map(TopicId)).map_err(|_| "a topic's id is a number above 0".into())
    }
}
