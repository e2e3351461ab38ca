//! The `nameServer` check: one question to one server, and its reply as it came.
//!
//! The `dns` lookup works to get an answer: it asks again, moves to TCP and follows aliases. That
//! would hide the faults that this check is for.

use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use hickory_resolver::proto::rr::{DNSClass, Record};
use schemars::JsonSchema;
use serde::Deserialize;

use super::lacks_tls;
use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::dns::{self, zone};
use crate::net::{Address, Closer, Dial};
use crate::results::{
    ADDRESS, CERTIFICATE, DURATION, Failure, Field, Findings, Phase, Reason, Type,
};
use crate::spec::{Addresses, Duration, IpFamily, RecordType, SourceAddress, TlsOptions};
use crate::value::Value;

const PTR: u16 = 12;
/// The query type that asks for every record.
const ANY: u16 = 255;

/// Sends one question to a name server, once, and judges its reply.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct NameServer {
    /// The server, as `host[:port]`. The port is 53 by default, or 853 with `tls`.
    address: String,
    /// `any`: one address is asked. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// The address of this machine to ask from.
    source_address: Option<SourceAddress>,
    /// The name to ask for, taken as it is written. For PTR it may be an IP address.
    name: String,
    /// A type of record, by name or as `TYPE65`, or `ANY`. Default A.
    r#type: Option<String>,
    /// Default IN.
    class: Option<Class>,
    /// With false, the server is asked to answer only from what it holds itself.
    recursion: Option<bool>,
    /// Ask over TCP, and not over UDP.
    #[serde(default)]
    tcp: bool,
    /// Ask over TLS; `{}` takes the defaults.
    tls: Option<TlsOptions>,
    /// What the reply must be.
    #[serde(default)]
    expect: NameServerExpect,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum Class {
    In,
    Ch,
    Hs,
    Any,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct NameServerExpect {
    /// Codes such as `[NOERROR, NXDOMAIN]`. Default NOERROR, with or without records.
    rcode: Option<Vec<String>>,
    /// The certificate chain must stay valid this much longer. It needs `tls`.
    valid_for: Option<Duration>,
    /// A slower reply fails with `slow`.
    max_duration: Option<Duration>,
}

result_fields! {
    [DURATION, ADDRESS, CERTIFICATE]
    RCODE = Field::new("rcode", Type::Text).public().reported();
    TRUNCATED = Field::new("truncated", Type::Boolean).public().on_demand();
    ANSWER = Field::new("answer", Type::List(&RECORD)).on_demand();
    AUTHORITY = Field::new("authority", Type::List(&RECORD)).on_demand();
    ADDITIONAL = Field::new("additional", Type::List(&RECORD)).on_demand();
}

const RECORD: Type = Type::Record(&[
    ("name", Type::Text),
    ("type", Type::Text),
    ("ttl", Type::Number),
    ("value", Type::Text),
    ("line", Type::Text),
]);

impl Action for NameServer {
    const NAME: &str = "nameServer";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[
        ("address", Role::Host),
        ("name", Role::Location),
        ("tls", Role::Local),
    ];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("address", |address| Address::parse(address, Some(53)));
        fields.parse("name", |name| dns::parse_query_name(name, true));
        fields.parse("type", type_number);
        fields.optional_tls();
        fields.within("expect").parse("rcode", check_code);
    }

    fn is_plaintext(written: &Value) -> bool {
        lacks_tls(written)
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["address"])
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let (dial, request) = (dial(self)?, self.request().map_err(unusable)?);
        let trace = |found: &mut Findings| {
            found.phases.enter(Phase::Wait);
            let kind = self.r#type.as_deref().unwrap_or("A");
            found.trace.sent(|| format!("{kind} {}", self.name));
        };
        let (reply, lasting) = if self.tcp || self.tls.is_some() {
            let (host, dial) = (dial.to.host.clone(), dial.pinned(context.pinned));
            let (socket, address) = context.net.connect(&dial, found).await?;
            found.set(ADDRESS, address.to_string());
            let (tls, valid_for) = (self.tls.as_ref(), self.expect.valid_for);
            let (mut stream, lasting) =
                context.secure(socket, &host, tls, valid_for, found).await?;
            trace(found);
            let reply = dns::query_stream(&mut stream, address, &request).await;
            context.hang_up(stream, Closer::Server, found).await;
            (reply.map_err(as_target_failure)?, lasting)
        } else {
            let dial = dial.pinned(context.pinned);
            let address = context.net.first_address(&dial, found).await?;
            found.set(ADDRESS, address.to_string());
            trace(found);
            let reply = dns::query_udp(address, dial.source, &request)
                .await
                .map_err(as_target_failure)?;
            found.note_connected();
            (reply, Ok(()))
        };
        found.phases.stop();
        self.judge(&reply, context, found).and(lasting)
    }
}

impl NameServer {
    fn request(&self) -> Result<Message, String> {
        let kind = type_number(self.r#type.as_deref().unwrap_or("A"))?;
        let is_reverse = kind == PTR;
        let mut name = dns::parse_query_name(&self.name, is_reverse)?;
        name.set_fqdn(true);
        let mut query = Query::query(name, kind.into());
        query.query_class = match self.class.unwrap_or(Class::In) {
            Class::In => DNSClass::IN,
            Class::Ch => DNSClass::CH,
            Class::Hs => DNSClass::HS,
            Class::Any => DNSClass::ANY,
        };
        let mut request = Message::query();
        request.metadata.recursion_desired = self.recursion.unwrap_or(true);
        request.add_query(query);
        Ok(request)
    }

    fn judge(
        &self,
        reply: &Message,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        let code = dns::code_name(reply.response_code);
        let cut = if reply.truncation { ", truncated" } else { "" };
        found.trace.received(|| format!("{code}{cut}"));
        found.set(RCODE, code.as_str());
        if reply.truncation {
            found.caveat = Some("the reply is truncated, so records may be missing");
        }
        if context.demand.wants(TRUNCATED) {
            found.set(TRUNCATED, reply.truncation);
        }
        for (field, label, records) in [
            (ANSWER, "", &reply.answers),
            (AUTHORITY, "authority: ", &reply.authorities),
            (ADDITIONAL, "additional: ", &reply.additionals),
        ] {
            for record in records {
                found.trace.answer(label, || zone::line(record));
            }
            if context.demand.wants(field) {
                found.set(field, Value::from_iter(records.iter().map(describe)));
            }
        }
        let usual = ["NOERROR".to_owned()];
        let expected = self.expect.rcode.as_deref().unwrap_or(&usual);
        if expected
            .iter()
            .any(|it| it.trim().eq_ignore_ascii_case(&code))
        {
            return Ok(());
        }
        let message = format!(
            "the server answered {code}, expected {}",
            expected.join(" or ")
        );
        Err(Failure {
            is_server_error: reply.response_code == ResponseCode::ServFail,
            ..Failure::new(Reason::Status, message).quoting(format!(" (asked for {})", self.name))
        })
    }
}

/// Clears `is_unanswered`. This server is the target, so its silence must not count as an outage of
/// canaryd's own name server.
fn as_target_failure(failure: Failure) -> Failure {
    match failure.is_unanswered {
        true => Failure::new(Reason::Connect, failure.message),
        false => failure,
    }
}

fn dial(spec: &NameServer) -> Result<Dial, Failure> {
    let port = if spec.tls.is_some() { 853 } else { 53 };
    let to = Address::parse(&spec.address, Some(port)).map_err(unusable)?;
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}

fn type_number(text: &str) -> Result<u16, String> {
    if text.trim().eq_ignore_ascii_case("ANY") {
        return Ok(ANY);
    }
    match text.parse()? {
        RecordType::Number(number) => Ok(number),
        RecordType::Ip => Err("one question has one type: write A or AAAA".into()),
    }
}

fn check_code(text: &str) -> Result<(), String> {
    let mut known = (0..=23_u16).map(|number| dns::code_name(number.into()));
    match known.any(|name| name.eq_ignore_ascii_case(text.trim())) {
        true => Ok(()),
        false => Err(format!(
            "{text:?} is not a code such as NOERROR, NXDOMAIN, SERVFAIL or REFUSED"
        )),
    }
}

fn describe(record: &Record) -> Value {
    Value::map([
        ("name", dns::name_text(&record.name).into()),
        ("type", zone::type_of(&record.data).to_string().into()),
        ("ttl", record.ttl.into()),
        ("value", zone::value_text(&record.data).into()),
        ("line", zone::line(record).into()),
    ])
}
