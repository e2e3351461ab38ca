//! An API server that is busy, that has dropped a list's snapshot, or that lacks an aggregated API.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use reqwest::Method;
use serde_json::json;

use super::front::front;
use super::kubeconfig;
use crate::support::binary::{Folder, Report, canary};
use crate::support::cluster::{Cluster, definition};
use crate::support::daemon::{Daemon, retrying_soon};
use crate::support::eventually;
use crate::support::lookups::resource;
use crate::support::web::Web;

#[track_caller]
fn run_through(front: &Web, steps: &str) -> Report {
    let folder = Folder::with_spec(&canary(steps));
    folder.write("config", kubeconfig(&front.url("")));
    folder.run(&["--kubeconfig", "config"])
}

fn requests_for(front: &Web, resource: &str) -> Vec<String> {
    let uris = front.requests().into_iter().map(|request| request.uri);
    uris.filter(|uri| uri.contains(resource)).collect()
}

/// Refuses the first `times` lists of Namespaces.
fn busy(status: u16, seconds: &'static str, times: usize) -> impl Fn(&str) -> Option<Response> {
    let (status, count) = (StatusCode::from_u16(status).unwrap(), AtomicUsize::new(0));
    move |path| {
        (path.contains("/namespaces") && count.fetch_add(1, Ordering::SeqCst) < times)
            .then(|| (status, [("retry-after", seconds)]).into_response())
    }
}

#[test]
fn a_request_is_made_again_when_retry_after_says_and_ten_times_at_most() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let step = resource("find", "kind: Namespace");
    for status in [429, 503] {
        let server = front(&cluster, None, busy(status, "0", 10));
        run_through(&server, &step).assert_ok();
    }
    let server = front(&cluster, None, busy(429, "0", usize::MAX));
    run_through(&server, &step).assert_failed("find", "unavailable", "429 Too Many Requests");
    assert_eq!(requests_for(&server, "/namespaces").len(), 11);

    let server = front(&cluster, None, busy(429, "50", 1));
    run_through(&server, &(step + "  timeout: 2s")).assert_failed(
        "find",
        "unavailable",
        "within 2s",
    );
    assert!(requests_for(&server, "/namespaces").len() <= 1);
}

#[test]
fn a_list_whose_later_page_has_expired_is_made_again_in_one_piece() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let create = |number| {
        let path = "/api/v1/namespaces/default/configmaps";
        let object = json!({"metadata": {"name": format!("c{number}")}});
        cluster.request(Method::POST, path, Some(&object)).unwrap();
    };
    std::thread::scope(|scope| {
        for first in 0..10 {
            scope.spawn(move || (first..510).step_by(10).for_each(create));
        }
    });
    let server = front(&cluster, None, |path| {
        (path.contains("continue=")).then(|| StatusCode::GONE.into_response())
    });
    let report = run_through(&server, &resource("find", "kind: ConfigMap"));
    assert_eq!(report.assert_ok().result("find")["details"]["count"], 510);
    let lists = requests_for(&server, "/configmaps");
    assert!(
        lists.len() == 3 && !lists[2].contains("limit="),
        "{lists:#?}"
    );
}

#[test]
fn watches_that_begin_together_do_not_end_together() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let kinds = ["namespace", "service", "clusterrole", "apiservice"];
    let steps = kinds.map(|kind| resource(kind, &format!("kind: {kind}")));
    let folder = Folder::with_spec(&canary(&steps.concat()));
    let _daemon = Daemon::serve(&folder, &["--kubeconfig", &cluster.kubeconfig()]);
    eventually("watches of different lengths", || {
        let requests = cluster.requests();
        let fields = requests.iter().flat_map(|it| it.uri.split('&'));
        let timeouts = BTreeSet::from_iter(fields.filter(|it| it.starts_with("timeoutSeconds=")));
        (timeouts.len() > 1)
            .then_some(())
            .ok_or(format!("{timeouts:?}"))
    });
}

#[test]
fn a_kind_of_an_aggregated_api_that_is_down_is_unavailable_until_it_is_back() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    // Its Service does not exist, so the API server has nowhere to dial.
    cluster.apply(
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.gauges.test},
          spec: {group: gauges.test, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
            insecureSkipTLSVerify: true, service: {namespace: default, name: absent}}}",
    );
    let steps = [
        resource(
            "qualified",
            "kind: Gauge, apiVersion: gauges.test/v1, allowEmpty: true",
        ),
        resource("bare", "kind: Gauge, allowEmpty: true"),
        resource("foreign", "kind: Gauge, apiVersion: other.test/v1"),
        resource("served", "kind: Namespace"),
    ];
    let spec = format!("schedule: '@every 1s'\nsteps:\n{}", steps.concat());
    let (folder, kubeconfig) = (Folder::with_spec(&canary(&spec)), cluster.kubeconfig());
    let is_down = |report: &Report| report.step("bare")["results"][0]["reason"] == "unavailable";
    let report = eventually("the API in discovery", || {
        let report = folder.run(&["--kubeconfig", &kubeconfig]);
        let seen = report.0.to_string();
        Some(report).filter(is_down).ok_or(seen)
    });
    report
        .assert_failed("qualified", "unavailable", "the API gauges.test is down")
        .assert_failed("foreign", "missing", "serves no kind")
        .assert_passed(&["served"]);

    let serve = folder.command(&["serve", "spec.yaml", "--kubeconfig", &kubeconfig]);
    let daemon = Daemon::start(retrying_soon(serve));
    daemon.await_report("the outage", is_down);
    cluster.kubectl_line("delete apiservice v1.gauges.test");
    cluster.apply(&definition("gauges.test", "Gauge", "gauges"));
    daemon.await_report("its end", |it| it.step("qualified")["status"] == "passed");
}
