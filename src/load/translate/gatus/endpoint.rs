//! Endpoints, suites and external endpoints as Canaries.

use super::alerts::Alerting;
use super::assertions::{self, ConditionContext};
use super::condition::{Placeholder, Side};
use super::expression::{Context, PlaceholderScope, Term, TermKind};
use super::maintenance::{self, Window};
use super::names::{canary_name, key};
use super::page::Component;
use super::protocol::Protocol;
use super::request::{ActionBuilder, ActionInfo};
use super::variables::{Piece, Text, display_text, flag, millis};
use crate::load::translate::draft::Draft;
use crate::load::translate::names::{Params, UniqueNames, identifier, object_name, step_reference};
use crate::load::translate::reader::{Field, Fields};
use crate::load::translate::text::duration;
use crate::resolve::escape_text;
use crate::spec::{Address, Kind, MAX_STEPS, RESERVED_LABELS, RESERVED_NAMES};

/// The labels that every step gets.
const OWN_LABELS: [&str; 6] = [
    "name",
    "group",
    "key",
    "endpoint_type",
    "alerts",
    "description",
];
const MIN_INTERVAL: u64 = 1_000;
/// The longest duration that a spec accepts.
const FOREVER: &str = "36500d";

/// The state that all endpoints of the configuration share.
pub(super) struct Globals<'a> {
    pub(super) alerting: Alerting<'a>,
    pub(super) maintenance: Vec<Window<'a>>,
    pub(super) components: Vec<Component<'a>>,
}

/// A Canary under construction.
struct CanaryBuilder<'a> {
    draft: Draft,
    params: Params,
    name: String,
    group: String,
    step_names: UniqueNames,
    context: Context,
    windows: Vec<Window<'a>>,
    errors: usize,
}

pub(super) fn endpoint<'a>(written: &Field<'a>, globals: &mut Globals<'a>) -> Option<Draft> {
    let fields = written.fields();
    let mut canary = CanaryBuilder::new(&fields, 60_000);
    let name = canary.name.clone();
    canary
        .add_endpoint(&fields, &name, "check", globals)
        .into_iter()
        .for_each(|step| canary.push(step));
    canary.finish(&fields, globals)
}

pub(super) fn suite<'a>(written: &Field<'a>, globals: &mut Globals<'a>) -> Option<Draft> {
    let fields = written.fields();
    let mut canary = CanaryBuilder::new(&fields, 600_000);
    fields
        .get("timeout")
        .warn_dropped("each step has its own timeout");
    for (name, field) in fields.get("context").entries() {
        let code = match field.value.as_str() {
            Some(text) => Text::parse(text).expression(&mut canary.params, &field),
            None => canary
                .params
                .read(name, &[("value", field.value.clone())], &field),
        };
        canary.context.insert(
            name.to_owned(),
            Term {
                code,
                kind: TermKind::Json,
            },
        );
    }
    let endpoints = fields.required("endpoints").items();
    if let Some(excess) = endpoints.get(MAX_STEPS) {
        excess.error("a suite can have at most 1,000 endpoints");
        return None;
    }
    // After a failure Gatus runs only the `always-run` endpoints, so every other step needs those
    // before it.
    let mut needed = Vec::<String>::new();
    for endpoint in endpoints {
        let fields = endpoint.fields();
        fields.ignore_keys(&["group", "interval"]);
        if !flag(&fields.get("enabled"), true) {
            fields.ignore_all_keys();
            continue;
        }
        let (name, always) = (
            display_text(&fields.required("name")).unwrap_or_default(),
            fields.get("always-run"),
        );
        let mut steps = canary.add_endpoint(&fields, &name, &object_name(&name, "check"), globals);
        let runs_always = flag(&always, false);
        for step in &mut steps {
            step.set("always", runs_always.then_some(true), &always);
            let needs = (!runs_always && !needed.is_empty()).then(|| {
                needed
                    .iter()
                    .map(String::as_str)
                    .collect::<crate::value::Value>()
            });
            step.set("needs", needs, &endpoint);
        }
        needed.retain(|_| runs_always);
        needed.extend(
            steps
                .iter_mut()
                .filter_map(|step| step.at("name").to_value().as_str().map(String::from)),
        );
        steps.into_iter().for_each(|step| canary.push(step));
    }
    canary.finish(&fields, globals)
}

pub(super) fn external<'a>(written: &Field<'a>, globals: &mut Globals<'a>) -> Option<Draft> {
    let fields = written.fields();
    let mut canary = CanaryBuilder::new(&fields, 60_000);
    let (token, heartbeat) = (fields.required("token"), fields.get("heartbeat").fields());
    let (interval, mut step) = (heartbeat.get("interval"), Draft::from(written));
    step.set("name", crate::heartbeat::EXTERNAL_STEP, written);
    step.set(
        "heartbeat.within",
        millis(&interval).map_or(FOREVER.into(), duration),
        &interval,
    );
    step.set(
        "heartbeat.token",
        Text::of(&token).map(|it| it.template(&mut canary.params, &token)),
        &token,
    );
    let name = canary.name.clone();
    step.set("target", escape_text(&name), written);
    canary.label(&fields, &name, "UNKNOWN", &mut step);
    globals
        .alerting
        .apply(&fields.get("alerts"), &canary.group, &mut step);
    let thresholds = ["failureThreshold", "successThreshold"]
        .map(|name| step.take(name).and_then(|it| it.to_value().as_i64()));
    if thresholds.iter().flatten().any(|it| *it > 1) {
        fields.get("alerts").warn("a heartbeat has no thresholds: one reported failure or one missed interval sends the alert");
    }
    canary.add_windows(&fields);
    canary.push(step);
    canary.finish(&fields, globals)
}

impl<'a> CanaryBuilder<'a> {
    fn new(fields: &Fields<'a>, default_interval: u64) -> CanaryBuilder<'a> {
        let errors = fields.whole.error_count();
        let (written, interval) = (fields.required("name"), fields.get("interval"));
        let (name, group) = (
            display_text(&written).unwrap_or_default(),
            display_text(&fields.get("group")).unwrap_or_default(),
        );
        let mut draft = Draft::document(Kind::Canary, "", &fields.whole);
        draft.set("metadata.name", canary_name(&key(&group, &name)), &written);
        let every = millis(&interval).unwrap_or(default_interval);
        if every < MIN_INTERVAL {
            interval.warn("canaryd checks at most once a second");
        }
        let every = duration(every.max(MIN_INTERVAL));
        draft.set("spec.schedule", format!("@every {every}"), &interval);
        CanaryBuilder {
            draft,
            params: Params::default(),
            name,
            group,
            step_names: UniqueNames::default(),
            context: Context::new(),
            windows: Vec::new(),
            errors,
        }
    }

    fn push(&mut self, step: Draft) {
        self.draft.at("spec.steps").push(step);
    }

    fn add_windows(&mut self, fields: &Fields<'a>) {
        let windows = fields.get("maintenance-windows").items();
        self.windows.extend(windows.iter().filter_map(Window::read));
    }

    fn step_name(&mut self, preferred: &str) -> String {
        let suffix = if RESERVED_NAMES.contains(&preferred) {
            "-check"
        } else {
            ""
        };
        self.step_names.reserve(format!("{preferred}{suffix}"), '-')
    }

    /// Returns the endpoint's step, and a second step if a condition reads `[DOMAIN_EXPIRATION]`.
    fn add_endpoint(
        &mut self,
        fields: &Fields<'a>,
        name: &str,
        preferred: &str,
        globals: &mut Globals<'a>,
    ) -> Vec<Draft> {
        let (whole, list) = (&fields.whole, fields.required("conditions"));
        self.add_windows(fields);
        // The `ui` options hide addresses, errors and conditions, which the public page never
        // shows.
        fields.ignore_keys(&["ui"]);
        let mut request = ActionBuilder {
            fields,
            step: Draft::from(whole),
            spec: self.draft.at("spec"),
            params: &mut self.params,
            context: &self.context,
            name,
            group: &self.group,
        };
        let (info, step) = (request.translate(), request.step);
        let parsed = assertions::parse(&list).into_iter();
        let (of_domain, others): (Vec<_>, Vec<_>) = parsed.partition(|it| {
            it.condition
                .reads(|it| *it == Placeholder::DomainExpiration)
        });
        let Some(info) = info else {
            fields.ignore_all_keys();
            return Vec::new();
        };
        let mut steps = Vec::new();
        if !others.is_empty() {
            steps.push(self.request_step(step, preferred, &info, &others, fields));
        }
        if !of_domain.is_empty() {
            let (url, mut step) = (fields.get("url"), Draft::from(whole));
            step.set("name", self.step_name("domain"), whole);
            step.set(
                "domain.name",
                host(&info.location).location_template(&mut self.params, &url, false),
                &url,
            );
            let scope = PlaceholderScope {
                result: "result",
                protocol: &Protocol::Domain,
                context: &self.context,
            };
            let mut target = ConditionContext {
                step: &mut step,
                params: &mut self.params,
                scope,
            };
            assertions::translate(&of_domain, &list, &mut target);
            steps.push(step);
        }
        for step in &mut steps {
            self.label(fields, name, &info.protocol.label(), step);
            globals
                .alerting
                .apply(&fields.get("alerts"), &self.group, step);
        }
        steps
    }

    fn request_step(
        &mut self,
        mut step: Draft,
        preferred: &str,
        info: &ActionInfo,
        written: &[assertions::ParsedCondition<'_>],
        fields: &Fields<'_>,
    ) -> Draft {
        let (name, list, protocol) = (
            self.step_name(preferred),
            fields.get("conditions"),
            &info.protocol,
        );
        step.set("name", name.as_str(), &fields.whole);
        let scope = PlaceholderScope {
            result: "result",
            protocol,
            context: &self.context,
        };
        let mut target = ConditionContext {
            step: &mut step,
            params: &mut self.params,
            scope,
        };
        let accepts_redirect = assertions::translate(written, &list, &mut target);
        let (result, mut stored) = (step_reference(&name), Context::new());
        for (name, field) in fields.get("store").entries() {
            let scope = PlaceholderScope {
                result: &result,
                protocol,
                context: &self.context,
            };
            let term = Side::of_text(&field.text().unwrap_or_default())
                .and_then(|it| scope.side(&it, &mut self.params, &field));
            stored.extend(
                term.map_err(|why| field.error(why))
                    .map(|term| (name.to_owned(), term)),
            );
        }
        if *protocol == Protocol::Http {
            // Without a limit, canaryd would stop at a redirect whose code passes.
            let max_redirects = if info.follows_redirects {
                accepts_redirect.then_some(10_u32)
            } else {
                Some(0)
            };
            step.set("http.maxRedirects", max_redirects, &list);
            // Gatus measures the response time up to the headers.
            let reads =
                |test: fn(&Placeholder) -> bool| written.iter().any(|it| it.condition.reads(test));
            let skips_body = reads(|it| *it == Placeholder::ResponseTime)
                && !reads(|it| matches!(it, Placeholder::Body(_)))
                && stored.is_empty();
            step.set("http.readBody", skips_body.then_some(false), &list);
        }
        self.context.extend(stored);
        step
    }

    fn label(&self, fields: &Fields<'_>, name: &str, kind: &str, step: &mut Draft) {
        let whole = &fields.whole;
        step.set("labels.name", escape_text(name), whole);
        step.set(
            "labels.group",
            Some(escape_text(&self.group)).filter(|it| !it.is_empty()),
            whole,
        );
        step.set("labels.key", escape_text(&key(&self.group, name)), whole);
        step.set("labels.endpoint_type", kind, whole);
        for (written, label) in fields.get("extra-labels").entries() {
            let mut name = identifier(written);
            if RESERVED_LABELS.contains(&name.as_str()) || OWN_LABELS.contains(&name.as_str()) {
                name = format!("extra_{name}");
                label.warn(format!(
                    "canaryd sets the label {written:?} itself, so this one becomes {name:?}"
                ));
            }
            step.set_key(
                "labels",
                &name,
                escape_text(&display_text(&label).unwrap_or_default()),
                &label,
            );
        }
    }

    /// Returns `None` if the endpoint had an error.
    fn finish(mut self, fields: &Fields<'a>, globals: &mut Globals<'a>) -> Option<Draft> {
        let enabled = fields.get("enabled");
        let is_enabled = flag(&enabled, true);
        self.draft
            .set("spec.suspend", (!is_enabled).then_some(true), &enabled);
        maintenance::apply(
            globals.maintenance.iter().chain(&self.windows),
            self.draft.at("spec"),
        );
        self.params.add_to(self.draft.at("spec"));
        if fields.whole.error_count() > self.errors {
            return None;
        }
        if is_enabled {
            let canary = canary_name(&key(&self.group, &self.name));
            globals.components.push(Component {
                name: self.name,
                group: self.group,
                canary,
                from: fields.whole.clone(),
            });
        }
        Some(self.draft)
    }
}

/// Returns the host of a URL whose scheme has been removed.
fn host(location: &Text) -> Text {
    let mut host = Text::default();
    for piece in &location.0 {
        let Piece::Text(text) = piece else {
            host.0.push(piece.clone());
            continue;
        };
        let start = text.split(['/', '?', '#']).next().unwrap_or_default();
        host.push_text(Address::split(start.rsplit('@').next().unwrap_or_default()).0);
        if start.len() < text.len() || start.contains(':') {
            break;
        }
    }
    host
}
