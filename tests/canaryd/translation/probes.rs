//! Each field of a `tcp` and an `icmp` check.

use super::{checker, import, judge};
use crate::support::lab::free_port;
use crate::support::web::Raw;

#[test]
fn tcp_connects_and_takes_a_test() {
    let server = Raw::replying("");
    let open = |fields: &str| format!("endpoint: '{}', {fields}", server.address);
    let passing = [
        open("thresholdMillis: 60000"),
        open("test: {expr: 'duration < 60000'}"),
    ];
    let failing = [
        format!("endpoint: '127.0.0.1:{}'", free_port()),
        open("test: {expr: 'duration > 60000'}"),
    ];
    judge("tcp", &passing, &failing).assert_failed("no-0", "connect", "");
    let printed = import(&checker(
        "tcp:\n- {endpoint: 'a.test:1', thresholdMillis: 1500}",
    ))
    .stdout;
    assert!(printed.contains("timeout: 1500ms"), "{printed}");
}
