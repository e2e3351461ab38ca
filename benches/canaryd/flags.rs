//! How long a flipped verdict takes to reach applications, each on a connection of its own.
//!
//! The clock starts when the Canary's target gives its first bad answer, and stops when the last
//! client has the whole message.

use std::time::{Duration, Instant};

use futures::future::join_all;

use crate::observe::{peak_mebibytes, status};
use crate::report::{Report, percentile};
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::flags::{Call, Client, Dependency, Flags, flag_step};
use crate::support::lab::free_port;
use crate::support::runtime;

const CLIENTS: usize = 1_000;
/// Further clients that never read.
const STALLED: usize = 100;
/// Further Canaries in every message, each with a verdict and a value.
const OTHERS: usize = 100;
const FLIPS: usize = 10;

pub fn run(report: &mut Report) {
    let (flipping, steady) = (Dependency::up(), Dependency::up());
    let backends = flag_step("backends", "[10.0.0.1, 10.0.0.2, 10.0.0.3]");
    let others = (0..OTHERS).map(|index| steady.canary("shop", &format!("c{index}"), &backends));
    let others = others.collect::<String>().replace("@every 1s", "@every 1h");
    let folder = Folder::with_spec(&(flipping.canary("shop", "db", "") + &others));
    let port = free_port();
    let daemon = Daemon::serve(&folder, &["--flags-listen", &format!("127.0.0.1:{port}")]);
    assert_eq!(Client::to(port).fetch("shop").keys().len(), 1 + 2 * OTHERS);
    let before = status(&daemon.process, "VmRSS:") / 1024.0;

    let connect = |count| Vec::from_iter((0..count).map(|_| Client::to(port).sync("shop")));
    let (mut calls, _stalled) = (connect(CLIENTS), connect(STALLED));
    receive_all(&mut calls, true);
    let mut delays = Vec::new();
    for _ in 0..FLIPS {
        let asked = flipping.web.requests().len();
        flipping.hang();
        flipping.await_requests(asked + 1);
        let failed_at = Instant::now();
        flipping.answer(503);
        let last = receive_all(&mut calls, false);
        delays.push((last - failed_at).as_secs_f64() * 1e3);
        flipping.answer(200);
        receive_all(&mut calls, true);
    }
    let what = format!("a flip to the last of {CLIENTS} clients");
    report.note(
        &format!("{what}, median"),
        percentile(&mut delays, 0.5),
        "ms",
    );
    let slowest = percentile(&mut delays, 1.0);
    report.at_most(&format!("{what}, slowest"), slowest, "ms", 1_000.0);
    let each = (peak_mebibytes(&daemon.process) - before) * 1024.0 / (CLIENTS + STALLED) as f64;
    report.note("memory for each client", each, "KiB");
}

/// When the last call had its next message. They are checked afterwards, off the clock.
fn receive_all(calls: &mut [Call], verdict: bool) -> Instant {
    let all = join_all(calls.iter_mut().map(Call::message));
    let limited = async { tokio::time::timeout(Duration::from_secs(60), all).await };
    let messages = runtime().block_on(limited).unwrap();
    let last = Instant::now();
    assert!(messages.iter().all(|message| *message == messages[0]));
    assert_eq!(
        Flags::decode(messages[0].as_ref().unwrap()).0["shop/db"],
        verdict
    );
    last
}
