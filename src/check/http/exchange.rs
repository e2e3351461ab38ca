//! The requests of one attempt: the first, and those that redirects and a Digest challenge lead to.

use http::header::{AUTHORIZATION, SET_COOKIE};
use http::{Response, StatusCode};

use super::redirect::Redirects;
use super::request::Request;
use super::spec::Http;
use super::{REDIRECTS, answer, body, digest, trace};
use crate::action::Context;
use crate::net::cookies::CookieJar;
use crate::net::http::Body;
use crate::results::{CERTIFICATE, Failure, Findings};

pub(super) struct Exchange<'a> {
    spec: &'a Http,
    /// The latest request, without the jar's cookies.
    pub(super) request: Request,
    redirects: Redirects,
    /// Carries cookies between this attempt's redirects, if the run has no jar.
    own_jar: Option<Box<CookieJar>>,
    /// The verdict of `validFor` on every hop.
    pub(super) lasting: Result<(), Failure>,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(spec: &'a Http, request: Request) -> Exchange<'a> {
        Exchange {
            spec,
            request,
            redirects: Redirects::default(),
            own_jar: None,
            lasting: Ok(()),
        }
    }

    pub(super) async fn last_answer(
        &mut self,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<Response<Body>, Failure> {
        let mut digest = None;
        loop {
            if context.demand.wants(REDIRECTS) {
                found.set(REDIRECTS, u16::from(self.redirects.followed()));
            }
            let is_logging_in = digest.is_some();
            let sent = self.send(digest.take(), context, found).await;
            let response = sent.map_err(|failure| self.locate(failure))?;
            let (status, headers, spec) = (response.status(), response.headers(), self.spec);
            answer::set_fields(&response, context, found);
            trace::response(&response, found);
            if headers.contains_key(SET_COOKIE) {
                let jar = context
                    .cookies
                    .unwrap_or_else(|| self.own_jar.get_or_insert_default());
                jar.keep(headers, &self.request.url, found);
            }
            if let Some(login) = &spec.digest_auth
                && status == StatusCode::UNAUTHORIZED
                && self.redirects.is_at_first_origin(&self.request.url)
            {
                let answer = match is_logging_in {
                    true => Err(digest::refused()),
                    false => digest::authorization(headers, login, &self.request),
                };
                match answer {
                    Ok(header) => digest = Some(header),
                    Err(_) if answer::is_expected(&spec.expect, status) => return Ok(response),
                    Err(failure) => return Err(self.locate(failure)),
                }
            } else if !(self.redirects).follow(
                &response,
                &mut self.request,
                spec,
                context.rendered,
            )? {
                return Ok(response);
            }
            Box::pin(body::hang_up(response.into_body(), spec, context, found)).await;
            found.keep_only(CERTIFICATE);
            found.handshake = None;
        }
    }

    async fn send(
        &mut self,
        digest: Option<http::HeaderValue>,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<Response<Body>, Failure> {
        let route = (self.redirects).route(self.spec, &self.request, context.pinned)?;
        let jar = context.cookies.or(self.own_jar.as_deref());
        let completed = (jar.is_some() || digest.is_some()).then(|| {
            let mut request = Box::new(self.request.clone());
            request.headers.extend(digest.map(|it| (AUTHORIZATION, it)));
            if let Some(jar) = jar {
                jar.add_to(&mut request.headers, &self.request.url, found);
            }
            request
        });
        let request = completed.as_deref().unwrap_or(&self.request);
        let is_redirected = self.redirects.followed() > 0;
        let trace = |found: &mut _| trace::request(request, context.rendered, is_redirected, found);
        let (response, lasting) = route.send(request, context.net, found, trace).await?;
        if let (Ok(()), Err(failure)) = (&self.lasting, lasting) {
            self.lasting = Err(self.locate(failure));
        }
        Ok(response)
    }

    /// Adds to a failure that it came after a redirect, and where.
    pub(super) fn locate(&self, failure: Failure) -> Failure {
        self.redirects.locate(failure, &self.request)
    }
}
