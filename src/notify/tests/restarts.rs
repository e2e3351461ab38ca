//! What outlasts a kill, a change of leader and a deletion.

use super::simulation::{HOOK, Step};
use super::with_unrelated_failures;
use crate::destination::Retry;
use crate::spec::Key;

#[test]
fn a_kill_after_any_step_loses_nothing_and_repeats_only_what_was_in_flight() {
    for step in [Step::Decided, Step::Stored, Step::Sent, Step::Answered] {
        for second in 0..70 {
            let mut simulation = with_unrelated_failures(1);
            simulation.add("hook", &format!("wait: 5s, {HOOK}"));
            for now in 0..110 {
                simulation.world.apps.retain(|_, _| now < 40);
                simulation.kill_after = (now == second).then_some(step);
                simulation.pass(1);
            }
            let mut messages = simulation.messages("hook");
            let may_repeat = matches!(step, Step::Sent | Step::Answered);
            assert!(
                messages.len() <= 2 + usize::from(may_repeat),
                "{second}: {messages:?}"
            );
            messages.dedup();
            assert_eq!(messages, ["opened app0", "recovered app0"], "{second}");
        }
    }
}

#[test]
fn an_incident_that_gets_a_new_id_is_not_announced_again_and_one_that_ended_unseen_is_resolved() {
    let mut simulation = with_unrelated_failures(2);
    simulation.add("hook", HOOK).pass(60).restart(false);
    simulation.world.apps.remove("app1");
    assert_eq!(
        simulation.pass(90).messages("hook")[2..],
        ["recovered app1"]
    );
    simulation.world.apps.clear();
    assert_eq!(
        simulation.pass(30).messages("hook")[3..],
        ["recovered app0"]
    );
}

#[test]
fn without_a_store_a_new_leader_repeats_what_is_open_and_resolves_what_its_status_shows() {
    let mut simulation = with_unrelated_failures(2);
    simulation.add("hook", HOOK).pass(60).rows.clear();
    let key = Key::new("platform", "hook");
    let status = Vec::from_iter(simulation.dispatcher.recipients[&key].unresolved().cloned());
    simulation.restart(true);
    let now = simulation.now();
    simulation
        .dispatcher
        .add(&key, true)
        .restore_from_status(&status, now);
    simulation.world.apps.remove("app1");
    assert_eq!(
        simulation.pass(90).messages("hook")[2..],
        ["recovered app1", "opened app0"]
    );
}

#[test]
fn a_deleted_notifier_leaves_no_row() {
    let mut simulation = with_unrelated_failures(2);
    simulation
        .add("hook", HOOK)
        .faults
        .insert("hook", Retry::Backoff);
    assert_eq!(simulation.pass(60).rows.len(), 4);
    simulation.dispatcher.remove(&Key::new("platform", "hook"));
    assert_eq!(simulation.pass(1).rows.len(), 0);
}
