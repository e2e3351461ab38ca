//! Where a Notifier's messages go.

mod message;

use std::time::Duration;

pub(crate) use message::{Event, Message, Notice};

use crate::action::Literal;
use crate::net::Net;
use crate::value::Value;

pub(crate) const DESTINATIONS: &[DestinationKind] = &[];

/// What one type of destination declares.
pub(crate) struct DestinationKind {
    /// Its field in a Notifier's spec.
    pub(crate) name: &'static str,
    pub(crate) pace: Pace,
    /// The fields whose templates may read `event`, `incident` and the rest of a notice.
    pub(crate) notice_fields: &'static [&'static str],
    pub(crate) schema: fn() -> serde_json::Value,
    pub(crate) validate: fn(&mut Literal<'_>),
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

impl DestinationKind {
    /// Whether `rendered` could be sent to. It does no I/O.
    pub(crate) fn check(&self, _rendered: &Value) -> Result<(), SendError> {
        unimplemented!()
    }

    /// Makes one attempt, in bounded time. `rendered` is the destination's spec with its templates
    /// rendered. Gives the service's answer in a few words.
    pub(crate) async fn send(
        &self,
        _rendered: &Value,
        _message: &Message,
        _net: &Net,
    ) -> Result<String, SendError> {
        unimplemented!()
    }
}
