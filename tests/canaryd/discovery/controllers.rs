//! Ingresses, as each controller serves them.

use super::Problem::{Broken, Degraded};
use super::{Found, ingress, object, rules, service, site};

#[test]
fn each_controllers_way_of_saying_tls_and_a_port_is_understood() {
    let cases = [
        (
            "nginx.ingress.kubernetes.io/force-ssl-redirect: 'true'",
            "https://H/",
        ),
        (
            "nginx.ingress.kubernetes.io/force-ssl-redirect: 'false'",
            "http://H/",
        ),
        (
            "nginx.ingress.kubernetes.io/ssl-passthrough: 'true'",
            "https://H/",
        ),
        ("nginx.org/listen-ports: '8080, 9090'", "http://H:8080/"),
        (
            "traefik.ingress.kubernetes.io/router.tls: 'true'",
            "https://H/",
        ),
        (
            "traefik.ingress.kubernetes.io/router.entrypoints: websecure",
            "https://H/",
        ),
        (
            "traefik.ingress.kubernetes.io/router.entrypoints: web",
            "http://H/",
        ),
        (
            "alb.ingress.kubernetes.io/certificate-arn: 'arn:aws:acm:x'",
            "https://H/",
        ),
        (
            r#"alb.ingress.kubernetes.io/listen-ports: '[{"HTTP": 80}, {"HTTPS": 8443}]'"#,
            "https://H:8443/",
        ),
        (
            r#"alb.ingress.kubernetes.io/listen-ports: '[{"HTTP": 8080}]'"#,
            "http://H:8080/",
        ),
        (
            "alb.ingress.kubernetes.io/ssl-redirect: '443'",
            "https://H/",
        ),
        ("networking.gke.io/managed-certificates: shop", "https://H/"),
        (
            "ingress.gcp.kubernetes.io/pre-shared-cert: shop",
            "https://H/",
        ),
        ("kubernetes.io/ingress.allow-http: 'false'", "https://H/"),
        (
            "appgw.ingress.kubernetes.io/appgw-ssl-certificate: shop",
            "https://H/",
        ),
        (
            "appgw.ingress.kubernetes.io/override-frontend-port: '8080'",
            "http://H:8080/",
        ),
        (
            "ingress.kubernetes.io/force-ssl-redirect: 'true'",
            "https://H/",
        ),
        ("route.openshift.io/termination: edge", "https://H/"),
        ("canaryd.dev/port: '443'", "https://H/"),
        ("canaryd.dev/scheme: https", "https://H/"),
        (
            "canaryd.dev/scheme: https, canaryd.dev/port: '444'",
            "https://H:444/",
        ),
    ];
    let (mut objects, mut expected) = (Vec::new(), Vec::new());
    for (number, (annotations, url)) in cases.into_iter().enumerate() {
        let (name, host) = (format!("app-{number}"), format!("app-{number}.test"));
        objects.push(site(&name, annotations, &host, "/"));
        expected.push(format!("{name} {}", url.replace('H', &host)));
    }
    Found::among("Ingress", &objects)
        .has_endpoints(&Vec::from_iter(expected.iter().map(String::as_str)))
        .has_problems(&[]);
}

#[test]
fn tailscale_serves_over_tls_at_the_name_in_the_status() {
    let fields = "spec: {ingressClassName: tailscale, defaultBackend: {service: {name: web}}, tls: [{hosts: [app]}]},
      status: {loadBalancer: {ingress: [{hostname: app.tail.test, ports: [{port: 443}]}]}}";
    Found::among("Ingress", &[ingress("app", fields)])
        .has_endpoints(&["app https://app.tail.test/"]);
}

#[test]
fn a_pattern_is_called_only_at_a_path_that_it_matches() {
    let regex = "nginx.ingress.kubernetes.io/use-regex: 'true'";
    let named = format!("{regex}, canaryd.dev/path: /api/v1/carts");
    let objects = [
        site("front", "", "shop.test", "/"),
        site("orders", regex, "shop.test", "/api/v[0-9]+/orders"),
        site("carts", &named, "shop.test", "/api/v[0-9]+/carts"),
        site("docs", regex, "shop.test", "/docs(/|$)(.*)"),
        site(
            "forgetful",
            "kubernetes.io/ingress.class: nginx",
            "blog.test",
            "/a/.*",
        ),
    ];
    Found::among("Ingress", &objects)
        .has_endpoints(&[
            "front http://shop.test/",
            "carts http://shop.test/api/v1/carts",
            "docs http://shop.test/docs",
        ])
        .has_problems(&[
            Degraded(
                "orders",
                "names no single path: name a path to call with the annotation canaryd.dev/path",
            ),
            Degraded("forgetful", "ingress-nginx does not take for a pattern"),
        ]);
}

#[test]
fn a_wildcard_is_called_only_at_a_name_that_it_matches() {
    let wildcard = |name: &str, annotations: &str| {
        let rules = rules(&format!("*.{name}.test"), "/", "Prefix", name);
        ingress(
            &format!("{name}, annotations: {{{annotations}}}"),
            &format!(
                "spec: {{{rules}}}, status: {{loadBalancer: {{ingress: [{{ip: 127.0.0.4}}]}}}}"
            ),
        )
    };
    let objects = [
        wildcard("bare", ""),
        wildcard("named", "canaryd.dev/host: A.named.test"),
        wildcard("deep", "canaryd.dev/host: a.b.deep.test"),
        site(
            "fixed",
            "canaryd.dev/host: elsewhere.test",
            "fixed.test",
            "/",
        ),
    ];
    Found::among("Ingress", &objects)
        .has_endpoints(&["named http://a.named.test/", "fixed http://fixed.test/"])
        .has_problems(&[
            Degraded(
                "bare",
                "*.bare.test: name a host to call with the annotation canaryd.dev/host",
            ),
            Broken("deep", "no wildcard that a.b.deep.test matches"),
            Broken("fixed", "no wildcard that elsewhere.test matches"),
        ]);
}

#[test]
fn an_ingress_that_another_would_answer_for_is_a_problem() {
    let created = |name: &str, year: u32, backend: &str| {
        let head = format!("{name}, creationTimestamp: '{year}-01-01T00:00:00Z'");
        ingress(
            &head,
            &format!("spec: {{{}}}", rules("shop.test", "/", "Prefix", backend)),
        )
    };
    let objects = [
        created("a-younger", 2021, "other"),
        created("older", 2020, "web"),
        created("twin", 2022, "web"),
        site(
            "share",
            "nginx.ingress.kubernetes.io/canary: 'true'",
            "shop.test",
            "/",
        ),
        site(
            "header",
            "alb.ingress.kubernetes.io/conditions.header: '[]'",
            "alb.test",
            "/",
        ),
    ];
    Found::among("Ingress", &objects)
        .has_endpoints(&["older http://shop.test/", "twin http://shop.test/"])
        .has_problems(&[
            Degraded(
                "a-younger",
                "shares http://shop.test/ with Ingress shop/older",
            ),
            Degraded("share", "only a share"),
            Degraded("header", "no rule that a plain GET matches"),
        ]);
}

#[test]
fn a_class_gives_its_ingresses_a_scheme_and_a_port_and_must_exist() {
    let class = |head: &str, controller: &str| {
        let spec = format!("spec: {{controller: {controller}}}");
        object("networking.k8s.io/v1", "IngressClass", head, &spec)
    };
    let of_class = |name: &str, class: &str| {
        let rules = rules(&format!("{name}.test"), "/", "Prefix", name);
        ingress(
            name,
            &format!("spec: {{ingressClassName: {class}, {rules}}}"),
        )
    };
    let objects = [
        class(
            "edge, annotations: {canaryd.dev/scheme: https, ingressclass.kubernetes.io/is-default-class: 'true'}",
            "example.test/edge",
        ),
        class("inner", "traefik.io/ingress-controller"),
        service(
            "traefik, namespace: edge, labels: {app.kubernetes.io/name: traefik}",
            "spec: {ports: [{name: web, port: 8880}]}",
        ),
        of_class("a", "edge"),
        of_class("b", "inner"),
        of_class("c", "egde"),
        site("d", "", "d.test", "/"),
        site("e", "canaryd.dev/scheme: http", "e.test", "/"),
    ];
    Found::among("Ingress", &objects)
        .has_endpoints(&[
            "a https://a.test/",
            "b http://b.test:8880/",
            "d https://d.test/",
            "e http://e.test/",
        ])
        .has_problems(&[Broken("c", "names the missing IngressClass egde")]);
}

#[test]
fn a_route_that_another_hides_by_order_or_by_a_longer_prefix_is_a_problem() {
    let grouped = |name, order: i32, path| {
        let annotations = format!(
            "alb.ingress.kubernetes.io/group.name: g, alb.ingress.kubernetes.io/group.order: '{order}'"
        );
        site(name, &annotations, "alb.test", path)
    };
    let blocked = r#"alb.ingress.kubernetes.io/actions.blocked: '{"type": "fixed-response"}'"#;
    let objects = [
        grouped("early", 1, "/early"),
        grouped("all", 2, "/"),
        grouped("late", 3, "/late"),
        site("blocked", blocked, "alb.test", "/metrics"),
        site("front", "canaryd.dev/path: /api/health", "shop.test", "/"),
        site("api", "", "shop.test", "/api"),
        site(
            "docs",
            "canaryd.dev/path: /api/docs/health",
            "shop.test",
            "/api/docs",
        ),
    ];
    Found::among("Ingress", &objects)
        .has_endpoints(&[
            "early http://alb.test/early",
            "all http://alb.test/",
            "api http://shop.test/api",
            "docs http://shop.test/api/docs/health",
        ])
        .has_problems(&[
            Degraded("late", "Ingress shop/all takes that first"),
            Degraded("front", "Ingress shop/api takes that first"),
        ]);
}
