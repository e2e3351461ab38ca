//! Accepts connections for a router, over TLS where there is a certificate.

mod identity;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::{Extension, Router};
use futures::FutureExt;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tower::Layer;

pub(crate) use self::identity::Identity;

/// The time that a client has for the TLS handshake, or to send its first bytes.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
const PING_INTERVAL: Duration = Duration::from_secs(30);

pub(crate) struct Listener {
    socket: std::net::TcpListener,
    identity: Option<Arc<Identity>>,
    max_connections: u64,
    handover: Option<Arc<Handover>>,
}

/// Moves each plaintext connection that begins with `start` to another runtime. A request whose
/// work belongs on that runtime then needs no second thread to be woken.
pub(crate) struct Handover {
    pub(crate) start: &'static [u8],
    pub(crate) runtime: Box<dyn Fn() -> Option<Handle> + Send + Sync>,
}

/// Closes the connection that a request came on.
#[derive(Clone, Default)]
pub(super) struct Hangup(CancellationToken);

impl Hangup {
    pub(super) fn close(&self) {
        self.0.cancel();
    }
}

impl Listener {
    pub(crate) fn bind(
        address: SocketAddr,
        identity: Option<Arc<Identity>>,
        max_connections: u64,
    ) -> Result<Listener, String> {
        let bound = std::net::TcpListener::bind(address);
        let socket = bound.and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
        let socket = socket.map_err(|error| format!("cannot listen on {address}: {error}"))?;
        Ok(Listener {
            socket,
            identity,
            max_connections,
            handover: None,
        })
    }

    pub(crate) fn hand_over(&mut self, handover: Handover) {
        self.handover = Some(Arc::new(handover));
    }

    /// `http://127.0.0.1:9711`
    pub(crate) fn url(&self) -> std::io::Result<String> {
        let scheme = if self.identity.is_some() {
            "https"
        } else {
            "http"
        };
        Ok(format!("{scheme}://{}", self.address()?))
    }

    pub(crate) fn address(&self) -> std::io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// At the connection limit the oldest connection is closed, so that clients cannot lock out a
    /// probe.
    pub(crate) async fn serve(self, router: Router) -> std::io::Result<()> {
        let socket = TcpListener::from_std(self.socket)?;
        let (mut tasks, mut open) = (JoinSet::new(), BTreeMap::new());
        for number in 0_u64.. {
            let Ok((stream, _)) = socket.accept().await else {
                // The likely cause is a temporary lack of file descriptors.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            for ended in std::iter::from_fn(|| tasks.try_join_next()).flatten() {
                open.remove(&ended);
            }
            stream.set_nodelay(true).ok();
            // Each is boxed separately, so that a plaintext connection does not pay for the TLS
            // state.
            let serving = match self.identity.clone() {
                Some(identity) => serve_tls(stream, identity, router.clone()).boxed(),
                None => serve_plain(stream, self.handover.clone(), router.clone()).boxed(),
            };
            open.insert(number, tasks.spawn(serving.map(move |()| number)));
            if open.len() as u64 > self.max_connections
                && let Some((_, oldest)) = open.pop_first()
            {
                oldest.abort();
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }
}

async fn serve_plain(stream: TcpStream, handover: Option<Arc<Handover>>, router: Router) {
    let mut start = [0; 16];
    let Ok(Ok(length)) = tokio::time::timeout(HANDSHAKE_TIMEOUT, stream.peek(&mut start)).await
    else {
        return;
    };
    let handover = handover.filter(|it| start[..length].starts_with(it.start));
    let Some(runtime) = handover.and_then(|it| (it.runtime)()) else {
        return Box::pin(serve_http(stream, router)).await;
    };
    let moved = stream.into_std().and_then(|stream| {
        let _inside = runtime.enter();
        TcpStream::from_std(stream)
    });
    if let Ok(stream) = moved {
        AbortOnDropHandle::new(runtime.spawn(serve_http(stream, router)))
            .await
            .ok();
    }
}

async fn serve_tls(stream: TcpStream, identity: Arc<Identity>, router: Router) {
    let handshake = TlsAcceptor::from(identity.current()).accept(stream);
    if let Ok(Ok(stream)) = tokio::time::timeout(HANDSHAKE_TIMEOUT, handshake).await {
        serve_http(stream, router).await;
    }
}

async fn serve_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, router: Router) {
    /// This is longer than any scrape interval, so that a connection is not closed as it is reused.
    const IDLE_TIMEOUT: Duration = Duration::from_secs(330);
    let hangup = Hangup::default();
    let service = TowerToHyperService::new(Extension(hangup.clone()).layer(router));
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_TIMEOUT);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL);
    let connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    hangup.0.run_until_cancelled(connection).await;
}
