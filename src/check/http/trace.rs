//! Requests and answers as the trace shows them, with no credential.

use http::Response;
use http::header::{self, HeaderMap, HeaderName};
use url::Position;

use super::decode::Decoder;
use super::request::{Request, is_secret};
use crate::action::target::host_and_path;
use crate::credentials;
use crate::net::cookies;
use crate::results::{Findings, Secrecy};
use crate::spec::Size;
use crate::value::{HIDDEN, Value};

/// How much of a body is shown.
pub(super) const BODY_START: usize = 1 << 10;

/// These headers describe an answer and reveal none of its content.
const PUBLIC_HEADERS: [HeaderName; 9] = [
    header::CONNECTION,
    header::CONTENT_ENCODING,
    header::CONTENT_LENGTH,
    header::CONTENT_TYPE,
    header::DATE,
    header::RETRY_AFTER,
    header::SERVER,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
];

/// `rendered` is the action, which tells what of the request is secret.
pub(in crate::check) fn request(
    request: &Request,
    rendered: &Value,
    is_redirected: bool,
    found: &mut Findings,
) {
    if !found.trace.is_on() {
        return;
    }
    let (url, method) = (&request.url, format!("{} ", request.method));
    let shown = rendered.redacted();
    let target = match is_secret(rendered, "url") || is_secret(rendered, "query") {
        // A secret in a URL is encoded, so it could not be found and hidden there.
        true if is_redirected => HIDDEN.to_owned(),
        true => {
            let (_, path) = host_and_path(shown["url"].as_str().unwrap_or(HIDDEN));
            let more = if rendered["query"].is_null() {
                ""
            } else {
                " and its query"
            };
            format!("{}{more}", if path.is_empty() { "/" } else { path })
        }
        false => url[Position::BeforePath..Position::AfterQuery].to_owned(),
    };
    // A redirect's URL is a part of an answer.
    let secrecy = if is_redirected {
        Secrecy::Answer
    } else {
        Secrecy::Public
    };
    found
        .trace
        .push('>', &method, secrecy, || credentials::mask(&target));
    if !request.headers.contains_key(header::HOST) {
        let host = || url[Position::BeforeHost..Position::AfterPort].to_owned();
        found.trace.push('>', "host: ", Secrecy::Peer, host);
    }
    request_headers(&request.headers, &rendered.exposed()["headers"], found);
    if !request.body.is_empty() {
        let body = ["json", "form", "body"].iter().find_map(|it| shown.get(it));
        let text = body.map(|body| credentials::conceal(body).to_string());
        (found.trace).sent(|| start_of(text.as_deref().unwrap_or(HIDDEN)));
    }
}

/// `written` are the spec's headers, with their secrets still marked.
pub(in crate::check) fn request_headers(
    headers: &HeaderMap,
    written: &Value,
    found: &mut Findings,
) {
    for (name, value) in headers {
        let value = String::from_utf8_lossy(value.as_bytes());
        let mut names = written.exposed().entries().map(|(written, _)| written);
        let is_marked =
            names.any(|it| it.eq_ignore_ascii_case(name.as_str()) && is_secret(written, it));
        let shown = if name == header::COOKIE {
            let pairs = Vec::from_iter(value.split(';').map(cookies::name_and_value));
            pairs.iter().for_each(|(_, value)| found.hide(value));
            Vec::from_iter(pairs.iter().map(|(name, _)| format!("{name}={HIDDEN}"))).join("; ")
        } else if is_marked || credentials::is_name(name.as_str()) {
            // What follows a scheme such as Bearer may come back in the answer.
            found.hide(value.rsplit(' ').next().unwrap_or_default());
            HIDDEN.to_owned()
        } else {
            credentials::mask(&value)
        };
        found.trace.sent(|| format!("{name}: {shown}"));
    }
}

pub(in crate::check) fn response<B>(response: &Response<B>, found: &mut Findings) {
    if !found.trace.is_on() {
        return;
    }
    (found.trace).received(|| format!("{:?} {}", response.version(), response.status()));
    for (name, value) in response.headers() {
        let value = String::from_utf8_lossy(value.as_bytes());
        let (secrecy, shown) = if name == header::SET_COOKIE {
            found.hide(cookies::name_and_value(&value).1);
            (Secrecy::Public, cookies::concealed(&value))
        } else if PUBLIC_HEADERS.contains(name) {
            (Secrecy::Public, value.into_owned())
        } else if name != header::WWW_AUTHENTICATE && credentials::is_name(name.as_str()) {
            found.hide(&value);
            (Secrecy::Public, HIDDEN.to_owned())
        } else {
            (Secrecy::Answer, credentials::mask(&value))
        };
        found
            .trace
            .push('<', &format!("{name}: "), secrecy, || shown);
    }
}

/// `start` is the body's first bytes as they were sent, which may be compressed.
pub(super) fn body(start: &[u8], headers: &HeaderMap, charset: Option<&str>, found: &mut Findings) {
    let mut text = String::new();
    if let Ok(mut decoder) = Decoder::new(headers, charset, Size(64 << 10)) {
        let sink = &mut |piece: &str| text.push_str(piece);
        if start
            .chunks(decoder.piece_size())
            .all(|piece| decoder.push(piece, sink).is_ok())
        {
            decoder.finish(sink).ok();
        }
    }
    // In JSON a name and its value may be on different lines.
    let json = serde_json::from_str(&text).map(|json| credentials::conceal(&json).to_string());
    let text = json.unwrap_or_else(|_| credentials::mask(&text));
    if !text.is_empty() {
        found.trace.answer("body: ", || start_of(&text));
    }
}

fn start_of(text: &str) -> String {
    crate::results::text::cut(text, BODY_START, "…")
}
