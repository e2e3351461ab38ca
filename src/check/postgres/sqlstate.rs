//! Turns PostgreSQL's errors into failures.

use fallible_iterator::FallibleIterator;
use postgres_protocol::message::backend::ErrorResponseBody;

use crate::net::excerpt;
use crate::results::{Failure, Reason};

/// The server's message may hold data, and is left out when the answer is sensitive, so the
/// SQLSTATE alone has to name the cause. Returns `None` if the error has no valid code.
pub(super) fn to_failure(error: &ErrorResponseBody, uses_tls: bool) -> Option<Failure> {
    let field = |kind: u8| {
        let field = error.fields().find(|field| Ok(field.type_() == kind));
        Some(String::from_utf8_lossy(field.ok()??.value_bytes()).into_owned())
    };
    let is_code =
        |code: &String| code.len() == 5 && code.bytes().all(|it| it.is_ascii_alphanumeric());
    let code = field(b'C').filter(is_code)?;
    let (reason, meaning) = match (code.as_str(), &code[..2]) {
        ("28P01", _) => (
            Reason::Status,
            "the server refused the user name or password",
        ),
        ("28000", _) if !uses_tls => (
            Reason::Status,
            "the server does not let this user in from here, or not without `tls`",
        ),
        ("28000", _) => (
            Reason::Status,
            "the server does not let this user in from here",
        ),
        ("3D000", _) => (Reason::Status, "the database does not exist"),
        ("25006", _) => (
            Reason::Status,
            "the query writes, and a check may only read",
        ),
        ("42501", _) => (Reason::Status, "the user lacks a privilege"),
        ("42601", _) => (Reason::Status, "the query is not one valid statement"),
        ("42P01", _) => (Reason::Status, "a table of the query does not exist"),
        ("42703", _) => (Reason::Status, "a column of the query does not exist"),
        ("42883", _) => (
            Reason::Status,
            "a function or operator of the query does not exist",
        ),
        ("08P01", _) => (
            Reason::Status,
            "the server refused the request, or its number of args",
        ),
        ("53300", _) => (Reason::Unhealthy, "the server has too many connections"),
        ("57014", _) => (Reason::Timeout, "the query was cancelled, or took too long"),
        (_, "22") => (Reason::Status, "the query failed on a value"),
        (_, "53") => (
            Reason::Unhealthy,
            "the server is out of disk space or memory",
        ),
        (_, "57") => (
            Reason::Unhealthy,
            "the server is starting, stopping or recovering",
        ),
        (_, "58" | "XX") => (Reason::Unhealthy, "the server has an internal error"),
        _ => (Reason::Status, "the server reports an error"),
    };
    let failure = Failure::new(reason, format!("{meaning} (SQLSTATE {code})"));
    let words = field(b'M').unwrap_or_default();
    Some(failure.quoting(format!(": {}", excerpt(&words))))
}
