//! Availability, outages and notices, and the page without its store.

use jiff::{SignedDuration, Timestamp};

use super::{GROUPS, Public, await_first_runs, component, folder_with, page};
use crate::incidents::{Proxy, await_open};
use crate::support::binary::{Folder, list};
use crate::support::postgres::Postgres;

#[test]
fn an_outage_is_listed_with_its_start_and_length_and_outlives_a_restart() {
    let proxy = Proxy::start();
    proxy.answer("/1", 503);
    let folder = folder_with(&proxy);
    let (mut daemon, public) = Public::serve(&folder, &["--store", "history.db"]);
    let incident = await_open(&daemon, &["app1"]).remove(0);
    proxy.await_runs(2);
    let has_outage = |it: &serde_json::Value| component(it, "All")["outages"][0]["ongoing"] == true;
    let during = public.await_summary("an open outage", has_outage);
    let outage = &component(&during, "team1")["outages"][0];
    assert!(outage["endedAt"].is_null() && outage["state"] == "partialOutage");
    let time = |it: &serde_json::Value| it.as_str().unwrap().parse::<Timestamp>().unwrap();
    assert_eq!(
        time(&outage["startedAt"]).as_second(),
        time(&incident["startedAt"]).as_second()
    );

    proxy.answer("/1", 200);
    await_open(&daemon, &[]);
    daemon.process.signal("TERM");
    daemon.process.0.wait().unwrap();
    let (daemon, public) = Public::serve(&folder, &["--store", "history.db"]);
    await_first_runs(&daemon);
    let after = public.await_summary("all is well", |it| it["state"] == "operational");
    let team = component(&after, "team1");
    let [ended] = list(&team["outages"]) else {
        panic!("{team}");
    };
    assert_eq!(ended["startedAt"], outage["startedAt"]);
    assert!(ended["endedAt"].is_string() && ended["durationSeconds"].as_i64() > Some(0));
    assert!(team["availability"].as_f64() < Some(1.0) && team["knownShare"].as_f64() < Some(0.01));
    assert_eq!(component(&after, "team0")["availability"], 1.0);
    assert_eq!(team["days"][0]["state"], "unknown");
    let feed = public.get("/feed.atom").body;
    assert!(feed.contains("team1: Partial outage (ended)"), "{feed}");
}

#[test]
fn a_notice_that_is_over_is_only_in_the_feed() {
    let at = |hours| Timestamp::now() + SignedDuration::from_hours(hours);
    let notices = [("Later", 2), ("Earlier", -4), ("Present", -1)].map(|(title, from)| {
        let (from, until) = (at(from), at(from + 2));
        format!("{{title: {title}, from: '{from}', until: '{until}'}}")
    });
    let fields = format!("{GROUPS}, notices: [{}]", notices.join(", "));
    let folder = Folder::with_spec(&page(&fields));
    let (_daemon, public) = Public::serve(&folder, &[]);
    let summary = public.summary();
    let shown = list(&summary["notices"]).iter();
    let shown = Vec::from_iter(shown.map(|it| format!("{} {}", it["title"], it["upcoming"])));
    assert_eq!(shown, [r#""Present" false"#, r#""Later" true"#]);
    let [html, feed] = ["/", "/feed.atom"].map(|path| public.get(path).body);
    let titles = ["Earlier", "Present", "Later"];
    assert_eq!(titles.map(|it| html.contains(it)), [false, true, true]);
    assert_eq!(titles.map(|it| feed.contains(it)), [true; 3]);
}

#[test]
fn the_present_is_shown_while_the_store_is_away() {
    let Some(mut postgres) = Postgres::start(None) else {
        return;
    };
    let proxy = Proxy::start();
    let folder = folder_with(&proxy);
    let (daemon, public) = Public::serve(&folder, &["--store", &postgres.url()]);
    postgres.stop();
    proxy.answer("/2", 503);
    await_open(&daemon, &["app2"]);
    let states = "All=partialOutage team0=operational team1=operational team2=partialOutage";
    assert_eq!(public.await_states(states)["hasHistory"], false);
    let html = public.get("/").body;
    assert!(html.contains("history is not available"), "{html}");
    assert!(!html.to_lowercase().contains("postgres"));
    assert_eq!(public.get("/feed.atom").status, 503);

    postgres.resume();
    public.await_summary("the history", |it| it["hasHistory"] == true);
}
