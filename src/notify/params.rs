//! Keeps a Notifier's params up to date, so that a message never waits for a Secret to be read, and a
//! missing one is known before the first incident.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::engine::{Environment, Notifier, ParamSources, Params};

const INTERVAL: Duration = Duration::from_secs(10);
const INTERVAL_WHILE_FAILING: Duration = Duration::from_secs(2);

#[derive(Clone, PartialEq)]
pub(super) struct Reading {
    pub(super) params: Params,
    /// Why no message could be sent with them.
    pub(super) fault: Option<String>,
}

pub(super) struct ParamWatch {
    pub(super) plan: Arc<Notifier>,
    readings: watch::Receiver<Option<Reading>>,
    _task: AbortOnDropHandle<()>,
}

impl ParamWatch {
    pub(super) fn new(plan: Arc<Notifier>, environment: Arc<Environment>) -> ParamWatch {
        let (sender, readings) = watch::channel(None);
        let task = tokio::spawn(follow(plan.clone(), environment, sender));
        ParamWatch {
            plan,
            readings,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// The reading, if it has changed since the last call.
    pub(super) fn news(&mut self) -> Option<Reading> {
        let reading = self.readings.borrow_and_update();
        reading.has_changed().then(|| reading.clone()).flatten()
    }
}

async fn follow(
    plan: Arc<Notifier>,
    environment: Arc<Environment>,
    sender: watch::Sender<Option<Reading>>,
) {
    let mut sources = ParamSources::default();
    loop {
        let params = plan.read_params(&mut sources, &environment).await;
        let fault = plan
            .check(&params, &environment)
            .await
            .err()
            .map(|it| it.message);
        let pause = fault.as_ref().map_or(INTERVAL, |_| INTERVAL_WHILE_FAILING);
        let reading = Some(Reading { params, fault });
        if *sender.borrow() != reading {
            sender.send_replace(reading);
        }
        tokio::time::sleep(pause).await;
    }
}
