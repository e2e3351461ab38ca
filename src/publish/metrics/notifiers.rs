//! Each Notifier's delivery status.

use std::collections::BTreeMap;
use std::io;

use super::exposition::{Exposition, Family, flag, seconds, with_label};
use crate::notify::Report;
use crate::spec::Key;

const FAMILIES: &[Family<Report>] = &[
    (
        "canaryd_notifier_failing",
        "1 while the Notifier cannot deliver.",
        |it| Some(flag(it.error.is_some())),
    ),
    (
        "canaryd_notifier_queued",
        "Notifications that wait to be delivered.",
        |it| Some(it.queued as f64),
    ),
    (
        "canaryd_notifier_delivered_total",
        "Notifications that were delivered. One message may hold many.",
        |it| Some(it.totals.delivered as f64),
    ),
    (
        "canaryd_notifier_dropped_total",
        "Notifications that were given up.",
        |it| Some(it.totals.dropped as f64),
    ),
    (
        "canaryd_notifier_failed_attempts_total",
        "Attempts to send a message that failed.",
        |it| Some(it.totals.failed_attempts as f64),
    ),
    (
        "canaryd_notifier_last_delivery_timestamp_seconds",
        "When this replica last delivered a message.",
        |it| it.totals.last_delivery.map(seconds),
    ),
];

impl Exposition<'_> {
    pub(super) fn notifiers(&mut self, reports: &BTreeMap<Key, Report>) -> io::Result<()> {
        let labelled = reports.iter().map(|(key, report)| {
            let namespace = with_label("", "notifier_namespace", &key.namespace);
            (with_label(&namespace, "notifier", &key.name), report)
        });
        self.families(FAMILIES, &Vec::from_iter(labelled))
    }
}
