//! Each field of an `http` check.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::response::Redirect;
use axum::routing::{any, get, post};
use http::{HeaderMap, StatusCode};

use super::{assert_verdicts, assert_warns, checker, checks, import, judge, run_both};
use crate::support::binary::Folder;
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Web, answering, tls_config};

fn site() -> Web {
    let status = async |Path(code): Path<u16>| StatusCode::from_u16(code).unwrap();
    let hop = async |Path(left): Path<u8>| match left {
        0 => Redirect::temporary("/"),
        _ => Redirect::temporary(&format!("/hops/{}", left - 1)),
    };
    let routes = Router::new()
        .route("/", get(async || "Cost: $(5)"))
        .route("/status/{code}", any(status))
        .route("/hops/{left}", get(hop))
        .route("/echo", get(async |body: String| body))
        .route("/submit", post(async |body: String| body))
        .route(
            "/slow",
            get(|| tokio::time::sleep(Duration::from_millis(300))),
        );
    Web::http(routes)
}

/// Lets in only requests with this header.
fn guarded(name: &'static str, value: &'static str) -> Router {
    Router::new().fallback(async move |headers: HeaderMap| match headers.get(name) {
        Some(sent) if sent == value => StatusCode::OK,
        _ => StatusCode::UNAUTHORIZED,
    })
}

fn at(web: &Web, path: &str, fields: &str) -> String {
    format!("url: '{}', {fields}", web.url(path))
}

#[test]
fn the_status_is_judged_after_every_redirect() {
    let web = site();
    let passing = [
        at(&web, "/status/204", ""),
        format!("endpoint: '{}'", web.url("/")),
        at(&web, "/status/404", "responseCodes: [200, 404]"),
        at(&web, "/hops/0", "responseCodes: [200]"),
        at(&web, "/hops/0", "responseCodes: [307], maxRedirects: 0"),
        at(&web, "/hops/1", "maxRedirects: 3"),
    ];
    let failing = [
        at(&web, "/status/404", "responseCodes: []"),
        format!("endpoint: '{}'", web.url("/status/500")),
        at(&web, "/status/204", "responseCodes: [200]"),
        at(&web, "/hops/0", "responseCodes: [307]"),
        at(&web, "/hops/0", "maxRedirects: 0"),
        at(&web, "/hops/4", "maxRedirects: 3"),
    ];
    judge("http", &passing, &failing).assert_failed("no-3", "status", "status 200, expected 307");
}

#[test]
fn method_body_and_content_are_kept_letter_for_letter() {
    let web = site();
    let passing = [
        at(&web, "/", "responseContent: ': $(5)'"),
        at(&web, "/", "responseContent: ''"),
        at(&web, "/submit", "method: POST"),
        at(
            &web,
            "/echo",
            "body: '$(.a) $$(b) {{.c}}', responseContent: '$(.a) $$(b) {{.c}}'",
        ),
        at(&web, "/echo", "body: 1.10, responseContent: '1.10'"),
    ];
    let failing = [
        at(&web, "/", "responseContent: cost"),
        at(&web, "/submit", "body: text"),
        at(&web, "/", "method: POST"),
    ];
    judge("http", &passing, &failing);
    assert_eq!(web.requests()[3].body, "$(.a) $$(b) {{.c}}");
}

#[test]
fn the_threshold_is_a_slow_limit_and_a_timeout() {
    let web = site();
    let passing = [9_999, 60_000].map(|it| at(&web, "/slow", &format!("thresholdMillis: {it}")));
    let failing = [at(&web, "/slow", "thresholdMillis: 100")];
    judge("http", &passing, &failing).assert_failed("no-0", "slow", "at most 100ms");
    let printed = import(&checks("http", &passing, &[at(&web, "/", "")])).stdout;
    let timeouts = printed.lines().filter_map(|it| it.split_once("timeout: "));
    assert_eq!(Vec::from_iter(timeouts.map(|it| it.1)), ["1m", "2m"]);
}

#[test]
fn credentials_and_headers_come_from_values_secrets_and_config_maps() {
    let basic = Web::http(guarded("authorization", "Basic YW5uOnNlc2FtZQ=="));
    let keyed = Web::http(guarded("x-key", "sesame"));
    let shell = Web::http(guarded("x-key", "$(date) {{ now }}"));
    let from =
        |kind: &str, key: &str| format!("valueFrom: {{{kind}KeyRef: {{name: app, key: {key}}}}}");
    let login = |password: &str| {
        at(
            &basic,
            "/",
            &format!("username: {{value: ann}}, password: {{{password}}}"),
        )
    };
    let header =
        |web: &Web, value: &str| at(web, "/", &format!("headers: [{{name: X-Key, {value}}}]"));
    let passing = [
        login("value: sesame"),
        login(&from("secret", "pass-word")),
        format!("url: 'http://ann:sesame@{}/'", basic.address),
        header(&keyed, "value: sesame"),
        header(&keyed, &from("configMap", "key")),
        header(&shell, "value: '$(date) {{ now }}'"),
    ];
    let failing = [
        login("value: wrong"),
        login(&from("secret", "absent")),
        header(&keyed, "value: wrong"),
        header(&keyed, &from("configMap", "other")),
    ];
    let folder = Folder::with_spec(&checks("http", &passing, &failing));
    folder.write(
        "objects.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {pass-word: sesame}}\n---\n\
         {apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {key: sesame, other: wrong}}",
    );
    assert_verdicts(&folder, &["--objects", "objects.yaml"])
        .assert_failed("no-1", "missing", "absent");
}

#[test]
fn oauth2_takes_its_client_from_username_and_password() {
    let issue = async |headers: HeaderMap, form: String| {
        let is_known = headers
            .get("authorization")
            .is_some_and(|it| it == "Basic YW5uOnNlc2FtZQ==");
        let is_whole = form.contains("scope=read+write") && form.contains("audience=shop");
        let token = if is_known && is_whole { "good" } else { "bad" };
        axum::Json(serde_json::json!({"access_token": token, "token_type": "Bearer"}))
    };
    let issuer = Web::http(Router::new().fallback(issue));
    let api = Web::http(guarded("authorization", "Bearer good"));
    let client = |secret: &str, scope: &str, audience: &str| {
        let url = issuer.url("/token");
        let oauth2 =
            format!("tokenURL: '{url}', scope: [{scope}], params: {{audience: {audience}}}");
        at(
            &api,
            "/",
            &format!(
                "username: {{value: ann}}, password: {{value: {secret}}}, oauth2: {{{oauth2}}}"
            ),
        )
    };
    let failing = [
        client("wrong", "read, write", "shop"),
        client("sesame", "read", "shop"),
        client("sesame", "read, write", "blog"),
    ];
    judge("http", &[client("sesame", "read, write", "shop")], &failing);
}

#[test]
fn certificates_are_verified_only_with_a_tls_config() {
    let (root, stranger) = (Issued::root("Root"), Issued::root("Stranger"));
    let (leaf, client) = (root.issue(&["127.0.0.1"]), root.issue(&["client"]));
    let web = Web::https(answering(200, ""), &leaf);
    let named = Web::https(answering(200, ""), &root.issue(&["shop.test"]));
    let mutual = Web::at(
        "127.0.0.1:0",
        answering(200, ""),
        Some(tls_config(&leaf, Some(&root))),
    );
    let target = web.url("/");
    let plain = Web::http(Router::new().fallback(async move || Redirect::to(&target)));
    let ca = |root: &Issued| format!("ca: {{value: {}}}", root.yaml());
    let trusting = format!("tlsConfig: {{{}}}", ca(&root));
    let identity = format!(
        "cert: {{value: {}}}, key: {{value: {:?}}}",
        client.yaml(),
        client.key
    );
    let passing = [
        at(&web, "/", ""),
        at(&plain, "/", ""),
        at(&web, "/", "tlsConfig: {insecureSkipVerify: true}"),
        at(&web, "/", &trusting),
        at(
            &mutual,
            "/",
            &format!("tlsConfig: {{{}, {identity}}}", ca(&root)),
        ),
        at(
            &named,
            "/",
            &format!("{trusting}, headers: [{{name: Host, value: 'shop.test:443'}}]"),
        ),
    ];
    let failing = [
        at(&web, "/", "tlsConfig: {}"),
        at(&plain, "/", "tlsConfig: {insecureSkipVerify: false}"),
        at(&web, "/", &format!("tlsConfig: {{{}}}", ca(&stranger))),
        at(&mutual, "/", &trusting),
        at(&named, "/", &trusting),
    ];
    judge("http", &passing, &failing).assert_failed("no-0", "certificate", "");
    assert_warns("http:\n- url: https://shop.test/", 7, "not verified");
}

#[test]
fn expiry_is_the_leafs_and_plain_http_has_none() {
    let brief = Issued::root("Root").sign(Draft::authority("Brief").days(3));
    let web = Web::https(
        answering(200, ""),
        &brief.sign(Draft::leaf(&["127.0.0.1"]).days(20)),
    );
    let plain = site();
    let age = |days: u8| format!("test: {{expr: \"sslAge > Duration('{days}d')\"}}");
    let passing = [at(&web, "/", "maxSSLExpiry: 19"), at(&web, "/", &age(19))];
    let failing = [
        at(&web, "/", "maxSSLExpiry: 21"),
        at(&web, "/", &age(21)),
        at(&plain, "/", "maxSSLExpiry: 1"),
        at(&plain, "/", &age(1)),
    ];
    judge("http", &passing, &failing);
}

#[test]
fn retries_of_the_spec_and_of_a_check_are_merged() {
    // Each path fails twice and then passes, for ever.
    let counts: Arc<[AtomicUsize; 4]> = Arc::default();
    let flaky = async move |Path(path): Path<usize>| match counts[path]
        .fetch_add(1, Ordering::SeqCst)
        % 3
    {
        2 => StatusCode::OK,
        _ => StatusCode::BAD_GATEWAY,
    };
    let (web, down) = (
        Web::http(Router::new().route("/{path}", get(flaky))),
        site(),
    );
    let passing = [
        at(&web, "/0", "retries: {maxRetries: 2}"),
        at(&web, "/1", "checkRetries: {maxRetries: 9, timeout: 20ms}"),
    ];
    let failing = [
        "",
        "retries: {disabled: true}",
        "retries: {maxRetries: 9, timeout: 25ms}",
    ];
    let failing = failing.map(|fields| at(&down, "/status/500", fields));
    let spec = checks("http", &passing, &failing) + "  retries: {maxRetries: 1, interval: 10ms}\n";
    let report = assert_verdicts(&Folder::with_spec(&spec), &[]);
    let attempts = ["no-0", "no-1", "no-2"].map(|it| report.result(it)["attempts"].clone());
    assert_eq!(attempts, [2, 1, 4]);
}

#[test]
fn names_become_targets_and_labels_reach_the_results() {
    let web = site();
    let url = web.url("/");
    let spec = format!(
        "owner: shop\nseverity: high\nhttp:
- {{name: 'Front page (EU) $(5)', url: '{url}', labels: {{app.io/tier: '$(web)', type: edge}}}}
- {{name: result, url: '{url}'}}
- {{name: result, url: '{url}'}}
- {{url: '{url}'}}"
    );
    let report = run_both(&Folder::with_spec(&checker(&spec)), &[]);
    report.assert_passed(&["result-http", "result-http-2", "http"]);
    let front = report.result("front-page-eu");
    assert_eq!(front["target"], "Front page (EU) $(5)");
    let labels = serde_json::json!({"app_io_tier": "$(web)", "check_type": "edge", "owner": "shop", "severity": "high"});
    assert_eq!(front["labels"], labels);
    assert_eq!(report.targets("http"), [url]);
}
