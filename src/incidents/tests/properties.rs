//! What holds on any timeline. A failure names its seed.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::world::{App, Fault, World, apps};
use crate::incidents::ledger::Event;
use crate::incidents::{Cause, IncidentId, Outcome, Severity};
use crate::results::{Coverage, TargetState, Thresholds};
use crate::spec::Key;

const FAULTS: [Fault; 7] = [
    Fault::Refused,
    Fault::Unavailable,
    Fault::NotFound,
    Fault::Unresolved,
    Fault::Slow,
    Fault::Expired(1),
    Fault::Expiring(1),
];

/// `SEEDS=5000` tries more.
pub(crate) fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(50, |count| count.parse().unwrap())
}

fn thresholds(rng: &mut Rng) -> Thresholds {
    Thresholds {
        failure: rng.u32(1..=3),
        success: rng.u32(1..=2),
    }
}

pub(crate) fn random_world(rng: &mut Rng) -> World {
    let mut world = World::new();
    for index in 0..rng.usize(1..=4) {
        let mut apps = apps(&format!("c{index}-"), rng.usize(1..28), 1, rng.usize(1..5));
        let hosts = rng.u8(1..=4);
        apps.iter_mut().for_each(|app| app.host = rng.u8(1..=hosts));
        let namespace = ["platform", "platform", "ops", "tenant"][rng.usize(..4)];
        world
            .add(namespace, [4, 10, 30, 200][rng.usize(..4)], apps)
            .thresholds = thresholds(rng);
        world.pass(rng.i64(0..5));
    }
    world
}

/// Tells whether the daemon has forgotten all that it knew.
pub(crate) fn disturb(world: &mut World, rng: &mut Rng) -> bool {
    let (canary, fault) = (
        rng.usize(..world.canaries.len()),
        FAULTS[rng.usize(..FAULTS.len())],
    );
    let own = &mut world.canaries[canary];
    let app = rng.choice(0..own.apps.len());
    match (rng.u8(..22), app) {
        (0..=2, _) => drop(world.hosts.insert(rng.u8(1..=4), fault)),
        (3, _) => world.hosts.extend((1..=4).map(|host| (host, fault))),
        (4..=6, _) => world.hosts.clear(),
        (7..=10, Some(app)) => drop(world.apps.insert(own.apps[app].name.clone(), fault)),
        (11, _) => world.apps.retain(|_, _| rng.bool()),
        (12, Some(app)) => drop(own.apps.remove(app)),
        (13, Some(app)) => own.apps[app].host = rng.u8(1..=4),
        (14, _) => own.apps.push(App {
            name: format!("new{}", world.now),
            host: rng.u8(1..=4),
            team: format!("team{}", rng.u8(..3)),
        }),
        (15, _) => own.skipped = Some([Coverage::Partial, Coverage::Paused][rng.usize(..2)]),
        (16, _) => world.change(canary, |it| (it.suspended, it.was_suspended) = (true, true)),
        (17..=19, _) => {
            own.skipped = None;
            world.change(canary, |state| state.suspended = false);
        }
        (20, _) => world.restart(true),
        (21, _) => {
            world.restart(false);
            return true;
        }
        _ => {}
    }
    false
}

type Name = (Key, String);

/// Each target's last known state, and whether that is from the latest run.
fn states(world: &World) -> BTreeMap<Name, (TargetState, bool)> {
    let mut states = BTreeMap::new();
    for state in world.store.snapshot().iter().filter(|it| !it.was_suspended) {
        for step in state.last_run().into_iter().flat_map(|run| &run.steps) {
            for (results, is_fresh) in [
                (&step.results, state.has_own_results()),
                (&step.unchecked, false),
            ] {
                let named = results.iter().filter(|it| !it.streak.is_paused);
                states.extend(named.map(|it| {
                    (
                        (state.key.clone(), it.target.to_string()),
                        (it.state, is_fresh),
                    )
                }));
            }
        }
    }
    states
}

fn assignments(world: &World) -> BTreeMap<Name, Vec<IncidentId>> {
    let mut assignments: BTreeMap<Name, Vec<_>> = BTreeMap::new();
    for holding in world.board().own_memberships().flatten() {
        let name = (
            holding.member.step.canary.clone(),
            holding.member.target.to_string(),
        );
        assignments
            .entry(name)
            .or_default()
            .push(holding.incident.id);
    }
    assignments
}

#[test]
fn a_down_target_is_in_exactly_one_open_incident_and_none_recovers_before_it() {
    let mut causes = BTreeSet::new();
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let mut world = random_world(rng);
        // The open incidents as the events alone tell of them.
        let mut told: BTreeMap<IncidentId, (String, Severity)> = BTreeMap::new();
        let mut held: BTreeMap<Name, Vec<IncidentId>> = BTreeMap::new();
        for _ in 0..700 {
            if rng.u8(..12) == 0 && disturb(&mut world, rng) {
                told.clear();
                world.events.clear();
            }
            if !world.tick() {
                continue;
            }
            let context = format!("seed {seed}, at {}", world.now);
            let (board, states, assignments) = (world.board(), states(&world), assignments(&world));
            for (name, (state, is_fresh)) in states.iter().filter(|(_, it)| it.0.is_troubled()) {
                // An old result opens no incident, but it ends none either.
                let expected = usize::from(*is_fresh || held.contains_key(name));
                let count = assignments.get(name).map_or(0, Vec::len);
                assert_eq!(count, expected, "{context}: {name:?} is {state:?}");
            }
            let is_troubled = |name| states.get(name).is_some_and(|it| it.0.is_troubled());
            assert!(assignments.keys().all(is_troubled), "{context}");

            for event in world.events.drain(..) {
                match event {
                    Event::Opened(it) => assert_eq!(
                        told.insert(it.id, (it.key(""), it.severity)),
                        None,
                        "{context}"
                    ),
                    Event::Escalated(it) => told.get_mut(&it.id).expect(&context).1 = it.severity,
                    Event::Ended(it) => {
                        assert!(told.remove(&it.id).is_some(), "{context}");
                        let has_recovered = it.end.as_ref().unwrap().outcome == Outcome::Recovered;
                        for (name, _) in held
                            .iter()
                            .filter(|(_, ids)| has_recovered && **ids == [it.id])
                        {
                            let is_down =
                                states.get(name).is_some_and(|it| it.0 == TargetState::Down);
                            // One that stays down after a shared cause has been moved to another incident.
                            let has_moved =
                                it.cause != Cause::Target && assignments.contains_key(name);
                            assert!(!is_down || has_moved, "{context}: {name:?}");
                        }
                    }
                }
            }
            let open = board
                .open
                .iter()
                .map(|it| (it.id, (it.key(""), it.severity)));
            assert_eq!(open.collect::<BTreeMap<_, _>>(), told, "{context}");
            for incident in &board.open {
                let members = assignments.values().filter(|ids| **ids == [incident.id]);
                assert_eq!(members.count(), incident.target_count(), "{context}");
                causes.insert(incident.cause);
            }
            held = assignments;
        }
    }
    assert_eq!(causes.len(), 5, "the timelines no longer reach every cause");
}

#[test]
fn one_cause_at_one_address_ends_as_one_incident() {
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let mut world = World::new();
        let mut count = 0;
        for index in 0..rng.usize(1..=4) {
            let at_it = apps(&format!("c{index}-"), rng.usize(5..30), 1, rng.usize(1..8));
            count += at_it.len();
            let all = [at_it, apps(&format!("other{index}-"), rng.usize(..4), 2, 1)].concat();
            world
                .add("platform", [4, 10, 60, 200][rng.usize(..4)], all)
                .thresholds = thresholds(rng);
            world.pass(rng.i64(0..20));
        }
        world.pass(rng.i64(0..400));
        for _ in 0..3 {
            world.hosts.insert(1, FAULTS[rng.usize(..2)]);
            world.pass(rng.i64(1..200));
            if rng.u8(..4) == 0 {
                world.restart(rng.bool());
            }
        }
        assert_eq!(
            world.pass(900).open(),
            [format!("address x{count}")],
            "seed {seed}"
        );

        world.events.clear();
        world.hosts.clear();
        assert_eq!(
            world.pass(700).ended(),
            [format!("address x{count} recovered")],
            "seed {seed}"
        );
        assert!(matches!(world.events[..], [Event::Ended(_)]), "seed {seed}");
    }
}
