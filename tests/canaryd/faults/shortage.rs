//! Targets that hang, ports that run out, and a scraper that stops reading.

use std::io::{Read, Write};
use std::net::TcpStream;

use axum::Router;
use axum::routing::get;
use tokio_util::sync::CancellationToken;

use crate::serve::getting;
use crate::support::binary::{Folder, Report, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::isolated::isolated;
use crate::support::web::{Web, answering};

fn await_more_runs(daemon: &Daemon, step: &str) {
    let labels = format!("step=\"{step}\"");
    let count = "canaryd_step_check_duration_seconds_count";
    let before = daemon.metrics().value(count, &labels).unwrap_or_default();
    daemon.await_metrics("more runs", |metrics| {
        metrics.value(count, &labels) >= Some(before + 3.0)
    });
}

#[test]
fn with_256_descriptors_and_half_of_the_targets_hanging_another_canary_goes_on() {
    let release = CancellationToken::new();
    let released = release.clone();
    let hanging = get(async move || {
        released.cancelled().await;
        http::StatusCode::GATEWAY_TIMEOUT
    });
    let web = Web::http(
        Router::new()
            .route("/1/{item}", hanging)
            .fallback(async || ()),
    );
    let large = canary(&format!(
        "
schedule: '@yearly'
steps: [{{name: many, forEach: range(1000), timeout: 10m, http: {{url: '{}/$(item % 2)/$(item)'}}}}]",
        web.url("")
    ));
    let small = getting("zebra", "schedule: '@every 1s'", &web.url("/"));
    let folder = Folder::with_spec(&format!("{large}\n{small}"));
    let script = r#"ulimit -n 256; exec "$@""#;
    let daemon = Daemon::start(folder.command_in_shell(script, &["serve", "spec.yaml"]));
    await_more_runs(&daemon, "get");
    assert_eq!(daemon.metrics().value("canaryd_step_targets", "many"), None);

    release.cancel();
    let metrics = daemon.await_metrics("the large run", |metrics| {
        metrics.value("canaryd_step_targets", "many").is_some()
    });
    assert_eq!(metrics.values("canaryd_check_success", "/0/"), [1.0; 500]);
    assert_eq!(
        metrics
            .values("canaryd_check_failure", "reason=\"status\"")
            .len(),
        500
    );
    assert_eq!(
        metrics.value("canaryd_check_failures_total", "zebra"),
        Some(0.0)
    );
}

#[test]
fn checks_wait_when_local_ports_run_out() {
    let folder = Folder::with_spec(&canary(
        "- {name: many, forEach: range(100), http: {url: 'http://127.0.0.1:9711/healthz?$(item)'}}",
    ));
    folder.write(
        "idle.yaml",
        getting("idle", "suspend: true", "http://127.0.0.1:1/"),
    );
    // Both ports are taken until the checks have had time to find that out.
    let script = r#"
"$@" serve idle.yaml >log 2>&1 &
echo 40000 40001 >/proc/sys/net/ipv4/ip_local_port_range
for try in {1..900}; do grep -q listening log && break; sleep 0.1; done
exec 3<>/dev/tcp/127.0.0.1/9711 4<>/dev/tcp/127.0.0.1/9711
"$@" run spec.yaml -o json 3<&- 4<&- &
sleep 3; kill -0 $!
exec 3<&- 4<&-
wait $!"#;
    let Some(output) = isolated(&folder, script) else {
        return;
    };
    assert_eq!(output.code, 0, "{output:?}");
    let report = Report(serde_json::from_str(&output.stdout).unwrap());
    assert_eq!(report.assert_ok().results("many").len(), 100);
}

#[test]
fn idle_clients_take_neither_the_descriptors_of_checks_nor_the_place_of_a_probe() {
    let web = Web::http(answering(200, ""));
    let folder = Folder::with_spec(&getting("zebra", "schedule: '@every 1s'", &web.url("/")));
    let script = r#"ulimit -n 256; exec "$@""#;
    let daemon = Daemon::start(folder.command_in_shell(script, &["serve", "spec.yaml"]));
    let idle = |_| {
        let mut client = TcpStream::connect(("127.0.0.1", daemon.port)).unwrap();
        client
            .write_all(b"GET /healthz HTTP/1.1\r\nHost: test\r\n\r\n")
            .ok();
        client
    };
    let _clients: Vec<_> = (0..300).map(idle).collect();
    await_more_runs(&daemon, "get");
    let metrics = daemon.metrics();
    assert_eq!(metrics.value("canaryd_check_failures_total", ""), Some(0.0));
    assert!(metrics.value("process_open_fds", "").unwrap() < 100.0);
}

#[test]
fn a_scraper_that_stops_reading_holds_up_nobody_and_is_cut_off() {
    let web = Web::http(answering(200, ""));
    let labels: String = (0..20)
        .map(|number| format!("l{number}: $('x' * 500), "))
        .collect();
    let large = canary(&format!(
        "
schedule: '@yearly'
steps: [{{name: many, forEach: range(400), labels: {{{labels}}}, http: {{url: '{}/$(item)'}}}}]",
        web.url("")
    ));
    let small = getting("zebra", "schedule: '@every 1s'", &web.url("/"));
    let folder = Folder::with_spec(&format!("{large}\n{small}"));
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_report("a pass", |report| report.ok());

    let mut stalled = TcpStream::connect(("127.0.0.1", daemon.port)).unwrap();
    stalled
        .write_all(b"GET /metrics HTTP/1.1\r\nHost: test\r\n\r\n")
        .unwrap();
    await_more_runs(&daemon, "get");
    // A write is refused once the other end has closed.
    eventually("the daemon to hang up", || {
        stalled.write_all(b"\r\n").err().ok_or_else(String::new)
    });
    let mut received = Vec::new();
    stalled.read_to_end(&mut received).ok();
    assert!(
        !received.ends_with(b"\r\n0\r\n\r\n"),
        "a cut body ended as a whole one does"
    );
}
