//! Leader election through a Lease. `election` has the rules, and this makes the requests.
//!
//! Two shards can have the same default name. The leader therefore annotates the Lease with its
//! shard, and a replica of another shard marks it as shared. From then on each shard elects on a
//! Lease of its own, and their leaders renew the shared one together, under one identity. That
//! keeps out replicas of version 0.1, which know only the shared one.

mod election;
mod name;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use kube::core::ObjectMeta;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

pub(crate) use election::Timing;
pub(crate) use name::LeaseName;

use super::client::{ApiError, Client, Resource};
use crate::spec::Key;
use election::Election;

/// The annotation that holds a shard's unique name, or `SHARED`.
const SHARD: &str = "canaryd.dev/shard";
/// Also the holder of a shared Lease.
const SHARED: &str = "shared-by-several-shards";
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

/// Whether this replica leads. None until the Lease has first been read.
pub(super) type Leadership = watch::Receiver<Option<bool>>;

/// What an election needs of the API server's client.
pub(crate) trait LeaseClient {
    async fn get_lease(&self, key: &Key) -> Result<Option<Lease>, ApiError>;
    /// Creates a Lease that has no `resourceVersion`, and replaces any other.
    async fn put_lease(&self, key: &Key, lease: &Lease) -> Result<Lease, ApiError>;
    fn allow_writes_until(&self, deadline: Option<Instant>);
}

impl LeaseClient for Client {
    async fn get_lease(&self, key: &Key) -> Result<Option<Lease>, ApiError> {
        self.get(Resource::LEASE, key).await
    }

    async fn put_lease(&self, key: &Key, lease: &Lease) -> Result<Lease, ApiError> {
        match lease.metadata.resource_version {
            None => self.create(Resource::LEASE, key, lease).await,
            Some(_) => self.replace(Resource::LEASE, key, lease).await,
        }
    }

    fn allow_writes_until(&self, deadline: Option<Instant>) {
        self.set_write_deadline(deadline);
    }
}

pub(crate) struct LeaderElector<C = Client> {
    client: Arc<C>,
    key: Key,
    unique_key: Option<Key>,
    identity: String,
    timing: Timing,
    is_leader: watch::Sender<Option<bool>>,
    is_cut_off: watch::Sender<bool>,
}

struct Elections {
    primary: Election,
    unique: Election,
    /// The last attempt ended with a write of the primary Lease, so it need not be read.
    has_renewed: bool,
}

impl<C: LeaseClient> LeaderElector<C> {
    pub(crate) fn new(
        client: Arc<C>,
        namespace: &str,
        name: &LeaseName,
        identity: String,
        timing: Timing,
    ) -> LeaderElector<C> {
        LeaderElector {
            client,
            key: Key::new(namespace, &name.primary),
            unique_key: name.unique.as_ref().map(|name| Key::new(namespace, name)),
            identity,
            timing,
            is_leader: watch::Sender::new(None),
            is_cut_off: watch::Sender::new(false),
        }
    }

    /// Sets `is_cut_off` while this replica is a standby that has not read the Lease for a whole
    /// renew deadline. Its view of the Canaries is then out of date.
    pub(crate) fn with_cut_off_flag(self, is_cut_off: watch::Sender<bool>) -> LeaderElector<C> {
        LeaderElector { is_cut_off, ..self }
    }

    pub(super) fn leadership(&self) -> Leadership {
        self.is_leader.subscribe()
    }

    /// Never ends. A leader that cannot reach the Lease stays one until it sees another, but its
    /// writes stop at the renew deadline.
    pub(super) async fn run(&self) {
        let mut elections = Elections {
            primary: Election::new(self.timing),
            unique: Election::new(self.timing),
            has_renewed: false,
        };
        let (mut last_error, mut last_answer) = (None, Instant::now());
        loop {
            let outcome = self.acquire_or_renew(&mut elections).await;
            let pause = match outcome {
                Ok(true) => self.timing.renew_period(),
                _ => self.timing.retry_period,
            };
            let error = outcome.err();
            if matches!(error, None | Some(ApiError::Conflict)) {
                last_answer = Instant::now();
            }
            let is_standby = *self.is_leader.borrow() == Some(false);
            (self.is_cut_off)
                .send_replace(is_standby && last_answer.elapsed() > self.timing.renew_deadline);
            match &error {
                _ if error == last_error => {}
                None | Some(ApiError::Conflict) => {}
                Some(error) => tracing::warn!(lease = %self.key, "{error}"),
            }
            last_error = error;
            sleep(pause).await;
        }
    }

    /// Gives up the Lease, so that a standby need not wait for it to expire.
    pub(crate) async fn release(&self) {
        self.client.allow_writes_until(None);
        let release = async {
            for key in [&self.key].into_iter().chain(&self.unique_key) {
                // A renewal that was on its way may land between the two requests.
                while self.clear_holder(key).await == Err(ApiError::Conflict) {}
            }
        };
        if *self.is_leader.borrow() == Some(true) {
            timeout(RELEASE_TIMEOUT, release).await.ok();
        }
    }

    async fn clear_holder(&self, key: &Key) -> Result<(), ApiError> {
        let mut lease = self.client.get_lease(key).await?.unwrap_or_default();
        let holder = lease.spec.as_mut().map(|spec| spec.holder_identity.take());
        if holder.flatten().as_ref() == Some(&self.identity) {
            self.client.put_lease(key, &lease).await?;
        }
        Ok(())
    }

    /// Tells whether this replica holds the Lease.
    async fn acquire_or_renew(&self, elections: &mut Elections) -> Result<bool, ApiError> {
        let primary = &mut elections.primary;
        if !std::mem::take(&mut elections.has_renewed) {
            self.read(&self.key, primary).await?;
        }
        let shard = primary.lease().annotations().get(SHARD);
        if let Some(unique_key) = &self.unique_key
            && shard.is_some_and(|shard| **shard != *unique_key.name)
        {
            return self.acquire_or_renew_shared(unique_key, elections).await;
        }
        if self.must_wait(primary) {
            return Ok(false);
        }
        let (mut claim, started) = (self.claim(primary), Instant::now());
        if let Some(unique_key) = &self.unique_key {
            (claim.annotations_mut()).insert(SHARD.into(), unique_key.name.to_string());
        }
        self.write(&self.key, primary, &claim).await?;
        elections.has_renewed = true;
        self.lead_from(started);
        Ok(true)
    }

    async fn acquire_or_renew_shared(
        &self,
        unique_key: &Key,
        elections: &mut Elections,
    ) -> Result<bool, ApiError> {
        let (shared, unique) = (&mut elections.primary, &mut elections.unique);
        // This comes first, so that a replica whose role hides its own Lease disturbs nobody.
        self.read(unique_key, unique).await?;
        let mut marked = shared.lease().clone();
        let earlier = marked.annotations_mut().insert(SHARD.into(), SHARED.into());
        if earlier.as_deref() != Some(SHARED) {
            self.write(&self.key, shared, &marked).await?;
        }
        if self.must_wait(shared) || self.must_wait(unique) {
            return Ok(false);
        }
        let (claim, started) = (self.claim(unique), Instant::now());
        self.write(unique_key, unique, &claim).await?;
        let claim = shared.claim(SHARED, Timestamp::now());
        self.write(&self.key, shared, &claim).await?;
        self.lead_from(started);
        Ok(true)
    }

    /// Becomes a standby if another replica holds the Lease, and tells whether that hold is still
    /// valid.
    fn must_wait(&self, election: &Election) -> bool {
        let is_shared = election
            .lease()
            .annotations()
            .get(SHARD)
            .map(String::as_str)
            == Some(SHARED)
            && self.unique_key.is_some();
        match election.holder() {
            Some(SHARED) if is_shared => false,
            Some(holder) if holder != self.identity => {
                self.client.allow_writes_until(None);
                self.set_leader(false, holder);
                !election.has_expired()
            }
            _ => false,
        }
    }

    fn claim(&self, election: &Election) -> Lease {
        election.claim(&self.identity, Timestamp::now())
    }

    /// `started` is before the claim was sent, so no standby's wait can have begun earlier.
    fn lead_from(&self, started: Instant) {
        (self.client).allow_writes_until(Some(started + self.timing.renew_deadline));
        self.set_leader(true, &self.identity);
    }

    fn set_leader(&self, leads: bool, leader: &str) {
        if *self.is_leader.borrow() != Some(leads) {
            tracing::info!(lease = %self.key, leader, "{}", if leads { "leading" } else { "standing by" });
            self.is_leader.send_replace(Some(leads));
        }
    }

    async fn read(&self, key: &Key, election: &mut Election) -> Result<(), ApiError> {
        let lease = self.client.get_lease(key).await?.unwrap_or_else(|| Lease {
            metadata: ObjectMeta {
                name: Some(key.name.to_string()),
                ..ObjectMeta::default()
            },
            spec: None,
        });
        election.observe(lease, Instant::now());
        Ok(())
    }

    async fn write(
        &self,
        key: &Key,
        election: &mut Election,
        lease: &Lease,
    ) -> Result<(), ApiError> {
        election.observe(self.client.put_lease(key, lease).await?, Instant::now());
        Ok(())
    }
}
