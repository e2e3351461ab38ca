//! An Ingress of about 5 KB, as a team's chart and `kubectl apply` leave it.

use serde_json::{Value, json};

pub const INGRESSES: &str = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";

/// The API server adds `managedFields`. Of the labels and annotations, about half differ from one
/// object to the next.
pub fn realistic(number: usize, path: &str) -> Value {
    let (name, team) = (format!("app-{number}"), format!("team-{}", number % 40));
    let host = format!("{name}.shop.test");
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut hex = |digits| -> String { (0..digits).map(|_| random.digit(16)).collect() };
    let version = format!("1.{}.{}", number % 31, number % 7);
    let mut ingress = json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {
            "name": name,
            "namespace": "default",
            "labels": {
                "app.kubernetes.io/name": name,
                "app.kubernetes.io/instance": name,
                "app.kubernetes.io/version": version,
                "app.kubernetes.io/component": "web",
                "app.kubernetes.io/part-of": "shop",
                "app.kubernetes.io/managed-by": "Helm",
                "helm.sh/chart": format!("web-{version}"),
                "team": team,
            },
            "annotations": {
                "argocd.argoproj.io/tracking-id": format!("{name}:networking.k8s.io/Ingress:default/{name}"),
                "cert-manager.io/cluster-issuer": "production",
                "checksum/config": hex(64),
                "example.com/commit": hex(40),
                "example.com/runbook": format!("https://wiki.example.com/{team}/runbooks/{name}"),
                "external-dns.alpha.kubernetes.io/hostname": host,
                "nginx.ingress.kubernetes.io/cors-allow-origin": format!("https://{host}, https://www.shop.test"),
                "nginx.ingress.kubernetes.io/enable-cors": "true",
                "nginx.ingress.kubernetes.io/limit-rps": "200",
                "nginx.ingress.kubernetes.io/proxy-body-size": "16m",
                "nginx.ingress.kubernetes.io/proxy-read-timeout": "120",
                "nginx.ingress.kubernetes.io/ssl-redirect": "true",
                "nginx.ingress.kubernetes.io/configuration-snippet": concat!(
                    "more_set_headers \"Strict-Transport-Security: max-age=31536000; includeSubDomains\";\n",
                    "more_set_headers \"X-Content-Type-Options: nosniff\";\n",
                    "more_set_headers \"X-Frame-Options: SAMEORIGIN\";\n",
                    "more_set_headers \"Referrer-Policy: strict-origin-when-cross-origin\";\n",
                ),
            },
        },
        "spec": {
            "ingressClassName": "nginx",
            "tls": [{"hosts": [host], "secretName": format!("{name}-tls")}],
            "rules": [{"host": host, "http": {"paths": [
                {"path": path, "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"number": 80}}}},
            ]}}],
        },
    });
    let applied = format!("{ingress}\n");
    ingress["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
        applied.into();
    ingress
}
