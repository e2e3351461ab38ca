//! Ready-made Canaries that dial what they find.

use serde_json::{Value, json};

use super::command;
use crate::support::binary::{Folder, Output, Report, assert_failed};
use crate::support::lab::free_port;
use crate::support::names::Names;
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Web, answering};

pub(super) const RECORDS: &str = "shop A 127.0.0.1\nblog A 127.0.0.1\ncart.shop.svc A 127.0.0.1";

pub(super) fn run(names: &Names, name: &str, objects: &[Value], params: &[&str]) -> Report {
    let folder = Folder::new();
    let objects: String = objects
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect();
    let mut command = command(&folder, name, &objects, params);
    // The search list completes a Service's name, as it does in a Pod.
    command
        .args(["--resolver", &names.address])
        .env("LOCALDOMAIN", "test");
    Output::of(&mut command).report()
}

pub(super) fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "shop"});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

/// Of a Service, with a Pod named `pod-N` at each address.
fn slice(namespace: &str, service: &str, addresses: &[&str], ports: Value) -> Value {
    let pods = addresses.iter().enumerate().map(|(number, address)| {
        let pod = json!({"kind": "Pod", "name": format!("pod-{number}")});
        json!({"addresses": [address], "conditions": {"ready": true}, "targetRef": pod})
    });
    let labels = json!({"kubernetes.io/service-name": service});
    json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
        "metadata": {"name": format!("{service}-x"), "namespace": namespace, "labels": labels},
        "endpoints": pods.collect::<Vec<_>>(), "ports": ports,
    })
}

/// Answers 503 under `/broken`.
pub(super) fn site() -> Web {
    Web::http(answering(200, "ok").nest_service("/broken", answering(503, "down")))
}

pub(super) fn assert_only_the_blog_fails(report: &Report, label: &str) {
    let [blog, shop] = report.results("answers") else {
        panic!("{:#}", report.0);
    };
    assert_failed(blog, "status", "503");
    assert_eq!(blog["labels"][label], "shop/blog");
    assert_eq!(shop["ok"], true, "{shop:#}");
}

#[test]
fn httproutes_finds_the_broken_route() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let (web, group) = (site(), "gateway.networking.k8s.io/v1");
    let listeners = json!({"listeners": [{"name": "web", "protocol": "HTTP", "port": web.port}]});
    let route = |name: &str, path: &str| {
        let spec = json!({
            "parentRefs": [{"name": "edge"}],
            "hostnames": [format!("{name}.test")],
            "rules": [{"matches": [{"path": {"type": "PathPrefix", "value": path}}]}],
        });
        object(group, "HTTPRoute", name, spec)
    };
    let gateway = object(group, "Gateway", "edge", listeners);
    let objects = [gateway, route("shop", "/"), route("blog", "/broken")];
    assert_only_the_blog_fails(&run(&names, "httproutes.yaml", &objects, &[]), "route");

    let mut orphan = route("blog", "/");
    orphan["spec"]["parentRefs"][0]["name"] = "gone".into();
    let objects = [objects[0].clone(), route("shop", "/"), orphan];
    run(&names, "httproutes.yaml", &objects, &[])
        .assert_failed("problems", "assert", "shop/blog names the missing Gateway")
        .assert_passed(&["answers"]);
}

#[test]
fn istio_hosts_finds_the_broken_host() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let (web, group) = (site(), "networking.istio.io/v1");
    let port = json!({"name": "web", "protocol": "HTTP", "number": web.port});
    let servers = json!({"servers": [{"port": port, "hosts": ["*"]}]});
    let service = |name: &str, path: &str| {
        let spec = json!({
            "gateways": ["edge"],
            "hosts": [format!("{name}.test")],
            "http": [{"match": [{"uri": {"prefix": path}}], "route": [{"destination": {"host": name}}]}],
        });
        object(group, "VirtualService", name, spec)
    };
    let gateway = object(group, "Gateway", "edge", servers);
    let objects = [gateway, service("shop", "/"), service("blog", "/broken")];
    let report = run(&names, "istio-hosts.yaml", &objects, &[]);
    assert_only_the_blog_fails(&report, "virtual_service");
}

#[test]
fn headless_service_names_the_dead_pod_and_fails_with_no_pod() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let web = site();
    let behind = |addresses| {
        let ports = json!([{"name": "sql", "port": web.port}, {"name": "gossip", "port": 1, "protocol": "UDP"}]);
        let objects = [slice("default", "db", addresses, ports)];
        run(&names, "headless-service.yaml", &objects, &["service=db"])
    };
    let report = behind(&["127.0.0.1", "127.0.0.2"]);
    let targets = [0, 1].map(|number| format!("pod-{number}:{}", web.port));
    assert_eq!(report.targets("accepts"), targets);
    assert_eq!(report.results("accepts")[0]["ok"], true);
    assert_failed(&report.results("accepts")[1], "connect", "refused");
    behind(&[]).assert_failed("pods", "empty", "0 endpoints");
}

#[test]
fn services_dials_each_port_of_the_labelled_ones() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let (web, closed) = (site(), free_port());
    let ports =
        json!({"ports": [{"name": "open", "port": web.port}, {"name": "closed", "port": closed}]});
    let mut objects =
        ["cart", "unlabelled"].map(|name| object("v1", "Service", name, ports.clone()));
    objects[0]["metadata"]["labels"] = json!({"canaryd.dev/check": "true"});
    let report = run(&names, "services.yaml", &objects, &[]);
    assert_eq!(report.step("accepts")["message"], "1 of 2 failed");
    let mut results = report.results("accepts").iter();
    let failed = results.find(|result| result["ok"] == false).unwrap();
    assert_eq!(failed["target"], format!("cart.shop.svc:{closed}"));
}

#[test]
fn cluster_dns_names_the_replica_that_does_not_answer() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let ports = json!([
        {"name": "dns", "port": names.port, "protocol": "UDP"},
        {"name": "metrics", "port": 1, "protocol": "TCP"},
    ]);
    let objects = [slice(
        "kube-system",
        "kube-dns",
        &["127.0.0.1", "127.0.0.2"],
        ports,
    )];
    let report = run(&names, "cluster-dns.yaml", &objects, &["name=shop.test."]);
    report.assert_passed(&["resolves", "replicas"]);
    assert_eq!(report.targets("answers"), ["pod-0", "pod-1"]);
    assert_eq!(report.results("answers")[0]["ok"], true);
    assert_failed(&report.results("answers")[1], "dns", "127.0.0.2");
}

#[test]
fn closed_port_passes_only_for_a_port_that_was_tried_and_is_closed() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let (web, closed) = (site(), free_port());
    let at = |host: &str, port: u16| {
        run(
            &names,
            "closed-port.yaml",
            &[],
            &[&format!("address={host}:{port}")],
        )
    };
    at("shop.test", closed)
        .assert_ok()
        .assert_passed(&["resolves", "closed"]);
    at("127.0.0.1", closed)
        .assert_ok()
        .assert_passed(&["closed"]);
    at("shop.test", web.port).assert_failed("closed", "assert", "it passed");
    at("mistyped.test", closed).assert_failed("closed", "dns", "mistyped.test");
    assert_eq!(
        at("db.silent.test", closed).step("resolves")["status"],
        "failed"
    );
}

#[test]
fn website_checks_each_server_and_its_certificate() {
    let Some(names) = Names::start("www A 127.0.0.1\nwww A 127.0.0.2") else {
        return;
    };
    let (root, folder) = (Issued::root("Root"), Folder::new());
    let web = Web::https(
        answering(200, "ok"),
        &root.sign(Draft::leaf(&["www.test"]).days(2)),
    );
    let url = format!("url=https://www.test:{}/", web.port);
    let mut command = command(&folder, "website.yaml", "", &[&url]);
    command.args(["--resolver", &names.address, "--ca-file"]);
    let report = Output::of(command.arg(folder.write("ca.pem", &root.pem))).report();
    assert_failed(&report.results("answers")[0], "certificate", "at least 3d");
    assert_failed(&report.results("answers")[1], "connect", "refused");
}
