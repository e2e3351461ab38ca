//! Availability for each target, or for each value of some labels.

use std::collections::{BTreeMap, HashSet};

use super::{Database, Error, Period, Scope, Source, Tally, Timeline};
use crate::incidents::{IncidentId, Labels};
use crate::spec::Key;

pub(crate) struct AvailabilityQuery {
    pub(crate) period: Period,
    pub(crate) canary: Option<Key>,
    /// The labels to group by. None gives one row for each target.
    pub(crate) by: Option<Vec<String>>,
}

pub(crate) struct Row {
    pub(crate) labels: Labels,
    pub(crate) tally: Tally,
    pub(crate) incidents: usize,
}

#[derive(Default)]
struct Sum {
    tally: Tally,
    incidents: HashSet<IncidentId>,
}

impl Database {
    /// Returns the rows sorted by their labels. Without a `source`, it reads every source.
    pub(crate) fn availability(
        &self,
        source: Option<&Source>,
        query: &AvailabilityQuery,
    ) -> Result<Vec<Row>, Error> {
        let (scope, period) = (
            query.canary.as_ref().map_or(Scope::All, Scope::Canary),
            query.period,
        );
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let Some(by) = &query.by else {
            let mut rows = Vec::new();
            self.timelines(source, scope, period, |timeline| {
                let mut sum = Sum::default();
                sum.add(&timeline, period);
                rows.push(sum.into_row(timeline.target.all_labels().map(owned).collect()));
            })?;
            rows.sort_by(|left, right| left.labels.cmp(&right.labels));
            return Ok(rows);
        };
        let mut sums: BTreeMap<Labels, Sum> = BTreeMap::new();
        self.timelines_of_checks(source, scope, period, |timeline| {
            let labels = by
                .iter()
                .map(|name| owned((name, timeline.target.label(name).unwrap_or_default())));
            sums.entry(labels.collect())
                .or_default()
                .add(&timeline, period);
        })?;
        Ok(sums
            .into_iter()
            .map(|(labels, sum)| sum.into_row(labels))
            .collect())
    }

    /// Like `timelines`, but omits the lookups and outputs of each Canary that has checks. In a
    /// sum, a lookup that works would otherwise offset a site that is down.
    pub(crate) fn timelines_of_checks(
        &self,
        source: Option<&Source>,
        scope: Scope,
        period: Period,
        mut each: impl FnMut(Timeline),
    ) -> Result<(), Error> {
        let (mut others, mut with_checks) = (Vec::new(), HashSet::new());
        self.timelines(source, scope, period, |timeline| {
            match timeline.target.is_check() {
                true => {
                    with_checks.insert(timeline.target.canary.clone());
                    each(timeline);
                }
                false => others.push(timeline),
            }
        })?;
        others
            .into_iter()
            .filter(|it| !with_checks.contains(&it.target.canary))
            .for_each(each);
        Ok(())
    }
}

impl Sum {
    fn add(&mut self, timeline: &Timeline, period: Period) {
        self.tally += timeline.tally(period);
        self.incidents
            .extend(timeline.spans.iter().filter_map(|span| span.incident));
    }

    fn into_row(self, labels: Labels) -> Row {
        Row {
            labels,
            tally: self.tally,
            incidents: self.incidents.len(),
        }
    }
}
