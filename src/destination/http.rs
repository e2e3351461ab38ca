//! Sends a destination's HTTP request, and classifies the response.

use std::time::Duration;

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use serde_json::Value as Json;
use tokio::time::timeout;
use url::Url;

use super::fields::ProxySetting;
use super::redact::Redactor;
use super::{Outgoing, Retry, SendError, TIMEOUT};
use crate::net::Net;
use crate::net::fetch::Request;

pub(super) const JSON: &str = "application/json";
pub(super) const PLAIN_TEXT: &str = "text/plain; charset=utf-8";

const MAX_BODY_BYTES: usize = 256 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(5);
/// A longer `Retry-After` is capped at this, so that a pager is not left silent.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub(super) struct Call {
    pub(super) request: Request,
    /// Parses the service's own response format. A body that is not JSON is passed as null.
    pub(super) parse_reply: fn(&Json) -> ServiceReply,
    /// What the user should know after a success.
    remark: Option<&'static str>,
}

/// What the service says in the body of its response.
#[derive(Default)]
pub(super) struct ServiceReply {
    /// The body is not what the service sends on success, whatever the status.
    pub(super) is_failure: bool,
    /// Only a user's own webhook may respond to a success with a web page.
    pub(super) may_be_page: bool,
    pub(super) reason: Option<String>,
    /// In seconds.
    pub(super) retry_after: Option<f64>,
}

pub(super) struct Response {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

impl Call {
    pub(super) fn post(url: Url, content_type: &'static str, body: String) -> Call {
        let content_type = HeaderValue::from_static(content_type);
        let request = Request {
            method: Method::POST,
            url,
            headers: HeaderMap::from_iter([(CONTENT_TYPE, content_type)]),
            body: body.into_bytes(),
            proxy: None,
        };
        Call {
            request,
            parse_reply: |_| ServiceReply::default(),
            remark: None,
        }
    }

    pub(super) fn json(url: Url, body: &Json) -> Call {
        Call::post(url, JSON, body.to_string())
    }

    pub(super) fn with_reply_parser(self, parse_reply: fn(&Json) -> ServiceReply) -> Call {
        Call {
            parse_reply,
            ..self
        }
    }

    pub(super) fn with_remark(self, remark: Option<&'static str>) -> Call {
        Call { remark, ..self }
    }

    pub(super) fn into_outgoing(mut self, proxy: Option<ProxySetting>) -> Outgoing {
        self.request.proxy = proxy.map(|setting| setting.0);
        Outgoing::Http(self)
    }

    pub(super) async fn send(self, net: &Net, redactor: &Redactor) -> Result<String, SendError> {
        let mut response = (timeout(TIMEOUT, net.fetch(self.request)).await)
            .map_err(|_| SendError::timed_out())?
            .map_err(|failure| SendError::from_network(failure, redactor))?;
        // The status counts even if the body is cut off. Failing here would resend a delivered
        // message.
        let mut body = Vec::new();
        let _ = timeout(BODY_TIMEOUT, response.read(&mut body, MAX_BODY_BYTES)).await;
        let response = Response {
            status: response.status(),
            headers: response.headers().clone(),
            body,
        };
        response.classify(self.parse_reply, redactor, Timestamp::now())?;
        let remark = self.remark.map(|remark| format!("; {remark}"));
        let (status, remark) = (response.status.as_u16(), remark.unwrap_or_default());
        Ok(format!("accepted with status {status}{remark}"))
    }
}

impl Response {
    pub(super) fn classify(
        &self,
        parse_reply: fn(&Json) -> ServiceReply,
        redactor: &Redactor,
        now: Timestamp,
    ) -> Result<(), SendError> {
        let json: Json = serde_json::from_slice(&self.body).unwrap_or_default();
        let (reply, status) = (parse_reply(&json), self.status.as_u16());
        let is_wrong_page = self.is_page() && !reply.may_be_page;
        if self.status.is_success() && !reply.is_failure && !is_wrong_page {
            return Ok(());
        }
        if self.status.is_redirection() {
            let why = "a redirect is not followed, so check the URL";
            return Err(SendError::refused(format!("status {status}: {why}")));
        }
        let is_transient = match status {
            408 | 425 | 429 | 500.. => true,
            // Something other than the service responded, or the response was cut off.
            200..300 => json.is_null() || reply.retry_after.is_some(),
            _ => false,
        };
        let retry = match self.retry_after(&reply, now) {
            _ if !is_transient => Retry::Refused,
            Some(wait) => Retry::After(wait),
            None => Retry::Backoff,
        };
        let mut message = format!("status {status}");
        if self.status.is_success() {
            message += match is_wrong_page {
                true => ", but the answer is a web page, so check the URL",
                false => ", but the answer does not confirm the message",
            };
        }
        let detail = redactor.scrub(&reply.reason.unwrap_or_else(|| self.body_text()));
        if !detail.is_empty() {
            message = format!("{message}: {detail}");
        }
        Err(SendError { message, retry })
    }

    /// The longer of the delays that the header and the body ask for.
    fn retry_after(&self, reply: &ServiceReply, now: Timestamp) -> Option<Duration> {
        let header = self.headers.get(RETRY_AFTER).and_then(|value| {
            let text = value.to_str().ok()?.trim();
            text.parse().ok().or_else(|| {
                let date = DateTimeParser::new().parse_timestamp(text).ok()?;
                Some(date.duration_since(now).as_secs_f64())
            })
        });
        let asked = header.into_iter().chain(reply.retry_after);
        let seconds = asked.filter(|seconds| *seconds > 0.0).reduce(f64::max)?;
        Duration::try_from_secs_f64(seconds.min(MAX_RETRY_AFTER.as_secs_f64())).ok()
    }

    fn is_page(&self) -> bool {
        self.body.trim_ascii_start().starts_with(b"<")
    }

    /// The body's text. For an empty body or a web page, it is the status's reason phrase instead.
    fn body_text(&self) -> String {
        match String::from_utf8_lossy(&self.body).trim() {
            body if body.is_empty() || self.is_page() => {
                let phrase = self.status.canonical_reason();
                (phrase
                    .filter(|_| !self.status.is_success())
                    .unwrap_or_default())
                .into()
            }
            body => body.into(),
        }
    }
}

/// The text of a JSON string, or the strings of a JSON array joined together.
pub(super) fn reason(field: &Json) -> Option<String> {
    let members = field
        .as_array()
        .map_or(std::slice::from_ref(field), |it| it);
    let texts = Vec::from_iter(members.iter().filter_map(Json::as_str));
    (!texts.is_empty()).then(|| texts.join("; "))
}
