//! An application that has nothing but its Pod's variables, and the operator's replicas.

use serde_json::{Value, json};

use super::application::Application;
use super::await_clients;
use super::installed::{Installed, NAMESPACE, pod, variables};
use crate::support::binary::list;
use crate::support::daemon::Daemon;
use crate::support::flags::{Client, Dependency, flag_step};
use crate::support::lab::free_port;

fn reading(verdict: bool) -> Value {
    json!({"flags-tenant/db": verdict, "flags-tenant/db/pool": {"items": ["a", "b"]}})
}

fn application(installed: &Installed, name: &str, port: u16) -> Option<Application> {
    installed.configure(name, &format!("{{port: {port}}}"));
    let (stored, _) = installed.create(&pod(name, Some(name)));
    let variables = variables(&stored["spec"]["containers"][0]).into_iter();
    let variables = variables.map(|(name, value)| (name, value.as_str().unwrap().to_owned()));
    Application::start(
        variables.collect(),
        &["boolean:flags-tenant/db", "object:flags-tenant/db/pool"],
    )
}

fn await_leading(replica: &Daemon, is_leading: bool) {
    replica.await_metrics("its role", |metrics| {
        metrics.value("canaryd_leader", "") == Some(is_leading.into())
    });
}

fn stop(mut replica: Daemon) {
    replica.process.signal("TERM");
    replica.process.0.wait().unwrap();
}

#[test]
fn applications_follow_any_replica_through_a_takeover_and_a_restart() {
    let Some(installed) = Installed::new() else {
        return;
    };
    let (database, ports) = (Dependency::up(), [free_port(), free_port()]);
    let leader = installed.replica_with_webhook(ports[0]);
    await_leading(&leader, true);
    let canary = database.canary(NAMESPACE, "db", &flag_step("pool", "[a, b]"));
    installed.release.cluster.apply(&canary);
    installed.release.await_state(NAMESPACE, "db", "passing");
    let standby = installed.replica(ports[1], &[]);
    let first = application(&installed, "first", ports[0]);
    let Some(applications) = first.zip(application(&installed, "second", ports[1])) else {
        return;
    };
    let both_read = |verdicts: &[bool]| {
        let readings = Vec::from_iter(verdicts.iter().copied().map(reading));
        for application in [&applications.0, &applications.1] {
            assert_eq!(application.await_flags(readings.last().unwrap()), readings);
        }
    };
    both_read(&[true]);
    database.answer(503);
    both_read(&[true, false]);
    await_leading(&standby, false);

    // No run ends meanwhile, so whatever is served has come from status.
    database.hang();
    stop(leader);
    await_leading(&standby, true);
    assert_eq!(Client::to(ports[1]).fetch(NAMESPACE).0, reading(false));
    stop(standby);
    let restarted = ports.map(|port| installed.replica(port, &[]));
    for (replica, port) in restarted.iter().zip(ports) {
        await_clients(replica, 1);
        assert_eq!(Client::to(port).fetch(NAMESPACE).0, reading(false));
    }
    database.answer(200);
    both_read(&[true, false, true]);
}

#[test]
fn a_spec_that_stops_loading_takes_away_no_value() {
    let Some(installed) = Installed::new() else {
        return;
    };
    let (database, ports) = (Dependency::up(), [free_port(), free_port()]);
    let canary = database.canary(NAMESPACE, "db", &flag_step("pool", "[a, b]"));
    installed.release.cluster.apply(&canary);
    let _replicas = ports.map(|port| installed.replica(port, &[]));
    let mut calls = ports.map(|port| Client::to(port).sync(NAMESPACE));
    for call in &mut calls {
        while call.receive().0 != reading(true) {}
    }
    installed
        .release
        .cluster
        .apply(&canary.replace("timeout", "timout"));
    installed.release.await_state(NAMESPACE, "db", "invalid");
    database.answer(503);
    installed.release.cluster.apply(&canary);
    for call in &mut calls {
        assert_eq!(call.receive().keys(), ["flags-tenant/db/pool"]);
        assert_eq!(call.receive().0, reading(false));
    }
}

#[test]
fn a_tenant_cannot_dial_the_flags_or_the_webhook() {
    let Some(installed) = Installed::new() else {
        return;
    };
    let port = free_port();
    let _operator = installed.replica_with_webhook(port);
    let steps = [("flags", port), ("webhook", installed.webhook_port)]
        .map(|(name, port)| format!("- {{name: {name}, tcp: {{address: '127.0.0.1:{port}'}}}}\n"));
    installed
        .release
        .apply_canary(NAMESPACE, "curious", &steps.concat());
    let status = installed
        .release
        .await_state(NAMESPACE, "curious", "failing");
    let reasons = list(&status["steps"])
        .iter()
        .map(|step| &step["failures"][0]["reason"]);
    assert_eq!(Vec::from_iter(reasons), ["forbidden"; 2]);
}

#[test]
fn a_standby_that_has_lost_the_api_server_sends_its_clients_away() {
    let Some(mut installed) = Installed::new() else {
        return;
    };
    let (database, ports) = (Dependency::up(), [free_port(), free_port()]);
    let leader = installed.replica(ports[0], &[]);
    await_leading(&leader, true);
    let canary = database.canary(NAMESPACE, "db", &flag_step("pool", "[a, b]"));
    installed.release.cluster.apply(&canary);
    installed.release.await_state(NAMESPACE, "db", "passing");
    let _standby = installed.replica(ports[1], &["--lease-renew-deadline=2s"]);
    let [mut of_leader, mut of_standby] = ports.map(|port| Client::to(port).sync(NAMESPACE));
    for call in [&mut of_leader, &mut of_standby] {
        assert_eq!(call.receive().0, reading(true));
    }

    installed.release.cluster_mut().stop_api_server();
    of_standby.await_end();
    database.answer(503);
    assert_eq!(of_leader.receive().0, reading(false));
    // A new client is still better off with the last known flags than with none.
    assert_eq!(
        Client::to(ports[1]).sync(NAMESPACE).receive().0,
        reading(true)
    );
}
