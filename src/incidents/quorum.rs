//! Decides whether the failures in a group of targets have one cause. It knows nothing of
//! incidents.

use std::collections::{HashMap, HashSet};

use super::Cause;
use crate::results::{CheckResult, Micros};

/// How long a decision waits for the targets that have no new result.
pub(super) const VOTE_TIMEOUT: Micros = 120_000_000;
/// With fewer hosts, it is likelier that they are down than that canaryd has lost its network.
const MIN_HOSTS: usize = 3;

/// The latest result of one of the targets that could share the cause.
#[derive(Clone, Copy)]
pub(super) struct Vote<'a> {
    pub(super) result: &'a CheckResult,
    /// The target fails in the way that the cause would produce.
    pub(super) is_affected: bool,
}

#[derive(Debug, PartialEq)]
pub(super) struct Evaluation {
    /// Failures that began by this time do not share the cause, because other targets passed later.
    pub(super) unrelated_until: Micros,
    /// The decision on the later failures.
    pub(super) decision: Decision,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decision {
    Shared(Onset),
    /// Some targets have had no result since the first failure.
    Pending {
        due: Micros,
    },
    NotShared,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Onset {
    pub(super) first_failure: Micros,
    /// The last pass before the first failure. Any failure that began later may share the cause.
    pub(super) last_pass: Micros,
}

/// Scans the failures from the oldest, skipping those after which other targets kept passing. The
/// first remaining failure is the candidate for the onset.
pub(super) fn evaluate(cause: Cause, votes: &[Vote<'_>], now: Micros) -> Evaluation {
    let vote_times = VoteTimes::new(cause, votes);
    let mut unrelated_until = Micros::MIN;
    let mut decision = Decision::NotShared;
    for (earlier, &(failed, began)) in vote_times.failures.iter().enumerate() {
        let (affected, population) = (vote_times.failures.len() - earlier, votes.len() - earlier);
        let passes = count_after(&vote_times.passes, failed);
        // A target that has passed since then did not fail together with this one.
        let concurrent =
            affected.saturating_sub(count_after(&vote_times.passes_of_affected, failed));
        let reported = affected + count_after(&vote_times.other_finishes, began - 1);
        let is_enough = concurrent >= cause.minimum() && is_majority(cause, concurrent, reported);
        let is_due = vote_times.is_due(failed, now);
        if failed <= unrelated_until
            || passes * 2 >= population
            || vote_times.last_answer > failed
            || (is_due && !is_enough && passes > 0)
        {
            unrelated_until = failed;
            continue;
        }
        let counted = votes.iter().filter(|vote| match vote.is_affected {
            true => vote.failed_at() >= failed,
            false => vote.finished_at() >= began,
        });
        if population < cause.minimum() || !has_enough_hosts(cause, votes, failed) {
            break;
        }
        if !is_due {
            decision = Decision::Pending {
                due: failed + VOTE_TIMEOUT,
            };
        } else if is_enough && !holds_by_namespace(counted) {
            // Counting by namespace scans all votes, so it is not repeated for each later failure.
            unrelated_until = unrelated_until.max(vote_times.last_outlived(now));
        } else if is_enough && !is_recovering(votes, failed, now) {
            decision = Decision::Shared(vote_times.onset(failed));
        }
        break;
    }
    Evaluation {
        unrelated_until,
        decision,
    }
}

/// Whether a cause that was found at `onset` is still there.
pub(super) fn still_holds(cause: Cause, votes: &[Vote<'_>], onset: Onset, now: Micros) -> bool {
    let since = onset.first_failure;
    let counted = || {
        votes
            .iter()
            .filter(|vote| vote.is_affected || vote.started_at() > since)
    };
    let (affected, reported) = (
        counted().filter(|vote| vote.is_affected).count(),
        counted().count(),
    );
    // Removing targets does not end the incident while all the remaining ones still fail.
    (affected >= cause.minimum() || affected == reported)
        && is_majority(cause, affected, reported)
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

/// The times of the votes, in sorted lists.
struct VoteTimes {
    /// When each affected target's first failed attempt ended, and when it began.
    failures: Vec<(Micros, Micros)>,
    /// When the latest result of each unaffected target finished.
    other_finishes: Vec<Micros>,
    oldest_finish: Micros,
    /// When each target's last pass began. A pass that was already in flight at a failure proves
    /// nothing about it.
    passes: Vec<Micros>,
    passes_of_affected: Vec<Micros>,
    last_answer: Micros,
}

impl VoteTimes {
    fn new(cause: Cause, votes: &[Vote<'_>]) -> VoteTimes {
        fn sorted(times: impl Iterator<Item = Micros>) -> Vec<Micros> {
            let mut times: Vec<_> = times.collect();
            times.sort_unstable();
            times
        }
        let mut affected: Vec<_> = votes.iter().filter(|vote| vote.is_affected).collect();
        affected.sort_by_cached_key(|vote| vote.failed_at());
        let last_pass = |vote: &Vote| vote.result.streak.last_pass;
        VoteTimes {
            failures: (affected
                .iter()
                .map(|it| (it.failed_at(), it.result.streak.verdict_began)))
            .collect(),
            other_finishes: sorted(
                votes
                    .iter()
                    .filter(|it| !it.is_affected)
                    .map(Vote::finished_at),
            ),
            oldest_finish: votes
                .iter()
                .map(Vote::finished_at)
                .min()
                .unwrap_or(Micros::MAX),
            passes: sorted(votes.iter().map(last_pass)),
            passes_of_affected: sorted(affected.iter().map(|vote| last_pass(vote))),
            last_answer: last_remote_answer(cause, votes),
        }
    }

    /// A failure in the future means that the clock was set back. Waiting for that time would delay
    /// the incident.
    fn is_due(&self, failed: Micros, now: Micros) -> bool {
        self.oldest_finish >= failed || (now - failed).abs() >= VOTE_TIMEOUT
    }

    /// The latest failure that is due, and after which some target has passed.
    fn last_outlived(&self, now: Micros) -> Micros {
        let mut times = self.failures.iter().rev().map(|(failed, _)| *failed);
        let outlived =
            times.find(|time| self.is_due(*time, now) && count_after(&self.passes, *time) > 0);
        outlived.unwrap_or(Micros::MIN)
    }

    fn onset(&self, first_failure: Micros) -> Onset {
        let before = &self.passes[..self.passes.len() - count_after(&self.passes, first_failure)];
        Onset {
            first_failure,
            last_pass: before.last().copied().unwrap_or(Micros::MIN),
        }
    }
}

/// Counts the sorted `times` that are later than `time`.
fn count_after(times: &[Micros], time: Micros) -> usize {
    times.len() - times.partition_point(|other| *other <= time)
}

fn is_majority(cause: Cause, affected: usize, reported: usize) -> bool {
    match cause {
        Cause::Network => affected * 10 >= reported * 9,
        _ => affected * 2 > reported,
    }
}

fn has_enough_hosts(cause: Cause, votes: &[Vote<'_>], since: Micros) -> bool {
    let mut hosts = HashSet::new();
    let mut affected = votes
        .iter()
        .filter(|vote| vote.is_affected && vote.failed_at() >= since);
    cause != Cause::Network
        || affected.any(|vote| hosts.insert(vote.result.contact.host) && hosts.len() >= MIN_HOSTS)
}

/// When the last attempt began that proves that canaryd has a network. Loopback targets count only
/// if all affected targets are on loopback too. Other causes ignore this.
fn last_remote_answer(cause: Cause, votes: &[Vote<'_>]) -> Micros {
    if cause != Cause::Network {
        return Micros::MIN;
    }
    let is_all_local = votes
        .iter()
        .all(|vote| !vote.is_affected || vote.result.contact.is_loopback);
    let remote = votes
        .iter()
        .filter(|vote| is_all_local || !vote.result.contact.is_loopback);
    let answered = |vote: &Vote| match vote.result.contact.is_connected {
        true => vote.started_at(),
        false => vote.result.streak.last_pass,
    };
    remote.map(answered).max().unwrap_or(Micros::MIN)
}

/// Whether the majority holds with one vote for each namespace, so that a namespace with many
/// objects cannot outvote the others. A target that comes from no object has its own vote.
fn holds_by_namespace<'a>(votes: impl Iterator<Item = &'a Vote<'a>>) -> bool {
    let mut margins: HashMap<u32, i64> = HashMap::new();
    for vote in votes {
        *margins.entry(vote.result.contact.source).or_default() +=
            if vote.is_affected { 1 } else { -1 };
    }
    let of_no_object = margins.remove(&0).unwrap_or(0);
    let of_namespaces = margins
        .values()
        .map(|margin| if *margin > 0 { 1 } else { -1 });
    margins.len() < 2 || of_no_object + of_namespaces.sum::<i64>() > 0
}

/// Targets on a slow schedule keep their failed results long after the cause is over. Recent
/// results overrule them if there are more recoveries than failures among those.
fn is_recovering(votes: &[Vote<'_>], onset: Micros, now: Micros) -> bool {
    let recent = || {
        votes
            .iter()
            .filter(|vote| now - vote.finished_at() < VOTE_TIMEOUT)
    };
    let has_recovered = |vote: &&Vote| {
        vote.result.ok() && vote.result.failures > 0 && vote.result.since.as_microsecond() > onset
    };
    recent().filter(has_recovered).count() > recent().filter(|vote| vote.is_affected).count()
}
