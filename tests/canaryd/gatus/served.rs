//! A whole configuration under `serve`: its alerts, its pushed results and its page.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::Router;
use http::StatusCode;

use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::lab::free_port;
use crate::support::services::{Kind, SECRET, Service};
use crate::support::web::{Web, answering};
use crate::support::{eventually, runtime};

const CONFIG: &str = r#"
usual: &usual
  interval: 1s
  conditions: ["[STATUS] == 200"]
ui: {header: Example Shop}
alerting:
  telegram:
    token: ${TELEGRAM_TOKEN}
    id: "-1001234567890"
    api-url: ${TELEGRAM_URL}
    default-alert: {failure-threshold: 2, success-threshold: 1, send-on-resolved: true}
  custom:
    url: ${HOOK_URL}
    method: POST
    headers: {Content-Type: application/json}
    body: '{"text": "[ALERT_TRIGGERED_OR_RESOLVED] [ENDPOINT_GROUP]/[ENDPOINT_NAME]: [RESULT_ERRORS]"}'
endpoints:
  - {<<: *usual, name: Front page, group: Storefront, url: "http://${SITE}/", alerts: [{type: telegram}]}
  - {<<: *usual, name: Unwatched, group: Storefront, url: "http://127.0.0.1:${CLOSED}/"}
external-endpoints:
  - {name: Nightly (DB), group: Jobs, token: "${PUSH_TOKEN}", alerts: [{type: custom}]}
"#;

fn send(request: impl FnOnce(reqwest::Client) -> reqwest::RequestBuilder) -> (u16, String) {
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    runtime().block_on(async {
        let response = request(client).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    })
}

#[test]
fn it_alerts_takes_pushed_results_and_shows_its_page() {
    let status = Arc::new(AtomicU16::new(200));
    let shared = status.clone();
    let site = Web::http(
        Router::new()
            .fallback(async move || StatusCode::from_u16(shared.load(Ordering::Relaxed)).unwrap()),
    );
    let (telegram, hook) = (
        Service::start(Kind::Telegram),
        Web::http(answering(200, "")),
    );
    let (folder, public) = (
        Folder::with_spec(CONFIG),
        format!("127.0.0.1:{}", free_port()),
    );
    let mut command = folder.command(&["serve", "spec.yaml", "--public-listen", &public]);
    command.envs([
        ("TELEGRAM_TOKEN", format!("123456:{SECRET}")),
        ("TELEGRAM_URL", telegram.web.url("")),
        ("HOOK_URL", hook.url("/")),
        ("SITE", site.address.to_string()),
        ("CLOSED", free_port().to_string()),
        ("PUSH_TOKEN", "of-the-job".into()),
    ]);
    let daemon = Daemon::start(command);
    let labels = r#"group="Storefront",key="storefront_front-page",name="Front page""#;
    daemon.await_metrics("a pass", |it| {
        it.value("canaryd_check_success", labels) == Some(1.0)
    });

    status.store(503, Ordering::Relaxed);
    let down = &telegram.await_accepted(1)[0].text;
    assert!(
        down.contains("Down")
            && down.contains("status 503, expected 200")
            && down.contains("storefront.front-page"),
        "{down}"
    );
    status.store(200, Ordering::Relaxed);
    let messages = telegram.await_accepted(2);
    assert!(
        messages.len() == 2 && messages[1].text.contains("Recovered"),
        "{messages:#?}"
    );

    let push = |query: &str, token: &str| {
        let url = format!("http://{public}/api/v1/endpoints/jobs_nightly-(db)/external?{query}");
        send(|client| client.post(url).bearer_auth(token)).0
    };
    assert_eq!(
        [
            push("success=true", "wrong"),
            push("success=maybe", "of-the-job")
        ],
        [401, 400]
    );
    assert_eq!(
        push(
            "success=false&duration=3s&error=disk+%22full%22",
            "of-the-job"
        ),
        200
    );
    let sent = eventually("the custom alert", || {
        hook.requests().pop().ok_or_else(|| daemon.log())
    });
    let sent: serde_json::Value = serde_json::from_str(&sent.body).unwrap();
    let text = sent["text"].as_str().unwrap();
    assert!(
        text.starts_with("TRIGGERED Jobs/Nightly (DB): ") && text.ends_with("disk \"full\""),
        "{text}"
    );

    let (_, page) = send(|client| client.get(format!("http://{public}/")));
    for shown in ["Example Shop", "Storefront", "Front page", "Nightly (DB)"] {
        assert!(page.contains(shown), "{shown} in {page}");
    }
    assert!(!page.contains("127.0.0.1") && !daemon.log().contains(SECRET));
}
