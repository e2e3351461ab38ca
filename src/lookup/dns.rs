//! The `dns` lookup: records of one name, asked for anew at every run.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hickory_resolver::proto::rr::{self, Name, RData, Record};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::dns::{self, Question, Resolver, name_text};
use crate::net::{Address, Host, Net};
use crate::results::{Failure, Field, Findings, Phase, Reason, Type};
use crate::spec::{Addresses, Duration, NameServer};
use crate::value::Value;

/// Asks for DNS records.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Dns {
    /// The name to ask for. For PTR it may be an IP address.
    name: String,
    /// Default A. `IP` is both A and AAAA.
    #[serde(default)]
    r#type: RecordType,
    /// `[tcp://]HOST[:port]`: ask this server, for the name as written, with no search list.
    server: Option<String>,
    /// What the answer must be.
    #[serde(default)]
    expect: DnsExpect,
    /// Pass when nothing is found.
    #[serde(default)]
    allow_empty: bool,
    /// How long a daemon goes on with the last good answer while it gets none. Default 1h.
    stale_for: Option<Duration>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct DnsExpect {
    /// The exact set of values, in any order.
    values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum RecordType {
    #[default]
    A,
    Aaaa,
    Ip,
    Srv,
    Cname,
    Mx,
    Ns,
    Txt,
    Ptr,
    Soa,
    Caa,
}

result_fields! {
    []
    RECORDS = Field::new("records", Type::List(&RECORD)).reported();
    RCODE = Field::new("rcode", Type::Text).reported();
}

const RECORD: Type = Type::Record(&[
    ("type", Type::Text),
    ("value", Type::Text),
    ("ttl", Type::Number),
    ("address", Type::Text),
    ("host", Type::Text),
    ("port", Type::Number),
    ("priority", Type::Number),
    ("weight", Type::Number),
]);

impl Action for Dns {
    const NAME: &str = "dns";
    const FAMILY: Family = Family::Lookup;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("name", Role::Location), ("server", Role::Location)];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("name", |name| name_to_ask(name, true));
        fields.parse("server", parse_server);
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["name"])
    }

    fn policy(&self) -> Policy {
        Policy::of_lookup(self.allow_empty, self.stale_for)
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let name = name_to_ask(&self.name, self.r#type == RecordType::Ptr).map_err(unusable)?;
        found.phases.enter(Phase::Resolve);
        let resolver = match &self.server {
            Some(server) => named_server(server, context.net).await?,
            None => context.net.resolver()?,
        };
        let mut answer = Box::pin(resolver.lookup(&name, question(self.r#type))).await?;
        let mut records = std::mem::take(&mut answer.records);
        records.sort_by_cached_key(|record| (rank(&record.data), value_text(&record.data)));
        records.dedup_by(|one, other| one.data == other.data);
        let declined =
            |record: &mut Record| matches!(&record.data, RData::SRV(srv) if srv.target.is_root());
        let has_no_service = records.extract_if(.., declined).count() > 0;
        let kind = format!("{:?}", self.r#type).to_uppercase();
        found.note = Some(match records.len() {
            0 if has_no_service => "the SRV target is \".\": there is no such service".to_owned(),
            0 => answer.why_empty(&format!("{kind} record")),
            1 => format!("1 {kind} record"),
            count => format!("{count} {kind} records"),
        });
        found.count = Some(records.len());
        found.set(RECORDS, records.iter().map(describe).collect::<Value>());
        found.set(RCODE, if answer.exists { "NOERROR" } else { "NXDOMAIN" });
        match &self.expect.values {
            Some(expected) => expect_values(expected, &records, self.r#type),
            None => Ok(()),
        }
    }
}

fn name_to_ask(text: &str, may_be_address: bool) -> Result<Name, String> {
    match Host::parse(text.trim()).ok().and_then(|host| host.ip()) {
        Some(ip) if may_be_address => Ok(ip.into()),
        _ => dns::parse_name(text),
    }
}

/// The address, and whether only TCP is to be used.
fn parse_server(text: &str) -> Result<(Address, bool), String> {
    NameServer::parse_place(text)
        .map_err(|why| format!("the server must be [tcp://]HOST[:port]: {why}"))
}

async fn named_server(text: &str, net: &Net) -> Result<Resolver, Failure> {
    let (server, tcp_only) = parse_server(text).map_err(unusable)?;
    let ips = net.resolve(&server.host, None, Addresses::Any).await;
    let ips = ips.map_err(|failure| failure.at("the name of `server`"))?;
    let mut servers = Vec::new();
    for ip in ips.iter() {
        let address = server.host.socket_address(*ip, server.port);
        let address = address.map_err(|why| Failure::new(Reason::Dns, why))?;
        net.permit_name_server(address)?;
        servers.push(NameServer { address, tcp_only });
    }
    Ok(Resolver::only(servers))
}

fn question(record_type: RecordType) -> Question {
    Question::Of(match record_type {
        RecordType::Ip => return Question::AllAddresses,
        RecordType::A => rr::RecordType::A,
        RecordType::Aaaa => rr::RecordType::AAAA,
        RecordType::Srv => rr::RecordType::SRV,
        RecordType::Cname => rr::RecordType::CNAME,
        RecordType::Mx => rr::RecordType::MX,
        RecordType::Ns => rr::RecordType::NS,
        RecordType::Txt => rr::RecordType::TXT,
        RecordType::Ptr => rr::RecordType::PTR,
        RecordType::Soa => rr::RecordType::SOA,
        RecordType::Caa => rr::RecordType::CAA,
    })
}

/// Addresses sort by number, and the preferred server comes first.
fn rank(data: &RData) -> (Option<IpAddr>, u16) {
    let priority = match data {
        RData::SRV(srv) => srv.priority,
        RData::MX(mx) => mx.preference,
        _ => 0,
    };
    (data.ip_addr(), priority)
}

/// As a zone file has it, with names in punycode, but with no final dots and no quotes around TXT.
fn value_text(data: &RData) -> String {
    match data {
        RData::CNAME(name) => name_text(name),
        RData::NS(name) => name_text(name),
        RData::PTR(name) => name_text(name),
        RData::TXT(txt) => String::from_utf8_lossy(&txt.txt_data.concat()).into_owned(),
        RData::MX(mx) => format!("{} {}", mx.preference, name_text(&mx.exchange)),
        RData::SRV(srv) => {
            let target = name_text(&srv.target);
            format!("{} {} {} {target}", srv.priority, srv.weight, srv.port)
        }
        RData::SOA(soa) => {
            let (server, mailbox) = (name_text(&soa.mname), name_text(&soa.rname));
            let timers = format!(
                "{} {} {} {}",
                soa.refresh, soa.retry, soa.expire, soa.minimum
            );
            format!("{server} {mailbox} {} {timers}", soa.serial)
        }
        other => other.to_string(),
    }
}

fn describe(record: &Record) -> Value {
    let mut fields = vec![
        ("type", record.record_type().to_string().into()),
        ("value", value_text(&record.data).into()),
        ("ttl", record.ttl.into()),
    ];
    match (&record.data, record.data.ip_addr()) {
        (_, Some(ip)) => fields.extend([
            ("address", ip.to_string().into()),
            ("host", Host::Ip(ip).to_string().into()),
        ]),
        (RData::SRV(srv), _) => {
            let host = name_text(&srv.target);
            fields.extend([
                ("address", format!("{host}:{}", srv.port).into()),
                ("host", host.into()),
                ("port", srv.port.into()),
                ("priority", srv.priority.into()),
                ("weight", srv.weight.into()),
            ]);
        }
        (RData::MX(mx), _) => fields.extend([
            ("host", name_text(&mx.exchange).into()),
            ("priority", mx.preference.into()),
        ]),
        _ => {}
    }
    Value::map(fields)
}

fn expect_values(expected: &[String], records: &[Record], kind: RecordType) -> Result<(), Failure> {
    let expected: BTreeSet<_> = expected.iter().map(|text| comparable(text, kind)).collect();
    let actual = records
        .iter()
        .map(|it| comparable(&value_text(&it.data), kind));
    let actual: BTreeSet<_> = actual.collect();
    let differences = [
        ("missing", expected.difference(&actual).collect::<Vec<_>>()),
        ("unexpected", actual.difference(&expected).collect()),
    ];
    let differences: Vec<_> = (differences.iter())
        .filter(|(_, values)| !values.is_empty())
        .map(|(how, values)| format!("{how} {values:?}"))
        .collect();
    if differences.is_empty() {
        return Ok(());
    }
    let failure = Failure::new(Reason::Assert, "the records are not the expected values");
    Err(failure.quoting(format!(": {}", differences.join(", "))))
}

/// One spelling for each value, however its address or its names are written.
fn comparable(text: &str, kind: RecordType) -> String {
    match kind {
        RecordType::Txt => text.to_owned(),
        RecordType::A | RecordType::Aaaa | RecordType::Ip => {
            let ip = Host::parse(text.trim()).ok().and_then(|host| host.ip());
            ip.map_or_else(|| text.to_owned(), |ip| ip.to_string())
        }
        // The issuer's domain follows the opening quote.
        RecordType::Caa => match text.split(['"', ';']).nth(1).map(str::trim) {
            Some(issuer) => text.replacen(issuer, &dns::to_ascii(issuer), 1),
            None => text.to_owned(),
        },
        _ => {
            let words = text.split_whitespace().map(|word| match word {
                "." => word.to_owned(),
                _ => dns::to_ascii(word).trim_end_matches('.').to_lowercase(),
            });
            words.collect::<Vec<_>>().join(" ")
        }
    }
}
