//! The series of open incidents. Alerts are built on them, so an incident's labels must not change.

use std::io;

use super::exposition::{Exposition, push_label, seconds, with_label};
use crate::incidents::{Board, Cause, Impact, Incident, Incidents, Membership, Severity, StepId};

/// The labels that these series add. An older spec may use one of these names for a label of its
/// own.
const ADDED_LABELS: [&str; 9] = [
    "severity",
    "incident_cause",
    "incident_subject",
    "incident_state",
    "incident_message",
    "incident_url",
    "incident_provisional",
    "certificate_fingerprint",
    "certificate_subject",
];

impl Exposition<'_> {
    pub(super) fn incidents(&mut self, incidents: &Incidents) -> io::Result<()> {
        let board = incidents.board();
        let own = || board.open.iter().filter(|incident| !incident.is_elsewhere);
        self.begin(
            "canaryd_incident_start_timestamp_seconds",
            "When an open incident's first failed result came.",
        );
        for incident in own() {
            self.sample("", identity(incident), seconds(incident.started_at))?;
        }
        self.begin(
            "canaryd_incident_info",
            "Always 1, with what an alert says of an open incident.",
        );
        for incident in own() {
            let mut labels = identity(incident);
            push_label(&mut labels, "incident_state", incident.impact.name());
            push_label(&mut labels, "incident_message", &incident.steady_message);
            push_label(&mut labels, "incident_url", &incidents.url_of(incident));
            if incident.is_provisional {
                push_label(&mut labels, "incident_provisional", "true");
            }
            if let Some(certificate) = &incident.certificate {
                push_label(
                    &mut labels,
                    "certificate_fingerprint",
                    &certificate.fingerprint(),
                );
            }
            self.sample("", labels, 1.0)?;
        }
        self.begin(
            "canaryd_incident_targets",
            "How many targets a shared incident has.",
        );
        for incident in own().filter(|incident| incident.cause != Cause::Target) {
            self.sample("", identity(incident), incident.target_count() as f64)?;
        }
        self.begin(
            "canaryd_step_shared_targets",
            "How many of the step's targets are down in a shared incident, if any are.",
        );
        self.count_by_step(&board, |it| {
            it.cause != Cause::Target && it.impact != Impact::Degraded
        })?;
        self.begin(
            "canaryd_step_critical_targets",
            "How many of the step's targets are down in a critical incident of their own, if any are.",
        );
        self.count_by_step(&board, |it| {
            (it.cause, it.severity, it.impact) == (Cause::Target, Severity::Critical, Impact::Down)
                && !it.is_provisional
        })
    }

    fn count_by_step(&mut self, board: &Board, counts: fn(&Incident) -> bool) -> io::Result<()> {
        let is_same_step =
            |one: &Membership, next: &Membership| one.member.step == next.member.step;
        for memberships in board
            .own_memberships()
            .flat_map(|all| all.chunk_by(is_same_step))
        {
            let mut counted = memberships.iter().filter(|it| counts(&it.incident));
            if let Some(first) = counted.next() {
                self.sample(
                    "",
                    step_labels(&first.member.step),
                    (1 + counted.count()) as f64,
                )?;
            }
        }
        Ok(())
    }
}

fn step_labels(step: &StepId) -> String {
    let mut labels = with_label("", "canary_namespace", &step.canary.namespace);
    push_label(&mut labels, "canary", &step.canary.name);
    push_label(&mut labels, "step", &step.name);
    with_label(&labels, "type", step.r#type)
}

fn identity(incident: &Incident) -> String {
    let mut own = incident.labels();
    // A critical incident's `severity: warning` label has since been removed from the spec.
    // Exporting it would keep turning the alert into a warning.
    own.retain(|label| *label != ("severity", "warning") || incident.severity == Severity::Warning);
    let mut labels = exported(&own);
    push_label(&mut labels, "severity", incident.severity.name());
    push_label(&mut labels, "incident_cause", incident.cause.name());
    push_label(&mut labels, "incident_subject", &incident.subject);
    with_label(&labels, "reason", incident.opening_reason.name())
}

/// Prefixes a conflicting name with `exported_` until it is unique, as Prometheus does.
pub(super) fn exported(labels: &[(&str, &str)]) -> String {
    let mut text = String::new();
    for (name, value) in labels {
        if !ADDED_LABELS.contains(name) {
            push_label(&mut text, name, value);
            continue;
        }
        let mut renamed = format!("exported_{name}");
        while labels.iter().any(|(other, _)| *other == renamed) {
            renamed.insert_str(0, "exported_");
        }
        push_label(&mut text, &renamed, value);
    }
    text
}
