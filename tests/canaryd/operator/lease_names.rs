//! Shards whose default Lease names are the same, and replicas of version 0.1 beside them.

use reqwest::Method;
use serde_json::json;

use crate::support::binary::Folder;
use crate::support::cluster::Cluster;
use crate::support::daemon::Daemon;
use crate::support::eventually;

const ONE: [&str; 4] = ["--namespace", "a", "--selector", "b=c"];
const OTHER: [&str; 2] = ["--selector", "ab=c"];
const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
/// What version 0.1 calls the Lease of either.
const COMMON: &str = "canaryd-f5ca94d1";

fn await_leading(operator: &Daemon, leads: bool) {
    operator.await_metrics("its role", |metrics| {
        metrics.value("canaryd_leader", "") == Some(f64::from(u8::from(leads)))
    });
}

#[test]
fn two_shards_both_lead_but_never_beside_an_old_replica() {
    let Some(cluster) = Cluster::start() else {
        return;
    };
    let folder = Folder::new();
    cluster.apply(&folder.canaryd(&["crds", "Canary"]).stdout);
    let operator = |shard: &[&str]| {
        let mut command = folder.command(&["operator", "--kubeconfig", &cluster.kubeconfig()]);
        command
            .args(shard)
            .env("CANARYD_LEASE_RETRY_PERIOD", "100ms");
        command.env("CANARYD_LEASE_RENEW_DEADLINE", "2s");
        Daemon::start(command)
    };
    let path = format!("{LEASES}/{COMMON}");
    let common = || cluster.request(Method::GET, &path, None).unwrap()["spec"].clone();
    let set_holder = |holder: Option<&str>| {
        let spec = json!({"spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600}});
        cluster.request(Method::PATCH, &path, Some(&spec)).unwrap();
    };
    let assert_stand_by = |operators: &[&Daemon]| {
        let reads = cluster.count("get", "leases") + 10;
        eventually("further attempts", || {
            (cluster.count("get", "leases") >= reads)
                .then_some(())
                .ok_or(String::new())
        });
        operators.iter().for_each(|one| await_leading(one, false));
        assert_eq!(common()["holderIdentity"], "old");
    };

    let old = json!({"metadata": {"name": COMMON}, "spec": {"holderIdentity": "old", "leaseDurationSeconds": 3600}});
    cluster.request(Method::POST, LEASES, Some(&old)).unwrap();
    let (one, other) = (operator(&ONE), operator(&OTHER));
    assert_stand_by(&[&one, &other]);

    set_holder(None);
    await_leading(&one, true);
    await_leading(&other, true);
    // An old replica stands by for as long as the Lease has a holder and keeps changing.
    for _ in 0..2 {
        let before = common();
        eventually("a renewal", || match common() {
            now if now != before && now["holderIdentity"].is_string() => Ok(()),
            now => Err(now.to_string()),
        });
    }
    let second = operator(&ONE);
    await_leading(&second, false);

    set_holder(Some("old"));
    assert_stand_by(&[&one, &other, &second]);
}
