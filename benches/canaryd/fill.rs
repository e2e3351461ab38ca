//! Fills an API server with many objects.

use std::ops::Range;

use serde_json::Value;

use crate::support::cluster::Cluster;

pub fn create(cluster: &Cluster, path: &str, object: &Value) {
    (cluster.request(reqwest::Method::POST, path, Some(object))).unwrap();
}

pub fn in_parallel(numbers: Range<usize>, write: impl Fn(usize) + Sync) {
    const WRITERS: usize = 16;
    std::thread::scope(|scope| {
        for writer in 0..WRITERS {
            let own = numbers.clone().skip(writer).step_by(WRITERS);
            scope.spawn(|| own.for_each(&write));
        }
    });
}
