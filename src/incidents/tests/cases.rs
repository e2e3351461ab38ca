//! One timeline for each rule.

use super::world::{Fault, World, apps};
use crate::incidents::ledger::Event;
use crate::incidents::{Impact, Severity};
use crate::results::{Coverage, Reason, Thresholds};

const NONE: [&str; 0] = [];

/// 100 apps of 10 teams at host 1, checked each minute, in the middle of a run.
fn platform() -> World {
    let mut world = World::new();
    world.add("platform", 60, apps("a", 100, 1, 10));
    world.pass(130);
    world
}

impl World {
    fn break_app(&mut self, name: &str, fault: Fault) -> &mut World {
        self.apps.insert(name.into(), fault);
        self
    }

    fn break_host(&mut self, host: u8, fault: Fault) -> &mut World {
        self.hosts.insert(host, fault);
        self
    }

    fn repair_hosts(&mut self) -> &mut World {
        self.hosts.clear();
        self
    }

    fn label(&self, name: &str) -> Option<String> {
        let board = self.board();
        let labels = board.open[0].labels();
        labels.iter().find(|it| it.0 == name).map(|it| it.1.into())
    }
}

#[test]
fn a_targets_incident_outlasts_a_change_of_reason_and_starts_at_its_first_failure() {
    let mut world = World::new();
    world.add("shop", 10, apps("a", 1, 1, 1)).thresholds.failure = 3;
    let broken_at = world.pass(20).now;
    assert_eq!(
        world.break_app("a0", Fault::Unavailable).pass(20).open(),
        NONE
    );
    let opened = world.pass(10).board().open[0].clone();
    assert_eq!(opened.started_at.as_second(), broken_at);

    let later = world.break_app("a0", Fault::Refused).pass(10).board().open[0].clone();
    assert_eq!((later.id, later.key("")), (opened.id, opened.key("")));
    assert_eq!(
        (later.opening_reason, later.reason),
        (Reason::Status, Reason::Connect)
    );
    assert_eq!(&*later.steady_message, "Refused");
    world.apps.clear();
    assert_eq!(world.pass(10).ended(), ["a0 recovered"]);
}

#[test]
fn severity_rises_and_never_falls() {
    let mut world = World::new();
    world.add("shop", 10, apps("a", 1, 1, 1));
    let mut after = |fault| {
        let incident = world.break_app("a0", fault).pass(10).board().open[0].clone();
        (incident.severity, incident.impact)
    };
    assert_eq!(after(Fault::Slow), (Severity::Warning, Impact::Degraded));
    assert_eq!(after(Fault::Refused), (Severity::Critical, Impact::Down));
    assert_eq!(after(Fault::Slow), (Severity::Critical, Impact::Degraded));
    assert!(matches!(
        world.events[..],
        [Event::Opened(_), Event::Escalated(_)]
    ));
}

#[test]
fn min_passing_and_a_label_each_make_a_warning() {
    for (tolerates_down, label, expected) in [
        (true, "page", Severity::Warning),
        (false, "warning", Severity::Warning),
        (false, "info", Severity::Critical),
    ] {
        let mut world = World::new();
        let canary = world.add("shop", 10, apps("a", 1, 1, 1));
        (canary.tolerates_down, canary.labels) = (tolerates_down, vec![("severity", label)]);
        world.break_app("a0", Fault::Refused).pass(10);
        assert_eq!(world.board().open[0].severity, expected, "{label}");
        assert_eq!(world.label("severity").as_deref(), Some(label));
    }
}

#[test]
fn each_way_to_end_has_its_outcome() {
    type Change = fn(&mut World);
    let changes: [(Change, &[&str]); 6] = [
        (|world| world.canaries[0].apps.clear(), &["a0 gone"]),
        (|world| world.delete(0), &["a0 gone"]),
        (
            |world| world.canaries[0].skipped = Some(Coverage::Paused),
            &["a0 paused"],
        ),
        (
            |world| world.change(0, |it| (it.suspended, it.was_suspended) = (true, true)),
            &["a0 paused"],
        ),
        (
            |world| world.canaries[0].skipped = Some(Coverage::Partial),
            &[],
        ),
        (
            |world| {
                world.change(0, |state| {
                    state.stall();
                    state.error = Some("it does not load".into());
                });
                world.pass(1).restart(true);
            },
            &[],
        ),
    ];
    for (change, ended) in changes {
        let mut world = World::new();
        world.add("shop", 10, apps("a", 1, 1, 1));
        change(world.break_app("a0", Fault::Refused).pass(10));
        assert_eq!(world.pass(30).ended(), ended);
        assert_eq!(world.open().len(), 1 - ended.len());
    }
}

#[test]
fn a_dead_address_is_one_incident_with_no_team() {
    let mut world = platform();
    let stopped_at = world.now;
    world.break_host(1, Fault::Refused).pass(30);
    assert!(world.board().open.iter().all(|it| it.is_provisional));
    assert_eq!(world.pass(60).open(), ["address x100"]);
    assert_eq!(&*world.board().open[0].subject, "192.0.2.1:443");
    assert_eq!(world.board().open[0].started_at.as_second(), stopped_at);
    assert_eq!(
        (world.label("team"), world.label("canary")),
        (None, Some("c0".into()))
    );
    assert_eq!(
        world.repair_hosts().pass(120).ended(),
        ["address x100 recovered"]
    );
    assert_eq!(world.open(), NONE);
}

#[test]
fn a_share_takes_five_targets_and_over_half() {
    for (count, broken, is_shared) in [(4, 4, false), (5, 5, true), (10, 5, false), (9, 5, true)] {
        let mut world = World::new();
        world.add("shop", 2, apps("a", count, 1, 1));
        world.pass(10);
        for index in 0..broken {
            world.break_app(&format!("a{index}"), Fault::Unavailable);
        }
        let expected = if is_shared { 1 } else { broken };
        assert_eq!(world.pass(10).open().len(), expected, "{broken} of {count}");
        assert!(world.board().open.iter().all(|it| !it.is_provisional));
    }
}

#[test]
fn a_target_that_was_down_already_or_fails_otherwise_keeps_its_own_incident() {
    let mut world = platform();
    world
        .break_app("a3", Fault::Unavailable)
        .break_app("a99", Fault::NotFound)
        .pass(180);
    let own: Vec<_> = world.board().open.iter().map(|it| it.id).collect();
    assert_eq!(
        world.break_host(1, Fault::Refused).pass(120).open(),
        ["a3", "a99", "address x98"]
    );
    assert!(
        own.iter()
            .all(|id| world.board().find(*id).unwrap().end.is_none())
    );
}

#[test]
fn an_app_that_breaks_during_an_outage_gets_its_own_incident_after_it() {
    let mut world = platform();
    world
        .break_host(1, Fault::Refused)
        .pass(170)
        .break_app("a7", Fault::Unavailable);
    // The first run after the repair shows that the cause is over, and the second that the app is not.
    assert_eq!(world.repair_hosts().pass(60).open(), ["address x1"]);
    assert_eq!(world.pass(60).open(), ["a7"]);
    assert_eq!(world.label("team").as_deref(), Some("a-team7"));
    let outage = world
        .board()
        .ended
        .iter()
        .find(|it| it.target_count() > 1)
        .cloned()
        .unwrap();
    assert_eq!(
        (outage.reason, &*outage.message),
        (Reason::Connect, "Refused")
    );
    assert_eq!(world.ended(), ["address x100 recovered"]);
}

#[test]
fn a_slow_majority_does_not_hide_a_fast_app_after_the_cause_is_over() {
    let mut world = World::new();
    world.add("platform", 3_600, apps("slow", 50, 1, 10));
    world.add("platform", 30, apps("fast", 4, 1, 4));
    world.pass(3_500).break_host(1, Fault::Refused).pass(300);
    assert_eq!(world.open(), ["address x54"]);
    world
        .break_app("fast0", Fault::Unavailable)
        .repair_hosts()
        .pass(200);
    assert_eq!(world.open(), ["address x50", "fast0"]);
}

#[test]
fn a_cause_that_comes_back_before_its_targets_are_up_is_the_same_incident() {
    let mut world = platform();
    world.canaries[0].thresholds.success = 3;
    world
        .break_host(1, Fault::Refused)
        .pass(170)
        .repair_hosts()
        .pass(75);
    assert_eq!(
        world.break_host(1, Fault::Refused).pass(180).open(),
        ["address x100"]
    );
    assert_eq!(world.ended(), NONE);
}

#[test]
fn a_share_is_judged_after_two_minutes_and_a_joiner_of_another_team_starts_a_new_incident() {
    let mut world = World::new();
    world.add("platform", 10, apps("fast", 6, 1, 1));
    world.add("platform", 600, apps("slow", 6, 1, 1));
    assert_eq!(
        world
            .pass(200)
            .break_host(1, Fault::Refused)
            .pass(110)
            .open()
            .len(),
        6
    );
    assert_eq!(world.pass(20).open(), ["address x6"]);
    assert_eq!(world.label("team").as_deref(), Some("fast-team0"));
    let first = world.board().open[0].clone();

    assert_eq!(world.pass(400).open(), ["address x12"]);
    assert_eq!(world.ended(), ["address x6 merged"]);
    let (board, second) = (world.board(), world.board().open[0].clone());
    assert_eq!(
        board
            .find(first.id)
            .unwrap()
            .end
            .as_ref()
            .unwrap()
            .merged_into,
        Some(second.id)
    );
    assert_eq!(
        (world.label("team"), second.started_at),
        (None, first.started_at)
    );
}

#[test]
fn targets_with_higher_thresholds_join_the_same_incident() {
    let mut world = platform();
    world.add("platform", 60, apps("b", 10, 1, 1)).thresholds = Thresholds {
        failure: 5,
        success: 1,
    };
    assert_eq!(
        world
            .pass(70)
            .break_host(1, Fault::Refused)
            .pass(400)
            .open(),
        ["address x110"]
    );
    assert_eq!(world.ended(), NONE);
}

#[test]
fn a_namespace_cannot_bury_anothers_fault_under_its_own() {
    let mut world = World::new();
    let all = [apps("many", 50, 1, 1), apps("others", 5, 1, 5)].concat();
    world.add("platform", 2, all);
    world.pass(10).break_app("others0", Fault::Unavailable);
    for index in 0..50 {
        world.break_app(&format!("many{index}"), Fault::Unavailable);
    }
    assert_eq!(world.pass(10).open().len(), 51);
}

#[test]
fn an_untrusted_namespace_shares_causes_only_with_itself() {
    let mut world = World::new();
    for (namespace, prefix) in [
        ("platform", "a"),
        ("ops", "b"),
        ("tenant1", "c"),
        ("tenant1", "d"),
    ] {
        world.add(namespace, 2, apps(prefix, 3, 1, 1));
    }
    world.add("tenant2", 2, apps("e", 1, 1, 1));
    world.pass(10).break_host(1, Fault::Refused).pass(10);
    assert_eq!(world.open(), ["address x6", "address x6", "e0"]);
}

#[test]
fn one_certificate_is_one_incident_across_addresses() {
    let mut world = World::new();
    world.add(
        "shop",
        10,
        [apps("a", 2, 1, 2), apps("b", 2, 2, 2), apps("c", 1, 3, 1)].concat(),
    );
    world
        .break_host(1, Fault::Expiring(1))
        .break_host(2, Fault::Expiring(1));
    assert_eq!(
        world.break_host(3, Fault::Expired(2)).pass(10).open(),
        ["c0", "certificate x4"]
    );
    let shared = |world: &World| {
        world
            .board()
            .open
            .iter()
            .find(|it| it.target_count() > 1)
            .unwrap()
            .clone()
    };
    let warning = shared(&world);
    assert_eq!(warning.severity, Severity::Warning);
    assert_eq!(*warning.subject, format!("CN=1 sha256:{}", "01".repeat(32)));

    let critical = shared(world.break_host(1, Fault::Expired(1)).pass(10));
    assert_eq!(
        (critical.id, critical.severity),
        (warning.id, Severity::Critical)
    );
    // A target that fails for something else does not hide behind the certificate.
    assert_eq!(
        world.break_host(2, Fault::NotFound).pass(10).open(),
        ["b0", "b1", "c0", "certificate x2"]
    );
}

#[test]
fn an_outage_behind_an_expiring_certificate_is_still_one_incident() {
    let mut world = platform();
    world.canaries[0].thresholds.failure = 2;
    assert_eq!(
        world.break_host(1, Fault::Expiring(1)).pass(180).open(),
        ["certificate x100"]
    );
    assert_eq!(
        world.break_host(1, Fault::Refused).pass(240).open(),
        ["address x100"]
    );
    assert_eq!(
        world.break_host(1, Fault::Expiring(1)).pass(180).open(),
        ["certificate x100"]
    );
}

#[test]
fn being_cut_off_is_one_incident_unless_some_host_answers() {
    for (fault, answers, expected) in [
        (Fault::Unresolved, false, &["network x30"][..]),
        (Fault::Refused, false, &["network x30"]),
        (Fault::Refused, true, &["address x10"; 3]),
    ] {
        let mut world = World::new();
        for (prefix, host) in [("a", 1), ("b", 2), ("c", 3)] {
            world.add("platform", 20 + i64::from(host), apps(prefix, 10, host, 5));
        }
        world.add("platform", 20, apps("d", usize::from(answers), 4, 1));
        world
            .pass(45)
            .hosts
            .extend([1, 2, 3].map(|host| (host, fault)));
        assert_eq!(world.pass(90).open(), expected);
        assert_eq!(world.ended(), NONE);

        // The network is back, and one of the addresses is not.
        world.repair_hosts().break_host(2, Fault::Refused).pass(90);
        assert_eq!(world.open(), ["address x10"]);
    }
}

#[test]
fn most_of_a_step_failing_for_one_reason_is_one_incident() {
    let mut world = World::new();
    let each_alone = (0..30).flat_map(|host| apps(&format!("h{host}-"), 1, host, 1));
    world.add("platform", 10, each_alone.collect());
    world
        .pass(20)
        .hosts
        .extend((0..25).map(|host| (host, Fault::NotFound)));
    assert_eq!(
        world.break_host(29, Fault::Refused).pass(20).open(),
        ["h29-0", "step x25"]
    );
}

#[test]
fn a_new_leader_goes_on_with_the_same_incidents_and_thresholds() {
    let mut world = platform();
    world
        .add("shop", 10, apps("flaky", 30, 2, 1))
        .thresholds
        .failure = 3;
    world
        .break_app("a3", Fault::Unavailable)
        .pass(120)
        .break_host(1, Fault::Refused)
        .pass(120);
    let identities = |world: &World| -> Vec<_> {
        let board = world.board();
        board
            .open
            .iter()
            .map(|it| (it.id, it.key(""), it.started_at, it.opening_reason))
            .collect()
    };
    let before = identities(&world);
    assert_eq!(world.open(), ["a3", "address x99"]);

    world
        .break_host(1, Fault::Unavailable)
        .break_app("flaky29", Fault::Refused)
        .restart(true);
    world.events.clear();
    assert_eq!(identities(world.pass(1)), before);
    world.pass(19).apps.remove("flaky29");
    assert_eq!(identities(world.pass(120)), before);
    assert!(world.events.is_empty());
}
