//! The `tcp` check: a connection, perhaps with TLS, and perhaps some bytes each way.

mod dialogue;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{timeout, timeout_at};

use self::dialogue::Round;
use super::{lacks_tls, payload, too_long};
use crate::action::{
    Action, Context, Family, Literal, Need, Policy, Role, result_fields, target, unusable,
};
use crate::net::tls::{Settings, await_refusal};
use crate::net::{Address, Closer, Dial, Host, Stream, broken};
use crate::results::{
    ADDRESS, CERTIFICATE, DURATION, Failure, Field, Findings, Phase, Reason, Type,
};
use crate::spec::{self, Addresses, IpFamily, Size, SourceAddress, TlsOptions};
use crate::value::Value;

const MAX_REPLY_SIZE: Size = Size(1 << 20);
const READ_SIZE: usize = 4 << 10;
/// How much of a reply is kept for a message to quote.
const EXCERPT_BYTES: usize = 512;
/// With nothing to look for, a reply counts as complete after this much silence.
const IDLE_TIMEOUT: Duration = Duration::from_millis(100);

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
    /// The address of this machine to connect from.
    source_address: Option<SourceAddress>,
    /// How to set up TLS; `{}` takes the defaults. It begins at once, unless a round has `startTls`.
    tls: Option<TlsOptions>,
    /// Text to send, exactly: no line break is added.
    send: Option<String>,
    /// Bytes to send, as base64.
    send_base64: Option<String>,
    /// In place of `send`: rounds that each wait for something, send something, or begin TLS.
    #[serde(default)]
    dialogue: Vec<Round>,
    /// What the reply must be.
    #[serde(default)]
    expect: TcpExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TcpExpect {
    /// The reply is read until it holds this text.
    contains: Option<String>,
    /// The reply is read until it holds these bytes, as base64.
    contains_base64: Option<String>,
    /// The certificate chain must stay valid this much longer. It needs TLS.
    valid_for: Option<spec::Duration>,
    /// A slower exchange fails with `slow`.
    max_duration: Option<spec::Duration>,
}

result_fields! {
    [DURATION, ADDRESS, CERTIFICATE]
    REPLY = Field::new("reply", Type::Text).on_demand();
    GROUPS = Field::new("groups", Type::List(&Type::Map(&Type::Text))).on_demand();
    ROUNDS = Field::new("rounds", Type::Number).public().on_demand();
    CLOSED = Field::new("closed", Type::Boolean).public().on_demand();
}

impl Action for Tcp {
    const NAME: &str = "tcp";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("address", Role::Host), ("tls", Role::Local)];

    fn validate(fields: &mut Literal<'_>) {
        let dialogue = &fields.value["dialogue"];
        fields.parse("address", |address| Address::parse(address, None));
        payload::validate(fields, "send");
        payload::validate(&mut fields.within("expect"), "contains");
        fields.each("dialogue", dialogue::validate);
        match may_start_tls(dialogue) {
            true => fields.within("tls").tls_options(),
            false => fields.optional_tls(),
        }
        if !dialogue.is_null() {
            fields.at_most_one(&["dialogue", "send"]);
            fields.at_most_one(&["dialogue", "sendBase64"]);
            let mut expect = fields.within("expect");
            for field in ["contains", "containsBase64"] {
                if expect.value.get(field).is_some() {
                    expect.refuse(field, "with a dialogue, this goes in the expect of a round");
                }
            }
        }
    }

    fn is_plaintext(written: &Value) -> bool {
        lacks_tls(written) && !may_start_tls(&written["dialogue"])
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["address"])
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let dial = dial(self)?;
        if context.demand.wants(CLOSED) {
            found.set(CLOSED, false);
        }
        let mut connection = Connection {
            spec: self,
            host: dial.to.host.clone(),
            stream: Some(Box::new(context.connect(dial, found).await?)),
            lasting: Ok(()),
            refusal_wait: None,
        };
        if self.tls.is_some() && !self.dialogue.iter().any(|round| round.start_tls) {
            connection.secure(context, found).await?;
        }
        let mut verdict = match self.dialogue.is_empty() {
            true => exchange(&mut connection, context, found).await,
            false => Box::pin(converse(&mut connection, context, found)).await,
        };
        if let Some(mut stream) = connection.stream {
            if verdict.is_ok() && !self.reads_after_handshake(context) {
                verdict = await_refusal(&mut stream, connection.refusal_wait).await;
            }
            context.hang_up(stream, Closer::Client, found).await;
        }
        verdict.and(connection.lasting)
    }
}

fn may_start_tls(dialogue: &Value) -> bool {
    let mut rounds = dialogue.items().iter().chain([dialogue]);
    rounds.any(|round| round.as_str().is_some() || !round["startTls"].is_null())
}

fn dial(spec: &Tcp) -> Result<Dial, Failure> {
    let to = Address::parse(&spec.address, None).map_err(unusable)?;
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}

struct Connection<'a> {
    spec: &'a Tcp,
    host: Host,
    /// `None` after a handshake has failed.
    stream: Option<Stream>,
    /// The verdict of `validFor`.
    lasting: Result<(), Failure>,
    refusal_wait: Option<Duration>,
}

impl Connection<'_> {
    fn stream(&mut self) -> Result<&mut Stream, Failure> {
        self.stream.as_mut().ok_or_else(handshake_failed)
    }

    async fn send(&mut self, bytes: &[u8], found: &mut Findings) -> Result<(), Failure> {
        payload::record_sent(bytes, found);
        let stream = self.stream()?;
        let sent = stream.write_all(bytes).await;
        sent.and(stream.flush().await).map_err(|it| broken(&it))
    }

    async fn secure(&mut self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let settings = Settings {
            valid_for: self.spec.expect.valid_for,
            if_plain: Some("it may expect plain text first"),
            ..self
                .spec
                .tls
                .as_ref()
                .map(Settings::from)
                .unwrap_or_default()
        };
        let plain = self.stream.take().ok_or_else(handshake_failed)?;
        let secured = (context.net.secure(plain, &self.host, &settings, found)).await?;
        self.refusal_wait = secured.refusal_wait;
        (self.stream, self.lasting) = (Some(secured.stream), secured.lasting);
        Ok(())
    }
}

impl Tcp {
    /// Whether the verdict rests on something that the server sends after any handshake.
    fn reads_after_handshake(&self, context: &Context<'_>) -> bool {
        if self.dialogue.is_empty() {
            return self.expect.contains.is_some()
                || self.expect.contains_base64.is_some()
                || context.demand.need(REPLY) == Need::ForVerdict;
        }
        let mut last_rounds = self.dialogue.iter().rev().take_while(|it| !it.start_tls);
        last_rounds.any(|round| round.expect.is_some())
    }
}

fn handshake_failed() -> Failure {
    Failure::new(Reason::Tls, "the connection ended with its handshake")
}

async fn converse(
    connection: &mut Connection<'_>,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let replies =
        dialogue::run_rounds(&connection.spec.dialogue, connection, context, found).await?;
    if context.demand.wants(REPLY) {
        found.set(REPLY, &*String::from_utf8_lossy(&replies));
    }
    Ok(())
}

async fn exchange(
    connection: &mut Connection<'_>,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let (spec, expect) = (connection.spec, &connection.spec.expect);
    let wanted = payload::bytes("contains", &expect.contains, &expect.contains_base64)?;
    found.phases.enter(Phase::Wait);
    if let Some(bytes) = payload::bytes("send", &spec.send, &spec.send_base64)? {
        connection.send(&bytes, found).await?;
    }
    let stream = connection.stream()?;
    match (&wanted, context.demand.need(REPLY)) {
        (None, Need::None) => return Ok(()),
        (None, Need::ByOthers) => {
            let reply = reply_for_others(stream, context, found).await;
            found.set(REPLY, reply);
            return Ok(());
        }
        _ => {}
    }
    let (reply, is_found) = read_reply(stream, wanted.as_deref(), context, found).await?;
    found.trace.answer("", || payload::quote(&reply));
    if context.demand.wants(REPLY) {
        found.set(REPLY, &*String::from_utf8_lossy(&reply));
    }
    match wanted.is_some() && !is_found {
        true => Err(payload::mismatch(
            &expect.contains,
            &expect.contains_base64,
            &reply,
        )),
        false => Ok(()),
    }
}

/// Reads a reply that only other steps use. The wait does not count towards this check's duration,
/// and a missing reply fails only the steps that read it.
async fn reply_for_others(
    stream: &mut Stream,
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

/// Reads until the reply holds `wanted`, or, without `wanted`, until the server falls silent.
/// Returns the reply and whether `wanted` was found. Unless a template reads the reply, only its
/// start is kept.
async fn read_reply(
    stream: &mut Stream,
    wanted: Option<&[u8]>,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(Vec<u8>, bool), Failure> {
    let kept = if context.demand.wants(REPLY) {
        usize::MAX
    } else {
        EXCERPT_BYTES
    };
    let (mut reply, mut window, mut length) = (Vec::new(), Vec::new(), 0);
    loop {
        let known = window.len();
        window.reserve(READ_SIZE);
        let read = stream.read_buf(&mut window);
        let read = match wanted {
            _ if length == 0 => Ok(read.await),
            // Stop just before the timeout, so that the message can quote the wrong reply.
            Some(_) => timeout_at(context.deadline.almost_due(), read).await,
            None => timeout(IDLE_TIMEOUT, read).await,
        };
        match read {
            Ok(Ok(count @ 1..)) => length += count,
            Ok(Err(error)) if length == 0 => return Err(broken(&error)),
            ended => {
                found.set(CLOSED, matches!(ended, Ok(Ok(_))));
                return Ok((reply, wanted.is_some_and(<[u8]>::is_empty)));
            }
        }
        reply.extend(window.iter().skip(known).take(kept - reply.len()));
        if wanted.is_some_and(|wanted| memchr::memmem::find(&window, wanted).is_some()) {
            return Ok((reply, true));
        }
        if length > MAX_REPLY_SIZE.0 {
            return Err(too_long("reply", MAX_REPLY_SIZE));
        }
        // Only the end of the window can be the start of a later match.
        window.drain(..window.len().saturating_sub(wanted.map_or(0, <[u8]>::len)));
        context
            .keep_answer(found, reply.len(), MAX_REPLY_SIZE)
            .await;
    }
}
