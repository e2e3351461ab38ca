//! Nothing of a check is public, and what users write stays text.

use http::Method;
use serde_json::json;

use super::{Public, component, page};
use crate::support::binary::{Folder, Output, list};
use crate::support::browser::Browser;
use crate::support::web::{Web, answering};

#[test]
fn only_what_the_page_asks_for_is_public_and_no_secret_is_stored() {
    let web = Web::http(answering(503, "PLANTED-body"));
    let url = web.url("/PLANTED-path");
    let spec = format!(
        "kind: Canary
metadata: {{name: planted-canary, namespace: planted-namespace, labels: {{a: PLANTED-own}}}}
spec:
  schedule: '@every 1s'
  params: [{{name: key, valueFrom: {{env: KEY}}}}]
  steps:
    - name: planted_get
      forEach: [Mail, Maps]
      target: PLANTED-target-$(item)
      labels: {{app: $(item), team: PLANTED-team, planted_name: x}}
      http: {{url: '{url}', expect: {{status: 503}}}}
      assert: [{{that: 'false', message: 'PLANTED-message $(result.body)'}}]
    - name: planted_login
      labels: {{app: $(params.key), team: PLANTED-team}}
      http: {{url: '{url}?$(params.key)', headers: {{Authorization: $(params.key)}}}}
      assert: [{{that: 'false', message: '$(params.key)'}}]
"
    );
    let canary = "canary: planted-namespace/planted-canary";
    let groups = format!(
        "groups: [{{name: Shop, componentsFrom: {{{canary}, label: app}}, components: [
            {{name: Gone, canary: planted-absent}},
            {{name: Get, {canary}, step: planted_get, labels: {{team: PLANTED-team}}}}]}}]"
    );
    let folder = Folder::with_spec(&(spec + &page(&groups)));
    folder.write("token", "PLANTED-SECRET-token");
    folder.write("store/.keep", "");
    let public = Public::new();
    let mut command = folder.command(&["serve", "spec.yaml", "--public-listen", &public.0]);
    command.args(["--store", "store/planted.db", "--auth-token-file", "token"]);
    command.args([
        "--location",
        "PLANTED-place",
        "--external-url",
        "https://planted.test",
    ]);
    command.env("KEY", "PLANTED-SECRET-key");
    let daemon = crate::support::daemon::Daemon::start(command);
    let summary = public.await_summary("outages", |summary| {
        !list(&component(summary, "Get")["outages"]).is_empty()
    });
    assert_eq!(component(&summary, "Maps")["state"], "outage");

    let ports = [web.port, daemon.port].map(|port| format!(":{port}/"));
    let mut forbidden = vec!["planted", "127.0.0.1", "expected", "assert", "reason"];
    forbidden.extend(ports.iter().map(String::as_str));
    for method in [Method::GET, Method::HEAD, Method::POST] {
        for path in [
            "/",
            "/summary.json",
            "/feed.atom",
            "/default/main",
            "/default/main/",
            "/default/main/summary.json",
            "/default/main/feed.atom",
            "/?canary=planted-namespace/planted-canary",
            "/planted-namespace/planted-canary/",
            "/api/v1/incidents",
            "/metrics",
        ] {
            let answer = public.request(method.clone(), path);
            let all = format!("{:?}{}", answer.headers, answer.body).to_lowercase();
            for words in &forbidden {
                assert!(!all.contains(words), "{words} in {method} {path}: {all}");
            }
        }
    }

    let files = std::fs::read_dir(folder.path("store")).unwrap();
    let stored = Vec::from_iter(files.flat_map(|it| std::fs::read(it.unwrap().path()).unwrap()));
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("PLANTED-target-Mail") && stored.contains("PLANTED-message"));
    assert!(!stored.contains("PLANTED-SECRET"));
}

#[test]
fn markup_stays_text_in_html_json_and_atom() {
    const MARKUP: &str = "</title></h1><script>x()</script><b a=\"'&amp;]]>";
    let with_control = format!("{MARKUP}\u{1}");
    let canary = json!({"kind": "Canary", "metadata": {"name": "test"}, "spec": {"steps": [
        {"name": "fails", "labels": {"app": MARKUP}, "assert": ["false"]}]}});
    let page = json!({"kind": "StatusPage", "metadata": {"name": "main"}, "spec": {
        "title": MARKUP, "description": MARKUP,
        "logo": "data:image/svg+xml,<svg xmlns=\"http://www.w3.org/2000/svg\"/>",
        "links": [{"name": MARKUP, "url": "https://help.test/?\"'><b>"}],
        "groups": [{"name": MARKUP, "componentsFrom": {"canary": "test", "label": "app"}}],
        "notices": [{"title": MARKUP, "text": with_control, "from": "2020-01-01"}]}});
    let folder = Folder::with_spec(&format!("{canary}\n---\n{page}"));
    let (_daemon, public) = Public::serve(&folder, &[]);
    let summary = public.await_summary("an outage", |it| {
        it["groups"][0]["components"][0]["outageCount"] == 1
    });
    assert_eq!(component(&summary, MARKUP)["state"], "outage");
    assert_eq!(summary["notices"][0]["text"], with_control);

    folder.write("feed.xml", public.get("/feed.atom").body);
    let script = "import sys, xml.etree.ElementTree as xml
for title in xml.parse(sys.argv[1]).findall('.//{*}title'): print(title.text)";
    let mut python = std::process::Command::new("python3");
    let titles = Output::of(python.args(["-c", script]).arg(folder.path("feed.xml")));
    assert_eq!(titles.stdout.matches(MARKUP).count(), 4, "{titles:?}");

    let Some(browser) = Browser::start() else {
        return;
    };
    browser.open(&public.url("/"));
    for css in ["h1", ".description", "nav a", ".group h2", "h3"] {
        assert_eq!(browser.texts(css), [MARKUP], "{css}");
    }
    assert_eq!(
        browser.eval("document.querySelectorAll('script, b').length"),
        0
    );
    assert_eq!(browser.complaints(), [""; 0]);
}
