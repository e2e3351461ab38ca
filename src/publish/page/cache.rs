//! A cache of slow reads, shared between requests. A request waits only briefly, and the read
//! continues without it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

const MAX_ENTRIES: usize = 16;
/// Each read holds a thread for as long as the database hangs.
const MAX_READS: usize = 6;
/// A value is reused for this many times as long as it took to read, so cheap values are always
/// fresh.
const REUSE_FACTOR: u32 = 10;
const MAX_REUSE: Duration = Duration::from_secs(20);
/// Up to this age, a stale value is served while the next one is being read.
const MAX_AGE: Duration = Duration::from_secs(60);
/// How long a request waits for a newer value, when it has one to fall back on.
const REFRESH_WAIT: Duration = Duration::from_millis(25);
/// A read that takes longer counts as failing, until it ends.
const READ_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Debug, PartialEq)]
pub(super) enum Cached<V> {
    Ready(Arc<V>),
    Pending,
    /// It holds a complete error message.
    Failed(String),
}

impl<V> Cached<V> {
    pub(super) fn value(&self) -> Option<&V> {
        match self {
            Cached::Ready(value) => Some(value),
            Cached::Pending | Cached::Failed(_) => None,
        }
    }

    pub(super) fn error(&self) -> Option<&str> {
        match self {
            Cached::Failed(why) => Some(why),
            Cached::Ready(_) | Cached::Pending => None,
        }
    }

    pub(super) fn is_pending(&self) -> bool {
        matches!(self, Cached::Pending)
    }
}

pub(super) struct Cache<K, V>(Arc<Mutex<Entries<K, V>>>);

struct Entries<K, V> {
    done: HashMap<K, Done<V>>,
    /// When each read began, and a token that is cancelled when it ends.
    running: HashMap<K, (Instant, CancellationToken)>,
}

struct Done<V> {
    at: Instant,
    reuse: Duration,
    outcome: Result<Arc<V>, String>,
}

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Cache(Arc::new(Mutex::new(Entries {
            done: HashMap::new(),
            running: HashMap::new(),
        })))
    }
}

impl<K: Clone + Eq + Hash + Send + 'static, V: Send + Sync + 'static> Cache<K, V> {
    /// `max_wait` counts from the start of the read, so a read that hangs delays only the first
    /// requests.
    pub(super) async fn get(
        &self,
        key: K,
        max_wait: Duration,
        read: impl Future<Output = Result<V, String>> + Send + 'static,
    ) -> Cached<V> {
        if let Some((deadline, ended)) = self.refresh(&key, max_wait, read) {
            timeout_at(deadline, ended.cancelled()).await.ok();
        }
        self.0.lock().answer(&key)
    }

    /// Starts a read if one is due. Returns the deadline and the token to wait for.
    fn refresh(
        &self,
        key: &K,
        max_wait: Duration,
        read: impl Future<Output = Result<V, String>> + Send + 'static,
    ) -> Option<(Instant, CancellationToken)> {
        let mut entries = self.0.lock();
        entries.done.retain(|_, done| done.at.elapsed() < MAX_AGE);
        let max_wait = match entries.done.get(key) {
            Some(done) if done.at.elapsed() < done.reuse => return None,
            Some(_) => REFRESH_WAIT,
            None => max_wait,
        };
        if !entries.running.contains_key(key) && entries.running.len() < MAX_READS {
            let (started, ended) = (Instant::now(), CancellationToken::new());
            (entries.running).insert(key.clone(), (started, ended.clone()));
            let (entries, key) = (self.0.clone(), key.clone());
            tokio::spawn(async move {
                let outcome = read.await;
                entries.lock().finish(key, started.elapsed(), outcome);
                ended.cancel();
            });
        }
        let (started, ended) = entries.running.get(key)?;
        Some((*started + max_wait, ended.clone()))
    }
}

impl<K: Clone + Eq + Hash, V> Entries<K, V> {
    fn finish(&mut self, key: K, cost: Duration, outcome: Result<V, String>) {
        self.running.remove(&key);
        let done = Done {
            at: Instant::now(),
            reuse: match outcome {
                Ok(_) => (cost * REUSE_FACTOR).min(MAX_REUSE),
                Err(_) => Duration::ZERO,
            },
            outcome: outcome.map(Arc::new),
        };
        self.done.insert(key, done);
        let oldest = self.done.iter().min_by_key(|(_, done)| done.at);
        if let Some((key, _)) = oldest.filter(|_| self.done.len() > MAX_ENTRIES) {
            self.done.remove(&key.clone());
        }
    }

    fn answer(&self, key: &K) -> Cached<V> {
        let waits = self.running.values().map(|(started, _)| started.elapsed());
        let hang = waits.max().filter(|wait| *wait > READ_TIMEOUT);
        match (self.done.get(key).map(|done| &done.outcome), hang) {
            (Some(Err(why)), _) => Cached::Failed(why.clone()),
            (_, Some(wait)) => Cached::Failed(format!(
                "the store has not answered for {}s",
                wait.as_secs()
            )),
            (Some(Ok(value)), None) => Cached::Ready(value.clone()),
            (None, None) => Cached::Pending,
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    async fn after(seconds: u32, value: u8) -> Result<u8, String> {
        sleep(seconds * SECOND).await;
        Ok(value)
    }

    #[tokio::test(start_paused = true)]
    async fn a_costly_value_is_reused_and_stands_in_while_the_next_is_read() {
        let cache = Cache::default();
        let get = |value| cache.get((), SECOND / 4, after(1, value));
        assert_eq!(get(1).await, Cached::Pending);
        sleep(SECOND).await;
        assert_eq!(get(2).await.value(), Some(&1));
        sleep(10 * SECOND).await;
        assert_eq!(get(3).await.value(), Some(&1));
        sleep(2 * SECOND).await;
        assert_eq!(get(4).await.value(), Some(&3));
        sleep(MAX_AGE).await;
        assert_eq!(get(5).await, Cached::Pending);
    }

    #[tokio::test(start_paused = true)]
    async fn reads_that_hang_are_few_and_are_reported() {
        let cache = Cache::default();
        for key in 0..100 {
            cache.get(key, Duration::ZERO, after(600, 0)).await;
        }
        assert_eq!(cache.0.lock().running.len(), MAX_READS);
        sleep(9 * SECOND).await;
        let answer = cache.get(99, SECOND, after(0, 0)).await;
        assert_eq!(answer.error(), Some("the store has not answered for 9s"));
    }
}
