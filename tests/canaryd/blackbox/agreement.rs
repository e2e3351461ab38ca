//! The same modules and targets through the real blackbox_exporter and through canaryd.
//!
//! Debian's build is 0.23, and canaryd follows the one after 0.28. Where those differ, the newer
//! wins: [`comparable`] lists each such series, and `newer.rs` tests the options that 0.23 lacks.

use std::io::Write;

use axum::Router;
use axum::extract::Path;
use axum::response::{AppendHeaders, IntoResponse, Redirect};
use axum::routing::{any, get};
use http::{HeaderMap, StatusCode};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{Series, command, folder_with, parse, probe};
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::grpc::Grpc;
use crate::support::isolated::isolated;
use crate::support::lab::{Process, free_port, logged, program};
use crate::support::names::Names;
use crate::support::pki::{Draft, Issued};
use crate::support::web::{Raw, Web, answering, tls_config, tls_config_of};

const EXPORTER: &str = "prometheus-blackbox-exporter";

struct Both {
    ours: Daemon,
    port: u16,
    _theirs: Process,
    _folder: Folder,
}

impl Both {
    fn start(modules: &str, files: &[(&str, &str)]) -> Option<Both> {
        let (folder, port) = (folder_with(modules), free_port());
        files
            .iter()
            .for_each(|(name, text)| drop(folder.write(name, text)));
        let mut theirs = logged(&program(EXPORTER)?, &folder, "log");
        theirs.args([
            "--config.file=modules.yml",
            &format!("--web.listen-address=127.0.0.1:{port}"),
        ]);
        let _theirs = Process::start(&mut theirs);
        eventually("blackbox_exporter", || {
            std::net::TcpStream::connect(("127.0.0.1", port))
                .map_err(|_| std::fs::read_to_string(folder.path("log")).unwrap())
        });
        let ours = Daemon::start(command(&folder, &[]));
        Some(Both {
            ours,
            port,
            _theirs,
            _folder: folder,
        })
    }

    /// Each case is a module, a target, and whether it passes.
    #[track_caller]
    fn assert_agree<T: AsRef<str>>(&self, cases: &[(&str, T, bool)]) {
        let mut faults = Vec::new();
        for (module, target, passes) in cases {
            let [theirs, ours] =
                [self.port, self.ours.port].map(|port| probe(port, module, target.as_ref()));
            faults.extend(
                differences(theirs, ours, *passes)
                    .map(|it| format!("{module} on {}: {it}", target.as_ref())),
            );
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

fn differences(theirs: Series, ours: Series, passes: bool) -> impl Iterator<Item = String> {
    let has_reason = ours
        .keys()
        .any(|name| name.starts_with("canaryd_probe_failure{reason="));
    let mut faults = Vec::new();
    if ours["probe_success"] != f64::from(u8::from(passes)) || has_reason == passes {
        faults.push(format!("expected it to pass: {passes}"));
    }
    let (theirs, ours) = (comparable(theirs), comparable(ours));
    for name in std::collections::BTreeSet::from_iter(theirs.keys().chain(ours.keys())) {
        if theirs.get(name) != ours.get(name) {
            faults.push(format!(
                "{name} is {:?} there and {:?} here",
                theirs.get(name),
                ours.get(name)
            ));
        }
    }
    faults.into_iter()
}

/// Without timings' values, and without what the two versions differ in.
fn comparable(series: Series) -> Series {
    const NEWER: [&str; 4] = [
        "canaryd_probe_failure",
        "probe_timeout_seconds",
        "probe_tls_cipher_info",
        "probe_failed_due_to_bytes",
    ];
    let serial = regex::Regex::new(r#"serialnumber="[0-9a-f]+","#).unwrap();
    let adapt = |(name, value): (String, f64)| match name.as_str() {
        _ if NEWER.iter().any(|it| name.starts_with(it)) => None,
        // 0.23's gRPC prober has this one even with no handshake.
        "probe_ssl_earliest_cert_expiry" if value == 0.0 => None,
        _ if name.contains("duration_seconds") || name.contains("time_seconds") => {
            Some((name, 0.0))
        }
        _ => Some((serial.replace(&name, "").into_owned(), value)),
    };
    series.into_iter().filter_map(adapt).collect()
}

fn site() -> Router {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(b"squeezed text").unwrap();
    let gzip = encoder.finish().unwrap();
    let hops = async |Path(left): Path<u8>| match left {
        0 => "arrived".into_response(),
        _ => Redirect::to(&format!("/hops/{}", left - 1)).into_response(),
    };
    let headers = [
        ("x-kind", "one"),
        ("x-kind", "two"),
        ("last-modified", "Wed, 21 Oct 2015 07:28:00 GMT"),
    ];
    let guarded = async |headers: HeaderMap| match headers.contains_key("cookie") {
        true => "welcome".into_response(),
        false => ([("set-cookie", "seen=1")], Redirect::to("/cookie")).into_response(),
    };
    let token = async || {
        (
            [("content-type", "application/json")],
            r#"{"access_token": "issued", "token_type": "Bearer"}"#,
        )
    };
    Router::new()
        .route(
            "/status/{code}",
            any(async |Path(code): Path<u16>| {
                (
                    StatusCode::from_u16(code).unwrap(),
                    if code == 204 { "" } else { "said" },
                )
            }),
        )
        .route("/hops/{left}", get(hops))
        .route(
            "/to/{scheme}/{port}",
            get(async |Path((scheme, port)): Path<(String, u16)>| {
                Redirect::to(&format!("{scheme}://127.0.0.1:{port}/"))
            }),
        )
        .route("/headers", get(async move || (AppendHeaders(headers), "")))
        .route(
            "/gzip",
            get(async move || ([("content-encoding", "gzip")], gzip)),
        )
        .route("/deflate", get(async || &b"\x01\x03\0\xfc\xffhi!"[..]))
        .route("/br", get(async || &b"\x0b\x01\x80hi!\x03"[..]))
        .route("/cookie", get(guarded))
        .route("/token", any(token))
        .route("/slow", get(std::future::pending::<()>))
        .fallback(async || "hello world")
}

#[test]
fn http_answers_are_judged_alike() {
    let modules = r#"
http_2xx: {prober: http}
brief: {prober: http, timeout: 1s}
listed: {prober: http, http: {valid_status_codes: [404, 303]}}
head: {prober: http, http: {method: HEAD}}
stay: {prober: http, http: {follow_redirects: false}}
stay_old: {prober: http, http: {no_follow_redirects: true, valid_status_codes: [303]}}
has: {prober: http, http: {fail_if_body_not_matches_regexp: [hello, 'w\w+d$']}}
lacks: {prober: http, http: {fail_if_body_matches_regexp: [error, '^hel+o']}}
header_has: {prober: http, http: {fail_if_header_not_matches: [{header: X-Kind, regexp: ^two$}]}}
header_lacks: {prober: http, http: {fail_if_header_matches: [{header: X-Kind, regexp: ^one$}]}}
header_may: {prober: http, http: {fail_if_header_matches: [{header: X-Kind, regexp: three, allow_missing: true}]}}
gzip: {prober: http, http: {compression: gzip, fail_if_body_not_matches_regexp: [squeezed text]}}
gzip_size: {prober: http, http: {compression: gzip}}
deflate: {prober: http, http: {compression: deflate, fail_if_body_not_matches_regexp: [^hi!$]}}
br: {prober: http, http: {compression: br, fail_if_body_not_matches_regexp: [^hi!$]}}
small: {prober: http, http: {body_size_limit: 10B}}
version: {prober: http, http: {valid_http_versions: [HTTP/1.1, HTTP/2]}}
secure: {prober: http, http: {fail_if_not_ssl: true}}
six: {prober: http, http: {ip_protocol_fallback: false}}
four: {prober: http, http: {preferred_ip_protocol: ipv4, ip_protocol_fallback: false}}"#;
    let Some(both) = Both::start(modules, &[]) else {
        return;
    };
    let (web, closed) = (Web::http(site()), free_port());
    let old = Raw::replying("HTTP/1.0 200 OK\r\n\r\nuntil the end");
    let chunked =
        Raw::replying("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n");
    let other = Raw::replying("SSH-2.0-other\r\n");
    let at = |path: &str| web.url(path);
    both.assert_agree(&[
        ("", at("/"), true),
        ("http_2xx", web.address.to_string(), true),
        ("four", format!("localhost:{}", web.port), true),
        ("six", at("/"), false),
        ("http_2xx", at("/status/204"), true),
        ("http_2xx", at("/status/503"), false),
        ("http_2xx", at("/headers"), true),
        ("http_2xx", at("/gzip"), true),
        ("http_2xx", at("/cookie"), true),
        ("http_2xx", at("/hops/3"), true),
        ("http_2xx", at("/hops/10"), true),
        ("http_2xx", at("/hops/11"), false),
        ("http_2xx", at(&format!("/to/http/{closed}")), false),
        ("http_2xx", format!("127.0.0.1:{closed}"), false),
        ("http_2xx", "http://[".into(), false),
        ("http_2xx", old.address.to_string(), true),
        ("http_2xx", chunked.address.to_string(), true),
        ("http_2xx", other.address.to_string(), false),
        ("brief", at("/slow"), false),
        ("listed", at("/status/404"), true),
        ("listed", at("/hops/1"), false),
        ("listed", at("/hops/11"), true),
        ("head", at("/"), true),
        ("stay", at("/hops/1"), false),
        ("stay_old", at("/hops/1"), true),
        ("has", at("/"), true),
        ("has", at("/status/200"), false),
        ("has", at("/status/500"), false),
        ("lacks", at("/"), false),
        ("lacks", at("/status/200"), true),
        ("header_has", at("/headers"), true),
        ("header_has", at("/"), false),
        ("header_lacks", at("/headers"), false),
        ("header_lacks", at("/"), false),
        ("header_may", at("/"), true),
        ("header_may", at("/headers"), true),
        ("gzip", at("/gzip"), true),
        ("gzip_size", at("/gzip"), true),
        ("gzip_size", at("/"), false),
        ("deflate", at("/deflate"), true),
        ("br", at("/br"), true),
        ("small", at("/status/200"), true),
        ("small", at("/"), false),
        ("version", at("/"), true),
        ("version", old.address.to_string(), false),
        ("secure", at("/"), false),
    ]);
}

#[test]
fn the_same_requests_are_sent() {
    let (web, proxy) = (Web::http(site()), Web::http(answering(200, "proxied")));
    let (token, through) = (web.url("/token"), proxy.url(""));
    let modules = format!(
        r#"
post: {{prober: http, http: {{method: POST, body: '{{"a": "$(1)"}}', headers: {{X-Own: $(item), Host: shop.test}}}}}}
get_body: {{prober: http, http: {{body: text}}}}
basic: {{prober: http, http: {{basic_auth: {{username: probe, password: "p:w"}}}}}}
basic_file: {{prober: http, http: {{basic_auth: {{username: probe, password_file: secret}}}}}}
bearer: {{prober: http, http: {{bearer_token_file: secret}}}}
typed: {{prober: http, http: {{authorization: {{type: Token, credentials: abc}}}}}}
oauth: {{prober: http, http: {{oauth2: {{client_id: a, client_secret_file: secret, token_url: '{token}', scopes: [read]}}}}}}
proxied: {{prober: http, http: {{proxy_url: '{through}'}}}}
unresolved: {{prober: http, http: {{proxy_url: '{through}', skip_resolve_phase_with_proxy: true}}}}
http_2xx: {{prober: http}}"#
    );
    let Some(both) = Both::start(&modules, &[("secret", " from-file \n")]) else {
        return;
    };
    for module in [
        "post",
        "get_body",
        "basic",
        "basic_file",
        "bearer",
        "typed",
        "oauth",
        "http_2xx&hostname=other.test",
    ] {
        both.assert_agree(&[(module, web.url("/a/b?c=$(d)"), true)]);
        let mut seen = web
            .requests()
            .into_iter()
            .rev()
            .filter(|it| it.uri != "/token")
            .map(|it| {
                let headers = ["host", "authorization", "x-own", "accept-encoding"]
                    .map(|name| it.header(name).map(String::from));
                assert!(it.header("user-agent").unwrap().starts_with("Blackbox"));
                (it.method, it.uri, it.body, headers)
            });
        assert_eq!(seen.next(), seen.next(), "{module}");
    }
    both.assert_agree(&[
        ("proxied", web.url("/"), true),
        ("unresolved", "http://far.test/".into(), true),
    ]);
    assert_eq!(proxy.requests().len(), 4);
}

/// With an intermediate that ends first, and a subject that has to be escaped.
fn certificates() -> (Issued, Issued) {
    let root = Issued::root("Root");
    let mut leaf = Draft::leaf(&["shop.test", "www.shop.test", "127.0.0.1"]);
    let name = &mut leaf.params.distinguished_name;
    name.push(rcgen::DnType::OrganizationName, "Shop, \"Inc\"");
    name.push(rcgen::DnType::CountryName, "DE");
    name.push(rcgen::DnType::CustomDnType(vec![2, 5, 4, 15]), "Private");
    let own = root.sign(Draft::authority("Middle").days(30)).sign(leaf);
    (root, own)
}

#[test]
fn handshakes_are_reported_alike() {
    let (root, own) = certificates();
    let client = root.issue(&["probe.test"]);
    let modules = "
http_2xx: {prober: http}
trusted: {prober: http, http: {tls_config: {ca_file: root.pem}}}
insecure: {prober: http, http: {tls_config: {insecure_skip_verify: true}}}
one: {prober: http, http: {enable_http2: false, tls_config: {ca_file: root.pem}}}
two: {prober: http, http: {valid_http_versions: [HTTP/2.0], tls_config: {ca_file: root.pem}}}
named: {prober: http, http: {tls_config: {ca_file: root.pem, server_name: other.test}}}
hosted: {prober: http, http: {headers: {Host: other.test}, tls_config: {ca_file: root.pem}}}
plain: {prober: http, http: {fail_if_ssl: true, tls_config: {ca_file: root.pem}}}
old: {prober: http, http: {tls_config: {ca_file: root.pem, max_version: TLS12}}}
new: {prober: http, http: {tls_config: {ca_file: root.pem, min_version: TLS13}}}
client: {prober: http, http: {tls_config: {ca_file: root.pem, cert_file: client.pem, key_file: client.key}}}
no_file: {prober: http, http: {tls_config: {ca_file: absent.pem}}}
tcp: {prober: tcp, tcp: {tls: true, tls_config: {ca_file: root.pem}}}
tcp_unknown: {prober: tcp, tcp: {tls: true}}";
    let files = [
        ("root.pem", &*root.pem),
        ("client.pem", &client.pem),
        ("client.key", &client.key),
    ];
    let Some(both) = Both::start(modules, &files) else {
        return;
    };
    let (web, plain) = (Web::https(site(), &own), Web::http(site()));
    let with = |config| Web::at("127.0.0.1:0", site(), Some(config));
    let (old, guarded) = (
        with(tls_config_of(&[&rustls::version::TLS12], &own, None)),
        with(tls_config(&own, Some(&root))),
    );
    let expired = Web::https(site(), &root.sign(Draft::leaf(&["127.0.0.1"]).days(-1)));
    both.assert_agree(&[
        ("http_2xx", web.url("/"), false),
        ("trusted", web.url("/"), true),
        ("trusted", web.url("/status/500"), false),
        ("trusted", web.url("/status/204"), true),
        ("trusted", expired.url("/"), false),
        ("trusted", guarded.url("/"), false),
        (
            "trusted",
            plain.url(&format!("/to/https/{}", web.port)),
            true,
        ),
        (
            "trusted",
            web.url(&format!("/to/http/{}", plain.port)),
            true,
        ),
        ("trusted&hostname=www.shop.test", web.url("/"), true),
        ("trusted&hostname=other.test", web.url("/"), false),
        ("insecure", expired.url("/"), true),
        ("one", web.url("/"), true),
        ("two", web.url("/"), true),
        ("two", plain.url("/"), false),
        ("named", web.url("/"), false),
        ("hosted", web.url("/"), false),
        ("plain", web.url("/"), false),
        ("old", web.url("/"), true),
        ("new", old.url("/"), false),
        ("client", guarded.url("/"), true),
        ("no_file", web.url("/"), false),
        ("tcp", web.address.to_string(), true),
        ("tcp", plain.address.to_string(), false),
        ("tcp_unknown", web.address.to_string(), false),
    ]);
}

/// Wants its number back, and then TLS.
fn chat(own: &Issued) -> Raw {
    let acceptor = tokio_rustls::TlsAcceptor::from(std::sync::Arc::new(tls_config(own, None)));
    Raw::start(move |stream| {
        let acceptor = acceptor.clone();
        async move {
            let (mut stream, mut line) = (BufReader::new(stream), String::new());
            stream.write_all(b"notice\r\nPING :42\r\n").await?;
            stream.read_line(&mut line).await?;
            if line != "PONG 42\n" {
                return stream.write_all(b"-ERR\r\n").await;
            }
            stream.write_all(b"+OK\r\n").await?;
            let mut stream = acceptor.accept(stream.into_inner()).await?;
            stream.write_all(b"secured\n").await?;
            stream.read_to_end(&mut Vec::new()).await.map(drop)
        }
    })
}

#[test]
fn tcp_dialogues_go_alike() {
    let (root, own) = certificates();
    let modules = r#"
connect: {prober: tcp}
sourced: {prober: tcp, tcp: {source_ip_address: 127.0.0.2}}
answer: {prober: tcp, tcp: {query_response: [{expect: 'PING :([^ ]+)', send: 'PONG ${1}'}, {expect: '^[+]OK'}]}}
wrong: {prober: tcp, tcp: {query_response: [{send: PONG}, {expect: '^\+OK'}]}}
waiting: {prober: tcp, timeout: 1s, tcp: {query_response: [{expect: never}]}}
upgrade:
  prober: tcp
  tcp:
    tls_config: {ca_file: root.pem}
    query_response: [{expect: 'PING :(?P<n>\d+)$', send: 'PONG $n'}, {expect: OK}, {starttls: true}, {expect: ^secured$}]"#;
    let Some(both) = Both::start(modules, &[("root.pem", &root.pem)]) else {
        return;
    };
    let (server, mute) = (chat(&own), Raw::start(async |_| ()));
    let at = server.address.to_string();
    both.assert_agree(&[
        ("connect", at.clone(), true),
        ("connect", format!("127.0.0.1:{}", free_port()), false),
        ("connect", "127.0.0.1".into(), false),
        ("sourced", at.clone(), true),
        ("answer", at.clone(), true),
        ("answer", mute.address.to_string(), false),
        ("wrong", at.clone(), false),
        ("waiting", at.clone(), false),
        ("upgrade", at, true),
    ]);
}

#[test]
fn name_servers_are_judged_alike() {
    let records = "www A 127.0.0.1\nwww A 127.0.0.2\nalias CNAME www\n@ MX 10 www\n@ TXT \"v=spf1 -all\" \"b\"\nns A 127.0.0.1";
    let module = |name: &str, fields: &str| {
        format!("{name}: {{prober: dns, timeout: 1s, dns: {{{fields}}}}}\n")
    };
    let rule = |name: &str, rule: &str| {
        module(
            name,
            &format!("query_name: www.test, query_type: A, validate_answer_rrs: {{{rule}}}"),
        )
    };
    let line = |name: &str, question: &str, pattern: &str| {
        module(
            name,
            &format!(
                "{question}, validate_answer_rrs: {{fail_if_none_matches_regexp: ['{pattern}']}}"
            ),
        )
    };
    let cases = [
        (module("any", "query_name: www.test"), true),
        (
            module(
                "tcp",
                "query_name: www.test, query_type: A, transport_protocol: tcp, recursion_desired: false, source_ip_address: 127.0.0.1",
            ),
            true,
        ),
        (module("soa", "query_name: test, query_type: SOA"), true),
        (
            module("empty", "query_name: www.test, query_type: AAAA"),
            true,
        ),
        (
            module("absent", "query_name: no.test, query_type: A"),
            false,
        ),
        (
            module(
                "gone",
                "query_name: no.test, query_type: A, valid_rcodes: [NXDOMAIN]",
            ),
            true,
        ),
        (
            module("broken", "query_name: a.servfail.test, query_type: A"),
            false,
        ),
        (
            module(
                "refused",
                "query_name: a.refused.test, query_type: A, valid_rcodes: [REFUSED]",
            ),
            true,
        ),
        (
            module("silent", "query_name: a.silent.test, query_type: A"),
            false,
        ),
        (
            module(
                "chaos",
                "query_name: version.bind, query_type: TXT, query_class: CH, valid_rcodes: [REFUSED]",
            ),
            true,
        ),
        (
            module(
                "needs_one",
                "query_name: www.test, query_type: AAAA, validate_answer_rrs: {fail_if_not_matches_regexp: [.]}",
            ),
            false,
        ),
        (
            module(
                "authority",
                "query_name: www.test, query_type: A, validate_authority_rrs: {fail_if_matches_regexp: [NS]}",
            ),
            false,
        ),
        (
            module(
                "additional",
                "query_name: test, query_type: MX, validate_additional_rrs: {fail_if_not_matches_regexp: ['127']}",
            ),
            true,
        ),
        (rule("bars", "fail_if_matches_regexp: ['0.2$']"), false),
        (rule("bars_other", "fail_if_matches_regexp: ['0.3$']"), true),
        (
            rule(
                "all",
                r"fail_if_not_matches_regexp: ['^www\.test\.\t60\tIN\tA\t127']",
            ),
            true,
        ),
        (
            rule("not_all", "fail_if_not_matches_regexp: ['0.1$']"),
            false,
        ),
        (
            rule("some", "fail_if_none_matches_regexp: [x, '0.1$']"),
            true,
        ),
        (rule("none", "fail_if_none_matches_regexp: [x]"), false),
        (rule("inverted", "fail_if_all_match_regexp: ['127']"), true),
        (
            rule("inverted_some", "fail_if_all_match_regexp: ['0.1$']"),
            false,
        ),
        (
            line(
                "alias",
                "query_name: alias.test, query_type: A",
                r"CNAME\twww\.test\.$",
            ),
            true,
        ),
        (
            line(
                "mx",
                "query_name: test, query_type: MX",
                r"MX\t10 www\.test\.$",
            ),
            true,
        ),
        (
            line(
                "txt",
                "query_name: test, query_type: TXT",
                r#"TXT\t"v=spf1 -all" "b"$"#,
            ),
            true,
        ),
    ];
    let modules = String::from_iter(cases.iter().map(|(module, _)| module.as_str()));
    let Some((names, both)) = Names::start(records).zip(Both::start(&modules, &[])) else {
        return;
    };
    let cases = cases.iter().map(|(module, passes)| {
        (
            module.split(':').next().unwrap(),
            names.address.clone(),
            *passes,
        )
    });
    let closed = ("tcp", format!("127.0.0.1:{}", free_port()), false);
    both.assert_agree(&Vec::from_iter(cases.chain([closed])));
}

#[test]
fn a_name_server_is_asked_over_tls_alike() {
    let (root, own) = certificates();
    let module = |tls: &str| {
        format!(
            "{{prober: dns, dns: {{query_name: test, query_type: NS, transport_protocol: tcp, dns_over_tls: true, tls_config: {tls}}}}}"
        )
    };
    let modules = format!(
        "trusted: {}\nunknown: {}",
        module("{ca_file: root.pem}"),
        module("{}")
    );
    let Some((names, both)) =
        Names::start("").zip(Both::start(&modules, &[("root.pem", &root.pem)]))
    else {
        return;
    };
    let (acceptor, port) = (
        tokio_rustls::TlsAcceptor::from(std::sync::Arc::new(tls_config(&own, None))),
        names.port,
    );
    let front = Raw::start(move |stream| {
        let accepted = acceptor.accept(stream);
        async move {
            // CoreDNS closes a connection that stays silent for 2s, so the handshake comes first.
            let mut client = accepted.await?;
            let mut server = tokio::net::TcpStream::connect(("127.0.0.1", port)).await?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await
        }
    });
    let at = front.address.to_string();
    both.assert_agree(&[("trusted", &at, true), ("unknown", &at, false)]);
}

#[test]
fn grpc_servers_are_judged_alike() {
    let (root, own) = certificates();
    let modules = "
whole: {prober: grpc, grpc: {preferred_ip_protocol: ip4}}
cart: {prober: grpc, grpc: {service: cart}}
unknown: {prober: grpc, grpc: {service: other}}
secure: {prober: grpc, grpc: {tls: true, tls_config: {ca_file: root.pem}}}
no_block: {prober: grpc}";
    let Some(both) = Both::start(modules, &[("root.pem", &root.pem)]) else {
        return;
    };
    let (plain, secure) = (
        Grpc::plain(),
        Grpc::at("127.0.0.1:0", Some(tls_config(&own, None))),
    );
    plain.set("cart", false);
    let (plain_at, secure_at) = (
        plain.web.address.to_string(),
        secure.web.address.to_string(),
    );
    both.assert_agree(&[
        ("whole", &plain_at, true),
        ("cart", &plain_at, false),
        ("unknown", &plain_at, false),
        ("no_block", &plain_at, false),
        ("secure", &secure_at, true),
        ("secure", &plain_at, false),
        ("whole", &format!("127.0.0.1:{}", free_port()), false),
    ]);
}

#[test]
fn pings_are_reported_alike() {
    let Some(exporter) = program(EXPORTER).zip(program("curl")).map(|(it, _)| it) else {
        return;
    };
    let folder = folder_with("
icmp: {prober: icmp, timeout: 1s}
own: {prober: icmp, icmp: {ttl: 5, payload_size: 100, dont_fragment: true, source_ip_address: 127.0.0.2}}");
    let script = format!(
        r#"
echo 0 0 >/proc/sys/net/ipv4/ping_group_range
{exporter:?} --config.file=modules.yml --web.listen-address=127.0.0.1:1001 2>/dev/null &
"$@" serve --blackbox-config modules.yml --listen 127.0.0.1:1002 &
both() {{ for port in 1001 1002; do curl -fsS --retry 20 --retry-delay 1 --retry-all-errors "127.0.0.1:$port/probe?$1"; echo =====; done; }}
both 'module=icmp&target=127.0.0.1'; both 'module=icmp&target=::1'; both 'module=own&target=127.0.0.1'
echo 1 >/proc/sys/net/ipv4/icmp_echo_ignore_all
both 'module=icmp&target=127.0.0.1'"#
    );
    let Some(output) = isolated(&folder, &script) else {
        return;
    };
    let answers = Vec::from_iter(output.stdout.split_terminator("=====\n").map(parse));
    assert_eq!(answers.len(), 8, "{output:?}");
    let pairs = answers.chunks(2).zip([true, true, true, false]);
    let faults = Vec::from_iter(
        pairs.flat_map(|(pair, passes)| differences(pair[0].clone(), pair[1].clone(), passes)),
    );
    assert!(faults.is_empty(), "{faults:#?}");
}
