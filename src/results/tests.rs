//! The store as data in and events out.

use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;

use super::*;
use crate::spec::Key;

/// A run of one step. A target in capitals has failed.
fn run(targets: &str) -> Run {
    let result = |name: &str| CheckResult {
        reason: (name != name.to_lowercase()).then_some(Reason::Status),
        ..CheckResult::new(name.to_lowercase().into(), Timestamp::UNIX_EPOCH)
    };
    let results: Vec<_> = targets.split(' ').map(result).collect();
    let status = match results.iter().all(CheckResult::ok) {
        true => Status::Passed,
        false => Status::Failed,
    };
    let step = StepResult {
        results,
        ..StepResult::new("step".into(), "http", status)
    };
    Run {
        started_at: Timestamp::UNIX_EPOCH,
        duration: Duration::ZERO,
        steps: vec![step],
        memory: None,
    }
}

fn thresholds(failure: u32) -> Thresholds {
    Thresholds {
        failure,
        success: 1,
    }
}

/// The events so far, a word or two each.
fn told(events: &mut Events) -> Vec<String> {
    let describe = |event: &Event| match event {
        Event::RunFinished { run, .. } => format!("ran {}/{}", run.passed, run.failed),
        Event::TargetsChanged { targets, .. } => {
            let sign = |turn: &events::Transition| if turn.reason.is_some() { "-" } else { "+" };
            let each = targets
                .iter()
                .map(|it| format!("{}{}", sign(it), it.target));
            each.collect::<Vec<_>>().join(" ")
        }
        Event::VerdictChanged { cause, .. } => match cause {
            Some(cause) => format!("failing {}", cause.target),
            None => "passing".into(),
        },
        Event::Removed { canary } => format!("removed {canary}"),
    };
    let ready = std::iter::from_fn(|| events.next().now_or_never());
    ready.map(|event| describe(&event.unwrap())).collect()
}

#[test]
fn a_run_gives_its_events_in_order() {
    let (store, key) = (Store::default(), Key::new("shop", "web"));
    let (slot, mut events) = (store.open(&key), store.events());
    for (targets, expected) in [
        ("a b", &["ran 2/0", "passing"][..]),
        ("a b c", &["ran 3/0"]),
        ("a B c D", &["ran 2/2", "-b -d"]),
        ("b D", &["ran 1/1", "+b", "failing d"]),
        ("b D", &["ran 1/1"]),
        ("d", &["ran 1/0", "+d", "passing"]),
    ] {
        slot.record(run(targets), thresholds(2));
        assert_eq!(told(&mut events), expected, "{targets}");
    }
    store.remove(&key);
    assert_eq!(told(&mut events), ["removed shop/web"]);
}

#[test]
fn a_subscriber_that_is_behind_holds_nothing_up_and_learns_what_it_missed() {
    let store = Store::default();
    let (slot, mut events) = (store.open(&Key::new("shop", "web")), store.events());
    for _ in 0..20_000 {
        slot.record(run("a"), thresholds(1));
    }
    let missed = events.next().now_or_never().unwrap().err();
    assert_eq!(missed, Some(events::Missed(20_001 - 16_384)));
    assert!(events.next().now_or_never().unwrap().is_ok());
}
