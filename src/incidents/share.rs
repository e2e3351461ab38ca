//! Judges whether the failures among some targets have one cause. It knows nothing of incidents.

use std::collections::{HashMap, HashSet};

use super::Cause;
use crate::results::{CheckResult, Micros};

/// How long a share waits for the targets that have no new result.
pub(super) const PATIENCE: Micros = 120_000_000;
/// With fewer, it is likelier that those hosts are down than that canaryd is cut off.
const LEAST_HOSTS: usize = 3;

/// The latest result of one of the targets that could share the cause.
#[derive(Clone, Copy)]
pub(super) struct Vote<'a> {
    pub(super) result: &'a CheckResult,
    /// It fails in the way that the cause would make it.
    pub(super) is_bad: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Judgement {
    /// Failures that began by this time are the targets' own: others went on passing after them.
    pub(super) own_until: Micros,
    /// On the later failures.
    pub(super) verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Shared(Onset),
    /// Some targets have not been heard since the first failure.
    Pending {
        due: Micros,
    },
    NotShared,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Onset {
    pub(super) first_failure: Micros,
    /// The last pass before that. Any failure that began later may have the same cause.
    pub(super) last_pass: Micros,
}

/// Goes through the failures from the oldest, to the first that others did not outlast.
pub(super) fn judge(cause: Cause, votes: &[Vote<'_>], now: Micros) -> Judgement {
    let timeline = Timeline::new(cause, votes);
    let mut own_until = Micros::MIN;
    let mut verdict = Verdict::NotShared;
    for (earlier, &(failed, began)) in timeline.failures.iter().enumerate() {
        let (bad, population) = (timeline.failures.len() - earlier, votes.len() - earlier);
        let passes = after(&timeline.passes, failed);
        // Those that failed with it have not passed since.
        let with_it = bad.saturating_sub(after(&timeline.passes_of_the_bad, failed));
        let heard = bad + after(&timeline.other_finishes, began - 1);
        let is_enough = with_it >= cause.minimum() && is_majority(cause, with_it, heard);
        let is_due = timeline.is_due(failed, now);
        if failed <= own_until
            || passes * 2 >= population
            || timeline.last_answer > failed
            || (is_due && !is_enough && passes > 0)
        {
            own_until = failed;
            continue;
        }
        let counted = votes.iter().filter(|vote| match vote.is_bad {
            true => vote.failed_at() >= failed,
            false => vote.finished_at() >= began,
        });
        if population < cause.minimum() || !has_enough_hosts(cause, votes, failed) {
            break;
        }
        if !is_due {
            verdict = Verdict::Pending {
                due: failed + PATIENCE,
            };
        } else if is_enough && !holds_by_namespace(counted) {
            // That count takes a pass over all votes, so it is not repeated for each later failure.
            own_until = own_until.max(timeline.last_outlived(now));
        } else if is_enough && !is_recovering(votes, failed, now) {
            verdict = Verdict::Shared(timeline.onset(failed));
        }
        break;
    }
    Judgement { own_until, verdict }
}

/// Whether a cause that was found at `onset` is still there.
pub(super) fn still_holds(cause: Cause, votes: &[Vote<'_>], onset: Onset, now: Micros) -> bool {
    let since = onset.first_failure;
    let counted = || {
        votes
            .iter()
            .filter(|vote| vote.is_bad || vote.started_at() > since)
    };
    let (bad, heard) = (
        counted().filter(|vote| vote.is_bad).count(),
        counted().count(),
    );
    // Targets that are removed, while all the rest still fail, do not end it.
    (bad >= cause.minimum() || bad == heard)
        && is_majority(cause, bad, heard)
        && holds_by_namespace(counted())
        && last_remote_answer(cause, votes) <= since
        && !is_recovering(votes, since, now)
}

impl Vote<'_> {
    fn failed_at(&self) -> Micros {
        self.result.problem_since().as_microsecond()
    }

    fn started_at(&self) -> Micros {
        self.result.started_at()
    }

    fn finished_at(&self) -> Micros {
        self.result.finished_at.as_microsecond()
    }
}

/// The votes' times, each list in order.
struct Timeline {
    /// When each bad vote's first failed attempt ended, and when it began.
    failures: Vec<(Micros, Micros)>,
    /// When the latest results came of the votes that are not bad.
    other_finishes: Vec<Micros>,
    oldest_finish: Micros,
    /// When each target's last pass began. A pass that was under way proves nothing.
    passes: Vec<Micros>,
    passes_of_the_bad: Vec<Micros>,
    last_answer: Micros,
}

impl Timeline {
    fn new(cause: Cause, votes: &[Vote<'_>]) -> Timeline {
        fn sorted(times: impl Iterator<Item = Micros>) -> Vec<Micros> {
            let mut times: Vec<_> = times.collect();
            times.sort_unstable();
            times
        }
        let mut bad: Vec<_> = votes.iter().filter(|vote| vote.is_bad).collect();
        bad.sort_by_cached_key(|vote| vote.failed_at());
        let last_pass = |vote: &Vote| vote.result.streak.last_pass;
        Timeline {
            failures: (bad
                .iter()
                .map(|it| (it.failed_at(), it.result.streak.verdict_began)))
            .collect(),
            other_finishes: sorted(votes.iter().filter(|it| !it.is_bad).map(Vote::finished_at)),
            oldest_finish: votes
                .iter()
                .map(Vote::finished_at)
                .min()
                .unwrap_or(Micros::MAX),
            passes: sorted(votes.iter().map(last_pass)),
            passes_of_the_bad: sorted(bad.iter().map(|vote| last_pass(vote))),
            last_answer: last_remote_answer(cause, votes),
        }
    }

    /// A failure in the future means that the clock was set back, and waiting for it would hide it.
    fn is_due(&self, failed: Micros, now: Micros) -> bool {
        self.oldest_finish >= failed || (now - failed).abs() >= PATIENCE
    }

    /// The latest failure that is due, and after which some target has passed.
    fn last_outlived(&self, now: Micros) -> Micros {
        let mut times = self.failures.iter().rev().map(|(failed, _)| *failed);
        let outlived = times.find(|time| self.is_due(*time, now) && after(&self.passes, *time) > 0);
        outlived.unwrap_or(Micros::MIN)
    }

    fn onset(&self, first_failure: Micros) -> Onset {
        let before = &self.passes[..self.passes.len() - after(&self.passes, first_failure)];
        Onset {
            first_failure,
            last_pass: before.last().copied().unwrap_or(Micros::MIN),
        }
    }
}

/// How many of `times`, which are in order, are later than `time`.
fn after(times: &[Micros], time: Micros) -> usize {
    times.len() - times.partition_point(|other| *other <= time)
}

fn is_majority(cause: Cause, bad: usize, heard: usize) -> bool {
    match cause {
        Cause::Network => bad * 10 >= heard * 9,
        _ => bad * 2 > heard,
    }
}

fn has_enough_hosts(cause: Cause, votes: &[Vote<'_>], since: Micros) -> bool {
    let mut hosts = HashSet::new();
    let mut bad = votes
        .iter()
        .filter(|vote| vote.is_bad && vote.failed_at() >= since);
    cause != Cause::Network
        || bad.any(|vote| hosts.insert(vote.result.contact.host) && hosts.len() >= LEAST_HOSTS)
}

/// When the last attempt began that shows canaryd not to be cut off. This machine itself counts as
/// remote only where nothing else fails. It bears on no other cause.
fn last_remote_answer(cause: Cause, votes: &[Vote<'_>]) -> Micros {
    if cause != Cause::Network {
        return Micros::MIN;
    }
    let is_all_local = votes
        .iter()
        .all(|vote| !vote.is_bad || vote.result.contact.is_loopback);
    let remote = votes
        .iter()
        .filter(|vote| is_all_local || !vote.result.contact.is_loopback);
    let answered = |vote: &Vote| match vote.result.contact.is_connected {
        true => vote.started_at(),
        false => vote.result.streak.last_pass,
    };
    remote.map(answered).max().unwrap_or(Micros::MIN)
}

/// One namespace must not outvote the others by having many objects. A target that comes from no
/// object counts by itself.
fn holds_by_namespace<'a>(votes: impl Iterator<Item = &'a Vote<'a>>) -> bool {
    let mut leads: HashMap<u32, i64> = HashMap::new();
    for vote in votes {
        *leads.entry(vote.result.contact.source).or_default() += if vote.is_bad { 1 } else { -1 };
    }
    let of_no_object = leads.remove(&0).unwrap_or(0);
    let of_namespaces = leads.values().map(|lead| if *lead > 0 { 1 } else { -1 });
    leads.len() < 2 || of_no_object + of_namespaces.sum::<i64>() > 0
}

/// Targets on a slow schedule keep their failed results long after the cause is over. So recent
/// results overrule them, if more of those are recoveries than failures.
fn is_recovering(votes: &[Vote<'_>], onset: Micros, now: Micros) -> bool {
    let recent = || {
        votes
            .iter()
            .filter(|vote| now - vote.finished_at() < PATIENCE)
    };
    let has_recovered = |vote: &&Vote| {
        vote.result.ok() && vote.result.failures > 0 && vote.result.since.as_microsecond() > onset
    };
    recent().filter(has_recovered).count() > recent().filter(|vote| vote.is_bad).count()
}
