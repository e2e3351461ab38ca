//! A Canary's incidents into its status, and back for the replica that takes it over. No I/O.

use std::collections::HashMap;
use std::sync::Arc;

use super::status;
use crate::incidents::{
    Cause, FIXED_LABELS, Group, Incident, IncidentId, Member, Membership, StepId, Targets,
};
use crate::registry;
use crate::spec::Key;
use crate::value::Map;

/// With the spec and the rest of the status, these must fit in etcd's 1.5 MiB.
const MAX_INCIDENT_BYTES: usize = 256 << 10;
const MAX_NAME_BYTES: usize = 64 << 10;
const FIELD_NAMES: usize = 250;

/// Shared incidents come first, and then the critical ones, in case there is no room for all.
pub(super) fn describe(memberships: &[Membership]) -> Vec<status::Incident> {
    let mut places: HashMap<IncidentId, usize> = HashMap::new();
    let mut incidents: Vec<(&Incident, Vec<&Member>)> = Vec::new();
    for Membership { member, incident } in memberships {
        let place = *places.entry(incident.id).or_insert(incidents.len());
        match incidents.get_mut(place) {
            Some((_, members)) => members.push(member),
            None => incidents.push((incident, vec![member])),
        }
    }
    incidents.sort_by_key(|(it, _)| (it.cause, std::cmp::Reverse(it.severity)));
    let (mut budget, mut name_budget) = (MAX_INCIDENT_BYTES, MAX_NAME_BYTES);
    let fit = |(incident, members): (&Incident, Vec<&Member>)| {
        let written = describe_one(incident, &members, &mut name_budget);
        let labels = written
            .labels
            .iter()
            .flat_map(|(name, value)| [name, value]);
        let first_names = written
            .targets
            .iter()
            .flat_map(|it| [&it.step].into_iter().chain(it.names.first()));
        let texts = labels
            .chain(first_names)
            .chain([&written.subject, &written.message]);
        budget =
            budget.checked_sub(FIELD_NAMES + texts.map(|text| text.len() + 3).sum::<usize>())?;
        Some(written)
    };
    incidents.into_iter().map_while(fit).collect()
}

fn describe_one(incident: &Incident, members: &[&Member], budget: &mut usize) -> status::Incident {
    let of_step = |members: &[&Member]| {
        let (first, others) = members.split_first()?;
        let others = others.iter().map_while(|member| {
            *budget = budget.checked_sub(member.target.len() + 3)?;
            Some(member)
        });
        Some(status::Targets {
            step: first.step.name.to_string(),
            r#type: first.step.r#type.into(),
            count: members.len(),
            names: [first]
                .into_iter()
                .chain(others)
                .map(|it| it.target.to_string())
                .collect(),
        })
    };
    let labels = incident.labels().into_iter();
    status::Incident {
        id: incident.id.to_string(),
        cause: incident.cause,
        subject: incident.subject.to_string(),
        severity: incident.severity,
        state: incident.impact,
        opening_reason: incident.opening_reason,
        reason: incident.reason,
        message: incident.steady_message.to_string(),
        labels: labels
            .map(|(name, value)| (name.into(), value.into()))
            .collect(),
        started_at: incident.started_at,
        targets: match incident.cause {
            Cause::Target => Vec::new(),
            _ => members
                .chunk_by(|one, next| one.step == next.step)
                .filter_map(of_step)
                .collect(),
        },
    }
}

/// An incident that cannot be read is left out. Its targets get new ones at their next results.
pub(super) fn restore(canary: &Key, written: &[status::Incident]) -> Vec<Membership> {
    let memberships = written
        .iter()
        .filter_map(|incident| restore_one(canary, incident));
    memberships.flatten().collect()
}

fn restore_one(canary: &Key, written: &status::Incident) -> Option<Vec<Membership>> {
    let step_id = |name: &str, r#type: &str| {
        Some(Arc::new(StepId {
            canary: canary.clone(),
            name: name.into(),
            r#type: registry::action(r#type)?.name,
        }))
    };
    let subject: Arc<str> = written.subject.as_str().into();
    let mut members = Vec::new();
    let targets = if written.cause == Cause::Target {
        let step = step_id(written.labels.get("step")?, written.labels.get("type")?)?;
        let own = written
            .labels
            .iter()
            .filter(|(name, _)| !FIXED_LABELS.contains(&name.as_str()));
        let labels = Map::from_iter(own.map(|(name, value)| (name, value.as_str().into())));
        members.push(Member {
            step: step.clone(),
            target: subject.clone(),
        });
        Targets::One { step, labels }
    } else {
        for targets in &written.targets {
            let step = step_id(&targets.step, &targets.r#type)?;
            members.extend(targets.names.iter().map(|name| Member {
                step: step.clone(),
                target: name.as_str().into(),
            }));
        }
        Targets::Many(Arc::new(Group {
            labels: written.labels.clone().into_iter().collect(),
            first: members.iter().take(Group::LISTED).cloned().collect(),
            count: (written.targets.iter()).fold(0, |sum, it| it.count.saturating_add(sum)),
        }))
    };
    let message: Arc<str> = written.message.as_str().into();
    let (id, started_at) = (written.id.parse().ok()?, written.started_at);
    let incident = Arc::new(Incident {
        severity: written.severity,
        impact: written.state,
        opening_reason: written.opening_reason,
        steady_message: message.clone(),
        message,
        ..Incident::new(
            id,
            written.cause,
            subject,
            started_at,
            written.reason,
            targets,
        )
    });
    let holding = |member| Membership {
        member,
        incident: incident.clone(),
    };
    Some(members.into_iter().map(holding).collect())
}
