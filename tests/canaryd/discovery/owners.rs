//! The annotations with which an owner tunes the check of a route.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use jiff::{SignedDuration, Timestamp};

use super::Problem::Broken;
use super::{Found, object, site};
use crate::incidents::await_open;
use crate::support::binary::{Folder, Report, assert_failed, canary};
use crate::support::daemon::Daemon;
use crate::support::web::{Web, answering};

fn web() -> Web {
    let routes = Router::new()
        .route("/moved", get(async || Redirect::temporary("/")))
        .route("/silent", get(std::future::pending::<()>))
        .nest_service("/gone", answering(404, "gone"));
    Web::http(routes.fallback(async || "all is well"))
}

/// At `web`, whatever its port.
fn app(web: &Web, name: &str, path: &str, annotations: &str) -> String {
    let annotations = format!("canaryd.dev/port: '{}', {annotations}", web.port);
    site(name, &annotations, "127.0.0.1", path)
}

fn folder(options: &str, objects: &[String]) -> Folder {
    let folder = Folder::with_spec(&canary(&format!(
        "schedule: '@every 1s'
steps:
- {{name: found, kubernetesResource: {{kind: Ingress, namespace: '*'}}}}
- name: answers
  forEach: $(found.endpoints)
  target: $(item.object.name)
  {options}
  http: {{url: $(item.url), headers: {{x-plan: free, x-kept: kept}}, expect: {{status: 200}}}}"
    )));
    folder.write("objects.yaml", objects.concat());
    folder
}

fn run(options: &str, objects: &[String]) -> Report {
    folder(options, objects).run(&["--objects", "objects.yaml"])
}

#[test]
fn an_owners_settings_win_over_the_steps_own_and_stay_data() {
    let web = web();
    let objects = [
        app(&web, "a-status", "/gone", "canaryd.dev/status: '404, 5xx'"),
        app(
            &web,
            "b-body",
            "/b",
            "canaryd.dev/body-contains: '$(\"well\")'",
        ),
        app(
            &web,
            "c-headers",
            "/c",
            r#"canaryd.dev/headers: '{"X-Plan": "$(1 + 1)"}'"#,
        ),
        app(&web, "d-timeout", "/silent", "canaryd.dev/timeout: 100ms"),
        app(
            &web,
            "e-redirects",
            "/moved",
            "canaryd.dev/max-redirects: '0'",
        ),
    ];
    let report = run("ownerSettings: true", &objects);
    let [status, body, headers, timeout, redirects] = report.results("answers") else {
        panic!("{:#}", report.0);
    };
    assert!(
        status["ok"] == true && headers["ok"] == true,
        "{:#}",
        report.0
    );
    assert_failed(body, "body", "$(");
    assert_failed(timeout, "timeout", "100ms");
    assert_failed(redirects, "status", "307");
    let requests = web.requests();
    let seen = requests.iter().find(|seen| seen.uri == "/c").unwrap();
    assert_eq!(
        seen.headers.get_all("x-plan").iter().collect::<Vec<_>>(),
        ["$(1 + 1)"]
    );
    assert_eq!(seen.header("x-kept"), Some("kept"));
}

#[test]
fn a_step_that_does_not_ask_for_them_keeps_its_own() {
    let web = web();
    let objects = [app(&web, "lax", "/gone", "canaryd.dev/status: '404'")];
    run("", &objects).assert_failed("answers", "status", "404");
}

#[test]
fn a_namespace_sets_them_for_each_object_that_has_none() {
    let web = web();
    let objects = [
        object(
            "v1",
            "Namespace",
            "shop, annotations: {canaryd.dev/status: '404'}",
            "",
        ),
        app(&web, "heir", "/gone", ""),
        app(&web, "own", "/", "canaryd.dev/status: '200'"),
    ];
    assert_eq!(
        run("ownerSettings: true", &objects)
            .assert_ok()
            .results("answers")
            .len(),
        2
    );
}

#[test]
fn a_bad_annotation_is_a_problem_of_its_object_alone() {
    let objects = [
        site("fine", "", "fine.test", "/"),
        site("prefix", "canaryd.io/skip: 'true'", "fine.test", "/a"),
        site("typo", "canaryd.dev/stauts: '200'", "typo.test", "/"),
        site("nowhere", "canaryd.dev/port: '70000'", "nowhere.test", "/"),
        site(
            "spoof",
            r#"canaryd.dev/headers: '{"Host": "admin.test"}'"#,
            "spoof.test",
            "/",
        ),
        object(
            "v1",
            "Namespace",
            "shop, annotations: {canaryd.dev/timeout: 2m}",
            "",
        ),
    ];
    Found::among("Ingress", &objects)
        .has_endpoints(&[
            "fine http://fine.test/",
            "prefix http://fine.test/a",
            "typo http://typo.test/",
            "spoof http://spoof.test/",
        ])
        .has_problems(&[
            Broken("prefix", "whose prefix must be canaryd.dev/"),
            Broken("typo", r#"did you mean "status"?"#),
            Broken("nowhere", "is neither a port nor a pair"),
            Broken("spoof", "the header Host cannot be set"),
            Broken(
                "shop",
                "Namespace shop has the annotation canaryd.dev/timeout",
            ),
        ]);
}

#[test]
fn a_silenced_target_still_fails_and_has_no_incident() {
    let web = web();
    let until = |hours| {
        let time = Timestamp::now() + SignedDuration::from_hours(hours);
        format!("canaryd.dev/silence-until: '{time}'")
    };
    let objects = |hours| {
        [
            app(&web, "loud", "/gone/a", &until(-1)),
            app(&web, "quiet", "/gone/b", &until(hours)),
        ]
    };
    let folder = folder("ownerSettings: true", &objects(1));
    let report = folder.run(&["--objects", "objects.yaml"]);
    let [loud, quiet] = report.results("answers") else {
        panic!("{:#}", report.0);
    };
    assert_failed(quiet, "status", "404");
    assert!(quiet["silenced"] == true && loud["silenced"].is_null());

    let daemon = Daemon::serve(&folder, &["--objects", "objects.yaml"]);
    let await_incidents = |expected: &[&str]| await_open(&daemon, expected);
    await_incidents(&["loud"]);
    let metrics = daemon.metrics();
    assert_eq!(metrics.values("canaryd_target_silenced", ""), [1.0]);
    assert_eq!(metrics.values("canaryd_step_silenced_failures", ""), [1.0]);
    assert_eq!(
        metrics.value("canaryd_check_success", "target=\"quiet\""),
        Some(0.0)
    );
    assert_eq!(metrics.values("canaryd_step_critical_targets", ""), [1.0]);

    folder.write("objects.yaml", objects(-1).concat());
    await_incidents(&["loud", "quiet"]);
    folder.write("objects.yaml", objects(1).concat());
    await_incidents(&["loud"]);
}
