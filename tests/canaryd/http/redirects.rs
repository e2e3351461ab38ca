//! Redirects, and what goes along with them.

use axum::Router;
use axum::extract::Path;
use axum::routing::any;
use http::StatusCode;

use crate::support::binary::{Folder, Output, canary, run};
use crate::support::names::Names;
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Web, answering};

/// `/CODE` redirects to `location` with that code and sets a cookie. `/end` answers 200.
fn redirecting(location: &str) -> Router {
    let headers = [
        ("location", location.to_owned()),
        ("set-cookie", "visit=1".into()),
    ];
    let redirect = move |Path(code): Path<u16>| {
        std::future::ready((StatusCode::from_u16(code).unwrap(), headers.clone()))
    };
    answering(404, "")
        .route("/{code}", any(redirect))
        .route("/end", any(async || "end"))
}

#[test]
fn a_redirect_is_followed_unless_it_is_what_was_expected() {
    let web = Web::http(redirecting("/end"));
    let url = web.url("/302");
    let report = run(&canary(&format!(
        "
- {{name: followed, http: {{url: '{url}'}}, assert: ['result.url is endingwith(\"/end\")']}}
- {{name: expected, http: {{url: '{url}', expect: {{status: 3xx}}}}}}
- {{name: insisted, http: {{url: '{url}', maxRedirects: 1, expect: {{status: [200, 302]}}}}}}
- {{name: never, http: {{url: '{url}', maxRedirects: 0}}}}"
    )));
    report
        .assert_passed(&["followed", "expected", "insisted"])
        .assert_failed("never", "status", "status 302, expected 2xx");
    assert_eq!(report.result("expected")["details"]["status"], 302);
    assert_eq!(report.result("insisted")["details"]["status"], 200);
}

#[test]
fn a_loop_ends_at_the_limit_and_its_query_is_not_shown() {
    let web = Web::http(redirecting("/302?ticket=hunter2"));
    let report = run(&canary(&format!(
        "- {{name: it, http: {{url: '{}'}}}}",
        web.url("/302")
    )));
    report.assert_failed("it", "limit", "more redirects than the limit of 10");
    assert_eq!(web.requests().len(), 11);
    assert!(!report.0.to_string().contains("hunter2"));
}

#[test]
fn a_post_becomes_a_get_or_is_repeated_as_the_code_says() {
    for (code, method, body) in [(302, "GET", ""), (303, "GET", ""), (307, "POST", "a=1")] {
        let web = Web::http(redirecting("/end"));
        let url = web.url(&format!("/{code}"));
        run(&canary(&format!(
            "- {{name: it, http: {{url: '{url}', form: {{a: 1}}}}}}"
        )))
        .assert_ok();
        let second = &web.requests()[1];
        assert_eq!((&*second.method, &*second.body), (method, body));
        assert_eq!(second.header("content-type").is_some(), code == 307);
    }
}

#[test]
fn cookies_last_through_a_steps_own_redirects() {
    let web = Web::http(redirecting("/end"));
    let (start, end) = (web.url("/302"), web.url("/end"));
    run(&canary(&format!(
        "
- {{name: first, http: {{url: '{start}', headers: {{Cookie: 'theme=dark; visit=0'}}}}}}
- {{name: second, http: {{url: '{end}'}}}}"
    )))
    .assert_ok();
    let requests = web.requests();
    assert_eq!(requests[1].header("cookie"), Some("theme=dark; visit=1"));
    assert_eq!(requests[2].header("cookie"), None);
}

#[test]
fn credentials_and_secrets_stay_with_their_origin() {
    let other = Web::at("127.0.0.2:0", answering(200, ""), None);
    let (staying, leaving) = (redirecting("/end"), redirecting(&other.url("/")));
    let (staying, leaving) = (Web::http(staying), Web::http(leaving));
    let sent = "basicAuth: {username: u, password: p}, headers: {X-Key: $(params.key), X-Plain: a}";
    let spec = canary(&format!(
        "
params: [{{name: key, valueFrom: {{env: KEY}}}}]
steps:
- {{name: staying, http: {{url: '{}', {sent}}}}}
- {{name: leaving, http: {{url: '{}', {sent}}}}}
- {{name: body, http: {{url: '{}', json: {{key: $(params.key)}}}}}}",
        staying.url("/302"),
        leaving.url("/302"),
        leaving.url("/307"),
    ));
    let folder = Folder::with_spec(&spec);
    let mut command = folder.command(&["run", "spec.yaml", "-o", "json"]);
    Output::of(command.env("KEY", "hunter2"))
        .report()
        .assert_passed(&["staying", "leaving"])
        .assert_failed("body", "forbidden", "the body holds a secret");
    let names = ["authorization", "x-key", "cookie", "x-plain"];
    let (same, foreign) = (&staying.requests()[1], other.requests());
    let expected = ["Basic dTpw", "hunter2", "visit=1", "a"].map(Some);
    assert_eq!(names.map(|name| same.header(name)), expected);
    assert_eq!(foreign.len(), 1);
    assert_eq!(
        names.map(|name| foreign[0].header(name)),
        [None, None, None, Some("a")]
    );
}

#[test]
fn on_another_host_names_follow_and_every_hops_certificate_is_judged() {
    let Some(names) = Names::start("next A 127.0.0.1") else {
        return;
    };
    let root = Issued::root("Root");
    let short_lived = root.sign(Draft::leaf(&["edge.test"]).days(3));
    let next = Web::https(answering(200, ""), &root.issue(&["next.test"]));
    let location = format!("https://next.test:{}/", next.port);
    let first = Web::https(redirecting(&location), &short_lived);
    let options = format!(
        "url: 'https://first.test/302', address: '{}', version: 1.1, headers: {{Host: vhost.test}}, \
         tls: {{ca: {}, serverName: edge.test}}",
        first.address,
        root.yaml()
    );
    let spec = canary(&format!(
        "
- {{name: plain, http: {{{options}}}}}
- {{name: lasting, http: {{{options}, expect: {{validFor: 14d}}}}}}"
    ));
    let report = names.run(&spec);
    report
        .assert_passed(&["plain"])
        .assert_failed("lasting", "certificate", "expires in 2d23h");
    let shown = &report.result("plain")["details"]["certificate"];
    assert_eq!(shown["notAfter"], short_lived.not_after);
    let seen = &next.requests()[0];
    assert_eq!(seen.server_name.as_deref(), Some("next.test"));
    assert_eq!(
        seen.header("host").unwrap(),
        format!("next.test:{}", next.port)
    );

    first.present(&root.issue(&["edge.test"]));
    next.present(&root.sign(Draft::leaf(&["next.test"]).days(3)));
    names
        .run(&spec)
        .assert_failed("lasting", "certificate", &format!("(at {location})"));
}

#[test]
fn an_address_still_applies_on_the_same_host() {
    let secure = Web::https(
        answering(200, ""),
        &Issued::root("Root").issue(&["shop.test"]),
    );
    let plain = Web::http(redirecting(&format!("https://shop.test:{}/", secure.port)));
    run(&canary(&format!(
        "- {{name: it, http: {{url: shop.test/301, address: '{}', tls: {{insecure: true}}}}}}",
        plain.address
    )))
    .assert_ok();
    assert_eq!(secure.requests().len(), 1);
}
