//! StatusPages: their limits, their URLs, and whether the files have what they name.
//!
//! The checks read the document and not its type, so that one fault does not hide the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use url::Url;

use crate::diagnostic::{Anchor, Diagnostics, Path, Severity, suggestion};
use crate::incidents::FIXED_LABELS;
use crate::load::Document;
use crate::spec::page_limits::*;
use crate::spec::{self, Key, Kind, StatusPage, Time};
use crate::value::Value;

pub(crate) type StatusPages = BTreeMap<Key, Arc<StatusPage>>;

/// Gives the pages that have no error.
pub(super) fn compile(documents: &[Document], diagnostics: &mut [Diagnostics]) -> StatusPages {
    let canaries = (documents.iter().filter(|it| it.kind == Kind::Canary))
        .map(|canary| (&canary.key, canary.value["spec"]["steps"].items()))
        .collect();
    let pages = (documents.iter().zip(diagnostics)).filter(|(it, _)| it.kind == Kind::StatusPage);
    let compile = |(document, diagnostics): (&Document, &mut Diagnostics)| {
        let spec = Field {
            value: &document.value["spec"],
            at: Path::default().key("spec"),
        };
        // In a cluster a Canary may be applied later, and the page's status says what is missing.
        let canaries = document.file.is_some().then_some(&canaries);
        let mut checker = Checker {
            page: &document.key,
            canaries,
            diagnostics,
        };
        checker.page(&spec);
        let page =
            spec::typed(spec.value, &spec.at, diagnostics).filter(|_| !diagnostics.has_errors())?;
        Some((document.key.clone(), Arc::new(page)))
    };
    pages.filter_map(compile).collect()
}

/// A part of the document, with its place.
struct Field<'a> {
    value: &'a Value,
    at: Path,
}

impl<'a> Field<'a> {
    fn get(&self, name: &str) -> Field<'a> {
        Field {
            value: &self.value[name],
            at: self.at.key(name),
        }
    }

    fn items(&self) -> impl Iterator<Item = Field<'a>> {
        let items = self.value.items().iter().enumerate();
        items.map(|(index, value)| Field {
            value,
            at: self.at.index(index),
        })
    }
}

struct Checker<'a> {
    page: &'a Key,
    /// The steps of each Canary in the files.
    canaries: Option<&'a BTreeMap<&'a Key, &'a [Value]>>,
    diagnostics: &'a mut Diagnostics,
}

impl Checker<'_> {
    fn page(&mut self, spec: &Field) {
        self.name(&spec.get("title"), MAX_TITLE_LENGTH);
        self.text(&spec.get("description"), MAX_TEXT_LENGTH);
        self.logo(&spec.get("logo"));
        for link in self.list(&spec.get("links"), MAX_LINKS) {
            self.name(&link.get("name"), MAX_NAME_LENGTH);
            self.url(&link.get("url"), "http:// or https://");
        }
        self.groups(&spec.get("groups"));
        for notice in self.list(&spec.get("notices"), MAX_NOTICES) {
            self.notice(&notice);
        }
    }

    fn groups(&mut self, field: &Field) {
        let groups = self.list(field, MAX_GROUPS);
        if matches!(field.value, Value::List(_)) && groups.is_empty() {
            self.incomplete(field, "a page needs at least one group");
        }
        self.unique_names(&groups, "group");
        let mut count = 0;
        for group in &groups {
            let components = Vec::from_iter(group.get("components").items());
            let from = group.get("componentsFrom");
            if components.is_empty() && from.value.is_null() {
                self.incomplete(group, "a group needs components or componentsFrom");
            }
            self.unique_names(&components, "component of this group");
            for component in &components {
                count += 1;
                if count == MAX_COMPONENTS + 1 {
                    let message = format!(
                        "a page can list at most {MAX_COMPONENTS} components: split it into several"
                    );
                    self.diagnostics.error(&component.at, message);
                }
                self.selection(component);
            }
            let label = from.get("label");
            if label.value.as_str() == Some("target") {
                let message = "the label \"target\" would put addresses on a public page: \
                    give the step a label with names for customers";
                self.diagnostics.error(&label.at, message);
            }
            self.name(&label, MAX_NAME_LENGTH);
            self.selection(&from);
        }
    }

    fn selection(&mut self, field: &Field) {
        let canary = field.get("canary");
        let Some(key) = canary.value.as_str().map(|it| self.page.relative(it)) else {
            return;
        };
        if let Some(rule) = spec::namespace_fault(&key.namespace).or(spec::name_fault(&key.name)) {
            let message = format!("canary must be NAME or NAMESPACE/NAME: use {rule}");
            return self.diagnostics.error(&canary.at, message);
        }
        let Some(canaries) = self.canaries else {
            return;
        };
        let Some(steps) = canaries.get(&key) else {
            let known = Vec::from_iter(canaries.keys().map(ToString::to_string));
            let same_name = canaries.keys().find(|it| it.name == key.name);
            let hint = match same_name {
                Some(other) => format!(", did you mean \"{other}\"?"),
                None => suggestion(&key.to_string(), known.iter().map(String::as_str)),
            };
            let message = format!("these files have no Canary {key}{hint}");
            return self.warn(&canary.at, Anchor::Value, message);
        };
        let step = field.get("step");
        let wanted = step.value.as_str();
        let chosen = steps.iter();
        let chosen = chosen.filter(|it| wanted.is_none() || it["name"].as_str() == wanted);
        if let Some(wanted) = wanted.filter(|_| chosen.clone().next().is_none()) {
            let hint = suggestion(wanted, steps.iter().filter_map(|it| it["name"].as_str()));
            let message = format!("Canary {key} has no step {wanted:?}{hint}");
            return self.warn(&step.at, Anchor::Value, message);
        }
        let own = chosen.flat_map(|step| step["labels"].entries().map(|(name, _)| name));
        let known = BTreeSet::from_iter(own.chain(FIXED_LABELS));
        let (label, labels) = (field.get("label"), field.get("labels"));
        let matched = labels.value.entries();
        let used = matched.map(|(name, _)| (name, labels.at.key(name), Anchor::Key));
        let naming = (label.value.as_str()).map(|name| (name, label.at.clone(), Anchor::Value));
        for (name, at, anchor) in used.chain(naming).filter(|it| !known.contains(it.0)) {
            let owner = wanted.map_or_else(String::new, |step| format!("step {step} of "));
            let hint = suggestion(name, known.iter().copied());
            let message = format!("{owner}Canary {key} sets no label {name:?}{hint}");
            self.warn(&at, anchor, message);
        }
    }

    fn notice(&mut self, notice: &Field) {
        self.name(&notice.get("title"), MAX_TITLE_LENGTH);
        self.text(&notice.get("text"), MAX_TEXT_LENGTH);
        let time = |name: &str| Some(notice.value[name].as_str()?.parse::<Time>().ok()?.0);
        if let Some((from, until)) = time("from").zip(time("until"))
            && until <= from
        {
            let at = notice.at.key("until");
            self.diagnostics.error(&at, "until must be later than from");
        }
    }

    fn logo(&mut self, field: &Field) {
        let url = field.value.as_str().and_then(|it| Url::parse(it).ok());
        match url.is_some_and(|it| it.scheme() == "data" && it.path().starts_with("image/")) {
            true => self.text(field, MAX_LOGO_LENGTH),
            false => self.url(field, "http://, https:// or data:image/"),
        }
    }

    /// No message quotes the URL, which may hold a password.
    fn url(&mut self, field: &Field, starts: &str) {
        let Some(text) = field.value.as_str() else {
            return;
        };
        self.text(field, MAX_URL_LENGTH);
        let url = Url::parse(text).ok();
        // A logo's host goes into a header, where a `;` would start another directive.
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-._:[]".contains(letter);
        let fault = match url.filter(|url| matches!(url.scheme(), "http" | "https")) {
            None => format!("must be a whole URL that starts with {starts}"),
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                "is public, so it cannot have a user or a password".into()
            }
            Some(url) if !url.host_str().unwrap_or_default().chars().all(is_plain) => {
                "has no valid host name".into()
            }
            Some(_) => return,
        };
        let message = format!("{} {fault}", field.at.field());
        self.diagnostics.error(&field.at, message);
    }

    fn unique_names(&mut self, items: &[Field], noun: &str) {
        let mut seen = BTreeSet::new();
        for field in items.iter().map(|item| item.get("name")) {
            self.name(&field, MAX_NAME_LENGTH);
            if let Some(name) = field.value.as_str().filter(|name| !seen.insert(*name)) {
                let message = format!("another {noun} is called {name:?}");
                self.diagnostics.error(&field.at, message);
            }
        }
    }

    fn name(&mut self, field: &Field, max_length: usize) {
        if field.value.as_str().is_some_and(|it| it.trim().is_empty()) {
            let message = format!("{} cannot be empty", field.at.field());
            self.diagnostics.error(&field.at, message);
        }
        self.text(field, max_length);
    }

    fn text(&mut self, field: &Field, max_length: usize) {
        let length = field.value.as_str().unwrap_or_default().chars().count();
        if length > max_length {
            let name = field.at.field();
            let message = format!("{name} has {length} characters, over the limit of {max_length}");
            self.diagnostics.error(&field.at, message);
        }
    }

    fn list<'v>(&mut self, field: &Field<'v>, max_count: usize) -> Vec<Field<'v>> {
        if let Some(excess) = field.items().nth(max_count) {
            let message = format!("a page can have at most {max_count} {}", field.at.field());
            self.diagnostics.error(&excess.at, message);
        }
        field.items().collect()
    }

    /// Reports a missing part, unless it was dropped for an error of its own.
    fn incomplete(&mut self, field: &Field, message: &str) {
        if !self.diagnostics.has_errors_under(&field.at) {
            self.diagnostics.error(&field.at, message);
        }
    }

    fn warn(&mut self, at: &Path, anchor: Anchor, message: String) {
        self.diagnostics.add(Severity::Warning, at, anchor, message);
    }
}
