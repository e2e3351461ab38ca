//! What the engine hands to an action, beside its spec.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Deadline, Demand};
use crate::budget::Budget;
use crate::heartbeat::Subscription;
use crate::net::{Dial, Net, Socket};
use crate::objects::Reader;
use crate::results::{ADDRESS, Failure, Findings, Phases};
use crate::value::Value;

pub(crate) struct Context<'a> {
    pub(crate) net: &'a Net,
    pub(crate) objects: &'a Reader,
    pub(crate) budget: &'a Arc<Budget>,
    /// The step's name.
    pub(crate) step: &'a str,
    /// In a daemon, for a Canary that takes reports.
    pub(crate) reports: Option<&'a Subscription>,
    /// The action as it was written, templates and all.
    pub(crate) written: &'a Value,
    /// The action as it was rendered, with its sensitive values still marked and objects shared.
    pub(crate) rendered: &'a Value,
    /// Where relative paths start.
    pub(crate) folder: &'a Path,
    pub(crate) demand: &'a Demand,
    /// The one address to dial, for each result of `addresses: all`.
    pub(crate) pinned: Option<IpAddr>,
    /// The engine cancels the action when this passes.
    pub(crate) deadline: Deadline,
}

impl Context<'_> {
    /// An answer of this size is kept with no wait for room.
    pub(crate) const SMALL_ANSWER: usize = 32 << 10;

    /// Connects, to the pinned address if there is one, and records the address that answered.
    pub(crate) async fn connect(
        &self,
        dial: Dial,
        found: &mut Findings,
    ) -> Result<Socket, Failure> {
        let dial = dial.pinned(self.pinned);
        let (socket, address) = self.net.connect(&dial, found).await?;
        found.set(ADDRESS, address.to_string());
        Ok(socket)
    }

    /// Gets room to keep an answer that has `bytes` so far, and at most `most` in the end. Tells how
    /// long it waited, which is off the clock.
    pub(crate) async fn make_room(
        &self,
        found: &mut Findings,
        bytes: usize,
        most: usize,
    ) -> Duration {
        if self
            .budget
            .try_grow(found.room.get_or_insert_default(), bytes)
        {
            return Duration::ZERO;
        }
        let (started, room) = (Instant::now(), self.budget.room(most));
        found.room = Some(self.off_the_clock(&mut found.phases, room).await);
        started.elapsed()
    }

    /// Waits for something that is no part of the target's time: neither of its duration, nor of
    /// its timeout.
    pub(crate) async fn off_the_clock<T>(
        &self,
        phases: &mut Phases,
        wait: impl Future<Output = T>,
    ) -> T {
        let (phase, started) = (phases.stop(), Instant::now());
        let outcome = self.deadline.suspended_for(wait).await;
        phases.paused += started.elapsed();
        phase.into_iter().for_each(|phase| phases.enter(phase));
        outcome
    }
}
