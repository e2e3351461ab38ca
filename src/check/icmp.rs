//! The `icmp` check: echo requests, and how many of them are answered.

use std::num::NonZeroU8;

use tokio::time::Instant;

use super::{Literal, unusable};
use crate::context::Context;
use crate::net::icmp::Echoes;
use crate::net::{Address, Dial, Host};
use crate::results::{Failure, Findings, Reason};
use crate::spec::{self, Share};

pub(super) async fn run(
    spec: &spec::Icmp,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    // Loss is told as such, just ahead of the timeout.
    let give_up = Instant::now() + context.timeout.mul_f32(0.9);
    let count = spec.count.map_or(1, NonZeroU8::get);
    let dial = dial(spec)?.pinned(context.pinned);
    let echoes = (context.net.ping(&dial, count, give_up, &mut found.phases)).await;
    let echoes = echoes.inspect_err(|failure| {
        if matches!(failure.reason, Reason::Timeout | Reason::Connect) {
            found.set("loss", 1.0);
        }
    })?;
    found.set("address", echoes.from.to_string());
    found.set("loss", f64::from(echoes.lost) / f64::from(count));
    judge(
        &echoes,
        count,
        spec.expect.max_loss.unwrap_or(Share::Count(0)),
    )
}

fn judge(echoes: &Echoes, count: u8, most: Share) -> Result<(), Failure> {
    let Echoes { from, lost, .. } = *echoes;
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

pub(super) fn dial(spec: &spec::Icmp) -> Result<Dial, Failure> {
    let host = host(&spec.address).map_err(unusable)?;
    Ok(Dial {
        to: Address { host, port: 0 },
        family: spec.ip_family,
    })
}

pub(super) fn validate(fields: &mut Literal<'_>) {
    fields.parse("address", host);
    let count = fields.value["count"].as_i64().unwrap_or(1);
    // `maxLoss: 20` is a count, and would let through far more than the 20% that was meant.
    (fields.within("expect")).parse("maxLoss", |written| match written.trim().parse::<i64>() {
        Ok(most) if most >= count.max(1) => Err(format!(
            "{most} lost pings are not fewer than the {count} sent: for a percentage, write {most}%"
        )),
        _ => Ok(()),
    });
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
            let echoes = Echoes {
                from: [127, 0, 0, 1].into(),
                lost,
                mean: std::time::Duration::ZERO,
            };
            let verdict = judge(&echoes, 5, most.parse().unwrap());
            assert_eq!(verdict.is_ok(), passes, "{lost} against {most}");
        }
    }
}
