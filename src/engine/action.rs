//! The engine's one view of every action: read it from its rendered form, and perform it.

use std::net::IpAddr;

use super::config::Draft;
use crate::context::Context;
use crate::diagnostic::{Diagnostics, Path};
use crate::results::{Failure, Findings, Reason};
use crate::spec::{self, ActionType, Check, Family, Lookup, Publication};
use crate::value::{Value, from_variant};
use crate::{check, lookup};

pub(super) const DEFAULT_STALE_FOR: spec::Duration = spec::Duration::seconds(3600);

/// What the engine holds an action to, whatever the action itself finds.
#[derive(Clone, Copy, Default)]
pub(super) struct Terms {
    pub(super) allow_empty: bool,
    pub(super) stale_for: spec::Duration,
    pub(super) max_duration: Option<spec::Duration>,
}

pub(super) enum Action {
    Lookup(Lookup),
    Check(Check),
    Config(Box<Draft>),
}

impl Action {
    pub(super) fn parse(kind: &ActionType, rendered: &Value) -> Result<Action, Failure> {
        match kind.family {
            Family::Lookup => from_variant(&kind.name, rendered).map(Action::Lookup),
            Family::Check => from_variant(&kind.name, rendered).map(Action::Check),
            Family::Config => {
                // A stamped object rides along under a name that no spec can give.
                let action = rendered.as_map().map(|action| action.without("template"));
                from_variant(&kind.name, &action.into()).map(|Publication::Config(spec)| {
                    Action::Config(Box::new(Draft::new(spec, rendered)))
                })
            }
        }
        .map_err(|error| Failure::new(Reason::Template, error.to_string()))
    }

    pub(super) fn terms(&self) -> Terms {
        match self {
            Action::Lookup(spec) => {
                let (allow_empty, stale_for) = spec.tolerances();
                let stale_for = stale_for.unwrap_or(DEFAULT_STALE_FOR);
                Terms {
                    allow_empty,
                    stale_for,
                    max_duration: None,
                }
            }
            Action::Config(_) => Terms::default(),
            Action::Check(spec) => Terms {
                max_duration: spec.max_duration(),
                ..Terms::default()
            },
        }
    }

    /// Each address to check by itself, when the spec says `addresses: all`.
    pub(super) async fn addresses(
        &self,
        context: &Context<'_>,
    ) -> Option<Result<Vec<IpAddr>, Failure>> {
        match self {
            Action::Check(spec) => check::addresses(spec, context).await,
            Action::Lookup(_) | Action::Config(_) => None,
        }
    }

    pub(super) async fn perform(
        &self,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        match self {
            // Boxed, so that the thousands of checks in flight do not carry a lookup's state.
            Action::Lookup(spec) => Box::pin(lookup::run(spec, context, found)).await,
            Action::Check(spec) => check::run(spec, context, found).await,
            Action::Config(draft) => draft.evaluate(found),
        }
    }
}

pub(super) fn validate(kind: &ActionType, written: &Value, at: &Path, found: &mut Diagnostics) {
    match kind.family {
        Family::Lookup => lookup::validate(&kind.name, written, at, found),
        Family::Check => check::validate(&kind.name, written, at, found),
        Family::Config => {}
    }
}

impl ActionType {
    /// Whether it opens a socket, and so has to be paced.
    pub(super) fn dials(&self) -> bool {
        match self.family {
            Family::Config => false,
            Family::Lookup => self.name == "dns",
            Family::Check => !matches!(self.name.as_str(), "certificate" | "health"),
        }
    }

    /// The lists that a lookup gives, which `forEach` joins over its items.
    pub(super) fn lists(&self) -> &'static [&'static str] {
        match (self.family, self.name.as_str()) {
            (Family::Lookup, "dns") => &["records"],
            (Family::Lookup, "secret") => &["certificates"],
            (Family::Lookup, "kubernetesResource") => &["resources", "endpoints", "unserved"],
            (Family::Lookup, _) => &["resources", "endpoints"],
            _ => &[],
        }
    }
}
