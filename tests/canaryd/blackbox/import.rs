//! `import` and `validate` of modules, Probes and scrape configs.

use super::folder_with;
use crate::support::binary::{Folder, Report, list};
use crate::support::web::{Web, answering};

const MODULES: &str = "
http_2xx: {prober: http, timeout: 5s, http: {fail_if_body_not_matches_regexp: [ready]}}
tcp_connect: {prober: tcp}
unused: {prober: unix}";

fn import(folder: &Folder, jobs: &str) -> crate::support::binary::Output {
    folder.write("jobs.yml", jobs);
    folder.canaryd(&["import", "modules.yml", "jobs.yml"])
}

#[track_caller]
fn run_imported(folder: &Folder, jobs: &str, arguments: &[&str]) -> Report {
    let output = import(folder, jobs);
    assert_eq!(output.code, 0, "{output:?}");
    folder.write("spec.yaml", output.stdout);
    folder.run(arguments)
}

/// Each result as its Canary, its target and its verdict.
fn verdicts(report: &Report) -> Vec<(String, String, bool)> {
    let mut all = Vec::new();
    for canary in list(&report.0["canaries"]) {
        let checks = list(&canary["steps"])
            .iter()
            .filter(|step| step["type"] != "kubernetesResource");
        for result in checks.flat_map(|step| list(&step["results"])) {
            let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
            all.push((
                text(&canary["name"]),
                text(&result["target"]),
                result["ok"] == true,
            ));
        }
    }
    all.sort();
    all
}

#[test]
fn a_scrape_config_becomes_canaries_that_give_the_modules_verdicts() {
    let (ready, other, folder) = (
        Web::http(answering(200, "ready")),
        Web::http(answering(200, "no")),
        folder_with(MODULES),
    );
    let (at, other_at) = (ready.address, other.address);
    folder.write("targets.json", format!(r#"[{{"targets": ["{at}"]}}]"#));
    let report = run_imported(&folder, &format!("
global: {{scrape_interval: 30s}}
alerting: {{alertmanagers: []}}
scrape_configs:
  - {{job_name: node, static_configs: [{{targets: [node:9100]}}]}}
  - job_name: Sites
    metrics_path: /probe
    params: {{module: [http_2xx]}}
    static_configs:
      - {{targets: ['{at}', 'http://{other_at}/'], labels: {{team: shop}}}}
      - {{targets: ['{other_at}'], labels: {{module: tcp_connect}}}}
    relabel_configs:
      - {{source_labels: [__address__], target_label: __param_target}}
      - {{source_labels: [module], regex: (.+), target_label: __param_module}}
      - {{source_labels: [__param_target], target_label: instance}}
      - {{target_label: __address__, replacement: 'exporter:9115'}}
  - {{job_name: listed, metrics_path: /probe, params: {{module: [tcp_connect]}}, file_sd_configs: [{{files: [targets.json]}}]}}"), &[]);
    let mut expected = vec![
        ("listed".to_owned(), at.to_string(), true),
        ("sites".to_owned(), format!("http://{at}/"), true),
        ("sites".to_owned(), format!("http://{other_at}/"), false),
        ("sites-2".to_owned(), other_at.to_string(), true),
    ];
    expected.sort();
    assert_eq!(verdicts(&report), expected);
    let spec = std::fs::read_to_string(folder.path("spec.yaml")).unwrap();
    for line in [
        "\"@every 30s\"",
        "timeout: 5s",
        "timeout: 9500ms",
        "probe_job: Sites",
        "team: shop",
    ] {
        assert!(spec.contains(line), "{line} in {spec}");
    }
}

#[test]
fn an_imported_target_is_read_as_probe_reads_it() {
    let folder = folder_with("http_2xx: {prober: http}\ngrpc: {prober: grpc, grpc: {}}");
    for (module, written, native) in [
        ("grpc", "http://a.test:9000", "a.test:9000"),
        ("grpc", "http://a.test", "a.test:80"),
        ("grpc", "2001:db8::1", "[2001:db8::1]:80"),
        (
            "http_2xx",
            "a.test:443/?to=https://b.test",
            "http://a.test:443/?to=https://b.test",
        ),
    ] {
        let job = format!(
            "{{job_name: a, metrics_path: /probe, params: {{module: [{module}]}}, \
             static_configs: [{{targets: ['{written}']}}]}}"
        );
        let output = import(&folder, &job);
        let mut items = output
            .stdout
            .lines()
            .map(|line| line.trim_matches([' ', '-', '"', '\'']));
        assert!(items.any(|item| item == native), "{written}: {output:?}");
    }
}

#[test]
fn a_probe_of_ingresses_follows_them() {
    let (web, folder) = (Web::http(answering(200, "ready")), folder_with(MODULES));
    let ingress = |name: &str, labels: &str| {
        format!("---
{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: {name}, namespace: shop, labels: {labels}}}, spec: {{rules: [{{host: {name}.test}}]}}}}\n")
    };
    folder.write(
        "objects.yaml",
        ingress("web", "{probed: 'yes'}") + &ingress("other", "{}"),
    );
    let probe = |name: &str, targets: &str| {
        format!("---
{{apiVersion: monitoring.coreos.com/v1, kind: Probe, metadata: {{name: {name}, namespace: shop}}, spec: {{prober: {{url: 'a:9115'}}, interval: 1m, targets: {targets}}}}}\n")
    };
    let listed = probe(
        "listed",
        &format!("{{staticConfig: {{static: ['{}']}}}}", web.url("/")),
    );
    assert_eq!(
        verdicts(&run_imported(&folder, &listed, &[])),
        [("listed".into(), web.url("/"), true)]
    );
    let selecting = probe(
        "found",
        "{ingress: {selector: {matchLabels: {probed: 'yes'}}, namespaceSelector: {any: true}}}",
    );
    let planned = run_imported(
        &folder,
        &selecting,
        &["--objects", "objects.yaml", "--dry-run"],
    )
    .0
    .to_string();
    assert!(
        planned.contains("http://web.test") && !planned.contains("http://other.test"),
        "{planned}"
    );
}

#[test]
fn what_has_no_translation_is_refused_at_its_line() {
    let folder = folder_with(MODULES);
    let job = |more: &str| {
        format!("job_name: it\nmetrics_path: /probe\nstatic_configs: [{{targets: [a]}}]\n{more}")
    };
    for (jobs, words) in [
        (
            job("params: {module: [unused]}"),
            "modules.yml:4:12: \"prober\" has no translation",
        ),
        (
            job("params: {module: [tcp_conect]}"),
            "jobs.yml:4:19: there is no module \"tcp_conect\", did you mean",
        ),
        (
            job("kubernetes_sd_configs: [{role: ingress}]"),
            "jobs.yml:4:1: \"kubernetes_sd_configs\" has no translation",
        ),
        (
            job("relabel_configs: [{action: drop, source_labels: [a]}]"),
            "jobs.yml:4:19: this relabelling changes what is probed",
        ),
        (
            job(
                "relabel_configs: [{source_labels: [__address__], replacement: 'https://$1', target_label: __param_target}]",
            ),
            "changes what is probed",
        ),
        (
            job("relabel_configs:
- {source_labels: [__address__], replacement: 'https://$1/health', target_label: __address__}
- {source_labels: [__address__], target_label: __param_target}"),
            "jobs.yml:6:3: this relabelling changes what is probed",
        ),
        (String::new(), "modules have no targets"),
    ] {
        let output = import(&folder, &jobs);
        assert!(
            output.code == 2 && output.stderr.contains(words),
            "{words}: {output:?}"
        );
    }
    assert_eq!(
        folder.canaryd(&["validate", "modules.yml"]).stdout,
        "3 modules are valid\n"
    );
    assert!(
        folder
            .canaryd(&["run", "modules.yml"])
            .stderr
            .contains("serve --blackbox-config")
    );
    let bad = folder_with("a: {prober: http, http: {fail_if_body_matches_regexp: ['(']}}");
    let output = bad.canaryd(&["validate", "modules.yml"]);
    assert!(
        output.code == 2
            && output
                .stderr
                .contains("modules.yml:2:58: not a regular expression"),
        "{output:?}"
    );
}

#[test]
fn a_charts_values_load_and_a_slip_is_named() {
    let validate = |text: &str| Folder::with_spec(text).canaryd(&["validate", "spec.yaml"]);
    let values = validate("kind: Deployment\nconfig:\n  modules: {a: {prober: tcp}, b: {}}");
    assert!(
        values.stdout == "2 modules are valid\n" && values.stderr.contains("names no prober"),
        "{values:?}"
    );
    let slip = validate("modules: {a: {probr: tcp}}");
    assert!(
        slip.stderr
            .contains("unknown field \"probr\", did you mean \"prober\"?"),
        "{slip:?}"
    );
}

#[test]
fn a_pattern_sees_the_bytes_whatever_their_label_or_mark() {
    let answer = "HTTP/1.0 200 OK\r\nContent-Type: text/plain; charset=ISO-8859-1\r\n\r\n";
    let server = crate::support::web::Raw::replying(
        [answer.as_bytes(), b"\xff\xfe", "Störung".as_bytes()].concat(),
    );
    let folder =
        folder_with("http_2xx: {prober: http, http: {fail_if_body_matches_regexp: [Störung]}}");
    let job = format!(
        "{{job_name: it, metrics_path: /probe, static_configs: [{{targets: ['{}']}}]}}",
        server.address
    );
    run_imported(&folder, &job, &[]).assert_failed("probe-http-2xx", "assert", "the body matches");
}
