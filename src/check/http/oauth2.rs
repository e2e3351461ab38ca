//! Bearer tokens by OAuth 2.0 client credentials (RFC 6749, section 4.4).

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;
use std::time::Duration;

use http::{HeaderValue, StatusCode};
use url::form_urlencoded::byte_serialize;

use super::reader::TextReader;
use super::request::{self, Request};
use super::route::Route;
use super::spec::{self, HttpVersion, OAuth2};
use crate::action::{Context, unusable};
use crate::net::Cache;
use crate::results::{Failure, Findings, Phase, Reason};
use crate::spec::Size;
use crate::value::Value;

const MAX_ANSWER_SIZE: Size = Size(1 << 20);
/// For a token whose issuer does not say when it expires.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(60);
const MAX_LIFETIME: Duration = Duration::from_secs(86_400);
/// A token is replaced this long before it expires, so that it does not expire in flight.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);
/// The standard's error codes. Only these are shown, since anything else from an issuer may hold a
/// secret.
const ERROR_CODES: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

static TOKENS: LazyLock<Cache<[u64; 2], HeaderValue>> =
    LazyLock::new(|| Cache::new(4096, Duration::ZERO));

/// The value for the Authorization header.
pub(super) async fn authorization(
    client: &OAuth2,
    spec: &spec::Http,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<HeaderValue, Failure> {
    found.phases.enter(Phase::Wait);
    let token = TOKENS
        .get(key(client, spec, context), move |_| {
            fetch(client, spec, context, found)
        })
        .await;
    token.map_err(|failure| failure.at("the OAuth2 token URL"))
}

/// Drops the cached token after a 401, since it may have been revoked.
pub(super) fn forget(client: &OAuth2, spec: &spec::Http, context: &Context<'_>) {
    TOKENS.forget(&key(client, spec, context));
}

/// A keyed hash of everything that decides whether, and from whom, a check would get a token.
fn key(client: &OAuth2, spec: &spec::Http, context: &Context<'_>) -> [u64; 2] {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let all = (client, &spec.tls, &spec.proxy, context.net.cache_key());
    [0, 1].map(|half| HASHER.hash_one((half, all)))
}

async fn fetch(
    client: &OAuth2,
    spec: &spec::Http,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(HeaderValue, Duration), Failure> {
    let request = |in_form| token_request(client, in_form).map_err(unusable);
    // The standard asks issuers to take credentials in a header. Some take them only in the form.
    let (status, answer) = match send_token_request(&request(false)?, spec, context, found).await? {
        (StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED, _) => {
            send_token_request(&request(true)?, spec, context, found).await?
        }
        first => first,
    };
    read_token(status, &answer)
}

async fn send_token_request(
    request: &Request,
    spec: &spec::Http,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(StatusCode, Value), Failure> {
    let mut route = Route::to_other_host(spec, &request.url)?;
    (route.tls.cert, route.tls.key) = (spec.tls.cert.as_deref(), spec.tls.key.as_deref());
    (route.tls.unreported, route.version) = (true, HttpVersion::Auto);
    found.trace.note(|| "asking for an OAuth2 token".into());
    let (response, _) = route.send(request, context.net, found, |_| {}).await?;
    (found.trace).received(|| format!("{:?} {}", response.version(), response.status()));
    let (head, mut body) = response.into_parts();
    let (mut reader, mut text) = (
        TextReader::new(&head.headers, None, MAX_ANSWER_SIZE),
        String::new(),
    );
    while reader
        .advance(&mut body, &mut |piece| text.push_str(piece))
        .await?
    {}
    context.untimed(&mut found.phases, body.hang_up()).await;
    Ok((head.status, serde_json::from_str(&text).unwrap_or_default()))
}

fn token_request(client: &OAuth2, credentials_in_form: bool) -> Result<Request, String> {
    let mut request = Request::get(&client.token_url)?;
    request.set(http::header::ACCEPT, "application/json");
    let scope = client.scopes.join(" ");
    let mut form = std::collections::BTreeMap::from([("grant_type", "client_credentials")]);
    if !scope.is_empty() {
        form.insert("scope", &scope);
    }
    if credentials_in_form {
        form.insert("client_id", &client.client_id);
        form.insert("client_secret", &client.client_secret);
    } else {
        let encoded = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
        let (user, password) = (encoded(&client.client_id), encoded(&client.client_secret));
        request.set_basic_auth(user.as_bytes(), password.as_bytes())?;
    }
    form.retain(|name, _| !client.params.contains_key(*name));
    let own = (client.params.iter())
        .flat_map(|(name, values)| values.iter().map(move |value| (&**name, &**value)));
    let mut fields = Vec::from_iter(form.into_iter().chain(own));
    fields.sort_by_key(|(name, _)| *name);
    request.post_form(fields);
    Ok(request)
}

fn read_token(status: StatusCode, answer: &Value) -> Result<(HeaderValue, Duration), Failure> {
    if !status.is_success() {
        let code = answer["error"]
            .as_str()
            .filter(|code| ERROR_CODES.contains(code));
        let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
        let message = format!("status {}{code}, expected a token", status.as_u16());
        return Err(Failure::new(Reason::Status, message));
    }
    let token = answer["access_token"]
        .as_str()
        .filter(|token| !token.is_empty());
    let header =
        token.map(|token| request::parse_header("Authorization", &format!("Bearer {token}")));
    let Some(Ok((_, header))) = header else {
        let message = "the answer is not JSON with an access_token";
        return Err(Failure::new(Reason::Body, message));
    };
    let seconds = answer["expires_in"]
        .scalar_text()
        .and_then(|text| text.parse().ok());
    let lifetime = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let lifetime = lifetime.unwrap_or(ASSUMED_LIFETIME).min(MAX_LIFETIME);
    Ok((header, lifetime - EXPIRY_MARGIN.min(lifetime / 2)))
}
