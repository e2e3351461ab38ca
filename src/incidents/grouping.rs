//! Looks for one kind of shared cause: groups the targets by what they have in common, has each
//! group judged, and moves targets into and out of shared incidents accordingly.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::ledger::Ledger;
use super::records::{Claim, SharedKey, StepView, Target, needs_record};
use super::share::{self, Onset, PATIENCE, Verdict, Vote};
use super::shared::{Identity, SharedIncidents, commonest};
use super::{Cause, Outcome, StepId};
use crate::results::{CertificateId, CheckResult, Micros, Peer, TargetState, text};

pub(super) struct Grouping<'a, 'b> {
    pub(super) cause: Cause,
    pub(super) steps: &'a [StepView<'a>],
    pub(super) targets: &'b mut [Target<'a>],
    pub(super) shared: &'b mut SharedIncidents,
    pub(super) ledger: &'b mut Ledger,
    /// What an incident of the network is called.
    pub(super) site: &'b Arc<str>,
}

/// What some targets of one tenant have in common.
#[derive(PartialEq, Eq, Hash)]
enum Common<'a> {
    Network,
    Certificate(&'a CertificateId),
    Address(&'a Peer),
    Step(&'a StepId),
}

type GroupKey<'a> = (Option<&'a Arc<str>>, Common<'a>);

/// The targets that may have one cause.
struct Candidates<'a> {
    identity: Identity,
    subject: Arc<str>,
    open: Option<SharedKey>,
    /// The indexes of those that have a record.
    targets: Vec<usize>,
    healthy: Vec<&'a CheckResult>,
}

impl<'a> Grouping<'a, '_> {
    /// Gives the time at which a share that is still pending is due.
    pub(super) fn apply(mut self) -> Option<Micros> {
        let mut frozen = self.review_members();
        let groups = self.candidates();
        let judge = |mut group: Candidates<'a>| {
            group.targets.extend(
                group
                    .open
                    .and_then(|key| frozen.remove(&key))
                    .unwrap_or_default(),
            );
            self.judge(&group)
        };
        groups.into_iter().filter_map(judge).min()
    }

    fn now(&self) -> Micros {
        self.ledger.now.as_microsecond()
    }

    fn is_member(&self, target: &Target<'_>) -> bool {
        let shared = target.shared_key().and_then(|key| self.shared.get(key));
        shared.is_some_and(|shared| shared.incident.cause == self.cause)
    }

    /// Lets go of the members that now have another problem. Gives those that have no new result.
    fn review_members(&mut self) -> BTreeMap<SharedKey, Vec<usize>> {
        let mut frozen: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for index in 0..self.targets.len() {
            let target = &self.targets[index];
            let Some(key) = target.shared_key().filter(|_| self.is_member(target)) else {
                continue;
            };
            let has_place = common(self.cause, target.step, target.result).is_some();
            if target.is_frozen() {
                frozen.entry(key).or_default().push(index);
            } else if self.cause != Cause::Certificate && target.result.state != TargetState::Down {
                self.release(index, Outcome::Recovered);
            } else if target.is_confirmed() && !(has_place && self.cause.lasts_in(target.result)) {
                self.release(index, Outcome::Merged);
            }
        }
        frozen
    }

    fn release(&mut self, index: usize, outcome: Outcome) {
        let holder = std::mem::take(&mut self.targets[index].record.holder);
        self.shared.leave(holder, outcome, self.ledger);
    }

    /// Whether the target counts for the cause, as far as its own record tells.
    fn is_suspect(&self, target: &Target<'_>) -> bool {
        match self.is_member(target) {
            true => target.is_frozen() || self.cause.lasts_in(target.result),
            false => {
                self.cause.shows_in(target.result)
                    && target.claim != Claim::Shared
                    && !target.record.ruled_out.contains(self.cause)
            }
        }
    }

    /// The groups that are worth judging. Only for these are the healthy targets gone through.
    fn candidates(&mut self) -> Vec<Candidates<'a>> {
        let mut places: HashMap<GroupKey<'a>, usize> = HashMap::new();
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (index, target) in self.targets.iter().enumerate() {
            if let Some(key) =
                common(self.cause, target.step, target.result).filter(|_| !target.is_frozen())
            {
                let place = *places.entry(key).or_insert(groups.len());
                groups.resize_with(groups.len().max(place + 1), Vec::new);
                groups[place].push(index);
            }
        }
        let mut populations = vec![0; groups.len()];
        let has_open = self.shared.has_any(self.cause);
        let is_live = |targets: &Vec<usize>| {
            let suspects = targets
                .iter()
                .map(|index| &self.targets[*index])
                .filter(|it| self.is_suspect(it));
            let is_recent = |it: &Target| {
                (self.now() - it.result.problem_since().as_microsecond()).abs() < PATIENCE
            };
            let count = suspects.clone().count();
            count >= self.cause.minimum()
                || (count > 0 && has_open)
                || suspects.into_iter().any(is_recent)
        };
        let live: Vec<bool> = groups.iter().map(is_live).collect();
        places.retain(|_, place| live[*place]);
        let mut healthy: Vec<(usize, &CheckResult)> = Vec::new();
        for step in self
            .steps
            .iter()
            .filter(|step| !places.is_empty() && !step.is_frozen)
        {
            let results = step.result.results.iter().filter(|it| !needs_record(it));
            let place_of = |result| places.get(&common(self.cause, step, result)?);
            healthy.extend(results.filter_map(|result| Some((*place_of(result)?, result))));
        }
        healthy
            .iter()
            .for_each(|(place, _)| populations[*place] += 1);
        let mut candidates = BTreeMap::new();
        for (place, targets) in groups
            .into_iter()
            .enumerate()
            .filter(|(place, _)| live[*place])
        {
            if has_open || targets.len() + populations[place] >= self.cause.minimum() {
                candidates.extend(self.name(targets).map(|named| (place, named)));
            }
        }
        for (place, result) in healthy {
            if let Some(group) = candidates.get_mut(&place) {
                group.healthy.push(result);
            }
        }
        candidates.into_values().collect()
    }

    fn name(&self, targets: Vec<usize>) -> Option<Candidates<'a>> {
        let first = &self.targets[*targets.first()?];
        let (tenant, common) = common(self.cause, first.step, first.result)?;
        let subject: Arc<str> = match common {
            Common::Network => self.site.clone(),
            Common::Certificate(it) => {
                format!("{} sha256:{}", text::label(&it.subject), it.fingerprint()).into()
            }
            Common::Address(peer) => peer.to_string().into(),
            Common::Step(step) => step.name.clone(),
        };
        let identity = Identity::new(self.cause, tenant.cloned(), &subject, first.step.id);
        Some(Candidates {
            open: self.shared.find(&identity),
            identity,
            subject,
            targets,
            healthy: Vec::new(),
        })
    }

    fn judge(&mut self, group: &Candidates<'a>) -> Option<Micros> {
        for &index in &group.targets {
            let target = &self.targets[index];
            // It has moved to another address or certificate, and fails there.
            if self.is_member(target) && target.shared_key() != group.open && target.is_confirmed()
            {
                self.release(index, Outcome::Merged);
            }
        }
        let (mut bad, votes) = self.votes(group);
        let verdict = self.verdict(group, &bad, &votes);
        bad.retain(|index| self.is_suspect(&self.targets[*index]));
        if let Verdict::Shared(onset) = verdict {
            self.share(group, &bad, onset);
        } else if let Some(key) = group.open {
            self.wind_down(key, &bad, verdict);
        }
        for &index in &bad {
            let claim = match verdict {
                Verdict::Shared(_) => Claim::Shared,
                _ if self.is_member(&self.targets[index]) => Claim::Shared,
                Verdict::Pending { .. } => Claim::Pending,
                Verdict::NotShared => continue,
            };
            self.targets[index].claim = claim;
        }
        match verdict {
            Verdict::Pending { due } => Some(due),
            Verdict::Shared(_) | Verdict::NotShared => None,
        }
    }

    /// The indexes of the targets that vote for the cause, and all votes. A failure that is known to
    /// have another cause counts neither way.
    fn votes(&self, group: &Candidates<'a>) -> (Vec<usize>, Vec<Vote<'a>>) {
        let targets = || {
            group
                .targets
                .iter()
                .map(|index| (*index, &self.targets[*index]))
        };
        let suspects = || targets().map(|(_, it)| it).filter(|it| self.is_suspect(it));
        let reason = commonest(suspects().filter_map(|it| it.result.reason));
        let lasting =
            (group.open.and_then(|key| self.shared.get(key))).filter(|it| it.over_since.is_none());
        let joins_after = lasting.map_or(Micros::MIN, |shared| shared.onset.last_pass);
        let (mut bad, mut votes) = (Vec::new(), Vec::new());
        for (index, target) in targets() {
            let result = target.result;
            let could_join = || match self.cause {
                Cause::Certificate => true,
                Cause::Step if result.reason != reason => false,
                _ => result.problem_since().as_microsecond() > joins_after,
            };
            let is_bad = self.is_suspect(target) && (self.is_member(target) || could_join());
            let looks_alike = self.cause.shows_in(result)
                && (self.cause != Cause::Step || result.reason == reason);
            if is_bad {
                bad.push(index);
            }
            if is_bad || result.ok() || !(looks_alike || target.claim == Claim::Shared) {
                votes.push(Vote { result, is_bad });
            }
        }
        votes.extend(group.healthy.iter().map(|result| Vote {
            result,
            is_bad: false,
        }));
        (bad, votes)
    }

    fn verdict(&mut self, group: &Candidates<'a>, bad: &[usize], votes: &[Vote<'_>]) -> Verdict {
        let (cause, now) = (self.cause, self.now());
        let open = group.open.and_then(|key| self.shared.get(key));
        if cause == Cause::Certificate {
            // That they have the same certificate is proof enough, whenever each began to fail.
            let confirmed = bad
                .iter()
                .filter(|index| self.targets[**index].is_confirmed());
            return match open.is_some() || confirmed.count() >= cause.minimum() {
                true => Verdict::Shared(Onset {
                    first_failure: now,
                    last_pass: Micros::MIN,
                }),
                false => Verdict::NotShared,
            };
        }
        if let Some(open) = open.filter(|open| open.over_since.is_none()) {
            return match share::still_holds(cause, votes, open.onset, now) {
                true => Verdict::Shared(open.onset),
                false => Verdict::NotShared,
            };
        }
        let judgement = share::judge(cause, votes, now);
        for &index in bad {
            let target = &mut self.targets[index];
            if target.result.problem_since().as_microsecond() <= judgement.own_until {
                target.record.ruled_out.insert(cause);
            }
        }
        judgement.verdict
    }

    /// Puts those of `bad` that are down into the group's incident.
    fn share(&mut self, group: &Candidates<'a>, bad: &[usize], onset: Onset) {
        let joins = |index: &usize| {
            let target = &self.targets[*index];
            let is_down = target.result.state == TargetState::Down;
            target.is_confirmed()
                && (is_down || self.cause == Cause::Certificate)
                && !self.is_member(target)
        };
        let joiners: Vec<usize> = bad.iter().copied().filter(joins).collect();
        // Those that are still under their thresholds count for the labels, or each would start a
        // new incident as it joined.
        let failing = bad
            .iter()
            .map(|index| &self.targets[*index])
            .filter(|it| !it.is_frozen());
        let key = match group.open {
            Some(key) if joiners.is_empty() => Some(key),
            Some(key) => {
                let outsiders = failing.filter(|it| it.shared_key() != Some(key));
                self.shared.admit(key, outsiders, self.ledger);
                Some(key)
            }
            // A cause that comes before this one may yet take them.
            None if joiners.is_empty() || failing.clone().any(|it| it.claim == Claim::Pending) => {
                None
            }
            None => {
                let (identity, subject) = (group.identity.clone(), group.subject.clone());
                self.shared
                    .open(identity, subject, onset, failing, self.ledger)
            }
        };
        let Some((key, shared)) = key.and_then(|key| Some((key, self.shared.get_mut(key)?))) else {
            return;
        };
        (shared.onset, shared.over_since) = (onset, None);
        for index in joiners {
            self.shared.join(key, &mut self.targets[index], self.ledger);
        }
    }

    /// The cause is over. A member that has failed again since then has a fault of its own, unless
    /// that may be the start of the cause's return.
    fn wind_down(&mut self, key: SharedKey, bad: &[usize], verdict: Verdict) {
        let now = self.now();
        let Some(shared) = self.shared.get_mut(key) else {
            return;
        };
        let over_since = *shared
            .over_since
            .insert(shared.over_since.map_or(now, |it| it.min(now)));
        for &index in bad {
            let target = &mut self.targets[index];
            let has_failed_since = target.is_confirmed() && target.result.started_at() > over_since;
            let is_alone =
                verdict == Verdict::NotShared || target.record.ruled_out.contains(self.cause);
            if target.shared_key() == Some(key) && has_failed_since && is_alone {
                target.record.ruled_out.insert(self.cause);
                self.release(index, Outcome::Merged);
            }
        }
    }
}

/// None if the target cannot have such a cause.
fn common<'a>(cause: Cause, step: &StepView<'a>, result: &'a CheckResult) -> Option<GroupKey<'a>> {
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
