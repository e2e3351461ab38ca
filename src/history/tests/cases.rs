//! One timeline for each rule.

use std::sync::Arc;
use std::time::Duration;

use super::world::Answer::{self, Fail, Loop, Pass, Warn};
use super::world::{START, World};
use crate::history::takeover::WritePermit;
use crate::history::{DAY, Error, HOUR, Resolution, Source, to_timestamp};
use crate::incidents::{
    Board, Cause, Incident, IncidentId, Member, Membership, Outcome, StepId, Targets,
};
use crate::results::{Reason, Thresholds};
use crate::spec::Key;

const DOWN: Answer = Fail(Reason::Status);

impl World {
    /// Each is its start and end in seconds, and its message.
    fn outages(&self) -> Vec<String> {
        let second = |time| (time - START) / 1000;
        let outages = self.timelines(self.so_far())["a"].outages().into_iter();
        Vec::from_iter(outages.map(|it| {
            format!(
                "{} to {:?} {}",
                second(it.started_at),
                it.ended_at.map(second),
                it.worst.message
            )
        }))
    }

    fn open_incident(&mut self, cause: Cause) -> Arc<Incident> {
        let step = Arc::new(StepId {
            canary: self.key.clone(),
            name: "get".into(),
            r#type: "http",
        });
        let targets = Targets::One {
            step: step.clone(),
            labels: Default::default(),
        };
        let id = IncidentId::from_stored(1);
        let incident = Arc::new(Incident::new(
            id,
            cause,
            "a".into(),
            to_timestamp(self.now()),
            Reason::Connect,
            targets,
        ));
        self.memberships = vec![Membership {
            member: Member {
                step,
                target: "a".into(),
            },
            incident: incident.clone(),
        }];
        incident
    }
}

#[test]
fn a_state_runs_from_the_first_result_that_led_to_it() {
    let mut world = World::new();
    world.thresholds = Thresholds {
        failure: 3,
        success: 2,
    };
    world.answer(&[
        Pass, DOWN, DOWN, Pass, DOWN, DOWN, DOWN, Pass, DOWN, Pass, Pass,
    ]);
    assert_eq!(world.story(), "up 40, down 50, up 20");
}

#[test]
fn an_outage_is_one_through_changes_of_reason_and_keeps_its_first_cause() {
    let mut world = World::new();
    world.answer(&[Pass, Warn, DOWN, DOWN, Fail(Reason::Connect), Pass, DOWN]);
    assert_eq!(world.story(), "up 10, degraded 10, down 30, up 10, down 10");
    assert_eq!(
        world.outages(),
        ["10 to Some(50) at 20", "60 to None at 60"]
    );
}

#[test]
fn a_failure_that_says_nothing_of_the_target_is_unknown_and_a_redirect_loop_is_down() {
    let mut world = World::new();
    world.answer(&[DOWN]);
    world.answer(
        &[
            Reason::Limit,
            Reason::Template,
            Reason::Forbidden,
            Reason::Unavailable,
        ]
        .map(Fail),
    );
    assert_eq!(
        world.answer(&[Loop]).story(),
        "down 10, unknown 40, down 10"
    );
}

#[test]
fn the_time_in_which_canaryd_itself_is_cut_off_is_unknown_from_its_start() {
    let mut world = World::new();
    world
        .answer(&[Pass, Fail(Reason::Connect)])
        .open_incident(Cause::Network);
    world.answer(&[Fail(Reason::Connect)]).memberships.clear();
    assert_eq!(world.answer(&[DOWN]).story(), "up 10, unknown 20, down 10");
}

#[test]
fn a_suspension_and_a_silence_are_paused() {
    let mut world = World::new();
    world.answer(&[DOWN]).suspend().pass(5);
    assert_eq!(world.outages(), ["0 to Some(10) at 0"]);
    world.answer(&[Pass]).is_silenced = true;
    world.answer(&[DOWN]).is_silenced = false;
    assert_eq!(
        world.answer(&[DOWN]).story(),
        "down 10, paused 5, up 10, paused 10, down 10"
    );
}

#[test]
fn a_restart_is_unknown_and_does_not_end_an_outage_or_add_a_span() {
    let mut world = World::new();
    world
        .answer(&[Pass, DOWN])
        .kill()
        .pass(100)
        .start()
        .pass(3)
        .answer(&[DOWN, Pass]);
    assert_eq!(world.story(), "up 10, down 10, unknown 103, down 10, up 10");
    assert_eq!(world.outages(), ["10 to Some(133) at 10"]);
    assert_eq!(world.count("spans"), 3);
}

#[test]
fn a_target_that_was_up_keeps_its_threshold_across_a_restart() {
    let mut world = World::new();
    world.thresholds = Thresholds {
        failure: 3,
        success: 2,
    };
    world
        .answer(&[Pass])
        .kill()
        .start()
        .answer(&[DOWN, DOWN, Pass]);
    assert_eq!(world.story(), "up 40");
}

#[test]
fn a_process_that_stood_still_knows_nothing_of_that_time() {
    let mut world = World::new();
    world.answer(&[Pass]).second += 3600;
    assert_eq!(
        world.pass(5).answer(&[Pass]).story(),
        "up 10, unknown 3605, up 10"
    );
}

#[test]
fn a_clock_that_steps_back_counts_no_time_twice_and_loses_no_outage() {
    let mut world = World::new();
    world.answer(&[Pass; 9]).answer(&[DOWN]).second -= 60;
    world.answer(&[DOWN, Pass]);
    assert_eq!(world.daemon().recorder.clock_lag(), 40_000);
    world.answer(&[Pass; 6]);
    assert_eq!(world.story(), "up 90, down 10, up 20");

    world.second -= 15;
    assert_eq!(
        world.answer(&[DOWN, Pass]).story(),
        "up 90, down 10, up 5, down 10, up 10"
    );
}

#[test]
fn a_writer_that_has_been_replaced_writes_nothing() {
    let mut world = World::new();
    world.answer(&[Pass]).targets.insert("a".into(), DOWN);
    world.run().tick();
    let mut old = world.daemon.take().unwrap();
    world.start();
    let written = world
        .database
        .write(|it| old.recorder.batch.write(&old.permit, it));
    assert_eq!((written, world.count("spans")), (Err(Error::Superseded), 1));
}

#[test]
fn an_incident_that_does_not_come_back_after_a_restart_ends_when_it_was_last_seen() {
    let mut world = World::new();
    let incident = world.open_incident(Cause::Target);
    let mut board = Board::default();
    board.open.push(incident.clone());
    world.daemon().recorder.record_open(&Arc::new(board));
    world.answer(&[DOWN]).kill().pass(100).start();
    let empty = Arc::default();
    let mut end_after = |seconds| {
        world.pass(seconds).daemon().recorder.record_open(&empty);
        world.write();
        let stored = world
            .database
            .incident(&Source::default(), incident.id)
            .unwrap()
            .unwrap();
        stored
            .end
            .as_ref()
            .map(|end| (end.outcome, end.at.as_millisecond() - START))
    };
    assert_eq!(
        [0, 5, 10].map(&mut end_after),
        [None, None, Some((Outcome::Gone, 10_000))]
    );
}

#[test]
fn latency_is_kept_by_the_hour_for_two_days_and_then_by_the_day() {
    let mut world = World::new();
    for hour in 0..96 {
        world.second = hour * 3600;
        world.answer(&[Pass, DOWN, Pass]).tidy(400 * DAY, i64::MAX);
    }
    let read = |resolution| {
        let target = (&world.key, "get", "a");
        world
            .database
            .latency(&Source::default(), target, world.so_far(), resolution)
            .unwrap()
    };
    let (hours, days) = (read(Resolution::Hour), read(Resolution::Day));
    assert_eq!(
        (hours.len(), hours[0].started_at, hours[0].checks),
        (49, START + 47 * HOUR, 2)
    );
    assert_eq!(
        Vec::from_iter(days.iter().map(|it| (it.checks, it.mean))),
        [(48, Duration::from_millis(20)); 4]
    );
}

#[test]
fn what_is_older_than_the_retention_goes_and_becomes_unknown() {
    let mut world = World::new();
    world.targets.insert("brief".into(), Pass);
    world.answer(&[DOWN]).targets.remove("brief");
    world
        .answer(&[Pass, Pass, Pass, DOWN])
        .tidy(25_000, i64::MAX);
    assert_eq!(world.story(), "unknown 25, up 15, down 10");
    assert_eq!((world.count("spans"), world.count("targets")), (2, 1));
}

#[test]
fn targets_that_come_and_go_stay_within_the_size_and_the_newest_are_kept() {
    const BOUND: i64 = 200 << 10;
    let mut world = World::new();
    for round in 0..40 {
        world.targets = (0..100)
            .map(|pod| (format!("pod-{round}-{pod}"), DOWN))
            .collect();
        assert!(world.answer(&[Pass]).tidy(DAY, BOUND) <= BOUND);
    }
    let kept = world.timelines(world.so_far());
    assert!(kept.contains_key("pod-38-0") && !kept.contains_key("pod-0-0"));
    assert!(world.story().starts_with("unknown") && world.story().contains("up"));
}

#[test]
fn another_source_is_kept_apart_and_dropped_only_long_after_its_last_write() {
    let mut world = World::new();
    world.answer(&[Pass]);
    let other = Source {
        lease: "canaryd/shard".into(),
        location: "eu".into(),
    };
    let (permit, open_state) = world
        .database
        .write(|it| WritePermit::take_over(&other, world.now(), it))
        .unwrap();
    assert!(open_state.canaries.is_empty());
    world.daemon().permit = permit;
    let rows = "
        INSERT INTO notifications VALUES ('', '', 'n', 'a', '{}'), ('canaryd/shard', 'eu', 'n', 'a', '{}');
        INSERT INTO heartbeats VALUES ('', 'default', 'a', '{}', 0), ('eu', 'default', 'a', '{}', 0)";
    world.database.write(|it| it.script(rows)).unwrap();
    let mut rows_after = |days: i64| {
        world.second = days * 86_400;
        world.tidy(DAY, i64::MAX);
        ["spans", "notifications", "heartbeats"].map(|table| world.count(table))
    };
    assert_eq!([2, 9].map(&mut rows_after), [[1, 2, 2], [0, 1, 1]]);
}

#[test]
fn ids_are_those_that_released_stores_hold() {
    let canary = Source::default().canary(&Key::new("default", "a"));
    let target = canary.target("get", "http://127.0.0.1:19711/nope");
    assert_eq!(
        (canary.0, target.0),
        (-2_572_943_600_886_976_684, -4_288_244_266_298_356_850)
    );
}

#[test]
fn a_run_that_does_not_come_is_unknown_and_one_that_is_only_slow_is_not() {
    let late_by = |is_slow: bool| {
        let mut world = World::new();
        let (key, due) = (world.key.clone(), to_timestamp(world.now() + 10_000));
        world
            .run()
            .daemon()
            .store
            .open(&key)
            .update(|state| state.next_run = Some(due));
        assert_eq!(world.pass(70).story(), "up 10, unknown 60");
        world.run_seconds = if is_slow { 65 } else { 0 };
        world.answer(&[DOWN]).story()
    };
    assert_eq!(late_by(false), "up 10, unknown 60, down 10");
    assert_eq!(late_by(true), "up 70, down 10");
}
