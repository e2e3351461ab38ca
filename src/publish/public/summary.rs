//! Everything that is public about a page. It is served as `summary.json`, and the HTML and the
//! feed are made from it.

use jiff::Timestamp;
use serde::Serialize;

use super::component_history::{self, ComponentHistory};
use super::condition::Condition;
use super::format;
use super::history::PageHistory;
use super::live::Live;
use super::selection::{Naming, Selection};
use crate::history::{DAY, Millis, Period, to_timestamp};
use crate::spec::StatusPage;

/// This limit is divided equally among a page's `componentsFrom`.
const MAX_FOUND: usize = 100;
const MAX_OUTAGES: usize = 20;
/// Older history still gives the days and outages, but not the current states.
const RECENT: Millis = 15_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary<'a> {
    pub(super) title: &'a str,
    description: Option<&'a str>,
    pub(super) state: Condition,
    pub(super) updated_at: Timestamp,
    pub(super) has_history: bool,
    /// The history before this time was made up by the demo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) made_up_until: Option<Timestamp>,
    pub(super) groups: Vec<Group<'a>>,
    /// The notices that have not ended, sorted by their start.
    notices: Vec<Notice<'a>>,
}

#[derive(Serialize)]
pub(super) struct Group<'a> {
    pub(super) name: &'a str,
    /// This includes the omitted components.
    state: Condition,
    pub(super) components: Vec<Component>,
    omitted: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Component {
    pub(super) name: String,
    pub(super) state: Condition,
    availability: Option<f64>,
    known_share: f64,
    /// Oldest first.
    pub(super) days: Vec<Day>,
    /// The latest, newest first.
    pub(super) outages: Vec<Outage>,
    outage_count: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Day {
    pub(super) date: jiff::civil::Date,
    pub(super) state: Condition,
    availability: Option<f64>,
    known_share: f64,
    #[serde(skip)]
    pub(super) times: component_history::Day,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outage {
    pub(super) state: Condition,
    pub(super) started_at: Timestamp,
    pub(super) ended_at: Option<Timestamp>,
    pub(super) duration_seconds: i64,
    /// If this is false and there is no end, its targets have not been checked since.
    pub(super) ongoing: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) made_up: bool,
}

#[derive(Serialize)]
struct Notice<'a> {
    title: &'a str,
    text: Option<&'a str>,
    from: Timestamp,
    until: Option<Timestamp>,
    upcoming: bool,
}

/// What a summary is made from, beside its StatusPage.
pub(super) struct Sources<'a> {
    pub(super) live: Live<'a>,
    /// None while the store is unavailable.
    pub(super) past: Option<&'a PageHistory>,
    pub(super) made_up_until: Option<Timestamp>,
}

impl<'a> Summary<'a> {
    pub(super) fn new(page: &'a StatusPage, selections: &[Selection], from: &Sources) -> Self {
        let now = from.live.now;
        let finders = page.groups.iter().filter(|it| it.components_from.is_some());
        let max_found = MAX_FOUND / finders.count().max(1);
        let group = |(index, written): (usize, &'a crate::spec::ComponentGroup)| {
            let own = selections.iter().enumerate();
            let own = own.filter(|(_, selection)| selection.group == index);
            from.group(&written.name, own, max_found)
        };
        let groups = Vec::from_iter(page.groups.iter().enumerate().map(group));
        let notices = page.notices.iter().map(|notice| Notice {
            title: &notice.title,
            text: notice.text.as_deref(),
            from: notice.from.0,
            until: notice.until.map(|it| it.0),
            upcoming: notice.from.0 > now,
        });
        let mut notices = Vec::from_iter(notices.filter(|it| it.until.is_none_or(|end| end > now)));
        notices.sort_by_key(|notice| notice.from);
        Summary {
            title: &page.title,
            description: page.description.as_deref(),
            state: Condition::of_all(groups.iter().map(|group| group.state)),
            updated_at: now,
            has_history: from.past.is_some(),
            made_up_until: from.made_up_until,
            groups,
            notices,
        }
    }
}

impl Sources<'_> {
    fn group<'a, 's>(
        &self,
        name: &'a str,
        selections: impl Iterator<Item = (usize, &'s Selection)>,
        max_found: usize,
    ) -> Group<'a> {
        let now = self.live.now.as_millisecond();
        let (mut components, mut states) = (Vec::new(), Vec::new());
        let is_recent = self.past.is_some_and(|it| now - it.window.until <= RECENT);
        for (index, selection) in selections {
            let histories = self.past.and_then(|past| past.histories.get(index));
            let found = self.live.states(selection, histories.filter(|_| is_recent));
            let mut found = Vec::from_iter(found.into_iter().map(|it| (it.0, it.1.condition())));
            if found.is_empty() {
                found.push((name.to_owned(), Condition::Unknown));
            }
            states.extend(found.iter().map(|(_, state)| *state));
            if matches!(selection.naming, Naming::ByLabel(_)) {
                // The healthiest components are the ones that are omitted.
                found.sort_by_key(|(_, state)| std::cmp::Reverse(*state));
                found.truncate(max_found);
                found.sort_by_cached_key(|(name, _)| name.to_lowercase());
            }
            components.extend(found.into_iter().map(|(name, state)| {
                let record = histories.and_then(|histories| histories.get(&name));
                self.component(name, state, record)
            }));
        }
        Group {
            name,
            state: Condition::of_all(states.iter().copied()),
            omitted: states.len() - components.len(),
            components,
        }
    }

    fn component(
        &self,
        name: String,
        state: Condition,
        record: Option<&ComponentHistory>,
    ) -> Component {
        let today = || component_history::window(self.live.now.as_millisecond());
        let window = self.past.map_or_else(today, |past| past.window);
        let sum = record.unwrap_or(&ComponentHistory::default()).sum(window);
        let day = |(index, times): (usize, &component_history::Day)| Day {
            date: format::in_utc(to_timestamp(window.from + index as Millis * DAY)).date(),
            state: times.condition(),
            availability: times.targets.availability(),
            known_share: times.known_share(),
            times: *times,
        };
        let latest = sum.outages.iter().rev().take(MAX_OUTAGES);
        let whole = sum.whole();
        Component {
            name,
            state,
            availability: whole.targets.availability(),
            known_share: whole.known_share(),
            days: sum.days.iter().enumerate().map(day).collect(),
            outages: latest.map(|it| self.outage(it, window)).collect(),
            outage_count: sum.outages.len(),
        }
    }

    fn outage(&self, outage: &component_history::Outage, window: Period) -> Outage {
        let started_at = to_timestamp(outage.period.from);
        Outage {
            state: outage.worst,
            started_at,
            ended_at: outage.has_ended.then(|| to_timestamp(outage.period.until)),
            duration_seconds: (outage.period.length() + 999) / 1000,
            ongoing: outage.period.until == window.until,
            made_up: self.made_up_until.is_some_and(|until| started_at < until),
        }
    }
}
