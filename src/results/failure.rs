//! Why a result failed: a reason for machines, and a line for the person on call.

use std::sync::Arc;

use super::{CertificateId, Phase, Reason, text};
use crate::budget::Exceeded;
use crate::spec;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub(crate) reason: Reason,
    pub(crate) message: String,
    /// For a preset or a Plugin, the part of it that failed. The message names it too.
    pub(crate) place: Option<Box<str>>,
    /// Goes after the message, unless the answer is sensitive.
    pub(crate) quote: Option<String>,
    /// This machine ran short of something. The engine waits and tries again, blaming no target.
    pub(crate) is_shortage: bool,
    /// The run's budget refused it, so it says nothing of the target.
    pub(crate) is_over_budget: bool,
    /// No name server replied, so nothing was learnt of the name.
    pub(crate) is_unanswered: bool,
    /// The server is faulty: it gave a 5xx, redirects without end or, as a name server, gave no
    /// usable answer.
    pub(crate) is_server_error: bool,
    /// The certificate whose dates or trust are at fault.
    pub(crate) certificate: Option<Arc<CertificateId>>,
}

impl From<Exceeded> for Failure {
    fn from(limit: Exceeded) -> Failure {
        Failure {
            is_over_budget: true,
            ..Failure::new(Reason::Limit, limit.to_string())
        }
    }
}

impl Failure {
    pub(crate) fn new(reason: Reason, message: impl Into<String>) -> Failure {
        Failure {
            reason,
            message: message.into(),
            place: None,
            quote: None,
            is_shortage: false,
            is_over_budget: false,
            is_unanswered: false,
            is_server_error: false,
            certificate: None,
        }
    }

    /// The failure of `place`, which is a part of a preset or a Plugin.
    pub(crate) fn of_place(place: String, reason: Reason, cause: &str) -> Failure {
        let message = text::message(&format!("{place}: {cause}"));
        Failure {
            place: Some(place.into()),
            ..Failure::new(reason, message)
        }
    }

    /// `what` ran out: "file descriptors", "local ports".
    pub(crate) fn shortage(what: &str) -> Failure {
        let message = format!("canaryd ran out of {what}, so the target was not checked");
        Failure {
            is_shortage: true,
            ..Failure::new(Reason::Limit, message)
        }
    }

    pub(crate) fn timed_out(timeout: std::time::Duration, phase: Option<Phase>) -> Failure {
        let doing = match phase {
            Some(Phase::Resolve) => " while resolving the name",
            Some(Phase::Connect) => " while connecting",
            Some(Phase::Tls) => " during the TLS handshake",
            Some(Phase::Wait) => " while waiting for an answer",
            Some(Phase::Transfer) => " while reading the answer",
            None => "",
        };
        let message = format!("timed out after {}{doing}", spec::Duration(timeout));
        Failure {
            is_unanswered: phase == Some(Phase::Resolve),
            ..Failure::new(Reason::Timeout, message)
        }
    }

    pub(crate) fn blaming(self, certificate: &Arc<CertificateId>) -> Failure {
        Failure {
            certificate: Some(certificate.clone()),
            ..self
        }
    }

    /// Says which field of the spec it came from.
    pub(crate) fn within(mut self, field: &str) -> Failure {
        self.message = format!("{field}: {}", self.message);
        self
    }

    /// Says that it was not the target that failed, but `place` on the way to it.
    pub(crate) fn at(mut self, place: &str) -> Failure {
        if !self.is_shortage {
            self.message = format!("at {place}: {}", self.message);
        }
        self
    }

    /// Adds a quote from the answer, with its own leading punctuation: `, found "text/html"`.
    pub(crate) fn quoting(self, quote: impl Into<String>) -> Failure {
        Failure {
            quote: Some(quote.into()),
            ..self
        }
    }
}
