//! Reads RDAP's documents: a domain's record, and IANA's list of servers. No I/O.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use url::Url;

use crate::check::http::request::parse_url;
use crate::results::{Failure, Reason, Registration};

pub(crate) struct Record {
    /// `None` if the domain is not registered.
    pub(super) registration: Option<Registration>,
    pub(super) statuses: Vec<String>,
    pub(super) asked_at: Timestamp,
}

impl Record {
    /// Spaces are ignored, since some registries give EPP's spelling, such as `serverHold`.
    pub(super) fn has_status(&self, status: &str) -> bool {
        let wanted = status.replace(' ', "");
        self.statuses.iter().any(|it| it.replace(' ', "") == wanted)
    }
}

#[derive(Deserialize)]
pub(super) struct Directory {
    /// Each entry pairs top-level domains with the URLs of their servers.
    services: Vec<(Vec<String>, Vec<String>)>,
}

impl Directory {
    pub(super) fn server_of(&self, domain: &str) -> Result<Url, Failure> {
        let top = domain.rsplit('.').next().unwrap_or_default();
        let services = self.services.iter();
        let services =
            services.filter(|(tops, _)| tops.iter().any(|it| it.eq_ignore_ascii_case(top)));
        let urls = services
            .flat_map(|(_, urls)| urls)
            .flat_map(|url| parse_url(url));
        urls.max_by_key(|url| url.scheme() == "https")
            .ok_or_else(|| {
                let message = format!(
                    "IANA lists no RDAP server for .{top}; if it has one, give it as `server`"
                );
                Failure::new(Reason::Unavailable, message)
            })
    }
}

/// Returns the record, and the names that the answer gives for its domain.
pub(crate) fn read_record(body: &[u8]) -> Result<(Record, Vec<String>), &'static str> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Answer {
        ldh_name: Option<String>,
        unicode_name: Option<String>,
        #[serde(default)]
        events: Vec<Event>,
        #[serde(default)]
        status: Vec<String>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Event {
        event_action: String,
        event_date: String,
    }

    let answer: Answer = serde_json::from_slice(body).map_err(|_| "its answer is not RDAP")?;
    // The registrar's date is the one that was paid for, and may be the earlier.
    let is_end = |event: &&Event| {
        ["expiration", "registrar expiration"].contains(&&*event.event_action.to_lowercase())
    };
    let ends = answer.events.iter().filter(is_end);
    let end = ends.filter_map(|event| read_time(&event.event_date)).min();
    let statuses = answer.status.iter().take(32);
    let record = Record {
        registration: Some(Registration {
            end: end.ok_or("it does not say when the registration ends")?,
        }),
        statuses: statuses
            .map(|it| crate::results::text::label(it).to_lowercase())
            .collect(),
        asked_at: Timestamp::now(),
    };
    let names = answer.ldh_name.into_iter().chain(answer.unicode_name);
    Ok((record, names.filter(|name| !name.is_empty()).collect()))
}

/// Some registries leave out the offset, or the time of day.
fn read_time(text: &str) -> Option<Timestamp> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse().ok().or_else(in_utc)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_earliest_end_counts_however_it_is_written() {
        let end_of = |dates: &[(&str, &str)]| {
            let event =
                |(action, date)| serde_json::json!({"eventAction": action, "eventDate": date});
            let answer =
                serde_json::json!({"events": Vec::from_iter(dates.iter().copied().map(event))});
            let (record, _) = read_record(answer.to_string().as_bytes()).ok()?;
            Some(record.registration?.end.to_string())
        };
        let end = Some("2030-05-01T00:00:00Z".to_owned());
        assert_eq!(
            end_of(&[("expiration", "2030-05-01T02:00:00.000+02:00")]),
            end
        );
        assert_eq!(end_of(&[("Expiration", "2030-05-01T00:00:00")]), end);
        assert_eq!(
            end_of(&[
                ("expiration", "2031-05-01"),
                ("registrar expiration", "2030-05-01")
            ]),
            end
        );
        assert_eq!(
            end_of(&[
                ("registration", "2001-01-01T00:00:00Z"),
                ("expiration", "soon")
            ]),
            None
        );
    }
}
