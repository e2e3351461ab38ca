//! Where the chart keeps history, and its public listener.

use reqwest::Method;
use serde_json::{Value, json};

use super::{HOME, install, of_kind, render};
use crate::support::binary::list;
use crate::support::cluster::Cluster;

const VOLUME: &str = "{replicas: 1, store: {volume: {enabled: true}}}";

fn pod(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]
}

#[track_caller]
fn assert_arguments(deployment: &Value, expected: &[&str]) {
    let arguments = list(&pod(deployment)["containers"][0]["args"]);
    for argument in expected {
        assert!(
            arguments.contains(&json!(argument)),
            "{argument}: {arguments:?}"
        );
    }
}

#[test]
fn values_from_before_the_store_render_as_the_defaults_do() {
    let Some(objects) = render("") else { return };
    assert_eq!(
        render("{store: null, publicPage: null}"),
        Some(objects.clone())
    );
    let deployment = of_kind(&objects, "Deployment")[0].to_string();
    for word in ["store", "public", "fsGroup", "Recreate"] {
        assert!(!deployment.contains(word), "{word}: {deployment}");
    }
}

#[test]
fn each_shard_has_a_volume_that_its_user_can_write() {
    let values = "{replicas: 1, shards: [{name: edge}], store: {retain: 90d, maxSize: 500Mi,
        volume: {enabled: true, existingClaim: mine, storageClass: fast}}}";
    let Some(objects) = render(values) else {
        return;
    };
    let [claim] = of_kind(&objects, "PersistentVolumeClaim")[..] else {
        panic!("only the shard edge needs a new claim");
    };
    assert_eq!(claim["metadata"]["name"], "canaryd-edge-store");
    assert_eq!(
        claim["metadata"]["annotations"]["helm.sh/resource-policy"],
        "keep"
    );
    assert_eq!(claim["spec"]["storageClassName"], "fast");
    let deployments = of_kind(&objects, "Deployment");
    assert_eq!(deployments.len(), 2);
    for (deployment, claim) in deployments.into_iter().zip(["mine", "canaryd-edge-store"]) {
        let pod = pod(deployment);
        let volume = json!({"name": "store", "persistentVolumeClaim": {"claimName": claim}});
        assert_eq!(pod["volumes"], json!([volume]));
        assert_eq!(
            pod["containers"][0]["volumeMounts"][0]["mountPath"],
            "/var/lib/canaryd"
        );
        assert_eq!(pod["securityContext"]["fsGroup"], 65532);
        let store = "--store=/var/lib/canaryd/history.db";
        assert_arguments(
            deployment,
            &[store, "--retain=90d", "--store-max-size=500Mi"],
        );
    }

    let open_shift = VOLUME.replacen('{', "{podSecurityContext: {runAsGroup: null}, ", 1);
    let objects = render(&open_shift).unwrap();
    assert!(pod(of_kind(&objects, "Deployment")[0])["securityContext"]["fsGroup"].is_null());
}

#[test]
fn the_url_of_postgresql_is_mounted_and_the_public_service_has_only_its_port() {
    let values = "{shards: [{name: edge}], store: {postgres: {secretName: db, key: uri}},
        publicPage: {enabled: true, home: main, service: {type: LoadBalancer}}}";
    let Some(objects) = render(values) else {
        return;
    };
    let deployment = of_kind(&objects, "Deployment")[0];
    assert_eq!(pod(deployment)["volumes"][0]["secret"]["secretName"], "db");
    let container = &pod(deployment)["containers"][0];
    assert_eq!(
        container["volumeMounts"][0]["mountPath"],
        "/etc/canaryd/postgres"
    );
    assert_eq!(
        container["ports"][1],
        json!({"name": "public", "containerPort": 9712})
    );
    let file = "--store-url-file=/etc/canaryd/postgres/uri";
    assert_arguments(
        deployment,
        &[file, "--public-listen=0.0.0.0:9712", "--public-page=main"],
    );

    let [staff, public] = of_kind(&objects, "Service")[..] else {
        panic!("not two Services");
    };
    assert_eq!(staff["spec"]["type"], "ClusterIP");
    assert_eq!(public["spec"]["type"], "LoadBalancer");
    let ports = list(&public["spec"]["ports"]).iter();
    assert_eq!(
        Vec::from_iter(ports.map(|it| &it["targetPort"])),
        ["public"]
    );
    assert_eq!(
        public["spec"]["selector"],
        deployment["spec"]["selector"]["matchLabels"]
    );
}

#[test]
fn a_release_can_move_to_a_volume_and_back_and_keeps_the_claim() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    for (values, strategy) in [
        ("", "RollingUpdate"),
        (VOLUME, "Recreate"),
        // Given no values at all, Helm would keep the last ones.
        ("replicas: 2", "RollingUpdate"),
    ] {
        let Some(()) = install(&cluster, values) else {
            return;
        };
        let path = format!("/apis/apps/v1/namespaces/{HOME}/deployments/canaryd");
        let deployment = cluster.request(Method::GET, &path, None).unwrap();
        assert_eq!(deployment["spec"]["strategy"]["type"], strategy);
    }
    let path = format!("/api/v1/namespaces/{HOME}/persistentvolumeclaims/canaryd-store");
    let claim = cluster.request(Method::GET, &path, None).unwrap();
    assert!(claim["metadata"]["deletionTimestamp"].is_null(), "{claim}");
}
