//! Checks an answer's status and headers against `expect`.

use http::header::SET_COOKIE;
use http::{HeaderMap, HeaderValue, Response, StatusCode, Version};

use super::spec::HttpExpect;
use super::{HEADER_VALUES, HEADERS, HTTP_VERSION};
use crate::action::Context;
use crate::net::{cookies, excerpt};
use crate::results::{Failure, Findings, HTTP_STATUS, Reason};
use crate::value::Value;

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
    Err(Failure {
        is_server_error: status.is_server_error(),
        ..Failure::new(Reason::Status, message)
    })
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
            let shown = match name.eq_ignore_ascii_case(SET_COOKIE.as_str()) {
                true => joined(headers, name, cookies::concealed).unwrap_or_default(),
                false => value.clone(),
            };
            let quote = format!(", found {}", excerpt(&shown));
            return Err(Failure::new(Reason::Header, message).quoting(quote));
        }
    }
    Ok(())
}

/// Sets the result fields that come from the status line and the headers, if they are read.
pub(super) fn set_fields<B>(response: &Response<B>, context: &Context<'_>, found: &mut Findings) {
    let (headers, hides_cookies) = (response.headers(), context.cookies.is_some());
    found.set(HTTP_STATUS, response.status().as_u16());
    if context.demand.wants(HEADERS) {
        let joined = |name: &str| header_text(headers, name).into();
        found.set(HEADERS, headers_value(headers, hides_cookies, joined));
    }
    if context.demand.wants(HEADER_VALUES) {
        let text = |value: &HeaderValue| Value::from(&*String::from_utf8_lossy(value.as_bytes()));
        let apart = |name: &str| headers.get_all(name).iter().map(text).collect();
        found.set(HEADER_VALUES, headers_value(headers, hides_cookies, apart));
    }
    if context.demand.wants(HTTP_VERSION) {
        found.set(HTTP_VERSION, version_name(response.version()));
    }
}

fn headers_value(
    headers: &HeaderMap,
    hides_cookies: bool,
    value_of: impl Fn(&str) -> Value,
) -> Value {
    let entry = |name| match value_of(name) {
        cookies if hides_cookies && name == SET_COOKIE => (name, cookies.into_secret()),
        text => (name, text),
    };
    Value::map(headers.keys().map(http::HeaderName::as_str).map(entry))
}

fn version_name(version: Version) -> &'static str {
    match version {
        Version::HTTP_2 => "2",
        Version::HTTP_11 => "1.1",
        _ => "1.0",
    }
}

fn header_text(headers: &HeaderMap, name: &str) -> Option<String> {
    joined(headers, name, str::to_owned)
}

/// Joins the values of a repeated header with commas.
fn joined(headers: &HeaderMap, name: &str, write: fn(&str) -> String) -> Option<String> {
    let values = headers.get_all(name).iter();
    let values = values.map(|value| write(&String::from_utf8_lossy(value.as_bytes())));
    values.reduce(|all, next| all + ", " + &next)
}
