//! The services that a Notifier can send messages to.
//!
//! Each destination is one file, which holds its spec and turns a [`Message`] into a request with
//! no I/O. `digest` and `wording` produce the `text` that people read, and each destination
//! converts that to its service's format. `http` and `smtp` send the request, and `redact` keeps
//! secrets out of the errors. The caller does the waiting, batching and retrying.

mod digest;
mod discord;
mod email;
mod fields;
mod http;
mod message;
mod ntfy;
mod pagerduty;
mod pushover;
mod redact;
mod slack;
mod smtp;
mod teams;
mod telegram;
#[cfg(test)]
mod tests;
mod text;
mod webhook;
mod wording;

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub(crate) use message::{Event, Message, Notice};

use self::redact::Redactor;
use crate::action::Literal;
use crate::net::Net;
use crate::results::{Failure, Reason};
use crate::spec::inlined_schema;
use crate::value::{Value, from_value};

pub(crate) const DESTINATIONS: &[DestinationKind] = &[
    DestinationKind::of::<webhook::Webhook>(),
    DestinationKind::of::<slack::Slack>(),
    DestinationKind::of::<discord::Discord>(),
    DestinationKind::of::<teams::Teams>(),
    DestinationKind::of::<telegram::Telegram>(),
    DestinationKind::of::<pushover::Pushover>(),
    DestinationKind::of::<ntfy::Ntfy>(),
    DestinationKind::of::<pagerduty::PagerDuty>(),
    DestinationKind::of::<email::Email>(),
];

/// The limit on one attempt, until the server has accepted or refused the message.
const TIMEOUT: Duration = Duration::from_secs(30);

/// What one type of destination declares.
pub(crate) struct DestinationKind {
    /// Its field in a Notifier's spec.
    pub(crate) name: &'static str,
    pub(crate) pace: Pace,
    /// The fields whose templates may read `event`, `incident` and the rest of a notice.
    pub(crate) notice_fields: &'static [&'static str],
    pub(crate) schema: fn() -> serde_json::Value,
    pub(crate) validate: fn(&mut Literal<'_>),
    check: fn(&Value) -> Result<(), String>,
    prepare: fn(&Value, &Message, Timestamp) -> Result<Outgoing, String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// Whether notices that are due together make one message.
    pub(crate) is_batched: bool,
    /// From the end of one request to the start of the next. It keeps within the service's rate limit.
    pub(crate) interval: Duration,
}

/// Its message names the cause, and holds no URL, token or other secret.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SendError {
    pub(crate) message: String,
    pub(crate) retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Retry {
    /// It may work soon.
    Backoff,
    /// The service has said how long to wait.
    After(Duration),
    /// The same request would be refused again.
    Refused,
}

/// The implementing type is the destination's spec. Its doc comments are for users, and go into the
/// schemas. No error from these methods may repeat a value.
trait Destination: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const PACE: Pace;
    const NOTICE_FIELDS: &'static [&'static str] = &[];

    /// Reports, at load, the errors that the schema cannot express and that need no rendered
    /// template.
    fn validate(written: &mut Literal<'_>);

    /// Checks that the rendered fields are consistent. Their types have already validated each one.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }

    fn prepare(self, message: &Message, now: Timestamp) -> Result<Outgoing, String>;
}

enum Outgoing {
    Http(http::Call),
    Mail(smtp::Mail),
}

impl DestinationKind {
    const fn of<D: Destination>() -> DestinationKind {
        DestinationKind {
            name: D::NAME,
            pace: D::PACE,
            notice_fields: D::NOTICE_FIELDS,
            schema: inlined_schema::<D>,
            validate: D::validate,
            check: |rendered| read::<D>(rendered).map(drop),
            prepare: |rendered, message, now| read::<D>(rendered)?.prepare(message, now),
        }
    }

    /// Checks that `rendered` is a usable spec. It does no I/O.
    pub(crate) fn check(&self, rendered: &Value) -> Result<(), SendError> {
        (self.check)(rendered).map_err(SendError::refused)
    }

    /// Makes one attempt, in bounded time. `rendered` is the destination's spec with its templates
    /// rendered. Returns a short description of the service's response.
    pub(crate) async fn send(
        &self,
        rendered: &Value,
        message: &Message,
        net: &Net,
    ) -> Result<String, SendError> {
        let outgoing = (self.prepare)(rendered, message, Timestamp::now());
        let (net, redactor) = (net.used_by("Notifier"), Redactor::new(rendered));
        match outgoing.map_err(SendError::refused)? {
            Outgoing::Http(call) => Box::pin(call.send(&net, &redactor)).await,
            Outgoing::Mail(mail) => Box::pin(mail.send(&net, &redactor)).await,
        }
    }
}

fn read<D: Destination>(rendered: &Value) -> Result<D, String> {
    let spec: D = from_value(rendered).map_err(|error| error.to_string())?;
    spec.check()?;
    Ok(spec)
}

impl Pace {
    const fn batched(seconds: u64) -> Pace {
        Pace {
            is_batched: true,
            interval: Duration::from_secs(seconds),
        }
    }

    const fn one_by_one(milliseconds: u64) -> Pace {
        Pace {
            is_batched: false,
            interval: Duration::from_millis(milliseconds),
        }
    }
}

impl SendError {
    fn refused(message: String) -> SendError {
        let retry = Retry::Refused;
        SendError { message, retry }
    }

    fn timed_out() -> SendError {
        SendError {
            message: format!("no answer within {}s", TIMEOUT.as_secs()),
            retry: Retry::Backoff,
        }
    }

    fn from_network(failure: Failure, redactor: &Redactor) -> SendError {
        let quote = redactor.scrub(&failure.quote.unwrap_or_default());
        SendError {
            message: failure.message + &quote,
            retry: match failure.reason {
                Reason::Forbidden | Reason::Template => Retry::Refused,
                _ => Retry::Backoff,
            },
        }
    }
}
