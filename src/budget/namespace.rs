//! The budget that the runs of one untrusted namespace share.
//!
//! A run may take no more than it leaves free. One greedy Canary therefore gets half at most, and
//! the others of its namespace keep running.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::time::Instant;

use super::buffers::BufferPool;
use super::{Exceeded, Limits};

pub(crate) struct NamespaceBudget {
    limits: Limits,
    bytes_held: AtomicUsize,
    work: parking_lot::Mutex<TokenBucket>,
    /// Held during a long computation.
    pub(super) compute_lock: tokio::sync::Mutex<()>,
    pub(super) buffers: BufferPool,
    pub(super) turn: Arc<tokio::sync::Mutex<()>>,
}

/// The bucket holds one minute's steps, and refills in a minute.
struct TokenBucket {
    steps: f64,
    filled_at: Instant,
}

impl NamespaceBudget {
    pub(crate) fn new(limits: Limits) -> Arc<NamespaceBudget> {
        Arc::new(NamespaceBudget {
            limits,
            bytes_held: AtomicUsize::new(0),
            work: parking_lot::Mutex::new(TokenBucket {
                steps: limits.steps() as f64,
                filled_at: Instant::now(),
            }),
            compute_lock: tokio::sync::Mutex::new(()),
            buffers: BufferPool::new(limits.memory.0 / 3),
            turn: Arc::default(),
        })
    }

    /// Returns how many more bytes a run may take that already holds `held`.
    pub(super) fn bytes_left(&self, held: usize) -> (usize, Exceeded) {
        let free = (self.limits.memory.0).saturating_sub(self.bytes_held.load(Relaxed));
        let limit = Exceeded::NamespaceMemory(self.limits.memory);
        (free.saturating_sub(held) / 2, limit)
    }

    pub(super) fn hold(&self, bytes: usize) {
        self.bytes_held.fetch_add(bytes, Relaxed);
    }

    pub(super) fn release(&self, bytes: usize) {
        self.bytes_held.fetch_sub(bytes, Relaxed);
    }

    /// Returns how many more steps a run may take that has already spent `spent`.
    pub(super) fn steps_left(&self, spent: usize) -> (usize, Exceeded) {
        let (mut bucket, now) = (self.work.lock(), Instant::now());
        let capacity = self.limits.steps() as f64;
        let minutes = now.duration_since(bucket.filled_at).as_secs_f64() / 60.0;
        (bucket.steps, bucket.filled_at) = (capacity.min(bucket.steps + capacity * minutes), now);
        let left = (bucket.steps as usize).saturating_sub(spent) / 2;
        (left, Exceeded::NamespaceWork(self.limits.work))
    }

    pub(super) fn spend(&self, steps: usize) {
        self.work.lock().steps -= steps as f64;
    }
}
