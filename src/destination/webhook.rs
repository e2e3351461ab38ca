//! A user-defined HTTP request for each notice.

use std::collections::BTreeMap;
use std::str::FromStr;

use http::header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use http::{HeaderName, HeaderValue, Method};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::fields::{ProxySetting, WebUrl, parsed_field};
use super::http::{Call, JSON, PLAIN_TEXT, ServiceReply};
use super::{Destination, Message, Outgoing, Pace};
use crate::action::Literal;
use crate::resolve::is_template;
use crate::value::Value;

/// Sends an HTTP request for each thing that happens to an incident. Templates in `headers`, `json`
/// and `body` may read `event`, `incident`, `note`, `stillFailing`, `undelivered` and `test`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Webhook {
    /// It begins with `https://` or `http://`. A user and password in it are sent as basic authentication.
    url: WebUrl,
    /// Default POST.
    method: Option<HttpMethod>,
    /// Request headers.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// A value to send as JSON. Default: a map of `event` and `incident`.
    json: Option<Value>,
    /// Text to send as it is, in place of `json`.
    body: Option<String>,
    /// An HTTP proxy's URL, or `env` for HTTP_PROXY, HTTPS_PROXY and NO_PROXY. Default: none.
    proxy: Option<ProxySetting>,
}

impl Destination for Webhook {
    const NAME: &str = "webhook";
    const PACE: Pace = Pace::one_by_one(100);
    const NOTICE_FIELDS: &[&str] = &["headers", "json", "body"];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("url", str::parse::<WebUrl>);
        fields.parse("method", str::parse::<HttpMethod>);
        fields.parse("proxy", str::parse::<ProxySetting>);
        fields.at_most_one(&["json", "body"]);
        let mut headers = fields.within("headers");
        for (name, _) in headers.value.entries() {
            match header_name(name) {
                Err(why) if !is_template(name) => headers.refuse(name, why),
                _ => headers.parse(name, |value| header_value(value.trim())),
            }
        }
    }

    fn prepare(self, message: &Message, _: Timestamp) -> Result<Outgoing, String> {
        let (method, url) = (self.method.map_or(Method::POST, |it| it.0), self.url.0);
        let mut call = match (self.json, self.body) {
            (Some(json), _) => Call::post(url, JSON, json.to_string()),
            (None, Some(body)) => Call::post(url, PLAIN_TEXT, body),
            (None, None) if [Method::GET, Method::HEAD].contains(&method) => {
                let mut call = Call::post(url, PLAIN_TEXT, String::new());
                call.request.headers.remove(CONTENT_TYPE);
                call
            }
            (None, None) => Call::json(url, &default_body(message)?),
        };
        call.request.method = method;
        for (name, value) in &self.headers {
            // A line break may come from a target. Refusing it would let the target suppress its
            // own alert.
            let value = header_value(value.replace(char::is_control, " ").trim())?;
            call.request.headers.insert(header_name(name)?, value);
        }
        let parse_reply = |_: &Json| ServiceReply {
            may_be_page: true,
            ..ServiceReply::default()
        };
        Ok(call
            .with_reply_parser(parse_reply)
            .into_outgoing(self.proxy))
    }
}

fn default_body(message: &Message) -> Result<Json, String> {
    let mut body = json!(message.only_notice()?);
    if message.undelivered > 0 {
        body["undelivered"] = message.undelivered.into();
    }
    if message.is_test {
        body["test"] = true.into();
    }
    Ok(body)
}

fn header_name(text: &str) -> Result<HeaderName, String> {
    match HeaderName::try_from(text) {
        Ok(name) if [CONTENT_LENGTH, TRANSFER_ENCODING].contains(&name) => {
            Err(format!("canaryd sets the header {name} itself"))
        }
        Ok(name) => Ok(name),
        Err(_) => Err("a header's name is one word, such as X-Team".into()),
    }
}

fn header_value(text: &str) -> Result<HeaderValue, String> {
    HeaderValue::from_bytes(text.as_bytes())
        .map_err(|_| "a header cannot hold a line break or a control character".into())
}

struct HttpMethod(Method);

parsed_field!(HttpMethod, "string");

impl FromStr for HttpMethod {
    type Err = String;

    fn from_str(text: &str) -> Result<HttpMethod, String> {
        let method = text.trim().to_ascii_uppercase().parse().map(HttpMethod);
        method.map_err(|_| "the method must be one word, such as POST or PUT".into())
    }
}
