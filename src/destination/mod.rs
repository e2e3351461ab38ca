//! Where a Notifier's messages go.
//!
//! Each destination is one file: its spec, and how a [`Message`] becomes a request, with no I/O.
//! `digest` and `wording` make the `text` that people read, and each destination puts that into its
//! service's form. `http` and `smtp` send it, and `redact` keeps secrets out of what they report.
//! Waiting, batching and retrying are the caller's.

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

/// For one attempt, until the server has said whether it takes the message.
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

/// The type is the destination's spec. Its doc comments are for users: they go into the schemas.
/// No error of its methods repeats a value.
trait Destination: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    const PACE: Pace;
    const NOTICE_FIELDS: &'static [&'static str] = &[];

    /// At load: reports what can be known before any template is rendered, and the schema cannot say.
    fn validate(written: &mut Literal<'_>);

    /// Whether its rendered fields go together. Their types have judged each alone.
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

    /// Whether `rendered` could be sent to. It does no I/O.
    pub(crate) fn check(&self, rendered: &Value) -> Result<(), SendError> {
        (self.check)(rendered).map_err(SendError::refused)
    }

    /// Makes one attempt, in bounded time. `rendered` is the destination's spec with its templates
    /// rendered. Gives the service's answer in a few words.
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

    fn of_network(failure: Failure, redactor: &Redactor) -> SendError {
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
