//! Leader election through a Lease. Replicas never compare clocks: a Lease has run out when this
//! replica has seen it unchanged for its whole duration.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::client::{Client, Fault, Request, Resource};
use super::mirror::fields;
use crate::spec::Key;
use crate::value::Value;

const DURATION: Duration = Duration::from_secs(15);
/// For how long after a renewal the leader starts writes. The rest is for them to arrive.
const WRITING_TIME: Duration = Duration::from_secs(10);
const RENEWAL_PAUSE: Duration = Duration::from_secs(3);
const STANDBY_PAUSE: Duration = Duration::from_secs(1);
/// A standby that could not read the Lease for this long begins its wait anew: the leader may
/// have been cut off too, and is given the time to renew.
const LONGEST_BLINDNESS: Duration = Duration::from_secs(5);
const RELEASE_TIME: Duration = Duration::from_secs(2);

/// Whether this replica leads. None until the Lease has first been read.
pub(super) type Leadership = watch::Receiver<Option<bool>>;

pub(crate) struct Lease {
    client: Arc<Client>,
    key: Key,
    identity: String,
    is_leader: watch::Sender<Option<bool>>,
}

/// The Lease as it was last read or written.
struct Sighting {
    lease: Value,
    unchanged_since: Instant,
    at: Instant,
}

impl Lease {
    pub(crate) fn new(client: Arc<Client>, key: Key, identity: String) -> Lease {
        Lease {
            client,
            key,
            identity,
            is_leader: watch::Sender::new(None),
        }
    }

    pub(super) fn leadership(&self) -> Leadership {
        self.is_leader.subscribe()
    }

    /// Never ends. A leader that cannot reach the Lease stays one until it sees another.
    pub(super) async fn contend(&self) {
        let (mut last, mut last_fault) = (None, None);
        loop {
            let fault = self.turn(&mut last).await.err();
            match &fault {
                _ if fault == last_fault => {}
                None | Some(Fault::Outdated) => {}
                Some(fault) => tracing::warn!(lease = %self.key, "{fault}"),
            }
            let has_renewed = fault.is_none() && self.leads();
            last_fault = fault;
            sleep(if has_renewed {
                RENEWAL_PAUSE
            } else {
                STANDBY_PAUSE
            })
            .await;
        }
    }

    /// Hands the Lease back, so that a standby need not wait for it to run out.
    pub(crate) async fn release(&self) {
        self.client.allow_writes_until(None);
        let handing_back = async {
            // A renewal that was on its way may land between the two requests.
            while self.hand_back().await == Err(Fault::Outdated) {}
        };
        if self.leads() {
            timeout(RELEASE_TIME, handing_back).await.ok();
        }
    }

    async fn hand_back(&self) -> Result<(), Fault> {
        let lease = self.send(Request::Get).await?;
        if holder(&lease) == self.identity {
            let spec = fields(&lease["spec"]).without("holderIdentity");
            self.send(Request::Update(
                &fields(&lease).with("spec", spec.into()).into(),
            ))
            .await?;
        }
        Ok(())
    }

    fn leads(&self) -> bool {
        *self.is_leader.borrow() == Some(true)
    }

    async fn turn(&self, last: &mut Option<Sighting>) -> Result<(), Fault> {
        // The holder knows what the Lease says, for as long as its renewals go through.
        let lease = match last.take_if(|last| holder(&last.lease) == self.identity) {
            Some(own) => own.lease,
            None => self.send(Request::Get).await?,
        };
        let sighting = Sighting::after(last.as_ref(), lease);
        let sighting = last.insert(sighting);
        let holder = holder(&sighting.lease);
        if !holder.is_empty() && holder != self.identity {
            self.client.allow_writes_until(None);
            self.set_leader(false, holder);
            if !sighting.has_run_out() {
                return Ok(());
            }
        }
        let (claim, asked) = (self.claim(&sighting.lease), Instant::now());
        let request = match sighting.lease.is_null() {
            true => Request::Create(&claim),
            false => Request::Update(&claim),
        };
        last.take_if(|last| self::holder(&last.lease) == self.identity);
        *last = Some(Sighting::after(None, self.send(request).await?));
        self.client.allow_writes_until(Some(asked + WRITING_TIME));
        self.set_leader(true, &self.identity);
        Ok(())
    }

    /// `lease`, or a new one, as held by this replica from now on.
    fn claim(&self, lease: &Value) -> Value {
        let now = Value::from(format!("{:.6}", Timestamp::now()));
        let mut spec = fields(&lease["spec"])
            .with("holderIdentity", self.identity.as_str().into())
            .with(
                "leaseDurationSeconds",
                Value::Int(DURATION.as_secs() as i64),
            )
            .with("renewTime", now.clone());
        if holder(lease) != self.identity {
            let transitions = lease["spec"]["leaseTransitions"]
                .as_i64()
                .map_or(0, |count| count + 1);
            spec = spec
                .with("acquireTime", now)
                .with("leaseTransitions", transitions.into());
        }
        let metadata = fields(&lease["metadata"]).with("name", self.key.name.clone().into());
        Value::map([("metadata", metadata.into()), ("spec", spec.into())])
    }

    fn set_leader(&self, leads: bool, leader: &str) {
        if *self.is_leader.borrow() != Some(leads) {
            tracing::info!(lease = %self.key, leader, "{}", if leads { "leading" } else { "standing by" });
            self.is_leader.send_replace(Some(leads));
        }
    }

    async fn send(&self, request: Request<'_>) -> Result<Value, Fault> {
        self.client.send(Resource::LEASE, &self.key, request).await
    }
}

impl Sighting {
    fn after(last: Option<&Sighting>, lease: Value) -> Sighting {
        let at = Instant::now();
        let same = last
            .filter(|last| last.lease["spec"] == lease["spec"] && at - last.at < LONGEST_BLINDNESS);
        Sighting {
            unchanged_since: same.map_or(at, |same| same.unchanged_since),
            lease,
            at,
        }
    }

    fn has_run_out(&self) -> bool {
        let seconds = self.lease["spec"]["leaseDurationSeconds"].as_i64();
        let duration = seconds.map_or(DURATION, |seconds| {
            Duration::from_secs(seconds.unsigned_abs())
        });
        self.at - self.unchanged_since >= duration
    }
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}
