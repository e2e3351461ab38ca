//! The daemon on files: schedules, verdicts, reloads and its end.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::Router;
use http::StatusCode;
use serde_json::Value;

use crate::steps::statuses;
use crate::support::binary::{Folder, canary, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::pool::busy_core;
use crate::support::web::{Raw, Web};

/// A Canary with these fields, and one step that gets `url`.
pub fn getting(name: &str, fields: &str, url: &str) -> String {
    format!(
        "---\nkind: Canary\nmetadata: {{name: {name}}}\nspec: {{{fields}, steps: [{{name: get, http: {{url: '{url}'}}}}]}}\n"
    )
}

const OFTEN: &str = "schedule: '@every 1s'";
const YEARLY: &str = "schedule: '@yearly'";
const RUNS: &str = "canaryd_check_runs_total";

fn history(daemon: &Daemon, name: &str) -> Vec<Value> {
    serde_json::from_str(
        &daemon
            .get(&format!("/api/v1/canaries/default/{name}/history"))
            .1,
    )
    .unwrap()
}

fn silent() -> Raw {
    Raw::start(async |mut stream| tokio::io::copy(&mut stream, &mut tokio::io::sink()).await)
}

#[test]
fn thresholds_delay_the_verdict_and_never_the_result() {
    let code = Arc::new(AtomicU16::new(200));
    let served = code.clone();
    let web = Web::http(Router::new().fallback(move || async move {
        StatusCode::from_u16(served.load(Ordering::Relaxed)).unwrap()
    }));
    let folder = Folder::with_spec(&getting(
        "web",
        &format!("{OFTEN}, failureThreshold: 3"),
        &web.url("/"),
    ));
    let daemon = Daemon::serve(&folder, &[]);
    let passing = daemon.await_report("a pass", |report| report.ok());
    code.store(503, Ordering::Relaxed);
    daemon.await_metrics("the verdict to turn at the third failure", |metrics| {
        let failures = metrics.value("canaryd_check_failures_total", "").unwrap();
        assert_eq!(
            metrics.value("canaryd_check_success", ""),
            Some(f64::from(failures == 0.0))
        );
        assert_eq!(
            metrics.value("canaryd_canary_success", ""),
            Some(f64::from(failures < 3.0))
        );
        failures >= 3.0
    });
    let (runs, failing) = (history(&daemon, "web"), daemon.report());
    let first_failed = runs.iter().position(|run| run["ok"] == false).unwrap();
    assert_eq!(
        (&runs[0]["passed"], &runs[first_failed]["failed"]),
        (&1.into(), &1.into())
    );
    assert_eq!(runs[first_failed]["firstFailure"]["reason"], "status");
    let time = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    let since = time(&failing.result("get")["since"]);
    assert!(
        time(&passing.result("get")["since"]) < since
            && since < time(&runs[first_failed + 1]["startedAt"])
    );
}

#[test]
fn series_go_with_their_target_step_or_canary_and_others_keep_their_counts() {
    let web = statuses();
    let spec = |codes: &str, rest: &str| {
        let probe = format!(
            "- {{name: probe, forEach: {codes}, http: {{url: '{}/$(item)'}}}}\n{rest}",
            web.url("")
        );
        canary(&probe) + &getting("steady", YEARLY, &web.url("/202"))
    };
    let extra = "- {name: extra, tcp: {address: '127.0.0.1:1'}}";
    let folder = Folder::with_spec(
        &(spec("[200, 503]", extra) + &getting("gone", YEARLY, &web.url("/201"))),
    );
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_metrics("every target", |metrics| {
        metrics.values(RUNS, "").len() == 5
    });
    folder.write("spec.yaml", spec("[200]", ""));
    // Incidents end a moment after the run that ends them.
    let metrics = daemon.await_metrics("two targets", |metrics| {
        metrics.values(RUNS, "").len() == 2 && !metrics.0.contains("canaryd_incident_info{")
    });
    assert!(
        ["/503", "\"extra\"", "\"gone\""]
            .iter()
            .all(|word| !metrics.0.contains(word)),
        "{}",
        metrics.0
    );
    assert_eq!(metrics.value(RUNS, "steady"), Some(1.0));
    assert!(metrics.value(RUNS, "/200") >= Some(2.0));
    assert_eq!(daemon.get("/api/v1/canaries/default/gone").0, 404);
}

#[test]
fn a_bad_edit_keeps_that_files_last_good_canaries_while_other_files_change() {
    let (web, folder) = (statuses(), Folder::new());
    folder.write("specs/a.yaml", getting("a", OFTEN, &web.url("/200")));
    let daemon = Daemon::start(folder.command(&["serve", "specs"]));
    let reloaded = "canaryd_config_last_reload_successful";
    for broken in [
        "kind: Canary\n  : [".to_owned(),
        getting("a", "timout: 1s", "x"),
        getting("a", OFTEN, "$(nothing)"),
    ] {
        folder.write("specs/a.yaml", broken);
        let before = daemon.await_metrics("the failed reload", |metrics| {
            metrics.value(reloaded, "") == Some(0.0)
        });
        assert_eq!(
            before.value("canaryd_canary_invalid", "canary=\"a\""),
            Some(1.0)
        );
        folder.write("specs/b.yaml", getting("b", YEARLY, &web.url("/201")));
        daemon.await_metrics("both to run", |now| {
            now.value(RUNS, "/200") > before.value(RUNS, "/200")
                && now.value(RUNS, "/201").is_some()
        });
        folder.write("specs/a.yaml", getting("a", OFTEN, &web.url("/200")));
        let mended = daemon.await_metrics("the mended file", |metrics| {
            metrics.value(reloaded, "") == Some(1.0)
        });
        assert_eq!(mended.values("canaryd_canary_invalid", ""), [0.0, 0.0]);
    }
    assert!(
        daemon
            .log()
            .contains("a.yaml:4:8: unknown field \"timout\""),
        "{}",
        daemon.log()
    );
}

#[test]
fn a_configmaps_symlink_swap_and_sighup_both_reload() {
    let (web, folder) = (statuses(), Folder::new());
    let publish = |code: &str| {
        folder.write(
            &format!("..{code}/spec.yaml"),
            getting("web", YEARLY, &web.url(&format!("/{code}"))),
        );
        std::os::unix::fs::symlink(format!("..{code}"), folder.path("..next")).unwrap();
        std::fs::rename(folder.path("..next"), folder.path("..data")).unwrap();
    };
    publish("200");
    std::os::unix::fs::symlink("..data/spec.yaml", folder.path("spec.yaml")).unwrap();
    let daemon = Daemon::serve(&folder, &[]);
    for code in ["201", "202"] {
        publish(code);
        daemon.await_metrics("the new target", |metrics| {
            metrics.value(RUNS, &format!("/{code}")).is_some()
        });
    }
    let reloads = || daemon.log().matches("reloaded").count();
    let before = reloads();
    daemon.process.signal("HUP");
    eventually("a reload", || {
        (reloads() > before)
            .then_some(())
            .ok_or_else(|| daemon.log())
    });
}

#[test]
fn sigterm_ends_it_cleanly_and_blames_no_check_that_it_cut_short() {
    let server = Web::http(Router::new().fallback(std::future::pending::<()>));
    let steps = format!(
        "- {{name: get, timeout: 5m, http: {{url: '{}'}}}}",
        server.url("/")
    );
    let folder = Folder::with_spec(&canary(&steps));
    let mut daemon = Daemon::serve(&folder, &["--log-format", "json"]);
    eventually("a check in flight", || {
        server.requests().pop().ok_or_else(|| daemon.log())
    });
    assert_eq!(daemon.report().0["canaries"][0]["state"], "pending");
    assert!(!daemon.report().ok());
    daemon.process.signal("TERM");
    let status = eventually("the end", || {
        daemon.process.0.try_wait().unwrap().ok_or_else(String::new)
    });
    assert_eq!(status.code(), Some(0));
    for line in daemon.log().lines() {
        assert_eq!(
            serde_json::from_str::<Value>(line).unwrap()["level"],
            "INFO"
        );
    }
}

#[test]
fn a_tick_inside_a_run_is_counted_and_starts_nothing() {
    let server = silent();
    let spec = format!(
        "{{{OFTEN}, steps: [{{name: get, timeout: 2500ms, http: {{url: '{}'}}}}]}}",
        server.address
    );
    let daemon = Daemon::serve(&Folder::with_spec(&canary(&spec)), &[]);
    daemon.await_metrics("missed runs", |metrics| {
        metrics.value("canaryd_canary_missed_runs_total", "") >= Some(3.0)
    });
    let runs = history(&daemon, "test");
    let start = |run: &Value| {
        run["startedAt"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    assert!(
        start(&runs[1])
            .duration_since(start(&runs[0]))
            .as_secs_f64()
            >= 2.5
    );
}

#[test]
fn a_sleep_through_many_ticks_is_followed_by_one_run() {
    let web = statuses();
    let daemon = Daemon::serve(
        &Folder::with_spec(&getting("web", OFTEN, &web.url("/200"))),
        &[],
    );
    daemon.await_metrics("a scheduled run", |metrics| {
        metrics.value(RUNS, "") >= Some(2.0)
    });
    daemon.process.signal("STOP");
    std::thread::sleep(std::time::Duration::from_secs(5));
    let woken = jiff::Timestamp::now();
    daemon.process.signal("CONT");
    daemon.await_metrics("missed runs", |metrics| {
        metrics.value("canaryd_canary_missed_runs_total", "") >= Some(3.0)
    });
    let start = |run: &Value| {
        run["startedAt"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
    };
    let runs = history(&daemon, "web")
        .iter()
        .filter(|run| start(run) >= woken)
        .count();
    // One to catch up, and one for each tick since.
    assert!(runs as i64 <= 2 + jiff::Timestamp::now().duration_since(woken).as_secs());
}

#[test]
fn a_thousand_canaries_are_spread_the_same_way_after_a_restart() {
    let _core = busy_core();
    let specs: String = (0..1000)
        .map(|number| {
            getting(
                &format!("c{number}"),
                "schedule: '@every 1h'",
                "127.0.0.1:1",
            )
        })
        .collect();
    let folder = Folder::with_spec(&specs);
    let offsets = || -> Vec<u64> {
        let daemon = Daemon::serve(&folder, &[]);
        daemon.await_report("every first run", |report| {
            list(&report.0["canaries"])
                .iter()
                .all(|canary| canary["ok"] == false)
        });
        let times = daemon
            .metrics()
            .values("canaryd_canary_next_run_timestamp_seconds", "");
        times.iter().map(|time| *time as u64 % 3600).collect()
    };
    let first = offsets();
    assert_eq!(
        BTreeSet::from_iter(first.iter().map(|offset| offset / 60)).len(),
        60
    );
    assert_eq!(offsets(), first);
}

#[test]
fn suspension_and_maintenance_take_the_check_series_away() {
    let web = statuses();
    let windows = format!("{OFTEN}, maintenance: [{{schedule: '*/4 * * * * *', for: 2s}}]");
    let spec = getting("off", "suspend: true", &web.url("/500"))
        + &getting("resting", &windows, &web.url("/200"));
    let daemon = Daemon::serve(&Folder::with_spec(&spec), &[]);
    for suspended in [0.0, 1.0, 0.0] {
        daemon.await_metrics("the window to open or close", |metrics| {
            let has_series = metrics.value("canaryd_check_success", "resting").is_some();
            metrics.value("canaryd_canary_suspended", "resting") == Some(suspended)
                && has_series == (suspended == 0.0)
        });
    }
    assert_eq!(daemon.report().0["canaries"][0]["state"], "suspended");
    assert!(web.requests().iter().all(|request| request.uri == "/200"));
}

#[test]
fn run_on_change_follows_a_file_and_another_canary() {
    let web = statuses();
    let follows = format!("{YEARLY}, runOnChange: true");
    let from_file =
        format!("{follows}, params: [{{name: code, valueFrom: {{file: code}}, sensitive: false}}]");
    let source = getting("source", &from_file, &web.url("/$(params.code)"));
    let folder = Folder::with_spec(
        &(source
            + &getting(
                "reader",
                &follows,
                &web.url("/$(lookupCanary(\"source\").get.status)"),
            )),
    );
    folder.write("code", "200");
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_metrics("both to run", |metrics| {
        metrics.values(RUNS, "/200").len() == 2
    });
    folder.write("code", "201");
    daemon.await_metrics("both to follow", |metrics| {
        metrics.values(RUNS, "/201").len() == 2
    });
    assert_eq!(history(&daemon, "reader").len(), 2);
}
