//! The part of a Canary's or a target's view that comes from the history.

use serde::Serialize;

use super::cache::Answer;
use super::outages::Listing;
use super::period::Chosen;
use super::query::Query;
use super::record::Record;

#[derive(Serialize)]
pub(super) struct Past<'a> {
    /// None while it is being read, or cannot be.
    record: Option<&'a Record>,
    outages: Option<Listing<'a>>,
    /// Why the period that was asked for is none.
    period_error: Option<String>,
}

impl<'a> Past<'a> {
    pub(super) fn new(answer: &'a Answer<Record>, query: &Query) -> Past<'a> {
        let canary = query.canary().map(|key| key.to_string());
        let search = query.search().after(&[&canary.unwrap_or_default()]);
        Past {
            record: answer.value(),
            outages: answer.value().map(|it| it.outages.list(query, &search)),
            period_error: Chosen::parse(query).err(),
        }
    }
}
