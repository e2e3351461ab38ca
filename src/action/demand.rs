//! Which of a step's result fields are read, so that the step fetches and keeps only those.

use std::collections::BTreeSet;

use crate::results::Field;

/// Each set holds the names of result fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    /// The on-demand fields that the step's own asserts read.
    pub(crate) asserted: BTreeSet<&'static str>,
    /// The on-demand fields that later steps or other Canaries read.
    pub(crate) kept: BTreeSet<&'static str>,
    /// The lists that a later `forEach` reads.
    pub(crate) iterated: BTreeSet<&'static str>,
    /// Whether the `results` of a step with `forEach` are read.
    pub(crate) keeps_results: bool,
}

/// How much an on-demand field is needed, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    None,
    /// Only later steps or other Canaries read it. If it is unavailable they fail, and this step's
    /// verdict does not change.
    ByOthers,
    /// It decides this step's verdict.
    ForVerdict,
}

impl Demand {
    pub(crate) fn need(&self, field: &Field) -> Need {
        if self.asserted.contains(field.name) {
            Need::ForVerdict
        } else if self.kept.contains(field.name) {
            Need::ByOthers
        } else {
            Need::None
        }
    }

    pub(crate) fn wants(&self, field: &Field) -> bool {
        self.need(field) > Need::None
    }
}
