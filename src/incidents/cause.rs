//! The causes that an incident can have, and how each one shows in a result.

use serde::{Deserialize, Serialize};

use crate::results::{CertificateId, CheckResult, Symptom, text};

const FINGERPRINT_PREFIX: &str = " sha256:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cause {
    Network,
    Certificate,
    Address,
    Step,
    /// The incident belongs to a single target.
    Target,
}

impl Cause {
    /// In order of precedence: a target joins the first cause that fits.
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

    /// The subject of a certificate's incident.
    pub(super) fn certificate_subject(certificate: &CertificateId) -> String {
        let name = text::label(&certificate.subject);
        format!("{name}{FINGERPRINT_PREFIX}{}", certificate.fingerprint())
    }

    /// Splits an incident's subject into its name and, for a certificate, its fingerprint. The store
    /// and a status keep only the joined text, so this is the one place that takes it apart.
    pub(crate) fn split_subject(self, subject: &str) -> (&str, Option<&str>) {
        match subject.rsplit_once(FINGERPRINT_PREFIX) {
            Some((name, fingerprint)) if self == Cause::Certificate => (name, Some(fingerprint)),
            _ => (subject, None),
        }
    }

    /// The fewest affected targets that open an incident with this cause.
    pub(super) fn minimum(self) -> usize {
        match self {
            Cause::Network => 10,
            Cause::Certificate => 2,
            Cause::Address => 5,
            Cause::Step => 20,
            Cause::Target => 1,
        }
    }

    /// Whether the result has a problem that this cause would produce.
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

    /// Like `shows_in`, for a target that is already in such an incident. A proxy also breaks off
    /// handshakes while it starts or stops, which is still the same fault.
    pub(super) fn lasts_in(self, result: &CheckResult) -> bool {
        self.shows_in(result)
            || (self == Cause::Address && result.contact.symptom == Symptom::Garbled)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct CauseSet(u8);

impl CauseSet {
    /// The causes that are inferred from failures beginning at the same time.
    pub(super) const BY_ONSET: CauseSet = CauseSet(!(1 << Cause::Certificate as u8));

    pub(super) fn insert(&mut self, cause: Cause) {
        self.0 |= 1 << cause as u8;
    }

    pub(super) fn contains(self, cause: Cause) -> bool {
        self.0 & (1 << cause as u8) != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_certificates_subject_has_a_fingerprint() {
        let certificate = CertificateId {
            subject: "CN=a sha256:b".into(),
            sha256: [1; 32],
        };
        let (subject, fingerprint) = (
            Cause::certificate_subject(&certificate),
            certificate.fingerprint(),
        );
        assert_eq!(
            Cause::Certificate.split_subject(&subject),
            ("CN=a sha256:b", Some(&*fingerprint))
        );
        assert_eq!(Cause::Target.split_subject(&subject), (&*subject, None));
    }
}
