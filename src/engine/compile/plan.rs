//! A Canary as it is run: every template parsed, and every reference known.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::config_template::Templates;
use super::key_set::KeySet;
use super::timetable::Timetable;
use crate::action::{ActionKind, Demand};
use crate::diagnostic::Path;
use crate::resolve::{CompiledValue, Expression, Ref, Request, Scope, Started, Template, Uses};
use crate::results::{Reason, Thresholds};
use crate::spec::{self, Key, KeyRef, NameServer, Share};
use crate::tenancy::Tenancy;
use crate::value::{Map, Value};

pub(crate) struct Plan {
    pub(crate) key: Key,
    /// What templates read as `canary`.
    pub(in crate::engine) identity: Value,
    /// The spec as written, to tell whether a reload changed it.
    pub(in crate::engine) written: Value,
    /// Where relative paths start.
    pub(in crate::engine) folder: PathBuf,
    pub(in crate::engine) timetable: Timetable,
    pub(in crate::engine) suspend: bool,
    pub(in crate::engine) run_on_change: bool,
    pub(in crate::engine) has_cookies: bool,
    pub(in crate::engine) thresholds: Thresholds,
    pub(in crate::engine) resolver: Option<NameServer>,
    /// Each after those that it reads.
    pub(in crate::engine) params: Vec<CompiledValue>,
    pub(in crate::engine) steps: Vec<Arc<Step>>,
    pub(in crate::engine) canary_reads: Vec<CanaryRead>,
}

impl Plan {
    pub(in crate::engine) fn is_same_as(&self, other: &Plan) -> bool {
        (&self.identity, &self.written, &self.folder)
            == (&other.identity, &other.written, &other.folder)
    }

    pub(crate) fn cleans_up(&self) -> bool {
        self.steps.iter().any(|step| step.always)
    }

    /// Its own params, and those of its steps.
    pub(in crate::engine) fn named_values(&self) -> impl Iterator<Item = &CompiledValue> {
        (self.params.iter()).chain(self.steps.iter().flat_map(|step| step.params()))
    }

    /// Each ref, and the named value that it is in. No run can change what a ref names.
    pub(in crate::engine) fn refs(&self) -> impl Iterator<Item = (&CompiledValue, Ref)> {
        let asking = self
            .named_values()
            .filter(|named| named.written_ref().is_some());
        asking.filter_map(|named| {
            let names = ["canary", "workload"].map(|name| (name, self.identity.clone()));
            match named.start(&Scope::new(Map::from_iter(names))) {
                Started::Needs(Request::Ref(asked)) => Some((named, asked)),
                _ => None,
            }
        })
    }

    /// How long a run waits in all, if every attempt of every step that dials times out.
    pub(in crate::engine) fn longest_wait(&self) -> Duration {
        let of_step = |step: &Arc<Step>| {
            let retry = step.retry_delay.saturating_add(step.timeout);
            (retry.saturating_mul(step.retries)).saturating_add(step.timeout)
        };
        let dialling = self.steps.iter().filter(|step| step.kind.dials);
        (dialling.map(of_step)).fold(Duration::ZERO, Duration::saturating_add)
    }

    /// A read that will be refused must have no effect on the Canary that it names.
    pub(in crate::engine) fn allowed_reads(
        &self,
        tenancy: &Tenancy,
    ) -> impl Iterator<Item = &CanaryRead> {
        (self.canary_reads.iter()).filter(|read| tenancy.may_read(&self.key, &read.key).is_ok())
    }
}

pub(in crate::engine) struct Step {
    pub(in crate::engine) name: Arc<str>,
    pub(in crate::engine) kind: &'static ActionKind,
    /// The action, with its templates as text.
    pub(in crate::engine) written: Value,
    pub(in crate::engine) action: Template,
    pub(in crate::engine) config: Option<ConfigPlan>,
    /// The token of a step that takes reports. It is also a part of `action`.
    pub(in crate::engine) token: Option<Box<Template>>,
    pub(in crate::engine) for_each: Option<Expression>,
    pub(in crate::engine) when: Option<Expression>,
    pub(in crate::engine) asserts: Vec<Assertion>,
    pub(in crate::engine) warn: Warn,
    /// The thresholds of its targets' states.
    pub(in crate::engine) thresholds: Thresholds,
    pub(in crate::engine) target: Option<Template>,
    pub(in crate::engine) labels: Vec<(Arc<str>, Template)>,
    pub(in crate::engine) metrics: Vec<Metric>,
    pub(in crate::engine) detailed_metrics: bool,
    pub(in crate::engine) always: bool,
    /// Indexes of earlier steps.
    pub(in crate::engine) needs: Vec<usize>,
    pub(in crate::engine) expect_failure: Vec<Reason>,
    pub(in crate::engine) min_passing: Option<Share>,
    pub(in crate::engine) owner_settings: bool,
    pub(in crate::engine) sensitive: Option<bool>,
    pub(in crate::engine) timeout: Duration,
    pub(in crate::engine) retries: u32,
    pub(in crate::engine) retry_delay: Duration,
    pub(in crate::engine) concurrency: usize,
    /// What its templates read outside the step itself.
    pub(in crate::engine) reads: Vec<Dependency>,
    /// What this Canary's own templates read of its results.
    pub(in crate::engine) demand: Demand,
}

pub(in crate::engine) struct Assertion {
    pub(in crate::engine) that: Expression,
    pub(in crate::engine) message: Option<Template>,
}

pub(in crate::engine) struct Metric {
    pub(in crate::engine) name: Arc<str>,
    pub(in crate::engine) value: Expression,
    pub(in crate::engine) labels: Vec<(Arc<str>, Template)>,
}

/// What degrades a target whose result has passed.
pub(in crate::engine) struct Warn {
    pub(in crate::engine) max_duration: Option<spec::Duration>,
    pub(in crate::engine) valid_for: Option<spec::Duration>,
    pub(in crate::engine) asserts: Vec<Assertion>,
}

/// What the engine does for a `config` step before its action runs.
pub(in crate::engine) struct ConfigPlan {
    pub(in crate::engine) at: Path,
    pub(in crate::engine) params: Vec<CompiledValue>,
    /// As they are written, templates and all.
    pub(in crate::engine) template_name: Option<String>,
    pub(in crate::engine) file: Option<String>,
    pub(in crate::engine) config_map: Option<KeyRef>,
}

/// The part of a step that a template is in.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::engine) enum Position {
    ForEach,
    When,
    Assert,
    /// The action, its target or its labels.
    Action,
}

impl Step {
    /// The params of a `config` step.
    pub(in crate::engine) fn params(&self) -> impl Iterator<Item = &CompiledValue> {
        self.config.iter().flat_map(|config| &config.params)
    }

    /// The indexes of the earlier steps that it reads or needs.
    pub(in crate::engine) fn sources(&self) -> impl Iterator<Item = usize> {
        let read = self.reads.iter().filter_map(|read| match read.on {
            Input::Step(index) => Some(index),
            _ => None,
        });
        read.chain(self.needs.iter().copied())
    }

    /// What the templates that may read `result` use: the assertions, their messages and the
    /// metrics.
    pub(in crate::engine) fn assertion_uses(&self) -> impl Iterator<Item = &Uses> {
        let all = self.asserts.iter().chain(&self.warn.asserts);
        let of_metrics = self.metrics.iter().flat_map(|metric| {
            let labels = metric.labels.iter().map(|(_, template)| template.uses());
            labels.chain([metric.value.uses()])
        });
        all.flat_map(|it| (it.message.iter().map(Template::uses)).chain([it.that.uses()]))
            .chain(of_metrics)
    }

    /// What each of its templates uses.
    pub(in crate::engine) fn uses(&self) -> impl Iterator<Item = (&Uses, Position)> {
        let labels = self.labels.iter().map(|(_, template)| template);
        let templates = labels.chain([&self.action]).chain(&self.target);
        let at = |position| move |uses| (uses, position);
        (templates.map(Template::uses).map(at(Position::Action)))
            .chain(
                self.for_each
                    .iter()
                    .map(Expression::uses)
                    .map(at(Position::ForEach)),
            )
            .chain(self.assertion_uses().map(at(Position::Assert)))
            .chain(
                self.params()
                    .filter_map(CompiledValue::uses)
                    .map(at(Position::Action)),
            )
            .chain(
                self.when
                    .iter()
                    .map(Expression::uses)
                    .map(at(Position::When)),
            )
    }
}

pub(in crate::engine) struct Dependency {
    pub(in crate::engine) on: Input,
    /// The keys that follow, as far as they are literal.
    pub(in crate::engine) path: Vec<String>,
    /// Whether `default(…)` or `is defined` guards the read.
    pub(in crate::engine) guarded: bool,
    pub(in crate::engine) position: Option<Position>,
}

pub(in crate::engine) enum Input {
    Step(usize),
    Param(String),
    /// As `lookupCanary` spells it.
    Canary(String),
}

/// One place where a Canary reads another.
pub(in crate::engine) struct CanaryRead {
    pub(in crate::engine) key: Key,
    pub(in crate::engine) spelling: String,
    pub(in crate::engine) at: Path,
    pub(in crate::engine) vocabulary: Arc<KeySet>,
}

/// A plan, and for each of its steps all that any Canary reads of it.
pub(in crate::engine) struct Linked {
    pub(in crate::engine) plan: Arc<Plan>,
    pub(in crate::engine) demands: Vec<Demand>,
    /// The templates that its steps may stamp.
    pub(in crate::engine) templates: Templates,
}

impl Linked {
    pub(in crate::engine) fn keep_for(&mut self, reader: &KeySet) {
        for (step, demand) in self.plan.steps.iter().zip(&mut self.demands) {
            if reader.has(&step.name) {
                reader.keep_of(step.kind, demand);
            }
        }
    }

    pub(in crate::engine) fn is_same_as(&self, other: &Linked) -> bool {
        (&self.demands, &self.templates) == (&other.demands, &other.templates)
            && self.plan.is_same_as(&other.plan)
    }
}
