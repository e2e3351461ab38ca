//! The `websocket` check: an upgrade, and perhaps one message each way.

use std::collections::BTreeMap;

use futures::{SinkExt, StreamExt};
use http::header::{HOST, LOCATION};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::error::{CapacityError, Error, ProtocolError};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Message, WebSocketConfig};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::http::request::{self, Request};
use super::http::{trace, validate_headers};
use super::payload;
use crate::action::{
    Action, Context, Family, Literal, Need, Policy, Role, result_fields, target, unusable,
};
use crate::budget::Allowance;
use crate::net::{Address, Closer, Dial, Stream, broken, excerpt};
use crate::resolve::pattern;
use crate::results::{
    ADDRESS, CERTIFICATE, DURATION, Failure, Field, Findings, Phase, Reason, Type,
};
use crate::spec::{Addresses, Duration, IpFamily, Size, SourceAddress, TlsOptions};
use crate::value::{Map, Value};

const MAX_REPLY_SIZE: Size = Size(1 << 20);
/// The overhead counted for each message, so that a flood of empty ones reaches the limit too.
const MESSAGE_BYTES: usize = 64;

/// Opens a WebSocket, and may send a message and wait for one.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Websocket {
    /// `ws://` or `wss://`. `http://` and `https://` mean the same.
    url: String,
    /// `host[:port]` to dial in place of the URL's. Host and the TLS server name stay the URL's.
    address: Option<String>,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// The address of this machine to connect from.
    source_address: Option<SourceAddress>,
    /// Headers of the upgrade request, such as Origin or Sec-WebSocket-Protocol.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// How to set up TLS for a `wss` URL.
    #[serde(default)]
    tls: TlsOptions,
    /// A text message to send.
    send: Option<String>,
    /// Before `send`: rounds that each judge the next message, send one, or both.
    #[serde(default)]
    dialogue: Vec<Round>,
    /// What the server must give, beside the upgrade.
    #[serde(default)]
    expect: WebsocketExpect,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Round {
    /// What the next message must be.
    expect: Option<RoundExpect>,
    /// A text message to send next.
    send: Option<String>,
    /// The same, in which `${1}` or `${name}` is what that group of `expect.matches` took.
    send_with_groups: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RoundExpect {
    /// A regular expression that is found in the message.
    matches: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct WebsocketExpect {
    /// Messages are read until one holds this text.
    contains: Option<String>,
    /// The certificate chain of a `wss` URL must stay valid this much longer.
    valid_for: Option<Duration>,
    /// A slower exchange fails with `slow`.
    max_duration: Option<Duration>,
}

result_fields! {
    [DURATION, ADDRESS, CERTIFICATE]
    REPLY = Field::new("reply", Type::Text).on_demand();
    STATUS = Field::new("status", Type::Number).public().on_demand();
}

impl Action for Websocket {
    const NAME: &str = "websocket";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const USES_COOKIES: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[
        ("url", Role::Host),
        ("address", Role::Host),
        ("tls", Role::Local),
    ];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("url", |url| request::parse_url(&as_http(url)?));
        fields.parse("address", |address| Address::parse(address, Some(80)));
        fields.within("tls").tls_options();
        validate_headers(&mut fields.within("headers"));
        fields.each("dialogue", |round| {
            round.at_most_one(&["send", "sendWithGroups"]);
            payload::require_groups(round);
            round.within("expect").parse("matches", pattern::validate);
        });
        let written = fields.value;
        if Websocket::is_plaintext(written) {
            let why = "a ws:// connection has no certificate: write wss://";
            if !written["expect"]["validFor"].is_null() {
                fields.within("expect").refuse("validFor", why);
            }
            if !written["tls"]["revocation"].is_null() {
                fields.within("tls").refuse("revocation", why);
            }
        }
    }

    fn is_plaintext(written: &Value) -> bool {
        let url = written["url"].as_str().and_then(|url| as_http(url).ok());
        url.is_some_and(|url| url.starts_with("http:"))
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::of_request(shown)
    }

    fn policy(&self) -> Policy {
        let dial = || dial(self, &upgrade_request(self)?);
        Policy::of_network_check(self.expect.max_duration, self.addresses, dial)
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let mut request = upgrade_request(self)?;
        if let Some(jar) = context.cookies {
            jar.add_to(&mut request.headers, &request.url, found);
        }
        let socket = context.connect(dial(self, &request)?, found).await?;
        let tls = (request.url.scheme() == "https").then_some(&self.tls);
        let (host, valid_for) = (site(&request)?.host, self.expect.valid_for);
        let (mut stream, lasting) = context.secure(socket, &host, tls, valid_for, found).await?;
        found.phases.enter(Phase::Wait);
        trace::request(&request, context.rendered, false, found);
        let mut socket = upgrade(&mut stream, &request, found).await?;
        let verdict = exchange(&mut socket, self, context, found).await;
        let close_frame = CloseFrame {
            code: CloseCode::Normal,
            reason: "".into(),
        };
        // One poll is enough: the frame fits the socket's buffer unless the server has stopped
        // reading.
        futures::FutureExt::now_or_never(socket.close(Some(close_frame)));
        context.hang_up(stream, Closer::Server, found).await;
        verdict.and(lasting)
    }
}

/// Returns the URL with the scheme of its upgrade request.
fn as_http(url: &str) -> Result<String, String> {
    let (scheme, rest) = url.trim().split_once("://").unwrap_or_default();
    match scheme.to_ascii_lowercase().as_str() {
        "ws" | "http" => Ok(format!("http://{rest}")),
        "wss" | "https" => Ok(format!("https://{rest}")),
        _ => Err("the URL must begin with ws:// or wss://".into()),
    }
}

fn upgrade_request(spec: &Websocket) -> Result<Request, Failure> {
    let mut request = Request::get(&as_http(&spec.url).map_err(unusable)?).map_err(unusable)?;
    request.add_headers(&spec.headers).map_err(unusable)?;
    Ok(request)
}

fn site(request: &Request) -> Result<Address, Failure> {
    Address::of_url(&request.url).ok_or_else(|| unusable("the URL has no host"))
}

fn dial(spec: &Websocket, request: &Request) -> Result<Dial, Failure> {
    let site = site(request)?;
    let to = match &spec.address {
        Some(address) => Address::parse(address, Some(site.port)).map_err(unusable)?,
        None => site,
    };
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}

async fn upgrade<'s>(
    stream: &'s mut Stream,
    request: &Request,
    found: &mut Findings,
) -> Result<WebSocketStream<&'s mut Stream>, Failure> {
    let is_plaintext = request.url.scheme() == "http";
    let place = &request.url[url::Position::BeforeHost..url::Position::AfterQuery];
    let mut wire = format!("ws://{place}")
        .into_client_request()
        .map_err(|_| unusable("the URL is too long, or holds what HTTP cannot send"))?;
    if request.headers.contains_key(HOST) {
        wire.headers_mut().remove(HOST);
    }
    wire.headers_mut().extend(request.headers.clone());
    let limits = (WebSocketConfig::default().read_buffer_size(4 << 10))
        .max_message_size(Some(MAX_REPLY_SIZE.0))
        .max_frame_size(Some(MAX_REPLY_SIZE.0));
    match client_async_with_config(wire, stream, Some(limits)).await {
        Ok((socket, response)) => {
            found.set(STATUS, response.status().as_u16());
            trace::response(&response, found);
            Ok(socket)
        }
        Err(Error::Http(response)) => {
            found.set(STATUS, response.status().as_u16());
            trace::response(&response, found);
            let (status, is_redirect) =
                (response.status(), response.headers().contains_key(LOCATION));
            let hint = match status.as_u16() {
                400 if is_plaintext => {
                    "; a proxy may not pass on the Upgrade header, or the port may want wss://"
                }
                200 | 400 | 426 => "; a proxy may not pass on the Upgrade header",
                _ if is_redirect => "; a WebSocket follows no redirect",
                _ => "",
            };
            let message = format!("status {}, expected 101{hint}", status.as_u16());
            Err(Failure {
                is_server_error: status.is_server_error(),
                ..Failure::new(Reason::Status, message)
            })
        }
        Err(error) => {
            // A TLS server answers plain text with an alert, or just closes the connection.
            let may_want_tls = matches!(
                error,
                Error::Io(_)
                    | Error::Protocol(
                        ProtocolError::HandshakeIncomplete | ProtocolError::HttparseError(_)
                    )
            );
            let mut failure = to_failure(error);
            if is_plaintext && may_want_tls && !failure.is_shortage {
                failure.message += "; if it wants TLS, write wss://";
            }
            Err(failure)
        }
    }
}

async fn exchange(
    socket: &mut WebSocketStream<&mut Stream>,
    spec: &Websocket,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    for (index, round) in spec.dialogue.iter().enumerate() {
        let running = round.run(socket, context, found);
        let outcome = Box::pin(context.deadline.limit_round(running)).await;
        context.end_round(index, outcome, found)?;
    }
    send(socket, spec.send.as_deref(), found).await?;
    let wanted = &spec.expect.contains;
    let reply = match (wanted, context.demand.need(REPLY)) {
        (None, Need::None) => return Ok(()),
        // Only other steps read the reply. A missing one fails them, and the wait does not count
        // towards this check's duration.
        (None, Need::ByOthers) => {
            found.phases.enter(Phase::Wait);
            let reply = context
                .deadline
                .limit_early(read_until(socket, wanted, context, found))
                .await;
            found.phases.discount();
            match reply {
                Some(Ok(reply)) => reply,
                Some(Err(failure)) => Value::unreadable(&failure.message),
                None => Value::unreadable("no message came within the timeout"),
            }
        }
        _ => read_until(socket, wanted, context, found).await?,
    };
    if context.demand.wants(REPLY) {
        found.set(REPLY, reply);
    }
    Ok(())
}

impl Round {
    async fn run(
        &self,
        socket: &mut WebSocketStream<&mut Stream>,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        let mut groups = Map::default();
        if let Some(RoundExpect { matches }) = &self.expect {
            let message = read_until(socket, &None, context, found).await?;
            let text = message.as_str().unwrap_or_default();
            let search = |allowance: &Allowance| match pattern::is_found(matches, text, allowance)?
            {
                true if self.send_with_groups.is_some() => {
                    pattern::groups(matches, text, allowance)
                }
                true => Ok(Map::default()),
                false => {
                    let failure = Failure::new(
                        Reason::Body,
                        format!("the message does not match {matches:?}"),
                    );
                    Err(failure.quoting(format!(", found {}", excerpt(text))))
                }
            };
            groups = context.budget.compute(search).await.0?;
        }
        let expanded = (self.send_with_groups.as_ref()).map(|text| pattern::expand(text, &groups));
        send(socket, expanded.as_deref().or(self.send.as_deref()), found).await
    }
}

async fn send(
    socket: &mut WebSocketStream<&mut Stream>,
    text: Option<&str>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let Some(text) = text else {
        return Ok(());
    };
    payload::record_sent(text.as_bytes(), found);
    socket.send(Message::text(text)).await.map_err(to_failure)
}

/// Returns the first message that holds the expected text.
async fn read_until(
    socket: &mut WebSocketStream<&mut Stream>,
    contains: &Option<String>,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<Value, Failure> {
    let wanted = contains.as_deref().unwrap_or_default();
    let (mut wrong_reply, mut bytes_read) = (None, 0);
    while bytes_read <= MAX_REPLY_SIZE.0 {
        let message = match &wrong_reply {
            None => socket.next().await,
            // Stop just before the timeout, so that the message can quote the wrong reply.
            Some(_) => context.deadline.limit_early(socket.next()).await.flatten(),
        };
        let message = match message.unwrap_or(Err(Error::ConnectionClosed)) {
            Err(error @ Error::Capacity(_)) => return Err(to_failure(error)),
            Err(error) => return Err(wrong_reply.unwrap_or_else(|| to_failure(error))),
            Ok(Message::Close(frame)) => return Err(wrong_reply.unwrap_or_else(|| closed(frame))),
            Ok(message) => message,
        };
        bytes_read += message.len() + MESSAGE_BYTES;
        if message.is_text() || message.is_binary() {
            let data = message.into_data();
            found.trace.answer("", || payload::quote(&data));
            if memchr::memmem::find(&data, wanted.as_bytes()).is_some() {
                context.keep_answer(found, data.len(), MAX_REPLY_SIZE).await;
                return Ok(String::from_utf8_lossy(&data).as_ref().into());
            }
            wrong_reply = Some(payload::mismatch(contains, &None, &data));
        }
    }
    let message = format!(
        "the server sent more than the limit of {MAX_REPLY_SIZE}, and not the expected message"
    );
    Err(Failure::new(Reason::Limit, message))
}

fn closed(frame: Option<CloseFrame>) -> Failure {
    let message = "the server closed the WebSocket before it replied";
    let Some(CloseFrame { code, reason }) = frame else {
        return Failure::new(Reason::Protocol, message);
    };
    let failure = Failure::new(Reason::Protocol, format!("{message}, with the code {code}"));
    match reason.is_empty() {
        true => failure,
        false => failure.quoting(format!(": {}", excerpt(&reason))),
    }
}

fn to_failure(error: Error) -> Failure {
    let (reason, message) = match error {
        Error::Io(error) => return broken(&error),
        Error::ConnectionClosed
        | Error::Protocol(
            ProtocolError::HandshakeIncomplete | ProtocolError::ResetWithoutClosingHandshake,
        ) => {
            return broken(&std::io::ErrorKind::UnexpectedEof.into());
        }
        Error::Capacity(CapacityError::MessageTooLong { .. }) => (
            Reason::Limit,
            format!("a message is longer than the limit of {MAX_REPLY_SIZE}"),
        ),
        Error::Capacity(_) | Error::AttackAttempt => (
            Reason::Limit,
            "the answer's headers are too many or too long".into(),
        ),
        Error::Protocol(ProtocolError::HttparseError(_) | ProtocolError::WrongHttpVersion) => {
            (Reason::Protocol, "the answer is not HTTP/1.1".into())
        }
        Error::Protocol(fault) => (
            Reason::Protocol,
            format!("the server broke the rules of WebSocket: {fault}"),
        ),
        // The library's message is not used, since it may quote a header of the request.
        Error::Utf8(_) => (
            Reason::Protocol,
            "a header is not ASCII, or a text message is not UTF-8".into(),
        ),
        _ => (
            Reason::Protocol,
            "the answer is not that of a WebSocket server".into(),
        ),
    };
    Failure::new(reason, message)
}
