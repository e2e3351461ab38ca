//! What ends an incident, and what does not.

use super::{Proxy, await_open, reread};
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::names::Names;

#[test]
fn a_lookup_that_answers_ends_an_incident_and_one_that_fails_does_not() {
    let Some(names) = Names::start("pool A 127.0.0.1\npool A 127.0.0.2") else {
        return;
    };
    let proxy = Proxy::start();
    proxy.answer("*", 503);
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
steps:
  - {{name: find, target: lookup, dns: {{name: pool.test, server: 'tcp://{}', staleFor: 0s}}}}
  - {{name: get, forEach: find.records, target: $(item.host), http: {{url: '{}$(item.host)'}}}}",
        names.address,
        proxy.web.url("/")
    )));
    let daemon = Daemon::serve(&folder, &[]);
    let both = await_open(&daemon, &["127.0.0.1", "127.0.0.2"]);
    names.replace("pool A 127.0.0.1");
    await_open(&daemon, &["127.0.0.1"]);
    assert_eq!(reread(&daemon, &both[1])["outcome"], "gone");

    drop(names);
    assert_eq!(
        await_open(&daemon, &["127.0.0.1", "lookup"])[0]["id"],
        both[0]["id"]
    );
}

#[test]
fn an_edit_keeps_an_incident_and_when_or_suspend_pauses_it() {
    let proxy = Proxy::start();
    proxy.answer("*", 503);
    let spec = |fields: &str, of_step: &str| {
        canary(&format!(
            "{{schedule: '@every 1s', steps: [{}], {fields}}}",
            proxy.step(2, of_step)
        ))
    };
    let folder = Folder::with_spec(&spec("", ""));
    let daemon = Daemon::serve(&folder, &[]);
    let both = await_open(&daemon, &["app0", "app1"]);

    folder.write(
        "spec.yaml",
        spec("", "when: item == 0, failureThreshold: 9"),
    );
    assert_eq!(await_open(&daemon, &["app0"])[0]["id"], both[0]["id"]);
    assert_eq!(reread(&daemon, &both[1])["outcome"], "paused");

    folder.write("spec.yaml", spec("suspend: true", ""));
    await_open(&daemon, &[]);
    let paused = reread(&daemon, &both[0]);
    assert_eq!(paused["outcome"], "paused");

    folder.write("spec.yaml", spec("", ""));
    let again = await_open(&daemon, &["app0", "app1"]);
    let time = |it: &serde_json::Value| it.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(time(&again[0]["startedAt"]) > time(&paused["endedAt"]));
    assert_eq!(again[0]["key"], both[0]["key"]);
}

#[test]
fn only_a_dead_target_has_an_incident_beside_flaky_ones() {
    let web = super::states::scripted();
    let folder = Folder::with_spec(&canary(&format!(
        "
schedule: '@every 1s'
failureThreshold: 3
steps: [{{name: get, forEach: [x, pxx, pxp, ppx], target: $(item), http: {{url: '{}$(item)'}}}}]",
        web.url("/")
    )));
    let daemon = Daemon::serve(&folder, &[]);
    daemon.await_metrics("seven runs", |it| {
        it.value("canaryd_check_runs_total", "") >= Some(7.0)
    });
    await_open(&daemon, &["x"]);
    assert_eq!(
        super::get_json(&daemon, "/api/v1/incidents?state=all")["total"],
        1
    );
}
