//! A Canary as it is run: every template parsed, and every reference known.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::config::{ConfigPlan, Templates};
use super::timetable::Timetable;
use crate::context::Wants;
use crate::diagnostic::Path;
use crate::resolve::{Expression, Named, Ref, Request, Scope, Started, Template, Uses};
use crate::results::{Reason, Thresholds};
use crate::spec::{ActionType, Key, NameServer, Share};
use crate::value::{Map, Value};

pub(crate) struct Plan {
    pub(crate) key: Key,
    /// What templates read as `canary`.
    pub(super) identity: Value,
    /// The spec as written, to tell whether a reload changed it.
    pub(super) written: Value,
    /// Where relative paths start.
    pub(super) folder: PathBuf,
    pub(super) timetable: Timetable,
    pub(super) suspend: bool,
    pub(super) run_on_change: bool,
    pub(super) thresholds: Thresholds,
    pub(super) resolver: Option<NameServer>,
    /// Each after those that it reads.
    pub(super) params: Vec<Named>,
    pub(super) steps: Vec<Arc<Step>>,
    pub(super) canary_reads: Vec<CanaryRead>,
}

impl Plan {
    /// Its own params, and those of its steps.
    pub(super) fn named_values(&self) -> impl Iterator<Item = &Named> {
        (self.params.iter()).chain(self.steps.iter().flat_map(|step| step.params()))
    }

    /// Each ref, and the named value that it is in. No run can change what a ref names.
    pub(super) fn refs(&self) -> impl Iterator<Item = (&Named, Ref)> {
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

    pub(super) fn is_same_as(&self, other: &Plan) -> bool {
        (&self.identity, &self.written, &self.folder)
            == (&other.identity, &other.written, &other.folder)
    }
}

pub(super) struct Step {
    pub(super) name: Arc<str>,
    pub(super) kind: &'static ActionType,
    pub(super) action: Template,
    pub(super) config: Option<ConfigPlan>,
    pub(super) for_each: Option<Expression>,
    pub(super) when: Option<Expression>,
    pub(super) asserts: Vec<Expression>,
    pub(super) target: Option<Template>,
    pub(super) labels: Vec<(Arc<str>, Template)>,
    /// Indexes of earlier steps.
    pub(super) needs: Vec<usize>,
    pub(super) expect_failure: Vec<Reason>,
    pub(super) min_passing: Option<Share>,
    pub(super) sensitive: Option<bool>,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
    pub(super) retry_delay: Duration,
    pub(super) concurrency: usize,
    /// What its templates read outside the step itself.
    pub(super) reads: Vec<Dependency>,
    pub(super) vocabulary: Vocabulary,
    /// What this Canary's own templates read of its answers.
    pub(super) kept: Kept,
    /// What its own asserts read of them.
    pub(super) asserted: Kept,
    /// A later `forEach` reads its `endpoints`.
    pub(super) feeds_endpoints: bool,
}

impl Step {
    /// Those of a `config` step.
    pub(super) fn params(&self) -> impl Iterator<Item = &Named> {
        self.config.iter().flat_map(|config| &config.params)
    }

    /// What each of its templates uses, and whether that template is its `when`.
    pub(super) fn uses(&self) -> impl Iterator<Item = (&Uses, bool)> {
        let labels = self.labels.iter().map(|(_, template)| template);
        let templates = labels.chain([&self.action]).chain(&self.target);
        let expressions = self.for_each.iter().chain(&self.asserts);
        (templates.map(Template::uses))
            .chain(expressions.map(Expression::uses))
            .chain(self.params().filter_map(Named::uses))
            .map(|uses| (uses, false))
            .chain(self.when.iter().map(|when| (when.uses(), true)))
    }
}

pub(super) struct Dependency {
    pub(super) on: Input,
    /// The keys that follow, as far as they are literal.
    pub(super) path: Vec<String>,
    /// By `default(…)` or `is defined`.
    pub(super) guarded: bool,
    pub(super) in_when: bool,
}

pub(super) enum Input {
    Step(usize),
    Param(String),
    /// As `lookupCanary` spells it.
    Canary(String),
}

/// One place where a Canary reads another.
pub(super) struct CanaryRead {
    pub(super) key: Key,
    pub(super) spelling: String,
    pub(super) at: Path,
    pub(super) vocabulary: Vocabulary,
}

/// Every name in a reader's templates. It tells which large parts of an answer that reader could
/// reach, even through `item` or a filter's argument, where no path shows it.
#[derive(Clone, Default)]
pub(crate) struct Vocabulary(BTreeSet<String>);

impl Vocabulary {
    pub(super) fn add(&mut self, uses: &Uses) {
        let segments = uses.reads.iter().flat_map(|read| &read.path);
        self.0.extend(uses.words.iter().chain(segments).cloned());
    }

    pub(super) fn has(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    /// The steps and fields that this reader names, so that it does not count a new `duration`
    /// as a change.
    pub(super) fn part_of(&self, steps: &Map) -> Map {
        let named = |map: &'_ Map| -> Map {
            let entries = map.iter().filter(|(name, _)| self.has(name));
            entries.map(|(name, value)| (name, value.clone())).collect()
        };
        named(steps).map_values(|step| step.as_map().map(named).into())
    }

    pub(super) fn kept(&self) -> Kept {
        Kept {
            wants: Wants {
                body: ["body", "json", "reply"].iter().any(|word| self.has(word)),
                headers: self.has("headers"),
            },
            results: self.has("results"),
        }
    }
}

/// The parts of a step's answers that outlive its asserts, because something reads them.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Kept {
    pub(super) wants: Wants,
    /// The `results` list of a `forEach` step.
    pub(super) results: bool,
}

impl Kept {
    pub(super) fn and(self, other: Kept) -> Kept {
        Kept {
            wants: Wants {
                body: self.wants.body || other.wants.body,
                headers: self.wants.headers || other.wants.headers,
            },
            results: self.results || other.results,
        }
    }
}

/// A plan, and for each of its steps all that any Canary reads of it.
#[derive(Clone)]
pub(super) struct Linked {
    pub(super) plan: Arc<Plan>,
    pub(super) kept: Vec<Kept>,
    /// Those that its steps may stamp.
    pub(super) templates: Templates,
}

impl Linked {
    pub(super) fn keep_for(&mut self, reader: &Vocabulary) {
        for (step, kept) in self.plan.steps.iter().zip(&mut self.kept) {
            if reader.has(&step.name) {
                *kept = kept.and(reader.kept());
            }
        }
    }
}
