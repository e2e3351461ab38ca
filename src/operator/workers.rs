//! One small task for each object that the operator writes for. It works whenever it is poked,
//! on the state of that moment, so pokes that pile up cost one turn.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::client::Fault;
use crate::spec::Key;

const MOST_AT_ONCE: usize = 8;
/// Time for the watch to show a write. It also bounds the rate of one object's writes.
const PAUSE_AFTER_WRITE: Duration = Duration::from_millis(250);
const LEAST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

/// Whether anything was written.
pub(super) type Outcome = Result<bool, Fault>;

type Work = dyn Fn(Key) -> BoxFuture<'static, Outcome> + Send + Sync;

/// Sets a refusal, which belongs in a status, apart from the faults that end a turn. A write that
/// fails counts as one: while an admission webhook is down, say, the status could still be written,
/// and would otherwise go on telling of an earlier run.
pub(super) fn refusal(outcome: Outcome) -> Result<Result<bool, String>, Fault> {
    match outcome {
        Err(Fault::Refused(message) | Fault::Unavailable(message)) => Ok(Err(message)),
        other => other.map(Ok),
    }
}

/// The tasks end with the last clone.
#[derive(Clone)]
pub(super) struct Workers {
    work: Arc<Work>,
    retry_interval: Duration,
    turns: Arc<Semaphore>,
    tasks: Arc<Mutex<HashMap<Key, Task>>>,
}

struct Task {
    poked: Arc<Notify>,
    _handle: AbortOnDropHandle<()>,
}

impl Workers {
    pub(super) fn new(
        retry_interval: Duration,
        work: impl Fn(Key) -> BoxFuture<'static, Outcome> + Send + Sync + 'static,
    ) -> Workers {
        Workers {
            work: Arc::new(work),
            retry_interval,
            turns: Arc::new(Semaphore::new(MOST_AT_ONCE)),
            tasks: Arc::default(),
        }
    }

    pub(super) fn poke(&self, key: &Key) {
        let start = || {
            let poked = Arc::new(Notify::new());
            let task = keep_working(
                key.clone(),
                self.work.clone(),
                self.turns.clone(),
                poked.clone(),
                self.retry_interval,
            );
            Task {
                poked,
                _handle: AbortOnDropHandle::new(tokio::spawn(task)),
            }
        };
        self.tasks
            .lock()
            .entry(key.clone())
            .or_insert_with(start)
            .poked
            .notify_one();
    }

    pub(super) fn dismiss(&self, key: &Key) {
        self.tasks.lock().remove(key);
    }
}

async fn keep_working(
    key: Key,
    work: Arc<Work>,
    turns: Arc<Semaphore>,
    poked: Arc<Notify>,
    retry_interval: Duration,
) {
    let (mut pause, mut logged) = (Duration::ZERO, None);
    poked.notified().await;
    loop {
        let turn = turns.acquire().await;
        let outcome = work(key.clone()).await;
        drop(turn);
        let fault = match outcome {
            Ok(has_written) => {
                (pause, logged) = (Duration::ZERO, None);
                sleep(if has_written {
                    PAUSE_AFTER_WRITE
                } else {
                    LEAST_PAUSE
                })
                .await;
                poked.notified().await;
                continue;
            }
            Err(Fault::Early) => {
                timeout(PAUSE_AFTER_WRITE, poked.notified()).await.ok();
                continue;
            }
            Err(fault) => fault,
        };
        pause = (pause * 2).clamp(PAUSE_AFTER_WRITE, LONGEST_PAUSE);
        let is_refused = matches!(fault, Fault::Refused(_));
        let persists = matches!(fault, Fault::Unavailable(_)) && pause == LONGEST_PAUSE;
        if (is_refused || persists) && logged.as_ref() != Some(&fault) {
            tracing::warn!(namespace = &*key.namespace, name = &*key.name, "{fault}");
            logged = Some(fault);
        }
        sleep(pause.min(retry_interval)).await;
        if is_refused && pause == LONGEST_PAUSE {
            timeout(retry_interval, poked.notified()).await.ok();
        }
    }
}
