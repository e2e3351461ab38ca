//! Reads a response, and holds it to `expect`.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, Response, StatusCode};

use super::spec::{self, HttpExpect};
use super::{BODY, JSON};
use crate::net::excerpt;
use crate::net::http::Body;
use crate::results::{Failure, Findings, Phase, Reason};
use crate::spec::Size;
use crate::value::Value;

const DEFAULT_MAX_BODY: Size = Size(10 << 20);

pub(super) fn is_expected(expect: &HttpExpect, status: StatusCode) -> bool {
    match &expect.status {
        None => status.is_success(),
        Some(ranges) => ranges
            .iter()
            .any(|range| range.0.contains(&status.as_u16())),
    }
}

pub(super) fn expect_status(expect: &HttpExpect, status: StatusCode) -> Result<(), Failure> {
    if is_expected(expect, status) {
        return Ok(());
    }
    let expected = expect.status.as_ref().map_or("2xx".into(), |ranges| {
        let ranges: Vec<_> = ranges.iter().map(ToString::to_string).collect();
        ranges.join(" or ")
    });
    let message = format!("status {}, expected {expected}", status.as_u16());
    Err(Failure::new(Reason::Status, message))
}

pub(super) fn expect_headers(expect: &HttpExpect, headers: &HeaderMap) -> Result<(), Failure> {
    for (name, expected) in &expect.headers {
        let Some(value) = header_text(headers, name) else {
            let message = format!("the header {name} is missing");
            return Err(Failure::new(Reason::Header, message));
        };
        let mut parts = value.split([',', ';']).chain([value.as_str(), ""]);
        if !parts.any(|part| part.trim() == expected.trim()) {
            let message = format!("the header {name} is not {expected:?}");
            let quote = format!(", found {}", excerpt(&value));
            return Err(Failure::new(Reason::Header, message).quoting(quote));
        }
    }
    Ok(())
}

pub(super) fn headers_value(headers: &HeaderMap) -> Value {
    let entry = |name| (name, header_text(headers, name).into());
    Value::map(headers.keys().map(http::HeaderName::as_str).map(entry))
}

/// A header that came several times, as one.
fn header_text(headers: &HeaderMap, name: &str) -> Option<String> {
    let values = headers.get_all(name).iter();
    let values = values.map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    values.reduce(|all, next| all + ", " + &next)
}

pub(super) async fn judge_body(
    response: Response<Body>,
    spec: &spec::Http,
    wants_body: bool,
    found: &mut Findings,
) -> Result<(), Failure> {
    found.phases.enter(Phase::Transfer);
    let encoding = charset(response.headers());
    let bytes = read_body(response, spec.max_body.unwrap_or(DEFAULT_MAX_BODY)).await?;
    found.phases.stop();
    let (text, encoding, is_garbled) = encoding.decode(&bytes);
    let remark = match is_garbled {
        true => format!(" (it is not valid {})", encoding.name()),
        false => String::new(),
    };
    if wants_body {
        found.set(BODY, &*text);
        match serde_json::from_str::<Value>(&text) {
            Ok(json) => found.set(JSON, json),
            Err(_) if text.is_empty() => {
                found.set(JSON, Value::unreadable("the body is empty, not JSON"))
            }
            Err(error) => found.set(
                JSON,
                Value::unreadable(&format!("the body is not JSON{remark}: {error}")),
            ),
        }
    }
    let mut wanted = spec.expect.body_contains.iter();
    let Some(lacking) = wanted.find(|wanted| !text.contains(*wanted)) else {
        return Ok(());
    };
    let message = format!("the body does not contain {lacking:?}{remark}");
    Err(Failure::new(Reason::Body, message).quoting(format!(", found {}", excerpt(&text))))
}

fn charset(headers: &HeaderMap) -> &'static encoding_rs::Encoding {
    let content_type = headers
        .get(CONTENT_TYPE)
        .and_then(|text| text.to_str().ok());
    let content_type = content_type.and_then(|text| text.parse::<mime::Mime>().ok());
    let label = content_type
        .as_ref()
        .and_then(|it| it.get_param(mime::CHARSET));
    label
        .and_then(|label| encoding_rs::Encoding::for_label(label.as_str().as_bytes()))
        .unwrap_or(encoding_rs::UTF_8)
}

/// The whole body, decompressed. No more than `limit` of it is ever held.
pub(super) async fn read_body(response: Response<Body>, limit: Size) -> Result<Vec<u8>, Failure> {
    let coding = header_text(response.headers(), CONTENT_ENCODING.as_str()).unwrap_or_default();
    let mut body = response.into_body();
    let mut kept = Bounded {
        bytes: Vec::new(),
        limit: limit.0,
    };
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::FileTooLarge => {
            let message = format!("the body is larger than the limit of {limit} (maxBody)");
            Failure::new(Reason::Limit, message)
        }
        _ => Failure::new(Reason::Body, format!("the gzip body is damaged: {error}")),
    };
    // An answer to HEAD names its coding, and has no body to decode.
    let Some(first) = body.data().await? else {
        return Ok(Vec::new());
    };
    match coding.trim().to_ascii_lowercase().as_str() {
        "gzip" | "x-gzip" => {
            let mut decoder = MultiGzDecoder::new(&mut kept);
            copy(first, &mut body, &mut decoder, failed).await?;
            decoder.try_finish().map_err(failed)?;
        }
        "br" | "deflate" | "zstd" | "compress" => {
            let message = format!("the body is compressed with {coding}, and only gzip is read");
            return Err(Failure::new(Reason::Body, message));
        }
        _ => copy(first, &mut body, &mut kept, failed).await?,
    }
    Ok(kept.bytes)
}

async fn copy(
    first: bytes::Bytes,
    rest: &mut Body,
    into: &mut impl Write,
    failed: impl Fn(io::Error) -> Failure,
) -> Result<(), Failure> {
    into.write_all(&first).map_err(&failed)?;
    while let Some(data) = rest.data().await? {
        into.write_all(&data).map_err(&failed)?;
    }
    Ok(())
}

struct Bounded {
    bytes: Vec<u8>,
    limit: usize,
}

impl Write for Bounded {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.bytes.len().saturating_add(data.len()) > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
