//! A real Traefik serves routes of every shape, and each backend answers with its own name. A route
//! that takes every request stands beside them, so a wrong guess would still get a 200.

use axum::Router;

use super::Problem::{self, Broken, Degraded};
use super::{assert_problems, ingress, object, rules, service};
use crate::support::binary::{Folder, canary};
use crate::support::cluster::Cluster;
use crate::support::eventually;
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::traefik::Traefik;
use crate::support::web::Web;

const STEPS: &str = "
- {name: found, kubernetesResource: {kind: $(params.kind), namespace: shop}}
- name: answers
  forEach: $(found.endpoints)
  target: $(item.object.name) $(item.scheme)://$(item.host)$(item.path)
  http: {url: $(item.url)}
  assert: [result.body == item.object.name]
- name: problems
  forEach: $(found.problems)
  target: $(item.object.name)
  assert: [{that: not item.broken, message: $(item.message)}]
  warn: {assert: [{that: false, message: $(item.message)}]}
";

/// One object, named as its backend, and what must come of it.
struct Case {
    name: &'static str,
    manifest: String,
    /// Its URLs without their ports, or else its problem.
    expected: Result<&'static str, Problem<'static>>,
}

fn reached(name: &'static str, manifest: String, urls: &'static str) -> Case {
    let (manifest, expected) = (manifest.replace("SELF", name), Ok(urls));
    Case {
        name,
        manifest,
        expected,
    }
}

fn named(problem: Problem<'static>, manifest: String) -> Case {
    let (Broken(name, _) | Degraded(name, _)) = problem;
    let (manifest, expected) = (manifest.replace("SELF", name), Err(problem));
    Case {
        name,
        manifest,
        expected,
    }
}

fn ingresses() -> Vec<Case> {
    let with = |annotations: &str, spec: &str| {
        let annotations = annotations.replace("router.", "traefik.ingress.kubernetes.io/router.");
        ingress(
            &format!("SELF, annotations: {{{annotations}}}"),
            &format!("spec: {{{spec}}}"),
        )
    };
    let prefix = |annotations, host, path| with(annotations, &rules(host, path, "Prefix", "SELF"));
    let exact = |host, path| with("", &rules(host, path, "Exact", "SELF"));
    let pattern = |annotations: &str, path| {
        let rules = rules("shop.test", path, "ImplementationSpecific", "SELF");
        with(
            &format!("router.pathmatcher: PathRegexp, {annotations}"),
            &rules,
        )
    };
    let secured = rules("a.secure.test", "/", "Prefix", "SELF")
        + ", tls: [{hosts: [a.secure.test], secretName: tls}]";
    vec![
        reached(
            "everything",
            prefix("router.priority: '1'", "", "/"),
            "http://127.0.0.1/",
        ),
        reached("front", prefix("", "shop.test", "/"), "http://shop.test/"),
        reached(
            "cart",
            prefix("", "shop.test", "/cart"),
            "http://shop.test/cart",
        ),
        reached(
            "exact",
            exact("shop.test", "/robots.txt"),
            "http://shop.test/robots.txt",
        ),
        reached(
            "plain-entry",
            with(
                "router.entrypoints: web",
                &secured.replace("a.secure", "d.secure"),
            ),
            "http://d.secure.test/",
        ),
        reached("secured", with("", &secured), "https://a.secure.test/"),
        reached(
            "by-entry-point",
            prefix("router.entrypoints: websecure", "b.secure.test", "/"),
            "https://b.secure.test/",
        ),
        reached(
            "by-flag",
            prefix("router.tls: 'true'", "c.secure.test", "/"),
            "https://c.secure.test/",
        ),
        reached(
            "admin",
            prefix("router.entrypoints: admin", "admin.test", "/"),
            "http://admin.test/",
        ),
        reached(
            "tenant",
            prefix("canaryd.dev/host: a.tenant.test", "*.tenant.test", "/"),
            "http://a.tenant.test/",
        ),
        reached("docs", pattern("", "/docs(/.*)?"), "http://shop.test/docs"),
        reached(
            "carts",
            pattern("canaryd.dev/path: /v1/carts", "/v[0-9]+/carts"),
            "http://shop.test/v1/carts",
        ),
        reached(
            "greedy",
            prefix("router.priority: '1000'", "greedy.test", "/"),
            "http://greedy.test/",
        ),
        named(
            Degraded("starved", "takes that first"),
            prefix("", "greedy.test", "/api"),
        ),
        named(
            Degraded("shorter-rule", "shares"),
            exact("shop.test", "/cart"),
        ),
        named(
            Degraded("twin-a", "Ingress shop/twin-b"),
            prefix("", "twin.test", "/"),
        ),
        named(
            Degraded("twin-b", "Ingress shop/twin-a"),
            prefix("", "twin.test", "/"),
        ),
        named(
            Degraded("fallback", "shares"),
            with(
                "",
                "defaultBackend: {service: {name: SELF, port: {number: 80}}}",
            ),
        ),
        named(
            Degraded("wildcard", "canaryd.dev/host"),
            prefix("", "*.wild.test", "/"),
        ),
        named(
            Degraded("orders", "canaryd.dev/path"),
            pattern("", "/v[0-9]+/orders"),
        ),
        named(
            Degraded("hidden", "canaryd.dev/port"),
            prefix("router.entrypoints: hidden", "hidden.test", "/"),
        ),
        named(
            Broken("dangling", "missing Service shop/gone"),
            with("", &rules("shop.test", "/gone", "Prefix", "gone")),
        ),
        named(
            Broken("classless", "missing IngressClass"),
            with(
                "",
                &(rules("shop.test", "/lost", "Prefix", "SELF") + ", ingressClassName: typo"),
            ),
        ),
    ]
}

fn http_routes() -> Vec<Case> {
    let route = |annotations: &str, parent: &str, hosts: &str, wanted: &str| {
        let parent = format!("{{group: gateway.networking.k8s.io, kind: Gateway, {parent}}}");
        let backend = "{group: '', kind: Service, name: SELF, port: 80, weight: 1}";
        let rules = format!("rules: [{{matches: [{wanted}], backendRefs: [{backend}]}}]");
        let spec = format!("spec: {{parentRefs: [{parent}], hostnames: [{hosts}], {rules}}}");
        object(
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            &format!("SELF, annotations: {{{annotations}}}"),
            &spec,
        )
    };
    let (web, root) = (
        "name: edge, sectionName: web",
        "{path: {type: PathPrefix, value: /}}",
    );
    let at = |hosts, wanted| route("", web, hosts, wanted);
    vec![
        reached(
            "g-front",
            at("g.test, www.g.test", root),
            "http://g.test/ http://www.g.test/",
        ),
        reached(
            "g-both",
            route("", "name: edge", "g.secure.test", root),
            "http://g.secure.test/ https://g.secure.test/",
        ),
        reached(
            "g-paths",
            at(
                "g.test",
                "{path: {type: PathPrefix, value: /a}}, {path: {type: Exact, value: /b}}",
            ),
            "http://g.test/a http://g.test/b",
        ),
        reached(
            "g-get",
            at(
                "g.test",
                "{path: {type: PathPrefix, value: /get}, method: GET}",
            ),
            "http://g.test/get",
        ),
        reached(
            "g-docs",
            at(
                "g.test",
                "{path: {type: RegularExpression, value: '/docs/.*'}}",
            ),
            "http://g.test/docs/",
        ),
        reached(
            "g-tenant",
            route("canaryd.dev/host: a.gt.test", web, "'*.gt.test'", root),
            "http://a.gt.test/",
        ),
        reached(
            "g-exact",
            at("same.test", "{path: {type: Exact, value: /}}"),
            "http://same.test/",
        ),
        named(
            Degraded("g-behind", "HTTPRoute shop/g-exact"),
            at("same.test", root),
        ),
        named(
            Degraded("g-wildcard", "canaryd.dev/host"),
            at("'*.gw.test'", root),
        ),
        named(
            Degraded("g-post", "plain GET"),
            at(
                "g.test",
                "{path: {type: PathPrefix, value: /hook}, method: POST}",
            ),
        ),
        named(
            Degraded("g-header", "plain GET"),
            at(
                "g.test",
                "{path: {type: PathPrefix, value: /}, headers: [{type: Exact, name: beta, value: b}]}",
            ),
        ),
        named(
            Degraded("g-orders", "names no single path"),
            at(
                "g.test",
                "{path: {type: RegularExpression, value: '/v[0-9]+/orders'}}",
            ),
        ),
        named(
            Broken("g-lost", "missing Gateway"),
            route("", "name: typo", "g.test", root),
        ),
        named(
            Broken("g-stranger", "is refused"),
            route("", "name: edge, sectionName: websecure", "plain.test", root),
        ),
        named(
            Broken("g-dangling", "BackendNotFound"),
            at("gone.test", root).replace("name: SELF, port", "name: gone, port"),
        ),
    ]
}

fn ingress_routes() -> Vec<Case> {
    let route = |annotations: &str, spec: &str, rule: &str, more: &str| {
        let route = format!(
            "{{kind: Rule, match: '{rule}', services: [{{name: SELF, port: 80}}], {more}}}"
        );
        let head = format!("SELF, annotations: {{{annotations}}}");
        object(
            "traefik.io/v1alpha1",
            "IngressRoute",
            &head,
            &format!("spec: {{routes: [{route}], {spec}}}"),
        )
    };
    let on_web = |rule| route("", "entryPoints: [web]", rule, "");
    let tenants = r"HostRegexp(`^[a-z]+\.rt\.test$`)";
    vec![
        reached(
            "r-front",
            on_web("Host(`r.test`) && !Path(`/x`)"),
            "http://r.test/",
        ),
        reached(
            "r-either",
            on_web("Host(`r1.test`) || Host(`r2.test`)"),
            "http://r1.test/ http://r2.test/",
        ),
        reached(
            "r-paths",
            on_web("Host(`r.test`) && (PathPrefix(`/a`) || Path(`/b`))"),
            "http://r.test/a http://r.test/b",
        ),
        reached(
            "r-docs",
            on_web("Host(`r.test`) && PathRegexp(`^/docs/.*`) && Method(`GET`)"),
            "http://r.test/docs/",
        ),
        reached(
            "r-secure",
            route("", "tls: {secretName: tls}", "Host(`r.secure.test`)", ""),
            "https://r.secure.test/",
        ),
        reached(
            "r-admin",
            route("", "entryPoints: [admin]", "Host(`r.test`)", ""),
            "http://r.test/",
        ),
        reached(
            "r-tenant",
            route("canaryd.dev/host: a.rt.test", "", tenants, ""),
            "http://a.rt.test/",
        ),
        reached(
            "r-anywhere",
            on_web("PathPrefix(`/anywhere`)"),
            "http://127.0.0.1/anywhere",
        ),
        reached(
            "r-greedy",
            route("", "", "Host(`rg.test`)", "priority: 1000"),
            "http://rg.test/",
        ),
        named(
            Degraded("r-starved", "IngressRoute shop/r-greedy takes that first"),
            on_web("Host(`rg.test`) && Path(`/a`)"),
        ),
        named(
            Degraded("r-outdone", "IngressRoute shop/r-either takes that first"),
            on_web("Host(`r1.test`) && Path(`/a`)"),
        ),
        named(
            Degraded("r-pattern", "canaryd.dev/host"),
            on_web(r"HostRegexp(`.+\.rp\.test`)"),
        ),
        named(
            Degraded("r-post", "plain GET"),
            on_web("Host(`r.test`) && Method(`POST`)"),
        ),
        named(
            Degraded("r-header", "plain GET"),
            on_web("Host(`r.test`) && Header(`beta`, `b`)"),
        ),
        named(
            Degraded("r-client", "plain GET"),
            on_web("Host(`r.test`) && ClientIP(`192.0.2.0/24`)"),
        ),
        named(
            Degraded("r-hidden", "canaryd.dev/port"),
            route("", "entryPoints: [hidden]", "Host(`rh.test`)", ""),
        ),
        named(
            Broken("r-garbled", "cannot be read"),
            on_web("Host(`r.test` && Path(`/c`)"),
        ),
        named(
            Broken("r-dangling", "missing Service"),
            on_web("Host(`rd.test`)").replace("name: SELF, port", "name: gone, port"),
        ),
    ]
}

/// Kubernetes refuses a loopback address in a slice, and takes the same text as a name.
fn backend(name: &'static str) -> (Web, String) {
    let web = Web::http(Router::new().fallback(move || async move { name }));
    let slice = object(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        &format!("{name}, labels: {{kubernetes.io/service-name: {name}}}"),
        &format!(
            "addressType: FQDN, ports: [{{name: http, port: {}}}], endpoints: [{{addresses: [127.0.0.1], conditions: {{ready: true, serving: true}}}}]",
            web.port
        ),
    );
    (
        web,
        service(
            name,
            "spec: {clusterIP: None, ports: [{name: http, port: 80}]}",
        ) + &slice,
    )
}

/// The Namespace, the certificate and the Gateway.
fn surroundings(traefik: &Traefik, certificate: &Issued) -> String {
    let ([web, secure, ..], allowed) = (traefik.ports, "allowedRoutes: {namespaces: {from: Same}}");
    let secret = format!(
        "type: kubernetes.io/tls, stringData: {{tls.crt: {}, tls.key: {:?}}}",
        certificate.yaml(),
        certificate.key
    );
    let gateway = format!(
        "spec: {{gatewayClassName: traefik, listeners: [{{name: web, protocol: HTTP, port: {web}, {allowed}}},
          {{name: websecure, protocol: HTTPS, port: {secure}, hostname: '*.secure.test', {allowed},
            tls: {{mode: Terminate, certificateRefs: [{{group: '', kind: Secret, name: tls}}]}}}}]}}"
    );
    object("v1", "Namespace", "shop", "")
        + &object("v1", "Secret", "tls", &secret)
        + &object("gateway.networking.k8s.io/v1", "Gateway", "edge", &gateway)
}

#[test]
fn every_endpoint_reaches_its_own_backend_and_every_other_route_is_a_problem() {
    let (Some(cluster), Some(names)) = (Cluster::start(), Names::start("* A 127.0.0.1")) else {
        return;
    };
    let Some(traefik) = Traefik::start(&cluster) else {
        return;
    };
    let root = Issued::root("Root");
    let kinds = [
        ("Ingress", ingresses()),
        ("HTTPRoute", http_routes()),
        ("IngressRoute", ingress_routes()),
    ];
    let all = || kinds.iter().flat_map(|(_, cases)| cases);
    let (_backends, services): (Vec<_>, String) = all().map(|case| backend(case.name)).unzip();
    let routes: String = all().map(|case| case.manifest.as_str()).collect();
    cluster.apply(&(surroundings(&traefik, &root.issue(&["*.secure.test"])) + &services + &routes));

    let folder = Folder::with_spec(&canary(&format!(
        "params: [{{name: kind, value: none}}]\nsteps:{STEPS}"
    )));
    folder.write("root.pem", &root.pem);
    let kubeconfig = cluster.kubeconfig();
    for (kind, cases) in &kinds {
        let reached = cases
            .iter()
            .filter_map(|case| Some((case.name, case.expected.ok()?)));
        let targets = reached
            .flat_map(|(name, urls)| urls.split(' ').map(move |url| format!("{name} {url}")));
        let mut targets = Vec::from_iter(targets);
        targets.sort();
        let problems = Vec::from_iter(cases.iter().filter_map(|case| case.expected.err()));
        let report = eventually(&format!("each {kind} being served and judged"), || {
            let kind = format!("kind={kind}");
            let report = folder.run(&[
                "--kubeconfig",
                &kubeconfig,
                "--resolver",
                &names.address,
                "--ca-file",
                "root.pem",
                "--param",
                &kind,
            ]);
            let mut found = report.targets("answers");
            found.sort();
            let failed = Vec::from_iter(
                report
                    .results("answers")
                    .iter()
                    .filter(|it| it["ok"] == false),
            );
            let is_judged = report.results("problems").len() == problems.len();
            match found == targets && failed.is_empty() && is_judged {
                true => Ok(report),
                false => Err(format!(
                    "{found:#?}\n{failed:#?}\n{:?}\n{}",
                    report.targets("problems"),
                    traefik.log()
                )),
            }
        });
        assert_problems(&report, &problems);
    }
}
