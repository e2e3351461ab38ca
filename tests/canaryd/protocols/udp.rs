//! The `udp` check.

use std::net::SocketAddr;

use tokio::net::UdpSocket;
use tokio_util::task::AbortOnDropHandle;

use super::run_keeping;
use crate::support::binary::canary;
use crate::support::lab::free_port;
use crate::support::runtime;

/// Answers each datagram with those that `answer` gives.
fn server(answer: fn(&[u8], SocketAddr) -> Vec<Vec<u8>>) -> (SocketAddr, AbortOnDropHandle<()>) {
    let socket = runtime().block_on(UdpSocket::bind("127.0.0.1:0")).unwrap();
    let address = socket.local_addr().unwrap();
    let task = runtime().spawn(async move {
        let mut datagram = vec![0; 1 << 16];
        while let Ok((length, from)) = socket.recv_from(&mut datagram).await {
            for reply in answer(&datagram[..length], from) {
                socket.send_to(&reply, from).await.ok();
            }
        }
    });
    (address, AbortOnDropHandle::new(task))
}

#[test]
fn a_reply_is_read_until_one_is_as_expected() {
    let (address, _task) = server(|sent, from| vec![from.ip().to_string().into(), sent.to_vec()]);
    run_keeping(&canary(&format!(r#"
- {{name: any, udp: {{address: '{address}', send: '', sourceAddress: 127.0.0.9}}, assert: ['result.reply == "127.0.0.9"']}}
- {{name: text, udp: {{address: '{address}', send: héllo, expect: {{contains: éll}}}}, assert: ['result.reply == "héllo"']}}
- {{name: bytes, udp: {{address: '{address}', sendBase64: AP8A, expect: {{containsBase64: /wA=}}}}}}
- {{name: large, udp: {{address: '{address}', send: '$("a" * 60000)z', expect: {{contains: z}}}}}}"#)), &[]).assert_ok();
}

#[test]
fn no_reply_a_wrong_one_and_a_flood_each_fail() {
    let servers = [
        server(|_, _| Vec::new()),
        server(|_, _| vec![b"\xff\0no".to_vec()]),
        server(|_, _| vec![b"no".to_vec(); 200]),
    ];
    let [silent, other, flood] = servers.each_ref().map(|(address, _)| address);
    let (closed, asking) = (free_port(), "send: ping, expect: {contains: pong}");
    run_keeping(
        &canary(&format!(
            "
- {{name: closed, udp: {{address: '127.0.0.1:{closed}', send: ping}}}}
- {{name: silent, timeout: 300ms, udp: {{address: '{silent}', send: ping}}}}
- {{name: other, timeout: 3s, udp: {{address: '{other}', {asking}}}}}
- {{name: flood, udp: {{address: '{flood}', {asking}}}}}
- {{name: huge, udp: {{address: '{silent}', send: '$(\"a\" * 70000)'}}}}"
        )),
        &[],
    )
    .assert_failed("closed", "connect", "nothing listens on that UDP port")
    .assert_failed("silent", "timeout", "while waiting for an answer")
    .assert_failed(
        "other",
        "body",
        r#"does not contain "pong", found "\xff\x00no""#,
    )
    .assert_failed("flood", "limit", "none of 100 replies")
    .assert_failed("huge", "template", "at most 65,507 bytes");
}
