//! Empty is not unknown: what a daemon checks while a lookup finds nothing, or gets no answer.

use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::names::Names;
use crate::support::web::{Web, answering};

fn following(names: &Names, web: &Web, stale_for: &str) -> Folder {
    Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
steps:
  - {{name: find, dns: {{name: pool.test, server: 'tcp://{}', staleFor: {stale_for}}}}}
  - {{name: probe, forEach: find.records, http: {{url: 'http://$(item.host):{}/'}}}}",
        names.address, web.port
    )))
}

#[test]
fn an_unanswered_lookup_fails_and_its_last_targets_are_still_checked() {
    let Some(names) = Names::start("pool A 127.0.0.1") else {
        return;
    };
    let web = Web::http(answering(200, ""));
    let folders = ["1h", "2s"].map(|stale_for| following(&names, &web, stale_for));
    let [patient, hasty] = folders.each_ref().map(|folder| Daemon::serve(folder, &[]));
    patient.await_report("a pass", |report| report.ok());
    hasty.await_report("a pass", |report| report.ok());
    drop(names);

    let expired = hasty.await_report("the answer to expire", |report| {
        report.step("probe")["status"] == "skipped"
    });
    assert_eq!(expired.step("find")["stale"], false);
    let report = patient.await_report("a stale answer", |report| {
        report.step("find")["stale"] == true
    });
    assert!(!report.ok());
    report.assert_failed("find", "dns", "going on with the answer of");
    assert_eq!(report.result("probe")["ok"], true);
    assert_eq!(
        patient.metrics().value("canaryd_step_targets", "find"),
        Some(1.0)
    );
    assert_eq!(folders[0].run(&[]).step("probe")["status"], "skipped");
}

#[test]
fn an_empty_lookup_fails_and_its_old_targets_go() {
    let Some(names) = Names::start("pool A 127.0.0.1") else {
        return;
    };
    let web = Web::http(answering(200, ""));
    let folder = following(&names, &web, "1h");
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_report("a pass", |report| report.ok());
    names.replace("other A 127.0.0.1");
    let report = daemon.await_report("a failure", |report| !report.ok());
    report.assert_failed("find", "empty", "NXDOMAIN");
    assert_eq!(
        (
            &report.step("find")["stale"],
            &report.step("probe")["status"]
        ),
        (&false.into(), &"passed".into())
    );
    assert_eq!(
        daemon.metrics().value("canaryd_check_success", "probe"),
        None
    );
}

#[test]
fn a_lookup_over_items_joins_its_lists() {
    let Some(names) = Names::start("a A 127.0.0.1\nb A 127.0.0.2\nb A 127.0.0.3") else {
        return;
    };
    let report = names.run(&canary("
- {name: find, forEach: [b, none, a], dns: {name: $(item).test, allowEmpty: true}}
- {name: nothing, forEach: [], dns: {name: $(item).test}}
- {name: closed, forEach: find.records + nothing.records, expectFailure: connect, tcp: {address: '$(item.host):1'}}"));
    assert_eq!(
        report.assert_ok().targets("closed"),
        ["127.0.0.1:1", "127.0.0.2:1", "127.0.0.3:1"]
    );
}
