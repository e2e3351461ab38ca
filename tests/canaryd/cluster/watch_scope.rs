//! Memory follows what is read of a cluster, and the number of watches does not.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::binary::{Folder, Report, canary};
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;
use crate::support::pool::busy_core;

fn create(cluster: &Cluster, plural: &str, namespace: &str, object: Value) {
    let path = format!("/api/v1/namespaces/{namespace}/{plural}");
    cluster.request(Method::POST, &path, Some(&object)).unwrap();
}

fn patch(cluster: &Cluster, plural: &str, name: &str, patch: Value) {
    let path = format!("/api/v1/namespaces/default/{plural}/{name}");
    cluster.request(Method::PATCH, &path, Some(&patch)).unwrap();
}

fn peak_mebibytes(daemon: &Daemon) -> usize {
    let status = format!("/proc/{}/status", daemon.process.0.id());
    let status = std::fs::read_to_string(status).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes: usize = peak
        .unwrap()
        .trim()
        .trim_end_matches(" kB")
        .parse()
        .unwrap();
    kibibytes >> 10
}

fn serve(cluster: &Cluster, spec: &str) -> (Daemon, Folder) {
    let folder = Folder::with_spec(&canary(spec));
    let daemon = Daemon::serve(&folder, &["--kubeconfig", &cluster.kubeconfig()]);
    daemon.await_report("a pass", Report::ok);
    (daemon, folder)
}

fn lists(cluster: &Cluster) -> Vec<String> {
    let lists = cluster
        .requests()
        .into_iter()
        .filter(|one| one.verb == "list");
    let mut uris = Vec::from_iter(lists.map(|one| one.uri.replace("%3D", "=")));
    uris.sort();
    uris
}

#[test]
fn the_api_server_is_asked_only_for_the_names_namespaces_and_selectors_that_are_read() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    cluster.kubectl_line("create configmap settings --from-literal=k=v");
    cluster.kubectl_line("create serviceaccount robot");
    let spec = "
params:
- {name: key, valueFrom: {configMapKeyRef: {name: settings, key: k}}}
- {name: field, valueFrom: {objectFieldRef: {apiVersion: v1, kind: ServiceAccount, name: robot, fieldPath: metadata.name}}}
steps:
- {name: a, kubernetesResource: {kind: Pod, name: web, allowEmpty: true}, assert: [params.key != params.field]}
- {name: b, kubernetesResource: {kind: Pod, namespace: '*', fieldSelector: 'spec.nodeName=n1,spec.priority=1', allowEmpty: true}}
- {name: c, kubernetesResource: {kind: ResourceQuota, labelSelector: app=shop, allowEmpty: true}}
- {name: d, kubernetesResource: {kind: LimitRange, namespaceSelector: 'kubernetes.io/metadata.name in (default,kube-public)', allowEmpty: true}}
";
    let (_daemon, folder) = serve(&cluster, spec);
    let mut of_daemon = lists(&cluster);
    of_daemon.retain(|uri| !uri.starts_with("/api/v1/namespaces?"));
    let of_one_namespace = [
        "configmaps?&fieldSelector=metadata.name=settings&limit=500",
        "limitranges?&limit=500",
        "pods?&fieldSelector=metadata.name=web&limit=500",
        "resourcequotas?&labelSelector=app=shop&limit=500",
        "serviceaccounts?&fieldSelector=metadata.name=robot&limit=500",
    ];
    let mut expected =
        Vec::from(of_one_namespace.map(|end| format!("/api/v1/namespaces/default/{end}")));
    expected.push("/api/v1/namespaces/kube-public/limitranges?&limit=500".into());
    expected.push("/api/v1/pods?&fieldSelector=spec.nodeName=n1&limit=500".into());
    assert_eq!(of_daemon, expected);

    let run = folder.canaryd(&["run", "spec.yaml", "--kubeconfig", &cluster.kubeconfig()]);
    assert_eq!(run.code, 0, "{}", run.stdout);
    let mut of_both = lists(&cluster);
    of_both.retain(|uri| uri.contains("/configmaps?"));
    assert_eq!(of_both, [&*expected[0]; 2]);
}

#[test]
fn large_objects_that_nobody_reads_take_no_memory() {
    let _core = busy_core();
    // It stores more than a reused cluster can be reset from.
    let Some(cluster) = Cluster::dedicated() else {
        return;
    };
    let bulk = |index: usize, size: usize| {
        let data = json!({"word": "old", "bulk": format!("{index:08}").repeat(size / 8)});
        let metadata = json!({"name": format!("c{index}"), "labels": {"n": index.to_string()}});
        create(
            &cluster,
            "configmaps",
            "default",
            json!({"metadata": metadata, "data": data}),
        );
    };
    // Too large for a shared watch to keep before they are read.
    (0..12).for_each(|index| bulk(index, 20_000));
    let spec = "
schedule: '@every 1s'
steps:
- name: named
  forEach: range(11) | list
  kubernetesResource: {kind: ConfigMap, name: c$(item)}
  assert: ['result.resources[0].data.word == \"old\"']
- name: selected
  kubernetesResource: {kind: ConfigMap, labelSelector: n=11}
  assert: ['result.resources[0].data.word == \"old\"']
";
    let alone = peak_mebibytes(&serve(&cluster, spec).0);
    (100..340).for_each(|index| bulk(index, 200_000));
    let (daemon, _folder) = serve(&cluster, spec);
    let beside_46_mebibytes = peak_mebibytes(&daemon);
    assert!(
        beside_46_mebibytes < alone + 35,
        "{beside_46_mebibytes} MiB, and {alone} MiB alone"
    );

    // What was fetched follows the watch, with no further request.
    let asked = cluster.requests().len();
    for index in 0..12 {
        patch(
            &cluster,
            "configmaps",
            &format!("c{index}"),
            json!({"data": {"word": "new"}}),
        );
    }
    daemon.await_metrics("every change", |metrics| {
        metrics.values("canaryd_check_success", "") == [0.0; 12]
    });
    assert_eq!(cluster.requests().len(), asked);
}

#[test]
fn thousands_of_names_take_few_watches_and_no_secret_is_fetched_unread() {
    let _core = busy_core();
    let Some(cluster) = Cluster::start() else {
        return;
    };
    for name in (0..20)
        .map(|index| format!("s{index}"))
        .chain(["unread".into()])
    {
        let secret = json!({"metadata": {"name": name}, "stringData": {"word": "old"}});
        create(&cluster, "secrets", "default", secret);
    }
    let spec = "
schedule: '@every 1s'
steps:
- {name: pods, forEach: range(2000) | list, kubernetesResource: {kind: Pod, name: p$(item), allowEmpty: true}}
- {name: absent, forEach: range(1100) | list, secret: {name: x$(item), allowEmpty: true}}
- {name: words, forEach: range(20) | list, secret: {name: s$(item)}, assert: ['result.data.word == \"old\"']}
";
    let (daemon, _folder) = serve(&cluster, spec);
    let watches = ["pods", "secrets"].map(|kind| cluster.count("watch", kind));
    assert!(watches.iter().all(|count| *count <= 20), "{watches:?}");
    assert!(lists(&cluster).len() <= 60, "{:#?}", lists(&cluster));
    assert!(!lists(&cluster).concat().contains("unread"));

    patch(
        &cluster,
        "secrets",
        "s19",
        json!({"stringData": {"word": "new"}}),
    );
    daemon.await_metrics("the new word", |metrics| {
        let words = metrics.values("canaryd_check_success", "step=\"words\"");
        words.iter().sum::<f64>() == 19.0
    });
}
