//! A site with a login by cookie, and orders that can be made, followed and deleted.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::eventually;
use super::web::Web;

pub const PASSWORD: &str = "open-sesame-7";
pub const SESSION: &str = "5e5510n-0f-the-probe";

pub struct Shop {
    pub web: Web,
    state: Arc<Books>,
}

#[derive(Default)]
struct Books {
    made: Mutex<Vec<usize>>,
    asked: Mutex<BTreeSet<usize>>,
    deleted: Mutex<BTreeSet<usize>>,
    /// Requests of this method take effect, and then wait for their answer.
    held: watch::Sender<Option<&'static str>>,
}

impl Shop {
    pub fn start() -> Shop {
        let state = Arc::<Books>::default();
        let routes = Router::new()
            .route("/orders", post(create))
            .route("/orders/{id}", get(status).delete(delete))
            .route(
                "/me",
                get(async |headers: HeaderMap| format!("you sent {:?}", headers[COOKIE])),
            )
            .route_layer(middleware::from_fn_with_state(state.clone(), admit))
            .route("/session", post(log_in))
            .with_state(state.clone());
        Shop {
            web: Web::http(routes),
            state,
        }
    }

    pub fn hold(&self, method: Option<&'static str>) {
        self.state.held.send_replace(method);
    }

    /// The orders that were made and not deleted.
    pub fn orders(&self) -> Vec<usize> {
        let (made, deleted) = (self.state.made.lock(), self.state.deleted.lock());
        made.iter()
            .copied()
            .filter(|id| !deleted.contains(id))
            .collect()
    }

    /// Each request so far, as `GET /orders/1`.
    pub fn requests(&self) -> Vec<String> {
        let requests = self.web.requests().into_iter();
        requests
            .map(|it| format!("{} {}", it.method, it.uri))
            .collect()
    }

    #[track_caller]
    pub fn await_request(&self, request: &str) {
        eventually(request, || match self.requests() {
            all if all.iter().any(|it| it == request) => Ok(()),
            all => Err(all.join("\n")),
        });
    }
}

async fn log_in(Json(body): Json<Value>) -> Response {
    let cookie = [(SET_COOKIE, format!("session={SESSION}; Path=/; HttpOnly"))];
    match body["password"] == PASSWORD {
        true => (cookie, Redirect::to("/me")).into_response(),
        false => StatusCode::UNAUTHORIZED.into_response(),
    }
}

async fn admit(State(books): State<Arc<Books>>, request: Request, next: Next) -> Response {
    let cookie = request.headers().get(COOKIE);
    if !cookie.is_some_and(|it| it.to_str().unwrap().contains(SESSION)) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let method = request.method().clone();
    let response = next.run(request).await;
    let mut held = books.held.subscribe();
    held.wait_for(|held| *held != Some(method.as_str()))
        .await
        .ok();
    response
}

async fn create(State(books): State<Arc<Books>>) -> impl IntoResponse {
    let mut made = books.made.lock();
    let id = made.len() + 1;
    made.push(id);
    (StatusCode::CREATED, Json(json!({"id": id})))
}

/// An order is ready when it is asked about for the second time.
async fn status(State(books): State<Arc<Books>>, Path(id): Path<usize>) -> Json<Value> {
    let is_new = books.asked.lock().insert(id);
    Json(json!({"state": if is_new { "pending" } else { "ready" }}))
}

async fn delete(State(books): State<Arc<Books>>, Path(id): Path<usize>) -> StatusCode {
    books.deleted.lock().insert(id);
    StatusCode::NO_CONTENT
}
