//! The daemon's own status, which is shown above and below every view.

use jiff::Timestamp;
use serde::Serialize;

use super::cache::Cached;
use super::history_cache::HistorySummary;
use crate::history::Millis;
use crate::publish::routes::Published;

const SPEC_ERRORS_SHOWN: usize = 20;
const NOTIFIERS_SHOWN: usize = 5;
/// A clock that is being adjusted may step back a little, which is not worth a notice.
const NOTABLE_LAG: Millis = 2_000;

#[derive(Serialize)]
pub(super) struct Daemon {
    pub(super) is_ready: bool,
    /// Why the scheduler has stalled, if it has.
    stall: Option<String>,
    has_bad_spec: bool,
    /// The first errors, and how many there are in all.
    spec_errors: Vec<String>,
    spec_error_count: usize,
    /// The first Notifiers that cannot deliver, and how many there are.
    failing_notifiers: Vec<FailingNotifier>,
    failing_notifier_count: usize,
    is_standby: bool,
    now: Timestamp,
    history: HistoryStatus,
}

#[derive(Serialize)]
struct FailingNotifier {
    name: String,
    error: String,
    queued: usize,
}

#[derive(Serialize)]
struct HistoryStatus {
    is_memory: bool,
    /// This replica is on standby, and cannot read the store that the leader writes.
    is_elsewhere: bool,
    known_from: Option<Timestamp>,
    made_up_until: Option<Timestamp>,
    /// Some part of this view is still being read.
    is_pending: bool,
    read_error: Option<String>,
    write_error: Option<String>,
    is_queue_full: bool,
    clock_lag: Option<Millis>,
}

/// The outcome of reading the history of a view's subject.
#[derive(Clone, Default)]
pub(super) struct ReadStatus {
    pub(super) is_pending: bool,
    pub(super) error: Option<String>,
}

impl<V> From<&Cached<V>> for ReadStatus {
    fn from(answer: &Cached<V>) -> ReadStatus {
        ReadStatus {
            is_pending: answer.is_pending(),
            error: answer.error().map(String::from),
        }
    }
}

impl Daemon {
    pub(super) fn new(
        published: &Published,
        summary: &Cached<HistorySummary>,
        own: ReadStatus,
    ) -> Daemon {
        let (errors, status) = (published.spec_errors(), published.history.status());
        let backend = &published.history.database.backend;

        let is_ready = published.is_ready();
        let notifiers = published.notifications.reports();
        let failing = notifiers.iter().filter_map(|(key, report)| {
            Some(FailingNotifier {
                error: report.error.clone()?,
                name: key.to_string(),
                queued: report.queued,
            })
        });
        Daemon {
            failing_notifiers: failing.clone().take(NOTIFIERS_SHOWN).collect(),
            failing_notifier_count: failing.count(),
            is_ready,
            stall: (published.health)().err(),
            has_bad_spec: published.has_bad_spec(),
            spec_errors: Vec::from_iter(errors.all.iter().take(SPEC_ERRORS_SHOWN).cloned()),
            spec_error_count: errors.all.len(),
            is_standby: published.is_standby(),
            now: Timestamp::now(),
            history: HistoryStatus {
                is_memory: backend.is_memory(),
                is_elsewhere: is_ready && published.is_standby() && !backend.is_server(),
                known_from: summary.value().and_then(|summary| summary.known_from),
                made_up_until: published.history.made_up_until(),
                is_pending: own.is_pending || summary.is_pending(),
                read_error: own.error.or(summary.error().map(String::from)),
                write_error: status.error,
                is_queue_full: status.is_queue_full,
                clock_lag: Some(status.clock_lag).filter(|lag| *lag > NOTABLE_LAG),
            },
        }
    }
}
