//! The `grpc` check: one call of `grpc.health.v1.Health/Check`.
//!
//! The call is framed here and not by a gRPC client, which would spawn tasks and fold every fault
//! of the connection into UNAVAILABLE.

use std::collections::BTreeMap;

use bytes::{BufMut, Bytes};
use http::header::{CONTENT_TYPE, TE, USER_AGENT};
use http::response::Parts;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::Full;
use percent_encoding::percent_decode;
use prost::Message;
use schemars::JsonSchema;
use serde::Deserialize;
use tonic::Code;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use super::http::request::parse_header;
use super::http::{trace, validate_headers};
use super::{lacks_tls, too_long};
use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::http::{Body, send};
use crate::net::tls::Settings;
use crate::net::{Address, Dial, Stream, excerpt};
use crate::results::{
    ADDRESS, CERTIFICATE, DURATION, Failure, Field, Findings, Phase, Reason, Type,
};
use crate::spec::{Addresses, Duration, IpFamily, Size, SourceAddress, TlsOptions};
use crate::value::Value;

const MAX_ANSWER_SIZE: Size = Size(64 << 10);

/// Asks a gRPC server's standard health service.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Grpc {
    /// `host:port`. With `tls`, the port is 443 by default.
    address: String,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// The address of this machine to connect from.
    source_address: Option<SourceAddress>,
    /// The service to ask about, such as `shop.Cart`. Default: the server as a whole.
    #[serde(default)]
    service: String,
    /// Headers of the call, such as `authorization`. The value of a `-bin` key is base64.
    #[serde(default)]
    metadata: BTreeMap<String, String>,
    /// How to set up TLS; `{}` takes the defaults. Without it the connection is plaintext.
    tls: Option<TlsOptions>,
    /// What the call must give, beside SERVING.
    #[serde(default)]
    expect: GrpcExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct GrpcExpect {
    /// The certificate chain must stay valid this much longer. It needs `tls`.
    valid_for: Option<Duration>,
    /// A slower answer fails with `slow`.
    max_duration: Option<Duration>,
}

result_fields! {
    [DURATION, ADDRESS, CERTIFICATE]
    STATUS = Field::new("status", Type::Text).public().reported();
    CODE = Field::new("code", Type::Number).public().on_demand();
}

impl Action for Grpc {
    const NAME: &str = "grpc";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("address", Role::Host), ("tls", Role::Local)];

    fn validate(fields: &mut Literal<'_>) {
        let port = fields.value.get("tls").map(|_| 443);
        fields.parse("address", |address| Address::parse(address, port));
        fields.optional_tls();
        let mut metadata = fields.within("metadata");
        validate_headers(&mut metadata);
        for (name, _) in metadata.value.entries() {
            if let Err(why) = check_metadata_name(name) {
                metadata.refuse(name, why);
            }
        }
    }

    fn is_plaintext(written: &Value) -> bool {
        lacks_tls(written)
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["address"])
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let dial = dial(self)?;
        let (host, request) = (dial.to.host.clone(), request(self, &dial.to)?);
        let stream = context.connect(dial, found).await?;
        let (mut stream, mut lasting): (Stream, _) = (Box::new(stream), Ok(()));
        if let Some(options) = &self.tls {
            let settings = Settings {
                alpn: &[b"h2"],
                valid_for: self.expect.valid_for,
                ..Settings::from(options)
            };
            let secured = context.net.secure(stream, &host, &settings, found).await?;
            (stream, lasting) = (secured.stream, secured.lasting);
        }
        found.phases.enter(Phase::Wait);
        if found.trace.is_on() {
            found
                .trace
                .sent(|| format!("POST {}", request.uri().path()));
            trace::request_headers(
                request.headers(),
                &context.rendered.exposed()["metadata"],
                found,
            );
        }
        let response = send(stream, true, request).await?;
        trace::response(&response, found);
        found.phases.enter(Phase::Transfer);
        let (head, mut body) = response.into_parts();
        let status = serving_status(head, &mut body, &self.service, found).await;
        context.untimed(&mut found.phases, body.hang_up()).await;
        let status = status?;
        found.trace.received(|| status.as_str_name().into());
        found.set(STATUS, status.as_str_name());
        judge(status, &self.service).and(lasting)
    }
}

fn dial(spec: &Grpc) -> Result<Dial, Failure> {
    let to = Address::parse(&spec.address, spec.tls.as_ref().map(|_| 443)).map_err(unusable)?;
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}

fn check_metadata_name(name: &str) -> Result<(), String> {
    let own = [
        "connection",
        "content-length",
        "content-type",
        "host",
        "te",
        "transfer-encoding",
        "upgrade",
    ];
    match own.iter().any(|own| own.eq_ignore_ascii_case(name)) {
        true => Err(format!(
            "{name:?} is a part of gRPC itself, and cannot be metadata"
        )),
        false => Ok(()),
    }
}

fn request(spec: &Grpc, to: &Address) -> Result<Request<Full<Bytes>>, Failure> {
    let service = spec.service.clone();
    let message = HealthCheckRequest { service }.encode_to_vec();
    let mut body = vec![0];
    body.put_u32(u32::try_from(message.len()).map_err(|_| unusable("service is too long"))?);
    body.extend(message);
    let origin = match spec.tls.as_ref().map(|tls| tls.server_name.as_deref()) {
        None => format!("http://{to}"),
        Some(None) => format!("https://{to}"),
        // Proxies route by the authority, and refuse one that is not the name of the handshake.
        Some(Some(name)) => {
            let host = crate::net::Host::parse(name.trim()).map_err(unusable)?;
            format!("https://{}", Address { host, ..*to })
        }
    };
    let mut request = Request::post(origin + "/grpc.health.v1.Health/Check")
        .header(CONTENT_TYPE, "application/grpc")
        .header(TE, "trailers")
        .header(USER_AGENT, crate::net::http::DEFAULT_USER_AGENT)
        .body(Full::from(body))
        .map_err(|error| unusable(format!("the request cannot be made: {error}")))?;
    for (name, value) in &spec.metadata {
        check_metadata_name(name).map_err(unusable)?;
        let (name, value) = parse_header(name, value).map_err(unusable)?;
        request.headers_mut().insert(name, value);
    }
    Ok(request)
}

async fn serving_status(
    head: Parts,
    body: &mut Body,
    service: &str,
    found: &mut Findings,
) -> Result<ServingStatus, Failure> {
    // A call that fails at once has its trailers among the headers.
    if head.headers.contains_key("grpc-status") {
        expect_success(&head.headers, service, found)?;
    }
    let content_type = head.headers.get(CONTENT_TYPE).map(|kind| kind.as_bytes());
    let content_type = String::from_utf8_lossy(content_type.unwrap_or_default());
    if head.status != StatusCode::OK || !content_type.starts_with("application/grpc") {
        let status = head.status.as_u16();
        let message = format!("the answer is not gRPC: HTTP status {status}");
        let quote = format!(", content type {}", excerpt(&content_type));
        return Err(Failure::new(Reason::Protocol, message).quoting(quote));
    }
    let (message, trailers) = read(body).await?;
    expect_success(&trailers.unwrap_or(head.headers), service, found)?;
    let answer = unframe(&message).and_then(|answer| HealthCheckResponse::decode(answer).ok());
    let unreadable = || Failure::new(Reason::Protocol, "the answer is not one health status");
    Ok(answer.ok_or_else(unreadable)?.status())
}

/// Strips gRPC's prefix: one byte that says whether the message is compressed, and its length.
fn unframe(body: &[u8]) -> Option<&[u8]> {
    let (length, message) = body.strip_prefix(&[0])?.split_first_chunk()?;
    (u32::try_from(message.len()) == Ok(u32::from_be_bytes(*length))).then_some(message)
}

async fn read(body: &mut Body) -> Result<(Vec<u8>, Option<HeaderMap>), Failure> {
    let mut message = Vec::new();
    while let Some(frame) = body.frame().await? {
        match frame.into_data() {
            Ok(data) => message.extend(data),
            Err(frame) => return Ok((message, frame.into_trailers().ok())),
        }
        if message.len() > MAX_ANSWER_SIZE.0 {
            return Err(too_long("answer", MAX_ANSWER_SIZE));
        }
    }
    Ok((message, None))
}

fn expect_success(
    trailers: &HeaderMap,
    service: &str,
    found: &mut Findings,
) -> Result<(), Failure> {
    let Some(code) = trailers.get("grpc-status") else {
        let message = "the answer ended with no grpc-status; a proxy may have dropped its trailers";
        return Err(Failure::new(Reason::Protocol, message));
    };
    let code = Code::from_bytes(code.as_bytes());
    found.set(CODE, code as i64);
    let failure = match code {
        Code::Ok => return Ok(()),
        Code::NotFound => return Err(unknown(service)),
        Code::Unimplemented => {
            let message = "the server has no health service (grpc.health.v1.Health)";
            Failure::new(Reason::Protocol, message)
        }
        code => {
            let message = format!("the call failed with gRPC status {} {code:?}", code as i32);
            Failure::new(Reason::Status, message)
        }
    };
    Err(match trailers.get("grpc-message") {
        Some(words) if !words.is_empty() => {
            let words = percent_decode(words.as_bytes()).decode_utf8_lossy();
            failure.quoting(format!(": {}", excerpt(&words)))
        }
        _ => failure,
    })
}

fn judge(status: ServingStatus, service: &str) -> Result<(), Failure> {
    let subject = match service {
        "" => "the server".to_owned(),
        name => format!("the service {name:?}"),
    };
    match status {
        ServingStatus::Serving => Ok(()),
        ServingStatus::ServiceUnknown => Err(unknown(service)),
        _ => {
            let message = format!("{subject} is {}", status.as_str_name());
            Err(Failure::new(Reason::Unhealthy, message))
        }
    }
}

fn unknown(service: &str) -> Failure {
    let message = match service {
        "" => "the server reports no health for itself as a whole: name a `service`".to_owned(),
        name => format!("the server's health service does not know the service {name:?}"),
    };
    Failure::new(Reason::Missing, message)
}
