//! The `icmp` check: echo requests, and how many of them are answered.

use std::num::NonZeroU8;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::icmp::{MIN_PAYLOAD_BYTES, PingOptions, PingStats};
use crate::net::{Address, Dial, Host};
use crate::results::{ADDRESS, DURATION, Failure, Field, Findings, LOSS, Reason, Type};
use crate::spec::{Addresses, Duration, IpFamily, Share, SourceAddress};
use crate::value::Value;

/// Pings a host.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Icmp {
    /// A name or an IP address, with no port.
    address: String,
    /// `any`: one address that answers is enough. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// The address of this machine to send from.
    source_address: Option<SourceAddress>,
    /// How many echo requests to send. Default 1.
    count: Option<NonZeroU8>,
    /// The most routers that a request may pass. Default: the system's.
    ttl: Option<NonZeroU8>,
    /// Bytes of data in each request, from 8 to 65,507, as with `ping -s`. Default 8.
    size: Option<u16>,
    /// Never split a request, so that one too large for the path is lost.
    #[serde(default)]
    dont_fragment: bool,
    /// What the replies must be.
    #[serde(default)]
    expect: IcmpExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct IcmpExpect {
    /// The requests that may go unanswered: a count, or a percentage such as `20%`. Default 0.
    /// A check with no reply at all always fails.
    max_loss: Option<Share>,
    /// A longer mean round trip fails with `slow`.
    max_duration: Option<Duration>,
}

result_fields! {
    [DURATION, ADDRESS, LOSS]
    TTL = Field::new("ttl", Type::Number).public().on_demand();
}

impl Action for Icmp {
    const NAME: &str = "icmp";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("address", Role::Host)];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("address", host);
        fields.parse("size", |size| size.parse().map_or(Ok(0), checked_size));
        let count = fields.value["count"].as_i64().unwrap_or(1);
        fields
            .within("expect")
            .parse("maxLoss", |written| check_max_loss(written, count));
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["address"])
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        // Stop just before the timeout, so that the message can report the loss.
        let give_up = context.deadline.almost_due();
        let count = self.count.map_or(1, NonZeroU8::get);
        let dial = dial(self)?.pinned(context.pinned);
        let options = PingOptions {
            count,
            size: checked_size(self.size.unwrap_or(MIN_PAYLOAD_BYTES)).map_err(unusable)?,
            ttl: self.ttl.map(NonZeroU8::get),
            dont_fragment: self.dont_fragment,
        };
        (found.trace).sent(|| format!("echo requests: {count}, of {} bytes", options.size));
        let stats = context.net.ping(&dial, options, give_up, found).await;
        let stats = stats.inspect_err(|failure| {
            if matches!(failure.reason, Reason::Timeout | Reason::Connect) {
                found.set(LOSS, 1.0);
            }
        })?;
        (found.trace).received(|| format!("echo replies: {}", count - stats.lost));
        found.set(TTL, stats.ttl.map(i64::from));
        found.set(ADDRESS, stats.from.to_string());
        found.set(LOSS, f64::from(stats.lost) / f64::from(count));
        judge(
            &stats,
            count,
            self.expect.max_loss.unwrap_or(Share::Count(0)),
        )
    }
}

fn judge(stats: &PingStats, count: u8, most: Share) -> Result<(), Failure> {
    let PingStats { from, lost, .. } = *stats;
    let is_too_many = match most {
        Share::Count(most) => usize::from(lost) > most,
        Share::Percent(most) => f64::from(lost) * 100.0 > most * f64::from(count),
    };
    if !is_too_many {
        return Ok(());
    }
    let message =
        format!("{from} left {lost} of {count} pings unanswered, expected at most {most}");
    Err(Failure::new(Reason::Timeout, message))
}

fn dial(spec: &Icmp) -> Result<Dial, Failure> {
    let host = host(&spec.address).map_err(unusable)?;
    let to = Address { host, port: 0 };
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}

/// `maxLoss: 20` is a count, and would let through far more than the 20% that was meant.
fn check_max_loss(written: &str, count: i64) -> Result<(), String> {
    match written.trim().parse::<i64>() {
        Ok(most) if most >= count.max(1) => Err(format!(
            "{most} lost pings are not fewer than the {count} sent: for a percentage, write {most}%"
        )),
        _ => Ok(()),
    }
}

fn checked_size(size: u16) -> Result<u16, String> {
    match size {
        MIN_PAYLOAD_BYTES..=65_507 => Ok(size),
        _ => Err("the size must be from 8 to 65,507 bytes".into()),
    }
}

fn host(address: &str) -> Result<Host, String> {
    let host = Host::parse(address.trim());
    host.map_err(|_| "an icmp address is a name or an IP address, with no scheme or port".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loss_up_to_the_limit_passes() {
        for (lost, most, passes) in [
            (0, "0", true),
            (1, "0", false),
            (1, "20%", true),
            (2, "39%", false),
            (2, "2", true),
        ] {
            let stats = PingStats {
                from: [127, 0, 0, 1].into(),
                lost,
                ttl: None,
                mean: std::time::Duration::ZERO,
            };
            let verdict = judge(&stats, 5, most.parse().unwrap());
            assert_eq!(verdict.is_ok(), passes, "{lost} against {most}");
        }
    }
}
