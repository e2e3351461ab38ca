//! Incidents on the overview, and the view that each alert links to.

use std::sync::atomic::Ordering;

use serde_json::Value;

use super::{NO_COMPLAINTS, OFTEN, assert_fits, await_heading, await_words, switchable};
use crate::serve::getting;
use crate::support::binary::{Folder, canary, list};
use crate::support::browser::Browser;
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::operator::Release;
use crate::support::web::{Web, answering};

/// Waits for an open incident whose `field` is `value`, and gives the route of its view.
#[track_caller]
pub(super) fn await_incident(daemon: &Daemon, field: &str, value: impl Into<Value>) -> String {
    let value = value.into();
    eventually(&format!("an incident with {field} {value}"), || {
        let answer: Value = serde_json::from_str(&daemon.get("/api/v1/incidents").1).unwrap();
        let mut open = list(&answer["incidents"]).iter();
        let found = open.find(|it| it[field] == value);
        let url = found.ok_or_else(|| answer.to_string())?["url"].as_str();
        Ok(format!("/?{}", url.unwrap().split_once('?').unwrap().1))
    })
}

/// A Canary of `count` paths at one server, each with a team of its own.
fn sites(name: &str, count: usize, web: &Web) -> String {
    format!(
        "
---
kind: Canary
metadata: {{name: {name}}}
spec:
  schedule: '@every 1s'
  steps:
    - name: get
      forEach: range(100, {}) | list
      labels: {{team: team-$(item), tier: edge}}
      http: {{url: '{}-$(item)'}}
",
        100 + count,
        web.url(&format!("/{name}"))
    )
}

#[test]
fn a_shared_cause_is_one_row_and_its_view_follows_it_to_the_end() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let (web, status) = switchable();
    status.store(503, Ordering::Relaxed);
    let lost = Web::http(answering(404, ""));
    let spec = sites("shops", 60, &web) + &getting("lost", OFTEN, &lost.url("/"));
    let folder = Folder::with_spec(&spec);
    let daemon = Daemon::serve(&folder, &[]);
    let first = await_incident(&daemon, "targetCount", 60);
    let title = format!("60 targets at {}", web.address);
    browser.open(&daemon.url("/"));
    browser.see("#incidents h2", "Needs attention 2");
    let rows = browser.texts("#incidents li");
    let shared = format!(
        "Critical {title} shared cause status 503, expected 2xx \
         reason status Canary default/shops step get tier edge for "
    );
    assert!(rows.iter().any(|it| it.starts_with(&shared)), "{rows:?}");
    assert!(rows.iter().any(|it| it.contains("status 404")), "{rows:?}");

    // By one target's label, by the incident's own words, and by its Canary.
    for (query, count) in [
        ("q=team-159", 1),
        ("q=edge+503", 1),
        ("q=shops", 1),
        ("q=team-160", 0),
    ] {
        browser.open(&daemon.url(&format!("/?{query}")));
        assert_eq!(browser.texts("#incidents .cause").len(), count, "{query}");
        assert_eq!(browser.texts("#incidents li").len(), count, "{query}");
    }

    browser.open(&daemon.url("/?canary=shops&failures=3"));
    browser.click("#failures .to-incident");
    assert_eq!(browser.eval("location.href"), daemon.url(&first));
    assert_eq!(browser.texts("h1"), [&*title]);
    browser.see("#summary.bad", "Severity Critical");
    assert_eq!(browser.texts("#targets li").len(), 50);
    browser.click("#targets [aria-label='Next page']");
    browser.see("#targets .pager", "51–60");
    browser.see("#targets li:first-child", "/shops-150");
    browser.press("/team-107");
    browser.see("#targets h2", "Targets 1");
    browser.picture("incident");

    // Another Canary's targets do not agree with its labels, so a new incident takes its place.
    folder.write("spec.yaml", spec + &sites("blogs", 2, &web));
    let successor = format!("62 targets at {}", web.address);
    browser.see("#standing", &format!("It was merged into {successor}"));
    browser.prefer("dark");
    browser.resize(360, 740);
    assert_fits(&browser);
    browser.picture("phone-merged");
    browser.click("#standing a");
    browser.see("h1", &successor);
    browser.see("#targets li:first-child", "default/blogs, step get");

    status.store(200, Ordering::Relaxed);
    browser.see("#summary.none", "of its targets recovered");
    browser.see("#targets .heading", "20 of 62 are remembered");
    browser.see("#targets li:first-child", "Passed");
    browser.see("#details", "Ended");
    browser.resize(1280, 900);
    browser.picture("ended");
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}

#[test]
fn an_incident_that_ends_with_no_recovery_says_so_and_an_unknown_one_is_explained() {
    let web = Web::http(answering(404, ""));
    let (paused, gone) = (web.url("/paused"), web.url("/gone"));
    let spec = getting("paused", OFTEN, &paused) + &getting("gone", OFTEN, &gone);
    let folder = Folder::with_spec(&spec);
    let daemon = Daemon::serve(&folder, &[]);
    let routes = [&paused, &gone].map(|url| await_incident(&daemon, "subject", &**url));
    folder.write("spec.yaml", getting("paused", "suspend: true", &paused));
    for (route, how) in routes.iter().zip(["Checking was paused", "target is gone"]) {
        let html = await_words(&daemon, route, how);
        assert!(html.contains("not a recovery") && html.contains("No result"));
    }
    for id in ["00000000000000ff", "no-id", "ffffffffffffffffffff"] {
        let (status, html) = daemon.get(&format!("/?incident={id}"));
        assert_eq!(status, 404);
        assert!(html.contains(&format!("Incident {id} is not known here")));
        assert!(html.contains("before a restart"), "{html}");
    }
}

#[test]
fn a_failure_under_its_threshold_is_neither_green_nor_an_outage() {
    let (web, status) = switchable();
    let spec = |of_canary: u32, of_step: &str| {
        getting(
            "web",
            &format!("{OFTEN}, failureThreshold: {of_canary}"),
            &web.url("/"),
        )
        .replace("get,", &format!("get, {of_step},"))
    };
    let folder = Folder::with_spec(&spec(1, "failureThreshold: 999"));
    let daemon = Daemon::serve(&folder, &[]);
    await_heading(&daemon, "All Canaries passing");
    status.store(503, Ordering::Relaxed);
    let title = "1 of 1 Canary failing, but under the threshold";
    assert_eq!(await_heading(&daemon, title), "warn");
    for route in ["/", "/?canary=web", "/?q=503"] {
        let html = await_words(&daemon, route, "not down yet");
        assert!(html.contains("status 503") && html.contains(r#"data-tone="warn""#));
        assert!(!html.contains("?incident="), "{route}");
    }

    // The other way round, the target is down long before the verdict turns.
    status.store(200, Ordering::Relaxed);
    let folder = Folder::with_spec(&spec(999, "failureThreshold: 1, successThreshold: 999"));
    let daemon = Daemon::serve(&folder, &[]);
    await_heading(&daemon, "All Canaries passing");
    status.store(503, Ordering::Relaxed);
    assert_eq!(await_heading(&daemon, "1 critical incident"), "bad");
    status.store(200, Ordering::Relaxed);
    let html = await_words(&daemon, "/?canary=web", "not up yet");
    assert!(html.contains("Its incident") && !html.contains("Passing targets"));
    assert!(html.contains("<h1>web is recovering</h1>"), "{html}");
    assert!(!await_words(&daemon, "/", "Recovering").contains("Passing"));
    await_words(&daemon, "/badge/default/web.svg", "web: recovering");
}

#[test]
fn warnings_are_amber_and_come_after_what_is_critical() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let (web, status) = switchable();
    let warnings = "
---
kind: Canary
metadata: {name: queues}
spec:
  schedule: '@every 1s'
  steps:
    - name: depth
      forEach: [1, 2000]
      target: queue-$(item)
      config: {value: $(item)}
      warn: {assert: [item < 1000]}
---
kind: Canary
metadata: {name: pool}
spec:
  schedule: '@every 1s'
  steps:
    - {name: up, forEach: [a, b], minPassing: 1, target: node-$(item), config: {value: 1}, assert: [item == 'a']}
";
    status.store(404, Ordering::Relaxed);
    let oldest = getting("web", OFTEN, &web.url("/"));
    let folder = Folder::with_spec(&oldest);
    let daemon = Daemon::serve(&folder, &[]);
    await_incident(&daemon, "severity", "critical");
    folder.write("spec.yaml", oldest + warnings);
    browser.open(&daemon.url("/"));
    browser.see("#incidents .state", "Critical | Warning | Warning");
    browser.see("#incidents", "queue-2000 degraded");
    browser.see("#incidents", "tolerated by minPassing");

    status.store(200, Ordering::Relaxed);
    browser.see("#summary.warn h1", "1 of 3 Canaries degraded");
    browser.see("#canaries .step.warn", "depth 1 of 2 degraded");
    browser.picture("degraded");
    browser.open(&daemon.url("/?canary=queues"));
    browser.see("#summary.warn h1", "queues is degraded");
    browser.see("#degraded .state.warn", "Degraded");
    assert_eq!(browser.texts("#targets .target"), ["queue-1"]);
    browser.click("#degraded .to-incident");
    browser.see("#summary.warn", "its target is degraded");
    let badge = daemon.get("/badge/default/queues.svg").1;
    assert!(badge.contains("queues: degraded"), "{badge}");

    folder.write("spec.yaml", warnings.replace("2000", "2"));
    let title = "1 warning, and no Canary failing";
    assert_eq!(await_heading(&daemon, title), "warn");
}

#[test]
fn an_incident_outlasts_a_skipped_step_and_a_spec_that_does_not_load() {
    let (gate, status) = switchable();
    let lost = Web::http(answering(404, ""));
    let spec = canary(&format!(
        "
schedule: '@every 1s'
steps:
  - {{name: gate, http: {{url: '{}'}}}}
  - {{name: behind, needs: [gate], target: orders, http: {{url: '{}'}}}}",
        gate.url("/"),
        lost.url("/")
    ));
    let folder = Folder::with_spec(&spec);
    let daemon = Daemon::serve(&folder, &[]);
    let route = await_incident(&daemon, "subject", "orders");
    status.store(500, Ordering::Relaxed);
    let html = await_words(&daemon, "/?canary=test", "not checked in the latest run");
    assert!(html.contains(&route[1..]), "{html}");
    await_words(&daemon, &route, "Unknown</span>");

    folder.write("spec.yaml", spec.replace("needs:", "neds:"));
    let html = await_words(&daemon, "/", "Also needs attention");
    assert!(
        html.contains("neds") && html.contains(&route[1..]),
        "{html}"
    );
}

#[test]
fn a_standby_shows_the_incidents_that_are_in_status() {
    let Some(release) = Release::shared("shown", &[]) else {
        return;
    };
    let leader = release.operator(&[]);
    let steps = "
- {name: shards, forEach: range(50), target: s$(item), config: {value: 1}, assert: [item < 20]}
- {name: lag, target: replica, config: {value: 9}, warn: {assert: [result.value < 5]}}";
    release.apply_canary("shown", "web", steps);
    let shared = await_incident(&leader, "cause", "step");
    let degraded = await_incident(&leader, "state", "degraded");
    let standby = release.operator(&[]);
    for (route, words) in [
        ("/", "30 targets of the step <bdi>shards"),
        ("/", "1 target is degraded"),
        ("/?q=replica", &degraded[1..]),
        ("/?q=s49", &shared[1..]),
        ("/?canary=shown/web", &shared[1..]),
        ("/?canary=shown/web", &degraded[1..]),
        (&shared, "as last written to status"),
        // Status has messages for the first 20 failures, and only the names of the rest.
        (&shared, ">s49</a>"),
        (&degraded, "result.value is 9"),
        ("/?incident=ff", "A standby knows only the open incidents"),
    ] {
        await_words(&standby, route, words);
    }
}
