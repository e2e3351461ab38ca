//! An etcd, and a way to put back what the API server had stored in it at an earlier time.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::binary::{Folder, list};
use crate::support::lab::{Process, free_port, logged, program};
use crate::support::{eventually, runtime};

/// What etcd allows in one transaction.
const MAX_OPERATIONS: usize = 128;

pub struct Etcd {
    pub url: String,
    _process: Process,
}

/// Every key of the API server with its value, both in base64.
pub struct Snapshot(BTreeMap<String, Value>);

impl Etcd {
    pub fn start(folder: &Folder, environment: &[(&str, &str)]) -> Etcd {
        let [url, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut command = logged(&program("etcd").unwrap(), folder, "etcd.log");
        command
            .envs(environment.iter().copied())
            .args(["--data-dir=etcd", "--unsafe-no-fsync"])
            .arg(format!("--listen-client-urls={url}"))
            .arg(format!("--advertise-client-urls={url}"))
            .arg(format!("--listen-peer-urls={peers}"));
        let _process = Process::start(&mut command);
        let etcd = Etcd { url, _process };
        // An API server that finds no etcd backs off for a second or more.
        eventually("a ready etcd", || etcd.range(true));
        etcd
    }

    pub fn snapshot(&self) -> Snapshot {
        self.range(false).unwrap()
    }

    /// A running API server learns of these writes through its watches, as it would of a peer's.
    pub fn restore(&self, snapshot: &Snapshot) {
        let Snapshot(wanted) = snapshot;
        // A test's objects go first, since they may be more than etcd sends in one answer.
        let Snapshot(found) = self.range(true).unwrap();
        let added = found.keys().filter(|key| !wanted.contains_key(*key));
        self.transact(added.map(|key| json!({"request_delete_range": {"key": key}})));
        let Snapshot(found) = self.snapshot();
        let changed = (wanted.iter()).filter(|(key, value)| found.get(*key) != Some(value));
        self.transact(
            changed.map(|(key, value)| json!({"request_put": {"key": key, "value": value}})),
        );
    }

    fn transact(&self, operations: impl Iterator<Item = Value>) {
        for operations in Vec::from_iter(operations).chunks(MAX_OPERATIONS) {
            self.call("txn", json!({"success": operations})).unwrap();
        }
    }

    fn range(&self, keys_only: bool) -> Result<Snapshot, String> {
        // `0` is the character after `/`.
        let [from, to] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let found = self.call(
            "range",
            json!({"key": from, "range_end": to, "keys_only": keys_only}),
        )?;
        let entry = |pair: &Value| (pair["key"].as_str().unwrap().into(), pair["value"].clone());
        Ok(Snapshot(list(&found["kvs"]).iter().map(entry).collect()))
    }

    fn call(&self, method: &str, body: Value) -> Result<Value, String> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let client = client.timeout(std::time::Duration::from_secs(60));
        let answer = runtime().block_on(async {
            let request = client.build()?.post(format!("{}/v3/kv/{method}", self.url));
            let response = request.json(&body).send().await?;
            response.error_for_status()?.json().await
        });
        answer.map_err(|error| format!("{error:?}"))
    }
}
