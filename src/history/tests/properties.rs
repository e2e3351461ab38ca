//! Random timelines, against a count that notes each target's state in each second.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::world::{Answer, START, World};
use crate::history::{Period, State, Tally};
use crate::results::{Reason, Thresholds};

const SECONDS: i64 = 400;
const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// Each with the state that it stands for.
const ANSWERS: [(Answer, State); 7] = [
    (Answer::Pass, State::Up),
    (Answer::Pass, State::Up),
    (Answer::Warn, State::Degraded),
    (Answer::Fail(Reason::Status), State::Down),
    (Answer::Fail(Reason::Connect), State::Down),
    (Answer::Fail(Reason::Template), State::Unknown),
    (Answer::Loop, State::Down),
];

/// `SEEDS=5000` tries more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(60, |count| count.parse().unwrap())
}

type States = BTreeMap<String, State>;

/// A target's state is that of its last result, for as long as a daemon runs and has written that.
#[derive(Default)]
struct NaiveCount {
    seconds: Vec<States>,
    present: States,
    /// The second of the last write, and the targets that there were.
    written: (usize, States),
}

impl NaiveCount {
    fn set_all(&mut self, state: State) {
        self.present.values_mut().for_each(|it| *it = state);
    }

    fn lose_unwritten(&mut self) {
        self.seconds[self.written.0..].fill(States::new());
        self.present = self.written.1.clone();
        self.set_all(State::Unknown);
    }

    fn tally(&self, name: &str, seconds: std::ops::Range<i64>) -> Tally {
        let mut tally = Tally::default();
        for second in seconds {
            let state = usize::try_from(second)
                .ok()
                .and_then(|it| self.seconds.get(it)?.get(name));
            tally.add(state.copied().unwrap_or(State::Unknown), 1000);
        }
        tally
    }
}

fn simulate(rng: &mut Rng, thresholds: Thresholds, has_clock_steps: bool) -> (World, NaiveCount) {
    let (mut world, mut count) = (World::new(), NaiveCount::default());
    world.thresholds = thresholds;
    for _ in 0..SECONDS {
        let name = NAMES[rng.usize(..NAMES.len())];
        match (rng.u32(..100), world.daemon.is_some()) {
            (..20, _) => drop(
                world
                    .targets
                    .insert(name.into(), ANSWERS[rng.usize(..ANSWERS.len())].0),
            ),
            (20..23, _) => drop(world.targets.remove(name)),
            (23..40, false) => drop(world.start()),
            (_, false) => {}
            (23..60, true) => {
                let state = |answer| ANSWERS.iter().find(|it| it.0 == answer).unwrap().1;
                count.present = world
                    .run()
                    .targets
                    .iter()
                    .map(|(name, answer)| (name.clone(), state(*answer)))
                    .collect();
            }
            (60..63, true) => {
                world.kill();
                count.lose_unwritten();
            }
            (63..65, true) => {
                world.suspend();
                count.set_all(State::Paused);
            }
            (65, true) => {
                let key = world.key.clone();
                world.daemon().store.remove(&key);
                count.present.clear();
            }
            (66, true) if has_clock_steps => world.second += rng.i64(-60..60),
            _ => {}
        }
        world.tick();
        if world.daemon.is_some() && rng.bool() {
            world.write();
            count.written = (count.seconds.len(), count.present.clone());
        }
        count.seconds.push(count.present.clone());
        world.second += 1;
    }
    count.lose_unwritten();
    (world, count)
}

fn some_seconds(rng: &mut Rng) -> (std::ops::Range<i64>, Period) {
    let first = rng.i64(-50..SECONDS);
    let end = rng.i64(first + 1..SECONDS + 50);
    (
        first..end,
        Period {
            from: START + first * 1000,
            until: START + end * 1000,
        },
    )
}

#[test]
fn each_states_seconds_are_those_of_a_naive_count() {
    let mut all = Tally::default();
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let (world, count) = simulate(rng, Thresholds::AT_ONCE, false);
        for (seconds, period) in [(); 6].map(|()| some_seconds(rng)) {
            let timelines = world.timelines(period);
            for name in NAMES {
                let mut of_no_row = Tally::default();
                of_no_row.add(State::Unknown, period.length());
                let tally = timelines.get(name).map_or(of_no_row, |it| it.tally(period));
                assert_eq!(
                    tally,
                    count.tally(name, seconds.clone()),
                    "seed {seed}: {name} in {seconds:?}"
                );
                all += tally;
            }
        }
    }
    assert!(State::ALL.iter().all(|state| all.of(*state) > 0), "{all:?}");
}

#[test]
fn the_seconds_add_up_to_the_period_with_any_thresholds_and_any_clock() {
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed);
        let thresholds = Thresholds {
            failure: rng.u32(1..=3),
            success: rng.u32(1..=3),
        };
        let (world, _) = simulate(rng, thresholds, true);
        let (_, period) = some_seconds(rng);
        for timeline in world.timelines(period).values() {
            let tally = timeline.tally(period);
            assert_eq!(
                State::ALL.map(|it| tally.of(it)).iter().sum::<i64>(),
                period.length(),
                "seed {seed}"
            );
            assert!(
                timeline.spans.iter().all(|it| it.period.length() >= 0),
                "seed {seed}"
            );
        }
    }
}
