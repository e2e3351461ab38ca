//! Kubeconfigs that kubectl takes.

use std::process::Command;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::front::{front, server_certificate};
use crate::support::binary::{Folder, Output, Report, canary};
use crate::support::cluster::Cluster;
use crate::support::lab::free_port;
use crate::support::lookups::resource;
use crate::support::web::Raw;

/// A Canary that needs the cluster, beside a kubeconfig called `config`.
pub struct Workstation {
    pub cluster: Cluster,
    pub folder: Folder,
}

impl Workstation {
    pub fn start() -> Option<Workstation> {
        let cluster = Cluster::start()?;
        let folder = Folder::with_spec(&canary(&resource("find", "kind: Namespace")));
        folder.write("server.crt", server_certificate(&cluster));
        Some(Workstation { cluster, folder })
    }

    /// The fields of `cluster` are laid over those that reach the API server.
    pub fn configure(&self, mut cluster: Value, user: Value) {
        let server = format!("https://127.0.0.1:{}", self.cluster.port);
        for (field, usual) in [
            ("server", &*server),
            ("certificate-authority", "server.crt"),
        ] {
            (cluster.as_object_mut().unwrap().entry(field)).or_insert(usual.into());
        }
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        });
        self.folder
            .write("config", serde_yaml::to_string(&config).unwrap());
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.folder.command(arguments);
        command.env("KUBECONFIG", self.folder.path("config"));
        command
    }

    #[track_caller]
    pub fn run(&self, environment: &[(&str, &str)]) -> Report {
        let mut command = self.command(&["run", "spec.yaml", "-o", "json"]);
        Output::of(command.envs(environment.iter().copied())).report()
    }

    pub fn kubectl(&self, environment: &[(&str, &str)]) -> Output {
        let mut kubectl = self.cluster.tool("kubectl").unwrap();
        kubectl
            .args(["get", "--raw=/api/v1/namespaces"])
            .current_dir(self.folder.path(""))
            .env("KUBECONFIG", self.folder.path("config"))
            .envs(environment.iter().copied());
        Output::of(&mut kubectl)
    }

    #[track_caller]
    pub fn assert_both_connect(&self, environment: &[(&str, &str)]) {
        self.run(environment).assert_ok();
        let kubectl = self.kubectl(environment);
        assert_eq!(kubectl.code, 0, "{}", kubectl.stderr);
    }
}

fn token() -> Value {
    json!({"token": "canaryd-token"})
}

#[test]
fn a_token_file_may_end_in_a_line_break_and_wins_over_a_token() {
    let Some(it) = Workstation::start() else {
        return;
    };
    it.folder.write("token", "canaryd-token\n");
    for user in [
        json!({"tokenFile": "token"}),
        json!({"tokenFile": "token", "token": "stale"}),
    ] {
        it.configure(json!({}), user);
        it.assert_both_connect(&[]);
    }
    it.configure(json!({}), json!({"tokenFile": "absent"}));
    it.run(&[])
        .assert_failed("find", "unavailable", "cannot read its tokenFile");
}

#[test]
fn of_the_files_in_kubeconfig_the_absent_are_passed_over_and_the_first_wins() {
    let Some(it) = Workstation::start() else {
        return;
    };
    it.configure(json!({}), json!({"token": "stale"}));
    it.folder.write("blank", "");
    it.folder.write(
        "login",
        "apiVersion: v1\nkind: Config\ncurrent-context: ''\nclusters: null\n\
         users: [{name: lab, user: {token: canaryd-token}}]",
    );
    it.assert_both_connect(&[("KUBECONFIG", "absent::blank:login:config")]);
    let report = it.run(&[("KUBECONFIG", "config:login")]);
    report.assert_failed("find", "forbidden", "credentials");
    let report = it.run(&[("KUBECONFIG", "absent")]);
    report.assert_failed("find", "unavailable", "no cluster to ask");
}

/// Takes a request for any IPv4 address to one loopback port.
fn socks_proxy(port: u16) -> Raw {
    Raw::start(move |mut client| async move {
        let [_version, methods] = client.read_u16().await?.to_be_bytes();
        client.read_exact(&mut vec![0; methods.into()]).await?;
        client.write_all(&[5, 0]).await?;
        client.read_exact(&mut [0; 10]).await?;
        client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).await?;
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    })
}

#[test]
fn a_named_proxy_is_always_used_and_that_of_the_environment_never_for_loopback() {
    let Some(it) = Workstation::start() else {
        return;
    };
    let closed = format!("127.0.0.1:{}", free_port());
    it.configure(json!({}), token());
    it.assert_both_connect(&[("HTTPS_PROXY", &closed), ("NO_PROXY", "corp.test,")]);

    let proxy = socks_proxy(it.cluster.port);
    let through = |proxy| json!({"server": format!("https://{closed}"), "proxy-url": proxy});
    it.configure(through(format!("socks5://{}", proxy.address)), token());
    it.assert_both_connect(&[("NO_PROXY", "*")]);

    it.configure(through(format!("ftp://ada:swordfish@{closed}")), token());
    let report = it.run(&[]);
    report.assert_failed(
        "find",
        "unavailable",
        "its proxy is not an http, https or socks5 URL",
    );
    assert!(!report.0.to_string().contains("swordfish"));
}

#[test]
fn a_server_needs_no_scheme_and_gets_no_token_in_the_clear() {
    let Some(it) = Workstation::start() else {
        return;
    };
    it.configure(
        json!({"server": format!("127.0.0.1:{}", it.cluster.port)}),
        token(),
    );
    it.run(&[]).assert_ok();

    let plain = front(&it.cluster, None, |_| None);
    let server = plain.address.to_string();
    it.configure(
        json!({"server": server, "certificate-authority": ""}),
        token(),
    );
    it.assert_both_connect(&[]);
    assert!((plain.requests().iter()).all(|it| it.header("authorization").is_none()));

    for server in ["", "/path", "https://", "ftp://127.0.0.1:1", "two words"] {
        it.configure(json!({"server": server}), token());
        it.run(&[])
            .assert_failed("find", "unavailable", "its server is not a URL");
    }
}
