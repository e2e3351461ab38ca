//! The Kubernetes objects that stand in for a cluster in the demo.

use std::net::SocketAddr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::PASSWORD;
use super::certificates::Site;

pub(super) fn all(sites: &[Site], gateway: SocketAddr) -> String {
    let password = BASE64_STANDARD.encode(PASSWORD);
    let shared = format!(
        "\
apiVersion: v1
kind: ConfigMap
metadata: {{name: gateway, namespace: default}}
data: {{address: '{gateway}'}}
---
apiVersion: v1
kind: Secret
metadata: {{name: shop-login, namespace: default}}
data: {{password: {password}}}
"
    );
    shared + &sites.iter().map(of_site).collect::<String>()
}

fn of_site(site: &Site) -> String {
    let Site { name, host, .. } = site;
    let certificate = BASE64_STANDARD.encode(site.certificate.pem());
    let key = BASE64_STANDARD.encode(site.key.serialize_pem());
    format!(
        "\
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{name: {name}, namespace: {name}}}
spec:
  tls:
    - {{hosts: [{host}], secretName: {name}-tls}}
  rules:
    - host: {host}
      http:
        paths:
          - {{path: /, pathType: Prefix, backend: {{service: {{name: {name}, port: {{name: http}}}}}}}}
---
apiVersion: v1
kind: Secret
metadata: {{name: {name}-tls, namespace: {name}}}
type: kubernetes.io/tls
data:
  tls.crt: {certificate}
  tls.key: {key}
"
    )
}
