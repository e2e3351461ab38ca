//! The one word that the page and the badge have for a Canary, and what a standby can tell.

use std::sync::atomic::Ordering;

use jiff::{SignedDuration, Timestamp};

use super::incidents::await_incident;
use super::{OFTEN, await_heading, await_words, switchable};
use crate::serve::getting;
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::operator::Release;
use crate::support::web::{Raw, Web, answering};

#[track_caller]
fn assert_badge(daemon: &Daemon, name: &str, word: &str) {
    let (status, svg) = daemon.get(&format!("/badge/default/{name}.svg"));
    let title = format!("<title>{name}: {word}</title>");
    assert!(status == 200 && svg.contains(&title), "{status} {svg}");
}

#[test]
fn nothing_is_green_until_the_present_spec_has_run_on_time_and_passed() {
    let (web, status) = switchable();
    let silent = Raw::start(async |_held| std::future::pending::<()>().await);
    let good = getting(
        "web",
        &format!("{OFTEN}, failureThreshold: 999"),
        &web.url("/"),
    );
    let folder = Folder::with_spec(&good);
    let daemon = Daemon::serve(&folder, &[]);
    let expect = |title: &str, tone: &str, word: &str| {
        assert_eq!(await_heading(&daemon, title), tone);
        assert_badge(&daemon, "web", word);
        let heading = format!("<h1>web is {word}</h1>");
        assert!(daemon.get("/?canary=default/web").1.contains(&heading));
    };
    expect("All Canaries passing", "good", "passing");
    status.store(503, Ordering::Relaxed);
    expect("1 of 1 Canary unsteady", "warn", "unsteady");
    status.store(200, Ordering::Relaxed);

    folder.write("spec.yaml", good.replace("url:", "uri:"));
    expect("1 of 1 Canary invalid", "warn", "invalid");
    assert!(daemon.get("/").1.contains("spec.yaml:4:"));

    let hanging = getting("web", OFTEN, &format!("http://{}/", silent.address));
    folder.write("spec.yaml", hanging.replace("get,", "get, timeout: 10m,"));
    expect("1 of 1 Canary pending", "none", "pending");
    expect("1 of 1 Canary late", "warn", "late");
    folder.write("spec.yaml", getting("web", "suspend: true", &web.url("/")));
    expect("Every Canary is suspended", "none", "suspended");
    for route in ["/badge/default/gone.svg", "/?canary=default/gone"] {
        assert_eq!(daemon.get(route).0, 404, "{route}");
    }
}

#[test]
fn an_incident_that_is_now_only_degraded_is_not_red() {
    let spec = |limit: u32| {
        let step = format!(
            "{{name: depth, config: {{value: 5}}, assert: [result.value < {limit}], warn: {{assert: [result.value < 2]}}}}"
        );
        canary(&format!("{{{OFTEN}, steps: [{step}]}}"))
    };
    let folder = Folder::with_spec(&spec(3));
    let daemon = Daemon::serve(&folder, &[]);
    let incident = await_incident(&daemon, "state", "down");
    folder.write("spec.yaml", spec(9));
    assert_eq!(await_incident(&daemon, "state", "degraded"), incident);
    assert_eq!(await_heading(&daemon, "1 of 1 Canary degraded"), "warn");
    assert!(!await_words(&daemon, "/", "now degraded").contains("incident bad"));
    await_words(&daemon, &incident, r#"data-tone="warn""#);
}

#[test]
fn a_canary_whose_only_failures_are_silenced_says_so() {
    let lost = Web::http(answering(404, ""));
    let ingress = |name: &str, hours: i64| {
        let until = Timestamp::now() + SignedDuration::from_hours(hours);
        let until = format!("canaryd.dev/silence-until: '{until}'");
        let backend = "{service: {name: app, port: {number: 80}}}";
        let path = format!("{{path: /{name}, pathType: Prefix, backend: {backend}}}");
        format!(
            "---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{name: {name}, annotations: {{canaryd.dev/port: '{}', {until}}}}}
spec: {{rules: [{{host: 127.0.0.1, http: {{paths: [{path}]}}}}]}}
",
            lost.port
        )
    };
    let folder = Folder::with_spec(&canary(&format!(
        "
{OFTEN}
steps:
  - {{name: found, kubernetesResource: {{kind: Ingress, namespace: '*'}}}}
  - {{name: get, forEach: $(found.endpoints), target: $(item.object.name), ownerSettings: true, http: {{url: $(item.url)}}}}"
    )));
    folder.write("objects.yaml", ingress("quiet", 1));
    let daemon = Daemon::serve(&folder, &["--objects", "objects.yaml"]);
    let title = "1 of 1 Canary failing, but silenced";
    assert_eq!(await_heading(&daemon, title), "warn");
    assert_badge(&daemon, "test", "silenced");
    await_words(&daemon, "/?state=silenced", "silenced by its owner");

    folder.write("objects.yaml", ingress("quiet", 1) + &ingress("loud", -1));
    assert_eq!(await_heading(&daemon, "1 of 1 Canary failing"), "bad");
    await_words(&daemon, "/", "1 target is silenced");
}

#[test]
fn a_standby_gives_true_counts_although_a_status_lists_few_failures() {
    let Some(release) = Release::shared("paged", &[]) else {
        return;
    };
    let _leader = release.operator(&[]);
    let steps = "- {name: shards, forEach: range(50), target: s$(item), config: {value: 1}, assert: [item < 20]}";
    release.apply_canary("paged", "web", steps);
    release.await_state("paged", "web", "failing");
    let standby = release.operator(&[]);
    assert_eq!(await_heading(&standby, "1 of 1 Canary failing"), "bad");
    for (route, words) in [
        ("/", "This replica is on standby"),
        ("/", "30 of 50 checks failed"),
        ("/", "<b>30 of 50 failed</b>"),
        ("/?canary=paged/web", "From its status"),
        ("/?canary=paged/web", "item is 20"),
    ] {
        let html = standby.get(route).1;
        assert!(html.contains(words), "{words} in {html}");
    }
}
