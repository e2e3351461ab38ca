//! Requests to the API server: the client, its catalog of kinds, lists in pages, and their faults.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::StatusCode;
use http::request::Builder;
use http_body_util::BodyExt;
use kube::Client;
use kube::client::Body;
use parking_lot::RwLock;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::timeout;

use super::cached::Cached;
use super::kinds::Catalog;
use super::scope::{Detail, Scope};
use super::table::Table;
use super::{Connection, Error, Object, discovery, off_thread, wire};

const JSON: &str = "application/json";
const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const USER_AGENT: &str = concat!("canaryd/", env!("CARGO_PKG_VERSION"));
const PAGE_SIZE: &str = "500";
/// The API server itself gives up on a request after a minute.
const ANSWER_TIME: Duration = Duration::from_secs(65);
const WATCH_OPENING_TIME: Duration = Duration::from_secs(15);
const DEFAULT_RETRY_INTERVAL: Duration = Duration::from_secs(30);
pub(super) const MIN_RETRY_INTERVAL: Duration = Duration::from_millis(200);

/// Connects on first use.
pub(crate) struct Api {
    connection: Connection,
    /// And the address of its server.
    client: Cached<(Client, String)>,
    catalog: Cached<Arc<Catalog>>,
}

impl Api {
    pub(crate) fn new(connection: Connection) -> Api {
        Api {
            connection,
            client: Cached::new(),
            catalog: Cached::new(),
        }
    }

    /// How often to ask for what only a person can fix. No other retry waits longer.
    pub(crate) fn retry_interval(&self) -> Duration {
        let interval = self.connection.retry_interval;
        (interval.unwrap_or(DEFAULT_RETRY_INTERVAL)).max(MIN_RETRY_INTERVAL)
    }

    /// Ask again for each request: the client is replaced when its credentials run out.
    pub(crate) async fn client(&self) -> Result<Client, Error> {
        let expiry = self
            .client
            .peek()
            .and_then(|(client, _)| *client.valid_until());
        if expiry.is_some_and(|expiry| expiry <= jiff::Timestamp::now()) {
            self.client.set(None);
        }
        Ok(self.client.get(self.connection.client()).await?.0)
    }

    pub(super) async fn catalog(&self) -> Result<Arc<Catalog>, Error> {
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
        known: &Arc<RwLock<Table>>,
    ) -> Result<(Table, String), Error> {
        let accept = match scope.detail {
            Detail::Metadata => METADATA_LIST,
            _ => JSON,
        };
        let (mut table, mut token) = (Table::default(), String::new());
        loop {
            let url = url(scope, &[("limit", PAGE_SIZE), ("continue", &token)]);
            let body = self.get(&url, accept).await;
            let body = body.map_err(|fault| self.explain(fault, "list", scope))?;
            let (scope, known) = (scope.clone(), known.clone());
            let (objects, position) = off_thread(move || read_page(&body, &scope, &known)).await?;
            objects.into_iter().for_each(|object| table.insert(object));
            if position.r#continue.is_empty() {
                return Ok((table, position.resource_version));
            }
            token = position.r#continue;
        }
    }

    /// The one object of a scope with a name, by the verb `get`.
    pub(super) async fn get_named(&self, scope: &Scope, name: &str) -> Result<Table, Error> {
        let mut table = Table::default();
        let path = format!("{}/{}", path(scope), segment(name));
        match self.get(&path, JSON).await {
            Ok(body) => {
                let value = wire::object(wire::parse(&body)?, &scope.kind)?;
                table.insert(scope.store(value, None));
            }
            Err(Fault::Refused(StatusCode::NOT_FOUND, _)) => {}
            Err(fault) => return Err(self.explain(fault, "get", scope)),
        }
        Ok(table)
    }

    /// The changes after `version`, one JSON event a line. None if that version is too old.
    pub(super) async fn watch(&self, scope: &Scope, version: &str) -> Result<Option<Body>, Error> {
        let accept = match scope.detail {
            Detail::Metadata => METADATA,
            _ => JSON,
        };
        let options = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
        ];
        match within(WATCH_OPENING_TIME, self.open(&url(scope, &options), accept)).await {
            Ok(body) => Ok(Some(body)),
            Err(Fault::Refused(StatusCode::GONE, _)) => Ok(None),
            Err(fault) => Err(self.explain(fault, "watch", scope)),
        }
    }

    pub(super) async fn get(&self, url: &str, accept: &str) -> Result<Bytes, Fault> {
        let answer = async { whole(self.open(url, accept).await?).await };
        within(ANSWER_TIME, answer).await
    }

    async fn open(&self, url: &str, accept: &str) -> Result<Body, Fault> {
        // The API server says 429 for a moment whenever it fills its own cache of a kind.
        const BUSY_PAUSES: [u64; 5] = [100, 250, 500, 1_000, 2_000];
        let mut pauses = BUSY_PAUSES.into_iter().map(Duration::from_millis);
        loop {
            let head = http::Request::get(url).header(http::header::ACCEPT, accept);
            let (status, body) = self.send(head, Vec::new()).await?;
            if status.is_success() {
                return Ok(body);
            }
            match pauses.next() {
                Some(pause) if status == StatusCode::TOO_MANY_REQUESTS => {
                    tokio::time::sleep(pause).await;
                }
                _ => {
                    let said: wire::Status = wire::parse(&whole(body).await?).unwrap_or_default();
                    return Err(Fault::Refused(status, said.message));
                }
            }
        }
    }

    /// One request of any kind, and its answer whatever the status.
    pub(crate) async fn exchange(
        &self,
        head: Builder,
        body: Vec<u8>,
        limit: Duration,
    ) -> Result<(StatusCode, Bytes), Error> {
        let answer = async {
            let (status, body) = self.send(head, body).await?;
            Ok((status, whole(body).await?))
        };
        within(limit, answer)
            .await
            .map_err(|fault| fault.about("ask"))
    }

    async fn send(&self, head: Builder, body: Vec<u8>) -> Result<(StatusCode, Body), Fault> {
        let request = (head.header(http::header::USER_AGENT, USER_AGENT))
            .body(Body::from(body))
            .map_err(|error| Fault::Other(Error::Invalid(error.to_string())))?;
        let client = self.client().await.map_err(Fault::Other)?;
        let response = client.send(request).await.map_err(|error| {
            let place = self
                .client
                .peek()
                .map(|(_, server)| format!(" at {server}"));
            Fault::unreachable(&error, &place.unwrap_or_default())
        })?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.client.set(None);
        }
        Ok((response.status(), response.into_body()))
    }

    fn explain(&self, fault: Fault, verb: &str, scope: &Scope) -> Error {
        match fault {
            Fault::Refused(StatusCode::FORBIDDEN, said) => forbidden(&said, verb, scope),
            Fault::Refused(StatusCode::NOT_FOUND, _) => {
                // The kind is gone, or has moved to another version.
                self.catalog.set(None);
                let kind = &scope.kind;
                let (name, version) = (&kind.name, &kind.api_version);
                Error::UnknownKind(format!("the cluster no longer serves {name} of {version}"))
            }
            other => other.about(&format!("{verb} {scope}")),
        }
    }
}

pub(super) enum Fault {
    /// With the server's own words.
    Refused(StatusCode, String),
    Other(Error),
}

impl Fault {
    /// `action` completes "cannot …".
    pub(super) fn about(self, action: &str) -> Error {
        match self {
            Fault::Refused(StatusCode::UNAUTHORIZED, _) => {
                Error::Forbidden("the API server does not accept canaryd's credentials".into())
            }
            Fault::Refused(status, said) => {
                let said = if said.is_empty() {
                    said
                } else {
                    format!(": {said}")
                };
                let message = format!("cannot {action}: the API server answered {status}{said}");
                match status {
                    StatusCode::FORBIDDEN => Error::Forbidden(message),
                    _ => Error::Unavailable(message),
                }
            }
            Fault::Other(error) => error,
        }
    }

    fn unreachable(error: &kube::Error, place: &str) -> Fault {
        let mut cause: &dyn std::error::Error = error;
        while let Some(deeper) = cause.source() {
            cause = deeper;
        }
        let message = format!("cannot reach the API server{place}: {cause}");
        Fault::Other(Error::Unavailable(message))
    }
}

fn forbidden(said: &str, verb: &str, scope: &Scope) -> Error {
    let user = (said.split_once("User \"")).and_then(|(_, rest)| rest.split_once('"'));
    let user = user.map_or("canaryd", |(name, _)| name);
    let role = match &scope.namespace {
        Some(_) => "a Role of that namespace",
        None => "a ClusterRole",
    };
    let (group, plural) = (&scope.kind.group, &scope.kind.plural);
    Error::Forbidden(format!(
        "{user} may not {verb} {scope}: add \
         {{apiGroups: [{group:?}], resources: [{plural}], verbs: [list, watch]}} to {role}"
    ))
}

async fn whole(body: Body) -> Result<Bytes, Fault> {
    let whole = body.collect().await;
    Ok(whole
        .map_err(|error| Fault::unreachable(&error, ""))?
        .to_bytes())
}

async fn within<T>(
    limit: Duration,
    request: impl Future<Output = Result<T, Fault>>,
) -> Result<T, Fault> {
    timeout(limit, request).await.unwrap_or_else(|_| {
        let message = format!("the API server did not answer in {}s", limit.as_secs());
        Err(Fault::Other(Error::Unavailable(message)))
    })
}

fn read_page(
    body: &[u8],
    scope: &Scope,
    known: &RwLock<Table>,
) -> Result<(Vec<Arc<Object>>, wire::Position), Error> {
    let page: wire::Page<'_> = wire::parse(body)?;
    let mut objects: Vec<Arc<Object>> = Vec::new();
    for item in page.items.unwrap_or_default() {
        let value = wire::object(item, &scope.kind)?;
        let stored = known.read().get(&value).cloned();
        objects.push(scope.store(value, stored.as_ref().or(objects.last())));
    }
    Ok((objects, page.metadata))
}

fn url(scope: &Scope, options: &[(&str, &str)]) -> String {
    let fields = match &scope.name {
        Some(name) => scope.fields.clone().and("metadata.name", name),
        None => scope.fields.clone(),
    };
    let (labels, fields) = (scope.labels.to_string(), fields.to_string());
    let selectors = [("labelSelector", &*labels), ("fieldSelector", &*fields)];
    let given = (options.iter().chain(&selectors)).filter(|(_, value)| !value.is_empty());
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    format!("{}?{}", path(scope), query.extend_pairs(given).finish())
}

fn path(scope: &Scope) -> String {
    let kind = &scope.kind;
    let root = if kind.group.is_empty() { "api" } else { "apis" };
    let namespace = scope.namespace.as_deref();
    let namespace =
        namespace.map_or_else(String::new, |name| format!("/namespaces/{}", segment(name)));
    format!("/{root}/{}{namespace}/{}", kind.api_version, kind.plural)
}

fn segment(name: &str) -> impl std::fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    utf8_percent_encode(name, ESCAPED)
}
