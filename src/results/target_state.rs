//! A target's state, which follows its results but only as fast as the thresholds let it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{CheckResult, Reason};

/// Microseconds since 1970, in half the size of a `Timestamp`.
pub(crate) type Micros = i64;

/// Ordered from best to worst, except for `Unknown`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TargetState {
    Up,
    Degraded,
    Down,
    Unknown,
}

impl TargetState {
    pub(crate) const ALL: [TargetState; 4] = [Self::Up, Self::Degraded, Self::Down, Self::Unknown];

    pub(crate) fn name(self) -> &'static str {
        match self {
            TargetState::Up => "up",
            TargetState::Degraded => "degraded",
            TargetState::Down => "down",
            TargetState::Unknown => "unknown",
        }
    }

    /// Whether it calls for an incident.
    pub(crate) fn is_troubled(self) -> bool {
        matches!(self, TargetState::Degraded | TargetState::Down)
    }
}

/// How many consecutive results it takes to change a state or a verdict.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Thresholds {
    pub(crate) failure: u32,
    pub(crate) success: u32,
}

impl Thresholds {
    pub(crate) const AT_ONCE: Thresholds = Thresholds {
        failure: 1,
        success: 1,
    };
}

/// A target's consecutive results of the same kind.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Streak {
    /// How many have all passed, or have all failed.
    same_verdict: u32,
    /// How many have all been clean passes, or have all had a problem.
    same_health: u32,
    /// When the first of those came.
    pub(crate) since: Timestamp,
    /// When the first attempt with the present verdict began, and when the last that passed did.
    pub(crate) verdict_began: Micros,
    pub(crate) last_pass: Micros,
    /// The reason of the last result that had a problem, if there was one.
    pub(crate) last_problem: Reason,
    /// The target has not been checked since, because `when` was false.
    pub(crate) is_paused: bool,
}

impl Streak {
    pub(crate) fn new(since: Timestamp) -> Streak {
        Streak {
            same_verdict: 1,
            same_health: 1,
            since,
            verdict_began: since.as_microsecond(),
            last_pass: Micros::MIN,
            last_problem: Reason::Unhealthy,
            is_paused: false,
        }
    }
}

/// What is known of a target before a result.
#[derive(Clone, Copy)]
pub(crate) enum Past<'a> {
    /// It has no result. This is the state to go on from.
    Assumed(TargetState),
    Result(&'a CheckResult),
    /// Its last result is from before a suspension, or before `when` was false.
    Paused(&'a CheckResult),
}

impl<'a> Past<'a> {
    pub(crate) fn result(self) -> Option<&'a CheckResult> {
        match self {
            Past::Assumed(_) => None,
            Past::Result(result) | Past::Paused(result) => Some(result),
        }
    }
}

impl CheckResult {
    /// Continues the counters and the streak from the target's past, and sets its state.
    pub(crate) fn follow(&mut self, past: Past<'_>, thresholds: Thresholds) {
        let (ok, is_clean) = (self.ok(), self.problem().is_none());
        (self.runs, self.failures) = (1, u64::from(!ok));
        (self.since, self.streak) = (self.finished_at, Streak::new(self.finished_at));
        self.streak.verdict_began = self.started_at();
        if let Some(earlier) = past.result() {
            self.streak.last_pass = earlier.streak.last_pass;
            self.streak.last_problem = earlier.streak.last_problem;
            self.is_consequence =
                earlier.is_consequence && ok && earlier.state == TargetState::Down;
            if !ok && self.expiry.is_none() {
                self.last_expiry = earlier.known_expiry().cloned();
            }
            self.runs += earlier.runs;
            self.failures += earlier.failures;
            if earlier.ok() == ok {
                self.since = earlier.since;
                self.streak.verdict_began = earlier.streak.verdict_began;
                self.streak.same_verdict = earlier.streak.same_verdict.saturating_add(1);
            }
            if earlier.problem().is_none() == is_clean {
                self.streak.since = earlier.streak.since;
                self.streak.same_health = earlier.streak.same_health.saturating_add(1);
            }
        }
        if ok {
            self.streak.last_pass = self.started_at();
        }
        self.streak.last_problem = self.problem().unwrap_or(self.streak.last_problem);
        let before = match past {
            Past::Assumed(state) => state,
            Past::Result(earlier) => earlier.state,
            // Its incident has ended, so neither an old state nor an old start may open the next.
            Past::Paused(_) => {
                self.streak.since = self.finished_at;
                self.streak.verdict_began = self.started_at();
                TargetState::Unknown
            }
        };
        self.state = next_state(before, ok, is_clean, self.streak, thresholds);
    }
}

fn next_state(
    before: TargetState,
    ok: bool,
    is_clean: bool,
    streak: Streak,
    Thresholds { failure, success }: Thresholds,
) -> TargetState {
    use TargetState::{Degraded, Down, Unknown, Up};
    match before {
        _ if !ok && streak.same_verdict >= failure => Down,
        _ if is_clean && streak.same_health >= success => Up,
        Down if ok && streak.same_verdict >= success => Degraded,
        Up | Unknown if !is_clean && streak.same_health >= failure => Degraded,
        Unknown if ok => Up,
        unchanged => unchanged,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Results are `.` for a pass, `w` for a warning and `x` for a failure, with `|` for a pause.
    /// States are `U`, `G` for degraded, `D` and `?`.
    fn states(results: &str, failure: u32, success: u32) -> String {
        let (mut last, mut is_paused) = (None::<CheckResult>, false);
        let step = |letter| {
            if letter == '|' {
                is_paused = true;
                return letter;
            }
            let mut result = CheckResult::new("t".into(), Timestamp::UNIX_EPOCH);
            result.reason = (letter == 'x').then_some(Reason::Status);
            result.warning = (letter == 'w').then_some(Reason::Slow);
            let past = match &last {
                None => Past::Assumed(TargetState::Unknown),
                Some(last) if std::mem::take(&mut is_paused) => Past::Paused(last),
                Some(last) => Past::Result(last),
            };
            result.follow(past, Thresholds { failure, success });
            ['U', 'G', 'D', '?'][last.insert(result).state as usize]
        };
        results.chars().map(step).collect()
    }

    #[test]
    fn a_state_turns_after_a_threshold_of_results_in_a_row() {
        for (results, failure, success, expected) in [
            (".xw.", 1, 1, "UDGU"),
            (".xx.xx.xxx.", 3, 1, "UUUUUUUUUDU"),
            (".x.x...", 1, 3, "UDDDDDU"),
            (".ww.www.", 3, 1, "UUUUUUGU"),
            // Failing and warning by turns is not well, though it is never down.
            (".xwxwxx", 2, 1, "UUGGGGD"),
            (".xw..", 1, 2, "UDDGU"),
        ] {
            assert_eq!(states(results, failure, success), expected, "{results}");
        }
    }

    #[test]
    fn a_new_target_is_up_at_its_first_pass_and_down_only_after_the_threshold() {
        assert_eq!(states("xxx", 3, 3), "??D");
        assert_eq!(states("xx.", 3, 3), "??U");
        assert_eq!(states("www", 3, 3), "UUG");
    }

    #[test]
    fn a_pause_keeps_the_count_but_not_the_state() {
        assert_eq!(states(".xx|x", 3, 3), "UUU|D");
        assert_eq!(states("xxx|x", 3, 3), "??D|D");
        assert_eq!(states("xxx|.", 3, 3), "??D|U");
    }
}
