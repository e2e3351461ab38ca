//! `canaryd schema`, held by an independent validator against what the loader takes and refuses.

use serde::Deserialize;
use serde_json::Value;

use crate::support::binary::{Folder, canary};

/// Whether the schema accepts every document of a file.
fn validator() -> impl Fn(&str) -> Result<(), String> {
    let schema = serde_json::from_str(&Folder::new().canaryd(&["schema"]).stdout).unwrap();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("urn:canaryd", schema).unwrap();
    let root = compiler.compile("urn:canaryd", &mut schemas).unwrap();
    move |file| {
        serde_yaml::Deserializer::from_str(file).try_for_each(|document| {
            let document = Value::deserialize(document).unwrap();
            (schemas.validate(&document, root)).map_err(|error| format!("{error:#}"))
        })
    }
}

fn loads(file: &str) -> bool {
    Folder::with_spec(file)
        .canaryd(&["validate", "spec.yaml"])
        .code
        == 0
}

fn step(fields: &str) -> String {
    let params = "params: [{name: a, value: null}, {name: b, valueFrom: {env: $(params.a)}}]";
    canary(&format!("{params}\nsteps: [{{name: one, {fields}}}]"))
}

#[test]
fn accepts_what_the_loader_accepts() {
    let accepts = validator();
    let port = step("tcp: {address: '127.0.0.1:1'}");
    let others = "---\n---\napiVersion: flagger.app/v1beta1\nkind: Canary\nspec: {a: 1}\n";
    for file in [
        include_str!("../../checks/ingresses.yaml").into(),
        include_str!("../../checks/login.yaml").into(),
        include_str!("../../src/demo/canaries.yaml").into(),
        format!("{port}{others}"),
        format!("{port}status: {{ok: true}}").replace("kind: Canary", "kind: canary"),
        "{kind: List, items: [{kind: Canary, metadata: {name: 7}, spec: [{name: a, secret: }]}]}"
            .into(),
        step("dns: {name: a.test, type: srv, allowEmpty: yes}, retries: '2', timeout: null"),
        step("dns: {name: a.test, type: $(params.a)}, assert: result.rcode, labels: {a: 1.10}"),
        step("http: {url: a.test, version: 1.1, maxBody: 100, expect: {status: 200}}"),
        step("http: {url: a.test, headers: $(params.a), tls: $(params.a), json: null}"),
        step("http: {url: a.test, expect: {status: [2xx, $(params.a)]}}, expectFailure: TLS"),
        step("kubernetesResource: {kind: Pod, labelSelector: {app: shop}}"),
    ] {
        assert!(loads(&file), "{file}");
        assert_eq!(accepts(&file), Ok(()), "{file}");
    }
}

#[test]
fn refuses_slips_that_the_loader_refuses() {
    let accepts = validator();
    for file in [
        "kind: Canery".into(),
        "kind: Canary\nspec: [{name: a, secret: {}}]".into(),
        "{kind: List, items: [{kind: Canary}]}".into(),
        canary("- {name: one, htp: {url: a.test}}"),
        step("http: {}"),
        step("http: {url: [a.test]}"),
        step("http: {url: a.test, maxRedirects: $(params.a)}"),
        step("dns: {name: a.test, type: SVR}"),
        step("dns: {name: a.test}, timeout: 5"),
        step("dns: {name: a.test}, concurrency: 0"),
    ] {
        assert!(!loads(&file) && accepts(&file).is_err(), "{file}");
    }
}
