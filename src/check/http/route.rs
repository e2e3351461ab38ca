//! How one request gets to its server: the address, the proxy, TLS and the HTTP version.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, PROXY_AUTHORIZATION};
use http::{HeaderValue, Method, Response};
use http_body_util::Full;
use url::{Position, Url};

use super::request::{Request, parse_header};
use super::spec::{self, HttpVersion};
use crate::action::unusable;
use crate::net::http::Body;
use crate::net::no_proxy::NoProxy;
use crate::net::proxy::{Protocol, Proxy};
use crate::net::tls::Settings;
use crate::net::{self, Address, Dial, Host, Net, Stream};
use crate::results::{ADDRESS, Failure, Findings, Phase, Reason};

pub(super) struct Route<'a> {
    /// The URL's host and port.
    site: Address,
    pub(super) dial: Dial,
    pub(super) tls: Settings<'a>,
    pub(super) version: HttpVersion,
    proxy: Option<&'a str>,
    proxy_headers: &'a BTreeMap<String, String>,
}

/// An answer, and the verdict of `validFor` on its connection.
type Sent = (Response<Body>, Result<(), Failure>);

impl<'a> Route<'a> {
    /// The route to the URL that the spec names, with all of its options.
    pub(super) fn first(
        spec: &'a spec::Http,
        url: &Url,
        pinned: Option<IpAddr>,
    ) -> Result<Route<'a>, Failure> {
        let mut route = Route::to_other_host(spec, url)?;
        if let Some(address) = &spec.address {
            route.dial.to = Address::parse(address, Some(route.site.port)).map_err(unusable)?;
        } else if let Some((scoped, _)) = Host::split_from_url(&spec.url) {
            route.dial.to.host = scoped;
        }
        route.dial = route.dial.pinned(pinned);
        route.tls = Settings {
            valid_for: spec.expect.valid_for,
            proxy: route.proxy,
            ..Settings::from(&spec.tls)
        };
        Ok(route)
    }

    /// The route to another host, without the options that apply only to the first.
    pub(super) fn to_other_host(spec: &'a spec::Http, url: &Url) -> Result<Route<'a>, Failure> {
        let site = Address::of_url(url).ok_or_else(|| unusable("the URL has no host"))?;
        let is_exempt =
            (spec.no_proxy.as_deref()).is_some_and(|it| NoProxy::parse(it).matches(&site));
        let proxy = spec.proxy.as_deref().filter(|_| !is_exempt);
        Ok(Route {
            dial: Dial::new(site.clone(), spec.ip_family, spec.source_address),
            site,
            tls: Settings {
                ca: spec.tls.ca.as_deref(),
                insecure: spec.tls.insecure,
                revocation: spec.tls.revocation,
                version: spec.tls.version,
                proxy,
                valid_for: spec.expect.valid_for,
                ..Settings::default()
            },
            version: spec.version,
            proxy,
            proxy_headers: &spec.proxy_headers,
        })
    }

    /// Connects and sends the request. It calls `on_sending` once the connection is established.
    pub(super) async fn send(
        &self,
        request: &Request,
        net: &Net,
        found: &mut Findings,
        on_sending: impl FnOnce(&mut Findings),
    ) -> Result<Sent, Failure> {
        let uses_tls = request.url.scheme() == "https";
        let mut is_http2 = self.version == HttpVersion::Two;
        let proxy = self.proxy.map(|setting| net.proxy(setting, &request.url));
        let proxy = proxy.transpose()?.flatten();
        let is_socks = proxy
            .as_ref()
            .is_some_and(|it| it.protocol == Protocol::Socks5);
        let needs_tunnel = uses_tls || is_http2 || is_socks || self.dial.to != self.site;
        let mut stream = match &proxy {
            None => self.open(&self.dial, net, found).await?,
            Some(proxy) => Box::pin(self.open_proxy(proxy, needs_tunnel, net, found)).await?,
        };
        // A plain request with no body is one write, which nothing delays.
        if uses_tls || is_http2 || !request.body.is_empty() {
            stream.socket().send_without_delay();
        }
        let mut lasting = Ok(());
        if uses_tls {
            let secured = Box::pin(self.secure(stream, net, found)).await?;
            (stream, is_http2, lasting) = (secured.stream, secured.is_http2, secured.lasting);
        }
        let forwarder = proxy.as_ref().filter(|_| !needs_tunnel);
        let request = to_hyper_request(request, is_http2, forwarder).map_err(|_| {
            unusable("the URL is too long, or it or the Host header holds what HTTP cannot send")
        })?;
        on_sending(found);
        found.phases.enter(Phase::Wait);
        let response = net::http::send(stream, is_http2, request).await?;
        Ok((response, lasting))
    }

    async fn open(&self, dial: &Dial, net: &Net, found: &mut Findings) -> Result<Stream, Failure> {
        let (stream, address) = net.connect(dial, found).await?;
        if !self.tls.unreported {
            found.set(ADDRESS, address.to_string());
        }
        Ok(Box::new(stream))
    }

    async fn open_proxy(
        &self,
        proxy: &Proxy,
        needs_tunnel: bool,
        net: &Net,
        found: &mut Findings,
    ) -> Result<Stream, Failure> {
        // The proxy resolves names, so only a literal address can be checked against the deny list.
        if let Some(ip) = self.dial.to.host.ip() {
            net.permit(SocketAddr::new(ip, self.dial.to.port))?;
        }
        let dial = Dial {
            to: proxy.address.clone(),
            ..self.dial.clone()
        };
        found.timeout_cause = Some("the proxy was not reached");
        let opened = async {
            let mut stream = self.open(&dial, net, found).await?;
            if proxy.protocol == Protocol::Https {
                found.timeout_cause = Some("the proxy did not finish its TLS handshake");
                let settings = Settings {
                    unreported: true,
                    ..Settings::default()
                };
                stream = (net.secure(stream, &dial.to.host, &settings, found).await?).stream;
            }
            if needs_tunnel {
                found.phases.enter(Phase::Connect);
                let headers = self
                    .proxy_headers
                    .iter()
                    .map(|(name, value)| parse_header(name, value));
                let headers = headers.collect::<Result<_, _>>().map_err(unusable)?;
                found.timeout_cause =
                    Some("the proxy accepted the connection, and opened no tunnel");
                proxy.tunnel(&mut stream, &self.dial.to, &headers).await?;
                (found.trace).peer("the proxy connected to ", || self.dial.to.to_string());
            }
            found.timeout_cause = None;
            Ok(stream)
        };
        opened
            .await
            .map_err(|failure| Failure::at(failure, "the proxy"))
    }

    async fn secure(
        &self,
        mut stream: Stream,
        net: &Net,
        found: &mut Findings,
    ) -> Result<net::tls::Secured, Failure> {
        let alpn: &[&[u8]] = match self.version {
            HttpVersion::Auto => &[b"h2", b"http/1.1"],
            HttpVersion::One => &[b"http/1.1"],
            HttpVersion::Two => &[b"h2"],
        };
        let settings = Settings { alpn, ..self.tls };
        stream.socket().set_corked(true);
        let mut secured = net
            .secure(stream, &self.site.host, &settings, found)
            .await?;
        secured.stream.socket().set_corked(false);
        if self.version == HttpVersion::Two && !secured.is_http2 {
            let message = "the server does not offer HTTP/2";
            return Err(Failure::new(Reason::Protocol, message));
        }
        Ok(secured)
    }
}

/// `forwarder` is a proxy that receives the request itself, with no tunnel.
fn to_hyper_request(
    request: &Request,
    is_http2: bool,
    forwarder: Option<&Proxy>,
) -> http::Result<http::Request<Full<Bytes>>> {
    let (url, mut headers) = (&request.url, request.headers.clone());
    let path = &url[Position::BeforePath..Position::AfterQuery];
    let host = match headers.remove(HOST) {
        Some(host) => host,
        None => HeaderValue::from_str(&url[Position::BeforeHost..Position::AfterPort])?,
    };
    let uri = if is_http2 {
        let uri = http::Uri::builder().scheme(url.scheme());
        uri.authority(host.as_bytes())
            .path_and_query(path)
            .build()?
    } else {
        headers.insert(HOST, host);
        let close = HeaderValue::from_static("close");
        headers.entry(CONNECTION).or_insert(close);
        forwarder
            .map_or(path, |_| &url[..Position::AfterQuery])
            .parse()?
    };
    if let Some(credentials) = forwarder.and_then(Proxy::authorization) {
        headers.insert(PROXY_AUTHORIZATION, credentials);
    }
    // hyper leaves out a length of 0, and some servers answer 411 to that.
    if [Method::POST, Method::PUT, Method::PATCH].contains(&request.method) {
        headers.insert(CONTENT_LENGTH, request.body.len().into());
    }
    let mut wire = http::Request::new(Full::new(request.body.clone()));
    *wire.method_mut() = request.method.clone();
    *wire.uri_mut() = uri;
    *wire.headers_mut() = headers;
    if !request.spellings.is_empty() {
        wire.extensions_mut().insert(request.spellings.clone());
    }
    Ok(wire)
}
