//! Endpoints of Gateway API, Istio, OpenShift and Knative.

use crate::support::binary::{Folder, Report, canary};
use crate::support::lookups::{finds, resource};

/// `place` is `NAMESPACE/NAME`.
fn object(api_version: &str, kind: &str, place: &str, fields: &str) -> String {
    let (namespace, name) = place.split_once('/').unwrap();
    let metadata = format!("metadata: {{name: {name}, namespace: {namespace}}}");
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, {metadata}, {fields}}}\n")
}

fn route(place: &str, spec: &str) -> String {
    object(
        "gateway.networking.k8s.io/v1",
        "HTTPRoute",
        place,
        &format!("spec: {{{spec}}}"),
    )
}

fn istio(kind: &str, place: &str, spec: &str) -> String {
    object(
        "networking.istio.io/v1",
        kind,
        place,
        &format!("spec: {{{spec}}}"),
    )
}

/// A step, named after the object, that must find these URLs. `-` stands for none.
fn urls(kind: &str, place: &str, expected: &str) -> String {
    let (namespace, name) = place.split_once('/').unwrap();
    let action =
        format!("kubernetesResource: {{kind: {kind}, namespace: {namespace}, name: {name}}}");
    let expected = format!("{:?}", expected.split_whitespace().collect::<Vec<_>>());
    finds(
        name,
        &action,
        "endpoints",
        "url",
        &expected.replace("\"-\"", "none"),
    )
}

#[track_caller]
fn run_on(objects: &[String], steps: &[String]) -> Report {
    let folder = Folder::with_spec(&canary(&steps.concat()));
    folder.write("objects.yaml", objects.concat());
    folder.run(&["--objects", "objects.yaml"])
}

fn gateway() -> String {
    let fields = "spec: {listeners: [
      {name: plain, protocol: HTTP, port: 8080, allowedRoutes: {namespaces: {from: All}}},
      {name: secure, protocol: HTTPS, port: 443, hostname: '*.shop.test', allowedRoutes: {namespaces: {from: All}}},
      {name: own, protocol: HTTP, port: 81, hostname: admin.test},
      {name: chosen, protocol: HTTP, port: 82, allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {tier: gold}}}}},
      {name: grpc, protocol: HTTP, port: 83, allowedRoutes: {namespaces: {from: All}, kinds: [{kind: GRPCRoute}]}},
      {name: raw, protocol: TCP, port: 84, allowedRoutes: {namespaces: {from: All}}}]},
      status: {addresses: [{value: 127.0.0.9}]}";
    object(
        "gateway.networking.k8s.io/v1",
        "Gateway",
        "edge/front",
        fields,
    )
}

const FRONT: &str = "name: front, namespace: edge";

#[test]
fn a_route_attaches_only_to_the_listeners_that_permit_it() {
    let objects = [
        gateway(),
        "---\n{apiVersion: v1, kind: Namespace, metadata: {name: rich, labels: {tier: gold}}}\n"
            .into(),
        route(
            "shop/all",
            &format!("parentRefs: [{{{FRONT}}}], hostnames: [a.b.shop.test, shop.test]"),
        ),
        route(
            "shop/section",
            &format!("parentRefs: [{{{FRONT}, sectionName: secure}}], hostnames: [a.shop.test]"),
        ),
        route(
            "shop/port",
            &format!("parentRefs: [{{{FRONT}, port: 8080}}], hostnames: [a.shop.test]"),
        ),
        route(
            "shop/both",
            &format!("parentRefs: [{{{FRONT}, port: 8080, sectionName: secure}}]"),
        ),
        route("shop/nameless", &format!("parentRefs: [{{{FRONT}}}]")),
        route(
            "rich/selected",
            &format!("parentRefs: [{{{FRONT}}}], hostnames: [x.test]"),
        ),
        route(
            "edge/same",
            "parentRefs: [{name: front}], hostnames: ['*.test']",
        ),
    ];
    let report = run_on(
        &objects,
        &[
            urls(
                "HTTPRoute",
                "shop/all",
                "http://a.b.shop.test:8080/ http://shop.test:8080/ https://a.b.shop.test/",
            ),
            urls("HTTPRoute", "shop/section", "https://a.shop.test/"),
            urls("HTTPRoute", "shop/port", "http://a.shop.test:8080/"),
            urls("HTTPRoute", "shop/both", ""),
            urls("HTTPRoute", "shop/nameless", "http://127.0.0.9:8080/"),
            urls(
                "HTTPRoute",
                "rich/selected",
                "http://x.test:8080/ http://x.test:82/",
            ),
            urls("HTTPRoute", "edge/same", "http://admin.test:81/"),
            finds(
                "by",
                "kubernetesResource: {kind: HTTPRoute, namespace: edge}",
                "endpoints",
                "gateway",
                "['edge/front']",
            ),
        ],
    );
    assert_eq!(
        report.assert_ok().result("both")["message"],
        "1 httproute, 0 endpoints, 1 left out with no address to call: \
         HTTPRoute shop/both attaches to no listener of Gateway edge/front: none has its sectionName and port"
    );
}

#[test]
fn only_matches_that_a_plain_get_meets_are_paths() {
    let rules = "rules: [{matches: [{path: {type: Exact, value: /a+b}}, {path: {type: RegularExpression, value: '/v1/.*'}}]},
      {matches: [{path: {value: /post}, method: POST}, {path: {value: /beta}, headers: [{name: x, value: y}]}]}, {}]";
    let service = object(
        "v1",
        "Service",
        "shop/cart",
        "spec: {ports: [{name: http, port: 90}, {name: redis, port: 91}]}",
    );
    let objects = [
        gateway(),
        service,
        route(
            "shop/paths",
            &format!("parentRefs: [{{{FRONT}}}], hostnames: [x.test], {rules}"),
        ),
        route(
            "shop/mesh",
            "parentRefs: [{group: '', kind: Service, name: cart}]",
        ),
    ];
    let report = run_on(
        &objects,
        &[
            urls(
                "HTTPRoute",
                "shop/paths",
                "http://x.test:8080/a+b http://x.test:8080/v1/ http://x.test:8080/",
            ),
            urls("HTTPRoute", "shop/mesh", "http://cart.shop.svc:90/"),
        ],
    );
    assert_eq!(
        report.assert_ok().result("paths")["message"],
        "1 httproute, 3 endpoints, 2 left out with no address to call"
    );
}

#[test]
fn a_missing_gateway_is_named_and_fails_a_lookup_that_it_leaves_no_endpoint() {
    let objects = [
        gateway(),
        route(
            "shop/fine",
            &format!("parentRefs: [{{{FRONT}}}], hostnames: [x.test]"),
        ),
        route(
            "shop/lost",
            "parentRefs: [{name: front}], hostnames: [y.test]",
        ),
        istio(
            "VirtualService",
            "shop/lost",
            "hosts: [y.test], gateways: [edge/front], http: [{}, {}]",
        ),
    ];
    let report = run_on(
        &objects,
        &[
            resource("some", "kind: HTTPRoute, namespace: shop"),
            resource("none", "kind: HTTPRoute, namespace: shop, name: lost"),
            resource("istio", "kind: VirtualService, namespace: shop"),
            resource(
                "allowed",
                "kind: VirtualService, namespace: shop, allowEmpty: true",
            ),
        ],
    );
    let named = "HTTPRoute shop/lost names the missing Gateway shop/front";
    report
        .assert_passed(&["some", "allowed"])
        .assert_failed("none", "missing", named)
        .assert_failed("istio", "missing", "1 left out with no address to call: VirtualService shop/lost names the missing Gateway edge/front");
    assert!(
        report.result("some")["message"]
            .as_str()
            .unwrap()
            .ends_with(named)
    );
}

#[test]
fn a_virtual_service_is_served_where_its_gateway_admits_it() {
    let servers = "servers: [
      {port: {number: 80, protocol: HTTP}, hosts: ['*.shop.test', ./own.test, blog/blog.test]},
      {port: {number: 443, protocol: HTTPS}, tls: {mode: SIMPLE}, hosts: [shop/a.shop.test]},
      {port: {number: 8443, protocol: HTTPS}, tls: {mode: PASSTHROUGH}, hosts: ['*']},
      {port: {number: 5432, protocol: TCP}, hosts: ['*']}]";
    let service = |name: &str, spec: &str| istio("VirtualService", &format!("shop/{name}"), spec);
    let objects = [
        istio("Gateway", "edge/front", servers),
        service(
            "web",
            "hosts: [a.shop.test, own.test, blog.test], gateways: [edge/front], http: [{match: [{uri: {prefix: /p}}, {uri: {regex: '/r/.*'}, port: 443}, {headers: {x: {exact: y}}}]}]",
        ),
        service(
            "any",
            "hosts: ['*'], gateways: [front.edge.svc.cluster.local], http: [{}]",
        ),
        service(
            "private",
            "hosts: [a.shop.test], gateways: [edge/front], exportTo: [.], http: [{}]",
        ),
        service(
            "opaque",
            "hosts: [db.test, x.test], gateways: [edge/front], tls: [{match: [{sniHosts: [x.test]}]}], tcp: [{match: [{port: 5432}]}]",
        ),
        service(
            "shared",
            "hosts: [cart, b.shop.test], gateways: [mesh, edge/front], http: [{}, {match: [{uri: {exact: /in}, gateways: [mesh], authority: {exact: b.shop.test}}]}]",
        ),
    ];
    run_on(
        &objects,
        &[
            urls(
                "VirtualService",
                "shop/web",
                "http://a.shop.test/p https://a.shop.test/p https://a.shop.test/r/",
            ),
            urls("VirtualService", "shop/any", "https://a.shop.test/"),
            urls("VirtualService", "shop/private", ""),
            urls("VirtualService", "shop/opaque", "https://x.test:8443/ - -"),
            urls(
                "VirtualService",
                "shop/shared",
                "http://cart.shop.svc/ http://b.shop.test/ http://b.shop.test/in",
            ),
        ],
    )
    .assert_ok();
}

#[test]
fn in_the_mesh_a_short_name_is_a_service_of_the_same_namespace() {
    let objects = [
        object(
            "v1",
            "Service",
            "shop/reviews",
            "spec: {ports: [{port: 9080}]}",
        ),
        istio(
            "VirtualService",
            "shop/listed",
            "hosts: [reviews], http: [{}]",
        ),
        istio(
            "VirtualService",
            "shop/routed",
            "hosts: [cart], http: [{route: [{destination: {host: cart, port: {number: 7070}}}]}]",
        ),
    ];
    run_on(
        &objects,
        &[
            urls(
                "VirtualService",
                "shop/listed",
                "http://reviews.shop.svc:9080/",
            ),
            urls(
                "VirtualService",
                "shop/routed",
                "http://cart.shop.svc:7070/",
            ),
        ],
    )
    .assert_ok();
}

#[test]
fn an_object_that_multiplies_beyond_reason_is_cut_short_and_named() {
    let many = |pattern: &str| {
        Vec::from_iter((1..=200).map(|index| pattern.replace('N', &index.to_string()))).join(", ")
    };
    let (hosts, ports) = (many("hN.test"), many("{number: N, port: N}"));
    let (matches, paths) = (many("{uri: {exact: /N}}"), many("{path: /N}"));
    let (addresses, backends) = (many("{ip: 10.0.0.N}"), many("{addresses: [10.0.0.N]}"));
    let objects = [
        (
            "networking.istio.io/v1",
            "VirtualService",
            format!("spec: {{hosts: [{hosts}], http: [{{match: [{matches}]}}]}}"),
        ),
        (
            "networking.istio.io/v1",
            "ServiceEntry",
            format!("spec: {{hosts: [{hosts}], ports: [{ports}]}}"),
        ),
        (
            "networking.k8s.io/v1",
            "Ingress",
            format!(
                "spec: {{rules: [{{http: {{paths: [{paths}]}}}}]}}, \
                 status: {{loadBalancer: {{ingress: [{addresses}]}}}}"
            ),
        ),
        (
            "discovery.k8s.io/v1",
            "EndpointSlice",
            format!("endpoints: [{backends}], ports: [{ports}]"),
        ),
    ];
    for (api_version, kind, fields) in objects {
        let report = run_on(
            &[object(api_version, kind, "default/huge", &fields)],
            &[resource("all", &format!("kind: {kind}"))],
        );
        let message = report.result("all")["message"].as_str().unwrap();
        assert!(
            message.contains(&format!("{kind} default/huge is cut short")),
            "{message}"
        );
    }
}

#[test]
fn service_entries_openshift_routes_and_knative_services_name_their_own_hosts() {
    let openshift = |name: &str, fields| {
        object(
            "route.openshift.io/v1",
            "Route",
            &format!("shop/{name}"),
            fields,
        )
    };
    let knative = |name: &str, fields| {
        object(
            "serving.knative.dev/v1",
            "Service",
            &format!("shop/{name}"),
            fields,
        )
    };
    let objects = [
        istio(
            "ServiceEntry",
            "shop/entry",
            "hosts: [pay.test, '*.cdn.test'], ports: [{number: 443, protocol: HTTPS, name: a}, {number: 81, protocol: http2, name: b}, {number: 80, protocol: MONGO, name: c}]",
        ),
        openshift("plain", "spec: {host: a.test, path: /x}"),
        openshift(
            "edge",
            "spec: {host: a.test, tls: {termination: edge, insecureEdgeTerminationPolicy: Allow}}",
        ),
        openshift(
            "sharded",
            "spec: {subdomain: a, tls: {termination: passthrough}}, status: {ingress: [{host: a.one.test}, {host: a.two.test, conditions: [{type: Admitted, status: 'False'}]}]}",
        ),
        knative(
            "served",
            "status: {url: 'https://k.test', traffic: [{percent: 100}, {tag: next, url: 'http://next-k.test:8080'}]}",
        ),
        knative("new", "spec: {}"),
    ];
    let report = run_on(
        &objects,
        &[
            urls(
                "ServiceEntry",
                "shop/entry",
                "https://pay.test/ http://pay.test:81/ -",
            ),
            urls("Route", "shop/plain", "http://a.test/x"),
            urls("Route", "shop/edge", "https://a.test/ http://a.test/"),
            urls("Route", "shop/sharded", "https://a.one.test/"),
            urls(
                "services.serving.knative.dev",
                "shop/served",
                "https://k.test/ http://next-k.test:8080/",
            ),
            urls("services.serving.knative.dev", "shop/new", ""),
        ],
    );
    assert_eq!(
        report.assert_ok().result("new")["message"],
        "1 service, 0 endpoints, 1 left out with no address to call: Service shop/new has no URL in its status"
    );
}
