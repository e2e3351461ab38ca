//! The `icmp` check, in namespaces of its own: a network with only loopback, and a hosts file.

use crate::support::binary::{Folder, Report, canary};
use crate::support::isolated::isolated;
use crate::support::lab::program;

const DATAGRAMS: &str = "echo 0 0 >/proc/sys/net/ipv4/ping_group_range";
const DEAF: &str = "echo 1 >/proc/sys/net/ipv4/icmp_echo_ignore_all";

/// Runs `steps` after the shell command `setting`, with or without the capability NET_RAW.
fn run_isolated(setting: &str, has_raw: bool, steps: &str) -> Option<Report> {
    let drop = format!(
        "{:?} --bounding-set=-net_raw --inh-caps=-all",
        program("setpriv")?
    );
    let script = format!(
        "mount --bind hosts /etc/hosts; {setting}; {} \"$@\" run spec.yaml -o json",
        if has_raw { "" } else { &drop },
    );
    let folder = Folder::with_spec(&canary(steps));
    folder.write("hosts", "127.0.0.1 both.test\n::1 both.test\n");
    Some(isolated(&folder, &script)?.report())
}

const PINGS: &str = "
- {name: one, icmp: {address: 127.0.0.1}, assert: [result.loss == 0]}
- {name: several, icmp: {address: 127.0.0.2, count: 5, expect: {maxLoss: 20%}}}
- {name: each, icmp: {address: both.test, addresses: all}}
- {name: six, icmp: {address: '[::1]', count: 2}}";

#[test]
fn either_kind_of_socket_will_do() {
    for (setting, has_raw) in [(DATAGRAMS, false), ("true", true)] {
        let Some(report) = run_isolated(setting, has_raw, PINGS) else {
            return;
        };
        assert_eq!(
            report.assert_ok().targets("each"),
            ["both.test@127.0.0.1", "both.test@::1"]
        );
        assert_eq!(report.result("six")["details"]["address"], "::1");
    }
}

#[test]
fn with_neither_it_says_what_to_grant() {
    let Some(report) = run_isolated("true", false, PINGS) else {
        return;
    };
    report
        .assert_failed("one", "forbidden", "net.ipv4.ping_group_range")
        .assert_failed("six", "forbidden", "NET_RAW");
}

#[test]
fn a_silent_host_fails_and_its_other_address_is_tried() {
    let steps = "
- {name: silent, timeout: 3s, icmp: {address: 127.0.0.1, count: 3, expect: {maxLoss: 100%}}}
- {name: either, icmp: {address: both.test}}
- {name: slow, icmp: {address: '::1', expect: {maxDuration: 0ms}}}";
    let Some(report) = run_isolated(DEAF, true, steps) else {
        return;
    };
    report
        .assert_failed("silent", "timeout", "127.0.0.1 answered no ping, of 3 sent")
        .assert_failed("slow", "slow", "expected at most 0ms");
    assert_eq!(report.result("silent")["details"]["loss"], 1.0);
    assert_eq!(report.result("either")["details"]["address"], "::1");
}

#[test]
fn mistakes_are_told_at_load() {
    let spec = canary(
        "
- {name: port, icmp: {address: 'localhost:80'}}
- {name: loss, icmp: {address: localhost, count: 5, expect: {maxLoss: 20}}}
- {name: none, icmp: {address: localhost, count: 0}}",
    );
    let faults = Folder::with_spec(&spec).canaryd(&["validate", "spec.yaml"]);
    for words in [
        "with no scheme or port",
        "for a percentage, write 20%",
        "spec.yaml:7:",
    ] {
        assert!(faults.stderr.contains(words), "{}", faults.stderr);
    }
}

#[test]
fn size_ttl_source_and_fragments_are_as_asked() {
    let narrow = "ip link set lo mtu 1400";
    let steps = "
- {name: fits, icmp: {address: 127.0.0.1, size: 1372, dontFragment: true, ttl: 1, sourceAddress: 127.0.0.9}}
- {name: odd, icmp: {address: 127.0.0.1, size: 9}}
- {name: split, icmp: {address: both.test, addresses: all, size: 4000}}
- {name: whole, icmp: {address: 127.0.0.1, size: 1373, dontFragment: true}}
- {name: six, icmp: {address: '::1', size: 1373, dontFragment: true, ttl: 1}}
- {name: foreign, icmp: {address: 127.0.0.1, sourceAddress: 192.0.2.1}}";
    for (setting, has_raw) in [(DATAGRAMS, false), ("true", true)] {
        let Some(report) = run_isolated(&format!("{narrow}; {setting}"), has_raw, steps) else {
            return;
        };
        (report.assert_passed(&["fits", "odd", "split"]))
            .assert_failed("whole", "connect", "does not fit the path's MTU")
            .assert_failed("six", "connect", "does not fit the path's MTU")
            .assert_failed("foreign", "template", "not an address of this machine");
    }
}

/// The host is in a namespace behind a router, which is in a third.
#[test]
fn a_ttl_that_is_too_small_does_not_get_past_a_router() {
    let network = "mount -t tmpfs none /run; ip netns add router; ip netns add host
ip link add near type veth peer name in netns router; ip -n router link add out type veth peer name far netns host
ip address add 192.0.2.1/30 dev near; ip -n router address add 192.0.2.2/30 dev in
ip -n router address add 192.0.2.5/30 dev out; ip -n host address add 192.0.2.6/30 dev far
ip link set near up; ip -n router link set in up; ip -n router link set out up; ip -n host link set far up
ip route add 192.0.2.4/30 via 192.0.2.2; ip -n host route add 192.0.2.0/30 via 192.0.2.5
nsenter --net=/run/netns/router sh -c 'echo 1 >/proc/sys/net/ipv4/ip_forward'";
    let steps = "
- {name: two, retries: 3, timeout: 2s, icmp: {address: 192.0.2.6, ttl: 2}}
- {name: one, timeout: 1s, icmp: {address: 192.0.2.6, ttl: 1}}";
    let Some(report) = run_isolated(network, true, steps) else {
        return;
    };
    (report.assert_passed(&["two"])).assert_failed("one", "timeout", "with a TTL of 1");
}
