//! The dispatcher as data in and data out, on the simulated world of incidents and its clock.

mod announcing;
mod delivery;
mod properties;
mod restarts;
mod simulation;

use crate::incidents::tests::world::{Fault, World, apps};
use simulation::{HOOK, Simulation};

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
