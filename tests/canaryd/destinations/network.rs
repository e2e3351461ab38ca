//! How a request gets to its service: names, roots, proxies and redirects.

use axum::Router;
use axum::response::Redirect;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{assert_hides, assert_says, notify};
use crate::support::binary::{Folder, Output};
use crate::support::lab::free_port;
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::services::{Kind, SECRET, Service, notifier};
use crate::support::web::{Raw, Web, answering};

fn webhook(name: &str, origin: &str) -> String {
    notifier(name, &format!("webhook: {{url: '{origin}/{SECRET}'}}"))
}

#[test]
fn names_go_to_the_resolver_and_certificates_are_judged_by_the_ca_file() {
    let Some(names) = Names::start("hooks A 127.0.0.1\nother A 127.0.0.1") else {
        return;
    };
    let root = Issued::root("Root");
    let web = Web::https(answering(200, "ok"), &root.issue(&["hooks.test"]));
    let at = |name: &str| webhook(name, &format!("https://{name}.test:{}", web.port));
    let folder = Folder::with_spec(&["hooks", "other", "absent"].map(at).concat());
    folder.write("ca.pem", &root.pem);
    let arguments = ["notify", "spec.yaml", "--resolver", &names.address];

    assert_says(&folder.canaryd(&arguments), "hooks", "the certificate");
    assert!(web.requests().is_empty());
    let output = folder.canaryd(&[&arguments[..], &["--ca-file", "ca.pem"]].concat());
    assert_says(&output, "hooks", "accepted with status 200");
    assert_says(
        &output,
        "other",
        "the certificate is not valid for the name",
    );
    assert_says(&output, "absent", "the name does not exist");
    assert!(!output.stdout.contains("absent.test"), "{output:?}");
    assert_eq!(web.requests().len(), 1);
}

#[test]
fn a_failure_on_the_way_names_its_cause_and_not_the_url() {
    let elsewhere = Web::http(answering(200, "ok"));
    let there = elsewhere.url("/");
    let moved = Web::http(Router::new().fallback(async move || Redirect::temporary(&there)));
    let (garbled, mute) = (Raw::replying("220 this is SMTP\r\n"), Raw::replying(""));
    let closed = free_port();
    let spec = [
        webhook("moved", &moved.url("")),
        webhook("closed", &format!("http://127.0.0.1:{closed}")),
        webhook("plain", &format!("https://{}", elsewhere.address)),
        webhook("garbled", &format!("http://{}", garbled.address)),
        webhook("mute", &format!("http://{}", mute.address)),
    ];
    let output = notify(&spec.concat(), &[]);
    assert_says(&output, "moved", "status 307: a redirect is not followed");
    assert_says(
        &output,
        "closed",
        &format!("127.0.0.1:{closed}: connection refused"),
    );
    assert_says(&output, "plain", "does not speak TLS on this port");
    assert_says(&output, "garbled", "invalid HTTP version");
    assert_says(&output, "mute", "connection closed");
    assert!(elsewhere.requests().is_empty());
    assert_hides(&(output.stdout + &output.stderr), SECRET);
}

#[test]
fn only_the_start_of_an_endless_answer_is_read() {
    let endless = Raw::start(async |mut stream| {
        stream.read_u8().await?;
        stream.write_all(b"HTTP/1.1 500 Oops\r\n\r\n").await?;
        for _ in 0..100_000 {
            stream.write_all(&[b'x'; 4096]).await?;
        }
        std::io::Result::Ok(())
    });
    let output = notify(
        &webhook("endless", &format!("http://{}", endless.address)),
        &[],
    );
    assert_says(&output, "endless", "status 500: xxx");
    assert!(output.stdout.len() < 500, "{output:?}");
}

#[test]
fn the_environment_s_proxy_is_used_only_when_it_is_asked_for() {
    let (proxy, service) = (
        Web::http(answering(200, "ok")),
        Service::start(Kind::Webhook),
    );
    let named = format!(
        "slack: {{url: 'http://hooks.test/a', proxy: 'http://me:pw@{}'}}",
        proxy.address
    );
    let spec = notifier("direct", &service.yaml())
        + &notifier("env", &service.yaml_with("proxy: env"))
        + &notifier("named", &named);
    let folder = Folder::with_spec(&spec);
    let output =
        Output::of((folder.command(&["notify", "spec.yaml"])).env("HTTP_PROXY", proxy.url("")));
    assert_eq!(output.code, 0, "{output:?}");
    assert_eq!(service.accepted().len(), 1);
    let mut requests = proxy.requests();
    requests.sort_by_key(|request| request.uri.clone());
    assert_eq!(requests[0].uri, service.web.url(&Kind::Webhook.path()));
    assert_eq!(requests[1].uri, "http://hooks.test/a");
    assert_eq!(
        requests[1].header("proxy-authorization"),
        Some("Basic bWU6cHc=")
    );
}

#[test]
fn https_goes_through_a_proxy_s_tunnel_and_the_proxy_resolves_the_name() {
    let root = Issued::root("Root");
    let web = Web::https(answering(200, "ok"), &root.issue(&["hooks.test"]));
    let behind = web.address;
    let proxy = Raw::start(move |mut stream| async move {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await?);
        }
        if !head.starts_with(b"CONNECT hooks.test:443 ") {
            return stream.write_all(b"HTTP/1.1 403 Forbidden\r\n\r\n").await;
        }
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        let mut onward = TcpStream::connect(behind).await?;
        (tokio::io::copy_bidirectional(&mut stream, &mut onward).await).map(drop)
    });
    let through = |name: &str| {
        let fields = format!("url: 'https://{name}.test/', proxy: '{}'", proxy.address);
        notifier(name, &format!("webhook: {{{fields}}}"))
    };
    let folder = Folder::with_spec(&["hooks", "other"].map(through).concat());
    folder.write("ca.pem", &root.pem);
    let output = folder.canaryd(&["notify", "spec.yaml", "--ca-file", "ca.pem"]);
    assert_says(&output, "hooks", "accepted with status 200");
    assert_says(&output, "other", "at or behind the proxy: ");
}
