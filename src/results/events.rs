//! What happens to Canaries, in the order that it happens.
//!
//! The store never waits for a subscriber. One that falls too far behind is told how many events it
//! has missed, and can read the present state instead.

use std::sync::Arc;

use tokio::sync::broadcast::{self, error::RecvError};

use super::recent_runs::{FirstFailure, PastRun};
use super::{Reason, Run};
use crate::spec::Key;

/// How many events are kept for a subscriber that is behind.
const BACKLOG: usize = 16_384;

/// A run emits these in this order. None holds a whole run, which a slow subscriber would keep
/// alive.
#[derive(Clone)]
pub(crate) enum Event {
    RunFinished {
        canary: Key,
        run: PastRun,
    },
    /// The targets that went from passing to failing or back, and new ones that failed.
    TargetsChanged {
        canary: Key,
        targets: Arc<[Transition]>,
    },
    /// The verdict changed to failing if there is a cause, and otherwise to passing.
    VerdictChanged {
        canary: Key,
        cause: Option<Arc<FirstFailure>>,
    },
    Removed {
        canary: Key,
    },
}

#[derive(Debug, PartialEq)]
pub(crate) struct Transition {
    pub(crate) step: Arc<str>,
    pub(crate) target: Arc<str>,
    /// None when it now passes.
    pub(crate) reason: Option<Reason>,
}

pub(super) struct Emitter(broadcast::Sender<Arc<Event>>);

pub(crate) struct Events(broadcast::Receiver<Arc<Event>>);

#[derive(Debug, PartialEq)]
pub(crate) struct Missed(pub(crate) u64);

impl Default for Emitter {
    fn default() -> Emitter {
        Emitter(broadcast::Sender::new(BACKLOG))
    }
}

impl Emitter {
    pub(super) fn subscribe(&self) -> Events {
        Events(self.0.subscribe())
    }

    pub(super) fn emit(&self, event: Event) {
        // It fails only when nobody has subscribed.
        self.0.send(Arc::new(event)).ok();
    }
}

impl Events {
    /// Safe to cancel. Once the store is gone it waits for ever.
    pub(crate) async fn next(&mut self) -> Result<Arc<Event>, Missed> {
        match self.0.recv().await {
            Ok(event) => Ok(event),
            Err(RecvError::Lagged(count)) => Err(Missed(count)),
            Err(RecvError::Closed) => std::future::pending().await,
        }
    }
}

/// The targets of `run` that changed between passing and failing since `previous`.
pub(super) fn transitions(previous: Option<&Run>, run: &Run) -> Arc<[Transition]> {
    let mut transitions = Vec::new();
    for step in &run.steps {
        let mut earlier_steps = previous.iter().flat_map(|previous| &previous.steps);
        let earlier = earlier_steps.find(|earlier| earlier.name == step.name);
        // Both are in order of target, so one pass over each pairs them.
        let mut earlier = earlier.iter().flat_map(|step| &step.results).peekable();
        for result in &step.results {
            while earlier.next_if(|it| it.target < result.target).is_some() {}
            let before = earlier.next_if(|it| it.target == result.target);
            if before.is_none_or(|before| before.ok()) != result.ok() {
                transitions.push(Transition {
                    step: step.name.clone(),
                    target: result.target.clone(),
                    reason: result.reason,
                });
            }
        }
    }
    transitions.into()
}
