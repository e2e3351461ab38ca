//! A release's life on a real API server. No Pod runs there, so a test starts the operator itself.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde_json::{Value, json};

use super::{FEATURES, HOME, install};
use crate::support::binary::{Folder, Output, canary, list, run};
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::pki::Issued;
use crate::support::web::{Web, answering};

const CANARY_CRD: &str =
    "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/canaries.canaryd.dev";
const WEBHOOK: &str =
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/canaryd.canaryd";

fn get(cluster: &Cluster, path: &str) -> Value {
    cluster.request(Method::GET, path, None).unwrap()
}

fn pod_template(cluster: &Cluster, deployment: &str) -> Value {
    let path = format!("/apis/apps/v1/namespaces/{HOME}/deployments/{deployment}");
    get(cluster, &path)["spec"]["template"].take()
}

fn canary_of(name: &str, shard: &str, url: &str) -> String {
    let spec = json!({"steps": [{"name": "get", "http": {"url": url}}]});
    let metadata = json!({"name": name, "namespace": HOME, "labels": {"canaryd.dev/shard": shard}});
    json!({"apiVersion": "canaryd.dev/v1", "kind": "Canary", "metadata": metadata, "spec": spec})
        .to_string()
}

/// With the Deployment's arguments and its service account, but on loopback.
fn operator(cluster: &Cluster, folder: &Folder, deployment: &str) -> Daemon {
    let template = pod_template(cluster, deployment);
    let arguments = list(&template["spec"]["containers"][0]["args"]).iter();
    let arguments = (arguments.map(|argument| argument.as_str().unwrap()))
        .filter(|argument| !argument.starts_with("--listen="))
        .map(|argument| argument.replace("$(POD_NAME)", deployment));
    let mut command = folder.command(&[]);
    command
        .args(arguments)
        .args(["--kubeconfig", &cluster.kubeconfig_of(HOME, "canaryd")]);
    Daemon::start(command)
}

#[test]
fn shards_run_each_canary_once_and_another_chart_waits_for_its_canary() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let Some(()) = install(&cluster, "shards: [{name: edge}]") else {
        return;
    };
    cluster.kubectl_line("wait --for=condition=Established crd/canaries.canaryd.dev");
    let (folder, web) = (Folder::new(), Web::http(answering(200, "ok")));
    let shards = ["canaryd", "canaryd-edge"].map(|name| operator(&cluster, &folder, name));

    folder.write(
        "shop/Chart.yaml",
        "{apiVersion: v2, name: shop, version: 1.0.0}",
    );
    for (name, shard) in [("far", "edge"), ("near", "mistyped")] {
        folder.write(
            &format!("shop/templates/{name}.yaml"),
            canary_of(name, shard, &web.url("/")),
        );
    }
    let mut helm = cluster.tool("helm").unwrap();
    helm.args(["install", "shop", "--wait", "--timeout=90s"])
        .arg(folder.path("shop"));
    let output = Output::of(&mut helm);
    assert_eq!(output.code, 0, "{}\n{}", output.stderr, shards[0].log());
    assert!(web.requests().len() >= 2, "helm did not wait for the runs");

    // As the manual tells the person on call to try a Canary again.
    let stored = cluster.kubectl_line("get cny far --namespace canaryd -o yaml");
    run(&stored).assert_passed(&["get"]);

    for (shard, name) in shards.iter().zip(["near", "far"]) {
        let metrics = shard.metrics();
        assert_eq!(
            metrics.values("canaryd_canary_success", ""),
            [1.0],
            "{}",
            metrics.0
        );
        assert_eq!(
            metrics.value("canaryd_check_success", &format!("canary=\"{name}\"")),
            Some(1.0)
        );
        assert!(
            !shard.log().to_lowercase().contains("forbidden"),
            "{}",
            shard.log()
        );
    }
}

#[test]
fn crds_are_upgraded_and_outlive_the_release() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let Some(()) = install(&cluster, "") else {
        return;
    };
    cluster.kubectl_line("wait --for=condition=Established crd/canaries.canaryd.dev");
    cluster.apply(&canary_of("kept", "main", "http://127.0.0.1:1"));
    let count = || cluster.kubectl_line("get crds -o name").lines().count();
    assert_eq!(count(), 2);

    // As an older release would have left it.
    let older = json!({"spec": {"names": {"shortNames": null}}});
    cluster
        .request(Method::PATCH, CANARY_CRD, Some(&older))
        .unwrap();
    install(&cluster, FEATURES);
    assert_eq!(
        get(&cluster, CANARY_CRD)["spec"]["names"]["shortNames"],
        json!(["cny"])
    );
    assert_eq!(count(), 8);

    let mut helm = cluster.tool("helm").unwrap();
    let output = Output::of(helm.args(["uninstall", "canaryd", "--namespace", HOME]));
    assert_eq!((output.code, count()), (0, 8), "{}", output.stderr);
    install(&cluster, "");
    get(
        &cluster,
        "/apis/canaryd.dev/v1/namespaces/canaryd/canaries/kept",
    );
}

#[test]
fn the_pod_meets_the_restricted_standard() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let Some(()) = install(
        &cluster,
        "{auth: {secretName: token}, tls: {secretName: routes}}",
    ) else {
        return;
    };
    cluster.kubectl_line("label namespace canaryd pod-security.kubernetes.io/enforce=restricted");
    let create = |pod: &Value| {
        cluster.request(
            Method::POST,
            "/api/v1/namespaces/canaryd/pods?dryRun=All",
            Some(pod),
        )
    };
    let mut pod = pod_template(&cluster, "canaryd");
    pod["metadata"]["name"] = "canaryd".into();
    let mut lax = pod.clone();
    let context = lax["spec"]["containers"][0]["securityContext"].take();
    eventually("the standard in force", || match create(&lax) {
        Err(refusal) if refusal.contains("violates PodSecurity") => Ok(()),
        other => Err(format!("{other:?}")),
    });
    create(&pod).unwrap();
    assert_eq!(context["readOnlyRootFilesystem"], true);
}

#[test]
fn the_webhook_keeps_its_certificate_and_sees_only_annotated_pods() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let Some(()) = install(&cluster, FEATURES) else {
        return;
    };
    let secret = || {
        get(
            &cluster,
            "/api/v1/namespaces/canaryd/secrets/canaryd-webhook",
        )["data"]
            .take()
    };
    let first = secret();
    install(&cluster, &format!("replicas: 3{FEATURES}"));
    assert_eq!(secret(), first);

    let mut configuration = get(&cluster, WEBHOOK);
    let client = &mut configuration["webhooks"][0]["clientConfig"];
    let pem = |encoded: &Value| {
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
    };
    let host = format!("{}.{HOME}.svc", client["service"]["name"].as_str().unwrap());
    let expect = json!({"hosts": [host], "validFor": "3000d"});
    let check =
        json!({"of": pem(&first["tls.crt"]), "ca": pem(&client["caBundle"]), "expect": expect});
    run(&canary(
        &json!([{"name": "trusted", "certificate": check}]).to_string(),
    ))
    .assert_ok();

    // Nothing listens at a Service's address, so a server that always fails takes its place.
    let root = Issued::root("Root");
    let web = Web::https(answering(500, "down"), &root.issue(&["127.0.0.1"]));
    let url = web.url(client["service"]["path"].as_str().unwrap());
    *client = json!({"url": url, "caBundle": BASE64_STANDARD.encode(&root.pem)});
    // With the Service gone, the API server has no address to dial while it catches up.
    cluster.kubectl_line("delete service canaryd-webhook --namespace canaryd");
    cluster
        .request(Method::PUT, WEBHOOK, Some(&configuration))
        .unwrap();
    let create = |name: &str, annotations: Value| {
        let spec = json!({"containers": [{"name": "app", "image": "app"}]});
        let pod = json!({"metadata": {"name": name, "annotations": annotations}, "spec": spec});
        let path = "/api/v1/namespaces/default/pods?dryRun=All";
        cluster.request(Method::POST, path, Some(&pod)).unwrap();
    };
    eventually("a call to the webhook", || {
        create(
            "annotated",
            json!({"canaryd.dev/inprocessconfiguration": "flags"}),
        );
        web.requests().pop().ok_or("none".to_owned())
    });
    let calls = web.requests();
    assert!(calls[0].uri.contains("/mutate-pods"), "{calls:?}");
    create("plain", Value::Null);
    create("otherwise-annotated", json!({"team": "pay"}));
    assert_eq!(web.requests().len(), calls.len());
}
