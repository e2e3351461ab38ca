//! Holds an answer's status and headers to `expect`.

use http::header::SET_COOKIE;
use http::{HeaderMap, StatusCode, Version};

use super::spec::HttpExpect;
use crate::net::{cookies, excerpt};
use crate::results::{Failure, Reason};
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

pub(super) fn headers_value(headers: &HeaderMap, hides_cookies: bool) -> Value {
    let entry = |name| match Value::from(header_text(headers, name)) {
        cookies if hides_cookies && name == SET_COOKIE => (name, cookies.into_secret()),
        text => (name, text),
    };
    Value::map(headers.keys().map(http::HeaderName::as_str).map(entry))
}

pub(super) fn version_name(version: Version) -> &'static str {
    match version {
        Version::HTTP_2 => "2",
        Version::HTTP_11 => "1.1",
        _ => "1.0",
    }
}

fn header_text(headers: &HeaderMap, name: &str) -> Option<String> {
    joined(headers, name, str::to_owned)
}

/// A header that came several times, as one.
fn joined(headers: &HeaderMap, name: &str, write: fn(&str) -> String) -> Option<String> {
    let values = headers.get_all(name).iter();
    let values = values.map(|value| write(&String::from_utf8_lossy(value.as_bytes())));
    values.reduce(|all, next| all + ", " + &next)
}
