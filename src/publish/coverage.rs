//! Which Canary checks each object, or why none does, from the results of dry runs.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use serde::Serialize;

use crate::lookup::{Checkable, ObjectId};
use crate::registry;
use crate::results::{State, StepResult, text};
use crate::value::Value;

#[derive(Serialize)]
pub(crate) struct Coverage {
    pub(crate) covered: usize,
    pub(crate) total: usize,
    objects: Vec<Row>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    kind: String,
    namespace: String,
    name: String,
    checked_by: BTreeSet<String>,
    /// Why nothing checks the object, or which part of it is not checked.
    why: Option<String>,
}

/// The names of Canaries, by object.
type Canaries = HashMap<ObjectId, BTreeSet<String>>;

impl Coverage {
    pub(crate) fn new(mut objects: Vec<Checkable>, states: &[State]) -> Coverage {
        let (mut selecting, mut checking) = (Canaries::new(), Canaries::new());
        for state in states {
            let note = |canaries: &mut Canaries, item: &Value| {
                if let Some(id) = ObjectId::of(item.exposed()) {
                    canaries
                        .entry(id)
                        .or_default()
                        .insert(state.key.to_string());
                }
            };
            for step in state.run.iter().flat_map(|run| &run.steps) {
                let lists = ["resources", "endpoints", "certificates", "problems"];
                let found = lists.iter().flat_map(|list| step.value[list].items());
                found.for_each(|item| note(&mut selecting, item));
                checked_items(step).for_each(|item| note(&mut checking, item));
            }
        }
        let steps = states
            .iter()
            .flat_map(|state| &state.run)
            .flat_map(|run| &run.steps);
        let unselected = match steps
            .flat_map(StepResult::failures)
            .any(|it| it.answer.is_none())
        {
            true => "no lookup that got an answer selects it",
            false => "no lookup selects it",
        };
        objects.sort_by(|left, right| left.id.cmp(&right.id));
        let row = |object: Checkable| {
            let ids = object.children.iter().chain([&object.id]);
            let checked_by =
                BTreeSet::from_iter(ids.flat_map(|id| checking.get(id)).flatten().cloned());
            let why = match selecting.get(&object.id).and_then(BTreeSet::first) {
                _ if !checked_by.is_empty() => object.problem,
                _ if object.is_skipped => Some("it is skipped by canaryd.dev/skip".into()),
                None => Some(unselected.into()),
                Some(canary) => {
                    (object.problem).or(Some(format!("{canary} finds it, and no step checks it")))
                }
            };
            let ObjectId {
                kind,
                namespace,
                name,
                ..
            } = object.id;
            Row {
                kind,
                namespace,
                name,
                checked_by,
                why,
            }
        };
        let objects = Vec::from_iter(objects.into_iter().map(row));
        Coverage {
            covered: objects
                .iter()
                .filter(|it| !it.checked_by.is_empty())
                .count(),
            total: objects.len(),
            objects,
        }
    }

    /// Unchecked objects come last, next to the total.
    pub(crate) fn write_table(&self, out: &mut dyn Write) -> io::Result<()> {
        let name = |row: &Row| text::label(&format!("{} {}/{}", row.kind, row.namespace, row.name));
        let width = self
            .objects
            .iter()
            .map(|row| name(row).len())
            .max()
            .unwrap_or(0);
        let mut rows = Vec::from_iter(&self.objects);
        rows.sort_by_key(|row| row.checked_by.is_empty());
        for row in rows {
            let canaries = Vec::from_iter(row.checked_by.iter().cloned()).join(", ");
            let verdict = match (canaries.as_str(), &row.why) {
                ("", why) => format!("NOT CHECKED: {}", why.as_deref().unwrap_or_default()),
                (_, None) => format!("checked by {canaries}"),
                (_, Some(why)) => format!("checked by {canaries}, but {why}"),
            };
            writeln!(out, "{:width$}  {verdict}", name(row))?;
        }
        // This rounds down, so that partial coverage never reads 100%.
        let Some(percent) = (self.covered * 100).checked_div(self.total) else {
            return writeln!(
                out,
                "There is no route, load balancer or TLS Secret to count. A manifest that names no namespace is in default."
            );
        };
        writeln!(
            out,
            "{} of {} checked ({percent}%)",
            self.covered, self.total
        )
    }
}

/// Reporting an object's problem does not count as checking it, and neither does reading its
/// status.
fn checked_items(step: &StepResult) -> impl Iterator<Item = &Value> {
    let dials = registry::action(step.r#type).is_some_and(|kind| kind.dials);
    let is_check = dials || step.r#type == "certificate";
    (step.dry_items.iter()).filter(move |item| is_check && item.get("broken").is_none())
}
