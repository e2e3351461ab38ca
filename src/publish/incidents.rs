//! Incidents as the API gives them.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::report::write_json;
use super::routes::Published;
use crate::history::History;
use crate::incidents::{Board, Incident, IncidentId, Summary};

const DEFAULT_LIMIT: usize = 1_000;
const MAX_LIMIT: usize = 10_000;

/// The parameters of one page of the list.
pub(super) struct IncidentQuery {
    with_ended: bool,
    limit: usize,
    /// The rank of the previous page's last incident, which may have ended since.
    after: Option<(Reverse<Timestamp>, IncidentId)>,
}

impl IncidentQuery {
    pub(super) fn parse(query: &str) -> Result<IncidentQuery, String> {
        let mut listing = IncidentQuery {
            with_ended: false,
            limit: DEFAULT_LIMIT,
            after: None,
        };
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            match (&*name, &*value) {
                ("state", "open" | "all") => listing.with_ended = value == "all",
                ("state", _) => return Err("state is open or all".into()),
                ("limit", _) => {
                    let limit = value.parse().ok().filter(|it| (1..=MAX_LIMIT).contains(it));
                    listing.limit = limit.ok_or("limit is a number from 1 to 10000")?;
                }
                ("after", _) => {
                    let after =
                        read_cursor(&value).ok_or("after takes the `next` of an earlier answer")?;
                    listing.after = Some(after);
                }
                _ => {
                    return Err(format!(
                        "unknown parameter {name:?}: there are state, limit and after"
                    ));
                }
            }
        }
        Ok(listing)
    }

    pub(super) fn write(&self, published: &Published, out: &mut dyn Write) -> io::Result<()> {
        #[derive(Serialize)]
        struct Page {
            incidents: Vec<Summary>,
            total: usize,
            #[serde(skip_serializing_if = "Option::is_none")]
            next: Option<String>,
        }

        let incidents = &*published.incidents;
        let board = incidents.board();
        let (stored, stored_total) = self.stored(&published.history, &board);
        let lists = [
            &board.open[..],
            if self.with_ended { &board.ended } else { &[] },
        ];
        let mut page = Vec::new();
        for list in lists {
            let start = list.partition_point(|it| Some(it.rank()) <= self.after);
            page.extend(list.iter().skip(start).take(self.limit + 1));
        }
        page.extend(&stored);
        page.sort_by_key(|incident| incident.rank());
        page.dedup_by_key(|incident| incident.id);
        let has_more = page.len() > self.limit;
        page.truncate(self.limit);
        let page = Page {
            total: lists.iter().map(|list| list.len()).sum::<usize>() + stored_total,
            next: page.last().filter(|_| has_more).map(|last| cursor(last)),
            incidents: page
                .iter()
                .map(|it| Summary::new(it, &incidents.site))
                .collect(),
        };
        write_json(&page, out)
    }

    /// Returns the next page of ended incidents from the history, and how many it has that are not
    /// on the board. If the history cannot be read, both are empty.
    fn stored(
        &self,
        History {
            database, source, ..
        }: &History,
        board: &Board,
    ) -> (Vec<Arc<Incident>>, usize) {
        let read = || {
            let page = database
                .ended_incidents(source, None, self.after, self.limit + 1)
                .ok()?;
            Some((
                page,
                database.count_ended_incidents(source, &board.ended).ok()?,
            ))
        };
        self.with_ended.then(read).flatten().unwrap_or_default()
    }
}

fn cursor(incident: &Incident) -> String {
    format!("{}_{}", incident.started_at.as_nanosecond(), incident.id)
}

fn read_cursor(text: &str) -> Option<(Reverse<Timestamp>, IncidentId)> {
    let (time, id) = text.split_once('_')?;
    let time = Timestamp::from_nanosecond(time.parse::<i64>().ok()?.into()).ok()?;
    Some((Reverse(time), id.parse().ok()?))
}
