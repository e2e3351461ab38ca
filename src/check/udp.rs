//! The `udp` check: one datagram, and its reply.

use schemars::JsonSchema;
use serde::Deserialize;

use super::payload;
use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::udp::MAX_DATAGRAM_BYTES;
use crate::net::{Address, Dial};
use crate::results::{ADDRESS, DURATION, Failure, Field, Findings, Reason, Type};
use crate::spec::{Addresses, Duration, IpFamily, SourceAddress};
use crate::value::Value;

const MAX_REPLIES: usize = 100;

/// Sends a UDP datagram, and waits for a reply.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Udp {
    /// `host:port`
    address: String,
    /// `any`: one address that replies is enough. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// The address of this machine to send from.
    source_address: Option<SourceAddress>,
    /// Text to send, exactly: no line break is added.
    send: Option<String>,
    /// Bytes to send, as base64.
    send_base64: Option<String>,
    /// What the reply must be. With no reply the check always fails.
    #[serde(default)]
    expect: UdpExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct UdpExpect {
    /// Replies are read until one holds this text.
    contains: Option<String>,
    /// Replies are read until one holds these bytes, as base64.
    contains_base64: Option<String>,
    /// A slower reply fails with `slow`.
    max_duration: Option<Duration>,
}

result_fields! {
    [DURATION, ADDRESS]
    REPLY = Field::new("reply", Type::Text).on_demand();
}

impl Action for Udp {
    const NAME: &str = "udp";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("address", Role::Host)];

    fn validate(fields: &mut Literal<'_>) {
        let written = fields.value;
        fields.parse("address", |address| Address::parse(address, None));
        payload::validate(fields, "send");
        payload::validate(&mut fields.within("expect"), "contains");
        if written.as_map().is_some() && written.get("send").or(written.get("sendBase64")).is_none()
        {
            fields.refuse_whole(
                "a UDP server says nothing until it is asked: add send or sendBase64",
            );
        }
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["address"])
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let UdpExpect {
            contains,
            contains_base64,
            ..
        } = &self.expect;
        let wanted = payload::bytes("contains", contains, contains_base64)?.unwrap_or_default();
        let datagram = payload::bytes("send", &self.send, &self.send_base64)?.unwrap_or_default();
        if datagram.len() > MAX_DATAGRAM_BYTES {
            return Err(unusable("a datagram holds at most 65,507 bytes"));
        }
        let dial = dial(self)?.pinned(context.pinned);
        payload::record_sent(&datagram, found);
        let (mut reply, replies) = context.net.send_datagram(&dial, &datagram, found).await?;
        found.set(ADDRESS, replies.from.to_string());
        for _ in 0..MAX_REPLIES {
            found.trace.answer("", || payload::quote(&reply));
            if context.demand.wants(REPLY) {
                found.set(REPLY, &*String::from_utf8_lossy(&reply));
            }
            if memchr::memmem::find(&reply, &wanted).is_some() {
                return Ok(());
            }
            // Stop just before the timeout, so that the message can quote the wrong reply.
            match context.deadline.limit_early(replies.next()).await {
                Some(Ok(next)) => reply = next,
                _ => return Err(payload::mismatch(contains, contains_base64, &reply)),
            }
        }
        let message = format!("none of {MAX_REPLIES} replies, which is the limit, is as expected");
        let quote = format!(": the last is {}", payload::quote(&reply));
        Err(Failure::new(Reason::Limit, message).quoting(quote))
    }
}

fn dial(spec: &Udp) -> Result<Dial, Failure> {
    let to = Address::parse(&spec.address, None).map_err(unusable)?;
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}
