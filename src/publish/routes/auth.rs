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

/// Basic authentication is accepted too, because a browser cannot send a bearer token.
fn offered_token(authorization: &str) -> Option<String> {
    let (scheme, given) = authorization.split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(given.trim().to_owned()),
        "basic" => {
            let pair = String::from_utf8(BASE64_STANDARD.decode(given.trim()).ok()?).ok()?;
            Some(pair.split_once(':')?.1.trim().to_owned())
        }
        _ => None,
    }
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
        let header = headers.get(AUTHORIZATION);
        let given = header.and_then(|value| offered_token(value.to_str().ok()?));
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
