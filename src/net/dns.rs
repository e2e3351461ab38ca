//! Questions to name servers. Nothing here is cached.
//!
//! hickory reads and writes the messages, but its resolver is not used: that one reports SERVFAIL
//! on a search name as NXDOMAIN, answers some names itself, and spawns tasks that outlive a check.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use hickory_resolver::proto::op::{Edns, Message, MessageType, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RData, Record, RecordType};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use super::{dial, errors, race};
use crate::results::{Failure, Reason};
use crate::spec::NameServer;

/// The largest answer that crosses any network unfragmented.
const UDP_PAYLOAD: u16 = 1232;
/// Seconds to wait after each sending of a question. A step's timeout usually comes first.
const UDP_WAITS: [u64; 7] = [1, 1, 2, 2, 4, 10, 10];
const NEXT_SERVER_AFTER: Duration = Duration::from_millis(500);
/// How long IPv4 addresses wait for IPv6 ones, when either family will do.
const IPV6_GRACE: Duration = Duration::from_millis(100);

/// Whom to ask, and how to complete a short name.
#[derive(Clone)]
pub(crate) struct Resolver {
    pub(super) servers: Arc<[NameServer]>,
    pub(super) search: Arc<[Name]>,
    pub(super) ndots: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Question {
    Of(RecordType),
    /// A and AAAA, both of which must be answered.
    AllAddresses,
    /// A and AAAA, of which one is enough.
    AnyAddresses,
}

/// What a name server knows for sure, which may be that there is nothing.
#[derive(Default)]
pub(crate) struct Answer {
    /// False for NXDOMAIN.
    pub(crate) exists: bool,
    /// Only those of the types that were asked for.
    pub(crate) records: Vec<Record>,
    /// The shortest of any record that led to them, in seconds.
    pub(super) ttl: u32,
}

/// Reads a name as users write it: in any case, with underscores, or in another script.
pub(crate) fn parse_name(text: &str) -> Result<Name, String> {
    let text = text.trim();
    if text.is_empty() {
        return Err("the name is empty".into());
    }
    Name::from_str_relaxed(text).map_err(|_| {
        "the name is not a DNS name: labels of 1 to 63 letters, digits, - or _, joined by dots"
            .into()
    })
}

impl Resolver {
    /// Asks these servers for names as they are written.
    pub(crate) fn only(servers: Vec<NameServer>) -> Resolver {
        Resolver {
            servers: servers.into(),
            search: Arc::new([]),
            ndots: 0,
        }
    }

    /// Walks the search list until a name has records. The answer is empty only if every name got
    /// one: a single SERVFAIL on the way leaves it unknown.
    pub(crate) async fn lookup(&self, name: &Name, question: Question) -> Result<Answer, Failure> {
        let mut empty = Answer::default();
        let mut unknown = None;
        for candidate in self.candidates(name) {
            match self.ask(&candidate, question).await {
                Ok(answer) if !answer.records.is_empty() => return Ok(answer),
                Ok(answer) => empty.exists |= answer.exists,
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
        let attempts = self.servers.iter().map(|server| ask_one(*server, &query));
        let outcome = race::staggered(attempts.collect(), NEXT_SERVER_AFTER).await;
        outcome.map_err(|failures| {
            race::combined(failures)
                .unwrap_or_else(|| Failure::new(Reason::Dns, "there is no name server to ask"))
        })
    }
}

impl Answer {
    fn joined(mut self, other: Answer) -> Answer {
        self.exists |= other.exists;
        self.ttl = self.ttl.min(other.ttl);
        self.records.extend(other.records);
        self
    }
}

/// In lower case, with no final dot.
pub(crate) fn name_text(name: &Name) -> String {
    let mut text = name.to_lowercase().to_ascii();
    if name.is_fqdn() && !name.is_root() {
        text.pop();
    }
    text
}

async fn ask_one(server: NameServer, query: &Query) -> Result<Answer, Failure> {
    let failed = |why: &str| {
        let message = format!("the name server {} {why}", server.address);
        Failure::new(Reason::Dns, message)
    };
    let reply = exchange(server, query).await.map_err(|error| {
        dial::connect_shortage(&error, server.address).unwrap_or_else(|| Failure {
            is_unanswered: true,
            ..failed(&format!("gave no answer: {}", errors::cause(&error)))
        })
    })?;
    let exists = match reply.response_code {
        ResponseCode::NoError if is_referral(&reply) => {
            return Err(failed("does not recurse, and referred to other servers"));
        }
        ResponseCode::NoError => true,
        ResponseCode::NXDomain => false,
        code => {
            let code = format!("{code:?}").to_uppercase();
            return Err(failed(&format!("answered {code}")));
        }
    };
    let ttl = reply.answers.iter().map(|record| record.ttl).min();
    let mut records = reply.answers;
    records.retain(|record| record.record_type() == query.query_type);
    Ok(Answer {
        exists,
        records,
        ttl: ttl.unwrap_or(u32::MAX),
    })
}

/// "Ask them instead" looks like "there is nothing", but for what is in the authority section.
fn is_referral(reply: &Message) -> bool {
    let names_servers = |record: &Record| matches!(record.data, RData::NS(_));
    reply.answers.is_empty()
        && !reply.authoritative
        && !reply.authorities.is_empty()
        && reply.authorities.iter().all(names_servers)
}

async fn exchange(server: NameServer, query: &Query) -> io::Result<Message> {
    let mut request = Message::query();
    request.metadata.recursion_desired = true;
    request.add_query(query.clone());
    if !server.tcp_only {
        let mut edns = Edns::new();
        edns.set_max_payload(UDP_PAYLOAD);
        request.set_edns(edns);
        let reply = over_udp(server, &request).await?;
        // FORMERR is how a server says that it does not know EDNS.
        if !reply.truncation && reply.response_code != ResponseCode::FormErr {
            return Ok(reply);
        }
        request.edns = None;
    }
    over_tcp(server, &request).await
}

async fn over_udp(server: NameServer, request: &Message) -> io::Result<Message> {
    let bytes = request.to_vec().map_err(io::Error::other)?;
    let socket = dial::connect_udp(server.address).await?;
    for seconds in UDP_WAITS {
        socket.send(&bytes).await?;
        let wait = Duration::from_secs(seconds);
        if let Ok(reply) = tokio::time::timeout(wait, receive(&socket, request)).await {
            return reply;
        }
    }
    Err(io::ErrorKind::TimedOut.into())
}

async fn receive(socket: &UdpSocket, request: &Message) -> io::Result<Message> {
    let mut packet = vec![0; 4096];
    loop {
        let length = socket.recv(&mut packet).await?;
        let packet = packet.get(..length).unwrap_or_default();
        match Message::from_vec(packet) {
            Ok(reply) if answers(&reply, request) => return Ok(reply),
            // Ours, but cut in the middle of a record: as good as marked truncated.
            Err(_) if packet.starts_with(&request.id.to_be_bytes()) => {
                let mut cut = request.clone();
                cut.metadata.truncation = true;
                return Ok(cut);
            }
            _ => {}
        }
    }
}

async fn over_tcp(server: NameServer, request: &Message) -> io::Result<Message> {
    let bytes = request.to_vec().map_err(io::Error::other)?;
    let length = u16::try_from(bytes.len()).map_err(io::Error::other)?;
    let mut stream = TcpStream::connect(server.address).await?;
    let framed = [&length.to_be_bytes(), bytes.as_slice()].concat();
    stream.write_all(&framed).await?;
    let mut packet = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut packet).await?;
    match Message::from_vec(&packet) {
        Ok(reply) if reply.truncation => Err(io::Error::other("it does not fit in 64 KiB")),
        Ok(reply) if answers(&reply, request) => Ok(reply),
        _ => Err(io::Error::other("its reply cannot be read")),
    }
}

fn answers(reply: &Message, request: &Message) -> bool {
    let is_bare_error = reply.queries.is_empty() && reply.response_code != ResponseCode::NoError;
    reply.id == request.id
        && reply.message_type == MessageType::Response
        && (reply.queries == request.queries || is_bare_error)
}
