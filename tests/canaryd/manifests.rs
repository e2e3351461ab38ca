//! `--objects`: kinds, selectors and endpoints, with no cluster.

use crate::support::binary::{Folder, Report, canary};
use crate::support::cluster::definition;
use crate::support::daemon::Daemon;
use crate::support::lookups::{finds, finds_names, resource};

#[track_caller]
fn run_on(objects: &str, steps: &[String]) -> Report {
    let folder = Folder::with_spec(&canary(&steps.concat()));
    folder.write("objects.yaml", objects);
    folder.run(&["--objects", "objects.yaml"])
}

fn object(api_version: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{{metadata}}}\n{rest}\n")
}

fn ingress(metadata: &str, rest: &str) -> String {
    object("networking.k8s.io/v1", "Ingress", metadata, rest)
}

fn endpoints(kind: &str, field: &str, expected: &str) -> String {
    let action = format!("kubernetesResource: {{kind: {kind}}}");
    finds(
        &field.replace('.', "-"),
        &action,
        "endpoints",
        field,
        expected,
    )
}

#[test]
fn a_wildcard_tls_host_covers_one_label() {
    let objects = ingress(
        "name: shop, labels: {team: sales}",
        "spec:
  tls: [{hosts: ['*.shop.test', exact.test]}]
  rules: [{host: www.shop.test}, {host: a.b.shop.test}, {host: shop.test}, {host: exact.test}]",
    );
    let urls = "['https://www.shop.test/', 'http://a.b.shop.test/', 'http://shop.test/', 'https://exact.test/']";
    let steps = [
        endpoints("Ingress", "url", urls),
        endpoints("Ingress", "port", "[443, 80, 80, 443]"),
        endpoints("Ingress", "object.labels.team", "['sales'] * 4"),
        endpoints("Ingress", "portName", "[none] * 4"),
    ];
    run_on(&objects, &steps).assert_ok();
}

#[test]
fn a_rule_without_a_host_to_call_uses_the_load_balancer_or_is_counted() {
    let rules = "spec: {rules: [{host: '*.a.test'}, {http: {paths: [{path: /x}]}}]}";
    let balanced = "status: {loadBalancer: {ingress: [{ip: '2001:db8::1'}, {hostname: lb.test}]}}";
    let objects = [
        ingress("name: a", &format!("{rules}\n{balanced}")),
        ingress("name: b", rules),
        ingress(
            "name: c",
            "spec: {defaultBackend: {}, tls: [{secretName: any}]}
status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}",
        ),
    ];
    let urls = "['http://[2001:db8::1]/x', 'http://lb.test/x', 'https://192.0.2.1/']";
    let report = run_on(&objects.concat(), &[endpoints("Ingress", "url", urls)]);
    let message = report.assert_ok().result("url")["message"].to_string();
    let expected = "3 ingresses, 3 endpoints, 3 left out with no address to call: Ingress default/a has the wildcard host";
    assert!(message.contains(expected), "{message}");
}

#[test]
fn paths_are_cut_to_their_literal_prefix_and_annotations_are_obeyed() {
    let rules = |host: &str| {
        format!(
            "spec: {{rules: [{{host: {host}, http: {{paths: [
  {{path: '/api(/|$)(.*)', pathType: ImplementationSpecific}},
  {{path: /api, pathType: Prefix}},
  {{path: /c++, pathType: Exact}}]}}}}]}}"
        )
    };
    let objects = [
        ingress("name: a", &rules("a.test")),
        ingress(
            "name: b, annotations: {canaryd.dev/path: '@c.test/up'}",
            &rules("b.test"),
        ),
        ingress(
            "name: c, annotations: {canaryd.dev/skip: 'true'}",
            &rules("c.test"),
        ),
    ];
    let urls = "['http://a.test/api', 'http://a.test/c++', 'http://b.test/@c.test/up']";
    let report = run_on(&objects.concat(), &[endpoints("Ingress", "url", urls)]);
    let message = report.assert_ok().result("url")["message"].to_string();
    let expected = "3 endpoints, 1 skipped by annotation: Ingress default/b has no rule that takes";
    assert!(message.contains(expected), "{message}");
}

#[test]
fn only_the_http_ports_of_a_service_have_a_url() {
    let objects = object(
        "v1",
        "Service",
        "name: mixed",
        "spec: {ports: [{name: http, port: 80}, {name: https, port: 8443},
  {name: postgres, port: 5432}, {name: names, port: 53, protocol: UDP}]}",
    );
    let urls = "['http://mixed.default.svc/', 'https://mixed.default.svc:8443/', none, none]";
    let steps = [
        endpoints("Service", "url", urls),
        endpoints("Service", "port", "[80, 8443, 5432, 53]"),
        endpoints("Service", "protocol", "['TCP', 'TCP', 'TCP', 'UDP']"),
        endpoints(
            "Service",
            "portName",
            "['http', 'https', 'postgres', 'names']",
        ),
    ];
    run_on(&objects, &steps).assert_ok();
}

#[test]
fn app_protocol_outranks_the_name_and_the_name_the_number() {
    let objects = object(
        "v1",
        "Service",
        "name: s",
        "spec: {ports: [{name: http, port: 1, appProtocol: redis}, {port: 2, appProtocol: HTTPS},
  {name: metrics-http, port: 3}, {name: grpc, port: 8080}, {name: web, port: 443},
  {name: https, port: 443, protocol: UDP}]}",
    );
    let schemes = "[none, 'https', 'http', none, 'https', none]";
    run_on(&objects, &[endpoints("Service", "scheme", schemes)]).assert_ok();
}

#[test]
fn headless_and_external_services_lead_where_their_names_do() {
    let objects = [
        object(
            "v1",
            "Service",
            "name: a",
            "spec: {clusterIP: None, ports: [{port: 80, targetPort: 3000}]}",
        ),
        object(
            "v1",
            "Service",
            "name: b",
            "spec: {ports: [{port: 80, targetPort: 3000}]}",
        ),
        object(
            "v1",
            "Service",
            "name: c",
            "spec: {type: ExternalName, externalName: db.test., ports: [{port: 5432}]}",
        ),
    ];
    let addresses = "['a.default.svc:3000', 'b.default.svc:80', 'db.test:5432']";
    run_on(
        &objects.concat(),
        &[endpoints("Service", "address", addresses)],
    )
    .assert_ok();
}

#[test]
fn an_endpoint_slice_gives_each_backend_with_its_pod_and_readiness() {
    let objects = object(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        "name: web-1",
        "ports: [{name: http, port: 3000}]
endpoints:
  - {addresses: ['fd00::1'], targetRef: {kind: Pod, name: web-a}, conditions: {ready: false}}
  - {addresses: ['fd00::2']}",
    );
    let steps = [
        endpoints(
            "EndpointSlice",
            "url",
            "['http://[fd00::1]:3000/', 'http://[fd00::2]:3000/']",
        ),
        endpoints("EndpointSlice", "pod", "['web-a', none]"),
        endpoints("EndpointSlice", "ready", "[false, true]"),
    ];
    run_on(&objects, &steps).assert_ok();
}

fn pods() -> String {
    [
        object(
            "v1",
            "Pod",
            "name: c, labels: {app: db, size: '9'}",
            "status: {phase: Failed}",
        ),
        object(
            "v1",
            "Pod",
            "name: a, labels: {app: web, tier: gold}",
            "spec: {nodeName: n1}\nstatus: {phase: Running}",
        ),
        object(
            "v1",
            "Pod",
            "name: b, labels: {app: web, size: '10'}",
            "status: {phase: Pending}",
        ),
        object("v1", "Pod", "name: d, namespace: blue", ""),
        object("v1", "Pod", "name: e, namespace: zinc", ""),
        object("v1", "Namespace", "name: blue, labels: {stage: live}", ""),
        object("v1", "Namespace", "name: zinc", ""),
    ]
    .concat()
}

#[test]
fn selectors_pick_what_kubectl_would() {
    let cases: &[(&str, &[&str])] = &[
        ("labelSelector: ''", &["a", "b", "c"]),
        ("labelSelector: 'app = web, tier != gold'", &["b"]),
        ("labelSelector: 'app in (db, cache),size'", &["c"]),
        ("labelSelector: 'tier notin (gold)'", &["b", "c"]),
        ("labelSelector: '!size'", &["a"]),
        ("labelSelector: size>9", &["b"]),
        ("labelSelector: {app: web}", &["a", "b"]),
        (
            "labelSelector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: DoesNotExist}]}",
            &["b"],
        ),
        (
            "fieldSelector: 'status.phase!=Running,metadata.name!=c'",
            &["b"],
        ),
        ("fieldSelector: spec.nodeName=", &["b", "c"]),
        ("name: b", &["b"]),
        ("namespace: blue", &["d"]),
        ("namespace: '*'", &["d", "a", "b", "c", "e"]),
        ("namespaceSelector: stage=live", &["d"]),
        (
            "namespaceSelector: 'kubernetes.io/metadata.name in (zinc,blue)'",
            &["d", "e"],
        ),
        (
            "namespaceSelector: stage=live, namespace: zinc, allowEmpty: true",
            &[],
        ),
    ];
    let steps = cases.iter().enumerate().map(|(index, (fields, names))| {
        finds_names(
            &format!("case{index}"),
            &format!("kind: Pod, {fields}"),
            names,
        )
    });
    run_on(&pods(), &steps.collect::<Vec<_>>()).assert_ok();
}

#[test]
fn a_lookup_that_finds_nothing_says_where_it_looked() {
    let steps = [
        resource("none", "kind: po, labelSelector: app=mail"),
        resource("absent", "kind: ing, namespace: '*'"),
        resource(
            "slip",
            "kind: Pod, fieldSelector: status.phaze=Failed, allowEmpty: true",
        ),
        resource("unknown", "kind: Ingres"),
        resource("blank", "kind: Pod, name: '$(\"\")'"),
    ];
    run_on(&pods(), &steps)
        .assert_failed("none", "empty", "no Pod with app=mail in namespace default")
        .assert_failed("absent", "empty", "no Ingress in any namespace")
        .assert_failed("slip", "template", "did you mean status.phase?")
        .assert_failed(
            "unknown",
            "missing",
            r#"no kind "Ingres", did you mean "Ingress"?"#,
        )
        .assert_failed("blank", "template", "name is empty");
}

#[test]
fn a_bad_literal_selector_is_an_error_at_load() {
    for (fields, words) in [
        (
            "kind: Pod, labelSelector: 'app in web'",
            r#""app in web" is not like"#,
        ),
        (
            "kind: Pod, labelSelector: 'app!=a b'",
            "cannot be a label's value",
        ),
        (
            "kind: Pod, labelSelector: {matchExpressions: [{key: a, operator: In}]}",
            "list of values",
        ),
        (
            "kind: Pod, namespaceSelector: [a]",
            "expected text or a map",
        ),
        (
            "kind: Pod, fieldSelector: status.phase",
            "is not like status.phase=Running",
        ),
        ("kind: Pod, namespace: 'a,b'", "is not a namespace"),
        ("kind: pod/web", "is not one kind"),
    ] {
        let folder = Folder::with_spec(&canary(&resource("find", fields)));
        let output = folder.canaryd(&["validate", "spec.yaml"]);
        let said = output.stdout + &output.stderr;
        assert!(
            output.code == 2 && said.contains("spec.yaml:5:") && said.contains(words),
            "{said}"
        );
    }
}

#[test]
fn custom_kinds_are_known_from_their_objects_or_their_definition() {
    let objects = [
        object("a.test/v1", "Gateway", "name: first", ""),
        object("b.test/v1beta1", "Gateway", "name: second", ""),
        object("serving.test/v1", "Service", "name: custom", ""),
        object("v1", "Service", "name: core", ""),
        object("a.test/v1", "ClusterIssuer", "name: wide", ""),
        definition("a.test", "Mouse", "mice"),
    ];
    let steps = [
        finds_names("core", "kind: Service", &["core"]),
        finds_names("group", "kind: gateways.b.test", &["second"]),
        finds_names(
            "version",
            "kind: Gateway, apiVersion: b.test/v1",
            &["second"],
        ),
        finds_names(
            "scope",
            "kind: clusterissuers, namespace: elsewhere",
            &["wide"],
        ),
        finds_names("defined", "kind: mice, allowEmpty: true", &[]),
    ];
    run_on(&objects.concat(), &steps).assert_ok();
    run_on(&objects.concat(), &[resource("both", "kind: Gateway")]).assert_failed(
        "both",
        "template",
        "ambiguous: write gateways.a.test or gateways.b.test",
    );
}

#[test]
fn lists_are_flattened_and_managed_fields_dropped() {
    let objects = "\u{feff}# nothing here\r\n---\r\n---\r
apiVersion: v1\r
kind: List\r
items: [{apiVersion: v1, kind: Pod, metadata: {name: a, managedFields: [{manager: x}]}}]\r
---\r
{apiVersion: v1, kind: Pod, metadata: {name: b}}\r\n";
    let metadata = "[{'name': 'a', 'namespace': 'default'}, {'name': 'b', 'namespace': 'default'}]";
    let step = finds(
        "pods",
        "kubernetesResource: {kind: Pod}",
        "resources",
        "metadata",
        metadata,
    );
    run_on(objects, &[step]).assert_ok();
}

#[test]
fn an_object_without_a_name_is_refused_before_anything_runs() {
    let folder = Folder::with_spec(&canary(&resource("find", "kind: Pod")));
    folder.write("objects.yaml", object("v1", "Pod", "namespace: a", ""));
    let output = folder.canaryd(&["run", "spec.yaml", "--objects", "objects.yaml"]);
    assert_eq!((output.code, &*output.stdout), (2, ""));
    assert!(
        output
            .stderr
            .contains("objects.yaml:2:1: not a Kubernetes object: it has no metadata.name"),
        "{output:?}"
    );
}

#[test]
fn a_daemon_follows_its_manifests() {
    let steps = resource("find", "kind: Pod");
    let spec = format!("schedule: '@every 24h'\nrunOnChange: true\nsteps:\n{steps}");
    let folder = Folder::with_spec(&canary(&spec));
    folder.write("objects.yaml", object("v1", "Pod", "name: a", ""));
    let daemon = Daemon::serve(&folder, &["--objects", "objects.yaml"]);
    let count = |report: &Report| report.step("find")["results"][0]["details"]["count"].clone();
    daemon.await_report("one Pod", |report| count(report) == 1);
    folder.write("objects.yaml", pods());
    daemon.await_report("three Pods", |report| count(report) == 3);
}

#[test]
fn a_service_that_has_lost_every_pod_does_not_pass_for_having_nothing_to_check() {
    let run = |options: &str| {
        let folder = Folder::with_spec(&canary(&format!(
            "
- {{name: pods, kubernetesResource: {{kind: EndpointSlice, {options}}}}}
- {{name: each, forEach: $(pods.endpoints), tcp: {{address: $(item.address)}}}}"
        )));
        let slice = "{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a}, endpoints: []}";
        folder.write("objects.yaml", slice);
        folder.run(&["--objects", "objects.yaml"])
    };
    run("").assert_failed("pods", "empty", "0 endpoints");
    run("allowEmpty: true").assert_ok();
}
