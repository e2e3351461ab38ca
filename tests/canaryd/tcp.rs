//! The `tcp` check.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::binary::{canary, run};
use crate::support::lab::free_port;
use crate::support::web::Raw;

/// Sends back each byte by itself, and never closes first.
fn echo() -> Raw {
    Raw::start(|mut stream| async move {
        while let Ok(byte) = stream.read_u8().await {
            stream.write_u8(byte).await.ok();
        }
    })
}

#[test]
fn a_port_is_open_or_closed() {
    let (server, closed) = (echo(), free_port());
    let open = server.address;
    run(&canary(&format!(
        "
- {{name: open, tcp: {{address: '{open}'}}}}
- {{name: listed, tcp: {{address: 'localhost:{}'}}}}
- {{name: closed, tcp: {{address: '127.0.0.1:{closed}'}}}}
- {{name: wanted-closed, expectFailure: [connect], tcp: {{address: '127.0.0.1:{closed}'}}}}
- {{name: family, tcp: {{address: '{open}', ipFamily: ipv6}}}}",
        open.port()
    )))
    .assert_passed(&["open", "listed", "wanted-closed"])
    .assert_failed(
        "closed",
        "connect",
        &format!("127.0.0.1:{closed}: connection refused"),
    )
    .assert_failed("family", "connect", "127.0.0.1 is not an IPv6 address");
}

#[test]
fn exactly_the_given_bytes_are_sent_and_the_reply_is_read() {
    let (server, banner) = (echo(), Raw::replying("+PONG\r\n"));
    let address = server.address;
    run(&canary(&format!(
        r#"
- name: text
  tcp: {{address: '{address}', send: héllo, expect: {{contains: éllo}}}}
  assert: ['result.reply == "héllo"']
- name: bytes
  tcp: {{address: '{address}', sendBase64: AP9QSU5H, expect: {{contains: PING}}}}
- name: asserted
  tcp: {{address: '{}', send: "PING\r\n"}}
  assert: ['result.reply is startingwith("+PONG")']"#,
        banner.address
    )))
    .assert_ok();
}

#[test]
fn a_wrong_reply_is_shown_whether_or_not_the_server_closes() {
    let (open, closing) = (echo(), Raw::replying("-ERR\r\n"));
    let endless = Raw::replying(vec![b'x'; 2 << 20]);
    let [open, closing, endless] = [&open, &closing, &endless].map(|server| server.address);
    run(&canary(&format!(
        "
- {{name: open, timeout: 3s, tcp: {{address: '{open}', send: PING, expect: {{contains: PONG}}}}}}
- {{name: closing, tcp: {{address: '{closing}', send: PING, expect: {{contains: PONG}}}}}}
- {{name: endless, tcp: {{address: '{endless}', send: PING, expect: {{contains: PONG}}}}}}
- {{name: silent, timeout: 300ms, tcp: {{address: '{open}', expect: {{contains: PONG}}}}}}"
    )))
    .assert_failed("open", "body", r#"does not contain "PONG", found "PING""#)
    .assert_failed("closing", "body", r#"found "-ERR\r\n""#)
    .assert_failed("endless", "limit", "longer than the limit of 1 MiB")
    .assert_failed("silent", "timeout", "timed out after 300ms");
}
