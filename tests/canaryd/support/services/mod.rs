//! Stand-ins for the services that a Notifier sends to over HTTP. Each follows its service's
//! documentation: it refuses what that refuses, in the same words, and notes what a reader would see.
//!
//! ```text
//! let slack = Service::start(Kind::Slack);
//! let spec = notifier("on-call", &format!("wait: 0s\n{}", slack.yaml()));
//! slack.await_accepted(1)[0].text;
//! slack.fail_with(Some(503)); slack.throttle_for(2); slack.refusals();
//! ```

mod chat;
mod push;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, Uri};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::eventually;
use super::web::Web;

/// The secret part of every URL, token and key that the stand-ins accept.
pub const SECRET: &str = "k3Qz8vNw1Xr5Tb7Ym2Lp9Hd4Fs6Gj0Ca";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Webhook,
    Slack,
    Discord,
    Teams,
    Telegram,
    Pushover,
    Ntfy,
    PagerDuty,
}

pub struct Service {
    pub kind: Kind,
    /// It has every request, the refused ones too.
    pub web: Web,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    accepted: Vec<Accepted>,
    refusals: Vec<u16>,
    failure: Option<u16>,
    throttled_until: Option<Instant>,
}

#[derive(Clone, Debug)]
pub struct Accepted {
    pub at: Instant,
    /// The JSON body, or else the fields of the form or the query.
    pub payload: Value,
    /// What a person would read, title first. For a webhook, the body.
    pub text: String,
    /// The mentions that the service would act on.
    pub pings: Vec<String>,
    /// The links that the service would make. A phone may find more in plain text.
    pub links: Vec<String>,
}

struct Request {
    uri: Uri,
    headers: HeaderMap,
    body: String,
}

/// A status and a body. Text is sent as it is.
type Refusal = (u16, Value);

/// A Notifier around the YAML of its `spec`. It begins with `---`, so that several can be joined.
pub fn notifier(name: &str, spec: &str) -> String {
    let body: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "---\napiVersion: canaryd.dev/v1\nkind: Notifier\nmetadata: {{name: {name}}}\nspec:\n{body}"
    )
}

impl Service {
    pub fn start(kind: Kind) -> Service {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let answer = move |uri, headers, body| async move {
            let request = Request { uri, headers, body };
            shared.lock().answer(kind, &request)
        };
        let web = Web::http(Router::new().fallback(answer));
        Service { kind, web, state }
    }

    /// A Notifier's destination that it accepts, on one line: `slack: {url: '…'}`.
    pub fn yaml(&self) -> String {
        self.yaml_with("")
    }

    /// The same with further fields, such as `priority: 2`.
    pub fn yaml_with(&self, more: &str) -> String {
        let (name, origin) = (self.kind.name(), self.web.url(""));
        let url = format!("url: '{origin}{}'", self.kind.path());
        let fields = match self.kind {
            Kind::Webhook | Kind::Slack | Kind::Discord | Kind::Teams => url,
            Kind::Ntfy => format!("{url}, token: tk_{SECRET}"),
            Kind::Telegram => {
                format!("apiUrl: '{origin}', token: '123456:{SECRET}', chatId: -1001234567890")
            }
            Kind::Pushover => format!("apiUrl: '{origin}', token: a{SECRET}, user: u{SECRET}"),
            Kind::PagerDuty => format!("apiUrl: '{origin}', routingKey: {SECRET}"),
        };
        format!("{name}: {{{fields}, {more}}}")
    }

    pub fn accepted(&self) -> Vec<Accepted> {
        self.state.lock().accepted.clone()
    }

    #[track_caller]
    pub fn await_accepted(&self, at_least: usize) -> Vec<Accepted> {
        let what = format!("{at_least} messages at {}", self.kind.name());
        eventually(&what, || match self.accepted() {
            accepted if accepted.len() >= at_least => Ok(accepted),
            accepted => Err(format!("{accepted:#?}\nrefused: {:?}", self.refusals())),
        })
    }

    /// The status of each request that it has not accepted.
    pub fn refusals(&self) -> Vec<u16> {
        self.state.lock().refusals.clone()
    }

    /// Answers everything with this status, until it is given `None`.
    pub fn fail_with(&self, status: Option<u16>) {
        self.state.lock().failure = status;
    }

    /// Answers as if its rate limit were used up.
    pub fn throttle_for(&self, seconds: u64) {
        self.state.lock().throttled_until = Some(Instant::now() + Duration::from_secs(seconds));
    }
}

impl State {
    fn answer(&mut self, kind: Kind, request: &Request) -> Response {
        let response = match (self.failure, self.wait(kind)) {
            (Some(status), _) => respond((status, "".into())),
            (None, Some(seconds)) => kind.too_many_requests(seconds),
            (None, None) => respond(kind.read(request).map_or_else(
                |refusal| refusal,
                |accepted| {
                    self.accepted.push(accepted);
                    kind.success()
                },
            )),
        };
        if !response.status().is_success() {
            self.refusals.push(response.status().as_u16());
        }
        response
    }

    /// The seconds until it takes another message.
    fn wait(&self, kind: Kind) -> Option<u64> {
        let limited_until = kind.rate_limit().and_then(|(count, seconds)| {
            let oldest = self.accepted.iter().rev().nth(count - 1)?;
            Some(oldest.at + Duration::from_secs(seconds))
        });
        let until = limited_until.max(self.throttled_until)?;
        let left = until.checked_duration_since(Instant::now())?;
        Some(left.as_secs_f64().ceil() as u64)
    }
}

impl Kind {
    pub const ALL: [Kind; 8] = [
        Kind::Webhook,
        Kind::Slack,
        Kind::Discord,
        Kind::Teams,
        Kind::Telegram,
        Kind::Pushover,
        Kind::Ntfy,
        Kind::PagerDuty,
    ];

    /// Its field in a Notifier.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Where it takes messages.
    pub fn path(self) -> String {
        match self {
            Kind::Webhook => format!("/hook/{SECRET}"),
            Kind::Slack => format!("/services/T0001/B0001/{SECRET}"),
            Kind::Discord => format!("/api/webhooks/1234567890/{SECRET}"),
            Kind::Teams => format!("/workflows/1/triggers/manual/paths/invoke?sig={SECRET}"),
            Kind::Telegram => format!("/bot123456:{SECRET}/sendMessage"),
            Kind::Pushover => "/1/messages.json".into(),
            Kind::Ntfy => format!("/topic-{SECRET}"),
            Kind::PagerDuty => "/v2/enqueue".into(),
        }
    }

    /// So many messages in so many seconds.
    fn rate_limit(self) -> Option<(usize, u64)> {
        match self {
            Kind::Webhook => None,
            Kind::Slack => Some((1, 1)),
            Kind::Discord => Some((5, 2)),
            Kind::Teams => Some((25, 300)),
            Kind::Telegram => Some((20, 60)),
            Kind::Pushover => Some((10_000, 30 * 86_400)),
            Kind::Ntfy => Some((60, 300)),
            Kind::PagerDuty => Some((120, 60)),
        }
    }

    fn read(self, request: &Request) -> Result<Accepted, Refusal> {
        match self {
            Kind::Webhook if request.uri.path() == self.path() => {
                Ok(Accepted::new(request.json(), request.body.clone()))
            }
            // Like many a framework, it repeats the path.
            Kind::Webhook => Err((404, format!("Cannot POST {}", request.uri).into())),
            Kind::Slack => chat::slack(request),
            Kind::Discord => chat::discord(request),
            Kind::Teams => chat::teams(request),
            Kind::Telegram => chat::telegram(request),
            Kind::Pushover => push::pushover(request),
            Kind::Ntfy => push::ntfy(request),
            Kind::PagerDuty => push::pagerduty(request),
        }
    }

    fn success(self) -> (u16, Value) {
        match self {
            Kind::Webhook => (204, "".into()),
            Kind::Slack => (200, "ok".into()),
            Kind::Discord => (200, json!({"id": "1", "type": 0})),
            Kind::Teams => (202, "".into()),
            Kind::Telegram => (200, json!({"ok": true, "result": {"message_id": 1}})),
            Kind::Pushover => (200, json!({"status": 1, "request": "1"})),
            Kind::Ntfy => (200, json!({"id": "1", "event": "message"})),
            Kind::PagerDuty => (
                202,
                json!({"status": "success", "message": "Event processed"}),
            ),
        }
    }

    fn too_many_requests(self, seconds: u64) -> Response {
        let body = match self {
            Kind::Webhook => "".into(),
            Kind::Slack => "rate_limited".into(),
            Kind::Discord => {
                json!({"message": "You are being rate limited.", "retry_after": seconds, "global": false})
            }
            Kind::Teams => json!({"error": {"code": "WorkflowRequestsThrottled"}}),
            Kind::Telegram => json!({
                "ok": false,
                "error_code": 429,
                "description": format!("Too Many Requests: retry after {seconds}"),
                "parameters": {"retry_after": seconds},
            }),
            Kind::Pushover => json!({"status": 0, "errors": ["application is over its quota"]}),
            Kind::Ntfy => {
                json!({"code": 42901, "http": 429, "error": "limit reached: too many requests"})
            }
            Kind::PagerDuty => "Request Limit Exceeded".into(),
        };
        let mut response = respond((429, body));
        if matches!(
            self,
            Kind::Webhook | Kind::Slack | Kind::Discord | Kind::Teams
        ) {
            response.headers_mut().insert("retry-after", seconds.into());
        }
        response
    }
}

impl Accepted {
    fn new(payload: Value, text: String) -> Accepted {
        Accepted {
            at: Instant::now(),
            payload,
            text,
            pings: Vec::new(),
            links: Vec::new(),
        }
    }
}

impl Request {
    /// Null unless it is JSON and says so.
    fn json(&self) -> Value {
        let is_json = self.header("content-type").starts_with("application/json");
        (self.body.parse().ok().filter(|_| is_json)).unwrap_or_default()
    }

    fn query(&self) -> Value {
        form(self.uri.query().unwrap_or_default())
    }

    fn header(&self, name: &str) -> &str {
        (self.headers.get(name)).map_or("", |value| value.to_str().unwrap())
    }
}

fn respond((status, body): (u16, Value)) -> Response {
    let status = StatusCode::from_u16(status).unwrap();
    match body {
        Value::String(text) => (status, text).into_response(),
        json => (status, axum::Json(json)).into_response(),
    }
}

fn form(encoded: &str) -> Value {
    json!(BTreeMap::from_iter(url::form_urlencoded::parse(
        encoded.as_bytes()
    )))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn require(holds: bool, status: u16, otherwise: impl Into<Value>) -> Result<(), Refusal> {
    holds.then_some(()).ok_or((status, otherwise.into()))
}
