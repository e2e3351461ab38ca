//! What one attempt has learnt so far. An action writes it as it goes, so that a failure or a
//! timeout loses nothing: a certificate's dates outlive the handshake that refused it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Expiry, Failure, Field, Handshake, Peer, ServedChain, Trace};
use crate::budget::{BufferPermit, JudgeGuard};
use crate::value::Value;

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) fields: Vec<(&'static Field, Value)>,
    /// How many things a lookup found. None until it has an answer, even an empty one.
    pub(crate) count: Option<usize>,
    /// The message of a pass, such as a lookup's summary: "12 Ingresses, 2 hosts left out".
    pub(crate) note: Option<String>,
    /// Why the result may mislead. It ends the message, whatever the verdict.
    pub(crate) caveat: Option<&'static str>,
    /// It is too early for a verdict, and `note` says why. The target is unknown.
    pub(crate) is_pending: bool,
    /// Makes the target degraded, if it passes.
    pub(crate) warning: Option<Box<Failure>>,
    pub(crate) expiry: Option<Arc<Expiry>>,
    /// The last connection, where there are several.
    pub(crate) dialled: Option<Dialled>,
    pub(crate) phases: Phases,
    /// What a timeout would mean at this point, where the phase alone does not say.
    pub(crate) timeout_cause: Option<&'static str>,
    /// What a large answer holds of the run's budget until it has been judged.
    pub(crate) room: Option<BufferPermit>,
    pub(crate) turn: Option<JudgeGuard>,
    /// The chains that are to be checked for revocation.
    pub(crate) chains: Vec<ServedChain>,
    /// The handshake of the last connection, if `keeps_handshake` is set.
    pub(crate) handshake: Option<Box<Handshake>>,
    pub(crate) keeps_handshake: bool,
    /// Credentials that have no mark: cookies, tokens, and passwords that are written in the spec.
    pub(crate) secrets: Vec<String>,
    /// It sent a secret that its spec does not hold, which makes the answer secret too.
    pub(crate) has_sent_secret: bool,
    pub(crate) trace: Trace,
}

impl Findings {
    pub(crate) fn set(&mut self, field: &'static Field, value: impl Into<Value>) {
        self.fields.retain(|(other, _)| other.name != field.name);
        self.fields.push((field, value.into()));
    }

    pub(crate) fn get(&self, field: &Field) -> Option<&Value> {
        let mut fields = self.fields.iter();
        fields.find_map(|(other, value)| (other.name == field.name).then_some(value))
    }

    /// Keeps a credential out of this attempt's messages and trace.
    pub(crate) fn hide(&mut self, secret: &str) {
        if !secret.is_empty() && !self.secrets.iter().any(|known| known == secret) {
            self.secrets.push(secret.to_owned());
        }
    }

    pub(crate) fn note_connected(&mut self) {
        if let Some(dialled) = &mut self.dialled {
            dialled.is_connected = true;
        }
    }

    pub(crate) fn keep_only(&mut self, field: &Field) {
        self.fields.retain(|(other, _)| other.name == field.name);
    }
}

/// How far a connection got.
pub(crate) struct Dialled {
    /// A hash of the host as it was written.
    pub(crate) name: u32,
    /// None until the name is resolved.
    pub(crate) peer: Option<Peer>,
    pub(crate) is_connected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    Resolve,
    Connect,
    Tls,
    Wait,
    Transfer,
}

impl Phase {
    pub(crate) const NAMES: [&str; 5] = ["resolve", "connect", "tls", "wait", "transfer"];
}

/// A stopwatch with one total for each [`Phase`].
#[derive(Default)]
pub(crate) struct Phases {
    /// In the order of [`Phase::NAMES`].
    pub(crate) spent: [Duration; 5],
    /// Time spent on canaryd's own work, which is left out of the target's duration.
    pub(crate) paused: Duration,
    current: Option<(Phase, Instant)>,
}

impl Phases {
    /// Ends the current phase and starts `phase`. Redirects add to the same totals.
    pub(crate) fn enter(&mut self, phase: Phase) {
        self.stop();
        self.current = Some((phase, Instant::now()));
    }

    /// Ends the current phase, and runs `work` without counting its time.
    pub(crate) fn pause<T>(&mut self, work: impl FnOnce() -> T) -> T {
        self.stop();
        let started = Instant::now();
        let outcome = work();
        self.paused += started.elapsed();
        outcome
    }

    /// Ends the current phase, and leaves its time out of the duration.
    pub(crate) fn discount(&mut self) {
        if let Some((_, since)) = self.current.take() {
            self.paused += since.elapsed();
        }
    }

    /// Ends the current phase, and tells which it was.
    pub(crate) fn stop(&mut self) -> Option<Phase> {
        let (phase, since) = self.current.take()?;
        self.spent[phase as usize] += since.elapsed();
        Some(phase)
    }
}
