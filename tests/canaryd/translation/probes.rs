//! Each field of a `tcp` and an `icmp` check.

use super::{checker, import, judge};
use crate::support::binary::{Folder, Report};
use crate::support::isolated::isolated;
use crate::support::lab::{free_port, program};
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

/// Pings in a network namespace whose only interface, loopback, has this queue.
fn ping_through(queue: &str, checks: &str) -> Option<Report> {
    let tc = program("tc")?;
    let script = format!("{tc:?} qdisc add dev lo root {queue}; \"$@\" run spec.yaml -o json");
    let folder = Folder::with_spec(&checker(&format!("icmp:{checks}")));
    Some(isolated(&folder, &script)?.report())
}

#[test]
fn icmp_asks_over_ipv4_and_judges_the_mean_round_trip() {
    let checks = "
- {name: named, endpoint: localhost, packetCount: 1}
- {name: six, endpoint: '::1'}
- {name: patient, endpoint: 127.0.0.1, packetCount: 3, thresholdMillis: 9000}
- {name: hasty, endpoint: 127.0.0.1, packetCount: 3, thresholdMillis: 1}";
    // It lets one packet through at once, so each reply waits some milliseconds.
    let Some(report) = ping_through("tbf rate 32kbit burst 100 limit 9000", checks) else {
        return;
    };
    report
        .assert_passed(&["named", "patient"])
        .assert_failed("six", "connect", "not an IPv4 address")
        .assert_failed("hasty", "slow", "at most 1ms");
}

#[test]
fn icmp_sends_five_packets_and_its_loss_is_in_percent() {
    for (fields, passes) in [
        ("packetLossThreshold: 80", true),
        ("packetLossThreshold: 20", false),
        ("", false),
        ("packetCount: 1", true),
    ] {
        // After one or two round trips it lets nothing through.
        let check = format!(" [{{endpoint: 127.0.0.1, {fields}}}]");
        let Some(report) = ping_through("tbf rate 8bit burst 220 limit 9000", &check) else {
            return;
        };
        assert_eq!(report.ok(), passes, "{fields}: {:#}", report.0);
    }
}
