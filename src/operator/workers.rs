//! One small task for each object that the operator writes for. It reconciles whenever it is
//! notified, from the state of that moment, so notifications that pile up cost one reconcile.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::client::ApiError;
use super::namespace_slots::NamespaceSlots;
use crate::spec::Key;

/// How many reconciles may run at once, from any namespaces.
const SHARED_SLOTS: usize = 8;
/// Extra slots, of which a namespace may hold only one. A namespace with a long queue or slow
/// writes therefore cannot block the others.
const RESERVED_SLOTS: usize = 16;
/// Time for the watch to show a write. It also bounds the rate of one object's writes.
const PAUSE_AFTER_WRITE: Duration = Duration::from_millis(250);
const MIN_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(4);

/// On success, whether anything was written.
pub(super) type ReconcileResult = Result<bool, ApiError>;

type Reconcile = dyn Fn(Key) -> BoxFuture<'static, ReconcileResult> + Send + Sync;

/// Separates the errors that are reported in status from those that abort this reconcile, which is
/// then retried. A failed write is reported too: the status may still be writable, as when an
/// admission webhook is down, and must not keep showing an earlier run.
pub(super) fn split_refusal(outcome: ReconcileResult) -> Result<Result<bool, String>, ApiError> {
    match outcome {
        Err(ApiError::Refused(message) | ApiError::Unavailable(message)) => Ok(Err(message)),
        other => other.map(Ok),
    }
}

/// The tasks end with the last clone.
#[derive(Clone)]
pub(super) struct Workers {
    pool: Arc<Pool>,
    tasks: Arc<Mutex<HashMap<Key, Task>>>,
}

struct Pool {
    reconcile: Box<Reconcile>,
    /// The pause after an error that only a person can fix.
    retry_interval: Duration,
    shared: Semaphore,
    reserved: Semaphore,
    /// Each namespace's right to one reserved slot.
    namespaces: NamespaceSlots,
}

struct Task {
    notify: Arc<Notify>,
    _handle: AbortOnDropHandle<()>,
}

impl Workers {
    pub(super) fn new(
        retry_interval: Duration,
        reconcile: impl Fn(Key) -> BoxFuture<'static, ReconcileResult> + Send + Sync + 'static,
    ) -> Workers {
        let pool = Pool {
            reconcile: Box::new(reconcile),
            retry_interval,
            shared: Semaphore::new(SHARED_SLOTS),
            reserved: Semaphore::new(RESERVED_SLOTS),
            namespaces: NamespaceSlots::default(),
        };
        Workers {
            pool: Arc::new(pool),
            tasks: Arc::default(),
        }
    }

    pub(super) fn notify(&self, key: &Key) {
        let start = || {
            let notify = Arc::new(Notify::new());
            let task = self.pool.clone().work(key.clone(), notify.clone());
            Task {
                notify,
                _handle: AbortOnDropHandle::new(tokio::spawn(task)),
            }
        };
        let mut tasks = self.tasks.lock();
        let task = tasks.entry(key.clone()).or_insert_with(start);
        task.notify.notify_one();
    }

    pub(super) fn remove(&self, key: &Key) {
        self.tasks.lock().remove(key);
    }
}

impl Pool {
    async fn work(self: Arc<Self>, key: Key, notify: Arc<Notify>) {
        let (mut pause, mut logged) = (Duration::ZERO, None);
        let own_slot = self.namespaces.get(&key.namespace);
        notify.notified().await;
        loop {
            let error = match self.reconcile_in_a_slot(&key, &own_slot).await {
                Ok(has_written) => {
                    (pause, logged) = (Duration::ZERO, None);
                    sleep(if has_written {
                        PAUSE_AFTER_WRITE
                    } else {
                        MIN_PAUSE
                    })
                    .await;
                    notify.notified().await;
                    continue;
                }
                Err(ApiError::Deferred) => {
                    timeout(PAUSE_AFTER_WRITE, notify.notified()).await.ok();
                    continue;
                }
                Err(error) => error,
            };
            pause = (pause * 2).clamp(PAUSE_AFTER_WRITE, MAX_PAUSE);
            let is_refused = matches!(error, ApiError::Refused(_));
            let persists = matches!(error, ApiError::Unavailable(_)) && pause == MAX_PAUSE;
            if (is_refused || persists) && logged.as_ref() != Some(&error) {
                tracing::warn!(namespace = &*key.namespace, name = &*key.name, "{error}");
                logged = Some(error);
            }
            sleep(pause.min(self.retry_interval)).await;
            if is_refused && pause == MAX_PAUSE {
                timeout(self.retry_interval, notify.notified()).await.ok();
            }
        }
    }

    async fn reconcile_in_a_slot(&self, key: &Key, own_slot: &Semaphore) -> ReconcileResult {
        let reserved = async { (own_slot.acquire().await.ok(), self.reserved.acquire().await) };
        let _permits = tokio::select! {
            biased;
            shared = self.shared.acquire() => (None, shared),
            reserved = reserved => reserved,
        };
        (self.reconcile)(key.clone()).await
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn namespaces_with_slow_writes_hold_up_no_other() {
        let started = Arc::new(Mutex::new(Vec::new()));
        let log = started.clone();
        let workers = Workers::new(Duration::from_secs(30), move |key| {
            log.lock().push(key.to_string());
            sleep(Duration::from_secs(10)).map(|()| Ok(true)).boxed()
        });
        for index in 0..300 {
            workers.notify(&Key::new(
                &format!("slow-{}", index % 3),
                &index.to_string(),
            ));
        }
        sleep(Duration::from_secs(1)).await;
        assert_eq!(started.lock().len(), SHARED_SLOTS + 3);

        workers.notify(&Key::new("quiet", "web"));
        sleep(Duration::from_millis(1)).await;
        assert_eq!(started.lock().last().unwrap(), "quiet/web");
        sleep(Duration::from_secs(300)).await;
        assert_eq!(started.lock().len(), 301);
    }
}
