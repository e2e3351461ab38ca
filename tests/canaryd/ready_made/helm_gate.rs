//! The manual's chart with the Helm gate in it, under the real helm, controllers and operator.

use std::process::Stdio;

use serde_json::{Value, json};

use super::kubelet::Kubelet;
use super::{command, ready_made};
use crate::support::binary::{Folder, Output, Report, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::Process;
use crate::support::operator::{Release, condition, path};
use crate::support::project::{project_text, yaml_blocks};
use crate::support::web::{Web, answering};

const GATE: &str = "helm-gate.yaml";
/// The gate needs no trust, and no rights beyond the chart's defaults.
const NAMESPACE: &str = "canaryd-tenant";

struct Shop {
    // Fields are dropped in this order.
    _controllers: Process,
    kubelet: Kubelet,
    release: Release,
}

impl Shop {
    fn new() -> Option<Shop> {
        let release = Release::alone("canaryd", &["Canary"], &[])?;
        let mut controllers = release.cluster.tool("kube-controller-manager")?;
        controllers
            .args(["--controllers=deployment,replicaset", "--secure-port=0"])
            .args(["--leader-elect=false", "--kubeconfig"])
            .arg(release.cluster.kubeconfig())
            .stderr(Stdio::null());

        let kubelet = Kubelet::new(NAMESPACE);
        // Only `runOnChange` can then run it again in time.
        let gate = ready_made(GATE).replace("@every 15s", "@every 1000d");
        let gate = gate.replace("8080", &kubelet.port.to_string());
        let (_, deployment) = yaml_blocks(&project_text("docs/releases.md")).remove(0);
        let (folder, chart) = (
            &release.folder,
            "{apiVersion: v2, name: shop, version: 1.0.0}",
        );
        folder.write("shop/Chart.yaml", chart);
        folder.write("shop/templates/deployment.yaml", deployment);
        folder.write("shop/templates/gate.yaml", gate);
        Some(Shop {
            _controllers: Process::start(&mut controllers),
            kubelet,
            release,
        })
    }

    /// The Pods are on loopback, which a tenant may not dial by default.
    fn operator(&self) -> Daemon {
        self.release.operator(&["--deny-network", "none"])
    }

    /// Runs helm while no Pod starts.
    fn helm_alone(release: &Release, line: &str) -> Output {
        let mut helm = release.cluster.tool("helm").unwrap();
        helm.current_dir(release.folder.path(""));
        Output::of(helm.args(line.split(' ')).args(["--namespace", NAMESPACE]))
    }

    /// Runs helm, and starts the Pods that appear meanwhile.
    fn helm(&mut self, line: &str) -> Output {
        std::thread::scope(|scope| {
            let helm = scope.spawn(|| Shop::helm_alone(&self.release, line));
            eventually("the end of helm", || {
                self.kubelet.start_pods(&self.release.cluster);
                helm.is_finished().then_some(()).ok_or(line.to_owned())
            });
            helm.join().unwrap()
        })
    }

    #[track_caller]
    fn assert_helm_passes(&mut self, line: &str) {
        let output = self.helm(&format!("{line} --timeout 80s"));
        assert_eq!(output.code, 0, "{output:?}\n{:#}", self.gate());
    }

    /// Helm must wait in vain for a Canary, and for nothing else. Gives its error.
    #[track_caller]
    fn assert_helm_is_held(&mut self, line: &str) -> String {
        let output = self.helm(&format!("{line} --timeout 10s"));
        let blames = |kind| output.stderr.contains(&format!("{kind}/{NAMESPACE}/"));
        assert!(
            output.code == 1 && blames("Canary") && !blames("Deployment"),
            "{output:?}"
        );
        output.stderr
    }

    fn kubectl_wait_passes(&self, timeout: &str) -> bool {
        let line = format!("wait --for=condition=Ready cny/helm-gate -n {NAMESPACE} --timeout");
        let arguments = Vec::from_iter(line.split(' ').chain([timeout]));
        self.release.cluster.try_kubectl(&arguments, "").code == 0
    }

    fn gate(&self) -> Value {
        self.release.get(&path("canaries", NAMESPACE, "helm-gate"))
    }

    /// Starts Pods until the gate fails on what they answer.
    #[track_caller]
    fn await_503(&mut self) {
        eventually("a gate that fails with 503", || {
            self.kubelet.start_pods(&self.release.cluster);
            let gate = self.gate();
            let ready = condition(&gate["status"], "Ready");
            let failed = ready["status"] == "False"
                && ready["observedGeneration"] == gate["metadata"]["generation"]
                && ready["message"].to_string().contains("status 503");
            failed.then_some(()).ok_or(format!("{gate:#}"))
        });
    }

    /// The status of each revision, oldest first.
    fn history(&mut self) -> Vec<Value> {
        let history = serde_json::from_str(&self.helm("history shop -o json").stdout).unwrap();
        Vec::from_iter(list(&history).iter().map(|it| it["status"].clone()))
    }
}

#[test]
fn a_bad_upgrade_fails_and_a_rollback_and_a_good_upgrade_pass() {
    let Some(mut shop) = Shop::new() else { return };
    let _operator = shop.operator();
    shop.assert_helm_passes("install shop ./shop --set version=1 --wait");
    assert_eq!(shop.kubelet.pods_asked("1"), 2);

    let bad = "upgrade shop ./shop --set version=broken --wait";
    assert_eq!(shop.helm(&format!("{bad} --timeout 6s")).code, 1);
    shop.await_503();
    // A slow rollout could have failed the first try. By now only the gate can fail one.
    let error = shop.assert_helm_is_held(bad);
    assert!(error.contains("status 503, expected 2xx"), "{error}");

    // The broken Pods are Terminating, and still answer 503.
    shop.assert_helm_passes("rollback shop 1 --wait");
    assert_eq!(shop.kubelet.pods_asked("1"), 4);
    shop.assert_helm_passes("upgrade shop ./shop --set version=2 --wait");
    assert_eq!(shop.kubelet.pods_asked("2"), 2);
    assert_eq!(
        shop.history()[1..],
        ["failed", "failed", "superseded", "deployed"]
    );
}

#[test]
fn neither_an_earlier_verdict_nor_an_earlier_pod_opens_the_gate() {
    let Some(mut shop) = Shop::new() else { return };
    let mut operator = shop.operator();
    shop.assert_helm_passes("install shop ./shop --set version=1 --wait");

    // With no operator the first revision's pass stays in the status.
    operator.process.signal("TERM");
    operator.process.0.wait().unwrap();
    shop.assert_helm_is_held("upgrade shop ./shop --set version=1 --wait");
    assert_eq!(condition(&shop.gate()["status"], "Ready")["status"], "True");
    assert!(!shop.kubectl_wait_passes("2s"));
    let _operator = shop.operator();
    assert!(shop.kubectl_wait_passes("80s"));

    // No new Pod has started, and the old ones answer 200.
    let upgrade = Shop::helm_alone(&shop.release, "upgrade shop ./shop --set version=broken");
    assert_eq!(upgrade.code, 0, "{upgrade:?}");
    let status = shop.release.await_state(NAMESPACE, "helm-gate", "failing");
    assert_eq!(list(&status["steps"]).last().unwrap()["status"], "skipped");
    shop.await_503();
}

/// `--wait=legacy` is the way that Helm 3 waits.
#[test]
fn helm_3_needs_kubectl_to_wait() {
    let Some(mut shop) = Shop::new() else { return };
    let _operator = shop.operator();
    shop.assert_helm_passes("install shop ./shop --set version=1 --wait=legacy");
    assert!(shop.kubectl_wait_passes("80s"));
    shop.assert_helm_passes("upgrade shop ./shop --set version=broken --wait=legacy");
    assert!(!shop.kubectl_wait_passes("4s"));
    shop.await_503();
    shop.assert_helm_passes("rollback shop --wait=legacy");
    assert!(shop.kubectl_wait_passes("80s"));
}

#[test]
fn the_check_of_a_whole_release_deadlocks_in_its_own_chart() {
    let Some(release) = Release::shared("deadlock", &[]) else {
        return;
    };
    let (_operator, chart) = (release.operator(&[]), Folder::new());
    chart.write("Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    chart.write("templates/check.yaml", ready_made("helm-release.yaml"));
    let mut helm = release.cluster.tool("helm").unwrap();
    helm.args("install shop . -n deadlock --wait --timeout 5m".split(' '));
    let mut helm = Process::start(helm.current_dir(chart.path("")).stdout(Stdio::null()));
    let status = release.await_state("deadlock", "helm-release", "failing");
    let cause = condition(&status, "Ready")["message"].to_string();
    assert!(cause.contains("pending-install"), "{status:#}");
    assert_eq!(helm.0.try_wait().unwrap(), None);
}

/// A finished rollout of revision 1, in which both Pods of the Deployment have the address `ip`.
fn rolled_out(ip: &str) -> Vec<Value> {
    let workload = |kind| {
        json!({
            "apiVersion": "apps/v1", "kind": kind,
            "metadata": {
                "name": "shop", "generation": 1,
                "labels": {"app": "shop"}, "annotations": {"helm-revision": "1"},
            },
            "spec": {"replicas": 2, "selector": {"matchLabels": {"app": "shop"}}},
            "status": {
                "observedGeneration": 1,
                "replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2,
            },
        })
    };
    let pod = |name| {
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "labels": {"app": "shop"}},
            "status": {"phase": "Running", "podIP": ip},
        })
    };
    vec![
        workload("Deployment"),
        workload("ReplicaSet"),
        pod("a"),
        pod("b"),
    ]
}

fn run_gate(objects: &[Value], revision: u8, port: u16) -> Report {
    let (revision, port) = (format!("revision={revision}"), format!("port={port}"));
    let (folder, objects) = (Folder::new(), json!(objects).to_string());
    let params = ["deployment=shop", &revision, &port];
    Output::of(&mut command(&folder, GATE, &objects, &params)).report()
}

/// Each kind has a watch of its own, and any of them can be behind the Canary's.
#[test]
fn objects_that_are_out_of_date_do_not_open_the_gate() {
    let web = Web::http(answering(200, ""));
    let mut objects = rolled_out("127.0.0.1");
    run_gate(&objects, 1, web.port).assert_ok();
    run_gate(&objects[..3], 1, web.port).assert_failed("pods", "assert", "length");
    run_gate(&objects, 2, web.port).assert_failed("deployment", "assert", "helm-revision");
    objects[0]["metadata"]["annotations"]["helm-revision"] = "2".into();
    run_gate(&objects, 2, web.port).assert_failed("replicaset", "empty", "");
    objects[0]["spec"]["paused"] = true.into();
    run_gate(&objects, 2, web.port).assert_failed("rollout", "unhealthy", "Suspended");
}

#[test]
fn a_pod_can_have_an_ipv6_address() {
    // This form of the address needs no IPv6 interface.
    let web = Web::http(answering(200, ""));
    run_gate(&rolled_out("::ffff:127.0.0.1"), 1, web.port).assert_ok();
    assert_eq!(web.requests()[0].uri, "/healthz");
}
