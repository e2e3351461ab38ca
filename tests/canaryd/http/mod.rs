//! The `http` check: what it sends, and how it judges a status and headers.

mod bodies;
mod credentials;
mod digest;
pub mod proxies;
mod redirects;
mod routes;
mod transfer;

use axum::Router;
use http::Version;

use crate::support::binary::{Folder, canary, run};
use crate::support::pki::Issued;
use crate::support::web::{Raw, Web, answering, tls_config};

#[test]
fn a_status_is_held_to_codes_and_classes() {
    let web = Web::http(answering(503, ""));
    let address = web.address;
    let report = run(&canary(&format!(
        "
- {{name: default, http: {{url: '{address}'}}}}
- {{name: code, http: {{url: '{address}', expect: {{status: 503}}}}}}
- {{name: class, http: {{url: '{address}', expect: {{status: [200, 5XX]}}}}}}
- {{name: templated, http: {{url: '{address}', expect: {{status: $(500 + 3)}}}}}}
- {{name: neither, http: {{url: '{address}', expect: {{status: [2xx, 401]}}}}}}"
    )));
    report
        .assert_failed("default", "status", "status 503, expected 2xx")
        .assert_failed("neither", "status", "status 503, expected 2xx or 401")
        .assert_passed(&["code", "class", "templated"]);
    let details = &report.result("code")["details"];
    assert_eq!(details["status"], 503);
    assert_eq!(details["address"], address.to_string());
}

#[test]
fn a_request_carries_what_the_spec_says() {
    let web = Web::http(answering(200, ""));
    let url = web.url("/in?first=1");
    run(&canary(&format!(
        "
- name: query
  http: {{url: '{url}#part', query: {{q: a&b c, n: 2}}, headers: {{X-Count: 3, user-agent: mine}}}}
- {{name: json, http: {{url: '{url}', json: {{list: [1, true]}}}}}}
- {{name: form, http: {{url: '{url}', method: put, form: {{who: Zoë & co}}}}}}
- {{name: text, http: {{url: '{url}', body: plain}}}}
- {{name: empty, http: {{url: '{url}', method: POST}}}}"
    )))
    .assert_ok();
    let [query, json, form, text, empty] = &web.requests()[..] else {
        panic!("{:#?}", web.requests());
    };
    assert_eq!(query.uri, "/in?first=1&n=2&q=a%26b+c");
    assert_eq!(query.header("x-count"), Some("3"));
    assert_eq!(query.header("user-agent"), Some("mine"));
    assert_eq!(
        (&*json.method, &*json.body),
        ("POST", r#"{"list":[1,true]}"#)
    );
    assert_eq!(json.header("content-type"), Some("application/json"));
    assert_eq!((&*form.method, &*form.body), ("PUT", "who=Zo%C3%AB+%26+co"));
    assert_eq!((&*text.body, text.header("content-type")), ("plain", None));
    assert_eq!(empty.header("content-length"), Some("0"));
}

#[test]
fn a_header_must_equal_the_text_or_have_it_as_a_part() {
    let headers = [
        ("content-type", "text/html; charset=utf-8"),
        ("x-replicas", "10"),
    ];
    let web = Web::http(Router::new().fallback(move || async move { headers }));
    let url = web.url("/");
    run(&canary(&format!(
        "
- name: parts
  http: {{url: '{url}', expect: {{headers: {{Content-Type: text/html, X-Replicas: ''}}}}}}
  assert: ['result.headers[\"x-replicas\"] == \"10\"']
- {{name: prefix, http: {{url: '{url}', expect: {{headers: {{X-Replicas: 1}}}}}}}}
- {{name: absent, http: {{url: '{url}', expect: {{headers: {{ETag: ''}}}}}}}}"
    )))
    .assert_passed(&["parts"])
    .assert_failed("prefix", "header", r#"X-Replicas is not "1", found "10""#)
    .assert_failed("absent", "header", "the header ETag is missing");
}

#[test]
fn the_version_is_negotiated_or_insisted_on() {
    let certificate = Issued::root("Root").issue(&["127.0.0.1"]);
    let both = Web::https(answering(200, "ok"), &certificate);
    let plain = Web::http(answering(200, "ok"));
    let mut without_alpn = tls_config(&certificate, None);
    without_alpn.alpn_protocols.clear();
    let old = Web::at("127.0.0.1:0", answering(200, "ok"), Some(without_alpn));
    let step = |name: &str, web: &Web, version: &str| {
        let options = "tls: {insecure: true}, expect: {bodyContains: ok}";
        let url = web.url("/");
        format!("- {{name: {name}, http: {{url: '{url}', version: {version}, {options}}}}}\n")
    };
    let steps = [
        step("auto", &both, "auto"),
        step("one", &both, "1.1"),
        step("cleartext", &plain, "2"),
        step("fallback", &old, "auto"),
        step("insisted", &old, "2"),
    ];
    run(&canary(&steps.concat()))
        .assert_passed(&["auto", "one", "cleartext", "fallback"])
        .assert_failed("insisted", "protocol", "does not offer HTTP/2");
    let versions = |web: &Web| -> Vec<_> { web.requests().iter().map(|it| it.version).collect() };
    assert_eq!(versions(&both), [Version::HTTP_2, Version::HTTP_11]);
    assert_eq!(versions(&plain), [Version::HTTP_2]);
}

#[test]
fn a_server_that_does_not_answer_in_http_is_told_apart() {
    let (other, mute) = (Raw::replying("SSH-2.0-OpenSSH\r\n"), Raw::replying(""));
    let silent = Raw::start(|stream| async move {
        let _open = stream;
        std::future::pending::<()>().await;
    });
    let (other, mute, silent) = (&other.address, &mute.address, &silent.address);
    run(&canary(&format!(
        "
- {{name: other, http: {{url: '{other}'}}}}
- {{name: mute, http: {{url: '{mute}'}}}}
- {{name: silent, timeout: 1s, http: {{url: '{silent}'}}}}"
    )))
    .assert_failed("other", "protocol", "the answer is not HTTP")
    .assert_failed("mute", "protocol", "closed the connection")
    .assert_failed("silent", "timeout", "timed out after 1s");
}

#[test]
fn a_line_break_from_a_template_fails_that_item_and_sends_nothing() {
    let web = Web::http(answering(200, ""));
    let url = web.url("/");
    run(&canary(&format!(
        r#"
- name: it
  forEach: ["a\r\nX-Admin: yes"]
  http: {{url: '{url}', headers: {{X-Name: $(item)}}}}"#
    )))
    .assert_failed("it", "template", "line break");
    assert!(web.requests().is_empty());
}

#[test]
fn literal_mistakes_are_all_found_at_load() {
    let spec = canary(
        "
- {name: a, http: {url: 'ftp://shop.test', method: 'GET IT', body: x, json: {}}}
- {name: b, http: {url: shop.test, address: 'shop.test:0', proxy: 'socks4://gate.test'}}
- {name: c, http: {url: shop.test, headers: {a b: c}, expect: {status: [2x]}}}
- {name: d, http: {url: shop.test, tls: {ca: ca.pem, key: $(canary.name)}, expect: {status: []}}}
- {name: e, tcp: {address: shop.test, sendBase64: '*'}}
- {name: f, tls: {address: 'https://shop.test'}}
- {name: g, certificate: {of: tls.crt}}
- {name: h, dns: {name: a..b, server: 'https://ns.test'}}",
    );
    let output = Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
    assert_eq!(output.code, 2);
    let said = output.stdout + &output.stderr;
    for words in [
        "spec.yaml:5:27: the URL must begin with http:// or https://",
        "the method must be one word",
        r#"give either "body" or "json", not both"#,
        "the port must be from 1 to 65535",
        "an http://, https:// or socks5:// URL",
        r#""a b" cannot be a header's name"#,
        r#""2x" is neither a status code nor a class"#,
        "cannot use `ca`: it holds no PEM certificate",
        r#""key" needs "cert""#,
        "no status can match an empty list",
        "the address has no port",
        "sendBase64 is not base64",
        "an address is host:port",
        "the certificate cannot be read",
        "the name is not a DNS name",
        "the server must be [tcp:// or tls://]HOST[:port]",
    ] {
        assert!(said.contains(words), "no {words:?} in:\n{said}");
    }
}

#[test]
fn the_version_is_a_result_field_and_charset_overrules_the_server() {
    let secure = Web::https(answering(200, ""), &Issued::root("Root"));
    let old = Raw::replying(
        &b"HTTP/1.0 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\n\r\ngr\xfc\xdf"[..],
    );
    let (secure, old) = (
        format!("url: '{}', tls: {{insecure: true}}", secure.url("/")),
        old.address,
    );
    run(&canary(&format!(r#"
- {{name: two, http: {{{secure}}}, assert: ['result.httpVersion == "2"']}}
- {{name: one, http: {{{secure}, version: 1.1}}, assert: ['result.httpVersion == "1.1"']}}
- {{name: old, http: {{url: '{old}', charset: Latin1, expect: {{bodyContains: grüß}}}}, assert: ['result.httpVersion == "1.0"']}}
- {{name: garbled, http: {{url: '{old}', expect: {{bodyContains: grüß}}}}}}
- {{name: unknown, http: {{url: '{old}', charset: '$("klingon")'}}}}"#)))
        .assert_passed(&["two", "one", "old"])
        .assert_failed("garbled", "body", "not valid UTF-8")
        .assert_failed("unknown", "template", "not a charset");
}
