//! The token of `--auth-token-file`, and the layer that requires it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{AppendHeaders, IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;

/// Requires the token, if there is one, on every route that the router has so far.
pub(crate) fn guard<S: Clone + Send + Sync + 'static>(
    router: Router<S>,
    token: Option<Arc<Token>>,
) -> Router<S> {
    async fn check(State(token): State<Arc<Token>>, request: Request, next: Next) -> Response {
        if token.admits(request.headers()) {
            return next.run(request).await;
        }
        let challenges = AppendHeaders([
            (WWW_AUTHENTICATE, "Bearer"),
            (
                WWW_AUTHENTICATE,
                r#"Basic realm="canaryd", charset="UTF-8""#,
            ),
        ]);
        let advice = "this route needs the token: as a bearer token, or as any user's password\n";
        (StatusCode::UNAUTHORIZED, challenges, advice).into_response()
    }

    match token {
        Some(token) => router.layer(middleware::from_fn_with_state(token, check)),
        None => router,
    }
}

/// The token of an `Authorization: Bearer` header.
pub(in crate::publish) fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    credentials(headers, "bearer")
}

/// Basic authentication is accepted too, because a browser cannot send a bearer token.
fn basic_password(headers: &HeaderMap) -> Option<String> {
    let pair = String::from_utf8(
        BASE64_STANDARD
            .decode(credentials(headers, "basic")?)
            .ok()?,
    )
    .ok()?;
    Some(pair.split_once(':')?.1.trim().to_owned())
}

/// The header is read as UTF-8, like the token's file. `HeaderValue::to_str` accepts only ASCII.
fn credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    let header = str::from_utf8(headers.get(AUTHORIZATION)?.as_bytes()).ok()?;
    let (given, credentials) = header.split_once(' ')?;
    given
        .eq_ignore_ascii_case(scheme)
        .then(|| credentials.trim())
}

/// A bearer token in a file, read again at each request so that it can be rotated.
pub(crate) struct Token {
    file: PathBuf,
    last_good: Mutex<String>,
}

impl Token {
    pub(crate) fn load(file: PathBuf) -> Result<Arc<Token>, String> {
        let last_good = Mutex::new(Token::read(&file)?);
        Ok(Arc::new(Token { file, last_good }))
    }

    fn read(file: &Path) -> Result<String, String> {
        let name = file.display();
        let bytes = std::fs::read(file).map_err(|error| format!("cannot read {name}: {error}"))?;
        match encoding_rs::UTF_8.decode(&bytes).0.trim() {
            "" => Err(format!("{name} holds no token")),
            token => Ok(token.to_owned()),
        }
    }

    pub(in crate::publish) fn admits(&self, headers: &HeaderMap) -> bool {
        let given = bearer_token(headers)
            .map(String::from)
            .or_else(|| basic_password(headers));
        given.is_some_and(|given| self.matches(&given))
    }

    fn matches(&self, given: &str) -> bool {
        let mut token = self.last_good.lock();
        if let Ok(current) = Token::read(&self.file) {
            *token = current;
        }
        verify_slices_are_equal(token.as_bytes(), given.as_bytes()).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use http::HeaderValue;

    use super::*;

    #[test]
    fn a_token_outside_ascii_is_accepted_under_both_schemes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(file.path(), "pässwört\n").unwrap();
        let token = Token::load(file.path().into()).unwrap();
        let basic = |pair: &str| format!("Basic {}", BASE64_STANDARD.encode(pair));
        for (header, is_accepted) in [
            ("Bearer pässwört".into(), true),
            ("Bearer pässwort".into(), false),
            ("Digest pässwört".into(), false),
            (basic("any:pässwört"), true),
            (basic("any:pässwort"), false),
        ] {
            let value = HeaderValue::from_bytes(header.as_bytes()).unwrap();
            let headers = HeaderMap::from_iter([(AUTHORIZATION, value)]);
            assert_eq!(token.admits(&headers), is_accepted, "{header}");
        }
    }
}
