//! The one word that the page and the badge have for a Canary, and what a standby can tell.

use std::sync::atomic::Ordering;

use super::{OFTEN, await_heading, switchable};
use crate::serve::getting;
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::operator::Release;
use crate::support::web::Raw;

#[track_caller]
fn assert_badge(daemon: &Daemon, name: &str, word: &str) {
    let (status, svg) = daemon.get(&format!("/badge/default/{name}.svg"));
    let title = format!("<title>{name}: {word}</title>");
    assert!(status == 200 && svg.contains(&title), "{status} {svg}");
}

#[test]
fn nothing_is_green_until_the_present_spec_has_run_on_time_and_passed() {
    let (web, status) = switchable();
    let silent = Raw::start(async |_held| std::future::pending::<()>().await);
    let good = getting(
        "web",
        &format!("{OFTEN}, failureThreshold: 999"),
        &web.url("/"),
    );
    let folder = Folder::with_spec(&good);
    let daemon = Daemon::serve(&folder, &[]);
    let expect = |title: &str, tone: &str, word: &str| {
        assert_eq!(await_heading(&daemon, title), tone);
        assert_badge(&daemon, "web", word);
        let heading = format!("<h1>web is {word}</h1>");
        assert!(daemon.get("/?canary=default/web").1.contains(&heading));
    };
    expect("All Canaries passing", "good", "passing");
    status.store(503, Ordering::Relaxed);
    expect("1 of 1 Canary unsteady", "warn", "unsteady");
    status.store(200, Ordering::Relaxed);

    folder.write("spec.yaml", good.replace("url:", "uri:"));
    expect("1 of 1 Canary invalid", "warn", "invalid");
    assert!(daemon.get("/").1.contains("spec.yaml:4:"));

    let hanging = getting("web", OFTEN, &format!("http://{}/", silent.address));
    folder.write("spec.yaml", hanging.replace("get,", "get, timeout: 10m,"));
    expect("1 of 1 Canary pending", "none", "pending");
    expect("1 of 1 Canary late", "warn", "late");
    folder.write("spec.yaml", getting("web", "suspend: true", &web.url("/")));
    expect("Every Canary is suspended", "none", "suspended");
    for route in ["/badge/default/gone.svg", "/?canary=default/gone"] {
        assert_eq!(daemon.get(route).0, 404, "{route}");
    }
}

#[test]
fn a_standby_gives_true_counts_although_a_status_lists_few_failures() {
    let Some(release) = Release::shared("paged", &[]) else {
        return;
    };
    let _leader = release.operator(&[]);
    let steps = "- {name: shards, forEach: range(50), target: s$(item), config: {value: 1}, assert: [item < 20]}";
    release.apply_canary("paged", "web", steps);
    release.await_state("paged", "web", "failing");
    let standby = release.operator(&[]);
    assert_eq!(await_heading(&standby, "1 of 1 Canary failing"), "bad");
    for (route, words) in [
        ("/", "This replica is on standby"),
        ("/", "At least 20 of 50 checks failed"),
        ("/", "<b>30 of 50 failed</b>"),
        ("/?canary=paged/web", "From its status"),
        ("/?canary=paged/web", "item is 20"),
    ] {
        let html = standby.get(route).1;
        assert!(html.contains(words), "{words} in {html}");
    }
}
