//! Requests to the API server: the client, its catalog of kinds, lists in pages, and their errors.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::Client;
use kube::client::Body;
use kube::core::Status;
use parking_lot::RwLock;
use tokio::time::timeout;

use super::cached::Cached;
use super::connection::Session;
use super::kinds::KindCatalog;
use super::request_error::{RequestError, forbidden};
use super::retention::Retention;
use super::scope::Scope;
use super::table::Table;
use super::{BuiltRequest, Connection, Error, Object, discovery, run_blocking, wire};
use crate::net::http::DEFAULT_USER_AGENT;

const PAGE_SIZE: u32 = 500;
/// A list that keeps few of its objects aims for pages of this size, and starts with a short one.
const SMALL_PAGE_BYTES: usize = 2 << 20;
const FIRST_SMALL_PAGE: u32 = 20;
/// The API server itself gives up on a request after a minute.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(65);
const WATCH_OPEN_TIMEOUT: Duration = Duration::from_secs(15);
const DEFAULT_RETRY_INTERVAL: Duration = Duration::from_secs(30);
pub(super) const MIN_RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// Connects on first use.
pub(crate) struct Api {
    connection: Connection,
    session: Arc<Cached<Session>>,
    catalog: Cached<Arc<KindCatalog>>,
}

impl Api {
    pub(crate) fn new(connection: Connection) -> Api {
        Api {
            connection,
            session: Arc::new(Cached::new()),
            catalog: Cached::new(),
        }
    }

    /// How often to retry after an error that only a person can fix. No other retry waits longer.
    pub(crate) fn retry_interval(&self) -> Duration {
        let interval = self.connection.retry_interval;
        (interval.unwrap_or(DEFAULT_RETRY_INTERVAL)).max(MIN_RETRY_INTERVAL)
    }

    /// Call this for each request, since the client is replaced when its credentials expire.
    pub(crate) async fn client(&self) -> Result<Client, Error> {
        match self.session.peek() {
            Some(it) if it.expiry.is_none_or(|end| jiff::Timestamp::now() < end) => {
                return Ok(it.client);
            }
            Some(_) => self.session.set(None),
            None => {}
        }
        // A task of its own, so that a credential plugin which outlasts the step's timeout goes on.
        let (session, connection) = (self.session.clone(), self.connection.clone());
        let opening = tokio::spawn(async move { session.get(connection.session()).await });
        let opened = opening.await;
        Ok(opened
            .map_err(|error| Error::Unavailable(error.to_string()))??
            .client)
    }

    pub(super) async fn catalog(&self) -> Result<Arc<KindCatalog>, Error> {
        let discover = async { discovery::discover(self).await.map(Arc::new) };
        self.catalog.get(discover).await
    }

    /// On an error the old catalog stays.
    pub(super) async fn rediscover(&self) -> Result<(), Error> {
        let catalog = discovery::discover(self).await?;
        self.catalog.set(Some(Arc::new(catalog)));
        Ok(())
    }

    /// Every object of `scope`, and the resource version to watch from. Objects that `known`
    /// holds unchanged are reused, so a relist never needs twice the memory.
    pub(super) async fn list(
        &self,
        scope: &Scope,
        retention: &Retention,
        known: &Arc<RwLock<Table>>,
    ) -> Result<(Table, String), Error> {
        let has_small_pages = matches!(retention, Retention::OnDemand(_));
        let mut limit = if has_small_pages {
            FIRST_SMALL_PAGE
        } else {
            PAGE_SIZE
        };
        let (mut table, mut token, mut has_expired) = (Table::default(), None, false);
        loop {
            let page = Some(limit).filter(|_| !has_expired);
            let body = self.get(scope.list_request(page, token.as_deref())).await;
            // The snapshot is gone. Paging again might take as long, so the next list is in one piece.
            if matches!(body, Err(RequestError::Refused(StatusCode::GONE, _)))
                && token.is_some()
                && !has_expired
            {
                (table, token, has_expired) = (Table::default(), None, true);
                continue;
            }
            let body = body.map_err(|error| self.explain(error, "list", scope))?;
            if has_small_pages {
                let fitting = SMALL_PAGE_BYTES * limit as usize / body.len().max(1);
                limit = fitting.clamp(1, PAGE_SIZE.min(limit * 4) as usize) as u32;
            }
            let (scope, retention, known) = (scope.clone(), retention.clone(), known.clone());
            let read = move || read_page(&body, &scope, &retention, &known);
            let (objects, metadata) = run_blocking(read).await?;
            objects.into_iter().for_each(|object| table.insert(object));
            token = metadata.continue_.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok((table, metadata.resource_version.unwrap_or_default()));
            }
        }
    }

    /// A scope's objects as they are now. One with a name is asked for by both verbs, since many
    /// roles allow only one of them.
    pub(super) async fn fetch(
        &self,
        scope: &Scope,
        prefers_get: bool,
        known: &Arc<RwLock<Table>>,
    ) -> Result<Table, Error> {
        let list = async || Ok(self.list(scope, &Retention::All, known).await?.0);
        let is_addressable = scope.namespace.is_some() || !scope.kind.is_namespaced;
        let name = scope.name.as_deref().filter(|_| is_addressable);
        match name {
            Some(name) if prefers_get => match self.get_named(scope, name).await {
                Err(Error::Forbidden(_) | Error::Invalid(_)) => list().await,
                answer => answer,
            },
            _ => match (list().await, name) {
                (Err(refusal @ Error::Forbidden(_)), Some(name)) => {
                    self.get_named(scope, name).await.or(Err(refusal))
                }
                (answer, _) => answer,
            },
        }
    }

    /// The one object of a scope with a name, by the verb `get`.
    async fn get_named(&self, scope: &Scope, name: &str) -> Result<Table, Error> {
        let mut table = Table::default();
        match self.get(scope.get_request(name)).await {
            Ok(body) => {
                let value = wire::object(wire::parse(&body)?, &scope.kind)?;
                table.insert(scope.store(value, None));
            }
            Err(RequestError::Refused(StatusCode::NOT_FOUND, _)) => {}
            Err(error) => return Err(self.explain(error, "get", scope)),
        }
        Ok(table)
    }

    /// The changes after `version`, one JSON event a line. None if that version is too old.
    pub(super) async fn watch(&self, scope: &Scope, version: &str) -> Result<Option<Body>, Error> {
        match with_timeout(WATCH_OPEN_TIMEOUT, self.open(scope.watch_request(version))).await {
            Ok(body) => Ok(Some(body)),
            Err(RequestError::Refused(StatusCode::GONE, _)) => Ok(None),
            Err(error) => Err(self.explain(error, "watch", scope)),
        }
    }

    pub(super) async fn get(&self, request: BuiltRequest) -> Result<Bytes, RequestError> {
        let answer = async { read_body(self.open(request).await?).await };
        with_timeout(REQUEST_TIMEOUT, answer).await
    }

    async fn open(&self, request: BuiltRequest) -> Result<Body, RequestError> {
        // The API server says 429 for a moment whenever it fills its own cache of a kind.
        const BUSY_PAUSES: [u64; 5] = [100, 250, 500, 1_000, 2_000];
        const MAX_RETRIES: usize = 10;
        let (request, mut retries) = (request?, 0);
        loop {
            let response = self.send(request.clone()).await?;
            let status = response.status();
            if status.is_success() {
                return Ok(response.into_body());
            }
            let is_busy = status == StatusCode::TOO_MANY_REQUESTS;
            let asked =
                retry_after(response.headers()).filter(|_| is_busy || status.is_server_error());
            let own = BUSY_PAUSES.get(retries).filter(|_| is_busy);
            match asked.or(own.map(|millis| Duration::from_millis(*millis))) {
                Some(pause) if retries < MAX_RETRIES => tokio::time::sleep(pause).await,
                _ => {
                    let reply: Status =
                        wire::parse(&read_body(response.into_body()).await?).unwrap_or_default();
                    return Err(RequestError::Refused(status, reply.message));
                }
            }
            retries += 1;
        }
    }

    /// One request of any kind, and its answer whatever the status.
    pub(crate) async fn exchange(
        &self,
        request: BuiltRequest,
        limit: Duration,
    ) -> Result<(StatusCode, Bytes), Error> {
        let answer = async {
            let response = self.send(request?).await?;
            Ok((response.status(), read_body(response.into_body()).await?))
        };
        with_timeout(limit, answer)
            .await
            .map_err(|error| error.into_error("ask"))
    }

    async fn send(
        &self,
        mut request: http::Request<Vec<u8>>,
    ) -> Result<http::Response<Body>, RequestError> {
        let user_agent = http::HeaderValue::from_static(DEFAULT_USER_AGENT);
        (request.headers_mut()).insert(http::header::USER_AGENT, user_agent);
        let request = request.map(Body::from);
        let client = self.client().await.map_err(RequestError::Other)?;
        let response = client.send(request).await.map_err(|error| {
            let place = self.session.peek().map(|it| format!(" at {}", it.server));
            RequestError::unreachable(&error, &place.unwrap_or_default())
        })?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.session.set(None);
        }
        Ok(response)
    }

    fn explain(&self, error: RequestError, verb: &str, scope: &Scope) -> Error {
        match error {
            RequestError::Refused(StatusCode::FORBIDDEN, reply) => forbidden(&reply, verb, scope),
            RequestError::Refused(StatusCode::NOT_FOUND, _) => {
                // The kind is gone, or has moved to another version.
                self.catalog.set(None);
                let kind = &scope.kind;
                let (name, version) = (&kind.name, &kind.api_version);
                Error::UnknownKind(format!("the cluster no longer serves {name} of {version}"))
            }
            other => other.into_error(&format!("{verb} {scope}")),
        }
    }
}

fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    let seconds: u32 = headers
        .get(http::header::RETRY_AFTER)?
        .to_str()
        .ok()?
        .parse()
        .ok()?;
    Some(Duration::from_secs(seconds.into()))
}

async fn read_body(body: Body) -> Result<Bytes, RequestError> {
    let read_body = body.collect().await;
    Ok(read_body
        .map_err(|error| RequestError::unreachable(&error, ""))?
        .to_bytes())
}

async fn with_timeout<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, RequestError>>,
) -> Result<T, RequestError> {
    timeout(limit, request).await.unwrap_or_else(|_| {
        let message = format!("the API server did not answer in {}s", limit.as_secs());
        Err(RequestError::Other(Error::Unavailable(message)))
    })
}

fn read_page(
    body: &[u8],
    scope: &Scope,
    retention: &Retention,
    known: &RwLock<Table>,
) -> Result<(Vec<Arc<Object>>, ListMeta), Error> {
    let page: wire::Page<'_> = wire::parse(body)?;
    let mut objects: Vec<Arc<Object>> = Vec::new();
    for item in page.items.unwrap_or_default() {
        let value = wire::object(item, &scope.kind)?;
        let stored = known.read().get(&value).cloned();
        let size = item.get().len();
        objects.push(retention.store(scope, value, size, stored.as_ref(), objects.last()));
    }
    Ok((objects, page.metadata))
}
