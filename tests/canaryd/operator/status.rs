//! Status and Events, as kubectl and Helm read them.

use serde_json::json;

use super::{Site, assert_failure, assert_says, step};
use crate::support::binary::{Output, list};
use crate::support::eventually;
use crate::support::operator::{Release, canary_in, condition, path};

#[test]
fn kubectl_waits_for_the_first_run_of_each_generation() {
    let Some(release) = Release::shared("gate", &[]) else {
        return;
    };
    let site = Site::answering(200);
    let passes = |timeout: &str| {
        let arguments = [
            "wait",
            "--for=condition=Ready",
            "-n",
            "gate",
            "cny/web",
            "--timeout",
            timeout,
        ];
        release.cluster.try_kubectl(&arguments, "").code == 0
    };
    release.apply_canary("gate", "web", &site.spec("1h", "/one"));
    assert_eq!(
        release.get(&path("canaries", "gate", "web"))["status"],
        json!({"observedGeneration": -1})
    );
    let _operator = release.operator(&[]);
    assert!(passes("90s"));
    assert_eq!(
        (site.hits("/one"), release.events("gate", "web").len()),
        (1, 0)
    );

    site.hold();
    release.apply_canary(
        "gate",
        "web",
        &(site.spec("1h", "/two") + "failureThreshold: 5"),
    );
    assert!(!passes("0s"));
    let status = release.await_state("gate", "web", "pending");
    assert_eq!(condition(&status, "Reconciling")["status"], "True");
    assert!(!passes("0s"));

    site.answer(503);
    let status = release.await_state("gate", "web", "failing");
    assert!(condition(&status, "Reconciling").is_null() && !passes("0s"));
    assert_failure(&status, "web", "status", "status 503");
    assert_eq!(release.events("gate", "web"), ["Failing"]);
    let table = release.cluster.kubectl_line("get canaryd -n gate");
    let row = table.lines().find(|line| line.contains("web")).unwrap();
    assert!(
        ["False", "failing", "status 503, expected 2xx"]
            .iter()
            .all(|cell| row.contains(cell)),
        "{table}"
    );
}

#[test]
fn helm_waits_for_a_canary_and_fails_with_it() {
    let Some(release) = Release::shared("helm", &[]) else {
        return;
    };
    let (site, _operator) = (Site::answering(200), release.operator(&[]));
    release.folder.write(
        "app/Chart.yaml",
        "{apiVersion: v2, name: app, version: 1.0.0}",
    );
    let install = |name: &str, spec: &str, timeout: &str| {
        release
            .folder
            .write("app/templates/canary.yaml", canary_in("helm", name, spec));
        let mut helm = release.cluster.tool("helm").unwrap();
        Output::of(
            helm.args([
                "install",
                name,
                "--wait",
                "-n",
                "helm",
                "--timeout",
                timeout,
            ])
            .arg(release.folder.path("app")),
        )
    };
    let installed = install("good", &site.spec("1h", "/good"), "90s");
    assert_eq!(
        (installed.code, site.hits("/good")),
        (0, 1),
        "{installed:?}"
    );

    site.answer(503);
    let failed = install("bad", &site.spec("1h", "/bad"), "4s");
    assert!(
        failed.code == 1 && failed.stderr.contains("not ready"),
        "{failed:?}"
    );
    release.await_state("helm", "bad", "failing");
    let stalled = install("typo", "stepz: []", "4s");
    assert!(
        stalled.code == 1 && stalled.stderr.contains("not ready"),
        "{stalled:?}"
    );
}

#[test]
fn status_is_written_for_a_change_and_at_no_other_time() {
    let Some(release) = Release::shared("quiet", &[]) else {
        return;
    };
    let (site, operator) = (Site::answering(200), release.operator(&[]));
    let version =
        |name| release.get(&path("canaries", "quiet", name))["metadata"]["resourceVersion"].clone();
    release.apply_canary("quiet", "often", &site.spec("1s", "/often"));
    release.apply_canary(
        "quiet",
        "seldom",
        &(site.spec("1000d", "/seldom") + "runOnChange: true"),
    );
    let slow = site
        .spec("1s", "/slow")
        .replace("timeout:", "assert: [\"now == ''\"], timeout:");
    release.apply_canary("quiet", "figures", &slow);
    let states = [
        ("often", "passing"),
        ("seldom", "passing"),
        ("figures", "failing"),
    ];
    let versions = states.map(|(name, state)| {
        release.await_state("quiet", name, state);
        version(name)
    });
    site.await_more_hits("/often", 4);
    assert_eq!(states.map(|(name, _)| version(name)), versions);
    assert_eq!(site.hits("/seldom"), 1);

    site.answer(500);
    release.await_state("quiet", "often", "failing");
    site.answer(200);
    release.await_state("quiet", "often", "passing");
    assert_eq!(release.events("quiet", "often"), ["Failing", "Passing"]);

    let seldom = path("canaries", "quiet", "seldom");
    release.patch(
        &seldom,
        json!({"metadata": {"annotations": {"canaryd.dev/run-at": "noon"}}}),
    );
    release.await_object(&seldom, "the run asked for", |canary| {
        canary["status"]["lastHandledRunAt"] == "noon"
    });
    assert_eq!(site.hits("/seldom"), 2);

    release.delete(&seldom);
    operator.await_metrics("no series of it", |metrics| !metrics.0.contains("seldom"));
}

#[test]
fn ten_quick_edits_leave_one_runner_on_the_last_spec() {
    let Some(release) = Release::shared("edits", &[]) else {
        return;
    };
    let (site, _operator) = (Site::answering(200), release.operator(&[]));
    release.apply_canary("edits", "web", &site.spec("1s", "/0"));
    for edit in 1..=10 {
        let steps = json!([{"name": "web", "http": {"url": site.web.url(&format!("/{edit}"))}}]);
        release.patch(
            &path("canaries", "edits", "web"),
            json!({"spec": {"steps": steps}}),
        );
    }
    assert_eq!(
        release.await_state("edits", "web", "passing")["runGeneration"],
        11
    );
    let before = site.web.requests().len();
    site.await_more_hits("/10", 3);
    assert!(
        site.web.requests()[before..]
            .iter()
            .all(|seen| seen.uri == "/10")
    );
}

#[test]
fn a_suspended_canary_is_not_ready_and_a_large_one_lists_twenty_failures() {
    let Some(release) = Release::shared("paused", &[]) else {
        return;
    };
    let (site, operator) = (Site::answering(404), release.operator(&[]));
    let spec = site
        .spec("1h", "/$(item)")
        .replace("timeout", "forEach: range(30) | list, timeout");
    release.apply_canary("paused", "web", &(spec + "suspend: true"));
    let status = release.await_state("paused", "web", "suspended");
    assert!(condition(&status, "Ready").is_null() && site.web.requests().is_empty());

    release.patch(
        &path("canaries", "paused", "web"),
        json!({"spec": {"suspend": false}}),
    );
    let status = release.await_state("paused", "web", "failing");
    assert_eq!(
        (
            &status["failed"],
            list(&step(&status, "web")["failures"]).len()
        ),
        (&json!(30), 20)
    );
    assert_says(condition(&status, "Ready"), "and 29 more");
    eventually("its series", || {
        match operator
            .metrics()
            .values("canaryd_check_success", "paused")
            .len()
        {
            30 => Ok(()),
            count => Err(count.to_string()),
        }
    });
}
