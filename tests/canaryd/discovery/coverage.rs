//! `canaryd coverage`

use serde_json::{Value, json};

use super::{object, service, site};
use crate::support::binary::{Folder, Output, canary};
use crate::support::operator::Release;
use crate::support::pki::Issued;
use crate::support::web::{Web, answering};

const STEPS: &str = "
- {name: found, kubernetesResource: {kind: Ingress, namespace: shop}}
- {name: answers, forEach: $(found.endpoints), http: {url: $(item.url)}}
- {name: stored, secret: {type: kubernetes.io/tls, namespace: shop}}";

fn coverage(web: &Web, arguments: &[&str]) -> Output {
    let folder = Folder::with_spec(&canary(STEPS));
    let certificate = format!(
        "type: kubernetes.io/tls, stringData: {{tls.crt: {}}}",
        Issued::root("Root").yaml()
    );
    let objects = [
        site(
            "checked",
            &format!("canaryd.dev/port: '{}'", web.port),
            "127.0.0.1",
            "/",
        ),
        site("skipped", "canaryd.dev/skip: 'true'", "b.test", "/"),
        site("wild", "", "*.test", "/"),
        service("inner", "spec: {ports: [{port: 80}]}"),
        service("outer", "spec: {type: LoadBalancer, ports: [{port: 80}]}"),
        object("v1", "Secret", "tls", &certificate),
    ];
    folder.write("objects.yaml", objects.concat());
    folder.canaryd(
        &[
            &["coverage", "spec.yaml", "--objects", "objects.yaml"],
            arguments,
        ]
        .concat(),
    )
}

#[test]
fn it_says_who_checks_each_object_or_why_none_does_and_dials_nothing() {
    let web = Web::http(answering(200, ""));
    let output = coverage(&web, &["-o", "json"]);
    let row = |kind: &str, name: &str, by: &[&str], why: Option<&str>| json!({"kind": kind, "namespace": "shop", "name": name, "checkedBy": by, "why": why});
    let wildcard = "Ingress shop/wild has the wildcard host *.test: name a host to call with the annotation canaryd.dev/host";
    let expected = json!({"covered": 1, "total": 5, "objects": [
        row("Ingress", "checked", &["default/test"], None),
        row("Ingress", "skipped", &[], Some("it is skipped by canaryd.dev/skip")),
        row("Ingress", "wild", &[], Some(wildcard)),
        row("Secret", "tls", &[], Some("default/test finds it, and no step checks it")),
        row("Service", "outer", &[], Some("no lookup selects it")),
    ]});
    assert_eq!(
        serde_json::from_str::<Value>(&output.stdout).unwrap(),
        expected
    );
    assert_eq!(
        (output.code, &*output.stderr, web.requests().len()),
        (0, "", 0)
    );
}

#[test]
fn min_makes_it_a_gate() {
    let web = Web::http(answering(200, ""));
    let met = coverage(&web, &["--min", "20%"]);
    assert!(
        met.code == 0 && met.stdout.ends_with("1 of 5 checked (20%)\n"),
        "{met:?}"
    );
    assert_eq!(coverage(&web, &["--min", "21%"]).code, 1);
    let empty = coverage(&web, &["--min", "0%", "-n", "shpo"]);
    assert!(
        empty.code == 1 && empty.stdout.starts_with("There is no route"),
        "{empty:?}"
    );
    assert_eq!(coverage(&web, &["--min", "most"]).code, 2);
}

#[test]
fn with_no_path_it_reads_the_clusters_canaries() {
    let Some(release) = Release::alone("shop", &["Canary"], &[]) else {
        return;
    };
    release.apply_canary("shop", "routes", STEPS.rsplit_once('\n').unwrap().0);
    let elsewhere =
        site("other", "", "b.test", "/").replace("namespace: shop", "namespace: default");
    release
        .cluster
        .apply(&(site("app", "", "a.test", "/") + &elsewhere));
    let output =
        release
            .folder
            .canaryd(&["coverage", "--kubeconfig", &release.cluster.kubeconfig()]);
    let expected = "Ingress shop/app       checked by shop/routes
Ingress default/other  NOT CHECKED: no lookup selects it
1 of 2 checked (50%)
";
    assert_eq!(
        (output.code, &*output.stdout),
        (0, expected),
        "{}",
        output.stderr
    );
}
