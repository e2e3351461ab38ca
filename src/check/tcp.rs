//! The `tcp` check: a connection, and perhaps some bytes each way.

use std::borrow::Cow;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{timeout, timeout_at};

use crate::action::{
    Action, Context, Family, Literal, Need, Policy, Role, result_fields, target, unusable,
};
use crate::net::{Address, Closer, Dial, Socket, broken, excerpt, hang_up};
use crate::results::{ADDRESS, DURATION, Failure, Field, Findings, Phase, Reason, Type};
use crate::spec::{self, Addresses, IpFamily, Size};
use crate::value::Value;

const LONGEST_REPLY: Size = Size(1 << 20);
const READ_SIZE: usize = 4 << 10;
/// More than a message shows of a reply.
const SHOWN: usize = 512;
/// With nothing to look for, a reply is taken to be whole after this much silence.
const SILENCE: Duration = Duration::from_millis(100);

/// Opens a TCP connection, and may send bytes and read a reply.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Tcp {
    /// `host:port`
    address: String,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// Text to send, exactly: no line break is added.
    send: Option<String>,
    /// Bytes to send, as base64.
    send_base64: Option<String>,
    /// What the reply must be.
    #[serde(default)]
    expect: TcpExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TcpExpect {
    /// The reply is read until it holds this text.
    contains: Option<String>,
    /// A slower exchange fails with `slow`.
    max_duration: Option<spec::Duration>,
}

result_fields! {
    [DURATION, ADDRESS]
    REPLY = Field::new("reply", Type::Text).on_demand();
}

impl Action for Tcp {
    const NAME: &str = "tcp";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("address", Role::Host)];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("address", |address| Address::parse(address, None));
        fields.at_most_one(&["send", "sendBase64"]);
        fields.parse("sendBase64", decode);
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["address"])
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let payload = match (&self.send, &self.send_base64) {
            (_, Some(encoded)) => Cow::Owned(decode(encoded).map_err(unusable)?),
            (text, None) => text.as_deref().unwrap_or_default().as_bytes().into(),
        };
        let mut stream = context.connect(dial(self)?, found).await?;
        let verdict = exchange(&mut stream, &payload, self, context, found).await;
        let hang_up = hang_up(Box::new(stream), Closer::Client);
        context.off_the_clock(&mut found.phases, hang_up).await;
        verdict
    }
}

async fn exchange(
    stream: &mut Socket,
    payload: &[u8],
    spec: &Tcp,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    found.phases.enter(Phase::Wait);
    let sent = stream.write_all(payload).await;
    sent.map_err(|error| broken(&error))?;
    let wanted = spec.expect.contains.as_deref();
    match (wanted, context.demand.need(REPLY)) {
        (None, Need::None) => return Ok(()),
        (None, Need::ByOthers) => {
            let reply = reply_for_others(stream, context, found).await;
            found.set(REPLY, reply);
            return Ok(());
        }
        _ => {}
    }
    let (reply, is_found) = read_reply(stream, wanted, context, found).await?;
    let reply = String::from_utf8_lossy(&reply);
    if context.demand.wants(REPLY) {
        found.set(REPLY, &*reply);
    }
    match wanted {
        Some(wanted) if !is_found => {
            let message = format!("the reply does not contain {wanted:?}");
            Err(Failure::new(Reason::Body, message).quoting(format!(", found {}", excerpt(&reply))))
        }
        _ => Ok(()),
    }
}

/// The wait is no part of this check's duration, and a missing reply fails only its readers.
async fn reply_for_others(
    stream: &mut Socket,
    context: &Context<'_>,
    found: &mut Findings,
) -> Value {
    found.phases.enter(Phase::Wait);
    let reply = context
        .deadline
        .limit_early(read_reply(stream, None, context, found))
        .await;
    found.phases.discount();
    match reply {
        Some(Ok((reply, _))) => String::from_utf8_lossy(&reply).as_ref().into(),
        Some(Err(failure)) => Value::unreadable(&failure.message),
        None => Value::unreadable("no whole reply came within the timeout"),
    }
}

fn dial(spec: &Tcp) -> Result<Dial, Failure> {
    Ok(Dial {
        to: Address::parse(&spec.address, None).map_err(unusable)?,
        family: spec.ip_family,
    })
}

fn decode(encoded: &str) -> Result<Vec<u8>, String> {
    let bytes = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>());
    bytes.map_err(|_| "sendBase64 is not base64".into())
}

/// Reads until the reply holds `wanted`, or with none until the server falls silent. Gives the reply
/// if a template reads it, or else its start, and whether `wanted` was found.
async fn read_reply(
    stream: &mut Socket,
    wanted: Option<&str>,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(Vec<u8>, bool), Failure> {
    let kept = if context.demand.wants(REPLY) {
        usize::MAX
    } else {
        SHOWN
    };
    let (mut reply, mut window, mut length) = (Vec::new(), Vec::new(), 0);
    loop {
        let known = window.len();
        window.reserve(READ_SIZE);
        let read = stream.read_buf(&mut window);
        let read = match wanted {
            _ if length == 0 => Ok(read.await),
            // A wrong reply on a connection that stays open is told as such, just ahead of the timeout.
            Some(_) => timeout_at(context.deadline.almost_due(), read).await,
            None => timeout(SILENCE, read).await,
        };
        match read {
            Ok(Ok(count @ 1..)) => length += count,
            Ok(Err(error)) if length == 0 => return Err(broken(&error)),
            _ => return Ok((reply, wanted == Some(""))),
        }
        reply.extend(window.iter().skip(known).take(kept - reply.len()));
        if wanted.is_some_and(|wanted| memchr::memmem::find(&window, wanted.as_bytes()).is_some()) {
            return Ok((reply, true));
        }
        if length > LONGEST_REPLY.0 {
            let message = format!("the reply is longer than the limit of {LONGEST_REPLY}");
            return Err(Failure::new(Reason::Limit, message));
        }
        // Only its end can be the start of a match.
        window.drain(..window.len().saturating_sub(wanted.map_or(0, str::len)));
        if reply.len() > Context::SMALL_ANSWER {
            context
                .make_room(found, reply.len(), 2 * LONGEST_REPLY.0)
                .await;
        }
    }
}
