//! The `tcp` and `icmp` checks.

use std::net::Ipv4Addr;

use super::check::Check;
use super::test_expr::{self, CheckKind};
use super::text::Syntax;
use crate::load::translate::text::duration;

const DEFAULT_PACKETS: u32 = 5;

pub(super) fn tcp(check: &mut Check<'_, '_>) {
    check.copy_field(
        &check.fields.required("endpoint"),
        "tcp.address",
        Syntax::Go,
    );
    let threshold = check.fields.get("thresholdMillis");
    if let Some(millis) = threshold.positive() {
        check.timeout(millis.into(), &threshold);
    }
    test_expr::translate(check, CheckKind::Tcp);
}

pub(super) fn icmp(check: &mut Check<'_, '_>) {
    let endpoint = check.fields.required("endpoint");
    check.copy_field(&endpoint, "icmp.address", Syntax::Go);
    let written = endpoint.value.as_str().unwrap_or_default();
    if written.parse::<Ipv4Addr>().is_err() {
        check.step.set("icmp.ipFamily", "ipv4", &endpoint);
    }
    let packets = check.fields.get("packetCount");
    let count = packets.positive().unwrap_or(DEFAULT_PACKETS);
    (check.step).set("icmp.count", (count > 1).then_some(count), &packets);
    let loss = check.fields.get("packetLossThreshold");
    let percent = loss
        .positive()
        .map(|percent| format!("{}%", percent.min(100)));
    check.step.set("icmp.expect.maxLoss", percent, &loss);
    let threshold = check.fields.get("thresholdMillis");
    let slowest = threshold.positive().map(|millis| duration(millis.into()));
    check
        .step
        .set("icmp.expect.maxDuration", slowest, &threshold);
}
