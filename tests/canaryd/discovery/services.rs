//! Ports and Pods, as Kubernetes defines them.

use super::Problem::Degraded;
use super::{Found, object, service};
use crate::support::binary::{Folder, canary};
use crate::support::web::{Web, answering};

fn slice(service: &str, ports: &str, endpoints: &str) -> String {
    object(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        &format!("{service}-x, labels: {{kubernetes.io/service-name: {service}}}"),
        &format!("ports: [{ports}], endpoints: [{endpoints}]"),
    )
}

#[test]
fn a_headless_services_named_port_is_that_of_its_pods() {
    let headless = |name| {
        service(
            name,
            "spec: {clusterIP: None, ports: [{name: http, port: 80, targetPort: web}]}",
        )
    };
    let objects = [
        headless("known"),
        slice(
            "known",
            "{name: http, port: 3000}",
            "{addresses: [127.0.0.2]}",
        ),
        headless("unknown"),
    ];
    Found::among("Service", &objects)
        .has_endpoints(&["known http://known.shop.svc:3000/"])
        .has_problems(&[Degraded("unknown", "has the targetPort web")]);
}

#[test]
fn a_pod_that_is_shutting_down_is_not_called() {
    let pods = "{addresses: [127.0.0.2]}, {addresses: [127.0.0.3], conditions: {ready: false}},
      {addresses: [127.0.0.4], conditions: {ready: false, terminating: true}}";
    Found::among("EndpointSlice", &[slice("web", "{port: 80}", pods)])
        .has_endpoints(&["web-x http://127.0.0.2/", "web-x http://127.0.0.3/"])
        .has_problems(&[]);
}

#[test]
fn a_port_that_is_declared_h2c_is_called_with_http_2() {
    let web = Web::http(answering(200, ""));
    let folder = Folder::with_spec(&canary(
        "- {name: found, kubernetesResource: {kind: EndpointSlice, namespace: shop}}
- {name: each, forEach: $(found.endpoints), http: {url: $(item.url)}}",
    ));
    let port = format!("{{port: {}, appProtocol: kubernetes.io/h2c}}", web.port);
    folder.write(
        "objects.yaml",
        slice("web", &port, "{addresses: [127.0.0.1]}"),
    );
    folder.run(&["--objects", "objects.yaml"]).assert_ok();
    assert_eq!(web.requests()[0].version, http::Version::HTTP_2);
}
