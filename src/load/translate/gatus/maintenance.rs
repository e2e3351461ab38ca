//! Maintenance windows.

use super::variables::{flag, millis, setting};
use crate::load::translate::draft::Draft;
use crate::load::translate::reader::Field;
use crate::load::translate::text::duration;

const DAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

pub(super) struct Window<'a> {
    draft: Draft,
    zone: String,
    zone_from: Field<'a>,
}

impl<'a> Window<'a> {
    /// None if it is not enabled, or has an error.
    pub(super) fn read(written: &Field<'a>) -> Option<Window<'a>> {
        let fields = written.fields();
        if !flag(&fields.get("enabled"), true) {
            fields.ignore_all_keys();
            return None;
        }
        let (start, length, zone_from) = (
            fields.required("start"),
            fields.required("duration"),
            fields.get("timezone"),
        );
        let days = Vec::from_iter(fields.get("every").items().iter().filter_map(day));
        let days = if days.is_empty() {
            "*".into()
        } else {
            days.join(",")
        };
        let Ok(time) = jiff::civil::Time::strptime("%H:%M", setting(&start)?) else {
            start.error("start must be a time of day such as 23:00");
            return None;
        };
        let mut draft = Draft::from(written);
        draft.set(
            "schedule",
            format!("{} {} * * {days}", time.minute(), time.hour()),
            &start,
        );
        draft.set("for", duration(millis(&length)?), &length);
        let zone = setting(&zone_from).unwrap_or("UTC".into());
        Some(Window {
            draft,
            zone,
            zone_from,
        })
    }
}

fn day(field: &Field<'_>) -> Option<String> {
    let text = setting(field)?;
    let number = DAYS
        .iter()
        .position(|day| day.eq_ignore_ascii_case(text.trim()));
    if number.is_none() {
        field.error(format!("{text:?} is not a day of the week, such as Monday"));
    }
    number.map(|it| it.to_string())
}

pub(super) fn apply<'w, 'a: 'w>(windows: impl Iterator<Item = &'w Window<'a>>, spec: &mut Draft) {
    let mut first_zone = None;
    for Window {
        draft,
        zone,
        zone_from,
    } in windows
    {
        if *first_zone.get_or_insert(zone) != zone {
            zone_from.error("the maintenance windows of one endpoint must share a timezone, since a Canary has only one");
        }
        spec.set(
            "timeZone",
            Some(zone.as_str()).filter(|it| *it != "UTC"),
            zone_from,
        );
        spec.at("maintenance").push(draft.clone());
    }
}
