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
    /// In a daemon, for a Canary that takes reports.
    pub(crate) reports: Option<&'a Subscription>,
    /// The run's, for a Canary with `cookies`.
    pub(crate) cookies: Option<&'a CookieJar>,
    /// False when the run is only a look at some targets, and must leave no file behind.
    pub(crate) may_publish: bool,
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

/// A connection, and the verdict of `validFor`, which is left until the check has found nothing worse.
type Opened = (Stream, Result<(), Failure>);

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
        self.off_the_clock(&mut found.phases, net::hang_up(stream, closer))
            .await;
    }

    /// For an action that gives up just ahead of the engine, to say where it was.
    pub(crate) fn timed_out(&self, found: &mut Findings) -> Failure {
        Failure::timed_out(self.deadline.timeout, found.phases.stop())
    }

    /// Waits for room if an answer is large. It will be copied once, into a result's field.
    pub(crate) async fn keep_answer(&self, found: &mut Findings, bytes: usize, longest: Size) {
        if bytes > Context::SMALL_ANSWER {
            self.make_room(found, bytes, 2 * longest.0).await;
        }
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
