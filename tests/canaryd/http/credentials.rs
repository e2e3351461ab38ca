//! Logging in: passwords, tokens from an earlier step, and OAuth2.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::routing::{get, post};
use axum::{Json, Router};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::support::binary::{Folder, Output, canary, run};
use crate::support::pki::Issued;
use crate::support::web::{Web, answering};

#[test]
fn a_login_feeds_the_next_step_and_its_token_stays_secret() {
    let sign_in = async |Json(body): Json<Value>| match body["password"] == "correct horse" {
        true => Ok(Json(json!({"token": "t0ken-123"}))),
        false => Err(StatusCode::UNAUTHORIZED),
    };
    let invoices = async |headers: HeaderMap| match headers["authorization"] == "Bearer t0ken-123" {
        true => Ok(Json(json!({"invoices": [7]}))),
        false => Err(StatusCode::FORBIDDEN),
    };
    let routes = Router::new()
        .route("/sign-in", post(sign_in))
        .route("/invoices", get(invoices));
    let root = Issued::root("Root");
    let web = Web::https(routes, &root.issue(&["127.0.0.1"]));
    let folder = Folder::with_spec(&canary(&format!(
        r#"
schedule: "*/10 * * * *"
params:
  - {{name: site, value: "{}"}}
  - {{name: password, valueFrom: {{env: BILLING_PASSWORD}}}}
steps:
  - name: session
    http:
      method: POST
      url: $(params.site)/sign-in
      json: {{user: probe, password: $(params.password)}}
  - name: invoices
    http:
      url: $(params.site)/invoices
      headers: {{Authorization: "Bearer $(session.json.token)"}}
    assert:
      - result.json.invoices | length > 0
  - name: leak
    http:
      method: POST
      url: $(params.site)/sign-in
      json: {{password: $(params.password)}}
      expect: {{bodyContains: welcome}}"#,
        web.url("")
    )));
    folder.write("root.pem", &root.pem);
    let attempt = |password| {
        let mut command =
            folder.command(&["run", "spec.yaml", "-o", "json", "--ca-file", "root.pem"]);
        let output = Output::of(command.env("BILLING_PASSWORD", password));
        let said = format!("{output:?}");
        assert!(
            !said.contains(password) && !said.contains("t0ken"),
            "{said}"
        );
        output.report()
    };
    attempt("correct horse")
        .assert_passed(&["session", "invoices"])
        .assert_failed("leak", "body", r#"the body does not contain "welcome""#);
    attempt("wrong pony").assert_failed("session", "status", "status 401");
}

#[test]
fn credentials_in_a_url_are_sent_as_a_header_and_never_shown() {
    let web = Web::http(answering(401, ""));
    let url = format!("http://u:p%40ss@{}/?key=hunter2", web.address);
    let report = run(&canary(&format!("- {{name: it, http: {{url: '{url}'}}}}")));
    assert_eq!(
        web.requests()[0].header("authorization"),
        Some("Basic dTpwQHNz")
    );
    let said = report.assert_failed("it", "status", "401").0.to_string();
    assert!(
        !said.contains("p%40ss") && !said.contains("hunter2"),
        "{said}"
    );
}

/// Issues `token-1`, `token-2` and so on.
fn issuer(expires_in: Value) -> Web {
    let count = Arc::new(AtomicUsize::new(1));
    Web::http(Router::new().fallback(move || {
        let token = format!("token-{}", count.fetch_add(1, Ordering::Relaxed));
        std::future::ready(Json(
            json!({"access_token": token, "expires_in": expires_in}),
        ))
    }))
}

/// Steps called `a` and `b`, of which the first has `items` checks.
fn with_tokens(issuer: &Web, api: &Web, items: usize) -> String {
    let oauth2 = format!(
        "oauth2: {{tokenUrl: '{}', clientId: app, clientSecret: 's e', scopes: [read, write], \
         params: {{audience: api}}}}",
        issuer.url("/token")
    );
    let url = api.url("");
    canary(&format!(
        "
- {{name: a, forEach: range({items}), http: {{url: '{url}/$(item)', {oauth2}}}}}
- {{name: b, http: {{url: '{url}', {oauth2}}}}}"
    ))
}

fn bearers(api: &Web) -> Vec<String> {
    let requests = api.requests();
    requests
        .iter()
        .map(|seen| seen.header("authorization").unwrap().into())
        .collect()
}

#[test]
fn one_token_serves_every_check_until_it_expires() {
    let (lasting, api) = (issuer(json!("3600")), Web::http(answering(200, "")));
    run(&with_tokens(&lasting, &api, 20)).assert_ok();
    assert_eq!(bearers(&api), ["Bearer token-1"; 21]);
    let asked = &lasting.requests()[0];
    assert_eq!(
        asked.body,
        "audience=api&grant_type=client_credentials&scope=read+write"
    );
    assert_eq!(asked.header("authorization"), Some("Basic YXBwOnMrZQ=="));

    let api = Web::http(answering(200, ""));
    run(&with_tokens(&issuer(json!(0)), &api, 1)).assert_ok();
    assert_eq!(bearers(&api), ["Bearer token-1", "Bearer token-2"]);
}

#[test]
fn a_token_that_is_turned_down_is_not_used_again() {
    let api = Web::http(answering(401, ""));
    run(&with_tokens(&issuer(json!(3600)), &api, 1)).assert_failed("b", "status", "401");
    assert_eq!(bearers(&api), ["Bearer token-1", "Bearer token-2"]);
}

#[test]
fn an_issuers_refusal_is_named_as_such() {
    let refusing = Web::http(answering(401, r#"{"error": "invalid_client"}"#));
    let api = Web::http(answering(200, ""));
    let words = "at the OAuth2 token URL: status 401 (invalid_client)";
    run(&with_tokens(&refusing, &api, 1)).assert_failed("b", "status", words);
    assert!(
        refusing.requests()[1]
            .body
            .contains("client_id=app&client_secret=s+e")
    );
    assert!(api.requests().is_empty());
}

#[test]
fn a_list_in_oauth2_params_repeats_its_field() {
    let web = Web::http(answering(200, r#"{"access_token": "t"}"#));
    let (url, params) = (
        web.url("/"),
        "{resource: [a b, c&d], audience: e, grant_type: f}",
    );
    run(&canary(&format!("- {{name: it, http: {{url: '{url}', oauth2: {{tokenUrl: '{url}', clientId: me, params: {params}}}}}}}"))).assert_ok();
    assert_eq!(
        web.requests()[0].body,
        "audience=e&grant_type=f&resource=a+b&resource=c%26d"
    );
}
