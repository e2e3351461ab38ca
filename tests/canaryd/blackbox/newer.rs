//! What blackbox_exporter has gained since 0.23, and so cannot be compared with Debian's build.

use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_tungstenite::tungstenite::{Error, Message};

use super::{assert_has, probe, serve};
use crate::support::binary::{Folder, canary, run};
use crate::support::grpc::Grpc;
use crate::support::pki::Issued;
use crate::support::web::{Raw, Web, answering};

#[test]
fn cel_reads_the_body_with_doubles_and_fails_on_anything_but_its_verdict() {
    let module =
        |name: &str, fields: &str| format!("{name}: {{prober: http, http: {{{fields}}}}}\n");
    let wanted = |name: &str, cel: &str| {
        module(name, &format!("fail_if_body_json_not_matches_cel: '{cel}'"))
    };
    let cases = [
        (
            wanted(
                "ratio",
                "body.used / body.total == 0.75 && body.used + 1.0 == 4.0 // ok",
            ),
            true,
        ),
        (
            wanted(
                "whole",
                "body.used == 3 && body.tags.exists(tag, tag == \"}\")",
            ),
            true,
        ),
        (wanted("false", "body.used > 3"), false),
        (wanted("missing", "body.absent == 1"), false),
        (wanted("no_boolean", "body.used"), false),
        (
            module("barred", "fail_if_body_json_matches_cel: body.used == 3"),
            false,
        ),
        (
            module(
                "not_barred",
                "fail_if_body_json_matches_cel: body.used == 4",
            ),
            true,
        ),
        (
            module(
                "used_up",
                "fail_if_body_matches_regexp: [x], fail_if_body_json_matches_cel: 'false'",
            ),
            false,
        ),
    ];
    let (daemon, _folder) = serve(&String::from_iter(cases.iter().map(|it| it.0.as_str())));
    let (json, text) = (
        Web::http(answering(200, r#"{"used": 3, "total": 4, "tags": ["}"]}"#)),
        Web::http(answering(200, "plain")),
    );
    let cases = cases
        .iter()
        .map(|(module, passes)| (module.split(':').next().unwrap(), &json, *passes));
    for (module, web, passes) in cases.chain([("not_barred", &text, false)]) {
        let series = probe(daemon.port, module, &web.url("/"));
        let verdict = [series["probe_success"], series["probe_failed_due_to_cel"]];
        assert_eq!(
            verdict,
            if passes { [1.0, 0.0] } else { [0.0, 1.0] },
            "{module}"
        );
    }
}

#[test]
fn headers_and_bodies_come_from_files_and_the_handshake_has_its_cipher_and_serial() {
    let root = Issued::root("Root");
    let mut own = crate::support::pki::Draft::leaf(&["127.0.0.1"]);
    own.params.serial_number = Some(0x0a_bc_u64.into());
    let (web, grpc) = (
        Web::https(answering(200, ""), &root.sign(own)),
        Grpc::plain(),
    );
    let (daemon, folder) = serve(&format!(
        "
http_2xx:
  prober: http
  timeout: 7s
  http:
    body_file: body
    proxy_url: http://127.0.0.1:1
    no_proxy: 127.0.0.0/8
    tls_config: {{ca: {0}}}
    http_headers: {{X-Key: {{values: [a], secrets: [b], files: [key]}}}}
tcp: {{prober: tcp, tcp: {{tls: true, tls_config: {{ca: {0}}}}}}}
grpc: {{prober: grpc, grpc: {{metadata: {{team: [shop]}}}}}}",
        root.yaml()
    ));
    folder.write("body", "sent");
    folder.write("key", "c\n");
    let series = probe(daemon.port, "", &web.url("/a%2Fb"));
    assert_has(
        &series,
        &[
            ("probe_success", 1.0),
            ("probe_timeout_seconds", 7.0),
            (
                r#"probe_tls_cipher_info{cipher="TLS_AES_128_GCM_SHA256"}"#,
                1.0,
            ),
        ],
    );
    assert!(
        series
            .keys()
            .any(|name| name.contains(r#"serialnumber="0abc""#)),
        "{series:#?}"
    );
    let seen = &web.requests()[0];
    assert_eq!(
        (&*seen.method, &*seen.body, seen.header("x-key")),
        ("GET", "sent", Some("a, b, c"))
    );
    assert!(
        seen.uri.ends_with("/a/b"),
        "the target is decoded twice: {}",
        seen.uri
    );
    assert_has(
        &probe(daemon.port, "grpc", &grpc.web.address.to_string()),
        &[("probe_success", 1.0)],
    );
    assert_eq!(grpc.web.requests()[0].header("team"), Some("shop"));
    for (module, passes) in [("tcp", 1.0), ("tcp&hostname=other.test", 0.0)] {
        assert_has(
            &probe(daemon.port, module, &web.address.to_string()),
            &[("probe_success", passes)],
        );
    }
}

#[test]
fn a_tunnel_gets_its_own_headers() {
    let (sender, asked) = std::sync::mpsc::channel();
    let proxy = Raw::start(move |mut stream| {
        let sender = sender.clone();
        async move {
            let mut request = Vec::new();
            while !request.ends_with(b"\r\n\r\n") {
                request.push(stream.read_u8().await?);
            }
            sender.send(String::from_utf8(request).unwrap()).ok();
            stream.write_all(b"HTTP/1.1 403 No\r\n\r\n").await
        }
    });
    let fields = "skip_resolve_phase_with_proxy: true, proxy_connect_header: {X-Pass: [word]}";
    let (daemon, _folder) = serve(&format!(
        "http_2xx: {{prober: http, http: {{proxy_url: 'http://{}', {fields}}}}}",
        proxy.address
    ));
    assert_has(
        &probe(daemon.port, "", "https://far.test"),
        &[(r#"canaryd_probe_failure{reason="connect"}"#, 1.0)],
    );
    assert_eq!(
        asked.recv().unwrap(),
        "CONNECT far.test:443 HTTP/1.1\r\nHost: far.test:443\r\nx-pass: word\r\n\r\n"
    );
}

#[test]
fn a_round_gives_labels_and_expects_bytes() {
    let server = Raw::start(async |mut stream| {
        stream.write_all(b"SSH-2.0-Open\"SSH\r\n").await?;
        let mut sent = [0; 3];
        stream.read_exact(&mut sent).await?;
        stream
            .write_all(if sent == *b"\xff\0\n" { b"S" } else { b"N" })
            .await
    });
    let greeting = "{expect: '^SSH-2.0-(.+)$', labels: [{name: software, value: 'is ${1}'}]}";
    let module = |sent: &str| {
        format!(
            "{{prober: tcp, tcp: {{query_response: [{greeting}, {{send: {sent}}}, {{expect_bytes: S}}]}}}}"
        )
    };
    let (daemon, _folder) = serve(&format!(
        "right: {}\nwrong: {}",
        module("!!binary /wA="),
        module("ab")
    ));
    for (module, passes) in [("right", 1.0), ("wrong", 0.0)] {
        assert_has(
            &probe(daemon.port, module, &server.address.to_string()),
            &[
                ("probe_success", passes),
                ("probe_failed_due_to_bytes", 1.0 - passes),
                ("probe_failed_due_to_regex", 0.0),
                (r#"probe_expect_info{software="is Open\"SSH"}"#, 1.0),
            ],
        );
    }
}

#[test]
fn a_websocket_round_cannot_send_groups_that_it_did_not_match() {
    let step =
        "- {name: talk, websocket: {url: 'ws://127.0.0.1:1', dialogue: [{sendWithGroups: $1}]}}";
    let output = Folder::with_spec(&canary(step)).canaryd(&["validate", "spec.yaml"]);
    assert_eq!(output.code, 2);
    assert!(
        output.stderr.contains("needs expect.matches"),
        "{}",
        output.stderr
    );
}

#[test]
fn a_websocket_round_judges_only_the_next_message() {
    let server = Raw::start(|stream| async move {
        let mut socket = tokio_tungstenite::accept_async(stream).await?;
        socket.send(Message::text("welcome 7")).await?;
        while let Some(message @ Message::Text(_)) = socket.next().await.transpose()? {
            socket.send(message).await?;
        }
        Ok::<_, Error>(())
    });
    let (daemon, _folder) = serve(
        r"
echo: {prober: websocket, websocket: {query_response: [{expect: 'welcome (\d)', send: 'I am ${1}'}, {expect: ^I am 7$}]}}
hasty: {prober: websocket, websocket: {query_response: [{send: hello}, {expect: hello}]}}
login: {prober: websocket, websocket: {headers: {Origin: here}, http_config: {basic_auth: {username: a, password: b}}}}",
    );
    let web = Web::http(answering(403, ""));
    for (module, at, [success, status, pattern]) in [
        ("echo", server.address, [1.0, 101.0, 0.0]),
        ("hasty", server.address, [0.0, 101.0, 1.0]),
        ("login", web.address, [0.0, 403.0, 0.0]),
    ] {
        assert_has(
            &probe(daemon.port, module, &format!("ws://{at}/")),
            &[
                ("probe_success", success),
                ("probe_websocket_status_code", status),
                (
                    "probe_websocket_connection_upgraded",
                    f64::from(u8::from(status == 101.0)),
                ),
                ("probe_websocket_failed_due_to_regex", pattern),
            ],
        );
    }
    let rounds = "[{expect: {matches: welcome}}, {expect: {matches: more}}]";
    let websocket = format!("{{url: 'ws://{}', dialogue: {rounds}}}", server.address);
    run(&canary(&format!(
        "- {{name: silent, timeout: 3s, websocket: {websocket}}}"
    )))
    .assert_failed("silent", "timeout", "round 2: timed out after 3s");
    let seen = &web.requests()[0];
    assert_eq!(
        (seen.header("origin"), seen.header("authorization")),
        (Some("here"), Some("Basic YTpi"))
    );
}
