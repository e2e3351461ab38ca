//! The StatusPage: `ui`, the groups of endpoints, and `announcements`.
//!
//! A page has limits that Gatus lacks. What is past them is left out with a warning, since the
//! checks must still run.

use std::collections::BTreeMap;

use super::variables::{display_text, flag};
use crate::load::translate::draft::Draft;
use crate::load::translate::names::UniqueNames;
use crate::load::translate::reader::{Field, Fields};
use crate::spec::{Kind, page_limits as limits};

pub(super) struct Component<'a> {
    pub(super) name: String,
    pub(super) group: String,
    pub(super) canary: String,
    pub(super) from: Field<'a>,
}

/// Returns `None` if there is no component to show.
pub(super) fn translate(
    ui: &[Field<'_>],
    announcements: &[Field<'_>],
    components: &[Component<'_>],
) -> Option<Draft> {
    let from = ui.first().unwrap_or(&components.first()?.from);
    let mut page = Draft::document(Kind::StatusPage, "gatus", from);
    let spec = page.at("spec");
    spec.set("title", "Status", from);
    ui.iter().for_each(|ui| heading(&ui.fields(), spec));
    groups(components, spec);
    let current = announcements
        .iter()
        .filter(|it| !flag(&it.get("archived"), false));
    for written in take_up_to(current, limits::MAX_NOTICES, "notices") {
        let fields = written.fields();
        fields.ignore_keys(&["archived"]);
        let (mut notice, kind) = (Draft::from(written), display_text(&fields.get("type")));
        let title = ["Outage", "Warning", "Information", "Operational"]
            .into_iter()
            .find(|it| {
                kind.as_deref()
                    .is_some_and(|kind| it.eq_ignore_ascii_case(kind))
            });
        notice.set("title", title.unwrap_or("Announcement"), written);
        let (message, time) = (fields.required("message"), fields.required("timestamp"));
        notice.set(
            "text",
            display_text(&message).map(|it| truncate(&it, limits::MAX_TEXT_LENGTH)),
            &message,
        );
        notice.set("from", display_text(&time), &time);
        spec.at("notices").push(notice);
    }
    Some(page)
}

fn heading(ui: &Fields<'_>, spec: &mut Draft) {
    // The later of each pair is the one that Gatus shows on the page itself.
    for (name, field, max_length) in [
        ("title", "title", limits::MAX_TITLE_LENGTH),
        ("header", "title", limits::MAX_TITLE_LENGTH),
        ("description", "description", limits::MAX_TEXT_LENGTH),
        (
            "dashboard-subheading",
            "description",
            limits::MAX_TEXT_LENGTH,
        ),
    ] {
        let written = ui.get(name);
        spec.set(
            field,
            display_text(&written).map(|it| truncate(&it, max_length)),
            &written,
        );
    }
    let logo = ui.get("logo");
    let is_inline =
        |it: &String| it.starts_with("data:image/") && it.len() <= limits::MAX_LOGO_LENGTH;
    spec.set(
        "logo",
        display_text(&logo).filter(is_inline).or_else(|| url(&logo)),
        &logo,
    );
    let mut links = vec![("Home".to_owned(), ui.get("link"))];
    for button in ui.get("buttons").items() {
        let fields = button.fields();
        links.push((
            display_text(&fields.required("name")).unwrap_or_default(),
            fields.required("link"),
        ));
    }
    links.retain(|(_, link)| link.is_set());
    for ((name, _), link) in links.iter().zip(take_up_to(
        links.iter().map(|it| &it.1),
        limits::MAX_LINKS,
        "links",
    )) {
        if let Some(url) = url(link) {
            let mut draft = Draft::from(link);
            draft.set("name", truncate(name, limits::MAX_NAME_LENGTH), link);
            draft.set("url", url, link);
            spec.at("links").push(draft);
        }
    }
    for name in [
        "dashboard-heading",
        "favicon",
        "login-subtitle",
        "custom-css",
        "dark-mode",
        "default-sort-by",
        "default-filter-by",
    ] {
        ui.get(name).warn_dropped("the page has no such setting");
    }
}

fn url(field: &Field<'_>) -> Option<String> {
    let text = display_text(field)?;
    let is_public =
        |url: url::Url| matches!(url.scheme(), "http" | "https") && url.username().is_empty();
    let is_usable = text.len() <= limits::MAX_URL_LENGTH
        && !text.contains("${")
        && text.parse().is_ok_and(is_public);
    if !is_usable {
        field.warn_dropped(
            "the page takes only a whole http:// or https:// URL, with every variable set",
        );
    }
    is_usable.then_some(text)
}

fn groups(components: &[Component<'_>], spec: &mut Draft) {
    let count = take_up_to(
        components.iter().map(|it| &it.from),
        limits::MAX_COMPONENTS,
        "components",
    )
    .len();
    let mut groups = BTreeMap::<String, Vec<&Component<'_>>>::new();
    for component in &components[..count] {
        let name = if component.group.is_empty() {
            "Services"
        } else {
            &component.group
        };
        groups
            .entry(truncate(name, limits::MAX_NAME_LENGTH))
            .or_default()
            .push(component);
    }
    let firsts = take_up_to(
        groups.values().filter_map(|it| Some(&it.first()?.from)),
        limits::MAX_GROUPS,
        "groups",
    );
    for ((name, members), from) in groups.iter().zip(firsts) {
        let (mut group, mut names) = (Draft::from(from), UniqueNames::default());
        group.set("name", name.as_str(), from);
        for Component {
            name, canary, from, ..
        } in members
        {
            let mut component = Draft::from(from);
            component.set(
                "name",
                names.reserve(truncate(name, limits::MAX_NAME_LENGTH - 5), ' '),
                from,
            );
            component.set("canary", canary.as_str(), from);
            group.at("components").push(component);
        }
        spec.at("groups").push(group);
    }
}

/// Takes the first `max` fields, and warns at the next one.
fn take_up_to<'f, 'a: 'f>(
    mut fields: impl Iterator<Item = &'f Field<'a>>,
    max: usize,
    noun: &str,
) -> Vec<&'f Field<'a>> {
    let kept = fields.by_ref().take(max).collect();
    if let Some(excess) = fields.next() {
        excess.warn(format!(
            "a page has at most {max} {noun}, so this one and the rest are not on it"
        ));
    }
    kept
}

fn truncate(text: &str, max_length: usize) -> String {
    text.trim().chars().take(max_length).collect()
}
