//! `digestAuth`. curl must get into the same server, which shows that its sums are the real ones.

use std::collections::HashMap;
use std::process::Command;

use axum::Router;
use axum::response::{AppendHeaders, IntoResponse, Redirect};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, Method, StatusCode, Uri};
use md5::{Digest, Md5};

use crate::support::binary::{Output, canary, run};
use crate::support::lab::program;
use crate::support::web::{Web, answering};

const LOGIN: &str = "digestAuth: {username: 'pro\"be', password: pass:word}";

fn is_admitted(method: &Method, uri: &Uri, headers: &HeaderMap) -> Option<bool> {
    let header = headers.get(AUTHORIZATION)?.to_str().ok()?;
    let sent = http_auth::parse_challenges(header).ok()?.pop()?.params;
    let sent = HashMap::<_, _>::from_iter(sent.iter().map(|(name, it)| (*name, it.to_unescaped())));
    let hash = |text: String| format!("{:032x}", u128::from_be_bytes(Md5::digest(text).into()));
    let login = hash(format!("{}:the, shop:pass:word", sent["username"]));
    let request = hash(format!("{method}:{uri}"));
    let expected = hash(format!(
        "{login}:n0nce:{}:{}:auth:{request}",
        sent["nc"], sent["cnonce"]
    ));
    Some(sent["response"] == expected && sent["opaque"] == "0paque")
}

fn guarded() -> Web {
    Web::http(Router::new().fallback(
        async |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            let digest =
                r#"Digest realm="the, shop", qop="auth-int, auth", nonce="n0nce", opaque="0paque""#;
            let challenges = AppendHeaders([
                (WWW_AUTHENTICATE, "Basic realm=shop"),
                (WWW_AUTHENTICATE, digest),
            ]);
            match (is_admitted(&method, &uri, &headers), uri.query()) {
                (Some(true), Some(next)) => Redirect::temporary(next).into_response(),
                (Some(true), None) => format!("in with {body}").into_response(),
                _ => (StatusCode::UNAUTHORIZED, challenges).into_response(),
            }
        },
    ))
}

#[test]
fn a_challenge_is_answered_at_the_first_origin_only() {
    let (web, other, basic) = (guarded(), guarded(), Web::http(answering(401, "")));
    let [url, other_url, basic_url] = [&web, &other, &basic].map(|it| it.url("/a"));
    run(&canary(&format!("
- {{name: get, http: {{url: '{url}', {LOGIN}}}}}
- {{name: moved, http: {{url: '{url}?/b', body: order, {LOGIN}, expect: {{bodyContains: in with order}}}}}}
- {{name: away, http: {{url: '{url}?{other_url}', {LOGIN}}}}}
- {{name: wrong, http: {{url: '{url}', digestAuth: {{username: a, password: b}}}}}}
- {{name: wanted, http: {{url: '{url}', digestAuth: {{username: a, password: b}}, expect: {{status: 401}}}}}}
- {{name: basic, http: {{url: '{basic_url}', {LOGIN}}}}}")))
        .assert_passed(&["get", "moved", "wanted"])
        .assert_failed("away", "status", "after a redirect: status 401")
        .assert_failed("wrong", "status", "refused the user name or password")
        .assert_failed("basic", "status", "does not ask for Digest");
    for server in [other, basic] {
        assert!(
            server
                .requests()
                .iter()
                .all(|it| it.header("authorization").is_none())
        );
    }
    let Some(curl) = program("curl") else { return };
    let arguments = [
        "--disable",
        "--fail",
        "--digest",
        "--user",
        "pro\"be:pass:word",
        &url,
    ];
    assert_eq!(
        Output::of(Command::new(curl).args(arguments).env_clear()).code,
        0
    );
}
