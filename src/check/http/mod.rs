//! The `http` check: builds a request, follows its redirects, and judges the last answer.

mod answer;
mod oauth2;
mod redirect;
mod request;
mod route;

use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{Response, StatusCode};

use self::redirect::Redirects;
use self::request::Request;
use self::route::Route;
use super::{Literal, unusable};
use crate::context::Context;
use crate::net::http::Body;
use crate::net::{Address, Dial, proxy};
use crate::results::{Failure, Findings};
use crate::spec;

/// How long the body of an answer that has already failed is waited for.
const FAILED_BODY_WAIT: Duration = Duration::from_millis(500);

pub(super) async fn run(
    spec: &spec::Http,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let needs_body = context.wants.body || !spec.expect.body_contains.is_empty();
    let mut request = Request::new(spec, needs_body).map_err(unusable)?;
    if let Some(client) = &spec.oauth2 {
        let token = Box::pin(oauth2::authorization(client, spec, context, found)).await?;
        request.headers.insert(AUTHORIZATION, token);
    }
    let mut route = Route::first(spec, &request.url, context.pinned)?;
    let mut redirects = Redirects::default();
    let mut lasting = Ok(());
    let response = loop {
        let sent = route.send(&request, context.net, found).await;
        let (response, verdict) = sent.map_err(|failure| redirects.locate(failure, &request))?;
        lasting = lasting.and(verdict.map_err(|failure| redirects.locate(failure, &request)));
        found.set("status", response.status().as_u16());
        if !redirects.follow(&response, &mut request, spec, context.rendered)? {
            break response;
        }
        route = redirects.route(spec, &request, context.pinned)?;
        found.fields.retain(|(name, _)| *name == "certificate");
    };
    if let Some(client) = &spec.oauth2
        && response.status() == StatusCode::UNAUTHORIZED
    {
        oauth2::forget(client, spec, context);
    }
    found.set("url", request.url_value(context.rendered));
    let verdict = judge(response, needs_body, spec, context, found).await;
    verdict.map_err(|failure| redirects.locate(failure, &request))?;
    lasting
}

async fn judge(
    response: Response<Body>,
    needs_body: bool,
    spec: &spec::Http,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    if context.wants.headers {
        found.set("headers", answer::headers_value(response.headers()));
    }
    let head = answer::expect_status(&spec.expect, response.status())
        .and_then(|()| answer::expect_headers(&spec.expect, response.headers()));
    if !needs_body {
        return head;
    }
    let body = Box::pin(answer::judge_body(response, spec, context.wants, found));
    if head.is_ok() {
        return body.await;
    }
    // Later steps may read it, but a body that hangs must not hide the wrong status.
    if context.wants.body {
        let wait = FAILED_BODY_WAIT.min(context.timeout / 4);
        tokio::time::timeout(wait, body).await.ok();
    }
    head
}

pub(super) fn dial(spec: &spec::Http) -> Result<Dial, Failure> {
    let url = request::parse_url(&spec.url).map_err(unusable)?;
    Ok(Route::first(spec, &url, None)?.dial)
}

pub(super) fn validate(fields: &mut Literal<'_>) {
    let written = fields.value;
    fields.parse("url", request::parse_url);
    fields.parse("method", request::parse_method);
    fields.parse("address", |address| Address::parse(address, Some(80)));
    fields.parse("proxy", |setting| match proxy::is_env(setting) {
        true => Ok(()),
        false => proxy::Proxy::parse(setting).map(drop),
    });
    fields.at_most_one(&["body", "json", "form"]);
    fields.at_most_one(&["basicAuth", "oauth2"]);
    fields
        .within("oauth2")
        .parse("tokenUrl", request::parse_url);
    fields.within("tls").tls_options();
    validate_headers(&mut fields.within("headers"));
    let mut expect = fields.within("expect");
    if written["expect"]["status"] == Vec::new().into() {
        expect.refuse("status", "no status can match an empty list");
    }
    validate_headers(&mut expect.within("headers"));
}

fn validate_headers(headers: &mut Literal<'_>) {
    for (name, _) in headers.value.entries() {
        match request::parse_header(name, "") {
            Err(why) if !name.contains("$(") => headers.refuse(name, why),
            Err(_) => {}
            Ok(_) => headers.parse(name, |value| request::parse_header(name, value)),
        }
    }
}
