//! A real etcd and kube-apiserver on loopback. There is no kubelet and no controller: objects are
//! stored, and a test sets their status itself.

mod control_plane;
mod etcd;

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use self::control_plane::{ADMIN_TOKEN, CANARYD_TOKEN, ControlPlane};
use super::binary::{Folder, Output, list};
use super::eventually;
use super::lab::{FRUGAL_GO, Process, program};
use super::pool::{Pool, Pooled};

/// Each takes about 500 MiB, and seconds of CPU time to start.
static CONTROL_PLANES: Pool<ControlPlane> = Pool::new(5);

/// A cluster that the test has to itself, and that holds only what a new one does.
pub struct Cluster {
    plane: Pooled<ControlPlane>,
    /// Kubeconfigs, and the caches of kubectl and helm.
    folder: Folder,
    /// How much of the audit log is about earlier tests.
    audit_offset: usize,
    pub port: u16,
}

impl Cluster {
    /// None when the programs are not installed.
    pub fn start() -> Option<Cluster> {
        Cluster::on(|| CONTROL_PLANES.take(|| ControlPlane::start(FRUGAL_GO), ControlPlane::reset))
    }

    /// One whose servers have Go's default settings, and end with it.
    pub fn dedicated() -> Option<Cluster> {
        Cluster::on(|| Pooled::detached(ControlPlane::start(&[])))
    }

    fn on(plane: impl FnOnce() -> Pooled<ControlPlane>) -> Option<Cluster> {
        program("etcd")?;
        program("kube-apiserver")?;
        program("kubectl")?;
        let plane = plane();
        let cluster = Cluster {
            folder: Folder::new(),
            audit_offset: std::fs::metadata(plane.audit_log()).map_or(0, |log| log.len() as usize),
            port: plane.port,
            plane,
        };
        (cluster.folder).write("server.crt", cluster.plane.certificate());
        cluster.kubeconfig_with_token("admin", ADMIN_TOKEN);
        cluster.kubeconfig_with_token("canaryd", CANARYD_TOKEN);
        Some(cluster)
    }

    /// Kills it. What is stored stays in etcd.
    pub fn stop_api_server(&mut self) {
        self.plane.api_server = None;
    }

    /// Starts it on the same port as before, and waits until it is ready.
    pub fn start_api_server(&mut self) {
        self.plane.start_api_server();
    }

    pub fn restart_api_server(&mut self) {
        self.stop_api_server();
        self.start_api_server();
    }

    /// For a signal: `STOP` leaves its connections open and silent.
    pub fn api_server(&self) -> &Process {
        self.plane.api_server.as_ref().unwrap()
    }

    /// The path of a kubeconfig that may do anything, and whose requests `requests` lists.
    pub fn kubeconfig(&self) -> String {
        self.path("canaryd.kubeconfig")
    }

    /// The path of a kubeconfig for an existing service account.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> String {
        let token = self.kubectl(&["create", "token", account, "--namespace", namespace]);
        self.kubeconfig_with_token(&format!("{namespace}-{account}"), token.trim())
    }

    /// Creates or updates the objects of a YAML text, and waits for any CRD among them.
    #[track_caller]
    pub fn apply(&self, yaml: &str) {
        // Without these the API server builds its OpenAPI documents, which takes a second.
        let lean = ["--validate=false", "--openapi-patch=false"];
        let arguments = ["apply", lean[0], lean[1], "--output=name", "--filename=-"];
        // Without the comment, kubectl takes YAML that opens with a brace for JSON.
        let applied = succeeded(self.try_kubectl(&arguments, &format!("# YAML\n{yaml}")));
        let prefix = "customresourcedefinition.apiextensions.k8s.io/";
        for name in applied.lines().filter_map(|line| line.strip_prefix(prefix)) {
            self.await_definition(name);
        }
    }

    /// Waits until the CRD is established, and discovery lists each version that it serves.
    fn await_definition(&self, name: &str) {
        let get = |path: String| self.request(reqwest::Method::GET, &path, None);
        let (plural, group) = name.split_once('.').unwrap();
        eventually(&format!("{name} being served"), || {
            let definition = get(format!(
                "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}"
            ))?;
            let versions = list(&definition["spec"]["versions"]).iter();
            for version in versions.filter(|version| version["served"] == true) {
                let version = version["name"].as_str().unwrap();
                let found = get(format!("/apis/{group}/{version}"))?;
                if !(list(&found["resources"]).iter()).any(|it| it["name"] == plural) {
                    return Err(format!("{:#}", definition["status"]));
                }
            }
            Ok(())
        });
    }

    /// Runs kubectl as the administrator, and gives what it printed. It must succeed.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        succeeded(self.try_kubectl(arguments, ""))
    }

    /// The same for a command line whose arguments hold no spaces.
    #[track_caller]
    pub fn kubectl_line(&self, line: &str) -> String {
        self.kubectl(&line.split_whitespace().collect::<Vec<_>>())
    }

    pub fn try_kubectl(&self, arguments: &[&str], input: &str) -> Output {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_bytes()).unwrap();
        file.rewind().unwrap();
        Output::of(self.tool("kubectl").unwrap().args(arguments).stdin(file))
    }

    /// A program of the lab, such as helm, set to act on this cluster as its administrator.
    pub fn tool(&self, name: &str) -> Option<Command> {
        let mut command = Command::new(program(name)?);
        command
            .env_clear()
            .envs(FRUGAL_GO.iter().copied())
            .env("HOME", self.path("home"))
            .env("KUBECONFIG", self.path("admin.kubeconfig"))
            .stdin(Stdio::null());
        Some(command)
    }

    /// One request as the administrator, which is far quicker than starting kubectl. A `PATCH` is a
    /// merge patch. The error holds the server's answer.
    pub fn request(
        &self,
        method: reqwest::Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, String> {
        self.plane.request(method, path, body)
    }

    /// Merges `status` into that of the object at an API path.
    #[track_caller]
    pub fn set_status(&self, path: &str, status: Value) {
        let patch = json!({"status": status});
        (self.request(
            reqwest::Method::PATCH,
            &format!("{path}/status"),
            Some(&patch),
        ))
        .unwrap();
    }

    /// What was asked with `kubeconfig` or `kubeconfig_of` so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        let log = std::fs::read_to_string(self.plane.audit_log()).unwrap_or_default();
        // The last line may be half written.
        let events = log[self.audit_offset..]
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok());
        let requests = events.map(|event: Value| {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            Request {
                verb: text(&event["verb"]),
                resource: text(&event["objectRef"]["resource"]),
                uri: text(&event["requestURI"]),
            }
        });
        requests.collect()
    }

    /// How many of `requests` were, say, a `list` of `ingresses`.
    pub fn count(&self, verb: &str, resource: &str) -> usize {
        let requests = self.requests().into_iter();
        (requests.filter(|request| request.verb == verb && request.resource == resource)).count()
    }

    fn kubeconfig_with_token(&self, name: &str, token: &str) -> String {
        let server = format!("https://127.0.0.1:{}", self.port);
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {"server": server, "certificate-authority": "server.crt"}}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        });
        let file = format!("{name}.kubeconfig");
        self.folder.write(&file, kubeconfig.to_string());
        self.path(&file)
    }

    fn path(&self, name: &str) -> String {
        self.folder.path(name).to_str().unwrap().to_owned()
    }
}

#[derive(Debug, PartialEq)]
pub struct Request {
    pub verb: String,
    /// Empty for discovery.
    pub resource: String,
    pub uri: String,
}

/// A namespaced CRD at `v1` that takes any fields.
pub fn definition(group: &str, kind: &str, plural: &str) -> String {
    format!(
        "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: {plural}.{group}}}
spec:
  group: {group}
  scope: Namespaced
  names: {{kind: {kind}, plural: {plural}}}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {{openAPIV3Schema: {{type: object, x-kubernetes-preserve-unknown-fields: true}}}}
"
    )
}

#[track_caller]
fn succeeded(output: Output) -> String {
    assert_eq!(output.code, 0, "kubectl failed: {}", output.stderr);
    output.stdout
}
