//! Groups targets by what they have in common, for one kind of shared cause.

use std::collections::HashMap;
use std::sync::Arc;

use super::records::{SharedKey, StepView, Target, needs_record};
use super::share::PATIENCE;
use super::shared::{Identity, SharedIncidents};
use super::{Cause, StepId};
use crate::results::{CertificateId, CheckResult, Micros, Peer, text};

pub(super) struct Search<'a, 'b> {
    pub(super) cause: Cause,
    pub(super) steps: &'a [StepView<'a>],
    pub(super) targets: &'b [Target<'a>],
    pub(super) shared: &'b SharedIncidents,
    /// What an incident of the network is called.
    pub(super) site: &'b Arc<str>,
    pub(super) now: Micros,
}

/// The targets that may have one cause.
pub(super) struct Candidates<'a> {
    pub(super) identity: Identity,
    pub(super) subject: Arc<str>,
    pub(super) open: Option<SharedKey>,
    /// The indexes of those that have a record.
    pub(super) targets: Vec<usize>,
    pub(super) healthy: Vec<&'a CheckResult>,
}

#[derive(PartialEq, Eq, Hash)]
enum Common<'a> {
    Network,
    Certificate(&'a CertificateId),
    Address(&'a Peer),
    Step(&'a StepId),
}

/// A tenant, and what some of its targets have in common.
type GroupKey<'a> = (Option<&'a Arc<str>>, Common<'a>);

#[derive(Default)]
struct Group<'a> {
    targets: Vec<usize>,
    healthy: Vec<&'a CheckResult>,
}

impl<'a> Search<'a, '_> {
    /// The groups that are worth judging, in the order of their first targets. The healthy targets
    /// are gone through only if there is one, so an old failure costs next to nothing.
    pub(super) fn candidates(
        &self,
        is_suspect: impl Fn(&Target<'a>) -> bool,
    ) -> Vec<Candidates<'a>> {
        let (minimum, has_open) = (self.cause.minimum(), self.shared.has_any(self.cause));
        let mut groups: HashMap<GroupKey<'a>, Group<'a>> = HashMap::new();
        if self.targets.iter().any(&is_suspect) {
            for (index, target) in self.targets.iter().enumerate() {
                let key = key_of(self.cause, target.step, target.result);
                if let Some(key) = key.filter(|_| !target.is_frozen()) {
                    groups.entry(key).or_default().targets.push(index);
                }
            }
        }
        groups.retain(|_, group| {
            let targets = group.targets.iter().map(|index| &self.targets[*index]);
            let mut suspects = targets.filter(|target| is_suspect(target));
            let count = suspects.clone().count();
            count >= minimum || (count > 0 && has_open) || suspects.any(|it| self.is_recent(it))
        });
        if groups.is_empty() {
            return Vec::new();
        }
        for step in self.steps.iter().filter(|step| !step.is_frozen) {
            let is_healthy = |it: &&CheckResult| !needs_record(it) && !it.is_silenced;
            for result in step.result.results.iter().filter(is_healthy) {
                let key = key_of(self.cause, step, result);
                if let Some(group) = key.and_then(|key| groups.get_mut(&key)) {
                    group.healthy.push(result);
                }
            }
        }
        groups.retain(|_, group| has_open || group.targets.len() + group.healthy.len() >= minimum);
        let mut candidates: Vec<_> = groups
            .into_iter()
            .map(|(key, group)| self.name(key, group))
            .collect();
        candidates.sort_unstable_by_key(|group| group.targets.first().copied());
        candidates
    }

    /// Others may yet turn out to have failed with it.
    fn is_recent(&self, target: &Target<'_>) -> bool {
        (self.now - target.result.problem_since().as_microsecond()).abs() < PATIENCE
    }

    fn name(&self, (tenant, common): GroupKey<'a>, group: Group<'a>) -> Candidates<'a> {
        let subject: Arc<str> = match common {
            Common::Network => self.site.clone(),
            Common::Certificate(it) => {
                format!("{} sha256:{}", text::label(&it.subject), it.fingerprint()).into()
            }
            Common::Address(peer) => peer.to_string().into(),
            Common::Step(step) => step.name.clone(),
        };
        let step = self.targets[group.targets[0]].step.id;
        let identity = Identity::new(self.cause, tenant.cloned(), &subject, step);
        Candidates {
            open: self.shared.find(&identity),
            identity,
            subject,
            targets: group.targets,
            healthy: group.healthy,
        }
    }
}

/// Whether the target's result has what this cause groups by.
pub(super) fn can_group(cause: Cause, target: &Target<'_>) -> bool {
    key_of(cause, target.step, target.result).is_some()
}

fn key_of<'a>(cause: Cause, step: &StepView<'a>, result: &'a CheckResult) -> Option<GroupKey<'a>> {
    let contact = &result.contact;
    let common = match cause {
        Cause::Network if step.tenant.is_none() && contact.host != 0 => Common::Network,
        Cause::Certificate => Common::Certificate(contact.certificate.as_deref()?),
        Cause::Address => Common::Address(contact.peer.as_deref()?),
        Cause::Step => Common::Step(step.id),
        Cause::Network | Cause::Target => return None,
    };
    Some((step.tenant, common))
}
