//! Reads the history of a page's components, each Canary once.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::component_history::{self, ComponentHistory};
use super::selection::{self, ByName, Candidate, Selection, update};
use crate::history::{Error, Period, Scope, Source};
use crate::publish::routes::Published;

pub(super) struct PageHistory {
    /// The window ends at the time of the read.
    pub(super) window: Period,
    /// One entry for each selection.
    pub(super) histories: Vec<ByName<ComponentHistory>>,
}

impl PageHistory {
    /// It blocks.
    pub(super) fn read(
        published: &Published,
        selections: &[Selection],
    ) -> Result<PageHistory, Error> {
        let (database, own) = (&published.history.database, &published.history.source);
        let window = component_history::window(Timestamp::now().as_millisecond());
        let mut histories = Vec::from_iter(selections.iter().map(|_| ByName::new()));
        let mut changes = Vec::new();
        // Under the operator, another shard may run the Canary now, or may have run it earlier.
        let source = own.lease.is_empty().then_some(own);
        for canary in BTreeSet::from_iter(selections.iter().map(|it| &it.canary)) {
            let state = published.store.get(canary).map(|slot| slot.state());
            let run = state.as_ref().and_then(|it| it.last_run());
            let has_checks = run.is_none_or(|run| selection::has_checks(run));
            let of_canary = selections.iter().zip(&mut histories);
            let mut of_canary = Vec::from_iter(of_canary.filter(|it| it.0.canary == *canary));
            database.timelines(source, Scope::Canary(canary), window, |timeline| {
                let target = &timeline.target;
                if !is_of_same_release(&target.source, own) {
                    return;
                }
                let is_check = target.is_check();
                component_history::changes_of(&timeline, window, &mut changes);
                for (selection, histories) in &mut of_canary {
                    if selection.takes_step(&target.step, is_check, has_checks)
                        && let Some(name) = selection.component_of(Candidate::Stored(target))
                    {
                        update(histories, name, |record: &mut ComponentHistory| {
                            record.add(&changes)
                        });
                    }
                }
            })?;
        }
        Ok(PageHistory { window, histories })
    }
}

/// The shards of one release have their Leases in one namespace. Another location has its own
/// history of a Canary.
fn is_of_same_release(one: &Source, other: &Source) -> bool {
    one.location == other.location && one.lease.split('/').next() == other.lease.split('/').next()
}
