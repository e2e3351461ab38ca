//! Routes of Gateway API and Istio.

use super::Problem::{Broken, Degraded};
use super::{Found, object, service};

fn of_gateway_api(kind: &str, head: &str, fields: &str) -> String {
    object("gateway.networking.k8s.io/v1", kind, head, fields)
}

fn route(kind: &str, head: &str, spec: &str) -> String {
    of_gateway_api(
        kind,
        head,
        &format!("spec: {{parentRefs: [{{name: front}}], {spec}}}"),
    )
}

fn gateway(head: &str, listeners: &str) -> String {
    let spec = format!(
        "gatewayClassName: edge, listeners: [{listeners}], allowedListeners: {{namespaces: {{from: Same}}}}"
    );
    let fields = format!("spec: {{{spec}}}, status: {{addresses: [{{value: 127.0.0.9}}]}}");
    of_gateway_api("Gateway", head, &fields)
}

fn istio(kind: &str, head: &str, spec: &str) -> String {
    object(
        "networking.istio.io/v1",
        kind,
        head,
        &format!("spec: {{{spec}}}"),
    )
}

const WEB: &str = "{name: web, protocol: HTTP, port: 80}";

#[test]
fn a_listeners_public_port_comes_from_the_service_in_front_or_an_annotation() {
    let listeners =
        "{name: web, protocol: HTTP, port: 8000}, {name: websecure, protocol: HTTPS, port: 8443}";
    let ports =
        "ports: [{name: web, port: 80, targetPort: web}, {name: tls, port: 443, targetPort: 8443}]";
    let in_front = |head: &str, status: &str| {
        service(head, &format!("spec: {{{ports}}}, status: {{{status}}}"))
    };
    let owned = "gateway.envoyproxy.io/owning-gateway-name: front, gateway.envoyproxy.io/owning-gateway-namespace: shop";
    let app = route("HTTPRoute", "app", "hostnames: [a.test]");
    for (head, other) in [
        (
            "front, annotations: {canaryd.dev/port: '8000:80,8443:443'}",
            String::new(),
        ),
        (
            "front",
            in_front(
                "lb, namespace: edge",
                "loadBalancer: {ingress: [{ip: 127.0.0.9}]}",
            ),
        ),
        (
            "front",
            in_front(
                "lb, labels: {gateway.networking.k8s.io/gateway-name: front}",
                "",
            ),
        ),
        (
            "front",
            in_front(&format!("lb, namespace: envoy, labels: {{{owned}}}"), ""),
        ),
    ] {
        Found::among("HTTPRoute", &[gateway(head, listeners), other, app.clone()])
            .has_endpoints(&["app http://a.test/", "app https://a.test/"])
            .has_problems(&[]);
    }
    let unrelated = in_front("lb", "loadBalancer: {ingress: [{ip: 127.0.0.10}]}");
    Found::among("HTTPRoute", &[gateway("front", listeners), unrelated, app])
        .has_endpoints(&["app http://a.test:8000/", "app https://a.test:8443/"]);
}

#[test]
fn a_route_that_is_refused_or_cannot_be_called_is_named() {
    let judged = |kind: &str, name: &str, condition: &str| {
        let spec = format!("spec: {{parentRefs: [{{name: front}}], hostnames: [{name}.test]}}");
        let verdict = format!(
            "{{parentRef: {{name: front}}, conditions: [{{status: 'False', {condition}}}]}}"
        );
        of_gateway_api(
            kind,
            &format!("{name}, generation: 2"),
            &format!("{spec}, status: {{parents: [{verdict}]}}"),
        )
    };
    let objects = [
        gateway("front", WEB),
        judged(
            "HTTPRoute",
            "refused",
            "type: Accepted, reason: UnsupportedValue",
        ),
        judged(
            "HTTPRoute",
            "dangling",
            "type: ResolvedRefs, reason: BackendNotFound, message: no cart",
        ),
        judged(
            "HTTPRoute",
            "fixed",
            "type: Accepted, observedGeneration: 1",
        ),
        route("HTTPRoute", "tenants", "hostnames: ['*.shop.test']"),
        route(
            "HTTPRoute",
            "hook",
            "hostnames: [hook.test], rules: [{matches: [{method: POST}]}]",
        ),
        route(
            "HTTPRoute",
            "skipped, annotations: {canaryd.dev/skip: 'true'}",
            "hostnames: ['*.test']",
        ),
    ];
    Found::among("HTTPRoute", &objects)
        .has_endpoints(&["fixed http://fixed.test/"])
        .has_problems(&[
            Broken(
                "refused",
                "is refused at Gateway shop/front: UnsupportedValue",
            ),
            Broken("dangling", "BackendNotFound: no cart"),
            Degraded("tenants", "canaryd.dev/host"),
            Degraded("hook", "canaryd.dev/path"),
        ]);
    for kind in ["GRPCRoute", "TLSRoute", "TCPRoute"] {
        let refused = judged(
            kind,
            "refused",
            "type: Accepted, reason: NotAllowedByListeners",
        );
        Found::among(kind, &[gateway("front", WEB), refused])
            .has_endpoints(&[])
            .has_problems(&[Broken("refused", "NotAllowedByListeners")]);
    }
}

#[test]
fn an_annotated_path_that_no_rule_takes_is_called_and_is_a_problem() {
    let annotated = |name: &str, more: &str, wanted: &str| {
        let head = format!("{name}, annotations: {{canaryd.dev/path: /pay/up, {more}}}");
        route(
            "HTTPRoute",
            &head,
            &format!("hostnames: [{name}.test], rules: [{{matches: [{wanted}]}}]"),
        )
    };
    let objects = [
        gateway("front", WEB),
        annotated(
            "inside",
            "",
            "{path: {value: /other}}, {path: {value: /pay}}",
        ),
        annotated(
            "header",
            r#"canaryd.dev/headers: '{"beta": "b"}'"#,
            "{headers: [{name: beta, value: b}]}",
        ),
        annotated("outside", "", "{path: {value: /cart}}"),
        annotated("post", "", "{method: POST}"),
    ];
    let found = Found::among("HTTPRoute", &objects);
    assert_eq!(found.0.targets("endpoints").len(), 4);
    found.has_problems(
        &["outside", "post"].map(|name| Degraded(name, "no rule that takes a plain GET")),
    );
}

#[test]
fn a_listener_set_is_followed_if_its_gateway_admits_it() {
    let set = |head: &str| {
        let spec = "spec: {parentRef: {name: front, namespace: shop}, listeners: [{name: own, protocol: HTTPS, port: 443, hostname: set.test}]}";
        of_gateway_api("ListenerSet", head, spec)
    };
    let child = |head: &str| {
        of_gateway_api(
            "HTTPRoute",
            head,
            "spec: {parentRefs: [{kind: ListenerSet, name: more}]}",
        )
    };
    let objects = [
        gateway("front", WEB),
        set("more"),
        set("more, namespace: blog"),
        child("app"),
        child("stranger, namespace: blog"),
        child("lost, namespace: wiki"),
    ];
    Found::among("HTTPRoute", &objects)
        .has_endpoints(&["app https://set.test/"])
        .has_problems(&[
            Broken("stranger", "its allowedListeners do not admit it"),
            Broken("lost", "names the missing ListenerSet wiki/more"),
        ]);
}

#[test]
fn routes_of_grpc_tls_and_tcp_have_addresses_and_no_url() {
    let listeners = "{name: web, protocol: HTTP, port: 80}, {name: secure, protocol: HTTPS, port: 443},
      {name: sni, protocol: TLS, port: 9443, tls: {mode: Passthrough}}, {name: sql, protocol: TCP, port: 5432}";
    let objects = [
        gateway("front", listeners),
        route("GRPCRoute", "pay", "hostnames: [pay.test]"),
        route(
            "GRPCRoute",
            "narrow",
            "hostnames: [pay.test], rules: [{matches: [{method: {service: shop.Cart}}]}]",
        ),
        route("TLSRoute", "mail", "hostnames: [mail.test]"),
        route("TCPRoute", "db", "rules: [{}]"),
    ];
    Found::among("GRPCRoute", &objects)
        .has_endpoints(&["pay grpc pay.test:80", "pay grpcs pay.test:443"])
        .has_problems(&[Degraded("narrow", "grpc.health.v1.Health")]);
    Found::among("TLSRoute", &objects).has_endpoints(&["mail tls mail.test:9443"]);
    Found::among("TCPRoute", &objects).has_endpoints(&["db tcp 127.0.0.9:5432"]);
}

#[test]
fn an_istio_servers_public_port_is_that_of_the_service_that_selects_its_pods() {
    let objects = [
        istio(
            "Gateway",
            "front",
            "selector: {istio: ingress}, servers: [{port: {number: 8080, protocol: HTTP}, hosts: ['*']}]",
        ),
        service(
            "lb, namespace: istio-system",
            "spec: {selector: {istio: ingress}, ports: [{port: 80, targetPort: 8080}]}",
        ),
        service(
            "other",
            "spec: {selector: {app: other}, ports: [{port: 81, targetPort: 8080}]}",
        ),
        istio(
            "VirtualService",
            "book",
            "hosts: [book.test], gateways: [front], http: [{}]",
        ),
    ];
    Found::among("VirtualService", &objects).has_endpoints(&["book http://book.test/"]);
}

#[test]
fn an_istio_delegate_is_called_at_its_roots_hosts() {
    let delegating = "hosts: [book.test], gateways: [front], http: [
      {match: [{uri: {prefix: /shelf}}], delegate: {name: reviews}}, {delegate: {name: gone}}]";
    let objects = [
        istio(
            "Gateway",
            "front",
            "servers: [{port: {number: 80, protocol: HTTP}, hosts: ['*']}]",
        ),
        istio("VirtualService", "root", delegating),
        istio(
            "VirtualService",
            "reviews",
            "http: [{match: [{uri: {prefix: /shelf/reviews}}]}, {}]",
        ),
        istio("VirtualService", "orphan", "http: [{}]"),
    ];
    Found::among("VirtualService", &objects)
        .has_endpoints(&[
            "reviews http://book.test/shelf/reviews",
            "reviews http://book.test/shelf",
        ])
        .has_problems(&[
            Broken(
                "root",
                "hands requests to the missing VirtualService shop/gone",
            ),
            Broken("orphan", "no VirtualService delegates to it"),
        ]);
}

#[test]
fn a_grpc_port_in_the_mesh_has_no_url() {
    let objects = [
        service(
            "pay",
            "spec: {ports: [{name: api, port: 9000, appProtocol: grpc}]}",
        ),
        istio("VirtualService", "pay", "hosts: [pay], http: [{}]"),
    ];
    Found::among("VirtualService", &objects).has_endpoints(&["pay grpc pay.shop.svc:9000"]);
}

#[test]
fn an_istio_rule_after_a_wider_one_is_a_problem_and_a_fixed_answer_is_not_called() {
    let rule = |prefix: &str, host: &str| {
        format!(
            "{{match: [{{uri: {{prefix: {prefix}}}}}], route: [{{destination: {{host: {host}}}}}]}}"
        )
    };
    let rules = [
        "{match: [{uri: {prefix: /metrics}}], directResponse: {status: 404}}".into(),
        "{match: [{headers: {beta: {exact: b}}}], route: [{destination: {host: beta}}]}".into(),
        rule("/cart", "cart"),
        rule("/", "front"),
        rule("/api", "api"),
    ];
    Found::among(
        "VirtualService",
        &[istio(
            "VirtualService",
            "web",
            &format!("hosts: [a.test], http: [{}]", rules.join(", ")),
        )],
    )
    .has_endpoints(&["web http://a.test/cart", "web http://a.test/"])
    .has_problems(&[Degraded("web", "has a rule for /api after one for /")]);
}
