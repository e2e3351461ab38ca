//! What a map can say about a key that it does not hold, for the message of an expression that
//! asks for it. Walking, counting or writing out the map leaves these entries out.

use std::sync::Arc;

use super::{Map, Value};

/// The key under which a map keeps its [`Absence::Wording`].
const ANY_KEY: &str = "";

#[derive(Debug, PartialEq)]
pub(crate) enum Absence {
    /// The field exists in the target's answer, but could not be read, for this reason.
    Unreadable(Box<str>),
    /// The same, but it is canaryd that had no room for the field.
    OverBudget(Box<str>),
    /// What to say of the map when any key is missing from it.
    Wording(&'static str),
}

impl Value {
    /// Stands in a map for a field that could not be read. An expression that reaches it fails
    /// with `why`, which must be safe to show: it is never marked as sensitive.
    ///
    /// [`Map::get`] finds it and [`Map::with`] keeps it, but a map collected from another's
    /// entries loses it.
    pub(crate) fn unreadable(why: &str) -> Value {
        Value::Absent(Arc::new(Absence::Unreadable(why.into())))
    }

    /// An unreadable field that is no fault of the target's.
    pub(crate) fn over_budget(why: &str) -> Value {
        let why = format!("a field that it reads was not kept: {why}").into();
        Value::Absent(Arc::new(Absence::OverBudget(why)))
    }

    pub(crate) fn is_over_budget(&self) -> bool {
        matches!(self, Value::Absent(absence) if matches!(**absence, Absence::OverBudget(_)))
    }

    /// Whether the field counts as undefined. One that was dropped for the budget does not, since
    /// it was in the answer.
    pub(crate) fn is_unreadable(&self) -> bool {
        self.why_unreadable().is_some() && !self.is_over_budget()
    }

    pub(crate) fn why_unreadable(&self) -> Option<&str> {
        match self {
            Value::Absent(absence)
                if let Absence::Unreadable(why) | Absence::OverBudget(why) = &**absence =>
            {
                Some(why)
            }
            _ => None,
        }
    }
}

impl Map {
    /// A copy that explains a missing key in these words, in place of listing the keys that it
    /// has. They follow the map's path, and `{key}` stands for the key: "did not pass".
    pub(crate) fn when_missing(&self, wording: &'static str) -> Map {
        self.with(ANY_KEY, Value::Absent(Arc::new(Absence::Wording(wording))))
    }

    pub(crate) fn wording_when_missing(&self) -> Option<&'static str> {
        self.absences().iter().find_map(|(_, value)| match value {
            Value::Absent(absence) if let Absence::Wording(wording) = **absence => Some(wording),
            _ => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unreadable_field_is_found_by_its_key_and_by_nothing_else() {
        let map = Map::from_iter([
            ("json", Value::unreadable("not JSON").into_secret()),
            ("status", 200.into()),
            ("body", Value::from("<p>").into_secret()),
        ]);
        let map = map.when_missing("did not pass").with("ok", true.into());
        let copy = Value::from(map.without("status")).revealed();
        assert_eq!(copy.to_string(), r#"{"body":"<p>","ok":true}"#);
        assert_eq!(copy["json"].why_unreadable(), Some("not JSON"));
        assert_eq!(copy.get(ANY_KEY), None);
        assert_eq!(map.with("json", 1.into()).get("json"), Some(&1.into()));
        assert_eq!(map.without("json").get("json"), None);
    }
}
