//! Lookups against a real API server, in a single run.

mod credential_plugins;
mod front;
mod kubeconfigs;
mod oidc;
mod overload;
mod watch_scope;
mod watches;

use reqwest::Method;
use serde_json::json;

use crate::support::binary::{Folder, Report, assert_failed, canary};
use crate::support::cluster::{Cluster, definition};
use crate::support::lookups::{finds, finds_names, resource};
use crate::support::names::Names;
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Web, answering};

#[track_caller]
fn run_with(kubeconfig: &str, steps: &[String]) -> Report {
    Folder::with_spec(&canary(&steps.concat())).run(&["--kubeconfig", kubeconfig])
}

#[test]
fn every_ingress_and_every_stored_certificate_is_checked() {
    let Some(names) = Names::start("* A 127.0.0.1") else {
        return;
    };
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let root = Issued::root("Root");
    let lasting = root.issue(&["shop.test"]);
    let ending = root.sign(Draft::leaf(&["blog.test"]).days(5));
    let shop = Web::https(answering(401, "who are you?"), &lasting);
    let blog = Web::https(answering(200, "news"), &ending);
    for (name, server, issued) in [("shop", &shop, &lasting), ("blog", &blog, &ending)] {
        cluster.apply(&format!(
            "
{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{name: site, namespace: {name}, labels: {{port: '{}', {name}: owner}}}}
spec: {{tls: [{{hosts: [{name}.test]}}], rules: [{{host: {name}.test}}]}}
---
apiVersion: v1
kind: Secret
metadata: {{name: site, namespace: {name}}}
type: kubernetes.io/tls
stringData: {{tls.crt: {:?}, tls.key: {:?}}}",
            server.port, issued.chain, issued.key
        ));
    }
    cluster.kubectl_line("create secret generic password --from-literal=word=a");
    // An Ingress is served on port 443, which a test may not bind: hence `address`.
    let folder = Folder::with_spec(
        r#"
apiVersion: canaryd.dev/v1
kind: Canary
metadata: {name: sites, namespace: watchers}
spec:
  schedule: "@every 45s"
  steps:
    - name: routes
      kubernetesResource: {kind: Ingress, namespace: "*"}
    - name: visit
      forEach: $(routes.endpoints)
      labels: {shop: '$(item.object.labels.shop | default("no"))'}
      http:
        url: $(item.url)
        address: $(item.host):$(item.object.labels.port)
        expect: {status: [2xx, 401], validFor: 14d}
---
apiVersion: canaryd.dev/v1
kind: Canary
metadata: {name: renewals, namespace: watchers}
spec:
  schedule: "@hourly"
  runOnChange: true
  steps:
    - name: secrets
      secret: {namespace: "*", type: kubernetes.io/tls}
    - name: renewed
      forEach: $(secrets.certificates)
      certificate:
        of: $(item)
        expect: {validFor: 21d}
"#,
    );
    folder.write("root.pem", &root.pem);
    let kubeconfig = cluster.kubeconfig();
    let report = folder.run(&[
        "--kubeconfig",
        &kubeconfig,
        "--resolver",
        &names.address,
        "--ca-file",
        "root.pem",
    ]);

    assert_eq!(
        report.result("routes")["message"],
        "2 ingresses, 2 endpoints"
    );
    assert_eq!(
        report.result("secrets")["message"],
        "2 secrets, 2 certificates"
    );
    assert_eq!(
        report.targets("renewed"),
        ["blog/site/tls.crt", "shop/site/tls.crt"]
    );
    for step in ["visit", "renewed"] {
        let [blog, shop] = report.results(step) else {
            panic!("{:#}", report.0)
        };
        assert_failed(blog, "certificate", "expires");
        assert_eq!(shop["ok"], true, "{shop:#}");
        assert_eq!(
            shop["details"]["certificate"]["notAfter"],
            lasting.not_after
        );
    }
    let labels = report
        .results("visit")
        .iter()
        .map(|result| &result["labels"]["shop"]);
    assert_eq!(labels.collect::<Vec<_>>(), ["no", "owner"]);
    assert_eq!(shop.requests()[0].server_name.as_deref(), Some("shop.test"));
}

#[test]
fn a_list_as_spec_and_dotted_paths_reach_the_hosts_of_custom_objects() {
    let Some(names) = Names::start("* A 127.0.0.1") else {
        return;
    };
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let web = Web::http(answering(200, "here"));
    let host = format!("reviews.test:{}", web.port);
    cluster.apply(&definition("mesh.test", "Route", "routes"));
    cluster.apply(&format!(
        "{{apiVersion: mesh.test/v1, kind: Route, metadata: {{name: good}}, spec: {{hosts: ['{host}']}}}}
---
{{apiVersion: mesh.test/v1, kind: Route, metadata: {{name: hostless}}, spec: {{}}}}"
    ));
    let folder = Folder::with_spec(
        "
kind: Canary
metadata:
  name: in-order
spec:
  - name: lookup
    kubernetesResource: {kind: Route}
  - name: check
    forEach: $(.lookup.resources)
    http:
      url: $(.item.spec.hosts.0)
",
    );
    let report = folder.run(&[
        "--kubeconfig",
        &cluster.kubeconfig(),
        "--resolver",
        &names.address,
    ]);
    assert_eq!(
        report.targets("check"),
        ["Route/default/hostless", &format!("http://{host}/")]
    );
    assert_failed(&report.results("check")[0], "template", "hosts");
    assert_eq!(report.results("check")[1]["ok"], true);
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn a_kind_is_found_by_any_spelling_and_built_in_groups_win() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    cluster.apply(
        &[
            definition("serving.test", "Service", "services"),
            definition("serving.test", "Ingress", "ingresses"),
            definition("mesh.test", "Gateway", "gateways"),
            definition("edge.test", "Gateway", "gateways"),
        ]
        .concat(),
    );
    cluster.apply(
        "
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: real}, spec: {rules: [{host: a.test}]}}
---
{apiVersion: serving.test/v1, kind: Ingress, metadata: {name: custom}}
---
{apiVersion: serving.test/v1, kind: Service, metadata: {name: custom}}
---
{apiVersion: mesh.test/v1, kind: Gateway, metadata: {name: mesh}}",
    );
    let cases = [
        ("kind: Ingress", "real"),
        ("kind: INGRESSES", "real"),
        ("kind: ing", "real"),
        ("kind: ingress.networking", "real"),
        ("kind: Ingress.v1.networking.k8s.io", "real"),
        ("kind: ingresses.serving.test", "custom"),
        ("kind: Service", "kubernetes"),
        ("kind: svc, apiVersion: v1", "kubernetes"),
        ("kind: Service, apiVersion: serving.test/v1", "custom"),
        ("kind: Gateway, apiVersion: mesh.test", "mesh"),
        ("kind: ns, name: default, namespace: ignored", "default"),
    ];
    let steps = cases.iter().enumerate();
    let mut steps: Vec<_> = steps
        .map(|(index, (fields, name))| finds_names(&format!("case{index}"), fields, &[name]))
        .collect();
    let ingresses = "kubernetesResource: {kind: ing}";
    steps.push(finds("kind", ingresses, "resources", "kind", "['Ingress']"));
    steps.push(finds(
        "url",
        ingresses,
        "endpoints",
        "url",
        "['http://a.test/']",
    ));
    steps.push(format!(
        "- name: trimmed\n  {ingresses}\n  assert: ['\"managedFields\" not in result.resources[0].metadata']\n"
    ));
    run_with(&cluster.kubeconfig(), &steps).assert_ok();
    let of_ingresses = |uri: &str| uri.starts_with("/apis/networking.k8s.io/v1/namespaces/");
    let requests = cluster.requests();
    assert_eq!(
        requests.iter().filter(|one| of_ingresses(&one.uri)).count(),
        1,
        "{requests:#?}"
    );

    let steps = [
        resource("ambiguous", "kind: Gateway"),
        resource("version", "kind: Ingress, apiVersion: extensions/v1beta1"),
        resource("unknown", "kind: Deploymnet"),
    ];
    run_with(&cluster.kubeconfig(), &steps)
        .assert_failed(
            "ambiguous",
            "template",
            "gateways.edge.test or gateways.mesh.test",
        )
        .assert_failed("version", "missing", "only of networking.k8s.io/v1")
        .assert_failed("unknown", "missing", r#"did you mean "Deployment"?"#);
}

#[test]
fn a_list_comes_whole_in_pages_despite_an_odd_object_or_not_at_all() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    cluster.apply(&definition("lab.test", "Site", "sites"));
    let create = |name: String, spec| {
        let site = json!({"apiVersion": "lab.test/v1", "kind": "Site", "metadata": {"name": name}, "spec": spec});
        let path = "/apis/lab.test/v1/namespaces/default/sites";
        cluster.request(Method::POST, path, Some(&site)).map(drop)
    };
    std::thread::scope(|scope| {
        for thread in 0..10 {
            let create = &create;
            scope.spawn(move || {
                (0..51).for_each(|index| create(format!("s{thread}-{index}"), json!({})).unwrap());
            });
        }
    });
    let deep = (0..140).fold(json!(1), |inner, _| json!({"a": inner}));
    create("deep".into(), deep).unwrap();

    let steps = [
        resource("sites", "kind: Site"),
        finds_names("last", "kind: Site, name: s9-9", &["s9-9"]),
    ];
    let report = run_with(&cluster.kubeconfig(), &steps);
    assert_eq!(report.assert_ok().result("sites")["details"]["count"], 511);
    assert_eq!(cluster.count("list", "sites"), 2);

    cluster.api_server().signal("STOP");
    let step = resource("sites", "kind: Site") + "  timeout: 500ms";
    let report = run_with(&cluster.kubeconfig(), &[step]);
    report.assert_failed("sites", "unavailable", "did not list Site within 500ms");
}

#[test]
fn a_refusal_names_the_rule_to_add_and_narrow_rights_are_enough() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    for line in [
        "create serviceaccount reader",
        "create configmap settings",
        "create secret generic login --from-literal=user=ada",
        "create role reader --verb=get --resource=configmaps,secrets --resource-name=settings \
         --resource-name=login",
        "create rolebinding reader --role=reader --serviceaccount=default:reader",
    ] {
        cluster.kubectl_line(line);
    }
    let steps = [
        finds_names("named", "kind: cm, name: settings", &["settings"]),
        "- {name: login, secret: {name: login}, assert: ['result.data.user == \"ada\"']}\n".into(),
    ];
    let kubeconfig = cluster.kubeconfig_of("default", "reader");
    run_with(&kubeconfig, &steps).assert_ok();

    let steps = [
        resource("own", "kind: cm"),
        resource("all", "kind: ing, namespace: '*'"),
    ];
    run_with(&kubeconfig, &steps)
        .assert_failed(
            "own",
            "forbidden",
            "system:serviceaccount:default:reader may not list configmaps in namespace default: add \
             {apiGroups: [\"\"], resources: [configmaps], verbs: [list, watch]} to a Role",
        )
        .assert_failed(
            "all",
            "forbidden",
            "{apiGroups: [\"networking.k8s.io\"], resources: [ingresses], verbs: [list, watch]} to a ClusterRole",
        );

    let stranger = std::fs::read_to_string(cluster.kubeconfig()).unwrap();
    std::fs::write(
        cluster.kubeconfig(),
        stranger.replace("canaryd-token", "expired"),
    )
    .unwrap();
    run_with(&cluster.kubeconfig(), &steps).assert_failed("own", "forbidden", "credentials");
}

fn kubeconfig(server: &str) -> String {
    format!(
        "current-context: one
clusters: [{{name: one, cluster: {{server: '{server}'}}}}]
users: [{{name: one, user: {{token: open-sesame}}}}]
contexts: [{{name: one, context: {{cluster: one, user: one}}}}]
"
    )
}

#[test]
fn a_cluster_that_cannot_be_asked_is_unavailable_and_never_empty() {
    let step = resource("find", "kind: Pod, allowEmpty: true");
    let folder = Folder::with_spec(&canary(&step));
    folder.write("closed", kubeconfig("http://127.0.0.1:1"));
    folder.write(
        "broken",
        kubeconfig("x").replace("open-sesame}", "open-sesame"),
    );
    for (arguments, words) in [
        (&[][..], "no cluster to ask: give --kubeconfig or --objects"),
        (
            &["--kubeconfig", "closed"],
            "cannot reach the API server at 127.0.0.1:",
        ),
        (
            &["--kubeconfig", "closed", "--context", "two"],
            "has no context \"two\"",
        ),
        (&["--kubeconfig", "absent"], "absent"),
        (&["--kubeconfig", "broken"], "failed to parse kubeconfig"),
    ] {
        let report = folder.run(arguments);
        report.assert_failed("find", "unavailable", words);
        assert!(!report.0.to_string().contains("open-sesame"));
    }
}
