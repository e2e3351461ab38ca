//! Decides which redirects are followed, and which headers and body the next request keeps.

use std::net::IpAddr;

use http::header::{self, HeaderMap, HeaderValue};
use http::{Method, Response, StatusCode};
use url::Url;

use super::answer;
use super::request::{self, Request, is_secret};
use super::route::Route;
use super::spec;
use crate::results::{Failure, Reason};
use crate::value::Value;

const DEFAULT_MAX_REDIRECTS: u8 = 10;

/// Allocated at the first redirect, since most checks meet none.
#[derive(Default)]
pub(super) struct Redirects(Option<Box<RedirectChain>>);

struct RedirectChain {
    first_url: Url,
    first_headers: HeaderMap,
    followed: u8,
    /// The first URL is sensitive, and any later one may repeat it.
    hides_urls: bool,
    has_dropped_body: bool,
}

impl Redirects {
    /// Turns `request` into the next one, if `response` is a redirect to follow.
    pub(super) fn follow<B>(
        &mut self,
        response: &Response<B>,
        request: &mut Request,
        spec: &spec::Http,
        rendered: &Value,
    ) -> Result<bool, Failure> {
        let status = response.status();
        let location = response.headers().get(header::LOCATION);
        let (301..=303 | 307 | 308, Some(location)) = (status.as_u16(), location) else {
            return Ok(false);
        };
        let is_expected = answer::is_expected(&spec.expect, status);
        let limit = (spec.max_redirects).unwrap_or(if is_expected {
            0
        } else {
            DEFAULT_MAX_REDIRECTS
        });
        if self.followed() >= limit {
            if is_expected || limit == 0 {
                return Ok(false);
            }
            let message = format!("more redirects than the limit of {limit} (maxRedirects)");
            let failure = Failure {
                is_server_error: true,
                ..Failure::new(Reason::Limit, message)
            };
            return Err(self.locate(failure, request));
        }
        let next = destination(&request.url, location)?;
        let chain = self
            .0
            .get_or_insert_with(|| RedirectChain::new(request, rendered));
        chain.advance(request, status, next, rendered)?;
        Ok(true)
    }

    pub(super) fn followed(&self) -> u8 {
        self.0.as_ref().map_or(0, |chain| chain.followed)
    }

    /// Whether `url` is one that the spec's credentials are for.
    pub(super) fn is_at_first_origin(&self, url: &Url) -> bool {
        (self.0.as_ref()).is_none_or(|chain| chain.first_url.origin() == url.origin())
    }

    /// `address`, `serverName` and the client certificate apply only on the first URL's host.
    pub(super) fn route<'a>(
        &self,
        spec: &'a spec::Http,
        request: &Request,
        pinned: Option<IpAddr>,
    ) -> Result<Route<'a>, Failure> {
        let url = &request.url;
        let first = self.0.as_ref().map_or(url, |chain| &chain.first_url);
        if url.host() != first.host() {
            return Route::to_other_host(spec, url);
        }
        let mut route = Route::first(spec, url, pinned)?;
        let port = url.port_or_known_default();
        if let Some(other) = port.filter(|_| port != first.port_or_known_default()) {
            route.dial.to.port = other;
        }
        Ok(route)
    }

    /// Adds to a failure that it came after a redirect, and where.
    pub(super) fn locate(&self, mut failure: Failure, request: &Request) -> Failure {
        let Some(chain) = self.0.as_ref().filter(|_| !failure.is_shortage) else {
            return failure;
        };
        failure.message = format!("after a redirect: {}", failure.message);
        if chain.hides_urls {
            return failure;
        }
        let quote = failure.quote.take().unwrap_or_default();
        failure.quoting(format!("{quote} (at {})", request.shown_url()))
    }
}

impl RedirectChain {
    fn new(first: &Request, rendered: &Value) -> Box<RedirectChain> {
        Box::new(RedirectChain {
            first_url: first.url.clone(),
            first_headers: first.headers.clone(),
            followed: 0,
            hides_urls: is_secret(rendered, "url"),
            has_dropped_body: false,
        })
    }

    fn advance(
        &mut self,
        request: &mut Request,
        status: StatusCode,
        next: Url,
        rendered: &Value,
    ) -> Result<(), Failure> {
        self.followed += 1;
        let becomes_get = match status.as_u16() {
            301 | 302 => request.method == Method::POST,
            303 => request.method != Method::HEAD,
            _ => false,
        };
        if becomes_get {
            (request.method, self.has_dropped_body) = (Method::GET, true);
            request.body.clear();
        }
        let is_foreign = next.origin() != self.first_url.origin();
        let has_secret_body = ["body", "json", "form"].map(|field| is_secret(rendered, field));
        if is_foreign && !request.body.is_empty() && has_secret_body.contains(&true) {
            let message = "a redirect to another origin was not followed: the body holds a secret";
            return Err(Failure::new(Reason::Forbidden, message));
        }
        request.headers = self.first_headers.clone();
        if is_foreign {
            drop_secrets(&mut request.headers, &rendered["headers"]);
        }
        if next.host() != self.first_url.host() {
            request.headers.remove(header::HOST);
        }
        if self.has_dropped_body {
            request.headers.remove(header::CONTENT_TYPE);
            request.headers.remove(header::CONTENT_LENGTH);
        }
        request.url = next;
        Ok(())
    }
}

fn destination(from: &Url, location: &HeaderValue) -> Result<Url, Failure> {
    let next = from.join(&String::from_utf8_lossy(location.as_bytes()));
    let mut next = next.ok().filter(request::is_web).ok_or_else(|| {
        let message = "a redirect's Location is not an http or https URL";
        Failure::new(Reason::Protocol, message)
    })?;
    request::drop_credentials(&mut next);
    Ok(next)
}

fn drop_secrets(headers: &mut HeaderMap, written: &Value) {
    for name in [
        header::AUTHORIZATION,
        header::PROXY_AUTHORIZATION,
        header::COOKIE,
    ] {
        headers.remove(name);
    }
    for (name, _) in written.exposed().entries() {
        if is_secret(written, name) {
            headers.remove(name);
        }
    }
}
