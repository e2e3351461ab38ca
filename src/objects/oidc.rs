//! A kubeconfig's `oidc` auth-provider: its ID token, refreshed when it has run out.
//!
//! kube's own knows no private CA and no public client, and forgets a rotated refresh token, which
//! would log kubectl out too.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, StatusCode, Uri, request};
use http_body_util::{BodyExt, Limited};
use jiff::{SignedDuration, Timestamp};
use kube::{Client, Config};
use tokio::sync::Mutex;
use url::form_urlencoded;

use super::connection::root_certificates;
use super::{api_proxy, run_blocking};
use crate::value::Value;

/// A token is replaced this long before it runs out.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER: usize = 1 << 20;

#[derive(Clone, PartialEq)]
struct Tokens {
    id: String,
    refresh: String,
}

/// Returns the ID token and its expiry. No error holds a token.
pub(super) async fn id_token(
    settings: &HashMap<String, String>,
    files: &[PathBuf],
) -> Result<(String, Timestamp), String> {
    /// The tokens in a file, and those that replaced them, since the file may be read-only.
    static REPLACED: Mutex<Option<(Tokens, Tokens)>> = Mutex::const_new(None);
    let provider = Provider(settings);
    let written = Tokens {
        id: provider.get("id-token").unwrap_or_default().into(),
        refresh: provider.get("refresh-token").unwrap_or_default().into(),
    };
    let mut replaced = REPLACED.lock().await;
    let latest = replaced.as_ref().filter(|(old, _)| *old == written);
    let latest = latest.map_or(&written, |(_, new)| new);
    if let Some(expiry) = expiry(&latest.id).filter(|it| Timestamp::now() < *it) {
        return Ok((latest.id.clone(), expiry));
    }
    let fresh = tokio::time::timeout(TIMEOUT, provider.refresh(&latest.refresh)).await;
    let fresh = fresh.map_err(|_| format!("the provider took over {}s", TIMEOUT.as_secs()))??;
    write_back(&written, &fresh, files);
    *replaced = Some((written, fresh.clone()));
    let expiry = expiry(&fresh.id).ok_or("the provider gave no ID token")?;
    Ok((fresh.id, expiry))
}

fn expiry(token: &str) -> Option<Timestamp> {
    let claims = token.split('.').nth(1)?.trim_end_matches('=');
    let claims = BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?;
    let claims: serde_json::Value = serde_json::from_slice(&claims).ok()?;
    let expiry = Timestamp::from_second(claims["exp"].as_f64()? as i64).ok()?;
    expiry.checked_sub(MARGIN).ok()
}

/// Saves rotated tokens in the kubeconfig, because the old refresh token no longer works for
/// kubectl either. Only the tokens' own text changes.
fn write_back(old: &Tokens, new: &Tokens, files: &[PathBuf]) {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._~+/=".contains(letter);
    if old.refresh == new.refresh {
        return;
    }
    for path in files {
        let before = std::fs::read_to_string(path).unwrap_or_default();
        let mut after = before.clone();
        for (key, old, new) in [
            ("id-token", &old.id, &new.id),
            ("refresh-token", &old.refresh, &new.refresh),
        ] {
            let field = format!(
                r#"({key}["']?\s*:\s*["']?){}(["'\s,}}]|$)"#,
                regex::escape(old)
            );
            if let Ok(field) = regex::Regex::new(&field)
                && !old.is_empty()
                && new.chars().all(is_plain)
            {
                after = field
                    .replace_all(&after, format!("${{1}}{new}${{2}}"))
                    .into();
            }
        }
        if after != before
            && let Err(error) = replace_file(path, &after)
        {
            tracing::warn!(path = %path.display(), %error, "cannot save a new OIDC refresh token");
        }
    }
}

/// Replaces the file atomically, so that a full disk or a concurrent reader never sees half a
/// kubeconfig.
fn replace_file(path: &std::path::Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let permissions = std::fs::metadata(&path)?.permissions();
    if permissions.readonly() {
        return Err(std::io::ErrorKind::PermissionDenied.into());
    }
    let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    std::fs::write(&draft, text)?;
    draft.as_file().set_permissions(permissions)?;
    // The old refresh token may no longer work, so the new one must survive a crash.
    draft.as_file().sync_all()?;
    draft.persist(&path).map(drop).map_err(Into::into)
}

struct Provider<'a>(&'a HashMap<String, String>);

impl Provider<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|it| &**it).filter(|it| !it.is_empty())
    }

    fn require(&self, name: &str) -> Result<&str, String> {
        self.get(name).ok_or_else(|| format!("it has no {name}"))
    }

    async fn refresh(&self, token: &str) -> Result<Tokens, String> {
        self.require("refresh-token")?;
        let issuer = self.require("idp-issuer-url")?.trim_end_matches('/');
        let (id, secret) = (self.require("client-id")?, self.get("client-secret"));
        let discovery = format!("{issuer}/.well-known/openid-configuration");
        let (status, metadata) = self.ask(&discovery, Request::builder(), "".into()).await?;
        let endpoint = metadata["token_endpoint"].as_str();
        let endpoint = endpoint.ok_or_else(|| format!("the provider's discovery gave {status}"))?;

        let post = || {
            let post = Request::builder().method("POST");
            post.header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        };
        let mut fields = vec![("grant_type", "refresh_token"), ("refresh_token", token)];
        // RFC 6749 lets a provider want the client's secret in a header or in the form.
        if let Some(secret) = secret {
            let encoded =
                |it: &str| String::from_iter(form_urlencoded::byte_serialize(it.as_bytes()));
            let basic = BASE64_STANDARD.encode(format!("{}:{}", encoded(id), encoded(secret)));
            let request = post().header(AUTHORIZATION, format!("Basic {basic}"));
            let (status, answer) = self.ask(endpoint, request, form(&fields)).await?;
            if status.is_success() {
                return Ok(Tokens::of(&answer, token));
            }
            fields.push(("client_secret", secret));
        }
        fields.push(("client_id", id));
        match self.ask(endpoint, post(), form(&fields)).await? {
            (status, answer) if status.is_success() => Ok(Tokens::of(&answer, token)),
            (status, _) => Err(format!("the provider answered {status}: log in again")),
        }
    }

    async fn ask(
        &self,
        url: &str,
        request: request::Builder,
        body: String,
    ) -> Result<(StatusCode, Value), String> {
        let url = url.parse::<Uri>().ok();
        let url = url.filter(|it| it.scheme_str() == Some("https"));
        let mut origin = url.ok_or("the provider has no https URL")?.into_parts();
        let path = (origin.path_and_query).replace(http::uri::PathAndQuery::from_static("/"));
        let mut config = Config::new(Uri::from_parts(origin).map_err(unreachable)?);
        config.root_cert = self.roots()?;
        config.proxy_url = api_proxy::choose(None, &config.cluster_url)?;
        config.default_retry = false;
        let client = run_blocking(move || Client::try_from(config)).await;
        let request = request.uri(path.as_ref().map_or("/", |it| it.as_str()));
        let request = request
            .body(body.into_bytes().into())
            .map_err(unreachable)?;
        let response = client.map_err(unreachable)?.send(request).await;
        let (head, body) = response.map_err(unreachable)?.into_parts();
        let body = Limited::new(body, MAX_ANSWER).collect().await;
        let body = body.map_err(|_| "the provider's answer is cut short or too large")?;
        let answer = serde_json::from_slice(&body.to_bytes()).unwrap_or_default();
        Ok((head.status, answer))
    }

    fn roots(&self) -> Result<Option<Vec<Vec<u8>>>, String> {
        const NAME: &str = "idp-certificate-authority";
        let pem = match (self.get(&format!("{NAME}-data")), self.get(NAME)) {
            (Some(data), _) => BASE64_STANDARD.decode(data).unwrap_or_default(),
            (None, Some(path)) => {
                std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?
            }
            (None, None) => return Ok(None),
        };
        root_certificates(&pem).map(Some)
    }
}

impl Tokens {
    /// A provider that does not rotate refresh tokens sends none.
    fn of(answer: &Value, old_refresh: &str) -> Tokens {
        let refresh = answer["refresh_token"].as_str().filter(|it| !it.is_empty());
        Tokens {
            id: answer["id_token"].as_str().unwrap_or_default().into(),
            refresh: refresh.unwrap_or(old_refresh).into(),
        }
    }
}

fn form(fields: &[(&str, &str)]) -> String {
    (form_urlencoded::Serializer::new(String::new()).extend_pairs(fields)).finish()
}

fn unreachable(error: impl std::error::Error + 'static) -> String {
    format!(
        "cannot reach the provider: {}",
        super::request_error::root_cause(&error)
    )
}
