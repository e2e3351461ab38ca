//! Proxies, named in the spec or by the environment.

use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::binary::{Folder, Output, canary, run};
use crate::support::lab::free_port;
use crate::support::pki::Issued;
use crate::support::web::{Raw, Web, answering};

/// Answers every CONNECT with a tunnel to `to`, and keeps the requests.
fn tunnelling(to: SocketAddr) -> (Raw, Arc<Mutex<Vec<String>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let kept = requests.clone();
    let proxy = Raw::start(move |mut client| {
        let kept = kept.clone();
        async move {
            let mut request = String::new();
            while !request.ends_with("\r\n\r\n") {
                request.push(client.read_u8().await?.into());
            }
            kept.lock().push(request);
            client
                .write_all(b"HTTP/1.1 200 OK\r\nVia: test\r\n\r\n")
                .await?;
            tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(to).await?).await
        }
    });
    (proxy, requests)
}

#[test]
fn the_environments_proxy_is_used_only_when_asked_for() {
    let (proxy, web) = (Web::http(answering(200, "")), Web::http(answering(200, "")));
    let exempt = Web::at("127.0.0.2:0", answering(200, ""), None);
    let folder = Folder::with_spec(&canary(&format!(
        "
- {{name: direct, http: {{url: '{}'}}}}
- {{name: proxied, http: {{url: 'http://known-to-the-proxy.test/a?b', proxy: env}}}}
- {{name: exempt, http: {{url: '{}', proxy: env}}}}",
        web.address, exempt.address
    )));
    let mut command = folder.command(&["run", "spec.yaml", "-o", "json"]);
    command.env("HTTP_PROXY", format!("http://u:p@{}", proxy.address));
    Output::of(command.env("NO_PROXY", "127.0.0.2"))
        .report()
        .assert_ok();
    let [proxied] = &proxy.requests()[..] else {
        panic!("{:#?}", proxy.requests());
    };
    assert_eq!(proxied.uri, "http://known-to-the-proxy.test/a?b");
    assert_eq!(proxied.header("proxy-authorization"), Some("Basic dTpw"));
}

#[test]
fn https_goes_through_a_tunnel_that_keeps_the_proxys_password() {
    let root = Issued::root("Root");
    let web = Web::https(answering(200, ""), &root.issue(&["shop.test"]));
    let (proxy, asked) = tunnelling(web.address);
    let options = format!(
        "proxy: 'http://u:p@{}', tls: {{ca: {}}}",
        proxy.address,
        root.yaml()
    );
    run(&canary(&format!(
        "
- {{name: named, http: {{url: 'https://shop.test', {options}}}}}
- {{name: pinned, http: {{url: 'https://shop.test', address: 127.0.0.9, {options}}}}}"
    )))
    .assert_ok();
    let asked = asked.lock();
    assert!(asked[0].starts_with("CONNECT shop.test:443 HTTP/1.1\r\n"));
    assert!(asked[0].contains("Proxy-Authorization: Basic dTpw\r\n"));
    assert!(asked[1].starts_with("CONNECT 127.0.0.9:443 "));
    assert_eq!(web.requests()[0].header("proxy-authorization"), None);
}

#[test]
fn a_proxy_may_itself_speak_tls() {
    let root = Issued::root("Root");
    let proxy = Web::https(answering(200, ""), &root.issue(&["127.0.0.1"]));
    let url = proxy.url("");
    let spec = format!("- {{name: it, http: {{url: shop.test, proxy: '{url}'}}}}");
    let folder = Folder::with_spec(&canary(&spec));
    folder.write("root.pem", &root.pem);
    folder
        .run(&[])
        .assert_failed("it", "certificate", "at the proxy: ");
    folder.run(&["--ca-file", "root.pem"]).assert_ok();
    assert_eq!(proxy.requests()[0].uri, "http://shop.test/");
}

#[test]
fn a_proxys_own_failure_is_named_as_such() {
    let refusing = Raw::replying("HTTP/1.1 407 Who\r\n\r\n");
    let report = run(&canary(&format!(
        "
- {{name: refused, http: {{url: 'https://shop.test', proxy: 'u:hunter2@{}'}}}}
- {{name: down, http: {{url: 'https://shop.test', proxy: '127.0.0.1:{}'}}}}",
        refusing.address,
        free_port()
    )));
    report
        .assert_failed(
            "refused",
            "connect",
            "at the proxy: it answered CONNECT with status 407",
        )
        .assert_failed(
            "down",
            "connect",
            "at the proxy: cannot connect to 127.0.0.1",
        );
    assert!(!report.0.to_string().contains("hunter2"));
}
