//! The author of an annotation gains nothing from the trusted Canary that reads it.

use axum::Router;
use axum::response::Redirect;
use serde_json::Value;

use super::{ingress, rules};
use crate::support::binary::{assert_failed, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::names::Names;
use crate::support::operator::Release;
use crate::support::web::{Web, answering};

const RECORDS: &str = "*.inner A 127.0.9.1\n*.open A 127.0.0.1";

fn route(namespace: &str, name: &str, host: &str, annotations: &str) -> String {
    ingress(
        &format!("{name}, namespace: {namespace}, annotations: {{{annotations}}}"),
        &format!("spec: {{{}}}", rules(host, "/", "Prefix", name)),
    )
}

fn port(web: &Web) -> String {
    format!("canaryd.dev/port: '{}'", web.port)
}

fn operator(release: &Release, names: &Names) -> Daemon {
    release.operator(&[
        "--deny-network",
        "127.0.9.0/24",
        "--resolver",
        &names.address,
        "--object-events",
    ])
}

/// Checks the Ingresses of the release's two namespaces with this action.
fn check_all(release: &Release, params: &str, http: &str) {
    let selector = format!(
        "kubernetes.io/metadata.name in ({}, {})",
        release.name, release.tenant
    );
    let spec = format!(
        "schedule: '@every 1s'
params: [{params}]
steps:
- {{name: found, kubernetesResource: {{kind: Ingress, namespaceSelector: '{selector}'}}}}
- {{name: answers, forEach: $(found.endpoints), target: $(item.object.name), ownerSettings: true, http: {{{http}}}}}"
    );
    release.apply_canary(&release.name, "routes", &spec);
}

fn await_results<const N: usize>(operator: &Daemon) -> [Value; N] {
    let report = operator.await_report("every result", |it| it.results("answers").len() == N);
    std::array::from_fn(|index| report.results("answers")[index].clone())
}

#[test]
fn an_owner_cannot_reach_a_denied_address() {
    let (Some(release), Some(names)) = (Release::shared("keep", &[]), Names::start(RECORDS)) else {
        return;
    };
    let inner = Web::at("127.0.9.1:0", answering(200, "inner"), None);
    let url = inner.url("/redirected");
    let bouncing = Web::http(Router::new().fallback(async move || Redirect::temporary(&url)));
    let (tenant, named) = (
        &release.tenant,
        format!("{}, canaryd.dev/host: c.inner.test", port(&inner)),
    );
    release.cluster.apply(
        &[
            route("keep", "a-trusted", "a.inner.test", &port(&inner)),
            route(tenant, "b-direct", "b.inner.test", &port(&inner)),
            route(tenant, "c-wildcard", "*.inner.test", &named),
            route(tenant, "d-redirect", "d.open.test", &port(&bouncing)),
        ]
        .concat(),
    );
    let operator = operator(&release, &names);
    check_all(&release, "", "url: $(item.url)");
    let [trusted, others @ ..] = await_results::<4>(&operator);
    assert_eq!(trusted["ok"], true, "{trusted:#}");
    for result in &others {
        assert_failed(result, "forbidden", "denied range 127.0.9.0/24");
    }
    let trusted_host = format!("a.inner.test:{}", inner.port);
    assert!(
        inner
            .requests()
            .iter()
            .all(|seen| seen.header("host") == Some(&trusted_host))
    );
}

#[test]
fn an_owner_cannot_obtain_a_secret() {
    let values = ["rbac.readSecrets=true"];
    let (Some(release), Some(names)) = (Release::shared("vault", &values), Names::start(RECORDS))
    else {
        return;
    };
    let web = Web::http(answering(200, ""));
    let steering = [
        "canaryd.dev/scheme: http",
        "canaryd.dev/port: '81'",
        "canaryd.dev/host: x.open.test",
        r#"canaryd.dev/headers: '{"X-Echo": "authorization"}'"#,
        "canaryd.dev/body-contains: Bearer",
        "canaryd.dev/max-redirects: '5'",
    ];
    let mut objects = route(
        &release.tenant,
        "a-plain",
        "plain.open.test",
        "canaryd.dev/status: '200'",
    );
    for (number, annotation) in steering.into_iter().enumerate() {
        let host = if annotation.contains("/host") {
            "*"
        } else {
            &format!("n{number}")
        };
        objects += &route(
            &release.tenant,
            &format!("b-{number}"),
            &format!("{host}.open.test"),
            annotation,
        );
    }
    objects += "---\n{apiVersion: v1, kind: Secret, metadata: {name: api, namespace: vault}, stringData: {token: private-word}}";
    release.cluster.apply(&objects);
    let operator = operator(&release, &names);
    check_all(
        &release,
        "{name: token, valueFrom: {secretKeyRef: {name: api, key: token}}}",
        &format!(
            "url: $(item.url), address: '{}', headers: {{authorization: Bearer $(params.token)}}",
            web.address
        ),
    );
    let [plain, others @ ..] = await_results::<7>(&operator);
    assert_eq!(plain["ok"], true, "{plain:#}");
    for result in &others {
        assert_failed(result, "forbidden", "the step holds a sensitive value");
    }
    assert!(
        web.requests()
            .iter()
            .all(|seen| seen.header("host") == Some("plain.open.test"))
    );
}

#[test]
fn an_owner_learns_of_an_incident_and_nothing_of_the_answer() {
    let values = ["objectEvents=true"];
    let (Some(release), Some(names)) = (Release::shared("herald", &values), Names::start(RECORDS))
    else {
        return;
    };
    let (web, tenant) = (Web::http(answering(200, "private-word")), &release.tenant);
    let apply = |wanted: &str| {
        let annotations = format!("{}, canaryd.dev/body-contains: {wanted}", port(&web));
        release
            .cluster
            .apply(&route(tenant, "app", "app.open.test", &annotations));
    };
    apply("absent");
    let operator = operator(&release, &names);
    check_all(&release, "", "url: $(item.url)");
    let await_events = |reasons: &[&str]| {
        eventually("Events on the Ingress", || {
            let found = release.events(tenant, "app");
            (found == reasons)
                .then_some(())
                .ok_or(format!("{found:?}\n{}", operator.log()))
        })
    };
    await_events(&["TargetDown"]);
    let events = release.get(&format!("/api/v1/namespaces/{tenant}/events"));
    let event = &list(&events["items"])[0];
    assert_eq!(
        (&event["type"], &event["involvedObject"]["kind"]),
        (&"Warning".into(), &"Ingress".into())
    );
    assert!(
        event["message"]
            .as_str()
            .unwrap()
            .starts_with("app is down (body)"),
        "{event:#}"
    );
    assert!(!events.to_string().contains("private-word"));

    apply("private");
    await_events(&["TargetDown", "TargetRecovered"]);
}
