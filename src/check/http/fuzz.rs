//! The part of the HTTP fuzzer that needs this module's private items.

use http::HeaderMap;

use super::decode::Decoder;
use super::digest;
use super::request::Request;
use super::spec::Login;
use crate::net::cookies::{self, CookieJar};
use crate::results::Findings;
use crate::spec::Size;

/// Reads an answer's cookies, Digest challenge, codings and charset. Returns whether the body could
/// be decoded.
pub(crate) fn read_answer(headers: &HeaderMap, body: &[u8]) -> bool {
    let mut request = Request::get("https://www.shop.test/cart/items?a=b").unwrap();
    let (jar, found) = (CookieJar::for_a_run(), &mut Findings::default());
    jar.keep(headers, &request.url, found);
    jar.add_to(&mut request.headers, &request.url, found);
    for text in headers.values().filter_map(|value| value.to_str().ok()) {
        cookies::concealed(text);
    }
    let login = Login {
        username: "probe".into(),
        password: "secret".into(),
    };
    digest::authorization(headers, &login, &request).ok();
    let Ok(mut decoder) = Decoder::new(headers, None, Size(1 << 20)) else {
        return false;
    };
    let sink = &mut |_: &str| {};
    body.chunks(7).all(|it| decoder.push(it, sink).is_ok()) && decoder.finish(sink).is_ok()
}

pub(crate) fn is_url(text: &str) -> bool {
    Request::get(text).is_ok()
}
