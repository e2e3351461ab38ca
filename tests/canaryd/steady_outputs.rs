//! An output that is built on `NAME.up` does not follow each failed run.

use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};

use axum::Router;
use axum::routing::{MethodRouter, get, post};
use http::StatusCode;
use parking_lot::Mutex;

use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::operator::{Release, path};
use crate::support::web::Web;

/// Gives these answers in turn, over and over: 200 for `+` and 503 for `-`.
fn scripted(script: &'static str) -> MethodRouter {
    let requests = Arc::new(AtomicUsize::new(0));
    get(async move || {
        let turn = requests.fetch_add(1, Ordering::Relaxed) % script.len();
        match script.as_bytes()[turn] {
            b'+' => StatusCode::OK,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        }
    })
}

/// Three backends, of which `flaky` fails one run in three.
fn backends(mortal: MethodRouter) -> Web {
    let routes = Router::new()
        .route("/steady", scripted("+"))
        .route("/flaky", scripted("++-"));
    Web::http(routes.route("/mortal", mortal))
}

/// A Canary's spec, which ends in the step that asks the backends.
fn probing(backends: &Web) -> String {
    format!(
        "
schedule: '@every 1s'
steps:
  - name: ping
    forEach: [steady, flaky, mortal]
    failureThreshold: 3
    successThreshold: 2
    http: {{url: '{}/$(item)'}}",
        backends.url("")
    )
}

#[track_caller]
fn await_requests(web: &Web, uri: &str, wanted: usize) {
    eventually("more runs", || match count_requests(web, uri) {
        seen if seen >= wanted => Ok(()),
        seen => Err(format!("{seen} of {wanted} requests for {uri}")),
    });
}

fn count_requests(web: &Web, uri: &str) -> usize {
    web.requests().iter().filter(|seen| seen.uri == uri).count()
}

#[test]
fn a_file_changes_only_at_the_runs_that_reach_a_threshold() {
    const MORTAL: &str = "++++-----+-++++";
    let (folder, backends) = (Folder::new(), backends(scripted(MORTAL)));
    // The last step of each run calls this, so it sees the files as every run leaves them.
    let history = Arc::new(Mutex::new(Vec::new()));
    let (files, seen) = (
        ["up", "passed"].map(|name| folder.path(name)),
        history.clone(),
    );
    let observe = async move || {
        seen.lock().push(files.each_ref().map(|file| {
            let metadata = std::fs::metadata(file).unwrap();
            let version = (metadata.ino(), metadata.modified().unwrap());
            (version, std::fs::read_to_string(file).unwrap())
        }));
    };
    let observer = Web::http(Router::new().route("/", post(observe)));
    let outputs = format!(
        "
  - {{name: up, config: {{value: $(ping.up | join(' ')), file: up}}}}
  - {{name: passed, config: {{value: $(ping.passed | join(' ')), file: passed}}}}
  - {{name: observe, http: {{method: POST, url: '{}'}}}}",
        observer.url("/")
    );
    folder.write("spec.yaml", canary(&(probing(&backends) + &outputs)));
    let _daemon = Daemon::serve(&folder, &[]);
    await_requests(&observer, "/", MORTAL.len() + 1);

    let history = history.lock()[..MORTAL.len()].to_vec();
    let writes = |file: usize| {
        let runs = 0..history.len();
        let runs = runs.filter(|&run| run == 0 || history[run][file] != history[run - 1][file]);
        Vec::from_iter(runs.map(|run| (run, history[run][file].1.as_str())))
    };
    // `mortal` goes at its third failure in a row, and is back at its second pass in a row.
    let (all, without) = ("steady flaky mortal", "steady flaky");
    assert_eq!(writes(0), [(0, all), (6, without), (12, all)]);
    assert_eq!(writes(1).len(), 12, "{:?}", writes(1));
}

#[test]
fn helm_values_are_rewritten_for_a_dead_backend_and_not_for_a_flaky_one() {
    let Some(release) = Release::shared("steady", &["presets.enabled=true"]) else {
        return;
    };
    let status = Arc::new(AtomicU16::new(200));
    let answer = status.clone();
    let backends = backends(get(async move || {
        StatusCode::from_u16(answer.load(Ordering::Relaxed)).unwrap()
    }));
    let output = "\n  - {name: backends, config: {value: $(ping.up | join(' '))}}";
    release.apply_canary("steady", "pool", &(probing(&backends) + output));
    release.cluster.apply(
        "
apiVersion: canaryd.dev/v1
kind: Plugin
metadata: {name: proxy, namespace: steady}
spec:
  optionValues:
    - name: backends
      valueFrom: {ref: {kind: Canary, name: pool, expression: backends.value}}",
    );
    let _operator = release.operator(&[]);

    let values = path("configmaps", "steady", "proxy-values");
    let phases = [
        (200, "steady flaky mortal"),
        (503, "steady flaky"),
        (200, "steady flaky mortal"),
    ];
    for (rewrites, (answer, listed)) in phases.into_iter().enumerate() {
        status.store(answer, Ordering::Relaxed);
        release.await_object(&values, listed, |found| {
            found["data"]["values.yaml"] == format!("backends: {listed}\n")
        });
        // That takes in a failure of `flaky`, and the run after it.
        await_requests(&backends, "/flaky", count_requests(&backends, "/flaky") + 5);
        let mut requests = release.cluster.requests();
        requests.retain(|request| request.verb != "get" && request.uri.starts_with(&values));
        assert_eq!(requests.len(), rewrites, "{requests:?}");
    }
}

#[test]
fn an_output_that_is_empty_because_all_are_down_has_no_incident_of_its_own() {
    let web = Web::http(Router::new().fallback(scripted("-")));
    let output = "\n  - {name: out, config: {value: $(ping.up)}}";
    let folder = Folder::with_spec(&canary(&(probing(&web) + output)));
    let daemon = Daemon::serve(&folder, &[]);
    let targets = ["/flaky", "/mortal", "/steady"].map(|path| web.url(path));
    crate::incidents::await_open(&daemon, &targets.each_ref().map(String::as_str));
    (daemon.report()).assert_failed("out", "empty", "since every target of ping fails");
}
