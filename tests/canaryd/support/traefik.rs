//! A real Traefik that follows a cluster's routes, behind a load balancer with other ports than its own.

use serde_json::json;
use tokio::net::TcpStream;

use super::binary::Folder;
use super::cluster::Cluster;
use super::lab::{FRUGAL_GO, Process, free_port, logged, program};
use super::web::Raw;

/// The Service in front has a port for each but the last.
const ENTRY_POINTS: [&str; 4] = ["web", "websecure", "admin", "hidden"];

const GATEWAY_API: &str = "gateway.networking.k8s.io";
const GATEWAY_KINDS: [(&str, &str); 7] = [
    ("GatewayClass", "gatewayclasses"),
    ("Gateway", "gateways"),
    ("HTTPRoute", "httproutes"),
    ("GRPCRoute", "grpcroutes"),
    ("TLSRoute", "tlsroutes"),
    ("ReferenceGrant", "referencegrants"),
    ("BackendTLSPolicy", "backendtlspolicies"),
];
const TRAEFIK_KINDS: [&str; 10] = [
    "IngressRoute",
    "IngressRouteTCP",
    "IngressRouteUDP",
    "Middleware",
    "MiddlewareTCP",
    "ServersTransport",
    "ServersTransportTCP",
    "TLSOption",
    "TLSStore",
    "TraefikService",
];

pub struct Traefik {
    /// Those that it listens on, in the order of `ENTRY_POINTS`.
    pub ports: [u16; 4],
    folder: Folder,
    _load_balancer: Vec<Raw>,
    _process: Process,
}

impl Traefik {
    /// Also makes the CRDs, the classes called `traefik` and the Service in front. The CRDs take any
    /// fields and have no defaults, so objects must spell those out.
    pub fn start(cluster: &Cluster) -> Option<Traefik> {
        let (binary, folder) = (program("traefik")?, Folder::new());
        let ports = ENTRY_POINTS.map(|_| free_port());
        cluster.apply(&definitions());
        let load_balancer = Vec::from_iter(ports[..3].iter().copied().map(forward_to));
        install(cluster, &load_balancer);

        let mut command = logged(&binary, &folder, "log");
        for (name, port) in ENTRY_POINTS.iter().zip(ports) {
            command.arg(format!("--entrypoints.{name}.address=127.0.0.1:{port}"));
        }
        command
            .args([
                "--global.checknewversion=false",
                "--global.sendanonymoususage=false",
                "--entrypoints.websecure.http.tls=true",
                "--providers.providersthrottleduration=200ms",
                "--providers.kubernetescrd=true",
                "--providers.kubernetesingress.ingressendpoint.publishedservice=default/traefik",
                "--providers.kubernetesgateway.statusaddress.ip=127.0.0.1",
            ])
            .envs(FRUGAL_GO.iter().copied())
            .env("KUBECONFIG", cluster.kubeconfig())
            // The tests' etcd cannot stream lists.
            .env("KUBE_FEATURE_WatchListClient", "false");
        Some(Traefik {
            ports,
            _process: Process::start(&mut command),
            _load_balancer: load_balancer,
            folder,
        })
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path("log")).unwrap()
    }
}

fn forward_to(port: u16) -> Raw {
    Raw::start(move |mut client| async move {
        let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    })
}

fn install(cluster: &Cluster, load_balancer: &[Raw]) {
    let ports = ENTRY_POINTS.iter().zip(load_balancer);
    let ports = ports
        .map(|(name, it)| json!({"name": name, "port": it.address.port(), "targetPort": name}));
    cluster.apply(&format!(
        "{{apiVersion: v1, kind: Service, metadata: {{name: traefik, labels: {{app.kubernetes.io/name: traefik}}}},
  spec: {{type: LoadBalancer, ports: {}}}}}
---
{{apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {{controller: traefik.io/ingress-controller}},
  metadata: {{name: traefik, annotations: {{ingressclass.kubernetes.io/is-default-class: 'true'}}}}}}
---
{{apiVersion: {GATEWAY_API}/v1, kind: GatewayClass, metadata: {{name: traefik}},
  spec: {{controllerName: traefik.io/gateway-controller}}}}",
        json!(ports.collect::<Vec<_>>())
    ));
    let status = json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}});
    cluster.set_status("/api/v1/namespaces/default/services/traefik", status);
}

fn definitions() -> String {
    let of_gateway_api = GATEWAY_KINDS
        .map(|(kind, plural)| definition(GATEWAY_API, &["v1", "v1beta1"], kind, plural));
    let of_traefik = TRAEFIK_KINDS.map(|kind| {
        definition(
            "traefik.io",
            &["v1alpha1"],
            kind,
            &(kind.to_lowercase() + "s"),
        )
    });
    of_gateway_api.concat() + &of_traefik.concat()
}

fn definition(group: &str, versions: &[&str], kind: &str, plural: &str) -> String {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": schema, "subresources": {"status": {}}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
        "spec": {
            "group": group,
            "scope": if kind == "GatewayClass" { "Cluster" } else { "Namespaced" },
            "names": {"kind": kind, "plural": plural},
            "versions": versions.iter().map(version).collect::<Vec<_>>(),
        },
    });
    format!("---\n{definition}\n")
}
