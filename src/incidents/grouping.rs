//! Groups targets by what they have in common, for one kind of shared cause.

use std::collections::HashMap;
use std::sync::Arc;

use super::quorum::VOTE_TIMEOUT;
use super::records::{SharedKey, StepView, Target, needs_record};
use super::shared::{SharedIdentity, SharedIncidents};
use super::{Cause, StepId};
use crate::results::{CertificateId, CheckResult, Micros, Peer};

pub(super) struct Grouper<'a, 'b> {
    pub(super) cause: Cause,
    pub(super) steps: &'a [StepView<'a>],
    pub(super) targets: &'b [Target<'a>],
    pub(super) shared: &'b SharedIncidents,
    /// The subject of a network incident.
    pub(super) site: &'b Arc<str>,
    pub(super) now: Micros,
}

/// A group of targets that may share the cause.
pub(super) struct Candidates<'a> {
    pub(super) identity: SharedIdentity,
    pub(super) subject: Arc<str>,
    pub(super) open: Option<SharedKey>,
    /// The indexes of the group's targets that have a record.
    pub(super) targets: Vec<usize>,
    pub(super) healthy: Vec<&'a CheckResult>,
}

#[derive(PartialEq, Eq, Hash)]
enum Attribute<'a> {
    Network,
    Certificate(&'a CertificateId),
    Address(&'a Peer),
    Step(&'a StepId),
}

/// A tenant, and the attribute that some of its targets share.
type GroupKey<'a> = (Option<&'a Arc<str>>, Attribute<'a>);

#[derive(Default)]
struct Bucket<'a> {
    targets: Vec<usize>,
    healthy: Vec<&'a CheckResult>,
}

impl<'a> Grouper<'a, '_> {
    /// Returns the groups to evaluate, in the order of their first targets. Healthy targets are
    /// scanned only if such a group exists, so a long-standing failure costs almost nothing.
    pub(super) fn candidates(
        &self,
        is_suspect: impl Fn(&Target<'a>) -> bool,
    ) -> Vec<Candidates<'a>> {
        let (minimum, has_open) = (self.cause.minimum(), self.shared.has_any(self.cause));
        let mut groups: HashMap<GroupKey<'a>, Bucket<'a>> = HashMap::new();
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
            .map(|(key, group)| self.to_candidates(key, group))
            .collect();
        candidates.sort_unstable_by_key(|group| group.targets.first().copied());
        candidates
    }

    /// Whether the failure is so recent that other targets may still turn out to share it.
    fn is_recent(&self, target: &Target<'_>) -> bool {
        (self.now - target.result.problem_since().as_microsecond()).abs() < VOTE_TIMEOUT
    }

    fn to_candidates(
        &self,
        (tenant, attribute): GroupKey<'a>,
        group: Bucket<'a>,
    ) -> Candidates<'a> {
        let subject: Arc<str> = match attribute {
            Attribute::Network => self.site.clone(),
            Attribute::Certificate(it) => Cause::certificate_subject(it).into(),
            Attribute::Address(peer) => peer.to_string().into(),
            Attribute::Step(step) => step.name.clone(),
        };
        let step = self.targets[group.targets[0]].step.id;
        let identity = SharedIdentity::new(self.cause, tenant.cloned(), &subject, step);
        Candidates {
            open: self.shared.find(&identity),
            identity,
            subject,
            targets: group.targets,
            healthy: group.healthy,
        }
    }
}

/// Whether the target's result has the attribute that this cause groups by.
pub(super) fn can_group(cause: Cause, target: &Target<'_>) -> bool {
    key_of(cause, target.step, target.result).is_some()
}

fn key_of<'a>(cause: Cause, step: &StepView<'a>, result: &'a CheckResult) -> Option<GroupKey<'a>> {
    let contact = &result.contact;
    let attribute = match cause {
        Cause::Network if step.tenant.is_none() && contact.host != 0 => Attribute::Network,
        Cause::Certificate => Attribute::Certificate(contact.certificate.as_deref()?),
        Cause::Address => Attribute::Address(contact.peer.as_deref()?),
        Cause::Step => Attribute::Step(step.id),
        Cause::Network | Cause::Target => return None,
    };
    Some((step.tenant, attribute))
}
