//! One question to one name server, over UDP, TCP or TLS.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use hickory_resolver::proto::op::{Edns, Header, Message, MessageType, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RecordType};
use hickory_resolver::proto::serialize::binary::{BinDecodable, BinDecoder};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::UdpSocket;

use super::{Answer, Question};
use crate::net::{Stream, dial, errors};
use crate::results::{Failure, Reason};
use crate::spec::{NameServer, SourceAddress};

/// The largest answer that crosses any network unfragmented.
const UDP_PAYLOAD: u16 = 1232;
/// The seconds to wait after each transmission of a query. A step's timeout usually comes first.
const UDP_WAITS: [u64; 7] = [1, 1, 2, 2, 4, 10, 10];
const UNREADABLE: &str = "sent a reply that cannot be read";

pub(super) async fn ask(
    server: NameServer,
    source: Option<SourceAddress>,
    query: &Query,
) -> Result<Answer, Failure> {
    dial::check_source(source, server.address)?;
    let reply = exchange(server, source, query).await?;
    Answer::read(reply, query).map_err(|why| failure(server, &why))
}

/// Asks on a connection to the server at `address`, for the name as it is written.
pub(crate) async fn ask_over(
    stream: &mut Stream,
    address: SocketAddr,
    name: &Name,
    question: Question,
) -> Result<Answer, Failure> {
    let types = match question {
        Question::Of(record_type) => vec![record_type],
        _ => vec![RecordType::A, RecordType::AAAA],
    };
    let (mut name, mut all) = (name.clone(), Answer::default());
    name.set_fqdn(true);
    let server = NameServer {
        address,
        tcp_only: true,
    };
    for record_type in types {
        let query = Query::query(name.clone(), record_type);
        let reply = query_stream(stream, address, &request(&query)).await?;
        all = all.joined(Answer::read(reply, &query).map_err(|why| failure(server, &why))?);
    }
    Ok(all)
}

/// Sends `request` once over UDP, and returns the reply whatever its code.
pub(crate) async fn query_udp(
    address: SocketAddr,
    source: Option<SourceAddress>,
    request: &Message,
) -> Result<Message, Failure> {
    dial::check_source(source, address)?;
    let reply = async {
        let socket = dial::connect_udp(address, source).await?;
        socket
            .send(&request.to_vec().map_err(io::Error::other)?)
            .await?;
        receive(&socket, request).await
    };
    expect_reply(reply.await, address)
}

/// Sends `request` once on a connection to the server at `address`, and returns the reply.
pub(crate) async fn query_stream(
    stream: &mut Stream,
    address: SocketAddr,
    request: &Message,
) -> Result<Message, Failure> {
    expect_reply(over_stream(stream, request).await, address)
}

fn expect_reply(
    reply: io::Result<Option<Message>>,
    address: SocketAddr,
) -> Result<Message, Failure> {
    let server = NameServer {
        address,
        tcp_only: false,
    };
    let reply = reply.map_err(|error| io_failure(server, &error, None))?;
    reply.ok_or_else(|| failure(server, UNREADABLE))
}

/// Returns a name such as `NXDOMAIN`, or the number of a code that has no name.
pub(crate) fn code_name(code: ResponseCode) -> String {
    match code {
        ResponseCode::Unknown(number) => number.to_string(),
        named => format!("{named:?}").to_uppercase(),
    }
}

fn request(query: &Query) -> Message {
    let mut request = Message::query();
    request.metadata.recursion_desired = true;
    request.add_query(query.clone());
    request
}

async fn exchange(
    server: NameServer,
    source: Option<SourceAddress>,
    query: &Query,
) -> Result<Message, Failure> {
    let mut request = request(query);
    // What went wrong over UDP. It is reported as the cause if TCP fails too.
    let mut replied = None;
    if !server.tcp_only {
        let reply = over_udp_with_edns(server, source, &mut request).await;
        replied = Some(
            match reply.map_err(|error| io_failure(server, &error, None))? {
                Some(reply) if !reply.truncation => return Ok(reply),
                Some(_) => "has an answer that is too large for UDP",
                // The datagram may have been cut in the middle of a record.
                None => UNREADABLE,
            },
        );
    }
    let over_tcp = async {
        over_stream(
            &mut dial::connect_tcp(server.address, source).await?,
            &request,
        )
        .await
    };
    let reply = over_tcp.await;
    match reply.map_err(|error| io_failure(server, &error, replied))? {
        Some(reply) if !reply.truncation => Ok(reply),
        Some(_) => Err(failure(server, "has an answer that does not fit in 64 KiB")),
        None => Err(failure(server, UNREADABLE)),
    }
}

/// FORMERR is how a server says that it does not know EDNS, so it is asked again without.
async fn over_udp_with_edns(
    server: NameServer,
    source: Option<SourceAddress>,
    request: &mut Message,
) -> io::Result<Option<Message>> {
    let mut edns = Edns::new();
    edns.set_max_payload(UDP_PAYLOAD);
    request.set_edns(edns);
    let reply = over_udp(server, source, request).await?;
    request.edns = None;
    match reply {
        Some(reply) if reply.response_code == ResponseCode::FormErr => {
            over_udp(server, source, request).await
        }
        reply => Ok(reply),
    }
}

/// Returns `None` for a reply that cannot be parsed.
async fn over_udp(
    server: NameServer,
    source: Option<SourceAddress>,
    request: &Message,
) -> io::Result<Option<Message>> {
    let bytes = request.to_vec().map_err(io::Error::other)?;
    let socket = dial::connect_udp(server.address, source).await?;
    for seconds in UDP_WAITS {
        socket.send(&bytes).await?;
        let wait = Duration::from_secs(seconds);
        if let Ok(reply) = tokio::time::timeout(wait, receive(&socket, request)).await {
            return reply;
        }
    }
    Err(ErrorKind::TimedOut.into())
}

async fn receive(socket: &UdpSocket, request: &Message) -> io::Result<Option<Message>> {
    let mut packet = vec![0; 4096];
    loop {
        let length = socket.recv(&mut packet).await?;
        let packet = packet.get(..length).unwrap_or_default();
        match parse(packet) {
            Some(reply) if is_reply_to(&reply, request) => return Ok(Some(reply)),
            None if packet.starts_with(&request.id.to_be_bytes()) => return Ok(None),
            _ => {}
        }
    }
}

async fn over_stream(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    request: &Message,
) -> io::Result<Option<Message>> {
    let bytes = request.to_vec().map_err(io::Error::other)?;
    let length = u16::try_from(bytes.len()).map_err(io::Error::other)?;
    let framed = [&length.to_be_bytes(), bytes.as_slice()].concat();
    stream.write_all(&framed).await?;
    stream.flush().await?;
    let mut packet = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut packet).await?;
    Ok(parse(&packet).filter(|reply| is_reply_to(reply, request)))
}

/// A server that reports an error may send back just the header, with the question's counts in it.
fn parse(packet: &[u8]) -> Option<Message> {
    Message::from_vec(packet).ok().or_else(|| {
        let header = Message::from_vec(&[packet.get(..4)?, &[0; 8]].concat()).ok()?;
        let is_error =
            ![ResponseCode::NoError, ResponseCode::NXDomain].contains(&header.response_code);
        match header.truncation && !is_error {
            true => fill_truncated(header, packet),
            false => is_error.then_some(header),
        }
    })
}

/// A server that truncates may leave the counts of its whole reply in the header. Returns `None` if
/// the packet ends inside a record.
fn fill_truncated(mut reply: Message, packet: &[u8]) -> Option<Message> {
    fn read_up_to<'a, T: BinDecodable<'a>>(
        count: u16,
        from: &mut BinDecoder<'a>,
    ) -> Option<Vec<T>> {
        let items = (0..count).map_while(|_| (!from.is_empty()).then(|| T::read(from).ok()));
        items.collect()
    }
    let decoder = &mut BinDecoder::new(packet);
    let counts = Header::read(decoder).ok()?.counts;
    reply.queries = read_up_to(counts.queries, decoder)?;
    reply.answers = read_up_to(counts.answers, decoder)?;
    reply.authorities = read_up_to(counts.authorities, decoder)?;
    reply.additionals = read_up_to(counts.additionals, decoder)?;
    Some(reply)
}

fn is_reply_to(reply: &Message, request: &Message) -> bool {
    let is_bare_header = reply.queries.is_empty()
        && (reply.response_code != ResponseCode::NoError || reply.truncation);
    reply.id == request.id
        && reply.message_type == MessageType::Response
        && (reply.queries == request.queries || is_bare_header)
}

fn failure(server: NameServer, why: &str) -> Failure {
    let message = format!("the name server {} {why}", server.address);
    Failure {
        is_server_error: true,
        ..Failure::new(Reason::Dns, message)
    }
}

fn io_failure(server: NameServer, error: &io::Error, replied: Option<&str>) -> Failure {
    let cause = match error.kind() {
        ErrorKind::UnexpectedEof => "it closed the connection".to_owned(),
        _ => errors::cause(error),
    };
    dial::connect_shortage(error, server.address).unwrap_or_else(|| match replied {
        Some(what) => failure(server, &format!("{what}, and gave none over TCP: {cause}")),
        None => Failure {
            is_unanswered: true,
            ..failure(server, &format!("gave no answer: {cause}"))
        },
    })
}
