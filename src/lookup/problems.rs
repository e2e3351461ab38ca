//! A lookup's `problems`: one for each object of which something is left out, with the reason.

use std::collections::BTreeMap;

use super::query::join_first_few;
use super::subject::{Fault, name_of};
use crate::action::Demand;
use crate::results::{Failure, Field, Findings, Reason, Type, text};
use crate::value::Value;

pub(super) const PROBLEMS: &Field = &Field::new("problems", Type::List(&PROBLEM));

const PROBLEM: Type = Type::Record(&[
    ("object", Type::Map(&Type::Any)),
    ("message", Type::Text),
    ("broken", Type::Boolean),
]);

#[derive(Default)]
pub(super) struct Problems {
    pub(super) list: Value,
    pub(super) unserved: Value,
}

impl Problems {
    pub(super) fn of<'a>(faults: impl Iterator<Item = &'a Fault>) -> Problems {
        let mut by_object: BTreeMap<String, Vec<&Fault>> = BTreeMap::new();
        for fault in faults {
            // Each route of a Gateway reports that Gateway's bad annotation.
            let known = by_object.entry(name_of(&fault.object)).or_default();
            if !known.iter().any(|other| other.text == fault.text) {
                known.push(fault);
            }
        }
        let unserved = by_object.iter().flat_map(|(name, faults)| {
            let unserved = faults.iter().filter(|fault| fault.is_unserved);
            unserved.map(move |fault| format!("{name} {}", fault.text))
        });
        Problems {
            unserved: unserved.collect(),
            list: by_object.into_iter().filter_map(problem).collect(),
        }
    }

    /// Returns the text that ends a step's message.
    pub(super) fn remarks(&self) -> String {
        match self.messages(|_| true).as_slice() {
            [] => String::new(),
            messages => format!(": {}", join_first_few(messages)),
        }
    }

    /// Sets `problems`. A Canary that checks `items` and never reads `problems` would pass while an
    /// object is broken, so in that case the lookup itself is degraded.
    pub(super) fn report(&self, items: &Field, demand: &Demand, found: &mut Findings) {
        found.set(PROBLEMS, self.list.clone());
        let broken = self.messages(|problem| problem["broken"].as_bool() == Some(true));
        let is_iterated = |field: &Field| demand.iterated.contains(field.name);
        if is_iterated(items) && !is_iterated(PROBLEMS) && !broken.is_empty() {
            let warning = Failure::new(Reason::Unhealthy, join_first_few(&broken));
            found.warning = Some(Box::new(warning));
        }
    }

    fn messages(&self, is_wanted: fn(&Value) -> bool) -> Vec<String> {
        let wanted = self.list.items().iter().filter(|it| is_wanted(it));
        let messages = wanted.filter_map(|problem| problem["message"].as_str());
        messages.map(String::from).collect()
    }
}

fn problem((name, mut faults): (String, Vec<&Fault>)) -> Option<Value> {
    faults.sort_by_key(|fault| !fault.is_broken);
    let texts = Vec::from_iter(faults.iter().map(|fault| fault.text.as_str()));
    let message = text::message(&format!("{name} {}", texts.join("; it also ")));
    Some(Value::map([
        ("broken", faults.first()?.is_broken.into()),
        ("message", message.into()),
        ("object", faults.last()?.object.clone().into()),
    ]))
}
