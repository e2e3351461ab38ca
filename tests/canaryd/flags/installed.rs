//! The chart's roles and webhook in a real cluster, with the webhook on loopback.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::binary::{Output, list};
use crate::support::daemon::Daemon;
use crate::support::eventually;
use crate::support::lab::free_port;
use crate::support::operator::Release;
use crate::support::pki::Issued;

const KIND: &str = "FeatureFlagInProcessConfiguration";
pub const NAMESPACE: &str = "flags-tenant";

pub struct Installed {
    pub release: Release,
    pub root: Issued,
    pub webhook_port: u16,
}

impl Installed {
    /// On an API server of its own, since a webhook sees the Pods of every namespace.
    pub fn new() -> Option<Installed> {
        let installed = Installed {
            release: Release::alone("flags", &["Canary", KIND], &[])?,
            root: Issued::root("webhook"),
            webhook_port: free_port(),
        };
        installed.present(&installed.root.issue(&["127.0.0.1"]));
        let mut helm = installed.release.cluster.tool("helm")?;
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/chart");
        helm.args(["template", "canaryd", chart, "--namespace=flags"])
            .arg("--set=crds.install=false,flags.enabled=true,flags.webhook.enabled=true");
        let rendered = Output::of(&mut helm);
        assert_eq!(rendered.code, 0, "{}", rendered.stderr);
        let objects = serde_yaml::Deserializer::from_str(&rendered.stdout)
            .map(|document| Value::deserialize(document).unwrap())
            .filter(Value::is_object)
            .map(|object| format!("---\n{}\n", installed.on_loopback(object)));
        installed
            .release
            .cluster
            .apply(&objects.collect::<String>());
        Some(installed)
    }

    /// Nothing listens at a Service's address here, so the API server is never told of one.
    fn on_loopback(&self, mut object: Value) -> Value {
        if let Some(target) = object.pointer_mut("/webhooks/0/clientConfig") {
            let url = self.webhook_url(target["service"]["path"].as_str().unwrap());
            *target = json!({"url": url, "caBundle": BASE64_STANDARD.encode(&self.root.pem)});
        }
        object
    }

    pub fn webhook_url(&self, path: &str) -> String {
        format!("https://127.0.0.1:{}{path}", self.webhook_port)
    }

    pub fn present(&self, certificate: &Issued) {
        self.release.folder.write("webhook.crt", &certificate.pem);
        self.release.folder.write("webhook.key", &certificate.key);
    }

    /// A replica that serves flags, and whose Canaries may dial loopback.
    pub fn replica(&self, flags_port: u16, more: &[&str]) -> Daemon {
        let listen = format!("--flags-listen=127.0.0.1:{flags_port}");
        self.release
            .operator(&[&[&listen, "--deny-network=none"], more].concat())
    }

    /// One that serves the webhook too, once the API server calls it.
    pub fn replica_with_webhook(&self, flags_port: u16) -> Daemon {
        let listen = format!("--webhook-listen=127.0.0.1:{}", self.webhook_port);
        let files = ["--webhook-cert=webhook.crt", "--webhook-key=webhook.key"];
        let daemon = self.replica(
            flags_port,
            &[&listen, files[0], files[1], "--flags-host=127.0.0.1"],
        );
        self.configure("plain", "{}");
        let path = format!("/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All");
        eventually("a call of the webhook", || {
            let pod = self.release.cluster.request(
                Method::POST,
                &path,
                Some(&pod("probe", Some("plain"))),
            )?;
            match variables(&pod["spec"]["containers"][0]).is_empty() {
                true => Err(daemon.log()),
                false => Ok(()),
            }
        });
        daemon
    }

    #[track_caller]
    pub fn configure(&self, name: &str, spec: &str) {
        self.release.cluster.apply(&configuration(name, spec));
    }

    /// The Pod as it is stored, and the warnings that kubectl showed.
    #[track_caller]
    pub fn create(&self, pod: &Value) -> (Value, String) {
        let arguments = ["create", "--filename=-"];
        let output = self
            .release
            .cluster
            .try_kubectl(&arguments, &pod.to_string());
        assert_eq!(output.code, 0, "{}", output.stderr);
        let name = pod["metadata"]["name"].as_str().unwrap();
        let path = format!("/api/v1/namespaces/{NAMESPACE}/pods/{name}");
        (self.release.get(&path), output.stderr)
    }
}

pub fn configuration(name: &str, spec: &str) -> String {
    let metadata = format!("{{name: {name}, namespace: {NAMESPACE}}}");
    format!("apiVersion: canaryd.dev/v1\nkind: {KIND}\nmetadata: {metadata}\nspec: {spec}\n")
}

pub fn pod(name: &str, annotation: Option<&str>) -> Value {
    let annotations = annotation.map(|names| json!({"canaryd.dev/inprocessconfiguration": names}));
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": NAMESPACE, "annotations": annotations},
        "spec": {"serviceAccountName": "app", "containers": [{"name": "app", "image": "app"}]},
    })
}

/// Each name in a container's `env`, with its `value` or else its `valueFrom`.
pub fn variables(container: &Value) -> serde_json::Map<String, Value> {
    let entries = list(&container["env"]);
    let variables: serde_json::Map<_, _> = (entries.iter())
        .map(|entry| {
            let value = entry.get("valueFrom").unwrap_or(&entry["value"]);
            (entry["name"].as_str().unwrap().to_owned(), value.clone())
        })
        .collect();
    assert_eq!(variables.len(), entries.len(), "a name is there twice");
    variables
}
