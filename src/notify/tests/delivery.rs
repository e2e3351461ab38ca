//! Pace, retries and the outbox's bound.

use std::time::Duration;

use super::simulation::{CHAT, HOOK};
use super::{fail, with_apps, with_unrelated_failures};
use crate::destination::{Event, Retry};
use crate::incidents::tests::world::Fault;
use crate::notify::outbox::CAPACITY;
use crate::spec::Key;

#[test]
fn a_thousand_unrelated_incidents_are_all_told_at_the_destinations_pace() {
    let mut simulation = with_unrelated_failures(1_000);
    simulation.add("chat", CHAT).pass(90);
    assert_eq!(simulation.notices("chat").count(), 1_000);
    assert_eq!(simulation.delivered("chat").count(), 1);
}

#[test]
fn what_a_full_outbox_cannot_take_is_counted_in_the_next_message() {
    let mut simulation = with_unrelated_failures(CAPACITY + 7);
    simulation.faults.insert("chat", Retry::Backoff);
    simulation
        .add("chat", &format!("wait: 0s, {CHAT}"))
        .pass(8)
        .world
        .apps
        .clear();
    simulation.pass(10).faults.clear();
    let first = simulation.pass(15).delivered("chat").next().unwrap();
    let opened = first
        .message
        .notices
        .iter()
        .filter(|it| it.event == Event::Opened);
    assert_eq!((opened.count(), first.message.undelivered), (CAPACITY, 7));
}

#[test]
fn a_receiver_that_is_away_for_an_hour_gets_everything_in_order_and_delays_no_other() {
    let mut simulation = with_unrelated_failures(1);
    simulation
        .add("away", HOOK)
        .add("here", HOOK)
        .faults
        .insert("away", Retry::Backoff);
    simulation.pass(600).world.apps.clear();
    fail(simulation.pass(600), "app0", Fault::NotFound);
    simulation.pass(600).restart(true);
    simulation.pass(1_800);
    let all = ["opened app0", "recovered app0", "opened app0"];
    assert_eq!(simulation.messages("here"), all);
    let attempts = simulation.attempts.len() - all.len();
    assert!((60..80).contains(&attempts), "{attempts}");
    simulation.faults.clear();
    assert_eq!(simulation.pass(70).messages("away"), all);
}

#[test]
fn retry_after_is_obeyed_and_a_refusal_is_tried_only_each_quarter_of_an_hour() {
    for (fault, pause) in [
        (Retry::After(Duration::from_secs(200)), 200),
        (Retry::Refused, 900),
    ] {
        let mut simulation = with_unrelated_failures(1);
        simulation.add("hook", HOOK).faults.insert("hook", fault);
        simulation.pass(2_000).faults.clear();
        let mut pauses = simulation
            .attempts
            .windows(2)
            .map(|pair| pair[1].at - pair[0].at);
        assert!(pauses.len() > 1 && pauses.all(|it| it == pause));
        assert_eq!(simulation.pass(pause).messages("hook"), ["opened app0"]);
    }
}

#[test]
fn a_refused_notice_holds_up_no_other_incident() {
    let mut simulation = with_apps(5);
    simulation
        .add("chat", CHAT)
        .faults
        .insert("chat", Retry::Refused);
    fail(&mut simulation, "app0", Fault::NotFound);
    simulation.pass(60).faults.clear();
    fail(&mut simulation, "app1", Fault::NotFound);
    assert_eq!(
        simulation.pass(70).messages("chat"),
        ["opened app1", "opened app0"]
    );
    assert_eq!(
        simulation.dispatcher.recipients[&Key::new("platform", "chat")]
            .outbox
            .error,
        None
    );
}

#[test]
fn after_a_day_an_open_incident_is_queued_afresh_and_the_rest_are_counted() {
    let mut simulation = with_unrelated_failures(2);
    simulation
        .add("chat", CHAT)
        .faults
        .insert("chat", Retry::Backoff);
    simulation.pass(60).world.apps.remove("app1");
    simulation.pass(60).world.now += 86_400;
    simulation.pass(5).faults.clear();
    assert_eq!(simulation.pass(70).messages("chat"), ["opened app0"]);
    assert_eq!(
        simulation
            .delivered("chat")
            .next()
            .unwrap()
            .message
            .undelivered,
        2
    );
}
