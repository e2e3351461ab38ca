//! The `release` lookup: the real helm in a real API server.

mod endpoints;
mod manifests;
mod many;
mod written;

use serde_json::{Value, json};

use crate::support::binary::{Folder, Output, Report, assert_failed};
use crate::support::cluster::{Cluster, definition};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::Process;
use crate::support::web::{Web, answering};

const GATE: &str = "
kind: Canary
metadata: {name: gate, namespace: shop}
spec:
  steps:
    - name: deployed
      timeout: 1m
      release: {kind: Helm, name: shop}
    - name: rollout
      forEach: $(deployed.resources)
      health: {of: $(item)}
    - name: serving
      needs: [rollout]
      forEach: $(deployed.endpoints)
      when: item.object.kind == 'Ingress'
      retries: 2
      http: {url: $(item.url)}
";
const TEMPLATES: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: hunter2}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {rules: [{host: shop.test}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: 'shop:reader'}
---
apiVersion: farm.test/v1
kind: Fence
metadata: {name: long}
";
const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/shop/deployments/web";
const INGRESS: &str = "/apis/networking.k8s.io/v1/namespaces/shop/ingresses/web";

/// The gate, a chart, and the site that its Ingress stands for.
struct Shop {
    cluster: Cluster,
    folder: Folder,
    site: Web,
}

impl Shop {
    fn install() -> Option<Shop> {
        let (cluster, site) = (Cluster::start()?, Web::http(answering(200, "open")));
        cluster.tool("helm")?;
        cluster.apply(&definition("farm.test", "Fence", "fences"));
        // A test cannot listen on port 80, so the connection alone is sent elsewhere.
        let redirected = format!("http: {{address: '{}', ", site.address);
        let gate = GATE.replace("http: {", &redirected);
        let folder = Folder::with_spec(&gate);
        folder.write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 1.0.0}",
        );
        folder.write("chart/templates/all.yaml", TEMPLATES);
        let shop = Shop {
            cluster,
            folder,
            site,
        };
        assert_eq!(shop.upgrade("2").code, 0);
        Some(shop)
    }

    fn upgrade(&self, replicas: &str) -> Output {
        let mut helm = self.cluster.tool("helm").unwrap();
        helm.args([
            "upgrade",
            "--install",
            "shop",
            "--namespace=shop",
            "--create-namespace",
        ])
        .arg(self.folder.path("chart"))
        .arg(format!("--set=replicas={replicas}"));
        Output::of(&mut helm)
    }

    fn roll_out(&self, generation: u32, replicas: u32) {
        let counts = [
            "replicas",
            "updatedReplicas",
            "readyReplicas",
            "availableReplicas",
        ];
        let mut status = Value::from_iter(counts.map(|field| (field, replicas)));
        status["observedGeneration"] = generation.into();
        self.cluster.set_status(DEPLOYMENT, status);
        let address = json!({"loadBalancer": {"ingress": [{"hostname": "lb.test"}]}});
        self.cluster.set_status(INGRESS, address);
    }

    fn gate(&self) -> Report {
        self.folder
            .run(&["--kubeconfig", &self.cluster.kubeconfig()])
    }
}

/// `TARGET STATE` for each result of the step `rollout`.
fn states(report: &Report) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let state = |result: &Value| text(&result["target"]) + " " + &text(&result["details"]["state"]);
    report.results("rollout").iter().map(state).collect()
}

#[test]
fn the_gate_waits_for_a_rollout_and_misses_what_is_deleted() {
    let Some(shop) = Shop::install() else { return };
    let report = shop.gate();
    assert_eq!(
        states(&report),
        [
            "ClusterRole/shop:reader Healthy",
            "Deployment/shop/web Progressing",
            "Fence/shop/long Healthy",
            "Ingress/shop/web Progressing",
            "Secret/shop/login Healthy",
        ]
    );
    assert_eq!(
        report.result("deployed")["message"],
        "revision 1, 5 objects, 1 endpoint"
    );
    assert_eq!(report.step("serving")["status"], "skipped");

    let mut command = shop
        .folder
        .command(&["run", "spec.yaml", "--wait=5m", "--kubeconfig"]);
    let log = std::fs::File::create(shop.folder.path("log")).unwrap();
    command
        .arg(shop.cluster.kubeconfig())
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    let mut waiting = Process::start(&mut command);
    let log = || std::fs::read_to_string(shop.folder.path("log")).unwrap();
    eventually("the gate waiting", || {
        log().contains("Progressing").then_some(()).ok_or_else(log)
    });
    assert!(shop.site.requests().is_empty());
    shop.roll_out(1, 2);
    let status = eventually("the gate opening", || {
        waiting.0.try_wait().unwrap().ok_or_else(log)
    });
    assert!(status.success() && !shop.site.requests().is_empty());

    shop.cluster
        .kubectl_line("delete deployment web --namespace=shop");
    shop.cluster.kubectl_line("delete crd fences.farm.test");
    let report = shop.gate();
    assert_failed(&report.results("rollout")[1], "unhealthy", "Missing");
    assert_eq!(
        states(&report)[1..3],
        ["Deployment/shop/web Missing", "Fence/shop/long Missing"]
    );
}

#[test]
fn a_daemon_follows_upgrades_and_a_failed_one_can_still_be_read() {
    let Some(shop) = Shop::install() else { return };
    let spec = std::fs::read_to_string(shop.folder.path("spec.yaml")).unwrap();
    shop.folder
        .write("spec.yaml", spec + "  runOnChange: true\n");
    shop.roll_out(1, 2);
    let daemon = Daemon::serve(&shop.folder, &["--kubeconfig", &shop.cluster.kubeconfig()]);
    daemon.await_report("a pass", |report| {
        report.step("serving")["status"] == "passed"
    });

    assert_ne!(shop.upgrade("hunter2").code, 0);
    let report = daemon.await_report("the failed upgrade", |report| {
        report.step("deployed")["results"][0]["details"]["status"] == "failed"
    });
    report
        .assert_failed(
            "deployed",
            "unhealthy",
            "Helm release shop/shop is failed at revision 2",
        )
        .assert_passed(&["rollout"]);
    assert!(!(report.0.to_string() + &daemon.log()).contains("hunter2"));
}

#[test]
fn what_may_not_be_read_is_forbidden_and_never_missing() {
    let Some(shop) = Shop::install() else { return };
    shop.roll_out(1, 2);
    for line in [
        "create serviceaccount gate",
        "create role gate --verb=list --resource=secrets,deployments,ingresses,fences",
        "create rolebinding gate --role=gate --serviceaccount=shop:gate",
    ] {
        shop.cluster
            .kubectl_line(&format!("{line} --namespace=shop"));
    }
    let arguments = ["--kubeconfig", &shop.cluster.kubeconfig_of("shop", "gate")];
    let report = shop.folder.run(&arguments);
    report.assert_failed(
        "deployed",
        "forbidden",
        "cannot read ClusterRole shop:reader: ",
    );
    assert_eq!(
        states(&report)[..2],
        [
            "ClusterRole/shop:reader Unknown",
            "Deployment/shop/web Healthy"
        ]
    );

    let spec = std::fs::read_to_string(shop.folder.path("spec.yaml")).unwrap();
    shop.folder.write(
        "spec.yaml",
        spec.replace("kind: Helm,", "kind: Helm, skipForbidden: true,"),
    );
    assert_eq!(
        shop.folder.run(&arguments).assert_ok().result("deployed")["message"],
        "revision 1, 4 objects, 1 skipped as forbidden (ClusterRole shop:reader), 1 endpoint"
    );
}
