//! Go templates, `dependsOn`, `spec.forEach` and `kubernetesResources`.

use axum::Router;
use axum::routing::{any, get};

use super::{assert_warns, checker, run_both};
use crate::support::binary::{Folder, Report};
use crate::support::web::{Web, answering};

#[test]
fn paths_in_templates_carry_over_and_the_text_around_them_is_kept() {
    let web = Web::http(answering(200, ""));
    let spec = format!(
        "http:
- name: My check
  url: {}/{{{{.canary.name}}}}/$(.canary.namespace)/${{FLUX}}
  templateBody: true
  body: '${{{{.price}}}}$ $( .price )$$(.price) {{{{- .check.name -}}}} !'
  env: [{{name: price, value: '$(5)'}}]",
        web.url("")
    );
    run_both(&Folder::with_spec(&checker(&spec)), &[]).assert_ok();
    for request in web.requests() {
        assert_eq!(request.uri, "/test/default/$%7BFLUX%7D");
        assert_eq!(request.body, "$$(5)$ $(5)$$(5)My check!");
    }
    assert_warns(
        "http:\n- url: http://a.test/\n  env: [{name: a, value: b}]",
        8,
        "nothing reads it",
    );
}

#[test]
fn depends_on_sorts_and_only_a_passed_check_has_outputs() {
    let login = async || {
        (
            [("x-zone", "eu")],
            axum::Json(serde_json::json!({"token": "t0"})),
        )
    };
    let routes = Router::new().route("/login", get(login));
    let web = Web::http(routes.route("/use/{zone}", any(async || "")));
    let url = web.url("");
    let spec = format!(
        "http:
- name: use
  dependsOn: [log-in]
  url: {url}/use/$(.outputs.log-in.headers.X-Zone)
  headers: [{{name: Authorization, value: 'Bearer {{{{.outputs.log-in.json.token}}}}'}}]
  test: {{expr: 'outputs[\"log-in\"].code == code'}}
- {{name: log-in, url: '{url}/login'}}
- {{name: after, dependsOn: [broken], url: '{url}/login'}}
- {{name: reader, dependsOn: [broken], url: '{url}/use/$(.outputs.broken.json.token)'}}
- {{name: broken, url: '{url}/login', responseCodes: [201]}}"
    );
    let report = run_both(&Folder::with_spec(&checker(&spec)), &[]);
    report.assert_passed(&["log-in", "use", "after"]);
    assert_eq!(report.step("reader")["status"], "skipped");
    let used = &web.requests()[1];
    assert_eq!(
        (&*used.uri, used.header("authorization")),
        ("/use/eu", Some("Bearer t0"))
    );
}

/// Runs over two VirtualServices: `up` has a server that passes, and `down` one that fails.
#[track_caller]
fn run_on_services(file: &str) -> Report {
    let servers =
        [("up", 200), ("down", 503)].map(|(name, code)| (name, Web::http(answering(code, ""))));
    let service = |(name, web): &(&str, Web)| {
        format!(
            "---\napiVersion: networking.istio.io/v1\nkind: VirtualService\n\
             metadata: {{name: {name}, labels: {{is: {name}}}}}\nspec: {{hosts: ['{}']}}\n",
            web.address
        )
    };
    let folder = Folder::with_spec(file);
    folder.write("objects.yaml", servers.each_ref().map(service).concat());
    let report = run_both(&folder, &["--objects", "objects.yaml"]);
    assert_eq!(report.targets("ingress"), ["ingress-down", "ingress-up"]);
    let verdicts = Vec::from_iter(report.results("ingress").iter().map(|it| &it["ok"]));
    assert_eq!(verdicts, [false, true]);
    report
}

#[test]
fn a_canary_runs_for_each_item_that_another_found() {
    run_on_services(
        r#"
kind: Canary
metadata: {name: lookup}
spec:
  - name: services
    kubernetesResource: {kind: VirtualService}
---
kind: Canary
metadata: {name: dependencies}
spec:
  schedule: "@every 30s"
  forEach: lookupCanary("lookup").services.resources
  http:
    - name: "ingress-$(.item.metadata.name)"
      url: $(.item.spec.hosts.0)
"#,
    );
}

#[test]
fn a_check_runs_for_each_of_its_kubernetes_resources() {
    let check = "owner: shop
http:
- name: ingress-$(.item.metadata.name)
  url: $(.item.spec.hosts.0)
  labels: {is: '{{.item.metadata.labels.is}}'}
  kubernetesResources:";
    let report = run_on_services(&checker(&format!("{check} [{{kind: VirtualService}}]")));
    assert_eq!(report.results("ingress")[0]["labels"]["is"], "down");
    assert_eq!(
        report.result("find_virtualservice")["labels"]["owner"],
        "shop"
    );
    let halves =
        "[{kind: VirtualService, name: up}, {kind: VirtualService, labelSelector: is=down}]";
    run_on_services(&checker(&format!("{check} {halves}")));
}
