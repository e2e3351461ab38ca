//! A Canary, its status and its ConfigMap as a released operator left them, taken over by this one.

use reqwest::Method;
use serde_json::{Value, json};

use super::facts::{Facts, is_recording};
use crate::support::binary::{Folder, list};
use crate::support::flags::{Client, Dependency};
use crate::support::lab::free_port;
use crate::support::operator::{Release, canary_in, condition, path};
use crate::support::pki::Issued;
use crate::support::project::{project_files, project_path};
use crate::support::{eventually, runtime};

/// Its first step waits for the test, so that the test decides when a run ends.
const SPEC: &str = "
schedule: '@every 1h'
failureThreshold: 3
params:
  - {name: url, valueFrom: {configMapKeyRef: {name: site, key: url}}}
steps:
  - {name: web, target: shop, timeout: 5m, http: {url: $(params.url)}}
  - {name: skipped, needs: [web], config: {value: 1}}
  - {name: backends, config: {value: [a, b], flag: true, configMap: {name: out, key: backends}}}
  - {name: each, forEach: [eu, us], target: $(item), config: {value: {name: $(item)}}}
";

#[test]
fn the_operator_takes_over_what_a_release_has_stored() {
    if is_recording() {
        return record();
    }
    let files = project_files("tests/contract/stored");
    assert!(!files.is_empty());
    for file in files {
        take_over(serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap());
    }
}

fn take_over(stored: Value) {
    let (canary, status) = (&stored["canary"], &stored["canary"]["status"]);
    let namespace = canary["metadata"]["namespace"].as_str().unwrap();
    let Some((release, site)) = prepare(namespace) else {
        return;
    };
    let create = |plural, object: &Value| {
        let path = path(plural, namespace, "");
        (release.cluster.request(Method::POST, &path, Some(object))).unwrap()
    };
    let (at, output_at) = (
        path("canaries", namespace, "shop"),
        path("configmaps", namespace, "out"),
    );
    let mut output = stored["configMap"].clone();
    output["metadata"]["ownerReferences"][0]["uid"] =
        create("canaries", canary)["metadata"]["uid"].clone();
    let output = create("configmaps", &output);
    release.cluster.set_status(&at, status.clone());
    assert_eq!(release.get(&at)["status"], *status, "the CRD prunes it");

    site.hang();
    let flags_port = free_port();
    let operator = release.operator(&["--flags-listen", &format!("127.0.0.1:{flags_port}")]);
    site.await_requests(1);
    let shown = || operator.report().0["canaries"][0].clone();
    assert_holds(&shown(), &stored["shown"], "before its own run, the API");
    assert_eq!(Client::to(flags_port).fetch("").0, stored["flags"]);
    assert_holds(&release.get(&at)["status"], status, "the status");

    site.answer(503);
    eventually("a run of its own", || match shown() {
        now if now["startedAt"] != stored["shown"]["startedAt"] => Ok(()),
        now => Err(format!("{now:#}")),
    });
    // A request for a run makes it write the status, whether or not anything is new.
    let annotations = json!({"canaryd.dev/run-at": "again"});
    release.patch(&at, json!({"metadata": {"annotations": annotations}}));
    let after = release.await_object(&at, "the run", |canary| {
        canary["status"]["lastHandledRunAt"] == "again"
    });
    let lasting = without(status, &["lastHandledRunAt", "message", "runStartedAt"]);
    assert_holds(&after["status"], &lasting, "after a run, the status");
    assert_eq!(release.get(&output_at)["data"], output["data"]);
    assert_holds(
        &release.get(&output_at),
        &without(&output, &["managedFields", "resourceVersion"]),
        "the ConfigMap",
    );
}

fn record() {
    let printed = Folder::new().canaryd(&["--version"]).stdout;
    let version = printed.split_whitespace().last().unwrap();
    let file = project_path(&format!("tests/contract/stored/{version}.json"));
    if file.exists() {
        return;
    }
    let namespace = format!("stored-{}", version.replace('.', "-"));
    let (release, site) = prepare(&namespace).unwrap();
    site.answer(503);
    let annotated = "name: shop, annotations: {canaryd.dev/run-at: first}";
    let manifest = canary_in(&namespace, "shop", SPEC).replacen("name: shop", annotated, 1);
    release.cluster.apply(&manifest);
    let first = release.operator(&[]);
    release.await_state(&namespace, "shop", "failing");
    first.process.signal("TERM");
    let read = |plural, name| release.get(&path(plural, &namespace, name));
    let (canary, output) = (read("canaries", "shop"), read("configmaps", "out"));

    // What the release itself shows when it takes over.
    site.hang();
    let (asked, flags_port) = (site.web.requests().len(), free_port());
    let second = release.operator(&["--flags-listen", &format!("127.0.0.1:{flags_port}")]);
    site.await_requests(asked + 1);
    let assigned = [
        "creationTimestamp",
        "managedFields",
        "resourceVersion",
        "uid",
    ];
    let stored = json!({
        "canary": without(&canary, &assigned),
        "configMap": without(&output, &assigned),
        "shown": second.report().0["canaries"][0],
        "flags": Client::to(flags_port).fetch("").0,
    });
    std::fs::write(file, format!("{stored:#}\n")).unwrap();
}

/// A namespace whose ConfigMap `site` holds the URL of the dependency.
fn prepare(namespace: &str) -> Option<(Release, Dependency)> {
    let (release, site) = (Release::shared(namespace, &[])?, Dependency::up());
    let object = json!({"metadata": {"name": "site"}, "data": {"url": site.web.url("/")}});
    let at = path("configmaps", namespace, "");
    (release.cluster.request(Method::POST, &at, Some(&object))).unwrap();
    Some((release, site))
}

#[test]
fn the_operator_keeps_its_own_metrics_and_its_webhook() {
    let Some((release, _site)) = prepare("contract") else {
        return;
    };
    let identity = Issued::root("Root");
    let leaf = identity.issue(&["127.0.0.1"]);
    release.folder.write("tls.crt", &leaf.chain);
    release.folder.write("tls.key", &leaf.key);
    let listen = format!("127.0.0.1:{}", free_port());
    let files = ["--webhook-cert", "tls.crt", "--webhook-key", "tls.key"];
    let operator = release.operator(&[&["--webhook-listen", &listen], &files[..]].concat());
    // That ConfigMap is not canaryd's, so the output is refused.
    let spec = "steps: [{name: a, config: {value: 1, configMap: {name: site, key: a}}}]";
    release.apply_canary("contract", "refused", spec);
    let at = path("canaries", "contract", "refused");
    release.await_object(&at, "the refusal", |canary| {
        condition(&canary["status"], "Ready")["reason"] == "OutputRefused"
    });
    let name = "canaryd_canary_output_refused";
    let metrics = operator.await_metrics(name, |metrics| metrics.value(name, "").is_some());
    let own = metrics.0.lines().filter(|line| line.contains(name));
    let mut facts = Facts::default();
    facts.add_metrics(&Vec::from_iter(own).join("\n"));

    let root = reqwest::Certificate::from_pem(identity.pem.as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([root]);
    let review = json!({"request": {
        "uid": "1", "operation": "CREATE", "namespace": "contract",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "object": {"metadata": {"name": "app"}, "spec": {"containers": []}},
    }});
    let request = (client.build().unwrap()).post(format!("https://{listen}/mutate-pods"));
    let answer = runtime().block_on(async { request.json(&review).send().await?.json().await });
    facts.add_json("/mutate-pods", &answer.unwrap());
    facts.assert_keeps("operator");
}

#[track_caller]
fn assert_holds(found: &Value, wanted: &Value, what: &str) {
    assert!(
        holds(found, wanted),
        "{what} is {found:#}\nand was {wanted:#}"
    );
}

/// Whether `found` is `wanted` but for added keys, and added items between the wanted ones.
fn holds(found: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(key, value)| holds(&found[key], value)),
        Value::Array(items) => {
            let mut rest = list(found).iter();
            items.iter().all(|item| rest.any(|it| holds(it, item)))
        }
        _ => found == wanted,
    }
}

/// A copy that lacks these keys at any depth.
fn without(value: &Value, keys: &[&str]) -> Value {
    match value {
        Value::Object(fields) => (fields.iter())
            .filter(|(key, _)| !keys.contains(&key.as_str()))
            .map(|(key, value)| (key.clone(), without(value, keys)))
            .collect(),
        Value::Array(items) => items.iter().map(|item| without(item, keys)).collect(),
        _ => value.clone(),
    }
}
