//! Ready-made Canaries for the kinds of route that only some clusters have.

use serde_json::{Value, json};

use super::command;
use super::network::{RECORDS, assert_only_the_blog_fails, object, run, site};
use crate::support::binary::{Folder, Output, assert_failed};
use crate::support::grpc::Grpc;
use crate::support::names::Names;
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Web, answering};

const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";

#[test]
fn ingressroutes_httpproxies_and_openshift_routes_find_the_broken_route_and_its_team() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let web = site();
    type Spec = fn(&str, &str) -> Value;
    let kinds: [(&str, &str, &str, Spec); 3] = [
        (
            "ingressroutes.yaml",
            "traefik.io/v1alpha1",
            "IngressRoute",
            |host, path| json!({"routes": [{"match": format!("Host(`{host}`) && PathPrefix(`{path}`)")}]}),
        ),
        (
            "httpproxies.yaml",
            "projectcontour.io/v1",
            "HTTPProxy",
            |host, path| json!({"virtualhost": {"fqdn": host}, "routes": [{"conditions": [{"prefix": path}]}]}),
        ),
        (
            "openshift-routes.yaml",
            "route.openshift.io/v1",
            "Route",
            |host, path| json!({"host": host, "path": path}),
        ),
    ];
    for (file, api_version, kind, spec) in kinds {
        let route = |name: &str, path| {
            let mut route = object(api_version, kind, name, spec(&format!("{name}.test"), path));
            route["metadata"]["annotations"] = json!({"canaryd.dev/port": web.port.to_string()});
            route["metadata"]["labels"] = json!({"squad": name});
            route
        };
        let objects = [route("shop", "/"), route("blog", "/broken")];
        let report = run(&names, file, &objects, &["teamLabel=squad"]);
        assert_only_the_blog_fails(&report, "route");
        assert_eq!(report.results("answers")[0]["labels"]["team"], "blog");
    }
}

/// A Gateway with a listener at each port, and a route of `kind` to each.
fn behind_gateway(kind: &str, protocol: &str, ports: [(&str, u16); 2]) -> Vec<Value> {
    let listeners =
        ports.map(|(name, port)| json!({"name": name, "protocol": protocol, "port": port}));
    let routes = ports.map(|(name, _)| {
        let spec = json!({"parentRefs": [{"name": "edge", "sectionName": name}], "hostnames": [format!("{name}.test")]});
        object(GATEWAY_API, kind, name, spec)
    });
    let gateway = object(
        GATEWAY_API,
        "Gateway",
        "edge",
        json!({"listeners": listeners}),
    );
    routes.into_iter().chain([gateway]).collect()
}

#[test]
fn grpcroutes_finds_the_server_that_is_not_serving() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let (blog, shop) = (Grpc::plain(), Grpc::plain());
    blog.set("", false);
    let objects = behind_gateway(
        "GRPCRoute",
        "HTTP",
        [("blog", blog.web.port), ("shop", shop.web.port)],
    );
    let report = run(&names, "grpcroutes.yaml", &objects, &[]);
    assert_eq!(
        report.step("answers")["message"],
        "1 of 2 failed",
        "{:#}",
        report.0
    );
    assert_failed(&report.results("answers")[0], "unhealthy", "NOT_SERVING");
}

#[test]
fn tlsroutes_finds_the_certificate_that_expires() {
    let Some(names) = Names::start(RECORDS) else {
        return;
    };
    let (root, folder) = (Issued::root("Root"), Folder::new());
    let [blog, shop] = [("blog.test", 2), ("shop.test", 90)].map(|(host, days)| {
        Web::https(
            answering(200, ""),
            &root.sign(Draft::leaf(&[host]).days(days)),
        )
    });
    let items = behind_gateway(
        "TLSRoute",
        "TLS",
        [("blog", blog.port), ("shop", shop.port)],
    );
    let objects = json!({"apiVersion": "v1", "kind": "List", "items": items});
    folder.write("root.pem", &root.pem);
    let mut command = command(&folder, "tlsroutes.yaml", &objects.to_string(), &[]);
    let report =
        Output::of(command.args(["--resolver", &names.address, "--ca-file", "root.pem"])).report();
    assert_eq!(
        report.step("answers")["message"],
        "1 of 2 failed",
        "{:#}",
        report.0
    );
    assert_failed(&report.results("answers")[0], "certificate", "3d");
}
