//! The entries of a page's Atom feed: its notices, past ones too, and its latest outages.

use jiff::Timestamp;
use serde::Serialize;

use super::format;
use super::summary::{Component, Outage, Summary};
use crate::results::text;
use crate::spec::{Key, Notice};

const MAX_OUTAGES: usize = 100;

#[derive(Serialize)]
pub(super) struct Feed {
    id: String,
    updated: Timestamp,
    entries: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    id: String,
    title: String,
    text: String,
    updated: Timestamp,
}

impl Feed {
    /// `loaded_at` dates a notice that has not begun, since readers hide entries from the future.
    pub(super) fn new(
        key: &Key,
        summary: &Summary,
        notices: &[Notice],
        loaded_at: Timestamp,
    ) -> Feed {
        let mut entries = Vec::new();
        for group in &summary.groups {
            for component in &group.components {
                let outages = component.outages.iter();
                entries.extend(outages.map(|it| of_outage(key, group.name, component, it)));
            }
        }
        let newest_first = |entry: &Entry| std::cmp::Reverse(entry.updated);
        entries.sort_by_key(newest_first);
        entries.truncate(MAX_OUTAGES);
        let notice = |it| of_notice(key, it, summary.updated_at, loaded_at);
        entries.extend(notices.iter().map(notice));
        entries.sort_by_key(newest_first);
        Feed {
            id: id(key, &[summary.title]),
            updated: entries.first().map_or(loaded_at, |entry| entry.updated),
            entries,
        }
    }
}

fn of_outage(key: &Key, group: &str, component: &Component, outage: &Outage) -> Entry {
    let (start, length) = (
        format::time(outage.started_at),
        format::length(outage.duration_seconds),
    );
    let (stage, text) = match outage.ended_at {
        Some(_) => (
            "ended",
            format!("It began on {start}, and lasted {length}."),
        ),
        None if outage.ongoing => ("ongoing", format!("It began on {start}.")),
        None => ("end not known", format!("It began on {start}.")),
    };
    let mark = if outage.made_up { "[Made up] " } else { "" };
    let (name, what) = (&component.name, format::name(outage.state));
    Entry {
        id: id(key, &[group, name, &outage.started_at.to_string()]),
        title: format!("{mark}{group} / {name}: {what} ({stage})"),
        text,
        updated: outage.ended_at.unwrap_or(outage.started_at),
    }
}

fn of_notice(key: &Key, notice: &Notice, now: Timestamp, loaded_at: Timestamp) -> Entry {
    let from = notice.from.0;
    let when = match notice.until {
        Some(until) => format::period(from, until.0),
        None => format!("From {}", format::time(from)),
    };
    Entry {
        id: id(key, &[&notice.title, &from.to_string()]),
        title: notice.title.clone(),
        text: match &notice.text {
            Some(text) => format!("{when}: {text}"),
            None => when,
        },
        updated: if from > now { loaded_at } else { from },
    }
}

/// An entry's id is the same on every replica, and at every address of the page.
fn id(key: &Key, parts: &[&str]) -> String {
    let hash = text::sha256(format!("{key}\0{}", parts.join("\0")).as_bytes());
    format!("urn:canaryd:{}", &hash[..32])
}
