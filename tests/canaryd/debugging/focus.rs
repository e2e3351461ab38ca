//! `--target` and `--step`.

use axum::Router;
use http::{StatusCode, Uri};

use super::{command_on_the_page, paste};
use crate::support::binary::{Folder, Output, canary};
use crate::support::daemon::Daemon;
use crate::support::shop::{PASSWORD, Shop};
use crate::support::web::{Web, answering};

/// Only the path `/app-217` fails.
fn fleet() -> (Web, Folder) {
    let answer = async |uri: Uri| {
        if uri.path() == "/app-217" {
            StatusCode::BAD_GATEWAY
        } else {
            StatusCode::OK
        }
    };
    let web = Web::http(Router::new().fallback(answer));
    let url = web.url("");
    let folder = Folder::with_spec(&canary(&format!("
- {{name: maps, kubernetesResource: {{kind: ConfigMap}}}}
- {{name: home, http: {{url: '{url}/home'}}}}
- {{name: apps, forEach: maps.resources, minPassing: 200, target: \"$(item.metadata.name) it's $HOME\", http: {{url: '{url}/$(item.metadata.name)'}}}}
- {{name: list, config: {{value: $(apps.passed | length), file: passed.txt}}}}")));
    let object = |index| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: app-{index}}}}}\n---\n")
    };
    folder.write("objects.yaml", (0..300).map(object).collect::<String>());
    (web, folder)
}

fn paths(web: &Web) -> Vec<String> {
    web.requests().into_iter().map(|it| it.uri).collect()
}

#[test]
fn one_target_among_300_is_checked_and_nothing_is_published() {
    let (web, folder) = fleet();
    let narrowed = |target| folder.run(&["--objects", "objects.yaml", "--target", target]);
    narrowed("APP-217").assert_failed("apps", "status", "502");
    assert_eq!(
        narrowed("app-218").assert_ok().step("home")["status"],
        "skipped"
    );
    assert_eq!(
        narrowed("/home").assert_ok().step("apps")["status"],
        "skipped"
    );
    assert_eq!(paths(&web), ["/app-217", "/app-218", "/home"]);
    folder
        .run(&["--objects", "objects.yaml", "--step", "list"])
        .assert_passed(&["list"]);
    assert!(!folder.path("passed.txt").exists());
}

#[test]
fn a_name_that_matches_nothing_is_no_pass() {
    let (web, folder) = fleet();
    for (flag, value, words) in [
        ("--target", "app-999", "no target's name holds \"app-999\""),
        ("--step", "aps", "did you mean \"apps\""),
    ] {
        let output =
            folder.canaryd(&["run", "spec.yaml", "--objects", "objects.yaml", flag, value]);
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{output:?}"
        );
    }
    assert_eq!(paths(&web), [""; 0]);
}

#[test]
fn a_step_of_a_journey_gets_its_login_and_its_cleanup() {
    let shop = Shop::start();
    let url = shop.web.url("");
    let folder = Folder::with_spec(&canary(&format!("
cookies: true
steps:
  - {{name: login, http: {{url: '{url}/session', json: {{password: {PASSWORD}}}}}}}
  - {{name: create, http: {{url: '{url}/orders', method: POST}}}}
  - {{name: other, http: {{url: '{url}/other'}}}}
  - {{name: delete, always: true, http: {{url: '{url}/orders/$(create.json.id)', method: DELETE}}}}")));
    folder.run(&["--step", "create"]).assert_ok();
    assert_eq!(
        shop.requests(),
        [
            "POST /session",
            "GET /me",
            "POST /orders",
            "DELETE /orders/1"
        ]
    );
}

#[test]
fn the_command_of_an_incident_repeats_just_its_check() {
    let (web, folder) = fleet();
    let daemon = Daemon::serve(&folder, &["--objects", "objects.yaml"]);
    let command = command_on_the_page(&daemon, "app-217");
    drop(daemon);
    let before = paths(&web).len();
    let output = Output::of(&mut paste(&Folder::new(), &command));
    assert!(
        output.code == 1 && output.stderr.contains("< HTTP/1.1 502 Bad Gateway"),
        "{command}\n{output:#?}"
    );
    assert_eq!(paths(&web)[before..], ["/app-217"]);
}

#[test]
fn a_step_that_is_needed_runs_with_all_of_its_targets() {
    let web = Web::http(answering(200, ""));
    let (site, closed) = (web.url(""), crate::support::lab::free_port());
    let folder = Folder::with_spec(&canary(&format!(
        "
- {{name: backends, forEach: '[1, 2]', http: {{url: 'http://127.0.0.1:{closed}/$(item)'}}}}
- {{name: front, needs: [backends], http: {{url: '{site}/front'}}}}
- {{name: quorum, assert: ['backends.failed | length == 0']}}"
    )));
    for target in ["/front", "quorum"] {
        let output = folder.canaryd(&["run", "spec.yaml", "--target", target]);
        assert_eq!(output.code, 1, "{output:?}");
    }
    assert!(web.requests().is_empty());
}

#[test]
fn a_step_that_is_skipped_is_no_pass() {
    let folder = Folder::with_spec(&canary(
        "
- {name: paused, when: 'false', assert: ['true']}
- {name: after, needs: [paused], assert: ['true']}
- {name: job, heartbeat: {within: 1h, token: not-needed-by-run}}
- {name: problems, forEach: '[]', assert: ['false']}
- {name: broken, assert: ['false']}
- {name: blocked, needs: [broken], assert: ['true']}",
    ));
    for (arguments, code, words) in [
        (&["paused"][..], 2, "so it was not checked: when is false"),
        (&["paused", "--wait", "100ms"], 2, "when is false"),
        (&["after"], 2, "it needs paused"),
        (&["job"], 2, "it waits for reports"),
        (&["blocked"], 1, ""),
        (&["problems"], 0, ""),
        (&["paused", "--dry-run"], 0, ""),
    ] {
        let output = folder.canaryd(&[&["run", "spec.yaml", "--step"], arguments].concat());
        assert!(
            output.code == code && output.stderr.contains(words),
            "{arguments:?}: {output:?}"
        );
    }
}
