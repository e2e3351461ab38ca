//! The rules for one Lease, as a state machine that is told the time and does no I/O.
//!
//! Replicas never compare clocks: a Lease has expired when this replica has seen it unchanged for
//! its whole duration.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::time::Instant;

#[derive(Clone, Copy)]
pub(crate) struct Timing {
    /// How long a standby waits for a Lease that is not renewed.
    duration: Duration,
    /// How long after a renewal the leader may start writes. The rest of `duration` is for them
    /// to arrive.
    pub(super) renew_deadline: Duration,
    pub(super) retry_period: Duration,
}

impl Timing {
    pub(crate) fn new(
        duration: Duration,
        renew_deadline: Duration,
        retry_period: Duration,
    ) -> Result<Timing, &'static str> {
        if duration.subsec_nanos() != 0 || duration > Duration::from_secs(24 * 60 * 60) {
            return Err("--lease-duration must be whole seconds, and at most 1d");
        }
        if renew_deadline >= duration {
            return Err("--lease-renew-deadline must be shorter than --lease-duration");
        }
        if retry_period.is_zero() || retry_period * 2 > renew_deadline {
            return Err(
                "--lease-retry-period must be above zero, and at most half of --lease-renew-deadline",
            );
        }
        Ok(Timing {
            duration,
            renew_deadline,
            retry_period,
        })
    }

    /// Three renewals fit in the deadline, so one that is lost does not interrupt writes.
    pub(super) fn renew_period(&self) -> Duration {
        self.renew_deadline * 3 / 10
    }

    /// A standby that could not read the Lease for this long starts its wait again: the leader may
    /// have been cut off too, and gets the time to renew.
    fn max_read_gap(&self) -> Duration {
        (self.duration / 3).max(self.retry_period * 5)
    }
}

pub(super) struct Election {
    timing: Timing,
    /// As last read or written. One that does not exist yet has only its name.
    lease: Lease,
    observed: Option<Observed>,
}

#[derive(Clone, Copy)]
struct Observed {
    at: Instant,
    unchanged_since: Instant,
}

impl Election {
    pub(super) fn new(timing: Timing) -> Election {
        Election {
            timing,
            lease: Lease::default(),
            observed: None,
        }
    }

    pub(super) fn observe(&mut self, lease: Lease, now: Instant) {
        let unchanged = self.observed.filter(|last| {
            self.lease.spec == lease.spec && now - last.at < self.timing.max_read_gap()
        });
        self.observed = Some(Observed {
            at: now,
            unchanged_since: unchanged.map_or(now, |last| last.unchanged_since),
        });
        self.lease = lease;
    }

    pub(super) fn lease(&self) -> &Lease {
        &self.lease
    }

    pub(super) fn holder(&self) -> Option<&str> {
        let holder = self.lease.spec.as_ref()?.holder_identity.as_deref();
        holder.filter(|holder| !holder.is_empty())
    }

    /// Uses the duration that the holder wrote, which may differ from this replica's.
    pub(super) fn has_expired(&self) -> bool {
        let seconds = (self.lease.spec.as_ref()).and_then(|spec| spec.lease_duration_seconds);
        let duration = seconds.map_or(self.timing.duration, |seconds| {
            Duration::from_secs(seconds.unsigned_abs().into())
        });
        (self.observed).is_some_and(|last| last.at - last.unchanged_since >= duration)
    }

    /// The Lease as `holder` would acquire or renew it. It has the observed `resourceVersion`, so
    /// the API server accepts only one of two claims.
    pub(super) fn claim(&self, holder: &str, now: Timestamp) -> Lease {
        let mut lease = self.lease.clone();
        let spec = lease.spec.get_or_insert_with(LeaseSpec::default);
        if self.holder() != Some(holder) {
            spec.holder_identity = Some(holder.to_owned());
            spec.acquire_time = Some(MicroTime(now));
            spec.lease_duration_seconds = None;
            let transitions = spec.lease_transitions;
            spec.lease_transitions = Some(transitions.map_or(0, |count| count.saturating_add(1)));
        }
        // A renewal never shortens it: an earlier renewal may have been for longer.
        let seconds = i32::try_from(self.timing.duration.as_secs()).ok();
        spec.lease_duration_seconds = spec.lease_duration_seconds.max(seconds);
        spec.renew_time = Some(MicroTime(now));
        lease
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    fn election() -> Election {
        Election::new(Timing::new(seconds(15), seconds(10), seconds(1)).unwrap())
    }

    /// The first of `reads` at which the Lease counts as expired. Each is a second and a Lease.
    fn expiry<'a>(reads: impl IntoIterator<Item = (u64, &'a Lease)>) -> Option<u64> {
        let (mut standby, start) = (election(), Instant::now());
        reads.into_iter().find_map(|(second, lease)| {
            standby.observe(lease.clone(), start + seconds(second));
            standby.has_expired().then_some(second)
        })
    }

    #[test]
    fn a_lease_expires_once_seen_unchanged_for_its_duration() {
        // The times in it are decades old, and must not count.
        let first = election().claim("other", Timestamp::UNIX_EPOCH);
        let renewed = election().claim("other", Timestamp::UNIX_EPOCH + seconds(3));
        assert_eq!(expiry((0..60).map(|at| (at, &first))), Some(15));
        let reads = (0..60).map(|at| (at, if at < 10 { &first } else { &renewed }));
        assert_eq!(expiry(reads), Some(25));
    }

    #[test]
    fn the_holders_duration_counts() {
        let mut lease = election().claim("other", Timestamp::UNIX_EPOCH);
        lease.spec.as_mut().unwrap().lease_duration_seconds = Some(40);
        assert_eq!(expiry((0..60).map(|at| (at, &lease))), Some(40));
    }

    #[test]
    fn a_standby_that_was_cut_off_starts_its_wait_again() {
        let lease = election().claim("other", Timestamp::UNIX_EPOCH);
        let reads = (0..10).chain(30..60).map(|at| (at, &lease));
        assert_eq!(expiry(reads), Some(45));
    }

    #[test]
    fn only_a_new_holder_is_a_transition() {
        let mut election = election();
        let claims = ["a", "a", "b"].into_iter().zip(0..).map(|(holder, at)| {
            let lease = election.claim(holder, Timestamp::UNIX_EPOCH + seconds(at));
            election.observe(lease.clone(), Instant::now());
            let spec = lease.spec.unwrap();
            let acquired = spec.acquire_time.unwrap().0.as_second();
            (spec.lease_transitions.unwrap(), acquired)
        });
        assert_eq!(Vec::from_iter(claims), [(0, 0), (0, 0), (1, 2)]);
    }

    #[test]
    fn timings_that_could_give_two_leaders_or_none_are_refused() {
        for (millis, flag) in [
            ([2_500, 1_000, 100], "--lease-duration"),
            ([10_000, 10_000, 100], "--lease-renew-deadline"),
            ([15_000, 10_000, 6_000], "--lease-retry-period"),
            ([15_000, 10_000, 0], "--lease-retry-period"),
        ] {
            let [duration, deadline, retry] = millis.map(Duration::from_millis);
            let error = Timing::new(duration, deadline, retry).err().unwrap();
            assert!(error.starts_with(flag), "{error}");
        }
    }
}
