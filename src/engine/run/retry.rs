//! Whether an attempt is the last, and the wait before the next.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::context::StepContext;
use super::judge::{self, Attempt};
use super::redact::Redactor;
use crate::budget::BufferPermit;
use crate::results::{Failure, Reason};

/// How long a check waits for this machine to have descriptors or ports again.
const MAX_SHORTAGE_WAIT: Duration = Duration::from_secs(120);
/// A machine that keeps stalling must still give a verdict.
const MAX_STALL_RETRIES: u32 = 3;
/// Few servers give up on a silent client sooner.
const SERVER_IDLE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Retries<'a> {
    context: &'a StepContext,
    /// The attempts that count. One that failed through canaryd's own shortage or stall does not.
    pub(super) attempts: u32,
    first: Instant,
    /// The process's total stall time when the current attempt began.
    stalled: Duration,
    stall_retries: u32,
    /// Room in the budget that is carried over to the next attempt.
    pub(super) room: Option<BufferPermit>,
    has_carried_room: bool,
}

impl<'a> Retries<'a> {
    pub(super) fn new(context: &'a StepContext) -> Retries<'a> {
        Retries {
            context,
            attempts: 0,
            first: Instant::now(),
            stalled: context.run.environment.stalls.total(),
            stall_retries: 0,
            room: None,
            has_carried_room: false,
        }
    }

    /// Applies `expectFailure`, and returns whether to try again. If so, it first waits for the
    /// retry delay.
    pub(super) async fn should_retry(
        &mut self,
        attempt: &mut Attempt,
        redactor: &Redactor<'_>,
    ) -> bool {
        let (step, waited) = (&self.context.step, self.first.elapsed());
        let had_room = std::mem::take(&mut self.has_carried_room);
        let problem = attempt
            .verdict
            .as_ref()
            .err()
            .or(attempt.warning.as_deref());
        let was_stalled = problem.is_some_and(|problem| self.is_due_to_a_stall(problem));
        let delay = match &attempt.verdict {
            // The server gave up while the check waited for room, which it now has.
            Err(failure) if failure.is_shortage && attempt.found.room.is_some() && !had_room => {
                (self.room, self.has_carried_room) = (attempt.found.room.take(), true);
                Duration::ZERO
            }
            Err(failure) if failure.is_shortage && waited < MAX_SHORTAGE_WAIT => {
                waited.clamp(Duration::from_millis(20), Duration::from_secs(1))
            }
            _ if was_stalled => {
                self.stall_retries += 1;
                Duration::ZERO
            }
            _ => {
                judge::expected_failure(attempt, step, &redactor.with_findings(&attempt.found));
                self.attempts = self.attempts.saturating_add(1);
                if attempt.verdict.is_ok() || self.attempts > step.retries {
                    return false;
                }
                step.retry_delay
            }
        };
        if let Some(interruption) = self.context.interruption() {
            // If the run is cut short, this answer is the one that a cleanup reads.
            (attempt.found.room, attempt.found.turn) = (None, None);
            let interrupted = Box::pin(timeout(delay, interruption.triggered()));
            if interrupted.await.is_ok() {
                return false;
            }
        } else {
            // Its answer may be large, and is of no more use.
            attempt.found = Default::default();
            Box::pin(sleep(delay)).await;
        }
        self.stalled = self.context.run.environment.stalls.total();
        true
    }

    /// Whether the process stalled for long enough to cause this failure, by a timeout on either
    /// side.
    fn is_due_to_a_stall(&self, failure: &Failure) -> bool {
        use Reason::{Assert, Body, Connect, Dns, Protocol, Slow, Timeout, Tls, Unavailable};
        let reads_duration = || {
            let mut reads = self.context.step.assertion_uses().flat_map(|it| &it.reads);
            reads.any(|read| read.path == ["result", "duration"])
        };
        let timeout = self.context.step.timeout;
        let min_stall = match failure.reason {
            Slow => Duration::ZERO,
            Assert if reads_duration() => Duration::ZERO,
            Timeout | Dns | Unavailable => timeout / 10,
            Connect | Tls | Protocol | Body => timeout.min(SERVER_IDLE_TIMEOUT),
            _ => return false,
        };
        let stalled = self.context.run.environment.stalls.total() - self.stalled;
        stalled > min_stall && self.stall_retries < MAX_STALL_RETRIES
    }
}
