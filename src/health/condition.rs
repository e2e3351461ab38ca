//! The entries of a `conditions` list.

use super::{Health, State, explained, text};
use crate::value::Value;

#[derive(Clone, Copy)]
pub(super) struct Condition<'a>(pub(super) &'a Value);

impl<'a> Condition<'a> {
    /// `holder` is a status, or a part of one.
    pub(super) fn all(holder: &'a Value) -> impl Iterator<Item = Condition<'a>> + Clone {
        holder["conditions"].items().iter().map(Condition)
    }

    pub(super) fn named(holder: &'a Value, name: &str) -> Option<Condition<'a>> {
        Condition::all(holder).find(|condition| condition.name() == name)
    }

    /// The condition `name`, if its status is `truth`.
    pub(super) fn when(holder: &'a Value, name: &str, truth: bool) -> Option<Condition<'a>> {
        Condition::all(holder).find(|one| one.name() == name && one.truth() == Some(truth))
    }

    pub(super) fn name(self) -> &'a str {
        text(&self.0["type"])
    }

    pub(super) fn reason(self) -> &'a str {
        text(&self.0["reason"])
    }

    pub(super) fn truth(self) -> Option<bool> {
        truth(&self.0["status"])
    }

    /// Gives `state` a message such as `Ready is False (UpgradeFailed): the controller's message`.
    pub(super) fn to_health(self, state: State) -> Health {
        let status = self.0["status"].scalar_text().unwrap_or("set".into());
        let head = match self.reason() {
            "" => format!("{} is {status}", self.name()),
            reason => format!("{} is {status} ({reason})", self.name()),
        };
        state.because(explained(head, &self.0["message"]))
    }
}

/// A boolean, or the text of one in any letter case.
pub(super) fn truth(value: &Value) -> Option<bool> {
    (value.as_bool()).or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
}
