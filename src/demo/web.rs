//! The demo's web application: a front page, a health route, and orders behind a login.

use std::time::Duration;

use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::PASSWORD;

const TOKEN: &str = "token-of-the-demo";

/// `queue` is how many jobs its health route says are waiting.
pub(super) fn application(queue: u32) -> Router {
    let health = async move || Json(json!({"status": "ok", "queue": queue}));
    Router::new()
        .route("/", get(front_page))
        .route("/healthz", get(health))
        .route("/session", post(log_in))
        .route("/orders", get(orders))
}

pub(super) async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, routes: Router) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely: trying again at once would spin.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let (routes, tls) = (routes.clone(), tls.clone());
        tokio::spawn(async move {
            match tls {
                Some(tls) => answer(tls.accept(stream).await.ok()?, routes).await,
                None => answer(stream, routes).await,
            }
        });
    }
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: Router,
) -> Option<()> {
    let service = TowerToHyperService::new(routes);
    let server = auto::Builder::new(TokioExecutor::new());
    let connection = server.serve_connection(TokioIo::new(stream), service);
    connection.await.ok()
}

async fn front_page(headers: HeaderMap) -> (StatusCode, &'static str) {
    match headers.get(HOST) {
        Some(host) if host.as_bytes().starts_with(b"pay.") => {
            (StatusCode::SERVICE_UNAVAILABLE, "no healthy upstream\n")
        }
        _ => (StatusCode::OK, "Welcome to the canaryd demo.\n"),
    }
}

async fn log_in(Json(form): Json<Value>) -> Result<Json<Value>, StatusCode> {
    let known = form["password"] == PASSWORD;
    (known.then(|| Json(json!({"token": TOKEN})))).ok_or(StatusCode::UNAUTHORIZED)
}

async fn orders(headers: HeaderMap) -> Result<Json<Value>, StatusCode> {
    match headers.get(AUTHORIZATION) {
        Some(given) if *given == format!("Bearer {TOKEN}") => {
            Ok(Json(json!({"orders": [{"id": 1, "item": "birdseed"}]})))
        }
        _ => Err(StatusCode::UNAUTHORIZED),
    }
}
