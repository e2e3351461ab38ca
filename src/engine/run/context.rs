//! What the steps of one run share, and what the jobs of one step share.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::cleanup::{self, Interruption};
use super::contact::SharedParts;
use super::environment::Environment;
use super::focus::{Focus, Part};
use crate::action::{Demand, Family};
use crate::budget::{Allowance, Budget, Reservation};
use crate::engine::compile::{Linked, Step};
use crate::heartbeat::Subscription;
use crate::net::Net;
use crate::net::cookies::CookieJar;
use crate::objects::Reader;
use crate::registry::NO_ACTION;
use crate::resolve::Scope;
use crate::results::{Past, Run, StepResult, TargetState, Thresholds, Unlisted};
use crate::value::Map;

pub(super) struct RunContext {
    pub(super) environment: Arc<Environment>,
    pub(super) linked: Arc<Linked>,
    pub(super) net: Net,
    pub(super) objects: Reader,
    /// Set in a daemon, for a Canary that takes reports.
    pub(super) reports: Option<Arc<Subscription>>,
    pub(super) budget: Arc<Budget>,
    /// The memory that the finished run continues to hold.
    pub(super) memory: Mutex<Reservation>,
    /// The source of counters, of `since` and of stale answers.
    pub(super) previous: Option<Arc<Run>>,
    pub(super) was_suspended: bool,
    pub(super) uses_thresholds: bool,
    /// The time over which each step spreads its starts.
    pub(super) window: Duration,
    pub(super) extent: Extent,
    pub(super) cookies: Option<CookieJar>,
    /// Set for a run with an `always` step.
    pub(super) interruption: Option<Interruption>,
    /// For a run that is narrowed: how much of each step is run.
    pub(super) parts: Option<Vec<Part>>,
    pub(super) is_traced: bool,
    pub(super) keeps_handshakes: bool,
}

/// Which actions a run performs. It only renders the others.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    All,
    Lookups,
    /// Lookups of Kubernetes objects, which dial nothing.
    Objects,
}

impl RunContext {
    /// A context with the rights and the budget of the Canary's namespace, and no previous run.
    pub(super) fn new(
        linked: &Arc<Linked>,
        environment: &Arc<Environment>,
        cancelled: CancellationToken,
    ) -> RunContext {
        let namespace = &linked.plan.key.namespace;
        let budget = environment.new_budget(namespace, cancelled);
        let net = environment.net_for(namespace);
        RunContext {
            environment: environment.clone(),
            linked: linked.clone(),
            net: match linked.plan.resolver {
                Some(server) => net.with_resolver(server),
                None => net,
            },
            objects: environment.reader_for(namespace),
            reports: None,
            memory: Mutex::new(budget.nothing()),
            budget,
            previous: None,
            was_suspended: false,
            uses_thresholds: false,
            window: Duration::ZERO,
            extent: Extent::All,
            cookies: linked.plan.has_cookies.then(CookieJar::for_a_run),
            interruption: None,
            parts: (environment.settings.focus.as_ref()).and_then(|it| it.parts(&linked.plan)),
            is_traced: environment.settings.tracer.is_some(),
            keeps_handshakes: false,
        }
    }

    pub(super) fn part_of(&self, step: usize) -> Part {
        self.parts.as_ref().map_or(Part::Whole, |parts| parts[step])
    }

    /// Counts this memory for as long as the run is kept.
    pub(super) fn keep(&self, reservation: Reservation) {
        self.memory.lock().merge(reservation);
    }
}

pub(super) struct StepContext {
    pub(super) run: Arc<RunContext>,
    pub(super) step: Arc<Step>,
    pub(super) net: Net,
    /// `net` with the deny list applied, for the objects of untrusted namespaces.
    pub(super) restricted_net: Net,
    pub(super) shared_parts: SharedParts,
    /// Every variable that its templates can read, except `item` and `result`.
    names: Map,
    pub(super) part: Part,
    /// The step's index in the plan, and in the previous run.
    index: usize,
    previous_index: Option<usize>,
}

impl StepContext {
    pub(super) fn new(
        run: &Arc<RunContext>,
        index: usize,
        names: Map,
        earlier_steps: &[StepResult],
    ) -> Arc<StepContext> {
        let step = &run.linked.plan.steps[index];
        let mut earlier = run.previous.iter().flat_map(|previous| &previous.steps);
        let previous_index = earlier
            .position(|earlier| earlier.name == step.name && earlier.r#type == step.kind.name);
        let net = run.net.for_one_step(step.timeout);
        // An `always` step runs in full once any check has run, so that a narrowed run is cleaned
        // up too.
        let has_checked = || {
            let mut earlier = run.linked.plan.steps.iter().zip(earlier_steps);
            earlier
                .any(|(it, result)| it.kind.family == Family::Check && !result.results.is_empty())
        };
        Arc::new(StepContext {
            part: match step.always && has_checked() {
                true => Part::Whole,
                false => run.part_of(index),
            },
            run: run.clone(),
            step: step.clone(),
            restricted_net: run.environment.restricted(&net),
            net,
            shared_parts: SharedParts::default(),
            names,
            index,
            previous_index,
        })
    }

    pub(super) fn names(&self) -> &Map {
        &self.names
    }

    pub(super) fn scope<'a>(&self, allowance: &'a Allowance) -> Scope<'a> {
        Scope::new(self.names.clone()).charged_to(allowance)
    }

    /// Whether the step's action is rendered and not performed.
    pub(super) fn is_dry(&self) -> bool {
        let kind = self.step.kind;
        match self.run.extent {
            Extent::All => false,
            // A step with no action has no side effects, so a dry run performs it.
            Extent::Lookups => kind.family != Family::Lookup && kind.name != NO_ACTION.name,
            Extent::Objects => kind.family != Family::Lookup || kind.dials,
        }
    }

    pub(super) fn focus(&self) -> Option<&Focus> {
        self.run.parts.as_ref()?;
        self.run.environment.settings.focus.as_deref()
    }

    /// The signal that stops the step from starting more jobs. None if only dropping it can.
    pub(super) fn interruption(&self) -> Option<&Interruption> {
        self.run.interruption.as_ref().filter(|_| !self.step.always)
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interruption().is_some_and(Interruption::is_triggered)
    }

    /// Whether its requests in flight are waited for when the run is cut short.
    pub(super) fn is_cleaned_up_after(&self) -> bool {
        self.interruption().is_some()
            && cleanup::is_cleaned_up_after(&self.run.linked.plan, self.index)
    }

    /// What this Canary and all others read of the step.
    pub(super) fn demand(&self) -> &Demand {
        &self.run.linked.demands[self.index]
    }

    /// A target's past, and the thresholds that apply to its next result.
    pub(super) fn past_of(&self, target: &str) -> (Past<'_>, Thresholds) {
        let previous = self.previous();
        let past = match previous.map(|step| step.past_of(target)) {
            Some(Past::Result(earlier)) if self.run.was_suspended => Past::Paused(earlier),
            Some(past) => past,
            None => Past::Assumed(TargetState::Unknown),
        };
        let is_undecided = past.result().is_none()
            && previous.is_some_and(|step| step.unlisted == Unlisted::Undecided);
        match self.run.uses_thresholds && !is_undecided {
            true => (past, self.step.thresholds),
            false => (past, Thresholds::AT_ONCE),
        }
    }

    pub(super) fn previous(&self) -> Option<&StepResult> {
        self.run.previous.as_ref()?.steps.get(self.previous_index?)
    }
}
