//! Questions to name servers. Nothing here is cached.
//!
//! hickory reads and writes the messages, but its resolver is not used: that one reports SERVFAIL
//! on a search name as NXDOMAIN, answers some names itself, and spawns tasks that outlive a check.

mod answer;
mod exchange;
pub(crate) mod zone;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::{Name, RecordType};

pub(crate) use self::answer::Answer;
pub(crate) use self::exchange::{ask_over, code_name, query_stream, query_udp};
use super::race;
use crate::results::{Failure, Reason};
use crate::spec::{NameServer, SourceAddress};

const NEXT_SERVER_AFTER: Duration = Duration::from_millis(500);
/// How long IPv4 addresses wait for IPv6 ones, when either family will do.
const IPV6_GRACE: Duration = Duration::from_millis(100);

/// The name servers to ask, and the search list that completes a short name.
#[derive(Clone)]
pub(crate) struct Resolver {
    pub(super) servers: Arc<[NameServer]>,
    pub(super) search: Arc<[Name]>,
    pub(super) ndots: usize,
    pub(crate) source: Option<SourceAddress>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Question {
    Of(RecordType),
    /// A and AAAA, both of which must be answered.
    AllAddresses,
    /// A and AAAA, of which one is enough.
    AnyAddresses,
}

/// Reads a name as users write it: in any case, with underscores, or in another script.
pub(crate) fn parse_name(text: &str) -> Result<Name, String> {
    let text = text.trim();
    if text.is_empty() {
        return Err("the name is empty".into());
    }
    Name::from_ascii(to_ascii(text).to_ascii_lowercase()).map_err(|_| {
        "the name is not a DNS name: labels of 1 to 63 letters, digits, - or _, joined by dots"
            .into()
    })
}

/// Parses a name. If `may_be_address` is set, an IP address gives its reverse name.
pub(crate) fn parse_query_name(text: &str, may_be_address: bool) -> Result<Name, String> {
    match super::Host::parse(text.trim())
        .ok()
        .and_then(|host| host.ip())
    {
        Some(ip) if may_be_address => Ok(ip.into()),
        _ => parse_name(text),
    }
}

/// Converts non-ASCII labels to punycode. A name that cannot be converted is returned unchanged.
pub(crate) fn to_ascii(name: &str) -> Cow<'_, str> {
    match (!name.is_ascii()).then(|| url::Host::parse(name)) {
        Some(Ok(url::Host::Domain(ascii))) => ascii.into(),
        _ => name.into(),
    }
}

impl Resolver {
    /// Creates a resolver with these servers and no search list.
    pub(crate) fn only(servers: Vec<NameServer>) -> Resolver {
        Resolver {
            servers: servers.into(),
            search: Arc::new([]),
            ndots: 0,
            source: None,
        }
    }

    /// Walks the search list until a name has records. The answer is empty only if every name got a
    /// definite answer: one SERVFAIL on the way makes the lookup fail.
    pub(crate) async fn lookup(&self, name: &Name, question: Question) -> Result<Answer, Failure> {
        let mut empty = Answer::default();
        let mut unknown = None;
        for candidate in self.candidates(name) {
            match self.ask(&candidate, question).await {
                Ok(answer) if !answer.records.is_empty() => return Ok(answer),
                Ok(answer) => empty = empty.joined(answer),
                Err(failure) if failure.is_shortage => return Err(failure),
                Err(failure) => {
                    let quote = format!(" (asked for {})", name_text(&candidate));
                    unknown.get_or_insert(failure.quoting(quote));
                }
            }
        }
        unknown.map_or(Ok(empty), Err)
    }

    /// Whether any server gives any reply to a question that needs no target's own servers.
    pub(super) async fn replies_within(&self, wait: Duration) -> Result<bool, Failure> {
        let root = Name::root();
        match tokio::time::timeout(wait, self.ask_servers(&root, RecordType::NS)).await {
            Ok(Ok(_)) => Ok(true),
            Ok(Err(failure)) if failure.is_shortage => Err(failure),
            Ok(Err(failure)) => Ok(!failure.is_unanswered),
            Err(_) => Ok(false),
        }
    }

    fn candidates(&self, name: &Name) -> Vec<Name> {
        let mut as_written = name.clone();
        as_written.set_fqdn(true);
        if name.is_fqdn() {
            return vec![as_written];
        }
        let completed = |domain| name.clone().append_domain(domain).ok();
        let mut names: Vec<Name> = self.search.iter().filter_map(completed).collect();
        let is_short = name.iter().len() <= self.ndots;
        names.insert(if is_short { names.len() } else { 0 }, as_written);
        names
    }

    async fn ask(&self, name: &Name, question: Question) -> Result<Answer, Failure> {
        if let Question::Of(record_type) = question {
            return self.ask_servers(name, record_type).await;
        }
        let either = question == Question::AnyAddresses;
        let mut ipv6 = std::pin::pin!(futures::future::maybe_done(
            self.ask_servers(name, RecordType::AAAA)
        ));
        let mut ipv4 = std::pin::pin!(self.ask_servers(name, RecordType::A));
        let ipv4 = tokio::select! {
            answer = &mut ipv4 => answer,
            () = &mut ipv6 => ipv4.await,
        };
        let has_records = |answer: &Answer| !answer.records.is_empty();
        if either && ipv4.as_ref().is_ok_and(has_records) {
            tokio::time::timeout(IPV6_GRACE, &mut ipv6).await.ok();
        } else {
            ipv6.as_mut().await;
        }
        match (ipv4, ipv6.take_output()) {
            (Ok(ipv4), Some(Ok(ipv6))) => Ok(ipv4.joined(ipv6)),
            (Err(failure), _) if failure.is_shortage => Err(failure),
            (Ok(half), _) | (_, Some(Ok(half))) if either && has_records(&half) => Ok(Answer {
                ttl: half.ttl.min(1),
                ..half
            }),
            (Err(failure), _) | (_, Some(Err(failure))) => Err(failure),
            (Ok(ipv4), None) => Ok(ipv4),
        }
    }

    async fn ask_servers(&self, name: &Name, record_type: RecordType) -> Result<Answer, Failure> {
        let query = Query::query(name.clone(), record_type);
        let attempts = self
            .servers
            .iter()
            .map(|server| exchange::ask(*server, self.source, &query));
        let outcome = race::staggered(attempts.collect(), NEXT_SERVER_AFTER).await;
        outcome.map_err(|failures| {
            race::combined(failures)
                .unwrap_or_else(|| Failure::new(Reason::Dns, "there is no name server to ask"))
        })
    }
}

/// Formats a name in lower case, with no final dot.
pub(crate) fn name_text(name: &Name) -> String {
    let mut text = name.to_lowercase().to_ascii();
    if name.is_fqdn() && !name.is_root() {
        text.pop();
    }
    text
}

/// Lists the resolver's servers.
impl std::fmt::Display for Resolver {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let servers = self.servers.iter().map(|server| server.address.to_string());
        out.write_str(&Vec::from_iter(servers).join(", "))
    }
}
