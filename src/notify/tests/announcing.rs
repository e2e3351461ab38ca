//! What is told of an incident, and to whom.

use super::simulation::{CHAT, HOOK, Simulation};
use super::{NONE, fail, of_team, with_apps, with_unrelated_failures};
use crate::destination::Retry;
use crate::incidents::tests::world::{Fault, apps};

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
