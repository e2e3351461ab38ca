//! The status page in a browser.

mod finding;
mod history;
mod incidents;
mod spec_errors;
mod states;

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use axum::Router;
use axum::extract::Request;
use http::StatusCode;
use serde_json::json;

use self::incidents::await_incident;
use crate::serve::getting;
use crate::support::binary::{Folder, canary};
use crate::support::browser::{Browser, ENTER, ESCAPE};
use crate::support::daemon::Daemon;
use crate::support::demo::Demo;
use crate::support::eventually;
use crate::support::web::{Web, answering};

const ONCE: &str = "schedule: '@yearly'";
const OFTEN: &str = "schedule: '@every 1s'";
const NO_COMPLAINTS: [&str; 0] = [];

/// A site whose status can be changed.
fn switchable() -> (Web, Arc<AtomicU16>) {
    let status = Arc::new(AtomicU16::new(200));
    let shared = status.clone();
    let answer = async move || StatusCode::from_u16(shared.load(Ordering::Relaxed)).unwrap();
    (Web::http(Router::new().fallback(answer)), status)
}

/// Waits until the page's heading is `title`, and gives its tone.
#[track_caller]
fn await_heading(daemon: &Daemon, title: &str) -> String {
    eventually(title, || {
        let html = daemon.get("/").1;
        let tone = html.split("data-tone=\"").nth(1).unwrap_or_default();
        let tone = tone.split('"').next().unwrap().to_owned();
        let body = html.split("main>").nth(1).unwrap_or(&html).to_owned();
        let heading = format!("<h1>{title}</h1>");
        html.contains(&heading).then_some(tone).ok_or(body)
    })
}

/// Waits until a route's answer holds `words`, and gives it.
#[track_caller]
fn await_words(daemon: &Daemon, route: &str, words: &str) -> String {
    eventually(words, || match daemon.get(route).1 {
        html if html.contains(words) => Ok(html),
        html => Err(html.split("<main>").last().unwrap().into()),
    })
}

#[track_caller]
fn assert_fits(browser: &Browser) {
    let spilling = "[...document.querySelectorAll('html, .card')].filter((it) => it.scrollWidth > it.clientWidth).length";
    assert_eq!(
        browser.eval(spilling),
        0,
        "{}",
        browser.eval("location.href")
    );
}

#[test]
fn the_demo_shows_what_broke_why_and_since_when_on_any_screen() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let demo = Demo::start();
    browser.open(&demo.printed("status page"));
    assert_eq!(browser.texts("h1"), ["4 of 5 Canaries failing"]);
    browser.see("#ended h2", "Recently ended");
    let order = browser.eval("[...document.querySelectorAll('main > section')].map((s) => s.id)");
    assert_eq!(
        order,
        json!([
            "summary",
            "incidents",
            "canaries",
            "ended",
            "certificates",
            "plugins"
        ])
    );
    let failures = browser.texts("#incidents li");
    let line = regex::Regex::new(
        r"^Critical https://pay\S+ status 503, .* Canary default/ingresses step answers site Pay for (at least )?\d+[sm] since \w+ \d+, [\d:]{8} UTC$",
    );
    let line = line.unwrap();
    assert_eq!(failures.len(), 5);
    assert!(failures.iter().any(|it| line.is_match(it)), "{failures:?}");
    let shared = "Critical 2 targets with the certificate CN=blog.demo.test shared cause";
    assert!(
        failures.iter().any(|it| it.starts_with(shared)),
        "{failures:?}"
    );
    assert!(
        failures[4].starts_with("Warning http://api-2."),
        "{failures:?}"
    );
    browser.see(
        "#canaries .step",
        "instances 3 found | probe 1 of 3 failed, 1 degraded",
    );
    browser.see("#certificates li:first-child", "days left");
    browser.picture("broken");

    let background = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.prefer("dark");
    assert_ne!(background(), light);
    browser.picture("dark");
    browser.click("#theme");
    browser.click("#canaries [data-key='default/ingresses'] .name");
    browser.see("h1", "ingresses is failing");
    assert_eq!(background(), light, "the choice was not kept");
    browser.see("#outages", "the certificate expires in");
    browser.see("#latency", "tls");
    browser.see("#certificates", "days left");
    browser.see("#targets", "status 200");
    browser.picture("canary");
    browser.open(&demo.daemon.url("/?canary=stores"));
    browser.see("#outputs pre", "store.");
    browser.picture("outputs");

    browser.resize(360, 740);
    let incident = await_incident(&demo.daemon, "cause", "certificate");
    for (name, route) in [
        ("phone", "/"),
        ("phone-canary", "/?canary=api"),
        ("phone-incident", &incident),
    ] {
        browser.open(&demo.daemon.url(route));
        assert_fits(&browser);
        browser.picture(name);
    }
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
    let login = demo.daemon.get("/?canary=checkout").1;
    assert!(login.contains("orders") && !login.contains("-the-demo"));
}

#[test]
fn keys_search_and_open_and_the_address_holds_the_view() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let demo = Demo::start();
    browser.open(&demo.daemon.url("/"));
    browser.press("/INGRESSES 503");
    browser.see("#targets h2", "Matching targets 1");
    browser.see("h1", "4 of 5 Canaries failing");
    let link = browser.eval("location.href");
    assert_eq!(link, demo.daemon.url("/?q=INGRESSES+503"));
    browser.press("x");
    browser.see("#nothing", "Nothing matches");
    browser.press(ESCAPE);
    browser.see("#canaries h2", "Canaries 5");

    browser.open(link.as_str().unwrap());
    assert_eq!(browser.texts("#canaries .name"), ["default/ingresses"]);
    browser.press(&format!("jjjk{ENTER}"));
    browser.see("h1", "ingresses is failing");
    browser.click("#steps a");
    browser.see(".filter", "step found");
    assert!(browser.texts("#failures").is_empty());

    browser.open(&demo.daemon.url("/?state=passing&canaries=99&q=&x=%ff"));
    assert_eq!(browser.texts("#canaries .name"), ["default/checkout"]);
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}

#[test]
fn a_refresh_disturbs_nothing_and_a_silent_daemon_is_never_green() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let (steady, (flaky, status)) = (Web::http(answering(200, "")), switchable());
    let mut spec = getting("web-z", OFTEN, &flaky.url("/"));
    spec.extend((10..40).map(|n| getting(&format!("web-{n}"), ONCE, &steady.url("/"))));
    let folder = Folder::with_spec(&spec);
    let daemon = Daemon::serve(&folder, &[]);
    assert_eq!(await_heading(&daemon, "All Canaries passing"), "good");
    browser.open(&daemon.url("/"));
    browser.picture("well");

    browser.resize(1280, 400);
    browser.press("/web");
    browser.see("#targets h2", "31");
    browser.eval("($('[data-key=\"default/web-z\"] .name').focus(), 0)");
    status.store(503, Ordering::Relaxed);
    browser.see("#incidents", "status 503");
    // Its row has gone from last to first.
    assert_eq!(browser.texts(":focus"), ["default/web-z"]);

    let row = "$('[data-key=\"default/web-30\"]')";
    browser.eval(&format!("{row}.scrollIntoView({{block: 'center'}})"));
    browser.eval(&format!("getSelection().selectAllChildren({row})"));
    let top = format!("{row}.getBoundingClientRect().top");
    let before = browser.eval(&top);
    status.store(200, Ordering::Relaxed);
    browser.see("h1", "All Canaries passing");
    let kept = format!(
        "[Math.abs({top} - {before}) < 2, $('[name=q]').value, \
         getSelection().containsNode({row}, true)]"
    );
    assert_eq!(browser.eval(&kept), json!([true, "web", true]));

    let colour = || browser.eval("getComputedStyle($('#canaries .state')).color");
    let green = colour();
    daemon.process.signal("STOP");
    browser.see("#offline", "canaryd is not answering");
    assert_eq!(browser.texts("h1"), ["State unknown"]);
    assert_eq!(browser.eval("document.title"), "State unknown · canaryd");
    assert_ne!(colour(), green);
    browser.eval("scrollTo(0, 0)");
    browser.picture("stale");
    daemon.process.signal("CONT");
    browser.see("h1", "All Canaries passing");
    assert_eq!(browser.texts("#offline"), [""]);
    assert_eq!(colour(), green);

    browser.open(&daemon.url("/?canary=web-z"));
    browser.see("#outages li", "recovered");
}

#[test]
fn markup_in_targets_labels_messages_outputs_and_addresses_stays_text() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let markup = r#""'></title></script><img id=planted src=x>{{7*7}}&amp;"#;
    let folder = Folder::with_spec(&canary(&format!(
        r#"
- name: odd
  forEach: [{0}]
  target: $(item)
  labels: {{team: $(item)}}
  config: {{value: $(item)}}
- {{name: fails, target: {0}, labels: {{team: {0}}}, config: {{value: 1}}, assert: [{1}]}}"#,
        json!(markup),
        json!("result.value == '<img id=planted>'"),
    )));
    let daemon = Daemon::serve(&folder, &[]);
    await_heading(&daemon, "1 of 1 Canary failing");
    let encoded: String = url::form_urlencoded::byte_serialize(markup.as_bytes()).collect();
    let incident = await_incident(&daemon, "cause", "target").replace("/?", "");
    let target = format!("canary=test&step=fails&target={encoded}");
    for (query, css) in [
        (String::new(), "#incidents .target"),
        (String::new(), "#incidents .facts"),
        (incident.clone(), "h1"),
        (incident.clone(), "#details .facts"),
        (format!("{incident}&q={encoded}"), "#targets .target"),
        (format!("incident={encoded}"), "h1"),
        ("canary=test".into(), "#outputs pre"),
        ("canary=test".into(), "#targets .facts"),
        ("canary=test".into(), "#outages .target"),
        (target.clone(), "h1"),
        (target.clone(), "#details .facts"),
        (format!("{target}&from={encoded}"), "h1"),
        (format!("canary=test&step=no&target={encoded}"), "h1"),
        (format!("state={encoded}"), ".filter"),
        (format!("q={encoded}"), "#targets .target"),
        (format!("canary=test&step={encoded}"), ".filter"),
        (format!("canary=a/{encoded}"), "h1"),
    ] {
        browser.open(&daemon.url(&format!("/?{query}")));
        browser.see(css, markup);
        assert!(browser.texts("#planted").is_empty(), "{query}");
    }

    browser.open(&daemon.url("/"));
    browser.click("#incidents .to-incident");
    browser.see("#details .message", "<img id=planted>");
    browser.click("#targets .target");
    browser.see("#outages .message", "<img id=planted>");
    browser.click(".crumbs a[href*=canary]");
    browser.see("#failures .message", "<img id=planted>");
    browser.complaints();
    let outside = Web::http(answering(200, ""));
    browser.eval(&format!(
        "document.body.append(Object.assign(new Image(), {{src: '{}'}}), \
         Object.assign(document.createElement('script'), {{text: 'window.ran = true'}}))",
        outside.url("/")
    ));
    let mut complaints = Vec::new();
    eventually("both refused", || {
        complaints.extend(browser.complaints());
        let breaches = (complaints.iter()).filter(|it| it.contains("Content Security Policy"));
        (breaches.count() >= 2)
            .then_some(())
            .ok_or_else(|| complaints.join("\n"))
    });
    assert!(browser.eval("window.ran").is_null() && outside.requests().is_empty());
}

#[test]
fn it_works_behind_a_path_prefix_with_the_token_as_a_password() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let (web, status) = switchable();
    let folder = Folder::with_spec(&getting("web", OFTEN, &web.url("/")));
    folder.write("token", "s3cret\n");
    let daemon = Daemon::serve(&folder, &["--auth-token-file", "token"]);
    assert_eq!(daemon.get("/").0, 401);
    assert_eq!(daemon.get("/badge/default/web.svg").0, 401);
    let behind = daemon.url("");
    let forward = async move |request: Request| {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let onward = (client.build().unwrap()).get(format!("{behind}{}", request.uri()));
        let answer = onward.headers(request.headers().clone()).send().await;
        http::Response::from(answer.unwrap())
    };
    let proxy = Web::http(Router::new().nest_service("/ops/", Router::new().fallback(forward)));
    browser.open(&proxy.url("/ops/").replace("//", "//anyone:s3cret@"));
    browser.click("#canaries .name");
    browser.see("h1", "web is passing");
    status.store(500, Ordering::Relaxed);
    browser.see("h1", "web is failing");
    browser.see("#failures", "Its incident");
    browser.click(".to-incident");
    browser.see("#details", "status 500");
    status.store(502, Ordering::Relaxed);
    browser.see("#details", "status 502");
    browser.click("#details a");
    browser.click(".links a");
    assert_eq!(browser.eval("document.title"), "web: failing");
    assert_eq!(browser.eval("$('svg').width.baseVal.value > 60"), true);

    browser.open(&proxy.url("/ops/"));
    browser.see("h1", "1 of 1 Canary failing");
    folder.write("token", "another");
    browser.see("h1", "State unknown");
}

#[test]
fn a_large_fleet_is_paged_and_a_wide_outage_hides_no_other_failure() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let mut spec = canary(
        "
schedule: '@yearly'
steps:
  - name: shards
    forEach: range(10000, 13000) | list
    target: shard-$(item)
    config: {value: $(item)}
    assert: [item < 12000]",
    );
    let (up, down) = (answering(200, ""), answering(503, ""));
    let (up, down) = (Web::http(up), Web::http(down));
    spec.extend((100..220).map(|n| getting(&format!("up-{n}"), ONCE, &up.url("/"))));
    spec.push_str(&getting("zebra", ONCE, &down.url("/")));
    let folder = Folder::with_spec(&spec);
    let daemon = Daemon::serve(&folder, &[]);
    eventually("every first run", || match daemon.get("/").1 {
        html if html.contains("1,001 of 3,121 checks failed") => Ok(()),
        html => Err(html),
    });
    for route in ["/", "/?q=shard", "/?canary=test"] {
        assert!(daemon.get(route).1.len() < 200_000, "{route}");
    }

    browser.open(&daemon.url("/"));
    // Too few of the step's targets fail for a shared cause, so each has an incident.
    browser.see("#incidents h2", "Needs attention 1,001");
    browser.see("#incidents", "status 503");
    browser.see("#incidents", "and 999 more with this reason");
    assert_eq!(browser.texts("#canaries .name").len(), 50);
    browser.picture("large");
    browser.click("#canaries [aria-label='Last page']");
    browser.see("#canaries .pager", "101–122");
    browser.see("#canaries li:last-child", "up-219");
    browser.click("#incidents .more");
    browser.click("#failures [aria-label='Next page']");
    browser.see("#failures .pager", "21–40");
    assert_eq!(browser.texts("#failures .target").len(), 20);
    browser.press("/shard-12345");
    browser.see("#failures h2", "Failures 1");
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}

#[test]
fn plugins_show_their_values_and_an_unresolved_one_is_a_failure() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let spec = "
kind: TargetCluster
metadata: {name: paris, labels: {metadata.greenhouse.sap/region: fr}}
---
kind: PluginPreset
metadata: {name: store}
spec:
  plugin:
    optionValues:
      - name: host
        expression: store.${global.greenhouse.metadata.region}.test
";
    let folder = Folder::with_spec(spec);
    let daemon = Daemon::serve(&folder, &[]);
    assert_eq!(await_heading(&daemon, "All Plugins resolved"), "good");
    browser.open(&daemon.url("/"));
    browser.press(&format!("j{ENTER}"));
    browser.see("#plugins", "store.fr.test");
    folder.write("spec.yaml", spec.replace(": fr", ": eu"));
    browser.see("#plugins", "store.eu.test");

    folder.write("spec.yaml", spec.replace("sap/region", "sap/zone"));
    browser.see("h1", "1 Plugin or preset unresolved");
    browser.see("#unresolved .message", "region");
    browser.click("#unresolved summary");
    browser.see(
        "#unresolved",
        r#"Last good values { "host": "store.eu.test" }"#,
    );
    browser.picture("plugins");

    folder.write("spec.yaml", spec.split("---").last().unwrap());
    browser.see("#summary.none", "No Canaries");
    browser.picture("empty");
}
