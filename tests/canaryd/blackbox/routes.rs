//! The routes around a probe: refusals, reloads, guards, and a real Prometheus.

use http::Method;
use serde_json::json;
use tokio::io::AsyncReadExt;

use super::{ask, assert_has, command, folder_with, path, probe, serve};
use crate::support::binary::{Folder, canary};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::{free_port, program};
use crate::support::prometheus::Prometheus;
use crate::support::web::{Raw, Web, answering};

const PLAIN: &str = "http_2xx: {prober: http}";

#[test]
fn prometheus_scrapes_it_with_the_usual_relabelling() {
    let (up, down) = (Web::http(answering(200, "")), Web::http(answering(503, "")));
    let (daemon, _folder) = serve(PLAIN);
    let configuration = json!({"scrape_configs": [{
        "job_name": "blackbox",
        "scrape_interval": "2s",
        "metrics_path": "/probe",
        "params": {"module": ["http_2xx"]},
        "static_configs": [{"targets": [up.url("/"), down.url("/")]}],
        "relabel_configs": [
            {"source_labels": ["__address__"], "target_label": "__param_target"},
            {"source_labels": ["__param_target"], "target_label": "instance"},
            {"target_label": "__address__", "replacement": format!("127.0.0.1:{}", daemon.port)},
        ],
    }]});
    let Some(prometheus) = Prometheus::configured(&configuration, &[]) else {
        return;
    };
    prometheus.await_series("up == 1 and probe_timeout_seconds == 1.5", 2);
    let passing = prometheus.await_series("probe_success{job='blackbox'} == 1", 1);
    assert_eq!(passing[0]["metric"]["instance"], up.url("/"));
    let query = "probe_http_status_code == 503 and ignoring (reason) canaryd_probe_failure{reason='status'}";
    assert_eq!(
        prometheus.await_series(query, 1)[0]["metric"]["instance"],
        down.url("/")
    );
}

#[test]
fn a_bad_request_or_a_module_that_cannot_run_is_refused_and_the_others_work() {
    let web = Web::http(answering(200, ""));
    let (daemon, _folder) = serve(
        "
http_2xx: {prober: http, http: {headers: {Host: a.test}}}
three: {prober: http, http: {enable_http3: true, enable_http2: false}}
socket: {prober: unix}
old: {prober: tcp, tcp: {tls: true, tls_config: {max_version: TLS11}}}",
    );
    for (module, target, words) in [
        ("other", "a", "Unknown module \"other\""),
        ("", "", "Target parameter is missing"),
        ("&hostname=b.test", "a", "names another"),
        ("three", "a", "HTTP/3"),
        ("socket", "a", "unix sockets"),
        ("old", "a", "below 1.2"),
    ] {
        let (status, text) = daemon.get(&path(module, target));
        assert!(
            status == 400 && text.contains(words),
            "{module}: {status} {text}"
        );
    }
    assert!(
        daemon.log().contains("modules.yml:3:32"),
        "{}",
        daemon.log()
    );
    let header = [("X-Prometheus-Scrape-Timeout-Seconds", "soon")];
    assert_eq!(
        ask(daemon.port, Method::GET, &path("", &web.url("/")), &header).0,
        500
    );
    assert_has(
        &probe(daemon.port, "", &web.url("/")),
        &[("probe_success", 1.0)],
    );
    assert_eq!(
        daemon.metrics().value("blackbox_module_unknown_total", ""),
        Some(1.0)
    );
    assert_eq!(daemon.get("/-/healthy"), (200, "Healthy".into()));
    assert!(daemon.get("/nowhere").1.contains("no such route"));
    let without = Daemon::serve(
        &Folder::with_spec(&canary("- {name: it, assert: [1 == 1]}")),
        &[],
    );
    assert_eq!(without.get(&path("", "a")).0, 404);
}

#[test]
fn a_target_is_data_and_a_trace_shows_no_credential() {
    let web = Web::http(answering(200, "hunter2-secret"));
    let (daemon, _folder) = serve("http_2xx: {prober: http, http: {bearer_token: hunter2-secret}}");
    assert_has(
        &probe(daemon.port, "", &web.url("/$(params.bearer_token)")),
        &[("probe_success", 1.0)],
    );
    for (module, target) in [
        ("", "/\r\nX-Added: 1"),
        ("", "/%0d%0aX-Added: 1"),
        ("&hostname=a%0d%0aX-Added:%201", "/"),
    ] {
        assert_has(
            &probe(daemon.port, module, &web.url(target)),
            &[("probe_success", 0.0)],
        );
    }
    assert_eq!(
        Vec::from_iter(web.requests().iter().map(|it| it.uri.as_str())),
        ["/$(params.bearer_token)"]
    );
    let (_, trace) = daemon.get(&path("&debug=true", &web.url("/")));
    assert!(
        trace.contains("> GET ")
            && trace.contains("\nprobe_success 1")
            && !trace.contains("hunter2"),
        "{trace}"
    );
}

#[test]
fn the_file_reloads_and_a_bad_one_leaves_the_last_good_modules() {
    let (daemon, folder) = serve(PLAIN);
    let status = |module: &str| daemon.get(&path(module, "127.0.0.1:1")).0;
    let reloaded = || {
        daemon
            .metrics()
            .value("blackbox_exporter_config_last_reload_successful", "")
    };
    folder.write(
        "modules.yml",
        "modules:\n  other: {prober: tcp, timout: 1s}",
    );
    let (code, why) = ask(daemon.port, Method::POST, "/-/reload", &[]);
    assert!(
        code == 500 && why.contains("modules.yml:2:24") && why.contains("\"timeout\""),
        "{why}"
    );
    assert_eq!(
        (status("http_2xx"), status("other"), reloaded()),
        (200, 400, Some(0.0))
    );
    assert_eq!(daemon.get("/-/reload").0, 405);
    // As kube-prometheus keeps it.
    folder.write("modules.yml", "apiVersion: v1\nkind: ConfigMap\ndata:\n  config.yml: |-\n    \"modules\":\n      \"other\": {\"prober\": \"tcp\"}");
    eventually("the new module", || {
        (status("other") == 200)
            .then_some(())
            .ok_or_else(|| daemon.log())
    });
    assert_eq!((status("http_2xx"), reloaded()), (400, Some(1.0)));
}

#[test]
fn the_token_and_the_deny_list_apply() {
    let (web, folder) = (Web::http(answering(200, "")), folder_with(PLAIN));
    folder.write("token", "let-me-in");
    let daemon = Daemon::start(command(
        &folder,
        &["--auth-token-file", "token", "--deny-network", "127.0.0.1"],
    ));
    let path = path("", &web.url("/"));
    assert_eq!(
        (daemon.get(&path).0, daemon.get("/-/healthy").0),
        (401, 200)
    );
    assert_eq!(ask(daemon.port, Method::POST, "/-/reload", &[]).0, 401);
    let (_, text) = ask(
        daemon.port,
        Method::GET,
        &path,
        &[("authorization", "Bearer let-me-in")],
    );
    assert!(
        text.contains("canaryd_probe_failure{reason=\"forbidden\"} 1") && web.requests().is_empty(),
        "{text}"
    );
    let output = folder.canaryd(&["operator", "--blackbox-config", "modules.yml"]);
    assert!(
        output.code == 2 && output.stderr.contains("needs --auth-token-file"),
        "{output:?}"
    );
}

#[test]
fn a_lack_of_descriptors_while_resolving_fails_the_scrape_and_not_the_probe() {
    use std::io::{Read, Write};

    let Some(prlimit) = program("prlimit") else {
        return;
    };
    let name_server = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let resolver = name_server.local_addr().unwrap().to_string();
    let folder = folder_with("http_2xx: {prober: http, timeout: 5s}");
    let daemon = Daemon::start(command(&folder, &["--resolver", &resolver]));
    let mut scraper = std::net::TcpStream::connect(("127.0.0.1", daemon.port)).unwrap();
    let patience = std::time::Duration::from_secs(30);
    scraper.set_read_timeout(Some(patience)).unwrap();
    // The first answer shows that the connection was accepted while descriptors were left.
    write!(scraper, "GET /-/healthy HTTP/1.1\r\nHost: a\r\n\r\n").unwrap();
    scraper.read_exact(&mut [0]).unwrap();
    let pid = daemon.process.0.id().to_string();
    let mut lower = std::process::Command::new(prlimit);
    assert!(
        lower
            .args(["--pid", &pid, "--nofile=3:"])
            .status()
            .unwrap()
            .success()
    );

    let (path, mut answers) = (path("", "web.test"), String::new());
    write!(
        scraper,
        "GET {path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"
    )
    .unwrap();
    scraper.read_to_string(&mut answers).unwrap();
    assert!(
        answers.contains("HTTP/1.1 503") && answers.contains("ran out of file descriptors"),
        "{answers}"
    );
}

#[test]
fn a_deny_list_covers_every_listener_of_serve() {
    let folder = folder_with("connect: {prober: tcp}");
    let [flags, public] = [(); 2].map(|()| format!("127.0.0.1:{}", free_port()));
    let listeners = ["--flags-listen", &flags, "--public-listen", &public];
    let arguments = [&listeners[..], &["--deny-network", "127.0.0.9"]].concat();
    let daemon = Daemon::start(command(&folder, &arguments));
    for own in [&format!("127.0.0.1:{}", daemon.port), &flags, &public] {
        assert_has(
            &probe(daemon.port, "connect", own),
            &[(r#"canaryd_probe_failure{reason="forbidden"}"#, 1.0)],
        );
    }
}

#[test]
fn denying_none_under_serve_leaves_the_proxy_of_the_environment_usable() {
    let web = Web::http(answering(200, ""));
    let folder = folder_with("proxied: {prober: http, http: {proxy_from_environment: true}}");
    for (denied, success) in [("none", 1.0), ("127.0.0.9", 0.0)] {
        let mut command = command(&folder, &["--deny-network", denied]);
        command.env("HTTP_PROXY", web.url(""));
        let daemon = Daemon::start(command);
        assert_has(
            &probe(daemon.port, "proxied", &web.url("/")),
            &[("probe_success", success)],
        );
    }
}

#[test]
fn a_probe_ends_when_its_scraper_hangs_up() {
    let (sender, events) = std::sync::mpsc::channel();
    let silent = Raw::start(move |mut stream| {
        let sender = sender.clone();
        async move {
            sender.send("open").ok();
            stream.read_to_end(&mut Vec::new()).await.ok();
            sender.send("closed").ok();
        }
    });
    let (daemon, _folder) = serve(PLAIN);
    let mut scraper = std::net::TcpStream::connect(("127.0.0.1", daemon.port)).unwrap();
    let request = format!(
        "GET {} HTTP/1.1\r\nHost: a\r\n\r\n",
        path("", &silent.address.to_string())
    );
    std::io::Write::write_all(&mut scraper, request.as_bytes()).unwrap();
    // The probe's own timeout is two minutes.
    let next = || events.recv_timeout(std::time::Duration::from_secs(30));
    assert_eq!(next(), Ok("open"));
    drop(scraper);
    assert_eq!(next(), Ok("closed"));
}

#[test]
fn every_replica_of_the_operator_answers_under_its_deny_list() {
    let Some(release) = crate::support::operator::Release::shared("prober", &[]) else {
        return;
    };
    let (web, folder) = (Web::http(answering(200, "")), Folder::new());
    let token = folder.write("token", "let-me-in");
    let modules =
        format!("modules: {{http_2xx: {{prober: http, http: {{bearer_token_file: {token:?}}}}}}}");
    let modules = folder.write("modules.yml", modules);
    let flags = [
        "--blackbox-config",
        modules.to_str().unwrap(),
        "--auth-token-file",
        token.to_str().unwrap(),
    ];
    let first = release.operator(&flags);
    let second = release.operator(&[&flags[..], &["--deny-network", "none"]].concat());
    let answer = |daemon: &Daemon| {
        let headers = [("authorization", "Bearer let-me-in")];
        super::parse(&ask(daemon.port, Method::GET, &path("", &web.url("/")), &headers).1)
    };
    assert_has(
        &answer(&first),
        &[(r#"canaryd_probe_failure{reason="forbidden"}"#, 1.0)],
    );
    assert_has(&answer(&second), &[("probe_success", 1.0)]);
    assert_eq!(
        web.requests()[0].header("authorization"),
        Some("Bearer let-me-in")
    );
}
