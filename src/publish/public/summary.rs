//! All that is public of a page. It is `summary.json`, and the HTML and the feed are made from it.

use jiff::Timestamp;
use serde::Serialize;

use super::condition::Condition;
use super::live::Live;
use super::past::Past;
use super::record::{self, Record};
use super::selection::{Naming, Selection};
use super::words;
use crate::history::{DAY, Millis, Period, to_timestamp};
use crate::spec::StatusPage;

/// Shared equally by a page's `componentsFrom`.
const MOST_FOUND: usize = 100;
const MOST_OUTAGES: usize = 20;
/// History that is older has its days and outages shown, and says nothing of the present.
const RECENT: Millis = 15_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Summary<'a> {
    pub(super) title: &'a str,
    description: Option<&'a str>,
    pub(super) state: Condition,
    pub(super) updated_at: Timestamp,
    pub(super) has_history: bool,
    /// What is earlier was invented by the demo.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) made_up_until: Option<Timestamp>,
    pub(super) groups: Vec<Group<'a>>,
    /// Those that are not over, by their starts.
    notices: Vec<Notice<'a>>,
}

#[derive(Serialize)]
pub(super) struct Group<'a> {
    pub(super) name: &'a str,
    /// With those that are omitted.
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
    pub(super) times: record::Day,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Outage {
    pub(super) state: Condition,
    pub(super) started_at: Timestamp,
    pub(super) ended_at: Option<Timestamp>,
    pub(super) duration_seconds: i64,
    /// False with no end: its targets have not been checked since.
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
    /// None while the store is away.
    pub(super) past: Option<&'a Past>,
    pub(super) made_up_until: Option<Timestamp>,
}

impl<'a> Summary<'a> {
    pub(super) fn new(page: &'a StatusPage, selections: &[Selection], from: &Sources) -> Self {
        let now = from.live.now;
        let finders = page.groups.iter().filter(|it| it.components_from.is_some());
        let most_found = MOST_FOUND / finders.count().max(1);
        let group = |(index, written): (usize, &'a crate::spec::ComponentGroup)| {
            let own = selections.iter().enumerate();
            let own = own.filter(|(_, selection)| selection.group == index);
            from.group(&written.name, own, most_found)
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
        most_found: usize,
    ) -> Group<'a> {
        let now = self.live.now.as_millisecond();
        let (mut components, mut states) = (Vec::new(), Vec::new());
        let is_recent = self.past.is_some_and(|it| now - it.window.until <= RECENT);
        for (index, selection) in selections {
            let records = self.past.and_then(|past| past.records.get(index));
            let found = self.live.states(selection, records.filter(|_| is_recent));
            let mut found = Vec::from_iter(found.into_iter().map(|it| (it.0, it.1.condition())));
            if found.is_empty() {
                found.push((name.to_owned(), Condition::Unknown));
            }
            states.extend(found.iter().map(|(_, state)| *state));
            if matches!(selection.naming, Naming::ByLabel(_)) {
                // Those that are left out are the healthiest.
                found.sort_by_key(|(_, state)| std::cmp::Reverse(*state));
                found.truncate(most_found);
                found.sort_by_cached_key(|(name, _)| name.to_lowercase());
            }
            components.extend(found.into_iter().map(|(name, state)| {
                let record = records.and_then(|records| records.get(&name));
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

    fn component(&self, name: String, state: Condition, record: Option<&Record>) -> Component {
        let today = || record::window(self.live.now.as_millisecond());
        let window = self.past.map_or_else(today, |past| past.window);
        let sum = record.unwrap_or(&Record::default()).sum(window);
        let day = |(index, times): (usize, &record::Day)| Day {
            date: words::in_utc(to_timestamp(window.from + index as Millis * DAY)).date(),
            state: times.condition(),
            availability: times.targets.availability(),
            known_share: times.known_share(),
            times: *times,
        };
        let latest = sum.outages.iter().rev().take(MOST_OUTAGES);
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

    fn outage(&self, outage: &record::Outage, window: Period) -> Outage {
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
