//! Whole elections on a paused clock, against an API server in memory.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::future::join_all;

use super::*;

#[derive(Default)]
struct Server {
    leases: RefCell<BTreeMap<Key, Lease>>,
    version: Cell<u64>,
    /// Requests and answers are lost and delayed, and replicas crash and stop.
    is_faulty: Cell<bool>,
    /// Each replica's shard, and until when it may write.
    deadlines: RefCell<Vec<(String, Option<Instant>)>>,
}

struct Replica {
    server: Rc<Server>,
    index: usize,
    name: LeaseName,
    random: RefCell<fastrand::Rng>,
}

impl Server {
    /// `is_old` makes it a replica that knows only the primary name.
    fn replica(self: &Rc<Self>, shard: (&str, &str), is_old: bool, seed: u64) -> Replica {
        let namespaces = Vec::from_iter(shard.0.split_terminator(',').map(String::from));
        let name = LeaseName::of_shard(&namespaces, &shard.1.parse().unwrap());
        let mut deadlines = self.deadlines.borrow_mut();
        deadlines.push((format!("{shard:?}"), None));
        Replica {
            server: self.clone(),
            index: deadlines.len() - 1,
            name: match is_old {
                true => LeaseName::given(&name.primary),
                false => name,
            },
            random: fastrand::Rng::with_seed(seed).into(),
        }
    }

    fn writers(&self) -> Vec<usize> {
        let deadlines = self.deadlines.borrow();
        let may_write = |index: &usize| deadlines[*index].1 > Some(Instant::now());
        (0..deadlines.len()).filter(may_write).collect()
    }
}

impl Replica {
    fn elector(self, identity: &str) -> LeaderElector<Replica> {
        let [duration, deadline, retry] = [15, 10, 1].map(Duration::from_secs);
        let timing = Timing::new(duration, deadline, retry).unwrap();
        let name = self.name.clone();
        LeaderElector::new(self.into(), "home", &name, identity.into(), timing)
    }

    fn pick(&self, below: u64) -> u64 {
        self.random.borrow_mut().u64(..below)
    }

    async fn travel(&self) -> Result<(), ApiError> {
        let (delay, is_lost) = match self.pick(20) {
            _ if !self.server.is_faulty.get() => (1 + self.pick(20), false),
            0 => (self.pick(30_000), false),
            1 | 2 => (self.pick(10_000), true),
            _ => (1 + self.pick(300), false),
        };
        sleep(Duration::from_millis(delay)).await;
        match is_lost {
            true => Err(ApiError::Unavailable("lost".into())),
            false => Ok(()),
        }
    }
}

impl LeaseClient for Replica {
    async fn get_lease(&self, key: &Key) -> Result<Option<Lease>, ApiError> {
        self.travel().await?;
        let lease = self.server.leases.borrow().get(key).cloned();
        self.travel().await.map(|()| lease)
    }

    async fn put_lease(&self, key: &Key, lease: &Lease) -> Result<Lease, ApiError> {
        self.travel().await?;
        let Server {
            leases, version, ..
        } = &*self.server;
        let stored = leases.borrow().get(key).and_then(Lease::resource_version);
        if stored != lease.resource_version() {
            return Err(ApiError::Conflict);
        }
        let mut lease = lease.clone();
        lease.metadata.resource_version = Some(version.replace(version.get() + 1).to_string());
        leases.borrow_mut().insert(key.clone(), lease.clone());
        self.travel().await.map(|()| lease)
    }

    fn allow_writes_until(&self, deadline: Option<Instant>) {
        self.server.deadlines.borrow_mut()[self.index].1 = deadline;
        let (writers, deadlines) = (self.server.writers(), self.server.deadlines.borrow());
        let shard = &deadlines[self.index].0;
        let of_shard = writers.iter().filter(|one| deadlines[**one].0 == *shard);
        assert!(of_shard.count() <= 1, "two leaders of {shard}: {writers:?}");
    }
}

const ONE: (&str, &str) = ("a", "b=c");
const OTHER: (&str, &str) = ("", "ab=c");

async fn run_for(seconds: u64, electors: &[&LeaderElector<Replica>]) {
    let all = join_all(electors.iter().map(|elector| elector.run()));
    timeout(Duration::from_secs(seconds), all).await.ok();
}

/// Crashes or stops at random, and starts again.
async fn run_unreliably(elector: &LeaderElector<Replica>) {
    let replica = &elector.client;
    while replica.server.is_faulty.get() {
        run_for(replica.pick(60), &[elector]).await;
        if replica.pick(2) == 0 {
            elector.release().await;
        }
        sleep(Duration::from_secs(replica.pick(25))).await;
    }
}

#[tokio::test(start_paused = true)]
async fn no_shard_ever_has_two_leaders_and_each_gets_one() {
    for seed in 0..30 {
        let server = Rc::new(Server::default());
        let mut random = fastrand::Rng::with_seed(seed);
        let electors = [ONE, ONE, OTHER, OTHER, ONE, OTHER].into_iter().zip(0..);
        let electors = Vec::from_iter(electors.map(|(shard, index)| {
            let replica = server.replica(shard, index >= 4, random.u64(..));
            replica.elector(&format!("replica-{index}"))
        }));
        server.is_faulty.set(true);
        let calm_down = async {
            sleep(Duration::from_secs(300)).await;
            server.is_faulty.set(false);
        };
        tokio::join!(calm_down, join_all(electors.iter().map(run_unreliably)));

        run_for(60, &Vec::from_iter(&electors[..4])).await;
        let shards = Vec::from_iter(server.writers().into_iter().map(|index| index / 2));
        assert_eq!(shards, [0, 1], "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_standby_takes_over_at_once_after_a_release_and_after_the_duration_otherwise() {
    let server = Rc::new(Server::default());
    let [first, second] = ["a", "b"].map(|name| server.replica(ONE, false, 0).elector(name));
    run_for(1, &[&first]).await;
    run_for(60, &[&first, &second]).await;
    assert_eq!(server.writers(), [0]);
    first.release().await;
    run_for(1, &[&second]).await;
    assert_eq!(server.writers(), [1]);

    run_for(14, &[&first]).await;
    assert_eq!(server.writers(), [0; 0]);
    run_for(17, &[&first]).await;
    assert_eq!(server.writers(), [0]);
    assert_eq!(server.leases.borrow().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn shards_with_one_primary_name_both_lead_within_seconds() {
    for (one, other) in [
        (ONE, OTHER),
        (("ab", ""), ("", "ab")),
        (("a,b", ""), ("", "a,b")),
        (("a", "bc=d"), ("ab", "c=d")),
    ] {
        let server = Rc::new(Server::default());
        let first = server.replica(one, false, 0).elector("a");
        let second = server.replica(other, false, 1).elector("b");
        assert_eq!(first.key, second.key);
        run_for(1, &[&first]).await;
        run_for(8, &[&first, &second]).await;
        assert_eq!(server.writers(), [0, 1], "{one:?} and {other:?}");
    }
}
