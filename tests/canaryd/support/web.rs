//! HTTP, HTTPS and raw TCP servers on loopback. Each stops when it is dropped.
//!
//! ```text
//! let web = Web::http(Router::new().route("/", get(|| async { "hello" })));
//! let web = Web::https(answering(200, "ok"), &root.issue(&["127.0.0.1"]));
//! web.url("/healthz"); web.requests()[0].header("host");
//! ```

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::server::WebPkiClientVerifier;
use rustls::sign::SingleCertAndKey;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use super::pki::Issued;
use super::runtime;

/// Routes that give the same answer to everything.
pub fn answering(status: u16, body: &'static str) -> Router {
    Router::new().fallback(move || async move { (StatusCode::from_u16(status).unwrap(), body) })
}

/// Speaks HTTP/1.1 and HTTP/2, and remembers what it was asked.
pub struct Web {
    pub address: SocketAddr,
    pub port: u16,
    site: Arc<Site>,
    _listener: Raw,
}

struct Site {
    routes: Router,
    tls: Mutex<Option<Arc<ServerConfig>>>,
    requests: Mutex<Vec<Seen>>,
}

#[derive(Clone, Debug)]
pub struct Seen {
    pub method: String,
    /// As it was sent: over HTTP/2, and to a proxy, with scheme and host.
    pub uri: String,
    pub version: http::Version,
    pub headers: HeaderMap,
    pub body: String,
    pub server_name: Option<String>,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

impl Web {
    pub fn http(routes: Router) -> Web {
        Web::at("127.0.0.1:0", routes, None)
    }

    pub fn https(routes: Router, certificate: &Issued) -> Web {
        Web::at("127.0.0.1:0", routes, Some(tls_config(certificate, None)))
    }

    /// On an address of the test's choosing, such as `127.0.0.2:0`.
    pub fn at(address: &str, routes: Router, tls: Option<ServerConfig>) -> Web {
        let site = Arc::new(Site {
            routes,
            tls: Mutex::new(tls.map(Arc::new)),
            requests: Mutex::default(),
        });
        let served = site.clone();
        let listener = Raw::at(address, move |stream| served.clone().accept(stream));
        Web {
            address: listener.address,
            port: listener.address.port(),
            site,
            _listener: listener,
        }
    }

    pub fn url(&self, path: &str) -> String {
        let secure = if self.site.tls.lock().is_some() {
            "s"
        } else {
            ""
        };
        format!("http{secure}://{}{path}", self.address)
    }

    /// Shows this certificate from now on. Sessions that were begun can still be resumed.
    pub fn present(&self, certificate: &Issued) {
        let mut tls = self.site.tls.lock();
        let resolver = SingleCertAndKey::from(certificate.certified());
        Arc::make_mut(tls.as_mut().unwrap()).cert_resolver = Arc::new(resolver);
    }

    pub fn requests(&self) -> Vec<Seen> {
        self.site.requests.lock().clone()
    }
}

impl Site {
    async fn accept(self: Arc<Site>, stream: TcpStream) {
        let Some(tls) = self.tls.lock().clone() else {
            return self.serve(stream, None).await;
        };
        if let Ok(stream) = TlsAcceptor::from(tls).accept(stream).await {
            let name = stream.get_ref().1.server_name().map(str::to_owned);
            self.serve(stream, name).await;
        }
    }

    async fn serve(
        self: Arc<Site>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        server_name: Option<String>,
    ) {
        let answer = move |request: Request<Incoming>| {
            let (site, server_name) = (self.clone(), server_name.clone());
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect().await.unwrap_or_default().to_bytes();
                site.requests.lock().push(Seen {
                    method: head.method.to_string(),
                    uri: head.uri.to_string(),
                    version: head.version,
                    headers: head.headers.clone(),
                    body: String::from_utf8_lossy(&body).into_owned(),
                    server_name,
                });
                let request = Request::from_parts(head, Body::from(body));
                site.routes.clone().oneshot(request).await
            }
        };
        let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
        let service = hyper::service::service_fn(answer);
        server
            .serve_connection(TokioIo::new(stream), service)
            .await
            .ok();
    }
}

/// With `clients`, only certificates from that CA are let in.
pub fn tls_config(certificate: &Issued, clients: Option<&Issued>) -> ServerConfig {
    tls_config_of(rustls::ALL_VERSIONS, certificate, clients)
}

pub fn tls_config_of(
    versions: &[&'static rustls::SupportedProtocolVersion],
    certificate: &Issued,
    clients: Option<&Issued>,
) -> ServerConfig {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |authority| {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(authority.der()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .unwrap()
    });
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(versions)
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate.certified())));
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    config
}

/// Hands each connection to a function.
pub struct Raw {
    pub address: SocketAddr,
    task: AbortHandle,
}

impl Raw {
    pub fn start<F>(talk: impl Fn(TcpStream) -> F + Send + 'static) -> Raw
    where
        F: Future<Output: Send> + Send + 'static,
    {
        Raw::at("127.0.0.1:0", talk)
    }

    /// Waits for the client's first bytes, sends `reply`, and says no more.
    pub fn replying(reply: impl Into<bytes::Bytes>) -> Raw {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        let reply = reply.into();
        Raw::start(move |mut stream| {
            let reply = reply.clone();
            async move {
                stream.read_u8().await?;
                stream.write_all(&reply).await?;
                stream.shutdown().await?;
                stream.read_to_end(&mut Vec::new()).await
            }
        })
    }

    pub fn at<F>(address: &str, talk: impl Fn(TcpStream) -> F + Send + 'static) -> Raw
    where
        F: Future<Output: Send> + Send + 'static,
    {
        let listener = TcpListener::bind(address).unwrap();
        listener.set_nonblocking(true).unwrap();
        let address = listener.local_addr().unwrap();
        let task = runtime().spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(talk(stream));
                while connections.try_join_next().is_some() {}
            }
        });
        let task = task.abort_handle();
        Raw { address, task }
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        self.task.abort();
    }
}
