//! Getting to what one looks for: order, links, filters and Back, on any screen and in any zone.

use std::sync::atomic::Ordering;

use super::{NO_COMPLAINTS, OFTEN, ONCE, assert_fits, await_heading, await_words, switchable};
use crate::support::binary::{Folder, canary};
use crate::support::browser::Browser;
use crate::support::daemon::Daemon;
use crate::support::demo::Demo;
use crate::support::pki::Issued;
use crate::support::web::{Web, answering};

#[test]
fn a_name_leads_to_exactly_that_target_and_a_link_keeps_the_other_choices() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let lost = Web::http(answering(404, ""));
    let folder = Folder::with_spec(&canary(&format!(
        "
{ONCE}
steps:
  - {{name: hosts, forEach: range(120), target: host-$(item), assert: [item < 105]}}
  - {{name: odd, forEach: [' host-1', 'a+b&c#d'], target: $(item), assert: [false]}}
  - {{name: page, http: {{url: '{}'}}}}",
        lost.url("/")
    )));
    let daemon = Daemon::serve(&folder, &[]);
    await_heading(&daemon, "1 of 1 Canary failing");
    for (key, heading) in [
        ("hosts host-1", "host-1 is up"),
        ("odd  host-1", "host-1 is down"),
        ("odd a+b&c#d", "a+b&c#d is down"),
    ] {
        browser.open(&daemon.url("/?canary=test"));
        browser.click(&format!("[data-key='default/test {key}'] .target"));
        assert_eq!(browser.texts("h1"), [heading]);
    }

    browser.open(&daemon.url("/?canary=test"));
    browser.click("#failures .chip[href*='reason=assert']");
    browser.click("#targets .chip[href*='slowest']");
    browser.see("#targets [aria-current]", "Slowest first");
    browser.see(".filter", "reason assert");
    let top = browser.eval("$('#targets').getBoundingClientRect().top");
    assert!((0.0..450.0).contains(&top.as_f64().unwrap()), "{top}");

    browser.open(&daemon.url("/"));
    browser.press("/host-11");
    browser.see("#targets h2", "Matching targets 11");
    browser.eval("history.back()");
    browser.see("#incidents h2", "Needs attention 18");
    assert_eq!(browser.eval("location.href"), daemon.url("/"));
    assert_eq!(browser.eval("$('[name=q]').value"), "");
    browser.eval("history.forward()");
    browser.see("#targets h2", "Matching targets 11");
    assert_eq!(browser.complaints(), NO_COMPLAINTS);
}

#[test]
fn the_newest_failure_is_first_whichever_step_it_is_of() {
    let Some(browser) = Browser::start() else {
        return;
    };
    // The second Canary's targets stay under their threshold, and so have no incident.
    let ((old, old_status), (new, new_status)) = (switchable(), switchable());
    let spec = |name: &str, threshold: u32| {
        let step = |number: u32| {
            let url = if number == 6 { &new } else { &old }.url("/");
            format!(
                "{{name: s{number}, target: {name}{number}, failureThreshold: {threshold}, http: {{url: '{url}'}}}}"
            )
        };
        let steps = Vec::from_iter((1..=7).map(step)).join(", ");
        format!(
            "---\nkind: Canary\nmetadata: {{name: {name}}}\nspec: {{{OFTEN}, steps: [{steps}]}}\n"
        )
    };
    let folder = Folder::with_spec(&(spec("a", 1) + &spec("b", 999)));
    let daemon = Daemon::serve(&folder, &[]);
    await_heading(&daemon, "All Canaries passing");
    old_status.store(404, Ordering::Relaxed);
    browser.open(&daemon.url("/"));
    browser.see("#summary", "12 of 14 checks failed");
    new_status.store(410, Ordering::Relaxed);
    browser.see("#incidents li:first-child", "a6 status 410");
    browser.see("#failures li:first-child", "b6 step s6 status 410");
    browser.see("#canaries li:first-child .flow", "2 earlier, 2 failed");
    browser.see(
        "#canaries li:first-child .flow",
        "s6 failed 1 more, 1 failed",
    );
}

#[test]
fn a_state_finds_targets_as_well_as_canaries() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let demo = Demo::start();
    browser.open(&demo.daemon.url("/"));
    browser.click("#summary p a[href$=degraded]");
    assert_eq!(browser.texts("#canaries .name"), ["default/api"]);
    browser.see("#targets h2", "Matching targets 1");
    browser.see("#incidents h2", "Needs attention 1");
    browser.open(&demo.daemon.url("/?state=Down"));
    browser.see("#targets h2", "Matching targets 5");
    browser.see("#incidents h2", "Needs attention 4");
    browser.open(&demo.daemon.url("/?state=broken"));
    browser.see(".filter", "There is no state broken. There are down, up,");
}

#[test]
fn a_certificate_keeps_its_last_known_date_and_a_phone_in_another_zone_reads_it() {
    let Some(browser) = Browser::start() else {
        return;
    };
    let certificate = Issued::root("CA").issue(&["127.0.0.1"]);
    let web = Web::https(answering(200, ""), &certificate);
    let name = "checkout-of-the-shop-in-the-region-of-europe-west";
    let spec = canary(&format!(
        "{{{OFTEN}, steps: [{{name: get, http: {{url: '{}', tls: {{insecure: true}}}}}}]}}",
        web.url("/")
    ));
    let folder = Folder::with_spec(&spec.replace("name: test", &format!("name: {name}")));
    let daemon = Daemon::serve(&folder, &[]);
    assert!(!await_words(&daemon, "/", "days left").contains("last known"));
    browser.resize(390, 800);
    browser.travel("Asia/Tokyo");
    browser.open(&daemon.url("/"));
    drop(web);
    browser.see("#certificates", "last known");
    browser.see("#certificates .date", "GMT+9");
    let date = browser.eval("$('#certificates time').dateTime");
    assert_eq!(date, certificate.not_after);
    assert!(browser.eval("$('#canaries .name').offsetWidth").as_u64() > Some(280));

    let controls = ".chip, .pager a, button, input:not([type=hidden]), summary, .brand";
    let small = format!(
        "[...document.querySelectorAll('{controls}')].filter((it) => it.offsetHeight < 44).map((it) => it.outerHTML)"
    );
    assert_eq!(browser.eval(&small), serde_json::json!([]));
    browser.click("#certificates .target");
    browser.see("#details", "last known to expire");
    browser.see("#period", "First day");
    assert_eq!(browser.eval(&small), serde_json::json!([]));
    assert_fits(&browser);
}
