//! The processes of a cluster, which outlive a test and are reset for the next.

use std::path::PathBuf;
use std::sync::OnceLock;

use reqwest::Method;
use serde_json::Value;

use super::etcd::{Etcd, Snapshot};
use crate::support::binary::list;
use crate::support::lab::{Process, ServerFolder, free_port, logged, program};
use crate::support::pool::Pool;
use crate::support::{eventually, runtime};

pub const ADMIN_TOKEN: &str = "admin-token";
pub const CANARYD_TOKEN: &str = "canaryd-token";

/// Every request of a service account or of the user `canaryd`, once, as it arrives.
const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - {level: None, users: [admin, 'system:apiserver', 'system:anonymous']}
  - {level: Metadata}
";

const API_SERVER_FLAGS: &str = "
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
    --tls-cert-file=server.crt --tls-private-key-file=server.key --token-auth-file=tokens.csv
    --authorization-mode=RBAC --service-account-issuer=https://lab.invalid
    --service-account-key-file=server.crt --service-account-signing-key-file=server.key
    --service-cluster-ip-range=10.96.0.0/16 --disable-admission-plugins=ServiceAccount
    --audit-policy-file=audit.yaml --audit-log-path=audit.log --profiling=false";

/// The API server makes the objects among these in the background, even after it is ready.
const SIGNS_OF_READINESS: [&str; 6] = [
    "/readyz",
    "/api/v1/namespaces/default",
    "/api/v1/namespaces/default/services/kubernetes",
    "/api/v1/namespaces/kube-node-lease",
    "/api/v1/namespaces/kube-public",
    "/api/v1/namespaces/kube-system",
];

pub struct ControlPlane {
    // Fields are dropped in this order.
    pub api_server: Option<Process>,
    etcd: Etcd,
    folder: ServerFolder,
    pub port: u16,
    client: reqwest::Client,
    environment: &'static [(&'static str, &'static str)],
}

/// What the first API server held and served when it was new.
struct InitialState {
    objects: Snapshot,
    groups: Vec<Value>,
}

static INITIAL_STATE: OnceLock<InitialState> = OnceLock::new();

impl ControlPlane {
    pub fn start(environment: &'static [(&str, &str)]) -> ControlPlane {
        let folder = ServerFolder::new();
        let server = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        folder.write("server.crt", server.cert.pem());
        folder.write("server.key", server.signing_key.serialize_pem());
        folder.write("audit.yaml", AUDIT_POLICY);
        folder.write(
            "tokens.csv",
            format!(
                "{ADMIN_TOKEN},admin,1,system:masters\n{CANARYD_TOKEN},canaryd,2,system:masters\n"
            ),
        );
        let trusted = reqwest::Certificate::from_der(server.cert.der()).unwrap();
        let client = reqwest::Client::builder().no_proxy();
        let mut plane = ControlPlane {
            api_server: None,
            etcd: Etcd::start(&folder, environment),
            folder,
            port: free_port(),
            client: client.tls_certs_only([trusted]).build().unwrap(),
            environment,
        };
        let initial = INITIAL_STATE.get_or_init(|| {
            plane.start_api_server();
            InitialState {
                objects: plane.etcd.snapshot(),
                groups: plane.groups().unwrap(),
            }
        });
        // Later ones start sooner, since they find the built-in roles already stored.
        if plane.api_server.is_none() {
            plane.etcd.restore(&initial.objects);
            plane.start_api_server();
        }
        plane
    }

    /// Undoes all that a test did. Going through etcd leaves nothing behind, and needs neither the
    /// namespace controller nor the garbage collector.
    pub fn reset(&mut self) {
        let initial = INITIAL_STATE.get().unwrap();
        self.etcd.restore(&initial.objects);
        match &self.api_server {
            Some(process) => process.signal("CONT"),
            None => {
                self.port = free_port();
                self.start_api_server();
            }
        }
        eventually("the API groups of a new cluster", || {
            let groups = self.groups()?;
            // The server's controllers, or a request that was under way, may have written since.
            self.etcd.restore(&initial.objects);
            (groups == initial.groups)
                .then_some(())
                .ok_or_else(|| format!("{groups:?}"))
        });
    }

    pub fn start_api_server(&mut self) {
        // With more starting at once, all would be late and the tests would starve.
        static STARTING: Pool<()> = Pool::new(2);
        let _turn = STARTING.take(|| (), |()| ());
        let binary = program("kube-apiserver").unwrap();
        let mut command = logged(&binary, &self.folder, "api-server.log");
        command
            .envs(self.environment.iter().copied())
            .arg(format!("--etcd-servers={}", self.etcd.url))
            .arg(format!("--secure-port={}", self.port))
            .args(API_SERVER_FLAGS.split_whitespace());
        let mut process = Process::start(&mut command);
        eventually("a ready API server", || {
            let log = || std::fs::read_to_string(self.folder.path("api-server.log")).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "{}", log());
            (SIGNS_OF_READINESS.iter())
                .try_for_each(|path| self.request(Method::GET, path, None).map(drop))
        });
        self.api_server = Some(process);
    }

    pub fn certificate(&self) -> Vec<u8> {
        std::fs::read(self.folder.path("server.crt")).unwrap()
    }

    pub fn audit_log(&self) -> PathBuf {
        self.folder.path("audit.log")
    }

    pub fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Value, String> {
        let content_type = match method {
            Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request = (self.prepare(method, path))
            .header("content-type", content_type)
            .body(body.map(Value::to_string).unwrap_or_default());
        send(request)
    }

    /// The names of the API groups, from the discovery document that canaryd and kubectl read.
    fn groups(&self) -> Result<Vec<Value>, String> {
        let aggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
        let found = send((self.prepare(Method::GET, "/apis")).header("accept", aggregated))?;
        let names = (list(&found["items"]).iter()).map(|group| group["metadata"]["name"].clone());
        Ok(names.collect())
    }

    fn prepare(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let url = format!("https://127.0.0.1:{}{path}", self.port);
        (self.client.request(method, url))
            .bearer_auth(ADMIN_TOKEN)
            .timeout(std::time::Duration::from_secs(60))
    }
}

fn send(request: reqwest::RequestBuilder) -> Result<Value, String> {
    let answer: reqwest::Result<_> = runtime().block_on(async {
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
