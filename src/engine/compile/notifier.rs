//! Turns a loaded Notifier into a plan, and reports what the schema could not.

use std::collections::BTreeMap;
use std::path::{Path as FilePath, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::names;
use super::variants::expected_variants;
use crate::action::Literal;
use crate::destination::{DESTINATIONS, DestinationKind, Event};
use crate::diagnostic::{self, Anchor, Diagnostics, Path, suggestion};
use crate::incidents::{Cause, Impact, Outcome, Severity, Summary};
use crate::load::Document;
use crate::resolve::{CompiledValue, DocumentKind, Expression, Template, Uses};
use crate::results::Reason;
use crate::spec::{self, Key, Kind};
use crate::value::{Map, Value};

const DEFAULT_WAIT: Duration = Duration::from_secs(30);
const MIN_REMINDER_INTERVAL: Duration = Duration::from_secs(1);
/// What a webhook's body may read.
const NOTICE_NAMES: [&str; 7] = [
    "params",
    "event",
    "incident",
    "note",
    "stillFailing",
    "undelivered",
    "test",
];

pub(crate) type Notifiers = BTreeMap<Key, Arc<Notifier>>;

pub(crate) struct Notifier {
    pub(crate) key: Key,
    pub(crate) wait: Duration,
    pub(crate) remind_every: Option<Duration>,
    pub(crate) send_resolved: bool,
    pub(crate) destination: &'static DestinationKind,
    /// An API server has given it a uid, so whoever may write to its namespace has written it.
    pub(crate) is_from_cluster: bool,
    written: Value,
    pub(in crate::engine) folder: PathBuf,
    /// Each is after those that it reads.
    pub(in crate::engine) params: Vec<CompiledValue>,
    pub(in crate::engine) when: Option<Expression>,
    /// The destination's fields that read only params, and those that read the notice too.
    pub(in crate::engine) settings: Template,
    pub(in crate::engine) content: Template,
}

impl Notifier {
    /// A reload compiles every document again, whether it has changed or not.
    pub(crate) fn has_same_spec(&self, other: &Notifier) -> bool {
        self.written == other.written && self.folder == other.folder
    }
}

/// Gives those that have no error.
pub(super) fn compile(documents: &[Document], diagnostics: &mut [Diagnostics]) -> Notifiers {
    let notifiers = (documents.iter().zip(diagnostics)).filter(|(it, _)| it.kind == Kind::Notifier);
    let compile = |(document, diagnostics): (&Document, &mut Diagnostics)| {
        let notifier = compile_one(document, diagnostics).filter(|_| !diagnostics.has_errors())?;
        Some((document.key.clone(), Arc::new(notifier)))
    };
    notifiers.filter_map(compile).collect()
}

fn compile_one(document: &Document, diagnostics: &mut Diagnostics) -> Option<Notifier> {
    let (written, at) = (&document.value["spec"], Path::default().key("spec"));
    let spec: spec::Notifier = spec::typed(written, &at, diagnostics)?;
    let params = params(&spec.params, &at.key("params"), diagnostics);
    let when = spec.when.as_ref().map(|written| {
        if written.is_null() {
            diagnostics.error_at(&at.key("when"), Anchor::Key, "when is empty");
        }
        let when = Expression::compile(written, &at.key("when"), diagnostics);
        check_reads(when.uses(), &["incident", "params"], &params, diagnostics);
        when
    });
    let remind_every = spec.remind_every.map(|it| it.0);
    if remind_every.is_some_and(|every| every < MIN_REMINDER_INTERVAL) {
        let message = "the least is 1s: for no reminders, leave remindEvery out";
        diagnostics.error(&at.key("remindEvery"), message);
    }

    let destination = destination(written, &at, diagnostics)?;
    let (fields, at) = (&written[destination.name], at.key(destination.name));
    (destination.validate)(&mut Literal::new(fields, &at, diagnostics));
    warn_of_shell_variables(fields, &at, diagnostics);
    let mut template = |of_notice: bool, names: &[&str]| {
        let fields = (fields.entries())
            .filter(|(name, _)| destination.notice_fields.contains(name) == of_notice);
        let fields = Map::from_iter(fields.map(|(name, value)| (name, value.clone())));
        let template = Template::compile_action(&fields.into(), &at, diagnostics);
        check_reads(template.uses(), names, &params, diagnostics);
        template
    };
    let folder = document.file.as_deref().and_then(FilePath::parent);
    Some(Notifier {
        key: document.key.clone(),
        wait: spec.wait.map_or(DEFAULT_WAIT, |wait| wait.0),
        remind_every,
        send_resolved: spec.send_resolved.unwrap_or(true),
        destination,
        is_from_cluster: document.value["metadata"].get("uid").is_some(),
        written: written.clone(),
        folder: folder.map(FilePath::to_owned).unwrap_or_default(),
        settings: template(false, &["params"]),
        content: template(true, &NOTICE_NAMES),
        params,
        when,
    })
}

fn params(written: &[Value], at: &Path, diagnostics: &mut Diagnostics) -> Vec<CompiledValue> {
    let params = CompiledValue::compile_all(written, DocumentKind::CANARY, at, diagnostics);
    let params = names::order_params(params, diagnostics);
    for param in &params {
        if param.written_ref().is_some() {
            let message = "a Notifier cannot use ref, since it must work while Canaries fail";
            diagnostics.error_at(&param.at.key("valueFrom").key("ref"), Anchor::Key, message);
        } else if let Some(uses) = param
            .uses()
            .filter(|_| !diagnostics.has_errors_under(&param.at))
        {
            uses.allow(
                &["params"],
                "a Notifier's param reads only params",
                diagnostics,
            );
        }
    }
    params
}

fn destination(
    spec: &Value,
    at: &Path,
    diagnostics: &mut Diagnostics,
) -> Option<&'static DestinationKind> {
    let mut given = DESTINATIONS.iter().filter(|it| spec.get(it.name).is_some());
    match (given.next(), given.next()) {
        (Some(only), None) => return Some(only),
        (Some(first), Some(second)) => {
            let (first, second) = (first.name, second.name);
            let message = format!(
                "a Notifier has one destination, and this has {first} and {second}: write one for each"
            );
            diagnostics.error_at(&at.key(second), Anchor::Key, message);
        }
        // A misspelt destination has been reported already.
        (None, _) if diagnostics.has_errors_under(at) => {}
        (None, _) => {
            let names = Vec::from_iter(DESTINATIONS.iter().map(|it| it.name)).join(", ");
            let message = format!("this Notifier has no destination: add one of {names}");
            diagnostics.error_at(at, Anchor::Key, message);
        }
    }
    None
}

/// A typo would otherwise show only during an outage.
fn check_reads(
    uses: &Uses,
    names: &[&str],
    params: &[CompiledValue],
    diagnostics: &mut Diagnostics,
) {
    uses.allow(names, &format!("use {}", names.join(" or ")), diagnostics);
    let params = || params.iter().map(|param| param.name.as_str());
    for read in &uses.reads {
        let message = match &read.path[..] {
            [root, name, ..] if root == "params" && !params().any(|it| it == name) => {
                format!("unknown param {name:?}{}", suggestion(name, params()))
            }
            [root, name, ..] if root == "incident" && !Summary::FIELDS.contains(&name.as_str()) => {
                let hint = match suggestion(name, Summary::FIELDS) {
                    hint if hint.is_empty() => format!(": a label is incident.labels.{name}"),
                    hint => hint,
                };
                format!("an incident has no field {name:?}{hint}")
            }
            _ => match (read.compared_with.iter())
                .find_map(|it| never_equal(&read.path, it.as_str()?))
            {
                Some(message) => message,
                None => continue,
            },
        };
        diagnostics.error_at(&read.at, Anchor::Offset(read.offset), message);
    }
}

/// The error for comparing an enum field with `text`, if that is none of its values. Such a `when`
/// would never notify anybody.
fn never_equal(path: &[String], text: &str) -> Option<String> {
    let name = path.join(".");
    let values = match name.as_str() {
        "event" => expected_variants::<Event>(text),
        "incident.severity" => expected_variants::<Severity>(text),
        "incident.state" => expected_variants::<Impact>(text),
        "incident.cause" => expected_variants::<Cause>(text),
        "incident.reason" => expected_variants::<Reason>(text),
        "incident.outcome" => expected_variants::<Outcome>(text),
        _ => None,
    }?;
    let values = match Vec::from_iter(values.iter().map(|value| format!("{value:?}"))) {
        few if few.len() <= 2 => few.join(" or "),
        many => format!("one of {}", many.join(", ")),
    };
    Some(format!("{name} is never {text:?}: it is {values}"))
}

/// `Bearer $TOKEN` would be sent as it is written.
fn warn_of_shell_variables(written: &Value, at: &Path, diagnostics: &mut Diagnostics) {
    let is_variable = |word: &str| {
        let is_part = |it: char| it.is_ascii_uppercase() || "_{}".contains(it);
        (word.strip_prefix('$')).is_some_and(|name| name.len() > 1 && name.chars().all(is_part))
    };
    if (written.as_str()).is_some_and(|text| text.split([' ', '/', '=']).any(is_variable)) {
        let message = "$NAME is not expanded: read the variable in a param, with valueFrom: {env: NAME}, and write $(params.…)";
        diagnostics.add(diagnostic::Severity::Warning, at, Anchor::Value, message);
    }
    for (name, value) in written.entries() {
        warn_of_shell_variables(value, &at.key(name), diagnostics);
    }
}
