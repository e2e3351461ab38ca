//! PyPI's flagd provider against `serve`.

use serde_json::json;
use tonic::Code;

use super::application::Application;
use super::{Served, await_clients};
use crate::support::binary::Folder;
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::flags::{Call, Client, Dependency, flag_step};
use crate::support::lab::free_port;
use crate::support::pki::Issued;

fn variables(port: u16, more: &[(&str, &str)]) -> Vec<(String, String)> {
    let port = port.to_string();
    let usual = [
        ("RESOLVER", "in-process"),
        ("HOST", "127.0.0.1"),
        ("PORT", &port),
    ];
    let all = usual.iter().chain(more);
    all.map(|(name, value)| (format!("FLAGD_{name}"), value.to_string()))
        .collect()
}

#[test]
fn every_type_of_value_arrives_as_it_was_written() {
    let special = json!({
        "targeting": {"if": [true, "a", "b"]},
        "$evaluators": {"rule": 1},
        "nested": {"$ref": "rule"},
        "text": "\"}}, \\ é\n",
    });
    let cases = [
        ("boolean", "off", json!(false), json!(false)),
        ("string", "text", json!("true"), json!("true")),
        ("integer", "zero", json!(0), json!(0)),
        ("float", "share", json!(0.25), json!(0.25)),
        (
            "object",
            "list",
            json!([1, "a"]),
            json!({"items": [1, "a"]}),
        ),
        ("object", "special", special.clone(), special),
        ("object", "nothing", json!(null), json!("FLAG_NOT_FOUND")),
    ];
    let (mut steps, mut asked, mut wanted) = (String::new(), Vec::new(), json!({}));
    for (kind, name, written, read) in cases {
        steps += &flag_step(
            &format!("a-{name}"),
            &format!("{written}, allowEmpty: true"),
        );
        asked.push(format!("{kind}:shop/db/a-{name}"));
        wanted[format!("shop/db/a-{name}")] = read;
    }
    let up = Dependency::up();
    let served = Served::start(&up.canary("shop", "db", &steps));
    let asked: Vec<&str> = asked.iter().map(String::as_str).collect();
    if let Some(application) = Application::start(variables(served.port, &[]), &asked) {
        assert_eq!(application.await_flags(&wanted), [wanted]);
    }
}

#[test]
fn an_application_keeps_its_flags_through_a_restart() {
    let database = Dependency::up();
    let mut served = Served::start(&database.canary("shop", "db", &flag_step("size", "3")));
    let flags = ["boolean:shop/db", "integer:shop/db/size"];
    let Some(application) = Application::start(variables(served.port, &[]), &flags) else {
        return;
    };
    let [on, off] = [true, false].map(|ok| json!({"shop/db": ok, "shop/db/size": 3}));
    application.await_flags(&on);
    database.answer(503);
    application.await_flags(&off);

    served.restart(|| database.hang());
    await_clients(&served.daemon, 1);
    database.answer(200);
    assert_eq!(application.await_flags(&on), [on.clone(), off, on]);
}

/// A daemon with TLS and these further arguments, its flags' port, and a client that trusts it.
fn secured(folder: &Folder, arguments: &[&str]) -> (Daemon, u16, Client) {
    let root = Issued::root("flags");
    let (server, port) = (root.issue(&["127.0.0.1"]), free_port());
    folder.write("ca.crt", &root.pem);
    folder.write("tls.crt", &server.pem);
    folder.write("tls.key", &server.key);
    let mut command = folder.command(&[
        "serve",
        "spec.yaml",
        "--tls-cert=tls.crt",
        "--tls-key=tls.key",
    ]);
    command
        .arg(format!("--flags-listen=127.0.0.1:{port}"))
        .args(arguments);
    let daemon = Daemon::spawn(command);
    eventually("the flags' listener", || match daemon.log() {
        log if log.contains("serving flags") => Ok(()),
        log => Err(log),
    });
    let roots = [reqwest::Certificate::from_der(&root.der()).unwrap()];
    let http = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only(roots)
        .build()
        .unwrap();
    let origin = format!("https://127.0.0.1:{port}");
    (daemon, port, Client { http, origin })
}

#[test]
fn an_application_reads_flags_over_tls() {
    let up = Dependency::up();
    let folder = Folder::with_spec(&up.canary("shop", "db", ""));
    let (_daemon, port, _) = secured(&folder, &[]);
    let root = folder.path("ca.crt");
    let more = [
        ("TLS", "true"),
        ("SERVER_CERT_PATH", root.to_str().unwrap()),
    ];
    if let Some(application) = Application::start(variables(port, &more), &["boolean:shop/db"]) {
        application.await_flags(&json!({"shop/db": true}));
    }
}

#[test]
fn the_token_guards_every_method() {
    let up = Dependency::up();
    let folder = Folder::with_spec(&up.canary("shop", "db", ""));
    folder.write("token", "sesame\n");
    let (_daemon, _, client) = secured(&folder, &["--auth-token-file=token"]);
    for method in ["SyncFlags", "FetchAllFlags", "GetMetadata"] {
        let request = || client.request(method, "");
        for refused in [request(), request().bearer_auth("wrong")] {
            assert_eq!(Call::start(refused).status().code(), Code::Unauthenticated);
        }
    }
    let mut admitted = Call::start(client.request("SyncFlags", "").bearer_auth("sesame"));
    assert_eq!(admitted.receive().0, json!({"shop/db": true}));
}
