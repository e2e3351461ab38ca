//! One Canary and a daemon that records it in SQLite, on a clock that the test moves.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::history::recorder::Recorder;
use crate::history::takeover::WritePermit;
use crate::history::{Database, Millis, Period, Retention, Scope, Source, Timeline, to_timestamp};
use crate::incidents::{Incidents, Membership};
use crate::results::{
    CheckResult, Past, Reason, Run, Status, StepResult, Store, Symptom, TargetState, Thresholds,
};
use crate::spec::Key;

/// A midnight in UTC. The tests count seconds from it.
pub(super) const START: Millis = 1_800_057_600_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Answer {
    Pass,
    Warn,
    Fail(Reason),
    Loop,
}

pub(super) struct World {
    pub(super) second: i64,
    pub(super) database: Database,
    pub(super) key: Key,
    pub(super) targets: BTreeMap<String, Answer>,
    pub(super) thresholds: Thresholds,
    pub(super) is_silenced: bool,
    /// How long each run has taken when it is recorded.
    pub(super) run_seconds: u64,
    pub(super) memberships: Vec<Membership>,
    pub(super) daemon: Option<Daemon>,
}

pub(super) struct Daemon {
    pub(super) store: Store,
    pub(super) recorder: Recorder,
    pub(super) permit: WritePermit,
}

impl World {
    /// With one target, `a`, which passes.
    pub(super) fn new() -> World {
        let mut world = World {
            second: 0,
            database: super::database(),
            key: Key::new("shop", "web"),
            targets: BTreeMap::from([("a".into(), Answer::Pass)]),
            thresholds: Thresholds::AT_ONCE,
            is_silenced: false,
            run_seconds: 0,
            memberships: Vec::new(),
            daemon: None,
        };
        world.start();
        world
    }

    pub(super) fn now(&self) -> Millis {
        START + self.second * 1000
    }

    pub(super) fn start(&mut self) -> &mut World {
        let (source, store) = (Source::default(), Store::default());
        let (permit, open_state) = self
            .database
            .write(|it| WritePermit::take_over(&source, self.now(), it))
            .unwrap();
        open_state.restore(
            [&self.key].into_iter(),
            &store,
            &Incidents::new(Default::default()),
        );
        store.open(&self.key);
        let recorder = Recorder::new(source, open_state, self.now());
        self.daemon = Some(Daemon {
            store,
            recorder,
            permit,
        });
        self
    }

    /// Loses what was not written.
    pub(super) fn kill(&mut self) -> &mut World {
        self.daemon = None;
        self
    }

    pub(super) fn daemon(&mut self) -> &mut Daemon {
        self.daemon.as_mut().unwrap()
    }

    /// What the collector does at each tick.
    pub(super) fn tick(&mut self) {
        let now = self.now();
        if let Some(Daemon {
            store, recorder, ..
        }) = &mut self.daemon
        {
            recorder.tick(now);
            let state = store.get(&self.key).map(|slot| slot.state());
            recorder.observe(&self.key, state.as_ref(), &self.memberships);
        }
    }

    pub(super) fn write(&mut self) {
        if let Some(Daemon {
            recorder, permit, ..
        }) = &mut self.daemon
        {
            let mut batch = std::mem::take(&mut recorder.batch);
            self.database.write(|it| batch.write(permit, it)).unwrap();
        }
    }

    pub(super) fn pass(&mut self, seconds: i64) -> &mut World {
        for _ in 0..seconds {
            self.tick();
            self.second += 1;
        }
        self.tick();
        self.write();
        self
    }

    /// For each answer, `a` gives it in a run, and ten seconds pass.
    pub(super) fn answer(&mut self, answers: &[Answer]) -> &mut World {
        for answer in answers {
            self.targets.insert("a".into(), *answer);
            self.run().pass(10);
        }
        self
    }

    pub(super) fn run(&mut self) -> &mut World {
        let (now, key) = (to_timestamp(self.now()), self.key.clone());
        let slot = self.daemon().store.open(&key);
        let state = slot.state();
        let previous = state.last_run().and_then(|run| run.steps.first());
        let check = |(name, answer): (&String, &Answer)| {
            let mut result = CheckResult::new(name.as_str().into(), now);
            (result.duration, result.is_silenced) = (Duration::from_millis(20), self.is_silenced);
            match *answer {
                Answer::Pass => {}
                Answer::Warn => result.warning = Some(Reason::Slow),
                Answer::Fail(reason) => result.reason = Some(reason),
                Answer::Loop => {
                    (result.reason, result.contact.symptom) =
                        (Some(Reason::Limit), Symptom::Looping)
                }
            }
            result.message = format!("at {}", self.second).into();
            match previous.map(|step| step.past_of(name)) {
                None => result.follow(Past::Assumed(TargetState::Unknown), Thresholds::AT_ONCE),
                Some(Past::Result(it)) if state.was_suspended => {
                    result.follow(Past::Paused(it), self.thresholds)
                }
                Some(past) => result.follow(past, self.thresholds),
            }
            result
        };
        let step = StepResult {
            results: self.targets.iter().map(check).collect(),
            ..StepResult::new("get".into(), "http", Status::Passed)
        };
        let duration = Duration::from_secs(self.run_seconds);
        let run = Run {
            started_at: now - duration,
            duration,
            steps: vec![step],
            memory: None,
        };
        slot.record(run, self.thresholds);
        self
    }

    pub(super) fn suspend(&mut self) -> &mut World {
        let key = self.key.clone();
        let slot = self.daemon().store.open(&key);
        slot.update(|state| (state.suspended, state.was_suspended) = (true, true));
        self
    }

    pub(super) fn tidy(&mut self, age: Millis, bytes: i64) -> i64 {
        let (now, permit) = (self.now(), &self.daemon.as_ref().unwrap().permit);
        self.database
            .write(|it| {
                Retention {
                    age,
                    bytes,
                    queued_rows: 0,
                }
                .apply(permit, now, it)
            })
            .unwrap()
    }

    pub(super) fn so_far(&self) -> Period {
        Period {
            from: START,
            until: self.now(),
        }
    }

    pub(super) fn timelines(&self, period: Period) -> BTreeMap<Arc<str>, Timeline> {
        let mut found = BTreeMap::new();
        let keep = |it: Timeline| drop(found.insert(it.target.name.as_str().into(), it));
        self.database
            .timelines(None, Scope::All, period, keep)
            .unwrap();
        found
    }

    /// The states of `a` so far, with their seconds: `up 10, down 20`.
    pub(super) fn story(&self) -> String {
        let mut parts = Vec::new();
        self.timelines(self.so_far())["a"].for_each_part(self.so_far(), |part, state| match parts
            .last_mut()
        {
            Some((last, length)) if *last == state => *length += part.length(),
            _ => parts.push((state, part.length())),
        });
        let words = parts
            .iter()
            .map(|(state, length)| format!("{} {}", state.name(), *length as f64 / 1e3));
        Vec::from_iter(words).join(", ")
    }

    pub(super) fn count(&self, table: &str) -> i64 {
        let sql = format!("SELECT COUNT(*) FROM {table}");
        self.database
            .read(|it| it.number(&sql, &[]))
            .unwrap()
            .unwrap()
    }
}
