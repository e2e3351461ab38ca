//! Pushover's Message API.

use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value as Json;
use url::form_urlencoded;

use super::fields::{ProxySetting, Token, WebUrl, endpoint, parsed_field};
use super::http::{Call, ServiceReply, reason};
use super::text::{Text, Tone};
use super::wording::{MAX_LISTED, compose};
use super::{Destination, Message, Outgoing, Pace};
use crate::action::Literal;

const API_URL: &str = "https://api.pushover.net";
const MAX_TITLE_LENGTH: usize = 250;
const MAX_MESSAGE_LENGTH: usize = 1024;
const NORMAL: i8 = 0;
const HIGH: i8 = 1;
const EMERGENCY: i8 = 2;
/// In seconds: once a minute, for the 50 times that Pushover allows.
const EMERGENCY_TIMES: [(&str, &str); 2] = [("retry", "60"), ("expire", "3000")];

/// Sends a Pushover notification.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Pushover {
    /// The application's API token. Best read from a param.
    token: Token,
    /// The key of a user or a group. Best read from a param.
    user: Token,
    /// From -2 to 2, where 2 repeats until it is acknowledged. Default: 1 for a critical incident,
    /// and otherwise 0. A message with only ended incidents has at most 0.
    priority: Option<Priority>,
    /// The name of a sound, for messages with an open incident. Default: the user's own.
    sound: Option<String>,
    /// In place of `https://api.pushover.net`.
    api_url: Option<WebUrl>,
    /// An HTTP proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    proxy: Option<ProxySetting>,
}

impl Destination for Pushover {
    const NAME: &str = "pushover";
    /// Pushover asks for five seconds before a request is repeated.
    const PACE: Pace = Pace::batched(5);

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("token", str::parse::<Token>);
        fields.parse("user", str::parse::<Token>);
        fields.parse("priority", str::parse::<Priority>);
        fields.parse("apiUrl", str::parse::<WebUrl>);
        fields.parse("proxy", str::parse::<ProxySetting>);
    }

    fn prepare(self, message: &Message, now: Timestamp) -> Result<Outgoing, String> {
        let text = compose(message, now, MAX_LISTED, |text: &Text| {
            text.title.to_string().chars().count() <= MAX_TITLE_LENGTH
                && text.plain_body().chars().count() <= MAX_MESSAGE_LENGTH
        });
        let chosen = self.priority.map(|priority| priority.0);
        let priority = match text.tone {
            Tone::Critical => chosen.unwrap_or(HIGH),
            Tone::Warning => chosen.unwrap_or(NORMAL),
            Tone::Ended => chosen.unwrap_or(NORMAL).min(NORMAL),
        };
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("token", &self.token.0)
            .append_pair("user", &self.user.0)
            .append_pair("title", &text.title.to_string())
            .append_pair("message", &text.plain_body())
            .append_pair("priority", &priority.to_string());
        if priority == EMERGENCY {
            form.extend_pairs(EMERGENCY_TIMES);
        }
        if let Some(sound) = self.sound.filter(|_| text.tone != Tone::Ended) {
            form.append_pair("sound", sound.trim());
        }
        if let Some(link) = &text.link {
            form.extend_pairs([("url", link.url.as_str()), ("url_title", link.label)]);
        }
        let url = endpoint(self.api_url, API_URL, &["1", "messages.json"])?;
        let call = Call::post(url, "application/x-www-form-urlencoded", form.finish());
        Ok(call
            .with_reply_parser(parse_reply)
            .into_outgoing(self.proxy))
    }
}

fn parse_reply(body: &Json) -> ServiceReply {
    ServiceReply {
        is_failure: body["status"] != 1,
        reason: reason(&body["errors"]),
        ..ServiceReply::default()
    }
}

struct Priority(i8);

parsed_field!(Priority, ["string", "integer"]);

impl FromStr for Priority {
    type Err = String;

    fn from_str(text: &str) -> Result<Priority, String> {
        match text.trim().parse() {
            Ok(priority @ -2..=EMERGENCY) => Ok(Priority(priority)),
            _ => Err("Pushover's priority is a whole number from -2 to 2".into()),
        }
    }
}
