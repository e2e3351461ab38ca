//! The release gates, on a release whose workloads are suspended.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::command;
use crate::support::binary::{Folder, Output, assert_failed};

#[test]
fn a_paused_deployment_closes_each_gate_and_a_suspended_cron_job_does_not() {
    let metadata = json!({"name": "shop", "namespace": "default", "generation": 1});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata,
        "spec": {"paused": true}, "status": {"observedGeneration": 1},
    });
    let cron_job = json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": {"suspend": true},
    });
    let release = json!({
        "namespace": "default", "info": {"status": "deployed"},
        "manifest": format!("---\n{deployment}\n---\n{cron_job}\n"),
    });
    let helm = json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {
            "name": "sh.helm.release.v1.shop.v1",
            "labels": {"owner": "helm", "name": "shop", "version": "1"},
        },
        "stringData": {"release": BASE64_STANDARD.encode(release.to_string())},
    });
    let entries = ["apps_Deployment", "batch_CronJob"]
        .map(|kind| json!({"id": format!("default_shop_{kind}"), "v": "v1"}));
    let flux = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": metadata,
        "status": {
            "observedGeneration": 1, "inventory": {"entries": entries},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    });
    let objects = json!([deployment, cron_job, helm, flux]).to_string();
    for gate in ["helm-release.yaml", "flux-release.yaml"] {
        let report = Output::of(&mut command(&Folder::new(), gate, &objects, &[])).report();
        let [cron_job, deployment] = report.results("healthy") else {
            panic!("{:#}", report.0)
        };
        assert_eq!(cron_job["ok"], true, "{cron_job:#}");
        assert_failed(deployment, "assert", "Suspended");
    }
}
