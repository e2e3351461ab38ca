//! A daemon's shared watches, against a real API server.

use crate::support::binary::{Folder, Report, canary, list};
use crate::support::cluster::{Cluster, definition};
use crate::support::daemon::{Daemon, retrying_soon};
use crate::support::eventually;
use crate::support::lookups::resource;
use crate::support::pool::busy_core;

fn ingress(namespace: &str, name: &str) -> String {
    format!(
        "---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{namespace: {namespace}, name: {name}, labels: {{app: {name}}}}}
spec: {{rules: [{{host: {name}.test}}]}}
"
    )
}

fn every_second(steps: &[String]) -> Folder {
    Folder::with_spec(&canary(&format!(
        "schedule: '@every 1s'\nsteps:\n{}",
        steps.concat()
    )))
}

fn on_change(step: &str) -> String {
    canary(&format!(
        "schedule: '0 0 29 2 *'\nrunOnChange: true\nsteps:\n{step}"
    ))
}

#[track_caller]
fn await_count(daemon: &Daemon, step: &str, count: usize) {
    daemon.await_report(&format!("{count} objects in {step}"), |report| {
        report.step(step)["results"][0]["details"]["count"] == count
    });
}

#[track_caller]
fn await_reason(daemon: &Daemon, step: &str, reason: &str) -> Report {
    daemon.await_report(&format!("{reason} in {step}"), |report| {
        report.step(step)["results"][0]["reason"] == reason
    })
}

fn runs(daemon: &Daemon, step: &str) -> f64 {
    let runs = (daemon.metrics()).value("canaryd_check_runs_total", &format!("step=\"{step}\""));
    runs.unwrap_or_default()
}

fn await_more_runs(daemon: &Daemon, step: &str, more: f64) {
    let wanted = runs(daemon, step) + more;
    eventually("further runs", || match runs(daemon, step) {
        seen if seen >= wanted => Ok(()),
        seen => Err(format!("{seen} of {wanted}")),
    });
}

#[test]
fn five_hundred_canaries_in_different_namespaces_share_a_few_lists_and_watches() {
    let _core = busy_core();
    let Some(cluster) = Cluster::start() else {
        return;
    };
    cluster.kubectl_line("create namespace team-7");
    cluster.apply(&ingress("team-7", "shop"));
    let canaries = (0..500).map(|index| {
        format!(
            "---
kind: Canary
metadata: {{name: reader, namespace: team-{index}}}
spec:
  schedule: '@every 2s'
  steps: [{{name: find{index}, kubernetesResource: {{kind: ing, labelSelector: app!=x{index}, allowEmpty: true}}}}]
"
        )
    });
    let folder = Folder::with_spec(&canaries.collect::<String>());
    let daemon = Daemon::serve(&folder, &["--kubeconfig", &cluster.kubeconfig()]);
    daemon.await_report("every Canary passing", |report| {
        let canaries = list(&report.0["canaries"]).iter();
        canaries.filter(|canary| canary["ok"] == true).count() == 500
    });
    await_count(&daemon, "find7", 1);
    await_count(&daemon, "find8", 0);
    let before = cluster.requests();

    cluster.apply(&ingress("team-7", "blog"));
    await_count(&daemon, "find7", 2);
    cluster.kubectl_line("delete ingress --all --namespace team-7");
    await_count(&daemon, "find7", 0);
    assert_eq!(cluster.requests(), before);
    // The first 16 have watches of their own, and the others share one. Two requests discover kinds,
    // and four follow the IngressClasses and the Namespace of the one Ingress.
    let counts = ["list", "watch"].map(|verb| cluster.count(verb, "ingresses"));
    assert_eq!((counts, before.len()), ([17, 17], 40));
}

#[test]
fn an_expired_watch_and_an_outage_never_look_like_an_empty_list() {
    let Some(mut cluster) = Cluster::start() else {
        return;
    };
    cluster.apply(&[ingress("default", "a"), ingress("default", "b")].concat());
    let folder = every_second(&[
        resource("find", "kind: Ingress"),
        "- {name: each, forEach: find.endpoints, target: $(item.host), tcp: {address: '127.0.0.1:1'}, expectFailure: [connect]}\n".into(),
    ]);
    let daemon = Daemon::serve(
        &folder,
        &[
            "--kubeconfig",
            &cluster.kubeconfig(),
            "--log-level",
            "debug",
        ],
    );
    await_count(&daemon, "find", 2);

    // A new API server knows nothing of the version at which the frozen daemon stopped.
    daemon.process.signal("STOP");
    cluster.kubectl_line("create configmap to-move-the-version-on");
    cluster.restart_api_server();
    cluster.kubectl_line("delete ingress b");
    cluster.apply(&ingress("default", "c"));
    daemon.process.signal("CONT");
    daemon.await_report("the changes", |report| {
        report.targets("each") == ["a.test", "c.test"]
    });
    assert!(
        daemon.log().contains("too old resource version"),
        "{}",
        daemon.log()
    );
    let failures = daemon
        .metrics()
        .value("canaryd_check_failures_total", "step=\"find\"");
    assert_eq!(failures, Some(0.0));

    cluster.stop_api_server();
    let report = await_reason(&daemon, "find", "unavailable");
    report.assert_failed("find", "unavailable", "cannot reach the API server");
    assert_eq!(report.step("find")["stale"], true);
    assert_eq!(report.targets("each"), ["a.test", "c.test"]);

    cluster.start_api_server();
    cluster.apply(&ingress("default", "d"));
    await_count(&daemon, "find", 3);
    await_more_runs(&daemon, "find", 1.0);
    // A series starts again from zero if its target is ever gone for one run.
    let metrics = daemon.metrics();
    let runs = |labels| metrics.value("canaryd_check_runs_total", labels);
    assert_eq!(runs("target=\"a.test\""), runs("step=\"find\""));
}

#[test]
fn an_api_server_that_is_slow_to_answer_delays_no_run() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    cluster.apply(&ingress("default", "a"));
    let folder = every_second(&[resource("find", "kind: Ingress")]);
    let daemon = Daemon::serve(&folder, &["--kubeconfig", &cluster.kubeconfig()]);
    await_count(&daemon, "find", 1);

    cluster.api_server().signal("STOP");
    await_more_runs(&daemon, "find", 3.0);
    cluster.api_server().signal("CONT");
    cluster.apply(&ingress("default", "b"));
    await_count(&daemon, "find", 2);
    let failures = daemon.metrics().value("canaryd_check_failures_total", "");
    assert_eq!(failures, Some(0.0));
}

#[test]
fn a_definition_that_is_installed_later_is_taken_up() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let folder = Folder::with_spec(&on_change(&resource("find", "kind: Site")));
    let daemon = Daemon::serve(&folder, &["--kubeconfig", &cluster.kubeconfig()]);
    await_reason(&daemon, "find", "missing").assert_failed("find", "missing", "no kind \"Site\"");

    cluster.apply(&definition("lab.test", "Site", "sites"));
    cluster.apply("{apiVersion: lab.test/v1, kind: Site, metadata: {name: first}}");
    await_count(&daemon, "find", 1);

    cluster.kubectl_line("delete crd sites.lab.test");
    await_reason(&daemon, "find", "missing");
}

#[test]
fn only_a_change_to_the_answer_causes_a_run() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    cluster.apply(&ingress("default", "shop"));
    let narrow = on_change(&resource(
        "narrow",
        "kind: Ingress, labelSelector: app=shop",
    ));
    let wide = on_change(&resource("wide", "kind: Ingress")).replace("name: test", "name: wide");
    let folder = Folder::with_spec(&format!("{narrow}---\n{wide}"));
    let daemon = Daemon::serve(&folder, &["--kubeconfig", &cluster.kubeconfig()]);
    await_count(&daemon, "narrow", 1);

    for (name, count) in [("blog", 2), ("wiki", 3)] {
        cluster.apply(&ingress("default", name));
        await_count(&daemon, "wide", count);
    }
    assert_eq!(runs(&daemon, "narrow"), 1.0);
    cluster.kubectl_line("label ingress blog app=shop --overwrite");
    await_count(&daemon, "narrow", 2);

    // Endpoints are worked out once for an object, and again when it changes.
    cluster.apply(&ingress("default", "shop").replace("host: shop.test", ""));
    let await_message = |message: &str| {
        daemon.await_report(message, |report| {
            let seen = report.step("narrow")["message"].as_str();
            seen.is_some_and(|seen| seen.split(':').next() == Some(message))
        })
    };
    await_message("2 ingresses, 1 endpoint, 1 left out with no address to call");
    cluster.set_status(
        "/apis/networking.k8s.io/v1/namespaces/default/ingresses/shop",
        serde_json::json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.2"}]}}),
    );
    await_message("2 ingresses, 2 endpoints");
}

#[test]
fn rights_to_one_namespace_are_enough_and_a_new_rule_is_noticed() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    cluster.apply(&ingress("default", "shop"));
    for line in [
        "create serviceaccount reader",
        "create role reader --verb=list,watch --resource=ingresses",
        "create role lister --verb=list --resource=services",
        "create rolebinding reader --role=reader --serviceaccount=default:reader",
        "create rolebinding lister --role=lister --serviceaccount=default:reader",
        "create clusterrole reader --verb=list,watch --resource=services",
    ] {
        cluster.kubectl_line(line);
    }
    let folder = every_second(&[
        resource("own", "kind: Ingress"),
        resource("other", "kind: Ingress, namespace: kube-system"),
        resource("services", "kind: Service"),
    ]);
    let kubeconfig = cluster.kubeconfig_of("default", "reader");
    let command = folder.command(&["serve", "spec.yaml", "--kubeconfig", &kubeconfig]);
    let daemon = Daemon::start(retrying_soon(command));
    await_count(&daemon, "own", 1);
    (daemon.report())
        .assert_failed(
            "other",
            "forbidden",
            "may not list ingresses.networking.k8s.io in namespace kube-system",
        )
        .assert_failed(
            "services",
            "forbidden",
            "may not watch services in namespace default",
        );

    cluster.kubectl_line(
        "create clusterrolebinding reader --clusterrole=reader --serviceaccount=default:reader",
    );
    cluster.apply(&ingress("default", "blog"));
    await_count(&daemon, "own", 2);
    await_count(&daemon, "services", 1);
}

#[test]
fn secrets_are_filtered_on_the_server() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    cluster.kubectl_line("create secret generic login --from-literal=word=old");
    let folder = every_second(&[
        "- {name: stored, secret: {namespace: '*', type: kubernetes.io/tls, labelSelector: app=a, allowEmpty: true}}\n".into(),
        "- {name: login, secret: {name: login}, assert: ['result.data.word == \"new\"']}\n".into(),
    ]);
    let daemon = Daemon::serve(&folder, &["--kubeconfig", &cluster.kubeconfig()]);
    await_reason(&daemon, "login", "assert");
    cluster
        .apply("{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {word: new}}");
    daemon.await_report("the new word", Report::ok);

    let requests = cluster.requests();
    let lists = requests.iter().filter(|request| request.verb == "list");
    assert_eq!(
        lists.map(|request| &*request.uri).collect::<Vec<_>>(),
        [
            "/api/v1/secrets?&fieldSelector=type%3Dkubernetes.io%2Ftls&labelSelector=app%3Da&limit=500",
            "/api/v1/namespaces/default/secrets?&fieldSelector=metadata.name%3Dlogin&limit=500",
        ]
    );
}
