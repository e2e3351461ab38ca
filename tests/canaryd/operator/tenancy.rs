//! What a namespace that is not trusted may read and dial. Each refusal has a twin in the trusted
//! namespace that passes, so it is tenancy that refuses and not RBAC or a mistake in the spec.

use axum::Router;
use axum::response::Redirect;

use super::{Site, assert_failure, step};
use crate::support::binary::list;
use crate::support::daemon::Daemon;
use crate::support::names::Names;
use crate::support::operator::{Release, path};
use crate::support::pool::busy_core;
use crate::support::web::{Web, answering};

#[test]
fn a_tenant_reads_nothing_outside_its_namespace() {
    let values = ["rbac.readSecrets=true", "configTemplates.enabled=true"];
    let Some(release) = Release::shared("walls", &values) else {
        return;
    };
    let (tenant, site) = (&release.tenant, Site::answering(200));
    let mut command = release.command(&[]);
    command.env("PRIVATE", "private-word");
    let _operator = Daemon::start(command);
    release.folder.write("private.txt", "private-word");
    release.cluster.apply(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: private, namespace: walls}, data: {k: private-word}}
---
{apiVersion: v1, kind: Secret, metadata: {name: private, namespace: walls}, stringData: {k: private-word}}
---
{apiVersion: v1, kind: Secret, metadata: {name: own, namespace: walls-tenant}, stringData: {k: v}}
---
{apiVersion: canaryd.dev/v1, kind: ClusterConfigTemplate, metadata: {name: walls}, spec: {configPath: .data.k,
  params: [{name: p}], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {k: $(params.p)}}}}",
    );
    release.apply_canary(
        "walls",
        "private",
        &(site.spec("1000d", "/") + "- {name: out, config: {value: private-word}}"),
    );
    let field = "objectFieldRef: {apiVersion: v1, kind: ConfigMap, namespace: walls, name: private, fieldPath: data.k}";
    let spec = format!(
        "params:
- {{name: env, default: x, sensitive: false, valueFrom: {{env: PRIVATE}}}}
- {{name: file, default: x, sensitive: false, valueFrom: {{file: private.txt}}}}
- {{name: field, default: x, valueFrom: {{{field}}}}}
steps:
- {{name: named, kubernetesResource: {{kind: ConfigMap, namespace: walls}}}}
- {{name: templated, kubernetesResource: {{kind: ConfigMap, namespace: '$(\"wal\" ~ \"ls\")'}}}}
- {{name: all, kubernetesResource: {{kind: ConfigMap, namespace: '*'}}}}
- {{name: selected, kubernetesResource: {{kind: ConfigMap, namespaceSelector: kubernetes.io/metadata.name=walls}}}}
- {{name: unscoped, kubernetesResource: {{kind: Namespace}}}}
- {{name: secret, secret: {{name: private, namespace: walls}}}}
- {{name: release, release: {{kind: Helm, name: private, namespace: walls, allowEmpty: true}}}}
- {{name: env, config: {{value: $(params.env)}}}}
- {{name: file, config: {{value: $(params.file)}}}}
- {{name: field, config: {{value: $(params.field)}}}}
- {{name: other, config: {{value: '$(lookupCanary(\"walls/private\").out.value)'}}}}
- {{name: stamped, config: {{templateRef: {{name: walls}}, params: [{{name: p, valueFrom: {{{field}}}}}]}}}}
- {{name: written, config: {{value: x, file: '$(canary.metadata.namespace).txt'}}}}"
    );
    release.apply_canary("walls", "reader", &spec);
    release.await_state("walls", "reader", "passing");
    release.apply_canary(tenant, "reader", &spec);
    let status = release.await_state(tenant, "reader", "failing");
    assert_eq!(status["failed"], 13);
    for refused in list(&status["steps"]) {
        assert_failure(
            &status,
            refused["name"].as_str().unwrap(),
            "forbidden",
            "walls-tenant is not trusted",
        );
    }
    assert!(!status.to_string().contains("private-word"));
    assert!(
        release.folder.path("walls.txt").exists()
            && !release.folder.path("walls-tenant.txt").exists()
    );

    // A refused read neither closes a cycle nor restarts the Canary that it names.
    let reading =
        |what: &str| format!("- {{name: a, config: {{value: '$(lookupCanary({what})'}}}}\n");
    release.apply_canary(
        "walls",
        "watcher",
        &reading("\"walls-tenant/loop\").own.ok"),
    );
    let own = "- {name: own, secret: {name: own}}\n".to_owned();
    release.apply_canary(
        tenant,
        "loop",
        &(own + &reading("\"walls/watcher\").a.ok ~ lookupCanary(\"walls/private\").web.body")),
    );
    assert_eq!(
        step(&release.await_state(tenant, "loop", "failing"), "own")["status"],
        "passed"
    );
    assert_ne!(
        release.get(&path("canaries", "walls", "watcher"))["status"]["state"],
        "invalid"
    );
    assert_eq!(site.hits("/"), 1);
}

#[test]
fn a_tenant_cannot_dial_a_denied_range_by_any_route() {
    let Some(release) = Release::shared("fence", &[]) else {
        return;
    };
    let Some(names) = Names::start("inner A 127.0.9.1") else {
        return;
    };
    let operator = release.operator(&[
        "--deny-network",
        "127.0.9.0/24",
        "--resolver",
        &names.address,
    ]);
    let inner = Web::at("127.0.9.1:0", answering(200, "inner"), None);
    let (url, port) = (inner.url("/"), inner.port);
    let target = url.clone();
    let outer = Web::http(Router::new().fallback(async move || Redirect::temporary(&target)));
    let open = Web::http(answering(200, "open"));
    let (outer_url, open_url) = (outer.url("/"), open.url("/"));
    let spec = format!(
        "- {{name: open, http: {{url: '{open_url}'}}}}
- {{name: literal, http: {{url: '{url}'}}}}
- {{name: name, http: {{url: 'http://inner.test:{port}/'}}}}
- {{name: pinned, http: {{url: 'http://open.test/', address: '127.0.9.1:{port}'}}}}
- {{name: redirect, http: {{url: '{outer_url}'}}}}
- {{name: proxy, http: {{url: '{open_url}', proxy: '{url}'}}}}
- {{name: tcp, tcp: {{address: 'inner.test:{port}'}}}}
- {{name: listener, http: {{url: '{}'}}}}
",
        operator.url("/healthz")
    );
    let asking =
        format!("- {{name: server, dns: {{name: a.test, server: 'tcp://127.0.9.1:{port}'}}}}");
    release.apply_canary(&release.tenant, "dialler", &(spec.clone() + &asking));
    let status = release.await_state(&release.tenant, "dialler", "failing");
    assert_eq!(step(&status, "open")["status"], "passed");
    for route in [
        "literal", "name", "pinned", "redirect", "proxy", "tcp", "server",
    ] {
        assert_failure(&status, route, "forbidden", "denied range 127.0.9.0/24");
    }
    assert_failure(
        &status,
        "listener",
        "forbidden",
        "canaryd itself listens there",
    );
    assert!(inner.requests().is_empty());

    release.apply_canary("fence", "dialler", &spec);
    release.await_state("fence", "dialler", "passing");
}

#[test]
fn by_default_a_tenant_cannot_dial_loopback() {
    let Some(release) = Release::shared("moat", &[]) else {
        return;
    };
    let (site, _operator) = (Site::answering(200), release.operator(&[]));
    release.apply_canary(&release.tenant, "web", &site.spec("1h", "/"));
    let status = release.await_state(&release.tenant, "web", "failing");
    assert_failure(&status, "web", "forbidden", "denied range 127.0.0.0/8");
    assert_eq!(site.hits("/"), 0);
}

#[test]
fn a_tenant_uses_up_only_its_own_watches() {
    let _core = busy_core();
    let Some(release) = Release::alone("greed", &["Canary"], &["rbac.readSecrets=true"]) else {
        return;
    };
    let _operator = release.operator(&[]);
    // Lookups of Secrets of different types can share no watch.
    let reading = |count: usize| {
        format!(
            "- {{name: all, forEach: range({count}) | list, timeout: 2m, secret: {{type: t$(item), allowEmpty: true}}}}"
        )
    };
    release.apply_canary(&release.tenant, "many", &reading(1_003));
    let status = release.await_state(&release.tenant, "many", "failing");
    assert_eq!(status["failed"], 3, "{status}");
    assert_failure(
        &status,
        "all",
        "limit",
        "greed-tenant is at the limit of 1,000 watches",
    );
    release.apply_canary("greed", "few", &reading(3));
    release.await_state("greed", "few", "passing");
}
