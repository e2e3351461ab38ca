//! What the chart's roles allow, as the API server judges it.

use std::process::Stdio;

use reqwest::Method;
use serde_json::json;

use super::{FEATURES, install};
use crate::support::cluster::Cluster;
use crate::support::eventually;
use crate::support::lab::Process;

const OPERATOR: &str = "system:serviceaccount:canaryd:canaryd";

/// Each line is `yes` or `no`, a verb, `RESOURCE[.GROUP][/SUBRESOURCE]`, a namespace (`*` for the
/// whole cluster) and perhaps a name.
#[track_caller]
fn assert_rights(cluster: &Cluster, user: &str, lines: &str) {
    // The authorizer learns of a role a moment after it is stored.
    eventually(&format!("the rights of {user}"), || {
        let mut lines = lines.lines().map(str::trim).filter(|line| !line.is_empty());
        lines.try_for_each(|line| match line.split_once(' ').unwrap() {
            (answer, request) if (answer == "yes") == is_allowed(cluster, user, request) => Ok(()),
            _ => Err(format!("the opposite of: {line}")),
        })
    });
}

fn is_allowed(cluster: &Cluster, user: &str, request: &str) -> bool {
    let words: Vec<&str> = request.split_whitespace().collect();
    let (kind, subresource) = words[1].split_once('/').unwrap_or((words[1], ""));
    let (resource, group) = kind.split_once('.').unwrap_or((kind, ""));
    let attributes = json!({
        "verb": words[0], "group": group, "resource": resource, "subresource": subresource,
        "namespace": words[2].replace('*', ""), "name": words.get(3),
    });
    let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
    let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    cluster.request(Method::POST, path, Some(&review)).unwrap()["status"]["allowed"] == true
}

#[test]
fn the_operator_gets_only_what_the_values_turn_on() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    cluster.kubectl_line("create namespace shop");
    let with = |values: &str, rights: &str| {
        install(&cluster, values).map(|()| assert_rights(&cluster, OPERATOR, rights))
    };
    with(
        "",
        "yes watch canaries.canaryd.dev *
         yes patch canaries.canaryd.dev/status shop
         no  patch canaries.canaryd.dev shop
         yes create events shop
         yes watch ingresses.networking.k8s.io *
         no  create pods canaryd
         no  get pods/exec shop
         yes list secrets canaryd
         no  update secrets canaryd
         no  get secrets shop
         yes update configmaps canaryd
         no  update configmaps shop
         no  create plugins.canaryd.dev shop
         no  watch statuspages.canaryd.dev *
         yes watch notifiers.canaryd.dev *
         yes patch notifiers.canaryd.dev/status shop
         no  update notifiers.canaryd.dev shop
         yes update leases.coordination.k8s.io canaryd canaryd
         no  update leases.coordination.k8s.io canaryd another
         no  create leases.coordination.k8s.io shop",
    );
    with(
        "rbac: {secretNamespaces: [shop], read: {apps: null, example.com: [widgets]}}",
        "yes watch secrets shop
         no  list secrets *
         no  list deployments.apps shop
         yes list widgets.example.com *
         no  create widgets.example.com shop",
    );
    with(
        &format!("rbac: {{readSecrets: true}}{FEATURES}"),
        "yes watch secrets *
         yes update configmaps shop
         yes delete plugins.canaryd.dev shop
         yes watch statuspages.canaryd.dev *
         yes patch statuspages.canaryd.dev/status canaryd
         no  update statuspages.canaryd.dev canaryd
         no  update pluginpresets.canaryd.dev shop
         yes watch clusterconfigtemplates.canaryd.dev *
         yes watch featureflaginprocessconfigurations.canaryd.dev *",
    );
    let namespaced = with(
        "{namespaces: [shop], rbac: {readSecrets: true}}",
        "yes watch canaries.canaryd.dev shop
         yes watch secrets shop
         no  watch canaries.canaryd.dev *
         no  get secrets canaryd
         no  list namespaces *
         yes update leases.coordination.k8s.io canaryd canaryd",
    );
    if namespaced.is_some() {
        let ours = "get clusterroles,clusterrolebindings -l app.kubernetes.io/name=canaryd -o name";
        assert_eq!(cluster.kubectl_line(ours), "");
    }
}

#[test]
fn editors_write_canaries_and_viewers_read_them() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let (Some(()), Some(mut manager)) = (
        install(&cluster, FEATURES),
        cluster.tool("kube-controller-manager"),
    ) else {
        return;
    };
    manager
        .args([
            "--controllers=clusterrole-aggregation",
            "--secure-port=0",
            "--leader-elect=false",
        ])
        .args(["--kubeconfig", &cluster.kubeconfig()])
        .stderr(Stdio::null());
    let _manager = Process::start(&mut manager);
    for role in ["edit", "view"] {
        cluster.kubectl_line(&format!(
            "create clusterrolebinding {role} --clusterrole={role} --user={role}"
        ));
    }
    let editor = "yes create canaries.canaryd.dev default
                  yes list canaries.canaryd.dev default
                  yes delete pluginpresets.canaryd.dev default
                  no  patch canaries.canaryd.dev/status default
                  no  update clusterconfigtemplates.canaryd.dev *";
    assert_rights(&cluster, "edit", editor);
    let viewer = "yes watch canaries.canaryd.dev default
                  no  create canaries.canaryd.dev default";
    assert_rights(&cluster, "view", viewer);
}
