//! What the page tells of the past, and what it says when the store fails.

use std::sync::atomic::Ordering;

use jiff::Timestamp;
use rusqlite::Connection;
use serde_json::json;

use super::incidents::await_incident;
use super::{NO_COMPLAINTS, OFTEN, assert_fits, await_heading, await_words, switchable};
use crate::serve::getting;
use crate::support::binary::{Folder, canary};
use crate::support::browser::Browser;
use crate::support::daemon::Daemon;
use crate::support::demo::Demo;
use crate::support::operator::Release;
use crate::support::postgres::Postgres;
use crate::support::web::{Web, answering};

const STORE: &[&str] = &["--store", "history.db"];
const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// The Canary `test`, whose step `get` has these targets.
fn sites(targets: &[(&str, &Web)]) -> String {
    let item = |(name, web): &(&str, &Web)| json!({"name": name, "url": web.url("/")});
    let items = json!(Vec::from_iter(targets.iter().map(item)));
    canary(&format!(
        "{{{OFTEN}, steps: [{{name: get, forEach: {items}, target: $(item.name), http: {{url: $(item.url)}}}}]}}"
    ))
}

fn route(target: &str) -> String {
    format!("/?canary=test&step=get&target={target}")
}

fn stop(mut daemon: Daemon) {
    daemon.process.signal("TERM");
    assert!(daemon.process.0.wait().unwrap().success());
}

fn date(time: i64) -> String {
    let time = Timestamp::from_millisecond(time).unwrap();
    time.strftime("%F").to_string()
}

/// A store whose one target, `a`, has had these spans: each a start, an end, a state and a message.
fn seeded(web: &Web, spans: &[(i64, i64, &str, String)]) -> Folder {
    let folder = Folder::with_spec(&sites(&[("a", web)]));
    let daemon = Daemon::serve(&folder, STORE);
    await_words(&daemon, &route("a"), "<b>100%</b>");
    stop(daemon);
    let store = Connection::open(folder.path("history.db")).unwrap();
    let older = "UPDATE sources SET created_at = ?1, kept_from = ?1";
    store.execute(older, [spans[0].0]).unwrap();
    for (from, until, state, message) in spans {
        let reason = if message.is_empty() { "" } else { "status" };
        let insert = "INSERT INTO spans SELECT canary, id, ?1, ?2, ?3, ?4, ?5, 0 FROM targets";
        (store.execute(insert, (from, until, state, reason, message))).unwrap();
    }
    folder
}

#[test]
fn each_target_has_its_own_outages_and_they_outlast_a_restart() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let ((a, status_a), (b, status_b)) = (switchable(), switchable());
    let folder = Folder::with_spec(&sites(&[("a", &a), ("b", &b)]));
    let daemon = Daemon::serve(&folder, STORE);
    await_heading(&daemon, "All Canaries passing");
    status_a.store(404, Ordering::Relaxed);
    let ended = await_incident(&daemon, "subject", "a");
    status_b.store(410, Ordering::Relaxed);
    let open = await_incident(&daemon, "subject", "b");
    status_a.store(200, Ordering::Relaxed);
    let starts = "[...document.querySelectorAll('#outages .since time')].map((it) => it.dateTime)";
    browser.open(&daemon.url("/?canary=test"));
    browser.see("#outages", "recovered");
    let before = browser.eval(starts);
    stop(daemon);

    let daemon = Daemon::serve(&folder, STORE);
    browser.open(&daemon.url("/?canary=test"));
    browser.see("h1", "test is failing");
    browser.see("#outages .target", "b | a");
    browser.see("#outages li:first-child", "ongoing");
    let rows = browser.texts("#outages li");
    assert!(rows[0].contains("status 410"));
    assert!(rows[1].contains("status 404") && !rows[1].contains("ongoing"));
    assert_eq!(browser.eval(starts), before);
    let since = "Date.parse($('#summary time').dateTime)";
    let is_as_old = format!("{since} <= Date.parse({}) + 1", before[0]);
    assert_eq!(browser.eval(&is_as_old), true);
    assert!(!browser.texts("main")[0].contains("runs passed"));

    browser.click("#outages li:first-child .target");
    browser.see("#summary.bad h1", "b is down");
    browser.see("#details .message", "status 410");
    browser.see("#outages h2", "Outages 1");
    browser.click("#outages .to-incident");
    assert_eq!(browser.eval("location.href"), daemon.url(&open));

    browser.open(&daemon.url("/"));
    browser.see("#ended li", "Recovered a status 404");
    browser.see("#extent", "History is known since");
    assert!(!browser.texts("#extent")[0].contains("--store"));
    browser.click("#ended .to-incident");
    assert_eq!(browser.eval("location.href"), daemon.url(&ended));
    browser.see("#standing", "Its target recovered");
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}

#[test]
fn a_target_has_its_figures_its_days_and_every_outage_with_its_true_start() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let now = Timestamp::now().as_millisecond();
    let today = now - now % DAY;
    let day = |ago: i64| today - ago * DAY;
    // The oldest outage began before the 90 days, and changed its message within them.
    let mut spans = vec![
        (day(100), day(80), "down", "the first cause".into()),
        (day(80), day(79), "down", "a later cause".into()),
        (day(30), day(29), "paused", String::new()),
    ];
    for ago in (10..22).rev() {
        let end = day(ago) + 6 * HOUR;
        spans.push((day(ago), end, "down", format!("outage {ago}")));
        spans.push((end, day(ago - 1), "up", String::new()));
    }
    spans.push((day(5), day(5) + 12 * HOUR, "up", String::new()));
    let web = Web::http(answering(200, ""));
    let folder = seeded(&web, &spans);
    let daemon = Daemon::serve(&folder, STORE);
    browser.open(&daemon.url(&route("a")));
    browser.see("#summary.good h1", "a is up");
    browser.see("#outages h2", "Outages 13");
    browser.see("#outages li:first-child", "outage 10");
    browser.see("#outages li:first-child .since", "6h 0m");
    browser.see(".figures .none", "Last 7 days 100% 7.1% known");
    browser.see(".figures .bad", "Last 30 days 76");
    browser.see("#latency", "By hour mean");
    browser.click("#outages [aria-label='Next page']");
    browser.see("#outages li:last-child", "the first cause");
    browser.see("#outages li:last-child .since", "21d 0h");

    assert_eq!(browser.texts("#days .legend > span").len(), 5);
    assert_eq!(browser.eval("$('.days').children.length"), 90);
    for (ago, parts) in [
        (40, json!(["unknown"])),
        (30, json!(["paused"])),
        (10, json!(["down", "up", "#m-down"])),
        (5, json!(["up", "unknown"])),
    ] {
        let drawn = format!(
            "[...$('[data-key=\"{}\"]').querySelectorAll('rect, use')].map((it) => it.classList[0] ?? it.href.baseVal)",
            date(day(ago))
        );
        assert_eq!(browser.eval(&drawn), parts, "{ago} days ago");
    }

    let (from, to) = (date(day(11)), date(day(8)));
    browser.eval(&format!(
        "($('[name=from]').value = '{from}', $('[name=to]').value = '{to}')"
    ));
    browser.click("#period button");
    browser.see("#chosen", "75% 50% known down 12h 0m");
    browser.see("#outages h2", "Outages 2");
    let last = Timestamp::from_millisecond(day(8)).unwrap();
    browser.see("#chosen dt", &last.strftime("to %b %-d,").to_string());
    browser.resize(390, 800);
    assert_fits(&browser);
    browser.picture("phone-period");
    assert_eq!(browser.complaints(), NO_COMPLAINTS);

    for (period, words) in [
        ("from=soon", "is neither a date nor a time"),
        ("from=2020-01-02&to=2020-01-01", "must start before it ends"),
        ("from=9999-01-01", "must start in the past"),
        ("from=0001-01-01&to=9999-12-30", r#"id="chosen""#),
        ("to=-009999-01-03T00:00:00Z", r#"id="chosen""#),
    ] {
        await_words(&daemon, &format!("{}&{period}", route("a")), words);
    }
}

#[test]
fn a_target_that_is_paused_gone_or_not_checked_yet_is_never_up_nor_ongoing() {
    let (lost, web) = (answering(404, ""), answering(200, ""));
    let (lost, web) = (Web::http(lost), Web::http(web));
    let spec = sites(&[("a", &lost), ("b", &web), ("c", &web)]);
    let folder = Folder::with_spec(&spec);
    let daemon = Daemon::serve(&folder, STORE);
    await_words(&daemon, &route("a"), "ongoing");
    folder.write("spec.yaml", sites(&[("a", &lost), ("b", &web)]));
    await_words(&daemon, &route("c"), "c</bdi> is gone");
    await_words(&daemon, &route("c"), "It was up when last seen");
    assert_eq!(daemon.get(&route("c")).0, 200);
    await_words(&daemon, &route("d"), "nor in the history");
    assert_eq!(daemon.get(&route("d")).0, 404);

    folder.write("spec.yaml", spec.replace(OFTEN, "suspend: true"));
    await_words(&daemon, &route("a"), "a</bdi> is paused");
    let html = await_words(&daemon, "/?canary=test", "paused, not recovered");
    assert!(!html.contains("ongoing"), "{html}");

    folder.write("spec.yaml", &spec);
    await_words(&daemon, &route("a"), "ongoing");
    stop(daemon);
    let hanging = Web::http(axum::Router::new().fallback(std::future::pending::<()>));
    let spec = sites(&[("a", &hanging), ("b", &hanging)]).replace("get,", "get, timeout: 10m,");
    folder.write("spec.yaml", spec);
    let daemon = Daemon::serve(&folder, STORE);
    let html = await_words(&daemon, &route("b"), "has not run since canaryd started");
    assert!(html.contains("b</bdi> is unknown") && html.contains(r#"data-tone="none""#));
    assert!(!await_words(&daemon, &route("a"), "not checked since").contains("ongoing"));

    folder.write("spec.yaml", getting("other", OFTEN, &web.url("/")));
    await_words(&daemon, "/?canary=test", "this is its history");
    await_words(&daemon, &route("a"), "status 404");
}

#[test]
fn without_a_store_it_says_that_it_knows_nothing_of_the_time_before() {
    let lost = Web::http(answering(404, ""));
    let folder = Folder::with_spec(&sites(&[("a", &lost)]));
    let daemon = Daemon::serve(&folder, &[]);
    let incident = await_incident(&daemon, "subject", "a");
    for route in ["/", "/?canary=test", &route("a"), &incident] {
        let html = await_words(&daemon, route, "History is known since");
        assert!(html.contains("nothing is kept over a restart"), "{route}");
        assert!(html.contains("at least"), "{route}");
    }
    await_words(&daemon, &route("a"), "&lt;0.1% known");
}

#[test]
fn a_store_that_fails_is_named_and_the_present_still_shows() {
    let (web, status) = switchable();
    let folder = Folder::with_spec(&sites(&[("a", &web)]));
    let daemon = Daemon::serve(&folder, STORE);
    await_words(&daemon, &route("a"), "<b>100%</b>");
    let store = Connection::open(folder.path("history.db")).unwrap();
    store.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let html = await_words(&daemon, "/", "History cannot be written");
    assert!(html.contains("locked"), "{html}");

    let hide = "ALTER TABLE spans RENAME TO s; ALTER TABLE incidents RENAME TO i; COMMIT";
    store.execute_batch(hide).unwrap();
    status.store(503, Ordering::Relaxed);
    for route in ["/", "/?canary=test", &route("a")] {
        await_words(&daemon, route, "status 503");
        await_words(&daemon, route, "cannot read the store history.db");
    }
    let html = await_words(&daemon, &route("a"), "nothing is known of the past");
    assert!(!html.contains("100%</b>") && !html.contains("None in the time"));
    for route in [&route("b"), "/?incident=ff"] {
        assert_eq!(daemon.get(route).0, 503, "{route}");
    }

    stop(daemon);
    let mend = "ALTER TABLE s RENAME TO spans; ALTER TABLE i RENAME TO incidents;
        UPDATE sources SET alive_at = alive_at + 9000000";
    store.execute_batch(mend).unwrap();
    let daemon = Daemon::serve(&folder, STORE);
    await_words(&daemon, &route("a"), "The clock is 2h");
}

#[test]
fn a_full_queue_is_told_of() {
    // Each run brings new targets, and so new rows.
    let churn = "{name: churn, forEach: range(200), target: '$(now)-$(item)', assert: [true]}";
    let folder = Folder::with_spec(&canary(&format!("{{{OFTEN}, steps: [{churn}]}}")));
    let daemon = Daemon::serve(&folder, &[STORE, &["--store-queue-size", "1000"]].concat());
    await_words(&daemon, "/?canary=test", "<b>100%</b>");
    let store = Connection::open(folder.path("history.db")).unwrap();
    store.execute_batch("BEGIN EXCLUSIVE").unwrap();
    await_words(&daemon, "/", "History is being lost");
}

#[test]
fn the_demos_past_is_marked_as_made_up_and_each_view_fits_any_screen() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let demo = Demo::start();
    browser.open(&demo.daemon.url("/"));
    browser.see("#ended .heading", "are made up");
    browser.click("#ended .to-incident");
    browser.see("#standing", "made up");
    browser.click("#targets .target");
    for part in [
        "#availability .heading",
        "#latency .heading",
        "#outages .heading",
    ] {
        browser.see(part, "made up");
    }
    let target = browser.eval("location.href");
    let canary = demo.daemon.url("/?canary=ingresses");
    for (name, url) in [("target", target.as_str().unwrap()), ("canary", &canary)] {
        browser.open(url);
        browser.see("#availability", "Last 90 days");
        for (width, scheme) in [(1280, "light"), (390, "dark")] {
            browser.resize(width, 900);
            browser.prefer(scheme);
            assert_fits(&browser);
            browser.picture(&format!("{name}-{width}"));
        }
    }
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}

#[test]
fn a_standby_has_the_leaders_history_only_through_postgres() {
    let (Some(release), Some(postgres)) = (Release::shared("past", &[]), Postgres::start(None))
    else {
        return;
    };
    let Some(browser) = Browser::start() else {
        return;
    };
    let store = ["--store", &postgres.url()];
    let leader = release.operator(&store);
    let steps = "- {name: shards, forEach: [1, 2], target: s$(item), config: {value: 1}, assert: [item < 2]}";
    release.apply_canary("past", "web", steps);
    await_incident(&leader, "subject", "s2");
    let up = "/?canary=past/web&step=shards&target=s1";

    let standby = release.operator(&store);
    browser.open(&standby.url("/"));
    browser.see("#incidents .target", "s2");
    browser.click("#incidents .target");
    browser.see("#summary.bad", "s2 is down");
    browser.see("#outages", "ongoing");
    browser.open(&standby.url(up));
    browser.see("#summary.good", "The leader has it up");

    let alone = release.operator(&[]);
    browser.open(&alone.url("/?canary=past/web"));
    browser.see("#availability", "only through PostgreSQL");
    browser.see(".figures", "Unknown 0% known");
    browser.open(&alone.url(up));
    browser.see("#summary.none", "The leader has the rest");
}
