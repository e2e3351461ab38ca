//! What targets can fail for together, and how each such cause shows in a result.

use serde::{Deserialize, Serialize};

use crate::results::{CheckResult, Symptom};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cause {
    Network,
    Certificate,
    Address,
    Step,
    /// The incident is one target's own.
    Target,
}

impl Cause {
    /// The first that fits a target wins.
    pub(super) const SHARED: [Cause; 4] = [
        Cause::Network,
        Cause::Certificate,
        Cause::Address,
        Cause::Step,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Cause::Network => "network",
            Cause::Certificate => "certificate",
            Cause::Address => "address",
            Cause::Step => "step",
            Cause::Target => "target",
        }
    }

    /// How many targets it takes.
    pub(super) fn minimum(self) -> usize {
        match self {
            Cause::Network => 10,
            Cause::Certificate => 2,
            Cause::Address => 5,
            Cause::Step => 20,
            Cause::Target => 1,
        }
    }

    /// Whether the result has a problem of the kind that this cause gives.
    pub(super) fn shows_in(self, result: &CheckResult) -> bool {
        use Symptom::{Unreachable, Unresolved, Unserved};
        let contact = &result.contact;
        match self {
            Cause::Certificate => contact.certificate.is_some(),
            _ if result.ok() => false,
            Cause::Network => matches!(contact.symptom, Unresolved | Unreachable),
            Cause::Address => matches!(contact.symptom, Unreachable | Unserved),
            Cause::Step | Cause::Target => true,
        }
    }

    /// The same for a target that is in such an incident. A proxy that is starting or stopping also
    /// breaks off handshakes, and that is no new fault.
    pub(super) fn lasts_in(self, result: &CheckResult) -> bool {
        self.shows_in(result)
            || (self == Cause::Address && result.contact.symptom == Symptom::Garbled)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct CauseSet(u8);

impl CauseSet {
    /// Those that are judged by when the failures began.
    pub(super) const BY_ONSET: CauseSet = CauseSet(!(1 << Cause::Certificate as u8));

    pub(super) fn insert(&mut self, cause: Cause) {
        self.0 |= 1 << cause as u8;
    }

    pub(super) fn contains(self, cause: Cause) -> bool {
        self.0 & (1 << cause as u8) != 0
    }
}
