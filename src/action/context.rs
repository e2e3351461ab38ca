//! What the engine hands to an action, beside its spec.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Deadline, Demand};
use crate::budget::Budget;
use crate::heartbeat::Subscription;
use crate::net::cookies::CookieJar;
use crate::net::tls::Settings;
use crate::net::{self, Closer, Dial, Host, Net, Socket, Stream};
use crate::objects::Reader;
use crate::results::{ADDRESS, Failure, Findings, Phases};
use crate::spec::{self, Size, TlsOptions};
use crate::value::Value;

pub(crate) struct Context<'a> {
    pub(crate) net: &'a Net,
    pub(crate) objects: &'a Reader,
    pub(crate) budget: &'a Arc<Budget>,
    /// The step's name.
    pub(crate) step: &'a str,
    /// Set in a daemon, for a Canary that takes reports.
    pub(crate) reports: Option<&'a Subscription>,
    /// The run's cookie jar, for a Canary with `cookies`.
    pub(crate) cookies: Option<&'a CookieJar>,
    /// False when the run is narrowed to some targets, and so must not write any file.
    pub(crate) may_publish: bool,
    /// The action before its templates are rendered.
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

/// A connection, and the verdict of `validFor`. The check returns that verdict only if it finds no
/// worse failure.
type Opened = (Stream, Result<(), Failure>);

impl Context<'_> {
    /// An answer up to this size is kept without waiting for room in the budget.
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

    /// Connects, and makes a handshake if there are options for one.
    pub(crate) async fn open(
        &self,
        dial: Dial,
        tls: Option<&TlsOptions>,
        valid_for: Option<spec::Duration>,
        found: &mut Findings,
    ) -> Result<Opened, Failure> {
        let host = dial.to.host.clone();
        let socket = self.connect(dial, found).await?;
        self.secure(socket, &host, tls, valid_for, found).await
    }

    /// Makes a handshake if there are options for one.
    pub(crate) async fn secure(
        &self,
        socket: Socket,
        host: &Host,
        tls: Option<&TlsOptions>,
        valid_for: Option<spec::Duration>,
        found: &mut Findings,
    ) -> Result<Opened, Failure> {
        socket.send_without_delay();
        let Some(options) = tls else {
            return Ok((Box::new(socket), Ok(())));
        };
        let settings = Settings {
            valid_for,
            if_plain: Some("it may expect plain text"),
            ..Settings::from(options)
        };
        let secured = (self.net.secure(Box::new(socket), host, &settings, found)).await?;
        Ok((secured.stream, secured.lasting))
    }

    pub(crate) async fn hang_up(&self, stream: Stream, closer: Closer, found: &mut Findings) {
        self.untimed(&mut found.phases, net::hang_up(stream, closer))
            .await;
    }

    /// The failure for an action that gives up just before the deadline. It names the current
    /// phase.
    pub(crate) fn timed_out(&self, found: &mut Findings) -> Failure {
        Failure::timed_out(self.deadline.timeout, found.phases.stop())
    }

    /// Turns what [`Deadline::limit_round`] returned into a result whose failure names the round.
    pub(crate) fn end_round(
        &self,
        index: usize,
        outcome: Option<Result<(), Failure>>,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        let outcome = outcome.unwrap_or_else(|| Err(self.timed_out(found)));
        outcome.map_err(|failure| failure.within(&format!("round {}", index + 1)))
    }

    /// Waits for room if an answer is large. It will be copied once, into a result's field.
    pub(crate) async fn keep_answer(&self, found: &mut Findings, bytes: usize, longest: Size) {
        if bytes > Context::SMALL_ANSWER {
            self.make_room(found, bytes, 2 * longest.0).await;
        }
    }

    /// Reserves room for an answer that has `bytes` so far, and at most `most` in the end. Returns
    /// how long it waited, which is not counted as the target's time.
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
        found.room = Some(self.untimed(&mut found.phases, room).await);
        started.elapsed()
    }

    /// Awaits `wait` without counting that time in the target's duration or timeout.
    pub(crate) async fn untimed<T>(&self, phases: &mut Phases, wait: impl Future<Output = T>) -> T {
        let (phase, started) = (phases.stop(), Instant::now());
        let outcome = self.deadline.suspended_for(wait).await;
        phases.paused += started.elapsed();
        phase.into_iter().for_each(|phase| phases.enter(phase));
        outcome
    }
}
