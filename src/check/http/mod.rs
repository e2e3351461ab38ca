//! The `http` check: builds a request, follows its redirects, and judges the last answer.

mod adapt;
mod answer;
mod body;
pub(crate) mod compression;
mod content;
mod decode;
mod digest;
mod exchange;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod oauth2;
mod reader;
mod redirect;
pub(super) mod request;
mod route;
mod search;
mod spec;
pub(super) mod trace;

use http::header::{AUTHORIZATION, CONTENT_ENCODING};
use http::{HeaderValue, Response, StatusCode};

use self::exchange::Exchange;
use self::request::Request;
use self::route::Route;
pub(crate) use self::spec::Http;
use crate::action::{
    Action, Context, Family, Literal, Need, Policy, Role, result_fields, target, unusable,
};
use crate::net::http::Body;
use crate::net::{Address, Dial, proxy};
use crate::owner::Settings;
use crate::resolve::is_template;
use crate::results::{ADDRESS, CERTIFICATE, DURATION, Failure, Field, Findings, HTTP_STATUS, Type};
use crate::value::Value;

result_fields! {
    [DURATION, ADDRESS, CERTIFICATE, HTTP_STATUS]
    HTTP_VERSION = Field::new("httpVersion", Type::Text).public().on_demand();
    URL = Field::new("url", Type::Text);
    HEADERS = Field::new("headers", Type::Headers).on_demand();
    HEADER_VALUES = Field::new("headerValues", Type::Map(&Type::List(&Type::Text))).on_demand();
    REDIRECTS = Field::new("redirects", Type::Number).public().on_demand();
    SIZE = Field::new("size", Type::Number).public().on_demand();
    BODY = Field::new("body", Type::Text).on_demand();
    JSON = Field::new("json", Type::Any).on_demand();
}

impl Action for Http {
    const NAME: &str = "http";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const USES_COOKIES: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[
        ("url", Role::Host),
        ("address", Role::Host),
        ("proxy", Role::Location),
        ("oauth2.tokenUrl", Role::Location),
        ("oauth2", Role::Login),
        ("tls", Role::Local),
    ];

    fn validate(fields: &mut Literal<'_>) {
        let written = fields.value;
        fields.parse("url", request::parse_url);
        fields.parse("method", request::parse_method);
        fields.parse("address", |address| Address::parse(address, Some(80)));
        fields.parse("proxy", proxy::validate);
        fields.parse("charset", decode::check_charset);
        fields.at_most_one(&["body", "json", "form"]);
        fields.at_most_one(&["basicAuth", "digestAuth", "oauth2"]);
        fields
            .within("oauth2")
            .parse("tokenUrl", request::parse_url);
        fields.within("tls").tls_options();
        validate_headers(&mut fields.within("headers"));
        validate_headers(&mut fields.within("proxyHeaders"));
        for field in ["noProxy", "proxyHeaders"] {
            if written.get(field).is_some() && written.get("proxy").is_none() {
                fields.refuse(field, format!("{field:?} needs \"proxy\" beside it"));
            }
        }
        let mut expect = fields.within("expect");
        if written["expect"]["status"] == Vec::new().into() {
            expect.refuse("status", "no status can match an empty list");
        }
        validate_headers(&mut expect.within("headers"));
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::of_request(shown)
    }

    fn adapt(rendered: Value, item: &Value, owner: &Settings) -> Value {
        adapt::adapt(rendered, item, owner)
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let needs_body = body::need(self, context) > Need::None;
        let charset = self.charset.as_deref().map(decode::check_charset);
        charset.transpose().map_err(unusable)?;
        let mut request = Request::new(self, needs_body).map_err(unusable)?;
        if let Some(client) = &self.oauth2 {
            let token = Box::pin(oauth2::authorization(client, self, context, found)).await?;
            request.headers.insert(AUTHORIZATION, token);
        }
        let mut exchange = Exchange::new(self, request);
        let response = exchange.last_answer(context, found).await?;
        if let Some(client) = &self.oauth2
            && response.status() == StatusCode::UNAUTHORIZED
        {
            oauth2::forget(client, self, context);
        }
        found.set(URL, exchange.request.url_value(context.rendered));
        let verdict = judge(response, self, context, found).await;
        verdict.map_err(|failure| exchange.locate(failure))?;
        exchange.lasting
    }
}

async fn judge(
    response: Response<Body>,
    spec: &Http,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let (mut head, mut body) = response.into_parts();
    if found.trace.is_on() {
        body.copy_start();
    }
    let verdict = answer::expect_status(&spec.expect, head.status)
        .and_then(|()| answer::expect_headers(&spec.expect, &head.headers));
    if let Some(coding) = spec.content_encoding {
        (head.headers).insert(CONTENT_ENCODING, HeaderValue::from_static(coding.name()));
    }
    let (verdict, content) = match verdict {
        Ok(()) => body::judge(&mut body, &head.headers, spec, context, found).await,
        failed => (
            failed,
            Box::pin(body::read_after_failure(
                &mut body,
                &head.headers,
                spec,
                context,
                found,
            ))
            .await,
        ),
    };
    found.phases.stop();
    if found.trace.is_on() {
        Box::pin(body::skip_unread(&mut body, spec, context, found)).await;
        trace::body(body.start(), &head.headers, spec.charset.as_deref(), found);
    }
    body::hang_up(body, spec, context, found).await;
    match content {
        Some(content) => verdict.and(Box::pin(content::set_fields(content, context, found)).await),
        None => verdict,
    }
}

fn dial(spec: &Http) -> Result<Dial, Failure> {
    let url = request::parse_url(&spec.url).map_err(unusable)?;
    Ok(Route::first(spec, &url, None)?.dial)
}

pub(super) fn validate_headers(headers: &mut Literal<'_>) {
    for (name, _) in headers.value.entries() {
        match request::parse_header(name, "") {
            Err(why) if !is_template(name) => headers.refuse(name, why),
            Err(_) => {}
            Ok(_) => headers.parse(name, |value| request::parse_header(name, value)),
        }
    }
}
