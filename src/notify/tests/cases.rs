//! One timeline for each rule of delivery.

use std::time::Duration;

use super::simulation::{CHAT, HOOK, Simulation, Step};
use crate::destination::{Event, Retry};
use crate::incidents::tests::world::{Fault, World, apps};
use crate::notify::outbox::CAPACITY;
use crate::spec::Key;

const NONE: [&str; 0] = [];

/// `count` healthy apps of three teams at one host, checked every 10s.
fn with_apps(count: usize) -> Simulation {
    let mut world = World::new();
    world.add("platform", 10, apps("app", count, 1, 3));
    world.pass(20);
    Simulation::new(world)
}

fn fail(simulation: &mut Simulation, app: &str, fault: Fault) {
    simulation.world.apps.insert(app.into(), fault);
}

fn of_team(team: usize) -> String {
    format!("when: '(incident.labels.team | default(\"\")) == \"app-team{team}\"', {HOOK}")
}

/// Each is in a step of its own size, so that no cause is shared.
fn with_unrelated_failures(count: usize) -> Simulation {
    let mut simulation = with_apps(count * 2 + 1);
    (0..count).for_each(|index| fail(&mut simulation, &format!("app{index}"), Fault::NotFound));
    simulation
}

#[test]
fn a_dead_load_balancer_gives_one_message_and_one_more_when_it_is_back() {
    let mut simulation = with_apps(300);
    simulation
        .add("chat", CHAT)
        .add("eager", &format!("wait: 0s, {CHAT}"));
    simulation.world.hosts.insert(1, Fault::Refused);
    simulation.pass(120).world.hosts.clear();
    simulation.pass(120);
    for name in ["chat", "eager"] {
        assert_eq!(
            simulation.messages(name),
            ["opened address x300", "recovered address x300"]
        );
    }
    assert_eq!(simulation.rows.len(), 0);
}

/// The load balancer comes back, and the last of its 30 apps does not.
fn with_a_straggler() -> Simulation {
    let mut simulation = with_apps(30);
    simulation.add("hook", &format!("wait: 60s, {HOOK}"));
    simulation.world.hosts.insert(1, Fault::Refused);
    simulation.pass(120).world.hosts.clear();
    fail(&mut simulation, "app9", Fault::Refused);
    simulation.pass(40);
    assert_eq!(simulation.world.open().len(), 1);
    assert_eq!(simulation.messages("hook"), ["opened address x30"]);
    simulation
}

#[test]
fn a_shared_incident_that_leaves_a_target_down_is_no_all_clear() {
    let mut simulation = with_a_straggler();
    assert_eq!(
        simulation.pass(60).messages("hook")[1..],
        ["opened app9", "partly ended address x30"]
    );
    let end = simulation.notices("hook").last().unwrap();
    assert_eq!(end.still_failing, Some(1));
    assert_eq!(end.note.as_deref(), Some("Still failing: app9"));

    let mut simulation = with_a_straggler();
    simulation.restart(true);
    assert_eq!(
        simulation.pass(120).messages("hook")[1..],
        ["opened app9", "merged address x30"]
    );
}

#[test]
fn a_target_that_is_only_late_to_recover_adds_no_message() {
    let mut simulation = with_a_straggler();
    simulation.world.apps.clear();
    assert_eq!(
        simulation.pass(120).messages("hook")[1..],
        ["recovered address x30"]
    );
}

#[test]
fn an_incident_that_ends_within_the_wait_sends_nothing() {
    let mut simulation = with_apps(3);
    simulation
        .add("chat", CHAT)
        .add("eager", &format!("wait: 5s, sendResolved: false, {CHAT}"));
    fail(&mut simulation, "app0", Fault::NotFound);
    simulation.pass(20).world.apps.clear();
    simulation.pass(60);
    assert_eq!(simulation.messages("chat"), NONE);
    assert_eq!(simulation.messages("eager"), ["opened app0"]);
}

#[test]
fn a_rise_in_severity_is_judged_again_and_sent() {
    let mut simulation = with_apps(3);
    let only = |severity| format!("when: 'incident.severity == \"{severity}\"', {CHAT}");
    simulation
        .add("all", CHAT)
        .add("pager", &only("critical"))
        .add("mild", &only("warning"));
    fail(&mut simulation, "app0", Fault::Slow);
    fail(simulation.pass(60), "app0", Fault::NotFound);
    simulation.pass(60).world.apps.clear();
    simulation.pass(60);
    assert_eq!(
        simulation.messages("all"),
        ["opened app0", "escalated app0", "recovered app0"]
    );
    assert_eq!(
        simulation.messages("pager"),
        ["opened app0", "recovered app0"]
    );
    assert_eq!(
        simulation.messages("mild"),
        ["opened app0", "recovered app0"]
    );
}

#[test]
fn reminders_go_together_keep_their_time_across_a_restart_and_do_not_pile_up() {
    let mut simulation = with_unrelated_failures(2);
    simulation
        .add("chat", &format!("remindEvery: 10m, {CHAT}"))
        .pass(400)
        .restart(true);
    simulation.pass(400);
    let times = Vec::from_iter(simulation.delivered("chat").map(|it| it.at));
    assert_eq!(times[1] - times[0], 601);
    simulation.faults.insert("chat", Retry::Backoff);
    simulation.pass(3_600).faults.clear();
    let (opened, reminder) = ("opened app0, opened app1", "reminder app0, reminder app1");
    assert_eq!(
        simulation.pass(100).messages("chat"),
        [opened, reminder, reminder]
    );
}

#[test]
fn an_end_says_whether_the_target_recovered_or_is_gone_or_paused() {
    let mut simulation = with_unrelated_failures(3);
    simulation
        .add("chat", CHAT)
        .pass(60)
        .world
        .apps
        .remove("app0");
    simulation.pass(30).world.canaries[0].apps.remove(1);
    simulation
        .pass(30)
        .world
        .change(0, |it| (it.suspended, it.was_suspended) = (true, true));
    assert_eq!(
        simulation.pass(30).messages("chat")[1..],
        ["recovered app0", "gone app1", "paused app2"]
    );
}

#[test]
fn a_when_that_cannot_be_evaluated_sends_and_says_so() {
    let mut simulation = with_unrelated_failures(1);
    simulation.add(
        "typo",
        &format!("when: 'incident.labels.taem == \"shop\"', {CHAT}"),
    );
    simulation.add(
        "slow",
        &format!("when: 'range(90000) | map(\"string\") | join | length < 0', {CHAT}"),
    );
    simulation.pass(60);
    let note = |name| {
        simulation
            .notices(name)
            .next()
            .unwrap()
            .note
            .clone()
            .unwrap()
    };
    assert!(
        note("typo").contains("`when` could not be evaluated") && note("typo").contains("taem")
    );
    assert!(
        note("slow").ends_with("it takes too much work"),
        "{}",
        note("slow")
    );
}

#[test]
fn a_shared_incident_that_nobody_accepts_goes_to_those_that_accept_a_member() {
    for has_platform in [false, true] {
        let mut simulation = with_apps(9);
        simulation
            .add("first", &of_team(0))
            .add("second", &of_team(1))
            .add("other", &of_team(7));
        if has_platform {
            simulation.add(
                "platform",
                &format!("when: 'incident.cause != \"target\"', {HOOK}"),
            );
        }
        simulation.world.hosts.insert(1, Fault::Refused);
        simulation.pass(90).world.hosts.clear();
        simulation.pass(60);
        let both = ["opened address x9", "recovered address x9"];
        let (of_teams, of_platform): (&[&str], &[&str]) = if has_platform {
            (&[], &both)
        } else {
            (&both, &[])
        };
        assert_eq!(simulation.messages("first"), of_teams);
        assert_eq!(simulation.messages("second"), of_teams);
        assert_eq!(simulation.messages("platform"), of_platform);
        assert_eq!(simulation.messages("other"), NONE);
    }
}

/// An app's own incident has been announced when its certificate turns out to be shared.
fn with_a_merge(platform: Option<Retry>) -> Simulation {
    let mut simulation = with_apps(3);
    simulation.add("team", &of_team(0));
    simulation.add(
        "platform",
        &format!("when: 'incident.cause != \"target\"', {HOOK}"),
    );
    simulation
        .faults
        .extend(platform.map(|fault| ("platform", fault)));
    fail(&mut simulation, "app0", Fault::Expired(1));
    fail(simulation.pass(60), "app1", Fault::Expired(1));
    simulation.pass(120);
    simulation
}

#[test]
fn merged_is_sent_only_after_its_successor_has_been_delivered() {
    let simulation = with_a_merge(None);
    assert_eq!(simulation.messages("team"), ["opened app0", "merged app0"]);
    let (merged, successor) = (
        simulation.delivered("team").last().unwrap(),
        simulation.delivered("platform").next().unwrap(),
    );
    assert!(merged.at > successor.at);
    let id = successor.message.notices[0].incident.id;
    assert_eq!(merged.message.notices[0].incident.merged_into, Some(id));

    let mut simulation = with_a_merge(Some(Retry::Backoff));
    assert_eq!(simulation.messages("team"), ["opened app0"]);
    simulation.world.apps.clear();
    assert_eq!(
        simulation.pass(60).messages("team"),
        ["opened app0", "recovered app0"]
    );
}

#[test]
fn a_target_that_leaves_the_successor_before_that_is_told_keeps_its_first_announcement() {
    let mut simulation = with_a_merge(Some(Retry::Backoff));
    fail(&mut simulation, "app2", Fault::Expired(1));
    fail(simulation.pass(30), "app0", Fault::NotFound);
    simulation.pass(60).faults.clear();
    assert_eq!(simulation.pass(120).messages("team"), ["opened app0"]);
}

#[test]
fn a_tenant_sees_only_its_own_incidents_and_keeps_none_from_the_trusted() {
    let mut simulation = with_unrelated_failures(1);
    simulation.world.add("tenant-a", 10, apps("a", 6, 2, 1));
    simulation.world.add("tenant-b", 10, apps("b", 1, 3, 1));
    simulation
        .add("tenant-a", CHAT)
        .add("tenant-b", CHAT)
        .add("tenant-c", CHAT);
    simulation.add(
        "platform",
        &format!("when: 'incident.subject == \"a3\"', {CHAT}"),
    );
    simulation
        .pass(20)
        .world
        .hosts
        .extend([(2, Fault::Refused), (3, Fault::Refused)]);
    simulation.pass(120);
    assert_eq!(simulation.messages("tenant-a"), ["opened address x6"]);
    assert_eq!(simulation.messages("tenant-b"), ["opened b0"]);
    assert_eq!(simulation.messages("tenant-c"), NONE);
    assert_eq!(simulation.messages("platform"), ["opened address x6"]);
}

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
