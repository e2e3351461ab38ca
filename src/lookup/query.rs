//! What the lookups of Kubernetes objects share: reading selectors, and saying what was found.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::action::{Context, Literal};
use crate::objects::{
    Error, FieldSelector, Found, Kind, LabelSelector, Query, Reader, check_namespace,
};
use crate::resolve::is_template;
use crate::results::{Failure, Field, Reason, Type};
use crate::value::Value;

pub(super) const RESOURCES: &Field = &Field::new("resources", Type::List(&Type::Map(&Type::Any)));
pub(super) const ENDPOINTS: &Field = &Field::new("endpoints", Type::List(&Type::Map(&Type::Any)));

/// Reads objects for one attempt. It times out just before the engine would, so that the message
/// can name the API server.
#[derive(Clone, Copy)]
pub(super) struct Finder<'a> {
    objects: &'a Reader,
    timeout: Duration,
    deadline: Instant,
}

impl<'a> Finder<'a> {
    pub(super) fn new(context: &Context<'a>) -> Finder<'a> {
        Finder::within(context.deadline.timeout, context.objects)
    }

    pub(super) fn within(timeout: Duration, objects: &'a Reader) -> Finder<'a> {
        Finder {
            objects,
            timeout,
            deadline: Instant::now() + timeout.saturating_sub(Duration::from_millis(10)),
        }
    }

    pub(super) async fn find(self, query: &Query) -> Result<Found, Error> {
        self.with_deadline(&query.kind, self.objects.find(query))
            .await
    }

    pub(super) async fn kind(self, kind: &str, api_version: &str) -> Result<Arc<Kind>, Error> {
        self.with_deadline(kind, self.objects.kind(kind, api_version))
            .await
    }

    async fn with_deadline<T>(
        self,
        kind: &str,
        answer: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        timeout_at(self.deadline, answer).await.unwrap_or_else(|_| {
            let timeout = crate::spec::Duration(self.timeout);
            let message = format!("the API server did not list {kind} within {timeout}");
            Err(Error::Unavailable(message))
        })
    }
}

pub(super) fn validate(fields: &mut Literal<'_>) {
    for (field, value) in fields.value.entries() {
        let fault = match (field, value.as_str()) {
            _ if is_template(&value.to_string()) => None,
            ("labelSelector" | "namespaceSelector", _) => LabelSelector::from_value(value).err(),
            ("fieldSelector", Some(text)) => text.parse::<FieldSelector>().err(),
            ("namespace", Some(text)) => check_namespace(text).err(),
            ("kind" | "name" | "apiVersion", Some("")) => Some(format!("{field} is empty")),
            ("kind", Some(text)) if text.contains([',', '/']) => Some(format!(
                "{text:?} is not one kind: a name goes in name, and a version in apiVersion"
            )),
            _ => None,
        };
        if let Some(message) = fault {
            fields.refuse_value(field, message);
        }
    }
}

/// Names a lookup's target as `Kind/namespace/name`. The selector or `*` stands for many objects.
pub(super) fn target(kind: &str, shown: &Value, own_namespace: &str) -> String {
    let text = |key: &str| shown[key].scalar_text();
    let everywhere = text("namespaceSelector").map(|_| "*".into());
    let namespace = text("namespace").or(everywhere);
    let name = text("name").or_else(|| text("labelSelector"));
    let namespace = namespace.as_deref().unwrap_or(own_namespace);
    format!("{kind}/{namespace}/{}", name.as_deref().unwrap_or("*"))
}

/// Like [`target`], for a lookup that has a `kind` field.
pub(super) fn target_of_kind(shown: &Value, own_namespace: &str) -> Option<String> {
    Some(target(&shown["kind"].scalar_text()?, shown, own_namespace))
}

/// Whether this is a valid name of one namespace, which `*` is not.
pub(super) fn is_single_namespace(name: &str) -> bool {
    name != "*" && check_namespace(name).is_ok()
}

pub(super) fn labels(
    field: &str,
    selector: Option<&Value>,
) -> Result<Option<LabelSelector>, Failure> {
    let parsed = selector.map(LabelSelector::from_value).transpose();
    parsed.map_err(|message| invalid(field, &message))
}

pub(super) fn fields(selector: Option<&str>) -> Result<FieldSelector, Failure> {
    let parsed = selector.unwrap_or_default().parse();
    parsed.map_err(|message: String| invalid("fieldSelector", &message))
}

fn invalid(field: &str, message: &str) -> Failure {
    Failure::new(Reason::Template, format!("{field}: {message}"))
}

/// Summarizes a result, such as `3 ingresses`. An empty one says where it looked:
/// `no Ingress with app=shop in namespace web`.
pub(super) fn summary(query: &Query, kind: &Kind, count: usize, own_namespace: &str) -> String {
    if count > 0 {
        return pluralize(count, &kind.name.to_lowercase(), &kind.plural);
    }
    let mut words = vec![format!("no {}", kind.name)];
    words.extend(query.name.iter().map(|name| format!("named {name}")));
    let (labels, fields) = (&query.label_selector, &query.field_selector);
    let mut selectors = vec![labels.to_string(), fields.to_string()];
    selectors.retain(|selector| !selector.is_empty());
    if !selectors.is_empty() {
        words.push(format!("with {}", selectors.join(" and ")));
    }
    if kind.is_namespaced {
        words.push(
            match (&query.namespace_selector, query.namespace.as_deref()) {
                (Some(selector), _) => format!("in namespaces with {selector}"),
                (None, Some("*")) => "in any namespace".to_owned(),
                (None, named) => format!("in namespace {}", named.unwrap_or(own_namespace)),
            },
        );
    }
    words.join(" ")
}

pub(super) fn pluralize(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

/// Joins the first five items and counts the rest: `a; b; c; d; e; and 2 more`.
pub(super) fn join_first_few(all: &[String]) -> String {
    const SHOWN: usize = 5;
    match all.split_at_checked(SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{}; and {} more", shown.join("; "), rest.len()),
        _ => all.join("; "),
    }
}
