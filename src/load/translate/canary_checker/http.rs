//! The `http` check.

use std::collections::HashSet;

use super::check::{Check, DEFAULT_TIMEOUT};
use super::test_expr::{self, CheckKind};
use super::text::Syntax;
use crate::load::translate::draft::Draft;
use crate::load::translate::reader::Field;
use crate::load::translate::text::duration;
use crate::value::Value;

const UNSET_THRESHOLD: u64 = 120_000;
const DEFAULT_REDIRECTS: u32 = 10;

pub(super) fn translate(check: &mut Check<'_, '_>) {
    check.scope.add_env(&check.fields.get("env"));
    let url = url(check);
    method_and_body(check);
    let host = headers(check);
    credentials(check);
    tls(check, &url, host);
    status_and_redirects(check);
    threshold(check);
    check.copy("responseContent", "http.expect.bodyContains", Syntax::Plain);
    (check.fields.get("responseJSONContent")).warn_dropped("canary-checker ignores it too");
    certificate_expiry(check);
    test_expr::translate(check, CheckKind::Http);
}

fn url<'a>(check: &mut Check<'a, '_>) -> Field<'a> {
    let (url, connection) = (
        check.fields.either("url", "endpoint"),
        check.fields.get("connection"),
    );
    connection
        .refuse(": it is kept in canary-checker's database, so write its url and credentials");
    let text = check.text(&url, Syntax::Go);
    match &text {
        // The scheme may come from a template, or from Flux's `${NAME}`.
        Some(text) if !text.contains("://") && !text.contains('$') => {
            url.error("the URL must begin with http:// or https://");
        }
        None if !url.is_set() && !connection.is_set() => drop(check.fields.required("url")),
        _ => {}
    }
    check.step.set("http.url", text, &url);
    url
}

fn method_and_body(check: &mut Check<'_, '_>) {
    let syntax = match check.fields.get("templateBody").flag() {
        true => Syntax::Go,
        false => Syntax::Plain,
    };
    let (method, body) = (check.fields.get("method"), check.fields.get("body"));
    let text = check.text(&body, syntax);
    let name = check.text(&method, Syntax::Plain).unwrap_or("GET".into());
    // canaryd would default to POST when there is a body, and canary-checker does not.
    if name != "GET" || text.is_some() {
        check.step.set("http.method", name, &method);
    }
    check.step.set("http.body", text, &body);
}

/// Translates the headers, and returns the `Host` header.
fn headers<'a>(check: &mut Check<'a, '_>) -> Option<(String, Field<'a>)> {
    let (mut seen, mut host) = (HashSet::new(), None);
    for header in check.fields.get("headers").items() {
        let fields = header.fields();
        let name = fields.required("name").text().unwrap_or_default();
        let value = check.value(&fields, Syntax::WhereKnown).unwrap_or_default();
        if !name.is_empty() && !seen.insert(name.to_ascii_lowercase()) {
            header.error(format!("the header {name:?} is given twice"));
        }
        check
            .step
            .set_key("http.headers", &name, value.as_str(), &header);
        if name.eq_ignore_ascii_case("host") && !value.is_empty() {
            host = Some((value, header));
        }
    }
    host
}

fn credentials(check: &mut Check<'_, '_>) {
    let [username, password] = ["username", "password"].map(|name| check.fields.get(name));
    let [user, secret] = [&username, &password].map(|it| check.value(&it.fields(), Syntax::Go));
    let oauth2 = check.fields.get("oauth2");
    let paths = if oauth2.is_set() {
        token_request(check, &oauth2);
        ["http.oauth2.clientId", "http.oauth2.clientSecret"]
    } else if user.is_some() || secret.is_some() {
        ["http.basicAuth.username", "http.basicAuth.password"]
    } else {
        return;
    };
    check
        .step
        .set(paths[0], user.unwrap_or_default(), &username);
    check.step.set(paths[1], secret, &password);
}

fn token_request(check: &mut Check<'_, '_>, oauth2: &Field<'_>) {
    let fields = oauth2.fields();
    let url = fields.required("tokenURL");
    check.copy_field(&url, "http.oauth2.tokenUrl", Syntax::Plain);
    for scope in fields.get("scope").items() {
        let text = check.text(&scope, Syntax::Plain).unwrap_or_default();
        (check.step.at("http.oauth2.scopes")).push(Draft::of(text, &scope));
    }
    for (name, param) in fields.get("params").entries() {
        let text = check.text(&param, Syntax::Plain).unwrap_or_default();
        check.step.set_key("http.oauth2.params", name, text, &param);
    }
}

fn tls<'a>(check: &mut Check<'a, '_>, url: &Field<'a>, host: Option<(String, Field<'a>)>) {
    let config = check.fields.get("tlsConfig");
    let scheme = url.value.as_str().and_then(|url| url.trim().get(..7));
    let is_plain = scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("http://"));
    let may_redirect = check.fields.get("maxRedirects").number() != Some(0);
    if !config.is_set() && url.is_set() && (may_redirect || !is_plain) {
        check.step.set("http.tls.insecure", true, url);
        if !is_plain {
            url.warn(
                "the certificate is not verified, as in canary-checker: add tlsConfig: {} to verify it",
            );
        }
    }
    let fields = config.fields();
    let skip = fields.get("insecureSkipVerify");
    let is_insecure = skip.flag();
    check
        .step
        .set("http.tls.insecure", is_insecure.then_some(true), &skip);
    for name in ["ca", "cert", "key"] {
        let holder = fields.get(name);
        let pem = check.value(&holder.fields(), Syntax::Plain);
        if name == "ca" && pem.is_some() && !is_insecure {
            holder
                .warn("only this ca is trusted here: canary-checker adds it to the system's roots");
        }
        check.step.set(&format!("http.tls.{name}"), pem, &holder);
    }
    if let Some((host, header)) = host.filter(|_| !is_plain) {
        let with_port = host.rsplit_once(':');
        let with_port = with_port.filter(|(_, port)| port.parse::<u16>().is_ok());
        let name = with_port.map_or(host.as_str(), |(name, _)| name);
        check.step.set("http.tls.serverName", name, &header);
    }
}

fn status_and_redirects(check: &mut Check<'_, '_>) {
    let (listed, limit) = (
        check.fields.get("responseCodes"),
        check.fields.get("maxRedirects"),
    );
    let codes: Vec<u32> = listed.items().iter().filter_map(Field::number).collect();
    // canaryd would stop at a redirect that is listed, where canary-checker goes on.
    let lists_redirect = codes.iter().any(|code| (300..400).contains(code));
    let max = limit.number().unwrap_or(DEFAULT_REDIRECTS);
    let max = (lists_redirect || max != DEFAULT_REDIRECTS).then_some(max);
    check.step.set("http.maxRedirects", max, &limit);
    let codes = (!codes.is_empty()).then(|| Value::from_iter(codes));
    check.step.set("http.expect.status", codes, &listed);
}

/// `thresholdMillis` is both a timeout and a slow limit. Below canaryd's default timeout it becomes
/// `maxDuration`, and otherwise the timeout.
fn threshold(check: &mut Check<'_, '_>) {
    let field = check.fields.get("thresholdMillis");
    match field.positive().map_or(UNSET_THRESHOLD, u64::from) {
        millis @ ..DEFAULT_TIMEOUT => {
            (check.step).set("http.expect.maxDuration", duration(millis), &field);
        }
        millis => check.timeout(millis, &field),
    }
}

/// This is an assert, because `validFor` judges the whole chain and passes over plain HTTP.
fn certificate_expiry(check: &mut Check<'_, '_>) {
    let field = check.fields.get("maxSSLExpiry");
    if let Some(days) = field.positive() {
        let (end, hours) = (test_expr::CERTIFICATE_END, u64::from(days) * 24);
        let assert = format!("${{{end} >= timestamp(now) + duration(\"{hours}h\")}}");
        check.assert(&assert, &field);
    }
}
