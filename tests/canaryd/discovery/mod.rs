//! What lookups derive from routes and Services: endpoints that reach their own object, and a problem
//! for all that is left out.

mod controllers;
mod coverage;
mod gateways;
mod owners;
mod routes;
mod services;
mod traefik;
mod trust;

use serde_json::Value;

use crate::support::binary::{Folder, Report, canary};

/// `head` is the name, and further metadata after a comma. The namespace is `shop` unless it says so.
fn object(api_version: &str, kind: &str, head: &str, fields: &str) -> String {
    let namespace =
        match head.contains("namespace:") || kind == "IngressClass" || kind == "Namespace" {
            true => "",
            false => ", namespace: shop",
        };
    let metadata = format!("metadata: {{name: {head}{namespace}}}");
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, {metadata}, {fields}}}\n")
}

fn ingress(head: &str, fields: &str) -> String {
    object("networking.k8s.io/v1", "Ingress", head, fields)
}

/// The `rules` of an Ingress with one path, which leads to the Service `backend`.
fn rules(host: &str, path: &str, path_type: &str, backend: &str) -> String {
    let backend = format!("{{service: {{name: {backend}, port: {{number: 80}}}}}}");
    let path = format!("{{path: '{path}', pathType: {path_type}, backend: {backend}}}");
    format!("rules: [{{host: '{host}', http: {{paths: [{path}]}}}}]")
}

/// An Ingress with one prefix, and a backend of its own.
fn site(name: &str, annotations: &str, host: &str, path: &str) -> String {
    ingress(
        &format!("{name}, annotations: {{{annotations}}}"),
        &format!("spec: {{{}}}", rules(host, path, "Prefix", name)),
    )
}

fn service(head: &str, fields: &str) -> String {
    object("v1", "Service", head, fields)
}

/// Steps that have each endpoint and each problem of the step `found` as a result.
const LISTING: &str = "
- name: endpoints
  forEach: $(found.endpoints)
  target: $(item.object.name) $(item.url or (item.appProtocol or 'tcp') ~ ' ' ~ item.address)
  assert: [true]
- name: problems
  forEach: $(found.problems)
  target: $(item.object.name)
  assert: [{that: not item.broken, message: $(item.message)}]
  warn: {assert: [{that: false, message: $(item.message)}]}
";

/// What a lookup of all objects of one kind finds.
struct Found(Report);

impl Found {
    #[track_caller]
    fn among(kind: &str, objects: &[String]) -> Found {
        let lookup = format!("{{kind: {kind}, namespace: '*', allowEmpty: true}}");
        let spec = format!("- {{name: found, kubernetesResource: {lookup}}}{LISTING}");
        let folder = Folder::with_spec(&canary(&spec));
        folder.write("objects.yaml", objects.concat());
        Found(folder.run(&["--objects", "objects.yaml"]))
    }

    /// Each is its object's name, and then its URL or else its protocol and address.
    #[track_caller]
    fn has_endpoints(self, expected: &[&str]) -> Found {
        let (mut found, mut expected) = (self.0.targets("endpoints"), expected.to_vec());
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{:#}", self.0.step("found"));
        self
    }

    #[track_caller]
    fn has_problems(self, expected: &[Problem]) {
        assert_problems(&self.0, expected);
    }
}

/// Its object's name, and words of its message.
#[derive(Clone, Copy, Debug)]
enum Problem<'a> {
    Broken(&'a str, &'a str),
    Degraded(&'a str, &'a str),
}

#[track_caller]
fn assert_problems(report: &Report, expected: &[Problem]) {
    let results = report.results("problems");
    for problem in expected {
        let (Problem::Broken(name, words) | Problem::Degraded(name, words)) = *problem;
        let is_broken = matches!(problem, Problem::Broken(..));
        let is_it = |result: &Value| {
            let message = &result["message"];
            result["target"] == name
                && result["state"] == if is_broken { "down" } else { "degraded" }
                && message.as_str().is_some_and(|it| it.contains(words))
        };
        assert!(results.iter().any(is_it), "no {problem:?} in {results:#?}");
    }
    assert_eq!(results.len(), expected.len(), "{results:#?}");
}
