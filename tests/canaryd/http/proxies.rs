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
pub fn tunnelling(to: SocketAddr) -> (Raw, Arc<Mutex<Vec<String>>>) {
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

/// Lets in `me` with the password `p@ss`, and takes the name `shop.test` to `to`.
fn socks(to: SocketAddr) -> Raw {
    async fn counted(client: &mut TcpStream) -> std::io::Result<Vec<u8>> {
        let mut bytes = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut bytes).await.map(|_| bytes)
    }
    Raw::start(move |mut client| async move {
        client.read_u8().await?;
        if !counted(&mut client).await?.contains(&2) {
            return client.write_all(&[5, 0xff]).await;
        }
        client.write_all(&[5, 2]).await?;
        client.read_u8().await?;
        let login = [counted(&mut client).await?, counted(&mut client).await?];
        client
            .write_all(&[1, (login != [&b"me"[..], b"p@ss"]).into()])
            .await?;
        assert_eq!(client.read_u32().await?, 0x0501_0003);
        let (name, _port) = (counted(&mut client).await?, client.read_u16().await?);
        let refusal = if name == b"shop.test" { 0 } else { 4 };
        client
            .write_all(&[5, refusal, 0, 1, 0, 0, 0, 0, 0, 0])
            .await?;
        let mut server = TcpStream::connect(to).await?;
        tokio::io::copy_bidirectional(&mut client, &mut server)
            .await
            .map(drop)
    })
}

#[test]
fn a_socks_proxy_resolves_the_name_and_its_refusals_are_named() {
    let root = Issued::root("Root");
    let (plain, secure) = (
        Web::http(answering(200, "")),
        Web::https(answering(200, ""), &root.issue(&["shop.test"])),
    );
    let proxies = [socks(plain.address), socks(secure.address)];
    let ([to_plain, to_secure], ca) = (proxies.each_ref().map(|it| it.address), root.yaml());
    let notifier = format!(
        "\n---\n{{kind: Notifier, metadata: {{name: hook}}, spec: {{webhook: {{url: 'http://shop.test/hook', proxy: 'socks5://me:p%40ss@{to_plain}'}}}}}}"
    );
    let folder = Folder::with_spec(&(canary(&format!("
- {{name: plain, http: {{url: 'http://shop.test/a', proxy: 'socks5://me:p%40ss@{to_plain}'}}}}
- {{name: secure, http: {{url: 'https://shop.test', proxy: 'SOCKS5H://me:p%40ss@{to_secure}', tls: {{ca: {ca}}}}}}}
- {{name: nobody, http: {{url: 'http://shop.test', proxy: 'socks5://{to_plain}'}}}}
- {{name: wrong, http: {{url: 'http://shop.test', proxy: 'socks5://me:other@{to_plain}'}}}}
- {{name: unknown, http: {{url: 'http://other.test', proxy: 'socks5://me:p%40ss@{to_plain}'}}}}")) + &notifier));
    (folder.run(&[]).assert_passed(&["plain", "secure"]))
        .assert_failed(
            "nobody",
            "connect",
            "at the proxy: it wants a user and a password",
        )
        .assert_failed("wrong", "connect", "refused the user or password")
        .assert_failed("unknown", "connect", "host unreachable");
    let sent = folder.canaryd(&["notify", "spec.yaml"]);
    assert_eq!(sent.code, 0, "{sent:?}");
    let requests = plain.requests();
    assert_eq!([&requests[0].uri, &requests[1].uri], ["/a", "/hook"]);
    assert!(
        requests
            .iter()
            .all(|it| it.header("proxy-authorization").is_none())
    );
}
