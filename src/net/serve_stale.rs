//! While canaryd's own name server is down, checks dial the addresses that it gave last (RFC 8767).
//! The fault is then reported once, as a stale step, and not as a failure of every target.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Net;
use crate::results::Failure;

pub(super) const STALE_FOR: Duration = Duration::from_secs(3600);
/// How long a name server has to reply to a probe, and how long the probe's outcome is cached. A
/// probe is sent when a query has had no reply for half as long.
pub(super) const PROBE_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct CachedAddresses {
    pub(super) ips: Arc<[IpAddr]>,
    pub(super) is_stale: bool,
    confirmed: Instant,
}

impl Net {
    /// The answer to `asking` and how long to cache it, or the earlier addresses if the name server
    /// is silent. SERVFAIL counts as a reply, since it is how a name's own servers fail, and the
    /// name's users would get it too.
    pub(super) async fn answer_or_stale(
        &self,
        asking: impl Future<Output = Result<(Arc<[IpAddr]>, Duration), Failure>>,
        earlier: Option<CachedAddresses>,
    ) -> Result<(CachedAddresses, Duration), Failure> {
        let asking = pin!(async {
            let (ips, lifetime) = asking.await?;
            let known = CachedAddresses {
                ips,
                is_stale: false,
                confirmed: Instant::now(),
            };
            Ok::<_, Failure>((known, lifetime))
        });
        let Some(earlier) = earlier.filter(|known| known.confirmed.elapsed() < STALE_FOR) else {
            return asking.await;
        };
        tokio::select! {
            biased;
            answer = asking => match answer {
                Err(failure) if failure.is_unanswered => {}
                answer => return answer,
            },
            () = self.name_server_silent() => {}
        }
        Ok((
            CachedAddresses {
                is_stale: true,
                ..earlier
            },
            PROBE_WAIT,
        ))
    }

    /// Never resolves while the name server replies to other questions.
    async fn name_server_silent(&self) {
        loop {
            tokio::time::sleep(self.probe_wait / 2).await;
            let probe = |_| async {
                let replies = self.resolver()?.replies_within(self.probe_wait).await?;
                Ok((replies, PROBE_WAIT))
            };
            let question = (self.resolver, self.probe_wait);
            if self.shared.server_probes.get(question, probe).await == Ok(false) {
                return;
            }
        }
    }

    /// A copy that tracks one step's use of stale addresses. The probe is shortened to fit
    /// `timeout`, or the check would time out before an outage is detected.
    pub(crate) fn for_one_step(&self, timeout: Duration) -> Net {
        Net {
            used_stale: Arc::default(),
            probe_wait: PROBE_WAIT.min(timeout / 3),
            ..self.clone()
        }
    }

    pub(crate) fn has_used_stale(&self) -> bool {
        self.used_stale.load(Ordering::Relaxed)
    }
}
