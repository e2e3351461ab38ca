//! Translates the request of the `http` prober. `rules` translates its checks of the response.

use super::step::{Mode, StepBuilder};
use super::{rules, tls};
use crate::load::translate::reader::{Field, Fields};
use crate::resolve::escape_text;
use crate::spec::Address;

/// Firewall rules and access logs recognize blackbox_exporter by this name.
const USER_AGENT: &str = "Blackbox-Exporter/0.28.0";

pub(super) fn translate(block: &Fields<'_>, step: &mut StepBuilder) {
    if step.mode == Mode::Probe {
        (step.action()).set_key("headers", "user-agent", USER_AGENT, &block.whole);
    }
    method_and_body(block, step);
    headers(&block.get("headers"), step);
    client(block, step);
    redirects(block, step);
    proxy(block, step);
    oauth2(&block.get("oauth2"), step);
    let http2 = block.get("enable_http2");
    step.set("version", (!http2.flag_or(true)).then_some("1.1"), &http2);
    step.refuse_any(block, &["enable_http3"], "canaryd does not speak HTTP/3");
    let revoked = block.get("check_revoked");
    step.set("tls.revocation", revoked.flag().then_some(true), &revoked);
    rules::translate(block, step);
}

fn method_and_body(block: &Fields<'_>, step: &mut StepBuilder) {
    let (method, body) = (block.get("method"), block.either("body", "body_file"));
    let text = body
        .text()
        .map(|text| match body.name().eq_ignore_ascii_case("body") {
            true => escape_text(&text),
            false => format!("$({})", step.params.file(&text, &body)),
        });
    // canaryd would default to POST when there is a body, and blackbox_exporter does not.
    step.set("method", text.is_some().then_some("GET"), &body);
    step.set("body", text, &body);
    step.copy(&method, "method");
}

/// Headers that other settings also set are lower-cased, so that the later value replaces the
/// earlier.
fn set_header(name: &str, value: String, from: &Field<'_>, step: &mut StepBuilder) {
    let name = match name.to_ascii_lowercase() {
        own if ["host", "user-agent", "authorization"].contains(&own.as_str()) => own,
        _ => name.to_owned(),
    };
    step.action().set_key("headers", &name, value, from);
}

pub(super) fn headers(headers: &Field<'_>, step: &mut StepBuilder) {
    for (name, header) in headers.entries() {
        let value = header.text().unwrap_or_default();
        set_header(name, escape_text(&value), &header, step);
        if name.eq_ignore_ascii_case("host") && !value.is_empty() {
            step.set(
                "tls.serverName",
                escape_text(Address::split(&value).0),
                &header,
            );
            step.module.host_header = Some(value);
        }
    }
}

/// Headers that each have lists of values, secrets and files.
pub(super) fn listed_headers(headers: &Field<'_>, step: &mut StepBuilder) {
    for (name, header) in headers.entries() {
        let (fields, mut values) = (header.fields(), Vec::new());
        let texts = |name| {
            fields
                .get(name)
                .items()
                .into_iter()
                .filter_map(|it| Some((it.text()?, it)))
        };
        values.extend(texts("values").map(|(text, _)| escape_text(&text)));
        values.extend(texts("secrets").map(|(text, from)| step.secret(&text, &from)));
        values.extend(
            texts("files")
                .map(|(path, from)| format!("$({} | trim)", step.params.file(&path, &from))),
        );
        set_header(name, values.join(", "), &header, step);
    }
}

/// Translates the settings of Prometheus's HTTP client: TLS, credentials and headers from files.
pub(super) fn client(block: &Fields<'_>, step: &mut StepBuilder) {
    tls::translate(&block.get("tls_config"), true, step);
    listed_headers(&block.get("http_headers"), step);
    let basic = block.get("basic_auth").fields();
    let mut part = |written, file| step.credential(&basic.get(written), &basic.get(file));
    let (user, password) = (
        part("username", "username_file"),
        part("password", "password_file"),
    );
    step.refuse_any(
        &basic,
        &["username_ref", "password_ref"],
        tls::NO_SECRET_MANAGER,
    );
    if user.is_some() || password.is_some() {
        step.set("basicAuth.username", user.unwrap_or_default(), &basic.whole);
        step.set("basicAuth.password", password, &basic.whole);
    }
    let (token, file) = (block.get("bearer_token"), block.get("bearer_token_file"));
    if let Some(template) = step.credential(&token, &file) {
        set_header(
            "authorization",
            format!("Bearer {template}"),
            &block.whole,
            step,
        );
    }
    let fields = block.get("authorization").fields();
    let scheme = escape_text(&fields.get("type").text().unwrap_or("Bearer".into()));
    if let Some(template) =
        step.credential(&fields.get("credentials"), &fields.get("credentials_file"))
    {
        set_header(
            "authorization",
            format!("{scheme} {template}"),
            &fields.whole,
            step,
        );
    }
    step.refuse_any(&fields, &["credentials_ref"], tls::NO_SECRET_MANAGER);
}

fn redirects(block: &Fields<'_>, step: &mut StepBuilder) {
    let (follow, old) = (
        block.get("follow_redirects"),
        block.get("no_follow_redirects"),
    );
    let follows = !old.flag_or(!follow.flag_or(true));
    // Without a limit, canaryd would stop at a redirect whose code is listed.
    step.set("maxRedirects", if follows { 10_u32 } else { 0 }, &follow);
}

fn proxy(block: &Fields<'_>, step: &mut StepBuilder) {
    let (url, environment) = (block.get("proxy_url"), block.get("proxy_from_environment"));
    step.set("proxy", environment.flag().then_some("env"), &environment);
    step.copy(&url, "proxy");
    step.copy(&block.get("no_proxy"), "noProxy");
    for (name, header) in block.get("proxy_connect_header").entries() {
        let values = header.texts();
        let template = step.secret(&values.join(", "), &header);
        step.action()
            .set_key("proxyHeaders", name, template, &header);
    }
    step.module.uses_proxy = url.is_set() || environment.flag();
    step.module.skips_resolving =
        block.get("skip_resolve_phase_with_proxy").flag() && step.module.uses_proxy;
}

fn oauth2(written: &Field<'_>, step: &mut StepBuilder) {
    if !written.is_set() {
        return;
    }
    let fields = written.fields();
    step.copy(&fields.required("token_url"), "oauth2.tokenUrl");
    step.copy(&fields.required("client_id"), "oauth2.clientId");
    let secret = step.credential(
        &fields.get("client_secret"),
        &fields.get("client_secret_file"),
    );
    step.set("oauth2.clientSecret", secret, written);
    let scopes = fields.get("scopes");
    let names = Vec::from_iter(scopes.texts().iter().map(|it| escape_text(it).into()));
    step.set(
        "oauth2.scopes",
        (!names.is_empty()).then_some(names),
        &scopes,
    );
    for (name, param) in fields.get("endpoint_params").entries() {
        let text = escape_text(&param.text().unwrap_or_default());
        step.action().set_key("oauth2.params", name, text, &param);
    }
    step.refuse_any(&fields, &["client_secret_ref"], tls::NO_SECRET_MANAGER);
    let own = [
        "tls_config",
        "proxy_url",
        "no_proxy",
        "proxy_from_environment",
        "proxy_connect_header",
    ];
    step.refuse_any(
        &fields,
        &own,
        "the token is fetched with the module's own proxy and roots",
    );
}
