//! The `websocket` check, through a real nginx.

use futures::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::protocol::CloseFrame;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{PASSWORD, run_keeping};
use crate::support::binary::{Folder, canary};
use crate::support::lab::free_port;
use crate::support::nginx;
use crate::support::pki::Issued;
use crate::support::web::{Raw, Web, answering};

/// Does what each message says, and otherwise sends it back after a ping and a greeting.
fn chat() -> Raw {
    Raw::start(|stream| async move {
        let mut socket = tokio_tungstenite::accept_async(stream).await?;
        while let Some(Message::Text(text)) = socket.next().await.transpose()? {
            let replies = match text.as_str() {
                "be silent" => Vec::new(),
                "flood" => vec![Message::text(""); 100_000],
                "be long" => vec![Message::binary(vec![0; 2 << 20])],
                "leave" => vec![Message::Close(Some(CloseFrame {
                    code: 1008.into(),
                    reason: "no token".into(),
                }))],
                _ => vec![
                    Message::Ping("?".into()),
                    Message::text("welcome"),
                    Message::Text(text),
                ],
            };
            socket
                .send_all(&mut futures::stream::iter(replies).map(Ok))
                .await?;
        }
        Ok::<_, Error>(())
    })
}

#[test]
fn a_message_goes_through_nginx_and_each_fault_is_named() {
    let (backend, root, folder) = (chat(), Issued::root("Root"), Folder::new());
    let own = root.issue(&["chat.test"]);
    folder.write("own.pem", own.chain + &own.key);
    folder.write("users", format!("probe:{{PLAIN}}{PASSWORD}"));
    let (plain, secure, closed, to) = (free_port(), free_port(), free_port(), backend.address);
    let upgrade = format!(
        "proxy_pass http://{to}; proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;"
    );
    let servers = format!(
        "server {{
  listen 127.0.0.1:{plain}; listen 127.0.0.1:{secure} ssl http2;
  ssl_certificate own.pem; ssl_certificate_key own.pem;
  location / {{ {upgrade} }}
  location /private {{ auth_basic chat; auth_basic_user_file users; {upgrade} }}
  location /origin {{ if ($http_origin != https://chat.test) {{ return 403; }} {upgrade} }}
  location /page {{ return 200 page; }}
  location /moved {{ return 302 /; }}
  location /down {{ proxy_pass http://127.0.0.1:{closed}; }}
}}"
    );
    let Some(_nginx) = nginx::start(&folder, "", &servers, secure) else {
        return;
    };
    let (url, ca) = (format!("ws://127.0.0.1:{plain}"), root.yaml());
    let over_tls =
        format!("url: 'WSS://chat.test/', address: '127.0.0.1:{secure}', tls: {{ca: {ca}}}");
    let report = run_keeping(
        &canary(&format!(
            r#"
- {{name: open, websocket: {{url: '{url}'}}}}
- {{name: first, websocket: {{url: '{url}', send: hi}}, assert: ['result.reply == "welcome"']}}
- {{name: later, websocket: {{{over_tls}, send: héllo, expect: {{contains: éll}}}}, assert: ['result.reply == "héllo"']}}
- {{name: origin, websocket: {{url: '{url}/origin', headers: {{Origin: 'https://chat.test'}}}}}}
- {{name: login, websocket: {{url: 'ws://probe:{PASSWORD}@127.0.0.1:{plain}/private'}}}}
- {{name: refused, websocket: {{url: 'ws://probe:not-{PASSWORD}@127.0.0.1:{plain}/private'}}}}
- {{name: short, websocket: {{{over_tls}, expect: {{validFor: 100d}}}}}}
- {{name: page, websocket: {{url: '{url}/page'}}}}
- {{name: plain, websocket: {{url: 'ws://127.0.0.1:{secure}'}}}}
- {{name: moved, websocket: {{url: '{url}/moved'}}}}
- {{name: down, websocket: {{url: '{url}/down'}}}}
- {{name: wrong, timeout: 3s, websocket: {{url: '{url}', send: hi, expect: {{contains: bye}}}}}}
- {{name: silent, timeout: 1s, websocket: {{url: '{url}', send: be silent, expect: {{contains: bye}}}}}}
- {{name: closed, websocket: {{url: '{url}', send: leave, expect: {{contains: bye}}}}}}
- {{name: flood, websocket: {{url: '{url}', send: flood, expect: {{contains: bye}}}}}}
- {{name: long, websocket: {{url: '{url}', send: be long, expect: {{contains: bye}}}}}}"#
        )),
        &[PASSWORD],
    );
    (report.assert_passed(&["open", "first", "later", "origin", "login"]))
        .assert_failed("refused", "status", "status 401, expected 101")
        .assert_failed("short", "certificate", "expected at least 100d")
        .assert_failed("page", "status", "may not pass on the Upgrade header")
        .assert_failed("plain", "status", "the port may want wss://")
        .assert_failed("moved", "status", "follows no redirect")
        .assert_failed("down", "status", "status 502")
        .assert_failed("wrong", "body", r#"does not contain "bye", found "hi""#)
        .assert_failed("silent", "timeout", "while waiting for an answer")
        .assert_failed("closed", "protocol", r#"with the code 1008: "no token""#)
        .assert_failed("flood", "limit", "1 MiB")
        .assert_failed("long", "limit", "a message is longer");
}

#[test]
fn plain_text_to_a_tls_port_suggests_wss() {
    let certificate = Issued::root("Root").issue(&["chat.test"]);
    let alerts = Web::https(answering(200, ""), &certificate);
    let closes = Raw::start(|stream| async move { stream.readable().await });
    for address in [alerts.address, closes.address] {
        let step = format!("- {{name: it, websocket: {{url: 'ws://{address}'}}}}");
        let report = run_keeping(&canary(&step), &[]);
        let message = report.result("it")["message"].as_str().unwrap();
        assert!(
            message.ends_with("; if it wants TLS, write wss://"),
            "{message}"
        );
    }
}

#[test]
fn a_password_that_the_server_repeats_is_hidden() {
    let server = chat();
    let step = format!(
        "- {{name: it, timeout: 2s, websocket: {{url: 'ws://{}', send: AUTH {PASSWORD}, expect: {{contains: bye}}}}}}",
        server.address
    );
    run_keeping(&canary(&step), &[PASSWORD]).assert_failed("it", "body", r#"found "AUTH ***""#);
}
