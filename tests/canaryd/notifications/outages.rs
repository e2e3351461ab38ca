//! Large outages, against stand-ins that keep their services' limits.

use super::{await_metric, folder};
use crate::incidents::{Proxy, await_open};
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::services::{Kind, Service};

#[test]
fn three_hundred_targets_behind_a_dead_load_balancer_give_one_message_and_one_more() {
    let (proxy, slack) = (Proxy::start(), Service::start(Kind::Slack));
    let folder = folder(
        &proxy,
        300,
        &[("chat", &format!("wait: 0s, {}", slack.yaml()))],
    );
    let daemon = Daemon::serve(
        &folder,
        &[
            "--location",
            "eu-west",
            "--external-url",
            "https://status.test",
        ],
    );
    proxy.await_runs(2);
    proxy.answer("*", 502);
    let opened = slack.await_accepted(1).remove(0);
    let id = await_open(&daemon, &["address x300"])[0]["id"].clone();
    for words in ["300 targets", "status 502, expected 2xx", "eu-west"] {
        assert!(opened.text.contains(words), "{}", opened.text);
    }
    let link = format!("https://status.test/?incident={}", id.as_str().unwrap());
    assert!(
        opened.payload.to_string().contains(&link),
        "{}",
        opened.payload
    );

    proxy.answer("*", 200);
    let resolved = slack.await_accepted(2).remove(1);
    assert!(resolved.text.contains("Recovered"), "{}", resolved.text);
    proxy.await_runs(3);
    await_metric(&daemon, "delivered_total", "chat", 2.0);
    await_metric(&daemon, "queued", "chat", 0.0);
    assert_eq!(slack.web.requests().len(), 2);
}

#[test]
fn a_recovery_that_leaves_targets_down_names_them_and_is_no_all_clear() {
    let (proxy, slack) = (Proxy::start(), Service::start(Kind::Slack));
    let folder = folder(
        &proxy,
        8,
        &[("chat", &format!("wait: 2s, {}", slack.yaml()))],
    );
    let _daemon = Daemon::serve(&folder, &[]);
    proxy.await_runs(2);
    proxy.answer("*", 503);
    slack.await_accepted(1);
    proxy.answer("/0", 503);
    proxy.answer("/1", 503);
    proxy.answer("*", 200);
    let text = slack.await_accepted(2).remove(1).text;
    for words in ["2 opened, 1 partly recovered", "Still failing: app0, app1"] {
        assert!(text.contains(words) && !text.contains('✅'), "{text}");
    }
}

#[test]
fn a_thousand_unrelated_incidents_stay_within_every_rate_limit_and_are_all_counted() {
    // Under half of the step's targets fail, so they share no cause.
    let mut spec = canary(
        "{schedule: '@every 1h', steps: [{name: app, forEach: range(2001), assert: ['item >= 1000']}]}",
    );
    let [_webhook, kinds @ ..] = Kind::ALL;
    let services = kinds.map(Service::start);
    for service in &services {
        spec += &super::notifier(
            "default",
            &service.kind.name(),
            &format!("wait: 0s, {}", service.yaml()),
        );
    }
    let folder = Folder::with_spec(&spec);
    let daemon = Daemon::serve(&folder, &[]);
    let (pagerduty, chats) = services.split_last().unwrap();
    for chat in chats {
        await_metric(&daemon, "delivered_total", &chat.kind.name(), 1_000.0);
        let messages = chat.accepted();
        assert!(
            messages.len() == 1 && messages[0].text.replace(',', "").contains("1000 "),
            "{messages:#?}"
        );
    }
    let paged = pagerduty.await_accepted(4);
    assert!(
        paged
            .windows(2)
            .all(|pair| (pair[1].at - pair[0].at).as_millis() >= 500)
    );
    let metrics = daemon.metrics();
    let of_pagerduty = |name| metrics.value(name, "notifier=\"pagerduty\"").unwrap();
    assert_eq!(
        of_pagerduty("canaryd_notifier_queued") + of_pagerduty("canaryd_notifier_delivered_total"),
        1_000.0
    );
    assert!(services.iter().all(|it| it.refusals().is_empty()));
}

#[test]
fn a_destination_that_asks_for_a_pause_gets_the_message_after_it() {
    let (proxy, telegram) = (Proxy::start(), Service::start(Kind::Telegram));
    let folder = folder(
        &proxy,
        1,
        &[("chat", &format!("wait: 0s, {}", telegram.yaml()))],
    );
    let _daemon = Daemon::serve(&folder, &[]);
    proxy.await_runs(1);
    telegram.throttle_for(8);
    proxy.answer("/0", 404);
    assert!(telegram.await_accepted(1)[0].text.contains("app0"));
    assert!(telegram.refusals().len() <= 1, "{:?}", telegram.refusals());
}
