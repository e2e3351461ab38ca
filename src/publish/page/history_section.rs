//! The part of a Canary's or a target's view that comes from the history.

use serde::Serialize;

use super::cache::Cached;
use super::history::HistoryView;
use super::outages::OutageList;
use super::period::ChosenPeriod;
use super::query::Query;

#[derive(Serialize)]
pub(super) struct HistorySection<'a> {
    /// None while the history is being read, or cannot be read.
    record: Option<&'a HistoryView>,
    outages: Option<OutageList<'a>>,
    /// Why the requested period is invalid.
    period_error: Option<String>,
}

impl<'a> HistorySection<'a> {
    pub(super) fn new(answer: &'a Cached<HistoryView>, query: &Query) -> HistorySection<'a> {
        let canary = query.canary().map(|key| key.to_string());
        let search = query.search().without(&[&canary.unwrap_or_default()]);
        HistorySection {
            record: answer.value(),
            outages: answer.value().map(|it| it.outages.list(query, &search)),
            period_error: ChosenPeriod::parse(query).err(),
        }
    }
}
