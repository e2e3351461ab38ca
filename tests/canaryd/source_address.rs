//! `sourceAddress`, on every check that dials.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::binary::{canary, run};
use crate::support::web::Raw;

const ACTIONS: [&str; 9] = [
    "http: {url: 'http://ADDRESS'",
    "http: {url: 'http://shop.test', proxy: 'http://ADDRESS'",
    "tls: {address: ADDRESS",
    "tcp: {address: ADDRESS, expect: {contains: a}",
    "grpc: {address: ADDRESS",
    "websocket: {url: 'ws://ADDRESS'",
    "postgres: {address: ADDRESS, username: a",
    "redis: {address: ADDRESS",
    "dns: {name: shop.test, server: 'tcp://ADDRESS'",
];

fn steps(server: &Raw, source: &str, settings: &str) -> String {
    let step = |(index, action): (usize, &str)| {
        let action = action.replace("ADDRESS", &server.address.to_string());
        format!("- {{name: s{index}, {settings}{action}, sourceAddress: '{source}'}}}}\n")
    };
    canary(
        &ACTIONS
            .into_iter()
            .enumerate()
            .map(step)
            .collect::<String>(),
    )
}

#[test]
fn each_check_connects_from_it_or_says_that_it_is_not_this_machines() {
    let peers = Arc::new(Mutex::new(Vec::new()));
    let seen = peers.clone();
    let server = Raw::start(move |stream| {
        seen.lock()
            .push(stream.peer_addr().unwrap().ip().to_string());
        async {}
    });
    run(&steps(&server, "127.0.0.9", ""));
    assert_eq!(*peers.lock(), ["127.0.0.9"; ACTIONS.len()]);
    // A port that must be closed does not look so because the source is wrong.
    let report = run(&steps(
        &server,
        "192.0.2.1",
        "expectFailure: [connect, dns], ",
    ));
    for index in 0..ACTIONS.len() {
        report.assert_failed(
            &format!("s{index}"),
            "template",
            "192.0.2.1 is not an address of this machine",
        );
    }
}
