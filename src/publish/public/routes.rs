//! The public listener's routes. An error never repeats any part of the request.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect, Response};
use http::header::{
    ALLOW, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, VARY,
};
use http::{HeaderValue, Method, StatusCode, Uri};
use tokio::sync::watch;

use super::pages::{Page, Pages, Renderer};
use super::render::DENY_ALL_POLICY;
use crate::publish::body::Streamed;
use crate::publish::html;
use crate::publish::routes::Published;
use crate::spec::Key;

/// Which page is at `/`.
pub(crate) enum Home {
    Named(Key),
    TheOnlyOne,
    None,
}

struct PublicSite {
    pages: Arc<Pages>,
    home: Home,
    renderer: Arc<Renderer>,
}

pub(crate) fn router(
    pages: Arc<Pages>,
    home: Home,
    published: Arc<Published>,
    is_cut_off: watch::Receiver<bool>,
) -> Router {
    let site = PublicSite {
        pages,
        home,
        renderer: Arc::new(Renderer::new(published, is_cut_off)),
    };
    // There is only one handler, since axum's own rejections quote the request.
    Router::new().fallback(respond).with_state(Arc::new(site))
}

async fn respond(
    State(site): State<Arc<PublicSite>>,
    method: Method,
    uri: Uri,
    streamed: Streamed,
) -> Response {
    let mut response = match method {
        Method::GET | Method::HEAD => site.get(uri.path(), streamed.takes_gzip()).await,
        _ => (StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "GET, HEAD")]).into_response(),
    };
    for (name, value) in html::security_headers(DENY_ALL_POLICY) {
        let header = response.headers_mut().entry(name);
        header.or_insert(HeaderValue::from_static(value));
    }
    response
}

impl PublicSite {
    async fn get(&self, path: &str, gzip: bool) -> Response {
        if !self.pages.is_loaded() {
            return unavailable();
        }
        let named = |namespace, name| self.pages.get(&Key::new(namespace, name));
        let (page, file) = match Vec::from_iter(path.splitn(4, '/'))[..] {
            ["", file] => (self.home(), file),
            // The redirect is relative, so that it works behind a path prefix.
            ["", namespace, name] if named(namespace, name).is_some() => {
                return Redirect::permanent(&format!("{name}/")).into_response();
            }
            ["", namespace, name, file] => (named(namespace, name), file),
            _ => (None, ""),
        };
        let Some(page) = page.filter(|_| ["", "summary.json", "feed.atom"].contains(&file)) else {
            return (StatusCode::NOT_FOUND, "There is no such page.\n").into_response();
        };
        let Some(rendered) = page.rendered(self.renderer.clone()).await else {
            return unavailable();
        };
        let (body, r#type) = match file {
            "summary.json" => (&rendered.json, "application/json"),
            // Without the history the feed would list no outages, and so read as good news.
            "feed.atom" if !rendered.has_history => return unavailable(),
            "feed.atom" => (&rendered.atom, "application/atom+xml; charset=utf-8"),
            _ => (&rendered.html, "text/html; charset=utf-8"),
        };
        let headers = [
            (CONTENT_TYPE, r#type),
            (CACHE_CONTROL, "public, max-age=5"),
            (VARY, "accept-encoding"),
        ];
        let policy =
            (file.is_empty()).then(|| [(CONTENT_SECURITY_POLICY, rendered.policy.clone())]);
        let encoding = gzip.then_some([(CONTENT_ENCODING, "gzip")]);
        let bytes = if gzip { &body.gzip } else { &body.plain };
        (headers, policy, encoding, bytes.clone()).into_response()
    }

    fn home(&self) -> Option<Arc<Page>> {
        match &self.home {
            Home::Named(key) => self.pages.get(key),
            Home::TheOnlyOne => self.pages.only(),
            Home::None => None,
        }
    }
}

fn unavailable() -> Response {
    let text = "This page is not available. Please try again in a moment.\n";
    (StatusCode::SERVICE_UNAVAILABLE, text).into_response()
}
