//! The Helm chart: what it renders here, and beside this what it does to a real API server.

mod installed;
mod rights;
mod store;

use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::binary::{Folder, Output, list};
use crate::support::cluster::Cluster;
use crate::support::lab::{FRUGAL_GO, program};
use crate::support::project::{project_path, project_text, yaml_blocks};
use crate::support::prometheus::RULE_FILES;

const HOME: &str = "canaryd";
const MONITORED: &str = "
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true, canaryChecker: true, locations: {enabled: true}}
dashboard: {enabled: true}
";
const FEATURES: &str = "
presets: {enabled: true}
publicPage: {enabled: true}
configTemplates: {enabled: true}
flags: {enabled: true, webhook: {enabled: true}}
";

/// Runs helm's `verb` for the release `canaryd` in `HOME`.
fn helm(mut command: Command, verb: &str, values: &str) -> Output {
    let folder = Folder::new();
    command
        .args(verb.split(' '))
        .args(["canaryd", "--namespace", HOME])
        .arg(project_path("chart"))
        .arg("--values")
        .arg(folder.write("values.yaml", values));
    Output::of(&mut command)
}

/// Installs or upgrades. None where helm is not installed.
#[track_caller]
fn install(cluster: &Cluster, values: &str) -> Option<()> {
    let verb = "upgrade --install --create-namespace";
    let output = helm(cluster.tool("helm")?, verb, values);
    assert_eq!(output.code, 0, "{}", output.stderr);
    Some(())
}

fn lone_helm() -> Option<Command> {
    let mut command = Command::new(program("helm")?);
    command.env_clear().envs(FRUGAL_GO.iter().copied());
    Some(command)
}

#[track_caller]
fn render(values: &str) -> Option<Vec<Value>> {
    let output = helm(lone_helm()?, "template", values);
    assert_eq!(output.code, 0, "{values}\n{}", output.stderr);
    let documents = serde_yaml::Deserializer::from_str(&output.stdout);
    Some(
        documents
            .map(|text| Value::deserialize(text).unwrap())
            .collect(),
    )
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects
        .iter()
        .filter(|object| object["kind"] == kind)
        .collect()
}

#[test]
fn the_package_lints_and_holds_the_linked_files() {
    let (Some(mut package), Some(mut lint)) = (lone_helm(), lone_helm()) else {
        return;
    };
    let folder = Folder::new();
    package
        .arg("package")
        .arg(project_path("chart"))
        .current_dir(folder.path(""));
    assert_eq!(Output::of(&mut package).code, 0);
    let archive = folder.path(&format!("canaryd-{}.tgz", env!("CARGO_PKG_VERSION")));
    let values = folder.write("values.yaml", [FEATURES, MONITORED].concat());
    let output = Output::of(
        lint.args(["lint", "--strict", "--values"])
            .args([values, archive]),
    );
    assert_eq!(output.code, 0, "{output:?}");
}

#[test]
fn the_default_image_and_crd_are_this_versions() {
    let Some(objects) = render("") else { return };
    let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"];
    assert_eq!(
        pod["containers"][0]["image"],
        concat!("canaryd:", env!("CARGO_PKG_VERSION"))
    );
    let definitions = of_kind(&objects, "CustomResourceDefinition");
    assert_eq!(definitions.len(), 2, "other CRDs are opt-in");
    for (definition, kind) in definitions.iter().zip(["canaries", "notifiers"]) {
        let file = project_text(&format!("crds/{kind}.canaryd.dev.yaml"));
        assert_eq!(
            definition["spec"],
            serde_yaml::from_str::<Value>(&file).unwrap()["spec"]
        );
    }
}

#[test]
fn the_rules_and_the_dashboard_are_those_of_the_files() {
    let Some(objects) = render(MONITORED) else {
        return;
    };
    let mut expected = Vec::new();
    for name in RULE_FILES {
        let file: Value =
            serde_yaml::from_str(&project_text(&format!("dashboards/{name}"))).unwrap();
        expected.extend_from_slice(list(&file["groups"]));
    }
    let groups = list(&of_kind(&objects, "PrometheusRule")[0]["spec"]["groups"]);
    assert_eq!(groups[..groups.len() - 1], expected);
    let dashboard = &of_kind(&objects, "ConfigMap")[0]["data"]["canaryd.json"];
    assert_eq!(*dashboard, project_text("dashboards/grafana.json"));
}

#[test]
fn each_shard_is_a_job_that_the_rules_expect() {
    let values = "
serviceMonitor: {enabled: true}
prometheusRule: {enabled: true, objective: 0.999, disabled: [CanarydLookupShrank]}
shards: [{name: edge, replicas: 0, nodeSelector: {zone: edge}}]";
    let Some(objects) = render(values) else {
        return;
    };
    let rules = &of_kind(&objects, "PrometheusRule")[0]["spec"];
    let text = rules.to_string();
    assert!(text.contains("vector(0.999)") && !text.contains("CanarydLookupShrank"));
    let monitor = &of_kind(&objects, "ServiceMonitor")[0]["spec"];
    let job = monitor["endpoints"][0]["relabelings"][0]["replacement"]
        .as_str()
        .unwrap();
    let expected = list(&list(&rules["groups"]).last().unwrap()["rules"]);
    let deployments = of_kind(&objects, "Deployment");
    assert_eq!((deployments.len(), expected.len()), (2, 2));
    for (deployment, rule) in deployments.iter().zip(expected) {
        let shard = &deployment["spec"]["template"]["metadata"]["labels"]["canaryd.dev/shard"];
        assert_eq!(
            rule["labels"]["job"],
            job.replace("$1", shard.as_str().unwrap())
        );
    }
    let placed = |deployment: &&Value| {
        json!([
            deployment["spec"]["replicas"],
            deployment["spec"]["template"]["spec"]["nodeSelector"]
        ])
    };
    let placed: Vec<Value> = deployments.iter().map(placed).collect();
    assert_eq!(placed, [json!([2, null]), json!([0, {"zone": "edge"}])]);
}

#[test]
fn the_location_and_the_links_reach_the_daemon_the_series_and_the_vote() {
    let values = "
externalUrl: https://canaryd.test/status
location: eu-west
serviceMonitor: {enabled: true}
prometheusRule:
  enabled: true
  runbookUrl: https://wiki.test/alerts
  locations: {enabled: true, label: region, needed: 3, ignore: [cluster]}";
    let (Some(objects), Some(promtool)) = (render(values), program("promtool")) else {
        return;
    };
    let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"];
    for flag in [
        "--external-url=https://canaryd.test/status",
        "--location=eu-west",
    ] {
        assert!(
            list(&pod["containers"][0]["args"]).contains(&flag.into()),
            "{pod:#}"
        );
    }
    assert_eq!(
        of_kind(&objects, "ServiceMonitor")[0]["spec"]["endpoints"][0]["relabelings"][1],
        json!({"action": "replace", "targetLabel": "region", "replacement": "eu-west"})
    );

    // Three regions, each a cluster of its own, turn to down a minute apart.
    let series = ["a", "b", "c"]
        .into_iter()
        .zip(0..)
        .flat_map(|(region, minute)| {
            let check = "canary='web',step='get',target='cart'";
            let incident = format!(
                "{check},severity='critical',incident_cause='target',incident_subject='cart'"
            );
            let details = format!(
                "{incident},incident_state='down',incident_message='refused',incident_url='link'"
            );
            [
                ("leader", "", 1),
                ("check_failure", check, 1),
                ("target_down", check, 1),
                ("incident_start_timestamp_seconds", &incident, minute * 60),
                ("incident_info", &details, 1),
            ]
            .map(|(name, labels, value)| {
                let series =
                    format!("canaryd_{name}{{region='{region}',cluster='{region}-1',{labels}}}");
                json!({"series": series, "values": format!("{}{value}x9", "_ ".repeat(minute))})
            })
        });
    let page = json!({
        "exp_labels": {
            "canary": "web", "step": "get", "target": "cart", "severity": "critical",
            "incident_cause": "target", "incident_subject": "cart",
        },
        "exp_annotations": {
            "summary": "The target cart is failing in several locations, first in a: refused",
            "incident_url": "link",
            "runbook_url": "https://wiki.test/alerts#canarydfailinginseverallocations",
        },
    });
    let at = |time: &str, alerts: &[Value]| json!({"eval_time": time, "alertname": "CanarydFailingInSeveralLocations", "exp_alerts": alerts});
    let folder = Folder::new();
    let rules = folder.write(
        "rules.yaml",
        of_kind(&objects, "PrometheusRule")[0]["spec"].to_string(),
    );
    let test = json!({"rule_files": [rules], "evaluation_interval": "30s", "tests": [{
        "interval": "1m",
        "input_series": Vec::from_iter(series),
        "alert_rule_test": [at("3m30s", &[]), at("5m", &[page])],
    }]});
    let test = folder.write("test.yaml", test.to_string());
    let output = Output::of(Command::new(promtool).args(["test", "rules"]).arg(test));
    assert_eq!(output.code, 0, "{output:?}");
}

#[test]
fn the_values_of_a_release_that_has_no_vote_render() {
    render(
        "externalUrl: null\nlocation: eu\nserviceMonitor: {enabled: true}\nprometheusRule: {enabled: true, locations: null, runbookUrl: null}",
    );
}

#[test]
fn with_cert_manager_the_pod_mounts_what_is_issued_and_the_chart_makes_no_key() {
    let values = "flags: {enabled: true, webhook: {enabled: true, certManager: {enabled: true}}}";
    let Some(objects) = render(values) else {
        return;
    };
    assert!(of_kind(&objects, "Secret").is_empty());
    let certificate = of_kind(&objects, "Certificate")[1];
    assert_eq!(
        certificate["spec"]["dnsNames"],
        json!(["canaryd-webhook.canaryd.svc"])
    );
    let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"];
    assert_eq!(
        pod["volumes"][0]["secret"]["secretName"],
        certificate["spec"]["secretName"]
    );
    let webhook = &of_kind(&objects, "MutatingWebhookConfiguration")[0]["metadata"];
    let source = format!(
        "{HOME}/{}",
        certificate["metadata"]["name"].as_str().unwrap()
    );
    assert_eq!(
        webhook["annotations"]["cert-manager.io/inject-ca-from"],
        source
    );
}

#[test]
fn bad_values_are_refused_by_name() {
    for (values, words) in [
        ("replicaCount: 3", "replicaCount"),
        ("namespaces: [Shop]", "namespaces"),
        ("denyNetworks: [intranet]", "denyNetworks"),
        ("externalUrl: canaryd.test", "externalUrl"),
        ("prometheusRule: {locations: {label: job}}", "label"),
        ("prometheusRule: {locations: {needed: 1}}", "needed"),
        ("shards: [{name: main}]", "shards"),
        ("shards: [{name: a}, {name: a}]", "two are named"),
        ("rbac: {read: {core: [secrets]}}", "rbac.readSecrets"),
        ("rbac: {read: {'*': ['*']}}", "rbac.readSecrets"),
        ("store: {volume: {enabled: true}}", "set replicas to 1"),
        (
            "{replicas: 1, shards: [{name: edge, replicas: 2}], store: {volume: {enabled: true}}}",
            r#"the shard "edge" has 2"#,
        ),
        (
            "{replicas: 1, store: {volume: {enabled: true}, postgres: {secretName: db}}}",
            "set only one",
        ),
        (
            "store: {volume: {existingClaim: mine}}",
            "needs store.volume.enabled",
        ),
        (
            "store: {postgres: {secretName: 'postgres://db'}}",
            "secretName",
        ),
        ("store: {retain: forever}", "retain"),
        ("publicPage: {home: a/b/c}", "home"),
        ("flags: {webhook: {enabled: true}}", "needs flags.enabled"),
        (
            "prometheusRule: {enabled: true, objective: 99.9}",
            "between 0 and 1",
        ),
        (
            "prometheusRule: {enabled: true, disabled: [Down]}",
            "no alert is named Down",
        ),
    ] {
        let Some(command) = lone_helm() else { return };
        let output = helm(command, "template", values);
        assert!(
            output.code != 0 && output.stderr.contains(words),
            "{values}: {}",
            output.stderr
        );
    }
}

#[test]
fn the_manuals_values_render() {
    let pages = ["docs/install.md", "docs/alerts.md"]
        .map(project_text)
        .concat();
    let mut blocks = yaml_blocks(&pages);
    blocks.retain(|(_, block)| block.starts_with("# values.yaml"));
    assert!(blocks.len() > 3);
    for (_, values) in blocks {
        render(&values);
    }
}

#[test]
fn the_modules_of_probe_are_mounted_and_need_the_token() {
    let modules = "blackbox: {modules: {http_2xx: {prober: http}}}\n";
    let Some(objects) = render(&format!("{modules}auth: {{secretName: token}}")) else {
        return;
    };
    let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"];
    let argument = "--blackbox-config=/etc/canaryd/blackbox/config.yml";
    assert!(list(&pod["containers"][0]["args"]).contains(&argument.into()));
    let secret = of_kind(&objects, "Secret")[0];
    let is_its = |volume: &Value| volume["secret"]["secretName"] == secret["metadata"]["name"];
    assert!(list(&pod["volumes"]).iter().any(is_its));
    let folder = Folder::with_spec(secret["stringData"]["config.yml"].as_str().unwrap());
    assert_eq!(
        folder.canaryd(&["validate", "spec.yaml"]).stdout,
        "1 module is valid\n"
    );

    let objects = render("blackbox: {configMapName: old}\nauth: {secretName: token}").unwrap();
    let volumes = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"]["volumes"];
    assert!(
        list(volumes)
            .iter()
            .any(|it| it["configMap"]["name"] == "old")
    );
    let output = helm(lone_helm().unwrap(), "template", modules);
    assert!(
        output.stderr.contains("needs auth.secretName"),
        "{output:?}"
    );
}
