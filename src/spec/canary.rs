//! The Canary and its steps.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Duration, Maintenance, NameServer, NamedValue, Reason, Schedule, Share, Zone};
use crate::value::Value;

pub(crate) const MAX_STEPS: usize = 1_000;

/// These have a meaning in templates, so they cannot name a step.
pub(crate) const RESERVED_NAMES: [&str; 8] = [
    "item",
    "params",
    "canary",
    "workload",
    "now",
    "result",
    "steps",
    "lookupCanary",
];

/// Labels that canaryd or Prometheus sets, on these series or on their histograms.
pub(crate) const RESERVED_LABELS: [&str; 12] = [
    "canary_namespace",
    "canary",
    "step",
    "type",
    "target",
    "reason",
    "phase",
    "le",
    "quantile",
    "job",
    "instance",
    "namespace",
];

/// A schedule and a list of steps: lookups find things, and checks test them.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Canary {
    /// `@every DURATION`, `@hourly` and its kin, or a crontab time. Default `@every 1m`.
    #[serde(default)]
    pub(crate) schedule: Schedule,
    /// The IANA time zone of crontab times, such as `Europe/Berlin`. Default UTC.
    #[serde(default)]
    pub(crate) time_zone: Zone,
    /// Times during which the Canary is suspended.
    #[serde(default)]
    pub(crate) maintenance: Vec<Maintenance>,
    /// While true there are no runs and no check series.
    #[serde(default)]
    pub(crate) suspend: bool,
    /// Also run when an object or value that the last run read has changed, at most once in 2s.
    #[serde(default)]
    pub(crate) run_on_change: bool,
    /// Failed runs in a row before the verdict turns to failing, and the steps' default. Default 1.
    pub(crate) failure_threshold: Option<NonZeroU32>,
    /// Passed runs in a row before the verdict turns to passing, and the steps' default. Default 1.
    pub(crate) success_threshold: Option<NonZeroU32>,
    /// The name server for every action, as `[tcp://]IP[:port]`. Default: the system's.
    pub(crate) resolver: Option<NameServer>,
    /// Keep the cookies that a run's `http` steps get, and send them back as a browser would.
    #[serde(default)]
    pub(crate) cookies: bool,
    /// Named values that templates read as `params.NAME`.
    #[serde(default)]
    #[schemars(with = "Vec<NamedValue>")]
    pub(crate) params: Vec<Value>,
    /// Run in order. A failure does not end the run.
    #[schemars(with = "Vec<Step>")]
    pub(crate) steps: Vec<Value>,
}

/// A name, one action or only assertions, and what the engine does around that action.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(deny_unknown_fields)]
pub(crate) struct Step {
    /// Letters, digits, `-` and `_`. Later steps read this one by its name.
    pub(crate) name: String,
    /// An expression that gives a list or a map. The action runs once for each `item`.
    pub(crate) for_each: Option<Value>,
    /// An expression. False skips the step or, with `forEach`, leaves the item out.
    pub(crate) when: Option<Value>,
    /// Earlier steps that must have passed.
    #[serde(default)]
    pub(crate) needs: Vec<String>,
    /// For cleaning up: it also runs when the run is cut short, if the steps that it reads have answered.
    #[serde(default)]
    pub(crate) always: bool,
    /// Expressions over `result` that must all be true.
    #[serde(default)]
    #[schemars(with = "Vec<Assertion>")]
    pub(crate) assert: Vec<Value>,
    /// What a healthy answer is like. One that passes and is not makes its target degraded.
    pub(crate) warn: Option<Warn>,
    /// Results in a row, of one target, that make its state worse. Default: the Canary's.
    pub(crate) failure_threshold: Option<NonZeroU32>,
    /// Results in a row, of one target, that make its state better. Default: the Canary's.
    pub(crate) success_threshold: Option<NonZeroU32>,
    /// The check passes only by failing with one of these reasons.
    #[serde(default)]
    pub(crate) expect_failure: Vec<Reason>,
    /// With `forEach`: a count or percentage of items that is enough to pass. Default: all.
    pub(crate) min_passing: Option<Share>,
    /// With `forEach`: the `canaryd.dev/` annotations of each item's object, and of its Namespace, win
    /// over the step's own settings.
    #[serde(default)]
    pub(crate) owner_settings: bool,
    /// Whether the answer is secret. Default: it is when the request held a sensitive value.
    pub(crate) sensitive: Option<bool>,
    /// Names one result in reports and metrics. Default: what the action addressed.
    pub(crate) target: Option<String>,
    /// Extra labels on the step's series. Values are templates.
    #[serde(default)]
    pub(crate) labels: BTreeMap<String, String>,
    /// Numbers from the answer, each as a gauge `canaryd_custom_NAME`.
    #[serde(default)]
    pub(crate) metrics: Vec<Metric>,
    /// Also export each target's HTTP status, time in each phase, and loss of pings.
    #[serde(default)]
    pub(crate) detailed_metrics: bool,
    /// For one attempt, from name resolution to the last byte. Default 10s.
    pub(crate) timeout: Option<Duration>,
    /// Further attempts before a result counts as failed.
    #[serde(default)]
    pub(crate) retries: u32,
    /// The wait between attempts. Default 1s.
    pub(crate) retry_delay: Option<Duration>,
    /// The most items in flight at once. Default: paced by canaryd.
    pub(crate) concurrency: Option<NonZeroUsize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Warn {
    /// The longest that an answer should take.
    pub(crate) max_duration: Option<Duration>,
    /// How much longer the certificate chain, or the domain's registration, should stay valid.
    pub(crate) valid_for: Option<Duration>,
    /// Expressions over `result` that should all be true.
    #[serde(default)]
    #[schemars(with = "Vec<Assertion>")]
    pub(crate) assert: Vec<Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Metric {
    /// Letters, digits and `_`. The series is `canaryd_custom_NAME`.
    pub(crate) name: String,
    /// An expression over `result` that gives a number.
    pub(crate) value: Value,
    /// Labels beside those of the check. Values are templates, which may read `result`.
    #[serde(default)]
    pub(crate) labels: BTreeMap<String, String>,
}

/// An expression, or a map of one and its message.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-or-text" = true))]
pub(crate) struct Assertion {
    /// The expression.
    pub(crate) that: String,
    /// A template for what to say when it is false. Default: the expression, and the values in it.
    pub(crate) message: Option<String>,
}
