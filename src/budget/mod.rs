//! What one run may use of memory and of work, and what all the runs of an untrusted namespace may
//! use together.
//!
//! Both are counted, not measured, so a busy machine gives the same verdict as an idle one. Work is
//! counted in steps of about 100 ns. Code that a spec can make expensive runs inside
//! [`Budget::compute`], and pays its [`Allowance`] before it builds anything.

mod allowance;
mod buffers;
mod namespace;
mod size;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

pub(crate) use allowance::Allowance;
pub(crate) use buffers::BufferPermit;
pub(crate) use namespace::NamespaceBudget;
pub(crate) use size::{copied_size, owned_size};

use crate::spec::{Duration, Size};

/// Reading or writing this many bytes is one step of work.
pub(crate) const BYTES_IN_A_STEP: usize = 16;
/// The most work that may run on a runtime thread without delaying its other tasks.
pub(crate) const QUICK_STEPS: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Limits {
    pub(crate) memory: Size,
    /// For a namespace, this is the work allowed in each minute.
    pub(crate) work: Duration,
}

impl Limits {
    fn steps(self) -> usize {
        usize::try_from(self.work.0.as_nanos() / 100).unwrap_or(usize::MAX)
    }
}

/// The limit that refused something.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Exceeded {
    #[error("the run needs more memory than its limit of {0} (--max-run-memory)")]
    RunMemory(Size),
    #[error("the run does more work than its limit, which is about {0} (--max-run-work)")]
    RunWork(Duration),
    #[error(
        "the run needs more memory than its share of the namespace's limit of {0} \
         (--max-namespace-memory)"
    )]
    NamespaceMemory(Size),
    #[error(
        "the run does more work than its share of the namespace's limit, which is about {0} a \
         minute (--max-namespace-work)"
    )]
    NamespaceWork(Duration),
}

/// The budget of one run.
pub(crate) struct Budget {
    limits: Limits,
    namespace: Option<Arc<NamespaceBudget>>,
    steps_spent: AtomicUsize,
    bytes_held: AtomicUsize,
    /// Held during a long computation.
    compute_lock: Mutex<()>,
    /// The run's share of the buffer pool for large answers.
    buffers: buffers::PoolShare,
    turn: Arc<Mutex<()>>,
    /// A computation cannot be dropped like a future, so it polls this token to stop early.
    cancelled: CancellationToken,
}

impl Budget {
    pub(crate) fn new(
        limits: Limits,
        namespace: Option<Arc<NamespaceBudget>>,
        cancelled: CancellationToken,
    ) -> Arc<Budget> {
        let (pool, turn) = match &namespace {
            Some(namespace) => (&namespace.buffers, namespace.turn.clone()),
            None => (buffers::BufferPool::global(), Arc::default()),
        };
        Arc::new(Budget {
            buffers: pool.share(),
            turn,
            limits,
            namespace,
            steps_spent: AtomicUsize::new(0),
            bytes_held: AtomicUsize::new(0),
            compute_lock: Mutex::new(()),
            cancelled,
        })
    }

    /// Runs `work`, and returns its outcome with the memory that it reserved.
    ///
    /// `work` is first tried on a small allowance. If that runs out it is run again in full, so it
    /// must have no side effects. A run, or an untrusted namespace, has one such long computation
    /// at a time, on a thread that no check is waiting for.
    pub(crate) async fn compute<T>(
        self: &Arc<Self>,
        work: impl Fn(&Allowance) -> T,
    ) -> (T, Reservation) {
        {
            let quick = Allowance::quick(self);
            let outcome = work(&quick);
            if let Some(reservation) = quick.commit() {
                return (outcome, reservation);
            }
        }
        let compute_lock = self
            .namespace
            .as_ref()
            .map_or(&self.compute_lock, |it| &it.compute_lock);
        let guard = compute_lock.lock().await;
        let computed = block_in_place(|| self.compute_here(work));
        drop(guard);
        // A task can be aborted only where it yields.
        tokio::task::yield_now().await;
        computed
    }

    /// Like [`Budget::compute`], for a caller that already has a thread of its own.
    pub(crate) fn compute_here<T>(
        self: &Arc<Self>,
        work: impl FnOnce(&Allowance) -> T,
    ) -> (T, Reservation) {
        let full = Allowance::full(self);
        let outcome = work(&full);
        (outcome, full.commit().unwrap_or_else(|| self.nothing()))
    }

    /// Grows `room` to cover `bytes` without waiting, and returns whether it does.
    pub(crate) fn try_grow(&self, room: &mut BufferPermit, bytes: usize) -> bool {
        self.buffers.try_grow(room, bytes)
    }

    /// Waits for room to read a whole answer into.
    pub(crate) async fn room(&self, bytes: usize) -> BufferPermit {
        self.buffers.acquire_whole(bytes).await
    }

    /// Waits until no other large answer of the run, or of its untrusted namespace, is being judged.
    pub(crate) async fn turn(&self) -> JudgeGuard {
        self.turn.clone().lock_owned().await
    }

    /// Returns an empty reservation, into which others can be merged.
    pub(crate) fn nothing(self: &Arc<Self>) -> Reservation {
        self.force_reserve(0)
    }

    pub(crate) fn reserve(self: &Arc<Self>, bytes: usize) -> Result<Reservation, Exceeded> {
        match self.bytes_left() {
            (left, limit) if bytes > left => Err(limit),
            _ => Ok(self.force_reserve(bytes)),
        }
    }

    /// Reserves memory for data that only other runs read. It leaves some free, so that this run
    /// can still finish.
    pub(crate) fn reserve_spare(self: &Arc<Self>, bytes: usize) -> Result<Reservation, Exceeded> {
        match self.bytes_left() {
            (left, limit) if bytes + self.bytes_held.load(Relaxed) / 3 > left => Err(limit),
            _ => Ok(self.force_reserve(bytes)),
        }
    }

    /// Counts memory that is already in use, even past the limit.
    pub(crate) fn force_reserve(self: &Arc<Self>, bytes: usize) -> Reservation {
        self.bytes_held.fetch_add(bytes, Relaxed);
        if let Some(namespace) = &self.namespace {
            namespace.hold(bytes);
        }
        Reservation {
            budget: self.clone(),
            bytes,
        }
    }

    pub(crate) fn is_shared(&self) -> bool {
        self.namespace.is_some()
    }

    /// Returns how many more bytes may be reserved, and the limit that applies.
    pub(crate) fn bytes_left(&self) -> (usize, Exceeded) {
        let held = self.bytes_held.load(Relaxed);
        let own = self.limits.memory.0.saturating_sub(held);
        let shared = self.namespace.as_ref().map(|it| it.bytes_left(held));
        (shared.filter(|(left, _)| *left < own))
            .unwrap_or((own, Exceeded::RunMemory(self.limits.memory)))
    }

    /// Fails once too little work is left for anything to be done.
    pub(crate) fn check_work(&self) -> Result<(), Exceeded> {
        match self.steps_left() {
            (..QUICK_STEPS, limit) => Err(limit),
            _ => Ok(()),
        }
    }

    fn steps_left(&self) -> (usize, Exceeded) {
        let spent = self.steps_spent.load(Relaxed);
        let own = self.limits.steps().saturating_sub(spent);
        let shared = self.namespace.as_ref().map(|it| it.steps_left(spent));
        (shared.filter(|(left, _)| *left < own))
            .unwrap_or((own, Exceeded::RunWork(self.limits.work)))
    }

    fn spend(&self, steps: usize) {
        self.steps_spent.fetch_add(steps, Relaxed);
        if let Some(namespace) = &self.namespace {
            namespace.spend(steps);
        }
    }
}

pub(crate) type JudgeGuard = OwnedMutexGuard<()>;

/// Memory that counts against a budget until this is dropped.
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Reservation {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes over another reservation of the same budget.
    pub(crate) fn merge(&mut self, mut other: Reservation) {
        self.bytes += std::mem::take(&mut other.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.bytes_held.fetch_sub(self.bytes, Relaxed);
        if let Some(namespace) = &self.budget.namespace {
            namespace.release(self.bytes);
        }
    }
}

/// Moves the runtime's other tasks to another thread while `work` runs on this one.
pub(crate) fn block_in_place<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}
