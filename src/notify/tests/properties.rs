//! What holds on any timeline of faults, kills and receivers that come and go. A failure names its seed.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;

use super::simulation::{CHAT, HOOK, Simulation, Step};
use crate::destination::{Event, Retry};
use crate::incidents::tests::properties::{disturb, random_world, seeds};

const NAMES: [&str; 3] = ["chat", "hook", "tenant"];

/// The keys that the receiver takes for open, having read every message in order.
fn believed_open(simulation: &Simulation, notifier: &str) -> BTreeSet<Arc<str>> {
    let (mut open, mut ever) = (BTreeSet::new(), BTreeSet::new());
    for notice in simulation.notices(notifier) {
        let key = notice.incident.key.clone();
        assert!(
            notice.event == Event::Opened || ever.contains(&key),
            "it was never announced: {notice:?}"
        );
        ever.insert(key.clone());
        match notice.event {
            Event::Resolved => open.remove(&key),
            _ => open.insert(key),
        };
    }
    open
}

fn really_open(simulation: &Simulation, notifier: &str) -> BTreeSet<Arc<str>> {
    let board = simulation.world.board();
    let visible =
        (board.open.iter()).filter(|it| notifier != "tenant" || it.namespace() == Some("tenant"));
    visible.map(|it| it.key("").into()).collect()
}

/// Lets every Canary run and every receiver answer, until nothing is left to send.
fn settle(simulation: &mut Simulation) {
    simulation.faults.clear();
    for index in 0..simulation.world.canaries.len() {
        simulation.world.canaries[index].skipped = None;
        simulation
            .world
            .change(index, |state| state.suspended = false);
    }
    simulation.pass(1_300);
}

#[test]
fn once_things_are_quiet_each_receiver_knows_exactly_the_open_incidents() {
    let mut notices = 0;
    for seed in seeds().step_by(4) {
        let mut rng = Rng::with_seed(seed);
        let mut simulation = Simulation::new(random_world(&mut rng));
        simulation.add("chat", &format!("remindEvery: 5m, {CHAT}"));
        simulation
            .add("hook", &format!("wait: 0s, {HOOK}"))
            .add("tenant", HOOK);
        for _ in 0..25 {
            if disturb(&mut simulation.world, &mut rng) {
                simulation.reload();
            }
            let name = NAMES[rng.usize(..NAMES.len())];
            match rng.u8(..10) {
                0 => drop(simulation.faults.insert(name, Retry::Backoff)),
                1 => drop(simulation.faults.insert(name, Retry::Refused)),
                2 | 3 => simulation.faults.clear(),
                4 | 5 => {
                    simulation.kill_after =
                        rng.choice([Step::Decided, Step::Stored, Step::Sent, Step::Answered])
                }
                _ => {}
            }
            simulation.pass(rng.i64(1..60));
        }
        for _ in 0..2 {
            settle(&mut simulation);
            for name in NAMES {
                assert_eq!(
                    believed_open(&simulation, name),
                    really_open(&simulation, name),
                    "seed {seed}, {name}"
                );
            }
            simulation.world.hosts.clear();
            simulation.world.apps.clear();
        }
        assert!(
            simulation
                .rows
                .keys()
                .all(|(_, name)| name == "undelivered"),
            "seed {seed}"
        );
        notices += simulation.notices("hook").count();
    }
    assert!(notices > 50, "{notices}");
}
