//! Servers and objects for every action to pass against, and specs that read all of their results.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::support::binary::{Folder, canary};
use crate::support::grpc::Grpc;
use crate::support::names::Names;
use crate::support::pki::Issued;
use crate::support::web::{Raw, Web, answering, tls_config};

/// A step's name, the rest of it, and the result fields that it and later steps can read.
pub type Action = (&'static str, &'static str, &'static str);

/// `HTTPS`, `GRPC` and `TCP` stand for the addresses of the servers.
pub const ACTIONS: &[Action] = &[
    (
        "http",
        "http: {url: 'https://HTTPS/'}",
        "address body certificate duration headers json status url",
    ),
    (
        "tls",
        "tls: {address: 'HTTPS'}",
        "address certificate cipher duration version",
    ),
    (
        "tcp",
        "tcp: {address: 'TCP', send: PING, expect: {contains: PONG}}",
        "address duration reply",
    ),
    (
        "grpc",
        "grpc: {address: 'GRPC', tls: {}}",
        "address certificate duration status",
    ),
    (
        "addresses",
        "dns: {name: shop.test., type: IP}",
        "rcode records",
    ),
    ("services", "dns: {name: shop.test., type: SRV}", "records"),
    ("mail", "dns: {name: shop.test., type: MX}", "records"),
    (
        "resource",
        "kubernetesResource: {kind: Service}",
        "endpoints resources unserved",
    ),
    (
        "slices",
        "kubernetesResource: {kind: EndpointSlice}",
        "endpoints",
    ),
    ("secret", "secret: {name: shop}", "certificates"),
    (
        "release",
        "release: {kind: Helm, name: shop}",
        "endpoints resources revision status",
    ),
    (
        "certificate",
        "certificate: {of: '$(secret.certificates[0])'}",
        "certificate",
    ),
    (
        "health",
        "health: {of: '$(resource.resources[0])'}",
        "message state",
    ),
    ("config", "config: {value: {a: 1}}", "value"),
];

/// It needs a network in which the test may send pings.
pub const ICMP: Action = (
    "icmp",
    "icmp: {address: 127.0.0.1}",
    "address duration loss",
);

/// What is read after `forEach`, and of a secret, which cannot be published.
const FURTHER_STEPS: &str = "
- {name: each, forEach: [200, 404], minPassing: 1,
   http: {url: 'https://HTTPS/$(item)'}, assert: [result.status == item]}
- {name: read-each, config: {file: each.json, value: {
   ok: $(each.ok), passed: $(each.passed), failed: $(each.failed), results: $(each.results)}}}
- {name: data, secret: {name: shop}, assert: [result.data.word == 'open']}
- {name: later, config: {value: 1}, assert: [data.data.word == 'open']}
- {name: read-canary, config: {file: canary.json, value: {
   canary: $(canary), workload: $(workload), now: $(now)}}}
";

/// Canaries and presets in the states that the passing Canary does not show.
const OTHER_DOCUMENTS: &str = "
---
kind: Canary
metadata: {name: failing}
spec:
  - {name: status, labels: {team: shop}, http: {url: 'https://HTTPS/', expect: {status: 404}}}
  - {name: skipped, needs: [status], tcp: {address: 'TCP'}}
  - {name: output, config: {value: 1, flag: true, configMap: {name: out, key: value}}}
---
kind: Canary
metadata: {name: suspended}
spec: {suspend: true, steps: [{name: output, config: {value: 1}}]}
---
kind: TargetCluster
metadata: {name: hub}
---
kind: PluginPreset
metadata: {name: app}
spec: {clusterSelector: {}, plugin: {optionValues: [{name: a.b, expression: '${cluster.name}'}]}}
---
kind: Plugin
metadata: {name: own}
spec: {optionValues: [{name: a, expression: '${1}'}]}
---
kind: Plugin
metadata: {name: unresolved}
spec: {optionValues: [{name: a, valueFrom: {configMapKeyRef: {name: absent, key: a}}}]}
";

const ZONE: &str = "shop A 127.0.0.1\nshop AAAA ::1\nshop SRV 0 0 80 shop\nshop MX 10 shop";

pub struct World {
    /// Holds `spec.yaml`. A run leaves `STEP.json` there, with what was read of that step.
    pub folder: Folder,
    names: Names,
    _servers: (Web, Grpc, Raw),
}

impl World {
    pub fn start() -> Option<World> {
        let (names, root) = (Names::start(ZONE)?, Issued::root("Root"));
        let leaf = root.issue(&["127.0.0.1", "shop.test"]);
        let web = Web::https(answering(200, r#"{"up": true}"#), &leaf);
        let grpc = Grpc::at("127.0.0.1:0", Some(tls_config(&leaf, None)));
        let tcp = Raw::replying("PONG");
        let spec = (canary(&(reading(ACTIONS) + FURTHER_STEPS)) + OTHER_DOCUMENTS)
            .replace("HTTPS", &web.address.to_string())
            .replace("GRPC", &grpc.web.address.to_string())
            .replace("TCP", &tcp.address.to_string());
        let folder = Folder::with_spec(&spec);
        folder.write("ca.pem", &root.pem);
        folder.write("objects.json", objects(&leaf));
        Some(World {
            folder,
            names,
            _servers: (web, grpc, tcp),
        })
    }

    /// `COMMAND spec.yaml` in this world, with further arguments.
    pub fn command(&self, command: &str, arguments: &[&str]) -> std::process::Command {
        let mut command = self.folder.command(&[command, "spec.yaml"]);
        command.args(["--objects", "objects.json", "--ca-file", "ca.pem"]);
        command.args(["--resolver", &self.names.address]);
        command.args(arguments);
        command
    }
}

/// Each step, which reads its fields as `result`, and one after it that publishes them.
pub fn reading(actions: &[Action]) -> String {
    let steps = |(name, step, fields): &Action| {
        let each = |write: &dyn Fn(&str) -> String| {
            Vec::from_iter(fields.split(' ').map(write)).join(", ")
        };
        let asserts = each(&|field| format!("result.{field} == result.{field}"));
        let values = each(&|field| format!("{field}: $({name}.{field})"));
        format!(
            "- {{name: {name}, timeout: 1m, {step}, assert: [{asserts}]}}\n\
             - {{name: read-{name}, config: {{file: {name}.json, value: {{ok: $({name}.ok), {values}}}}}}}\n"
        )
    };
    actions.iter().map(steps).collect()
}

fn objects(leaf: &Issued) -> String {
    let service = json!({
        "apiVersion": "v1", "kind": "Service",
        "metadata": {"name": "shop", "labels": {"app": "shop"}, "annotations": {"note": "a"}},
        "spec": {"ports": [{"name": "http", "port": 80}]},
    });
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": {"name": "shop"},
        "addressType": "IPv4", "ports": [{"name": "http", "port": 80}],
        "endpoints": [{"addresses": ["127.0.0.1"], "targetRef": {"kind": "Pod", "name": "shop"}}],
    });
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop"},
        "stringData": {"tls.crt": leaf.chain, "tls.key": leaf.key, "word": "open"},
    });
    let release = json!({
        "namespace": "default", "info": {"status": "deployed"}, "manifest": service.to_string(),
    });
    let helm = json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {
            "name": "sh.helm.release.v1.shop.v1",
            "labels": {"owner": "helm", "name": "shop", "version": "1"},
        },
        "stringData": {"release": BASE64_STANDARD.encode(release.to_string())},
    });
    json!([service, slice, secret, helm]).to_string()
}
