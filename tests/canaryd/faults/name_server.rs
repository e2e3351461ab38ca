//! A name server that is frozen, back again, and gone.

use crate::support::binary::{Folder, Report, canary};
use crate::support::daemon::Daemon;
use crate::support::names::Names;
use crate::support::web::{Web, answering};

#[test]
fn targets_are_checked_at_their_last_addresses_unless_the_name_was_removed() {
    let Some(names) = Names::start("shop 1 A 127.0.0.1\nblog 1 A 127.0.0.1") else {
        return;
    };
    let web = Web::http(answering(200, ""));
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
steps:
  - {{name: shop, timeout: 1m, http: {{url: 'http://shop.test.:{0}/'}}}}
  - {{name: blog, timeout: 2s, tcp: {{address: 'blog.test.:{0}'}}}}",
        web.port
    )));
    let daemon = Daemon::serve(&folder, &["--resolver", &names.address]);
    let await_shop = |stale: bool| -> Report {
        daemon.await_report("a change of staleness", |report| {
            report.step("shop")["stale"] == stale
        })
    };
    daemon.await_report("a pass", |report| report.ok());
    names.replace("shop 1 A 127.0.0.1");
    daemon.await_report("NXDOMAIN", |report| {
        report.step("blog")["results"][0]["reason"] == "dns"
    });

    names.process.signal("STOP");
    let report = await_shop(true);
    let message = report.step("shop")["message"].as_str().unwrap();
    assert!(
        message.contains("the name server does not answer"),
        "{message}"
    );
    assert_eq!(report.result("blog")["ok"], false);
    names.process.signal("CONT");
    await_shop(false);
    drop(names);
    await_shop(true);
    daemon.await_report("the cause", |report| {
        report.step("blog")["results"][0]["reason"] == "dns"
    });
    let failures = daemon
        .metrics()
        .value("canaryd_check_failures_total", "step=\"shop\"");
    assert_eq!(failures, Some(0.0));
}

#[test]
fn a_silent_name_server_neither_fails_a_hasty_check_for_good_nor_passes_for_a_firewall() {
    let Some(names) = Names::start("shop 1 A 127.0.0.1") else {
        return;
    };
    let web = Web::http(answering(200, ""));
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
steps:
  - {{name: hasty, timeout: 1s, tcp: {{address: 'shop.test.:{0}'}}}}
  - {{name: closed, timeout: 200ms, expectFailure: [timeout], tcp: {{address: 'db.test.:{0}'}}}}",
        web.port
    )));
    let daemon = Daemon::serve(&folder, &["--resolver", &names.address]);
    daemon.await_report("a pass", |report| {
        report.step("hasty")["status"] == "passed"
    });
    names.process.signal("STOP");
    daemon
        .await_report("a stale pass", |report| {
            report.step("hasty")["stale"] == true && report.step("hasty")["status"] == "passed"
        })
        .assert_failed("closed", "timeout", "while resolving the name");
}
