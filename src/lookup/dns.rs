//! The `dns` lookup: records of one name, asked for anew at every run.

use std::collections::BTreeSet;
use std::net::IpAddr;

use hickory_resolver::proto::rr::{Name, RData, Record};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::dns::zone::{self, type_of, value_text};
use crate::net::dns::{self, Answer, Question, Resolver, name_text, parse_query_name};
use crate::net::{Address, Closer, Dial, Host, Net};
use crate::results::{CERTIFICATE, Failure, Field, Findings, Phase, Reason, Trace, Type};
use crate::spec::{Addresses, Duration, NameServer, RecordType, SourceAddress, TlsOptions};
use crate::value::Value;

/// Asks for DNS records.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Dns {
    /// The name to ask for. For PTR it may be an IP address.
    name: String,
    /// Any type, by name or as `TYPE65`. Default A. `IP` is both A and AAAA.
    #[serde(default)]
    r#type: RecordType,
    /// `HOST[:port]`, perhaps after `tcp://` or `tls://`: ask this server, for the name as written.
    server: Option<String>,
    /// How to set up TLS for a `tls://` server.
    #[serde(default)]
    tls: TlsOptions,
    /// The address of this machine to ask from.
    source_address: Option<SourceAddress>,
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

result_fields! {
    [CERTIFICATE]
    RECORDS = Field::new("records", Type::List(&RECORD)).reported();
    AUTHORITY = Field::new("authority", Type::List(&RECORD));
    ADDITIONAL = Field::new("additional", Type::List(&RECORD));
    RCODE = Field::new("rcode", Type::Text).reported();
}

const RECORD: Type = Type::Record(&[
    ("name", Type::Text),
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
    const ROLES: &[(&str, Role)] = &[
        ("name", Role::Location),
        ("server", Role::Location),
        ("tls", Role::Local),
    ];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("name", |name| parse_query_name(name, true));
        fields.parse("server", parse_server);
        fields.within("tls").tls_options();
        let server = fields.value["server"].as_str().unwrap_or_default();
        let may_use_tls = crate::resolve::is_template(server)
            || matches!(parse_server(server), Ok(Server::Tls(_)));
        if fields.value.get("tls").is_some() && !may_use_tls {
            fields.refuse(
                "tls",
                "these options are for a `server` that begins with tls://",
            );
        }
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["name"])
    }

    fn policy(&self) -> Policy {
        Policy::of_lookup(self.allow_empty, self.stale_for)
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let name =
            parse_query_name(&self.name, self.r#type == RecordType::PTR).map_err(unusable)?;
        let mut answer = Box::pin(self.ask(&name, context, found)).await?;
        trace(&answer, &mut found.trace);
        let mut records = std::mem::take(&mut answer.records);
        records.sort_by_cached_key(|record| (rank(&record.data), value_text(&record.data)));
        records.dedup_by(|one, other| one.data == other.data);
        let declined =
            |record: &mut Record| matches!(&record.data, RData::SRV(srv) if srv.target.is_root());
        let has_no_service = records.extract_if(.., declined).count() > 0;
        let kind = self.r#type;
        found.note = Some(match records.len() {
            0 if has_no_service => "the SRV target is \".\": there is no such service".to_owned(),
            0 => answer.why_empty(&format!("{kind} record")),
            1 => format!("1 {kind} record"),
            count => format!("{count} {kind} records"),
        });
        found.count = Some(records.len());
        found.set(
            RECORDS,
            records
                .iter()
                .map(|it| Value::map(describe(it)))
                .collect::<Value>(),
        );
        for (field, section) in [
            (AUTHORITY, &answer.authority),
            (ADDITIONAL, &answer.additional),
        ] {
            found.set(
                field,
                section.iter().map(describe_with_name).collect::<Value>(),
            );
        }
        found.set(RCODE, if answer.exists { "NOERROR" } else { "NXDOMAIN" });
        match &self.expect.values {
            Some(expected) => expect_values(expected, &records, self.r#type),
            None => Ok(()),
        }
    }
}

enum Server {
    Plain { address: Address, tcp_only: bool },
    Tls(Address),
}

fn parse_server(text: &str) -> Result<Server, String> {
    let server = match text.trim().split_once("://") {
        Some((scheme, place)) if scheme.eq_ignore_ascii_case("tls") => {
            Address::parse(place, Some(853)).map(Server::Tls)
        }
        _ => NameServer::parse_address(text)
            .map(|(address, tcp_only)| Server::Plain { address, tcp_only }),
    };
    server.map_err(|why| format!("the server must be [tcp:// or tls://]HOST[:port]: {why}"))
}

impl Dns {
    async fn ask(
        &self,
        name: &Name,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<Answer, Failure> {
        let question = match self.r#type {
            RecordType::Ip => Question::AllAddresses,
            RecordType::Number(number) => Question::Of(number.into()),
        };
        found.phases.enter(Phase::Resolve);
        let mut resolver = match self
            .server
            .as_deref()
            .map(parse_server)
            .transpose()
            .map_err(unusable)?
        {
            None => context.net.resolver()?,
            Some(Server::Plain { address, tcp_only }) => {
                self.resolver_at(&address, tcp_only, context.net).await?
            }
            Some(Server::Tls(address)) => {
                return self
                    .ask_over_tls(address, name, question, context, found)
                    .await;
            }
        };
        resolver.source = self.source_address;
        found
            .trace
            .sent(|| format!("{} {}, to {resolver}", self.r#type, name_text(name)));
        resolver.lookup(name, question).await
    }

    async fn resolver_at(
        &self,
        server: &Address,
        tcp_only: bool,
        net: &Net,
    ) -> Result<Resolver, Failure> {
        let family = self.source_address.map(SourceAddress::family);
        let ips = net.resolve(&server.host, family, Addresses::Any).await;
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

    async fn ask_over_tls(
        &self,
        server: Address,
        name: &Name,
        question: Question,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<Answer, Failure> {
        let dial = Dial::new(server, None, self.source_address);
        let (socket, address) = context.net.connect(&dial, found).await?;
        let (mut stream, _) = context
            .secure(socket, &dial.to.host, Some(&self.tls), None, found)
            .await?;
        found.phases.enter(Phase::Wait);
        found
            .trace
            .sent(|| format!("{} {}", self.r#type, name_text(name)));
        let answer = dns::ask_over(&mut stream, address, name, question).await;
        context.hang_up(stream, Closer::Server, found).await;
        answer
    }
}

fn trace(answer: &Answer, trace: &mut Trace) {
    let sections = [
        ("", &answer.records),
        ("authority: ", &answer.authority),
        ("additional: ", &answer.additional),
    ];
    for (section, records) in sections {
        for record in records {
            trace.answer(section, || {
                let (name, data) = (name_text(&record.name), &record.data);
                format!(
                    "{name} {} {} {}",
                    record.ttl,
                    type_of(data),
                    value_text(data)
                )
            });
        }
    }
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

/// Describes a record whose name may differ from the one in the query.
fn describe_with_name(record: &Record) -> Value {
    let name = ("name", name_text(&record.name).into());
    Value::map(describe(record).into_iter().chain([name]))
}

fn describe(record: &Record) -> Vec<(&'static str, Value)> {
    let mut fields = vec![
        ("type", type_of(&record.data).to_string().into()),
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
    fields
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

/// Normalizes a value, so that different spellings of an address or a name compare equal.
fn comparable(text: &str, kind: RecordType) -> String {
    match kind {
        RecordType::TXT | RecordType::SPF => text.to_owned(),
        RecordType::A | RecordType::AAAA | RecordType::Ip => {
            let ip = Host::parse(text.trim()).ok().and_then(|host| host.ip());
            ip.map_or_else(|| text.to_owned(), |ip| ip.to_string())
        }
        // The issuer's domain follows the opening quote.
        RecordType::CAA => match text.split(['"', ';']).nth(1).map(str::trim) {
            Some(issuer) => text.replacen(issuer, &dns::to_ascii(issuer), 1),
            None => text.to_owned(),
        },
        _ => {
            let words = text.split_whitespace().map(|word| match word {
                "." => word.to_owned(),
                // A zone file may leave out the quotes.
                _ if zone::is_case_sensitive(kind) => word.trim_end_matches('.').replace('"', ""),
                _ => dns::to_ascii(word).trim_end_matches('.').to_lowercase(),
            });
            words.collect::<Vec<_>>().join(" ")
        }
    }
}
