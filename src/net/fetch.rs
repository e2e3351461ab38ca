//! HTTP requests that are not checks, such as notifications. They use reqwest, with canaryd's own
//! resolver, roots and deny list.
//!
//! Each request gets a client of its own, which knows only the addresses that were permitted for
//! it. A shared pool could hand a tenant a connection that somebody else was allowed to open.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, Method, StatusCode};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use super::dial::no_address;
use super::proxy::{Protocol, Proxy};
use super::{Address, Net, errors, tls};
use crate::results::{Failure, Reason};
use crate::spec::{Addresses, Size};

/// reqwest divides this among a host's addresses, so one that hangs leaves time for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) method: Method,
    /// A user and password in it are sent as basic authentication.
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
    /// As a check's `proxy` field. Without it the environment is ignored.
    pub(crate) proxy: Option<String>,
}

/// The head of an answer. Its body is read on demand.
pub(crate) struct Response(reqwest::Response);

pub(crate) struct Download {
    pub(crate) status: StatusCode,
    body: Vec<u8>,
}

impl Download {
    /// A web server that does not know the path at all answers with a page.
    pub(crate) fn is_json_or_empty(&self) -> bool {
        matches!(self.body.trim_ascii_start().first(), None | Some(b'{'))
    }

    /// The body, if the status is 2xx.
    pub(crate) fn success(self) -> Result<Vec<u8>, Failure> {
        match self.status.is_success() {
            true => Ok(self.body),
            false => Err(Failure::new(
                Reason::Status,
                format!("status {}", self.status.as_u16()),
            )),
        }
    }
}

impl Net {
    /// Fetches a public document, through redirects. The caller sets the deadline.
    pub(crate) async fn download(
        &self,
        mut request: Request,
        longest: Size,
    ) -> Result<Download, Failure> {
        const MAX_REDIRECTS: usize = 5;
        for _ in 0..=MAX_REDIRECTS {
            let mut response = self.fetch(request.clone()).await?;
            let (status, mut body) = (response.status(), Vec::new());
            let location = response.headers().get(http::header::LOCATION);
            let next = location.and_then(|it| request.url.join(it.to_str().ok()?).ok());
            if let Some(next) = next.filter(|_| status.is_redirection()) {
                request.url = next;
                continue;
            }
            response.read(&mut body, longest.0 + 1).await?;
            if body.len() > longest.0 {
                let message = format!("the answer is longer than the limit of {longest}");
                return Err(Failure::new(Reason::Limit, message));
            }
            return Ok(Download { status, body });
        }
        let message = format!("more redirects than the limit of {MAX_REDIRECTS}");
        Err(Failure::new(Reason::Limit, message))
    }

    /// Sends one request. A redirect is returned and not followed. The caller sets the deadline.
    pub(crate) async fn fetch(&self, request: Request) -> Result<Response, Failure> {
        let target = Address::of_url(&request.url)
            .ok_or_else(|| Failure::new(Reason::Template, "the URL has no host"))?;
        let proxy = (request.proxy.as_deref()).map(|setting| self.proxy(setting, &request.url));
        let proxy = proxy.transpose()?.flatten();
        // A proxy resolves names itself, so only a literal address can be checked against the deny
        // list here.
        if let Some(ip) = target.host.ip() {
            self.permit(SocketAddr::new(ip, target.port))?;
        }
        match proxy {
            None => self.exchange(request, &target, None).await,
            Some(proxy) => (self.exchange(request, &proxy.address, Some(&proxy)).await)
                .map_err(|failure| failure.at("or behind the proxy")),
        }
    }

    async fn exchange(
        &self,
        request: Request,
        first_hop: &Address,
        proxy: Option<&Proxy>,
    ) -> Result<Response, Failure> {
        let addresses = self.permitted_addresses(first_hop).await?;
        let (tls, refusal) = self.tls_config(&tls::Settings {
            alpn: &[b"http/1.1"],
            ..tls::Settings::default()
        })?;
        let explain = |error| refusal().unwrap_or_else(|| explain(error, &addresses));
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .dns_resolver(Resolved(addresses.clone()))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(super::http::DEFAULT_USER_AGENT)
            .http1_only()
            .no_proxy();
        if let Some(proxy) = proxy {
            builder = builder.proxy(reqwest_proxy(proxy).map_err(explain)?);
        }
        let client = builder.build().map_err(explain)?;
        let sending = (client.request(request.method, request.url))
            .headers(request.headers)
            .body(request.body)
            .send();
        sending.await.map(Response).map_err(explain)
    }

    /// The host's addresses that may be dialled. There is at least one.
    async fn permitted_addresses(&self, to: &Address) -> Result<Arc<[SocketAddr]>, Failure> {
        let ips = self.resolve(&to.host, None, Addresses::Any).await?;
        let (mut permitted, mut denial) = (Vec::new(), None);
        for address in ips.iter().map(|ip| SocketAddr::new(*ip, to.port)) {
            match self.permit(address) {
                Ok(()) => permitted.push(address),
                Err(failure) => denial = denial.or(Some(failure)),
            }
        }
        match permitted.is_empty() {
            true => Err(denial.unwrap_or_else(no_address)),
            false => Ok(permitted.into()),
        }
    }
}

impl Response {
    pub(crate) fn status(&self) -> StatusCode {
        self.0.status()
    }

    pub(crate) fn headers(&self) -> &HeaderMap {
        self.0.headers()
    }

    /// Appends the body to `into`, up to `most` bytes. What has arrived stays there if the
    /// connection breaks or the caller stops waiting.
    pub(crate) async fn read(&mut self, into: &mut Vec<u8>, most: usize) -> Result<(), Failure> {
        while into.len() < most {
            let Some(chunk) = self.0.chunk().await.map_err(|error| explain(error, &[]))? else {
                break;
            };
            into.extend(chunk.iter().take(most - into.len()));
        }
        Ok(())
    }
}

/// Answers with the addresses of the only host that its client dials.
struct Resolved(Arc<[SocketAddr]>);

impl Resolve for Resolved {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses = self.0.to_vec();
        Box::pin(async move { Ok(Box::new(addresses.into_iter()) as Addrs) })
    }
}

fn reqwest_proxy(proxy: &Proxy) -> reqwest::Result<reqwest::Proxy> {
    let scheme = match proxy.protocol {
        Protocol::Http => "http",
        Protocol::Https => "https",
        Protocol::Socks5 => "socks5h",
    };
    let plain = reqwest::Proxy::all(format!("{scheme}://{}", proxy.address))?;
    Ok(match (proxy.authorization(), proxy.socks_login()) {
        (Some(header), _) => plain.custom_http_auth(header),
        (None, Some([user, password])) => plain.basic_auth(&user, &password),
        (None, None) => plain,
    })
}

/// reqwest's own message holds the URL, which may be secret, so only its causes are used.
fn explain(error: reqwest::Error, dialled: &[SocketAddr]) -> Failure {
    let error = error.without_url();
    let causes = || std::iter::successors(Some::<&dyn Error>(&error), |cause| next_cause(*cause));
    let of_socket = causes().filter_map(|cause| cause.downcast_ref::<io::Error>());
    let unreachable = |why: String| {
        let place = Vec::from_iter(dialled.iter().take(3).map(SocketAddr::to_string)).join(" or ");
        Failure::new(Reason::Connect, format!("cannot connect to {place}: {why}"))
    };
    match of_socket.last() {
        _ if error.is_connect() && error.is_timeout() => unreachable("timed out".into()),
        Some(cause) if !error.is_connect() => errors::broken(cause),
        Some(cause)
            if cause.raw_os_error().is_some() && cause.kind() != ErrorKind::ConnectionReset =>
        {
            unreachable(errors::cause(cause))
        }
        Some(cause) => errors::handshake(cause, false, None),
        None => {
            let why = causes().last().map(ToString::to_string).unwrap_or_default();
            Failure::new(Reason::Protocol, format!("the request failed: {why}"))
        }
    }
}

/// `io::Error::source` skips the error that it wraps, so that one is taken with `get_ref`.
fn next_cause<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(wrapper) => Some(wrapper.get_ref()?),
        None => error.source(),
    }
}
