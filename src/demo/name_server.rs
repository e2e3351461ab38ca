//! The demo's name server. Every name in its domain is loopback, and no other name exists.

use hickory_resolver::proto::op::{Message, ResponseCode};
use hickory_resolver::proto::rr::rdata::{A, SRV};
use hickory_resolver::proto::rr::{Name, RData, Record, RecordType};
use tokio::net::UdpSocket;

use super::{ANY_PORT, DOMAIN};

const TTL: u32 = 5;

pub(super) async fn serve(socket: UdpSocket, api_ports: Vec<u16>) {
    let mut buffer = [0; 1500];
    loop {
        if let Ok((length, client)) = socket.recv_from(&mut buffer).await
            && let Some(reply) = reply(&buffer[..length], &api_ports)
        {
            socket.send_to(&reply, client).await.ok();
        }
    }
}

fn reply(request: &[u8], api_ports: &[u16]) -> Option<Vec<u8>> {
    let request = Message::from_vec(request).ok()?;
    let query = request.queries.first()?;
    let mut reply = Message::response(request.metadata.id, request.metadata.op_code);
    reply.metadata.authoritative = true;
    reply.add_query(query.clone());

    let name = query.name.to_lowercase().to_ascii();
    let data = match (name.strip_suffix(&format!(".{DOMAIN}.")), query.query_type) {
        (Some("_http._tcp.api"), RecordType::SRV) => api_instances(api_ports)?,
        (Some(_), RecordType::A) => vec![RData::A(A(ANY_PORT.0))],
        (Some(_), _) => Vec::new(),
        (None, _) => {
            reply.metadata.response_code = ResponseCode::NXDomain;
            Vec::new()
        }
    };
    let record = |data| Record::from_rdata(query.name.clone(), TTL, data);
    reply.add_answers(data.into_iter().map(record));
    reply.to_vec().ok()
}

fn api_instances(ports: &[u16]) -> Option<Vec<RData>> {
    let instances = ports.iter().zip(1..).map(|(port, number)| {
        let host = Name::from_ascii(format!("api-{number}.{DOMAIN}.")).ok()?;
        Some(RData::SRV(SRV::new(10, 10, *port, host)))
    });
    instances.collect()
}
