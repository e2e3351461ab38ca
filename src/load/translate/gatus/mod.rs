//! Gatus's configuration. All of its files are read together, as Gatus merges a folder.
//!
//! An endpoint or a suite becomes a Canary (`endpoint`), whose step is made of its `request` and
//! its `assertions`. `alerts` gathers the Notifiers, and `page` the StatusPage.

mod alerts;
mod assertions;
mod client;
mod comparison;
mod condition;
mod endpoint;
mod expression;
mod maintenance;
mod names;
mod page;
mod protocol;
mod providers;
mod request;
mod variables;

use super::reader::{Field, Fields, UnknownKey, find_key};
use super::{Confidence, Output, Translator};

use crate::value::Value;
use alerts::Alerting;
use endpoint::Globals;
pub(crate) use names::canary_name;

const MAX_ENDPOINTS: usize = 10_000;
/// Settings of Gatus's own process, each with what takes its place.
const PROCESS_SETTINGS: [(&str, &str); 12] = [
    ("storage", "give --store to keep the history"),
    ("web", "give --listen, and --public-listen for the page"),
    (
        "security",
        "--auth-token-file guards --listen, but the page at --public-listen is open to anyone",
    ),
    (
        "metrics",
        "--listen always has /metrics, and dashboards/gatus.yaml records Gatus's series",
    ),
    (
        "connectivity",
        "when the network is down, canaryd opens one incident with the cause `network`",
    ),
    ("remote", "a page shows only this daemon's checks"),
    ("tunneling", "canaryd opens no SSH tunnels"),
    ("debug", "give --log-level"),
    ("concurrency", ""),
    ("disable-monitoring-lock", ""),
    ("skip-invalid-config-update", ""),
    ("log-level", "give --log-level"),
];
const SECTIONS: [&str; 7] = [
    "endpoints",
    "suites",
    "external-endpoints",
    "alerting",
    "ui",
    "announcements",
    "maintenance",
];

pub(in crate::load) struct Gatus;

impl Translator for Gatus {
    fn detect(&self, document: &Value) -> Option<Confidence> {
        let get = |name: &str| find_key(document, name).map_or(&Value::Null, |(_, value)| value);
        let lists = |section: &str, field: &str| {
            get(section)
                .items()
                .iter()
                .any(|item| find_key(item, field).is_some())
        };
        if document.get("kind").is_some() {
            return None;
        }
        if lists("endpoints", "conditions")
            || lists("suites", "endpoints")
            || lists("external-endpoints", "name")
        {
            return Some(Confidence::Certain);
        }
        let is_known = |(key, _): (&str, _)| {
            SECTIONS.contains(&key) || PROCESS_SETTINGS.iter().any(|it| it.0 == key)
        };
        let is_part = document.entries().next().is_some() && document.entries().all(is_known);
        let has_provider = get("alerting")
            .entries()
            .any(|(name, it)| providers::exists(name) || it.get("default-alert").is_some());
        (is_part || has_provider || lists("endpoints", "url")).then_some(Confidence::Likely)
    }

    fn unknown_key(&self) -> UnknownKey {
        UnknownKey::IgnoredBy("Gatus")
    }

    fn translate(&self, written: &[Field<'_>], output: &mut Output) {
        let files = Vec::from_iter(written.iter().map(Field::fields));
        files.iter().for_each(note_process_settings);
        let sections = |name| {
            Vec::from_iter(
                files
                    .iter()
                    .map(|file| file.get(name))
                    .filter(Field::is_set),
            )
        };
        let joined = |name| Vec::from_iter(sections(name).iter().flat_map(Field::items));
        let lists = ["endpoints", "suites", "external-endpoints"].map(joined);
        let mut globals = Globals {
            alerting: Alerting::new(&sections("alerting")),
            maintenance: Vec::from_iter(
                sections("maintenance")
                    .iter()
                    .filter_map(maintenance::Window::read),
            ),
            components: Vec::new(),
        };
        let (ui, announcements) = (sections("ui"), joined("announcements"));
        if let Some(excess) = lists.iter().flatten().nth(MAX_ENDPOINTS) {
            return excess.error("there can be at most 10,000 endpoints and suites");
        }
        let readers = [endpoint::endpoint, endpoint::suite, endpoint::external];
        for (list, read) in lists.iter().zip(readers) {
            output
                .drafts
                .extend(list.iter().filter_map(|it| read(it, &mut globals)));
        }
        output.drafts.extend(
            globals
                .alerting
                .into_notifiers(lists.iter().all(Vec::is_empty)),
        );
        output
            .drafts
            .extend(page::translate(&ui, &announcements, &globals.components));
        if let Some(file) = written
            .first()
            .filter(|it| output.drafts.is_empty() && it.error_count() == 0)
        {
            file.error(
                "this looks like a part of Gatus's configuration, but no file has endpoints",
            );
        }
    }
}

fn note_process_settings(file: &Fields<'_>) {
    for (name, instead) in PROCESS_SETTINGS {
        let field = file.get(name);
        if !instead.is_empty() {
            field.warn_dropped(instead);
        }
    }
}
