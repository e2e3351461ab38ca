//! `always`: what a journey has made is deleted, however its run ends.

use serde_json::json;

use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::Process;
use crate::support::operator::{Release, path};
use crate::support::shop::{PASSWORD, Shop};

/// The tests may run under `nohup`, which their children would inherit.
const DEFAULT_SIGHUP: &str = r#"exec env --default-signal=HUP "$@""#;

/// The poll never passes, so a run lasts until it is cut short.
fn journey(shop: &Shop, settings: &str) -> String {
    let url = shop.web.url("");
    format!("
schedule: '@every 1h'
cookies: true
{settings}
steps:
  - {{name: login, http: {{url: '{url}/session', json: {{password: {PASSWORD}}}}}}}
  - {{name: create, timeout: 5m, http: {{url: '{url}/orders', method: POST}}}}
  - {{name: poll, timeout: 5m, retries: 9999, http: {{url: '{url}/orders/$(create.json.id)'}}, assert: ['false']}}
  - {{name: later, http: {{url: '{url}/later'}}}}
  - {{name: delete, always: true, http: {{url: '{url}/orders/$(create.json.id)', method: DELETE}}}}")
}

fn serve(shop: &Shop) -> (Daemon, Folder) {
    let folder = Folder::with_spec(&canary(&journey(shop, "")));
    (Daemon::serve(&folder, &[]), folder)
}

#[track_caller]
fn await_log(daemon: &Daemon, words: &str) {
    eventually(words, || {
        daemon
            .log()
            .contains(words)
            .then_some(())
            .ok_or(daemon.log())
    });
}

/// The second order must be made only once the first is gone.
#[track_caller]
fn assert_deleted_before_the_next_run(shop: &Shop) {
    shop.await_request("GET /orders/2");
    let mut requests = shop.requests();
    requests.retain(|it| !it.starts_with("GET /orders") && it != "GET /me");
    let expected = [
        "POST /session",
        "POST /orders",
        "DELETE /orders/1",
        "POST /session",
        "POST /orders",
    ];
    assert_eq!(requests, expected);
}

#[test]
fn sigterm_waits_for_the_delete_and_starts_nothing_else() {
    for held in [Some("GET"), None] {
        let shop = Shop::start();
        let (mut daemon, _folder) = serve(&shop);
        shop.await_request("GET /orders/1");
        shop.hold(held);
        daemon.process.signal("TERM");
        assert!(daemon.process.0.wait().unwrap().success());
        assert_eq!(shop.orders(), [0; 0]);
        assert!(!shop.requests().contains(&"GET /later".into()));
        assert!(
            daemon.log().contains("the cleanup has finished"),
            "{}",
            daemon.log()
        );
    }
}

#[test]
fn a_create_in_flight_is_waited_for_since_its_answer_names_what_to_delete() {
    let shop = Shop::start();
    shop.hold(Some("POST"));
    let (mut daemon, _folder) = serve(&shop);
    shop.await_request("POST /orders");
    daemon.process.signal("TERM");
    await_log(&daemon, "stopping");
    shop.hold(None);
    daemon.process.0.wait().unwrap();
    assert_eq!(shop.requests()[2..], ["POST /orders", "DELETE /orders/1"]);
}

#[test]
fn of_many_items_those_that_were_made_are_deleted() {
    let shop = Shop::start();
    let url = shop.web.url("");
    let folder = Folder::with_spec(&canary(&format!("
cookies: true
steps:
  - {{name: login, http: {{url: '{url}/session', json: {{password: {PASSWORD}}}}}}}
  - {{name: create, forEach: range(50) | list, concurrency: 2, http: {{url: '{url}/orders?$(item)', method: POST}}}}
  - {{name: delete, always: true, forEach: create.results, http: {{url: '{url}/orders/$(item.json.id)', method: DELETE}}}}")));
    shop.hold(Some("POST"));
    let mut daemon = Daemon::serve(&folder, &[]);
    shop.await_request("POST /orders?0");
    shop.await_request("POST /orders?1");
    daemon.process.signal("TERM");
    await_log(&daemon, "stopping");
    shop.hold(None);
    daemon.process.0.wait().unwrap();
    assert_eq!(shop.orders(), [0; 0], "{}", daemon.log());
    assert!(shop.requests().len() < 50, "{:?}", shop.requests());
}

#[test]
fn an_edit_deletes_before_the_new_spec_runs_and_records_nothing() {
    let shop = Shop::start();
    let (daemon, folder) = serve(&shop);
    shop.await_request("GET /orders/1");
    folder.write("spec.yaml", canary(&journey(&shop, "failureThreshold: 2")));
    assert_deleted_before_the_next_run(&shop);
    assert_eq!(daemon.metrics().value("canaryd_check_runs_total", ""), None);
    folder.write("spec.yaml", canary(&journey(&shop, "suspend: true")));
    shop.await_request("DELETE /orders/2");
}

#[test]
fn maintenance_that_opens_in_the_middle_deletes() {
    let shop = Shop::start();
    let window = "maintenance: [{schedule: '*/10 * * * * *', for: 1s}]";
    let folder = Folder::with_spec(&canary(&journey(&shop, window)));
    let _daemon = Daemon::serve(&folder, &[]);
    shop.await_request("DELETE /orders/1");
}

#[test]
fn in_a_cluster_run_at_a_deletion_and_sigterm_each_delete() {
    let Some(release) = Release::shared("journey", &[]) else {
        return;
    };
    let (shop, mut operator) = (Shop::start(), release.operator(&[]));
    release.apply_canary("journey", "order", &journey(&shop, ""));
    shop.await_request("GET /orders/1");
    let order = path("canaries", "journey", "order");
    release.patch(
        &order,
        json!({"metadata": {"annotations": {"canaryd.dev/run-at": "now"}}}),
    );
    assert_deleted_before_the_next_run(&shop);
    release.delete(&order);
    shop.await_request("DELETE /orders/2");
    release.apply_canary("journey", "order", &journey(&shop, ""));
    shop.await_request("GET /orders/3");
    operator.process.signal("TERM");
    operator.process.0.wait().unwrap();
    assert_eq!(shop.orders(), [0; 0]);
}

#[test]
fn a_single_run_deletes_on_a_signal_and_says_which_it_was() {
    for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        let shop = Shop::start();
        let folder = Folder::with_spec(&canary(&journey(&shop, "")));
        let mut command = folder.command_in_shell(DEFAULT_SIGHUP, &["run", "spec.yaml"]);
        let mut process = Process::start(command.stderr(std::process::Stdio::null()));
        shop.await_request("GET /orders/1");
        process.signal(signal);
        assert_eq!(process.0.wait().unwrap().code(), Some(code));
        assert_eq!(shop.orders(), [0; 0]);
    }
}

#[test]
fn a_second_hangup_does_not_end_the_cleanup() {
    let shop = Shop::start();
    let folder = Folder::with_spec(&canary(&journey(&shop, "")));
    shop.hold(Some("POST"));
    let log = folder.write("log", "");
    let mut command = folder.command_in_shell(DEFAULT_SIGHUP, &["run", "spec.yaml"]);
    let mut process = Process::start(command.stderr(std::fs::File::create(&log).unwrap()));
    shop.await_request("POST /orders");
    process.signal("HUP");
    eventually("the cleanup to start", || {
        let text = std::fs::read_to_string(&log).unwrap();
        text.contains("cleaning up").then_some(()).ok_or(text)
    });
    process.signal("HUP");
    shop.hold(None);
    assert_eq!(process.0.wait().unwrap().code(), Some(129));
    assert_eq!(shop.requests()[2..], ["POST /orders", "DELETE /orders/1"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_hangup_that_the_parent_ignores_ends_nothing() {
    let shop = Shop::start();
    let folder = Folder::with_spec(&canary(&journey(&shop, "")));
    shop.hold(Some("POST"));
    let mut command = folder.command_in_shell("trap '' HUP; exec \"$@\"", &["run", "spec.yaml"]);
    let mut process = Process::start(command.stderr(std::process::Stdio::null()));
    shop.await_request("POST /orders");
    process.signal("HUP");
    shop.hold(None);
    shop.await_request("GET /orders/1");
    process.signal("TERM");
    assert_eq!(process.0.wait().unwrap().code(), Some(143));
}

#[test]
fn render_deletes_on_a_signal_too() {
    let shop = Shop::start();
    let plugin = "{kind: Plugin, metadata: {name: reader}, spec: {optionValues: [
        {name: paid, valueFrom: {ref: {kind: Canary, name: test, expression: poll.ok}}}]}}";
    let folder = Folder::with_spec(&format!("{}\n---\n{plugin}", canary(&journey(&shop, ""))));
    let mut command = folder.command(&["render", "spec.yaml", "--run-canaries"]);
    let mut process = Process::start(command.stderr(std::process::Stdio::null()));
    shop.await_request("GET /orders/1");
    process.signal("TERM");
    assert_eq!(process.0.wait().unwrap().code(), Some(143));
    assert_eq!(shop.orders(), [0; 0]);
}

#[test]
fn with_nothing_made_nothing_is_deleted() {
    let shop = Shop::start();
    let spec = canary(&journey(&shop, "").replace(PASSWORD, "mistyped"));
    let report = Folder::with_spec(&spec).run(&[]);
    report.assert_failed("create", "status", "401");
    assert_eq!(report.step("delete")["status"], "skipped");
}
