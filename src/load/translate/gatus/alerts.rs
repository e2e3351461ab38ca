//! An endpoint's `alerts`, as its step's thresholds and as Notifiers.
//!
//! Each distinct destination becomes a Notifier, and the step's label `alerts` lists those that it
//! is to reach. It is one label, so that a shared incident has it only if all its targets agree.
//! Otherwise no Notifier accepts that incident, and it goes to each that accepts one of its targets.

use std::collections::{BTreeMap, BTreeSet};

use super::providers::{self, ProviderSettings};
use super::variables::{count, display_text, flag, millis};
use crate::diagnostic::Anchor;
use crate::load::translate::draft::Draft;
use crate::load::translate::names::{Params, UniqueNames, object_name, quoted};
use crate::load::translate::reader::Field;
use crate::load::translate::text::duration;
use crate::resolve::escape_text;
use crate::spec::Kind;

const DEFAULT_THRESHOLDS: [u32; 2] = [3, 2];
/// The settings that an alert inherits from its provider's `default-alert`.
const SETTINGS: [&str; 6] = [
    "enabled",
    "failure-threshold",
    "success-threshold",
    "description",
    "send-on-resolved",
    "minimum-reminder-interval",
];
const MAX_NOTIFIERS: usize = 1_000;
const SUPPORTED_PROVIDERS: &str = "canaryd sends to slack, discord, teams, teams-workflows, telegram, pushover, ntfy, pagerduty, email and custom";

pub(super) struct Alerting<'a> {
    /// The providers, by their names in lower case.
    providers: BTreeMap<String, Field<'a>>,
    used: BTreeSet<String>,
    names: UniqueNames,
    /// The name of each Notifier, keyed by the settings that it was made from.
    known: BTreeMap<String, String>,
    notifiers: Vec<Draft>,
}

impl<'a> Alerting<'a> {
    pub(super) fn new(sections: &[Field<'a>]) -> Alerting<'a> {
        let mut providers = BTreeMap::new();
        for (name, provider) in sections
            .iter()
            .flat_map(Field::entries)
            .filter(|(_, it)| it.is_set())
        {
            let defaults = provider.get("default-alert").fields();
            defaults.ignore_keys(&SETTINGS);
            defaults.ignore_keys(&["type"]);
            if providers
                .insert(name.to_ascii_lowercase(), provider.clone())
                .is_some()
            {
                provider.error_at(Anchor::Key, format!("another file sets up {name:?} too"));
            }
        }
        Alerting {
            providers,
            used: BTreeSet::new(),
            names: UniqueNames::default(),
            known: BTreeMap::new(),
            notifiers: Vec::new(),
        }
    }

    pub(super) fn apply(&mut self, list: &Field<'a>, group: &str, step: &mut Draft) {
        let (mut names, mut thresholds) = (BTreeSet::new(), Vec::new());
        for alert in list.items() {
            let fields = alert.fields();
            let written = fields.required("type");
            let kind = display_text(&written)
                .unwrap_or_default()
                .to_ascii_lowercase();
            let provider = self.providers.get(&kind).cloned();
            let defaults = provider.as_ref().map(|it| it.get("default-alert"));
            let get = |name| match (fields.get(name), &defaults) {
                (own, Some(defaults)) if own.value.is_null() => defaults.get(name),
                (own, _) => own,
            };
            let [
                enabled,
                failures,
                successes,
                description,
                resolved,
                reminder,
            ] = SETTINGS.map(get);
            let own = fields.get("provider-override");
            if !flag(&enabled, true) || kind.is_empty() {
                continue;
            }
            self.used.insert(kind.clone());
            thresholds.push([
                count(&failures).unwrap_or(DEFAULT_THRESHOLDS[0]),
                count(&successes).unwrap_or(DEFAULT_THRESHOLDS[1]),
            ]);
            step.set(
                "labels.description",
                display_text(&description).as_deref().map(escape_text),
                &description,
            );
            match provider {
                None => {
                    written.warn(format!("these files have no alerting.{kind}, so this alert goes nowhere, as in Gatus"));
                    names.insert(object_name(&kind, "alert"));
                }
                Some(provider) => names.extend(self.notifier(
                    &kind,
                    ProviderSettings::new(&provider, group, own),
                    &resolved,
                    &reminder,
                )),
            }
        }
        for (index, name) in ["failureThreshold", "successThreshold"]
            .into_iter()
            .enumerate()
        {
            step.set(name, thresholds.iter().map(|it| it[index]).min(), list);
        }
        if thresholds.iter().any(|it| *it != thresholds[0]) {
            list.warn("these alerts have different thresholds, and a target has one state: the lowest count for all");
        }
        step.set(
            "labels.alerts",
            (!names.is_empty()).then(|| Vec::from_iter(names).join(",")),
            list,
        );
    }

    /// Creates a Notifier, unless an equal one exists, and returns its name.
    fn notifier(
        &mut self,
        kind: &str,
        settings: ProviderSettings<'a>,
        resolved: &Field<'_>,
        reminder: &Field<'_>,
    ) -> Option<String> {
        let (sends_resolved, every, provider) = (
            flag(resolved, false),
            millis(reminder),
            settings.provider().clone(),
        );
        let identity = format!("{kind} {sends_resolved} {every:?} {}", settings.identity());
        if let Some(name) = self.known.get(&identity) {
            return Some(name.clone());
        }
        let name = self.names.reserve(object_name(kind, "alert"), '-');
        self.known.insert(identity, name.clone());
        if self.known.len() > MAX_NOTIFIERS {
            provider.error("the alerts can have at most 1,000 different destinations");
            return None;
        }
        if !providers::exists(kind) {
            provider.error_at(
                Anchor::Key,
                format!("{kind:?} has no translation, and its alerts would be lost: {SUPPORTED_PROVIDERS}"),
            );
            return None;
        }
        let (mut notifier, mut params) = (
            Draft::document(Kind::Notifier, &name, &provider),
            Params::default(),
        );
        let spec = notifier.at("spec");
        let when = format!(
            "{} in (incident.labels.alerts | default(\"\") | split(\",\"))",
            quoted(&name)
        );
        spec.set("when", when, &provider);
        // The failure threshold already delays the alert.
        spec.set("wait", "0s", &provider);
        spec.set("sendResolved", sends_resolved, resolved);
        spec.set("remindEvery", every.map(duration), reminder);
        if providers::translate(kind, &settings, spec, &mut params) {
            params.add_to(spec);
            self.notifiers.push(notifier);
        }
        Some(name)
    }

    /// In a file with no endpoints, every provider is taken as used by endpoints elsewhere.
    pub(super) fn into_notifiers(mut self, has_no_endpoints: bool) -> Vec<Draft> {
        for (kind, provider) in self.providers.clone() {
            let defaults = provider.get("default-alert");
            if has_no_endpoints {
                let settings =
                    ProviderSettings::new(&provider, "", defaults.get("provider-override"));
                self.notifier(
                    &kind,
                    settings,
                    &defaults.get("send-on-resolved"),
                    &defaults.get("minimum-reminder-interval"),
                );
            } else if !self.used.contains(&kind) {
                provider.warn_dropped("no endpoint has an alert of this type");
            }
        }
        self.notifiers
    }
}
