//! `-v`.

use axum::Router;
use axum::response::Redirect;
use axum::routing::{any, get, post};
use http::{HeaderMap, Uri};

use crate::support::binary::{Folder, Output, canary};
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::web::Web;

#[track_caller]
fn assert_in_order(trace: &str, starts: &[&str]) {
    let mut lines = trace.lines();
    for start in starts {
        assert!(
            lines.any(|line| line.starts_with(start)),
            "no {start:?} in its place:\n{trace}"
        );
    }
}

#[test]
fn it_shows_the_name_the_chain_each_hop_the_body_the_values_and_the_times() {
    let Some(names) = Names::start("shop A 127.0.0.1") else {
        return;
    };
    let routes = Router::new()
        .route("/old", get(async || Redirect::temporary("/new?page=2")))
        .fallback(async || {
            (
                [("x-cache", "miss")],
                "{\"queue\": 250, \"note\": \"\\u001b[2J\"}",
            )
        });
    let root = Issued::root("Root");
    let web = Web::https(routes, &root.issue(&["shop.test"]));
    let (port, ca) = (web.port, root.yaml());
    let folder = Folder::with_spec(&canary(&format!(
        "
- name: get
  http: {{url: 'https://shop.test:{port}/old', tls: {{ca: {ca}}}, headers: {{X-Probe: 'yes'}}}}
  assert: [result.status == 200, result.json.queue < 100, result.json.queue > 0]"
    )));
    let output = folder.canaryd(&[
        "run",
        "spec.yaml",
        "-v",
        "-o",
        "json",
        "--resolver",
        &names.address,
    ]);
    output.report().assert_failed("get", "assert", "is 250");
    assert_in_order(
        &output.stderr,
        &[
            &format!("* default/test, step get: https://shop.test:{port}/old"),
            "* resolved shop.test to 127.0.0.1",
            &format!("* connected to 127.0.0.1:{port} from 127.0.0.1:"),
            "*   certificate: CN=shop.test, for shop.test, issued by CN=Root, valid until ",
            "* TLS 1.3 with ",
            "> GET /old",
            "> x-probe: yes",
            "< HTTP/2.0 307 Temporary Redirect",
            "< location: /new?page=2",
            "* connected to ",
            "> GET /new?page=2",
            "< HTTP/2.0 200 OK",
            "< x-cache: miss",
            "< body: {",
            "* assert: result.status == 200 is true: result.status is 200",
            "* assert: result.json.queue < 100 is false: result.json.queue is 250",
            "* assert: result.json.queue > 0 is true",
            "* took ",
            "* failed (assert): ",
        ],
    );
    assert!(!output.stderr.contains('\x1b'));
}

#[test]
fn no_credential_shows_whether_it_is_marked_written_out_or_sent_back() {
    let echo = async |uri: Uri, headers: HeaderMap, body: String| {
        format!("{uri} {:?} {body}", Vec::from_iter(headers.values()))
    };
    let routes = Router::new()
        .route(
            "/token",
            post(async || r#"{"access_token": "SECRET-issued"}"#),
        )
        .route(
            "/back",
            get(async |uri: Uri| Redirect::to(&format!("/echo?{}", uri.query().unwrap()))),
        )
        .route(
            "/keys",
            get(async || {
                (
                    [
                        ("set-cookie", "id=SECRET-set"),
                        ("x-session", "SECRET-header"),
                    ],
                    "{\n\"apiKey\":\n\"SECRET-body\"}",
                )
            }),
        )
        .fallback(any(echo));
    let web = Web::http(routes);
    let (url, address) = (web.url(""), web.address);
    let folder = Folder::with_spec(&canary(&format!(
        r#"
params: [{{name: it, valueFrom: {{env: IT}}}}]
steps:
  - {{name: a, http: {{url: '{url}/a/$(params.it)?q=$(params.it)', query: {{r: $(params.it)}}, headers: {{X-Note: $(params.it)}}, json: [$(params.it)]}}}}
  - {{name: b, http: {{url: '{url}/back', query: {{r: $(params.it)}}}}}}
  - {{name: c, http: {{url: '{url}/c', form: {{note: $(params.it)}}}}, assert: [result.body != params.it]}}
  - {{name: d, http: {{url: 'http://me:SECRET-user@{address}/d', headers: {{X-Api-Key: SECRET-key, Cookie: a=SECRET-cookie}}}}}}
  - {{name: e, http: {{url: '{url}/e', query: {{token: SECRET-query}}, json: {{password: SECRET-json}}, basicAuth: {{username: me, password: SECRET-basic}}}}}}
  - {{name: f, sensitive: false, http: {{url: '{url}/f', oauth2: {{tokenUrl: '{url}/token', clientId: me, clientSecret: SECRET-client}}}}}}
  - {{name: g, http: {{url: '{url}/keys'}}, assert: [result.json.apiKey, result.json, result.headers]}}
  - {{name: h, http: {{url: '{url}/h', body: 'user=me&password=SECRET-text'}}}}
  - {{name: i, tcp: {{address: '{address}', send: "AUTH SECRET-tcp\r\n"}}}}
  - {{name: j, expectFailure: [protocol], grpc: {{address: '{address}', metadata: {{authorization: Bearer SECRET-grpc, note: $(params.it)}}}}}}"#
    )));
    let output = Output::of(
        folder
            .command(&["run", "spec.yaml", "-v"])
            .env("IT", "SECRET é+/ marked"),
    );
    assert_eq!(output.code, 0, "{}", output.stdout);
    // The second is how a basic login begins in base64.
    for secret in ["SECRET", "bWU6U0VDUkVU"] {
        assert!(!output.stderr.contains(secret), "{}", output.stderr);
    }
    assert_in_order(
        &output.stderr,
        &[
            "> POST /a/***?q=*** and its query",
            "> x-note: ***",
            "< body: ***",
            "* the answer is hidden",
            "> cookie: a=***",
            "> {\"password\":\"***\"}",
            "< set-cookie: id=***",
            "> 17 bytes: AUTH…",
        ],
    );
}

#[test]
fn a_secret_host_is_not_given_away_by_its_address_or_its_certificate() {
    let Some(names) = Names::start("hidden A 127.0.0.77") else {
        return;
    };
    let root = Issued::root("Root");
    let tls = crate::support::web::tls_config(&root.issue(&["hidden.test"]), None);
    let web = Web::at("127.0.0.77:0", Router::new(), Some(tls));
    let folder = Folder::with_spec(&canary(&format!(
        "
params: [{{name: host, valueFrom: {{env: HOST}}}}]
steps: [{{name: it, http: {{url: 'https://$(params.host):{}/', tls: {{ca: {}}}}}}}]",
        web.port,
        root.yaml()
    )));
    let output = Output::of(
        folder
            .command(&["run", "spec.yaml", "-v", "--resolver", &names.address])
            .env("HOST", "hidden.test"),
    );
    assert_in_order(
        &output.stderr,
        &["* resolved ***", "* connected to ***", "< HTTP/2.0 404"],
    );
    assert!(
        !output.stderr.contains("hidden.test") && !output.stderr.contains("127.0.0.77"),
        "{}",
        output.stderr
    );
}
