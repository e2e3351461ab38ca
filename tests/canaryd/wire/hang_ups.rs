//! Servers that reset a connection, or give up on an HTTP/2 request.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::read_head;
use crate::support::binary::{canary, run};
use crate::support::web::Raw;

/// Sends `greeting`, and resets the connection at the client's first byte.
fn resetting(greeting: &'static str) -> Raw {
    Raw::start(move |mut stream| async move {
        stream.write_all(greeting.as_bytes()).await?;
        stream.read_u8().await?;
        stream.set_zero_linger()
    })
}

#[test]
fn a_reset_after_connecting_has_the_reason_connect() {
    let servers = [resetting(""), resetting("220 ready\r\n")];
    let [address, mail] = servers.each_ref().map(|server| server.address);
    let actions = [
        format!("tcp: {{address: '{address}', send: PING, expect: {{contains: PONG}}}}"),
        format!("tls: {{address: '{address}'}}"),
        format!("tls: {{address: '{address}', startTls: postgres}}"),
        format!("tls: {{address: '{mail}', startTls: smtp}}"),
        format!("grpc: {{address: '{address}'}}"),
        format!("http: {{url: 'http://{address}'}}"),
        format!("http: {{url: 'http://{address}', version: 2}}"),
        format!("http: {{url: 'http://{address}', body: '$(\"x\" * 8000000)'}}"),
        format!("http: {{url: 'https://{address}'}}"),
        format!("http: {{url: 'http://shop.test', proxy: 'http://{address}'}}"),
        format!("http: {{url: 'https://shop.test', proxy: 'http://{address}'}}"),
    ];
    let steps = actions.iter().enumerate();
    let steps = steps.map(|(index, action)| format!("- {{name: s{index}, {action}}}\n"));
    let report = run(&canary(&steps.collect::<String>()));
    for index in 0..actions.len() {
        let step = format!("s{index}");
        report.assert_failed(&step, "connect", "accepted the connection, and");
    }
}

#[test]
fn an_answer_counts_though_the_server_took_only_part_of_the_request() {
    let server = Raw::start(|mut stream| async move {
        read_head(&mut stream).await?;
        let answer = b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n";
        stream.write_all(answer).await
    });
    run(&canary(&format!(
        "- {{name: it, http: {{url: '{}', body: '$(\"x\" * 8000000)'}}}}",
        server.address
    )))
    .assert_failed("it", "status", "413");
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

fn go_away(last_stream: u32, code: u32) -> Vec<u8> {
    let payload = [last_stream, code].map(u32::to_be_bytes);
    frame(7, 0, 0, payload.as_flattened())
}

fn reset_stream(code: u32) -> Vec<u8> {
    frame(3, 0, 1, &code.to_be_bytes())
}

/// Status 200 with gRPC's content type, and the start of a body.
fn half_an_answer() -> Vec<u8> {
    let headers = frame(1, 4, 1, b"\x88\x0f\x10\x10application/grpc");
    [headers, frame(0, 0, 1, b"\0")].concat()
}

/// Waits for a request's HEADERS frame, sends `frames`, and closes.
fn http2_sending(frames: Vec<u8>) -> Raw {
    Raw::start(move |mut stream| {
        let frames = [frame(4, 0, 0, &[]), frames.clone()].concat();
        async move {
            stream.read_exact(&mut [0; 24]).await?;
            let mut head = [0; 9];
            while head[3] != 1 {
                stream.read_exact(&mut head).await?;
                let length = u16::from_be_bytes([head[1], head[2]]);
                stream.read_exact(&mut vec![0; length.into()]).await?;
            }
            stream.write_all(&frames).await?;
            stream.shutdown().await?;
            stream.read_to_end(&mut Vec::new()).await
        }
    })
}

#[test]
fn a_server_that_gives_up_over_http2_is_quoted_in_plain_words() {
    let halfway = |last: Vec<u8>| [half_an_answer(), last].concat();
    for (frames, words) in [
        (go_away(0, 0), "(GOAWAY, NO_ERROR): it stopped"),
        (
            go_away(0, 11),
            "(GOAWAY, ENHANCE_YOUR_CALM): it finds the load",
        ),
        (
            go_away(1, 2),
            "(GOAWAY, INTERNAL_ERROR): it had an internal",
        ),
        (halfway(go_away(1, 2)), "(GOAWAY, INTERNAL_ERROR)"),
        (reset_stream(7), "(RST_STREAM, REFUSED_STREAM): it refused"),
        (reset_stream(13), "it wants HTTP/1.1"),
        (reset_stream(99), "(RST_STREAM, code 99)"),
        (halfway(reset_stream(8)), "it cancelled the request"),
        (halfway(reset_stream(0)), "before its answer was complete"),
        (halfway(Vec::new()), "before its answer was complete"),
        (frame(1, 4, 1, b"\xff\xff\xff"), "is not valid HTTP/2"),
    ] {
        let server = http2_sending(frames);
        run(&canary(&format!(
            "
- {{name: http, http: {{url: '{0}', version: 2, expect: {{bodyContains: ready}}}}}}
- {{name: grpc, grpc: {{address: '{0}'}}}}",
            server.address
        )))
        .assert_failed("http", "protocol", words)
        .assert_failed("grpc", "protocol", words);
    }
}
