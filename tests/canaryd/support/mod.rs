//! What the tests share: the binary under test, and the servers that it talks to.

pub mod alertmanager;
pub mod binary;
pub mod browser;
pub mod cluster;
pub mod daemon;
pub mod demo;
pub mod flags;
pub mod grpc;
pub mod isolated;
pub mod keystores;
pub mod lab;
pub mod lookups;
pub mod mail;
pub mod names;
pub mod nginx;
pub mod openssl;
pub mod operator;
pub mod pki;
pub mod pool;
pub mod postgres;
pub mod programs;
pub mod project;
pub mod prometheus;
pub mod redis;
pub mod registry;
pub mod services;
pub mod shop;
pub mod traefik;
pub mod web;

use std::time::{Duration, Instant};

const MIN_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_millis(500);

/// Polls until `condition` gives `Ok`. Past a generous deadline it panics with the last `Err`,
/// which should say what was seen instead.
#[track_caller]
pub fn eventually<T>(what: &str, mut condition: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        let started = Instant::now();
        match condition() {
            Ok(value) => return value,
            Err(seen) if Instant::now() > deadline => panic!("never saw {what}; last saw:\n{seen}"),
            // A costly condition is asked less often, or polling would starve what it waits for.
            Err(_) => std::thread::sleep((3 * started.elapsed()).clamp(MIN_PAUSE, MAX_PAUSE)),
        }
    }
}

/// The runtime that in-process servers and clients run on. Tests themselves are plain functions.
pub fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: std::sync::LazyLock<tokio::runtime::Runtime> =
        std::sync::LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    &RUNTIME
}
