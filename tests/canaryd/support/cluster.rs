//! A real etcd and kube-apiserver on loopback. There is no kubelet and no controller: objects are
//! stored, and a test sets their status itself.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Condvar, Mutex};

use serde_json::{Value, json};

use super::binary::{Folder, Output};
use super::lab::{Process, free_port, program};
use super::{eventually, runtime};

const ADMIN_TOKEN: &str = "admin-token";
/// Every request of a service account or of the user `canaryd`, once, as it arrives.
const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - {level: None, users: [admin, 'system:apiserver', 'system:anonymous']}
  - {level: Metadata}
";

/// Ends with the test. Starting one takes seconds, so let a test show several things on it.
pub struct Cluster {
    // Fields are dropped in this order.
    api_server: Option<Process>,
    _etcd: Process,
    folder: Folder,
    _seat: Seat,
    client: reqwest::Client,
    pub port: u16,
    etcd_port: u16,
}

impl Cluster {
    /// None when the programs are not installed.
    pub fn start() -> Option<Cluster> {
        let etcd = program("etcd")?;
        program("kube-apiserver")?;
        program("kubectl")?;
        let (seat, folder, etcd_port) = (Seat::take(), Folder::new(), free_port());
        write_configuration(&folder);
        let clients = format!("http://127.0.0.1:{etcd_port}");
        let mut command = logged(&etcd, &folder, "etcd.log");
        command
            .arg("--data-dir=etcd")
            .arg(format!("--listen-client-urls={clients}"))
            .arg(format!("--advertise-client-urls={clients}"))
            .arg(format!(
                "--listen-peer-urls=http://127.0.0.1:{}",
                free_port()
            ));
        let mut cluster = Cluster {
            api_server: None,
            _etcd: Process::start(&mut command),
            client: client(&folder),
            folder,
            _seat: seat,
            port: free_port(),
            etcd_port,
        };
        cluster.kubeconfig_with_token("admin", ADMIN_TOKEN);
        cluster.kubeconfig_with_token("canaryd", "canaryd-token");
        cluster.start_api_server();
        Some(cluster)
    }

    /// Kills it. What is stored stays in etcd.
    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Starts it on the same port as before, and waits until it is ready.
    pub fn start_api_server(&mut self) {
        let binary = program("kube-apiserver").unwrap();
        let mut command = logged(&binary, &self.folder, "api-server.log");
        command
            .arg(format!(
                "--etcd-servers=http://127.0.0.1:{}",
                self.etcd_port
            ))
            .arg(format!("--secure-port={}", self.port))
            .args(API_SERVER_FLAGS.split_whitespace());
        let mut process = Process::start(&mut command);
        eventually("a ready API server", || {
            let log = || std::fs::read_to_string(self.folder.path("api-server.log")).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "{}", log());
            for path in ["/readyz", "/api/v1/namespaces/default"] {
                self.request(reqwest::Method::GET, path, None)?;
            }
            Ok(())
        });
        self.api_server = Some(process);
    }

    pub fn restart_api_server(&mut self) {
        self.stop_api_server();
        self.start_api_server();
    }

    /// For a signal: `STOP` leaves its connections open and silent.
    pub fn api_server(&self) -> &Process {
        self.api_server.as_ref().unwrap()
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
        let arguments = ["apply", "--validate=false", "--output=name", "--filename=-"];
        // Without the comment, kubectl takes YAML that opens with a brace for JSON.
        let applied = succeeded(self.try_kubectl(&arguments, &format!("# YAML\n{yaml}")));
        for name in applied.lines() {
            if name.starts_with("customresourcedefinition.") {
                self.kubectl(&["wait", "--for=condition=Established", "--timeout=90s", name]);
            }
        }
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
        let content_type = match method {
            reqwest::Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let answer: reqwest::Result<_> = runtime().block_on(async {
            let url = format!("https://127.0.0.1:{}{path}", self.port);
            let request = (self.client.request(method, url))
                .bearer_auth(ADMIN_TOKEN)
                .header("content-type", content_type)
                .timeout(std::time::Duration::from_secs(60))
                .body(body.map(Value::to_string).unwrap_or_default());
            let response = request.send().await?;
            Ok((response.status(), response.text().await?))
        });
        match answer.map_err(|error| format!("{error:?}"))? {
            (status, text) if status.is_success() => {
                Ok(serde_json::from_str(&text).unwrap_or(text.into()))
            }
            (status, text) => Err(format!("{status}: {text}")),
        }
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
        let log = std::fs::read_to_string(self.folder.path("audit.log")).unwrap_or_default();
        // The last line may be half written.
        let events = log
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

const API_SERVER_FLAGS: &str = "
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
    --tls-cert-file=server.crt --tls-private-key-file=server.key --token-auth-file=tokens.csv
    --authorization-mode=RBAC --service-account-issuer=https://lab.invalid
    --service-account-key-file=server.crt --service-account-signing-key-file=server.key
    --service-cluster-ip-range=10.96.0.0/16 --disable-admission-plugins=ServiceAccount
    --audit-policy-file=audit.yaml --audit-log-path=audit.log --profiling=false";

fn write_configuration(folder: &Folder) {
    let server = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    folder.write("server.crt", server.cert.pem());
    folder.write("server.key", server.signing_key.serialize_pem());
    folder.write("audit.yaml", AUDIT_POLICY);
    folder.write(
        "tokens.csv",
        format!("{ADMIN_TOKEN},admin,1,system:masters\ncanaryd-token,canaryd,2,system:masters\n"),
    );
}

fn client(folder: &Folder) -> reqwest::Client {
    let server = std::fs::read(folder.path("server.crt")).unwrap();
    let server = reqwest::Certificate::from_pem(&server).unwrap();
    let builder = reqwest::Client::builder().no_proxy();
    builder.tls_certs_only([server]).build().unwrap()
}

fn logged(binary: &Path, folder: &Folder, log: &str) -> Command {
    let log = std::fs::File::create(folder.path(log)).unwrap();
    let home: PathBuf = folder.path("");
    let mut command = Command::new(binary);
    command
        .current_dir(home)
        .env_clear()
        .stdin(Stdio::null())
        .stdout(log.try_clone().unwrap())
        .stderr(log);
    command
}

#[track_caller]
fn succeeded(output: Output) -> String {
    assert_eq!(output.code, 0, "kubectl failed: {}", output.stderr);
    output.stdout
}

/// The right to run a cluster. Each takes about 300 MiB, and a whole core while it starts.
struct Seat;

static FREE_SEATS: Mutex<usize> = Mutex::new(3);
static SEAT_FREED: Condvar = Condvar::new();

impl Seat {
    fn take() -> Seat {
        let free = SEAT_FREED.wait_while(FREE_SEATS.lock().unwrap(), |free| *free == 0);
        *free.unwrap() -= 1;
        Seat
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        *FREE_SEATS.lock().unwrap() += 1;
        SEAT_FREED.notify_one();
    }
}
