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
pub(super) struct ResolvedParams {
    pub(super) params: Params,
    /// Why no message could be sent with these params.
    pub(super) error: Option<String>,
}

pub(super) struct ParamWatch {
    pub(super) plan: Arc<Notifier>,
    updates: watch::Receiver<Option<ResolvedParams>>,
    _task: AbortOnDropHandle<()>,
}

impl ParamWatch {
    pub(super) fn new(plan: Arc<Notifier>, environment: Arc<Environment>) -> ParamWatch {
        let (sender, updates) = watch::channel(None);
        let task = tokio::spawn(follow(plan.clone(), environment, sender));
        ParamWatch {
            plan,
            updates,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// Returns the params if they have changed since the last call.
    pub(super) fn take_update(&mut self) -> Option<ResolvedParams> {
        let resolved = self.updates.borrow_and_update();
        resolved.has_changed().then(|| resolved.clone()).flatten()
    }
}

async fn follow(
    plan: Arc<Notifier>,
    environment: Arc<Environment>,
    sender: watch::Sender<Option<ResolvedParams>>,
) {
    let mut sources = ParamSources::default();
    loop {
        let params = plan.read_params(&mut sources, &environment).await;
        let error = plan
            .check(&params, &environment)
            .await
            .err()
            .map(|it| it.message);
        let pause = error.as_ref().map_or(INTERVAL, |_| INTERVAL_WHILE_FAILING);
        let resolved = Some(ResolvedParams { params, error });
        if *sender.borrow() != resolved {
            sender.send_replace(resolved);
        }
        tokio::time::sleep(pause).await;
    }
}
