//! A server in front of the real API server, which may give an answer of its own instead.

use std::path::Path;
use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::header::ACCEPT;
use rustls::ServerConfig;

use crate::support::cluster::Cluster;
use crate::support::web::Web;

/// It passes each GET on as the user `canaryd`, unless `intercept` answers for its path and query.
pub fn front(
    cluster: &Cluster,
    tls: Option<ServerConfig>,
    intercept: impl Fn(&str) -> Option<Response> + Send + Sync + 'static,
) -> Web {
    let root = reqwest::Certificate::from_pem(&server_certificate(cluster)).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([root]);
    let (client, port, intercept) = (client.build().unwrap(), cluster.port, Arc::new(intercept));
    let answer = move |request: Request| async move {
        let (head, _) = request.into_parts();
        let path = head.uri.path_and_query().unwrap().as_str();
        if let Some(own) = intercept(path) {
            return own;
        }
        let mut onward = client.get(format!("https://127.0.0.1:{port}{path}"));
        if let Some(accept) = head.headers.get(ACCEPT) {
            onward = onward.header(ACCEPT, accept);
        }
        let response = onward.bearer_auth("canaryd-token").send().await.unwrap();
        (response.status(), response.bytes().await.unwrap()).into_response()
    };
    Web::at("127.0.0.1:0", Router::new().fallback(answer), tls)
}

pub fn server_certificate(cluster: &Cluster) -> Vec<u8> {
    std::fs::read(Path::new(&cluster.kubeconfig()).with_file_name("server.crt")).unwrap()
}
