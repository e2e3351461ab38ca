//! The wording of messages. A lock screen shows the title and two or three lines, so a message says
//! first what is wrong, then why, and then the rest.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::Message;
use super::digest::{self, Change, Entry};
use super::text::{Line, Link, Text, Tone};
use crate::incidents::{Cause, Impact, Outcome, Severity, Summary};
use crate::spec;

/// How many incidents a chat message lists at most. The rest are counted.
pub(super) const MAX_LISTED: usize = 20;
/// The widths that quotations are cut to, tried in this order until the message fits.
const WIDTHS: [usize; 5] = [1000, 400, LIST_WIDTH, 80, 30];
const LIST_WIDTH: usize = 160;
const NAME_WIDTH: usize = 100;
const NAMED_TARGETS: usize = 3;
/// Pushover's limit. A longer link would also crowd the words out.
const MAX_LINK_LENGTH: usize = 512;

/// Returns the fullest wording that `fits`, listing at most `max_listed` incidents. If none does,
/// it returns the shortest, which fits every destination.
pub(super) fn compose(
    message: &Message,
    now: Timestamp,
    max_listed: usize,
    fits: impl Fn(&Text) -> bool,
) -> Text {
    let entries = digest::entries(&message.notices);
    let write = |(listed, width)| {
        Composer {
            message,
            now,
            width,
        }
        .text(&entries, listed)
    };
    let lists = (2..=max_listed.min(entries.len())).rev();
    let lists = lists.map(|listed| (listed, LIST_WIDTH));
    let widths = WIDTHS.into_iter();
    let widths = widths.filter(|width| entries.len() == 1 || *width <= LIST_WIDTH);
    let mut drafts = lists.chain(widths.map(|width| (1, width))).map(write);
    (drafts.find(fits)).unwrap_or_else(|| write((1, WIDTHS[WIDTHS.len() - 1])))
}

struct Composer<'a> {
    message: &'a Message,
    now: Timestamp,
    width: usize,
}

impl Composer<'_> {
    fn text(&self, entries: &[Entry<'_>], listed: usize) -> Text {
        let tone = entries.iter().map(Entry::tone).max().unwrap_or(Tone::Ended);
        let (mut title, mut body) = (Line::default(), Vec::new());
        if self.message.is_test {
            title = title.bold("[TEST] ");
            body.push(Line::of("This is a test of canaryd, not a real incident."));
        }
        let (title, link) = match entries {
            [only] => {
                body.extend(self.details(only));
                let link = link("Open the incident", &only.incident.url);
                (self.headline(title, only), link)
            }
            _ => {
                body.extend(self.list(entries, listed));
                let link = link("Open the status page", &self.message.page_url);
                (title.bold(overview(entries, tone)), link)
            }
        };
        body.extend(self.closing());
        Text {
            tone,
            title,
            body,
            link,
        }
    }

    /// `🔴 Down: 300 targets at 192.0.2.7:443`
    fn headline(&self, start: Line, entry: &Entry<'_>) -> Line {
        // A certificate's fingerprint would fill the screen, so only the page shows it.
        let (name, _) = entry.incident.cause.split_subject(&entry.incident.subject);
        let (line, width) = (start.bold(heading(entry)).plain(" "), self.name_width());
        let targets = counted(entry.incident.target_count as u64, "target");
        let words = match entry.incident.cause {
            Cause::Target => String::new(),
            Cause::Address => format!("{targets} at "),
            Cause::Step => format!("{targets} of the step "),
            Cause::Network => format!("{targets} beyond the network of "),
            Cause::Certificate => format!("{targets} with the certificate "),
        };
        line.plain(words).quoted(name, width)
    }

    /// The body of a message about one incident.
    fn details(&self, entry: &Entry<'_>) -> Vec<Line> {
        let incident = entry.incident;
        let (why, when) = (self.why(entry), Line::of(self.when(entry)));
        let mut note = self.note(entry);
        let mut lines = match entry.change {
            Change::Ended(outcome) => {
                Vec::from_iter(caveat(outcome).map(Line::of).into_iter().chain([when, why]))
            }
            // The note names the targets that still fail, so it comes first and replaces the list
            // of targets.
            Change::PartlyRecovered => Vec::from_iter(note.take().into_iter().chain([when, why])),
            _ => vec![why, when],
        };
        if incident.cause != Cause::Target && entry.change != Change::PartlyRecovered {
            lines.extend(self.targets(incident));
        }
        if let Some(canary) = canary(incident) {
            let line = Line::of("Canary ").quoted(&canary, self.name_width());
            lines.push(match incident.labels.get("step") {
                Some(step) => line.plain(", step ").quoted(step, self.name_width()),
                None => line,
            });
        }
        lines.extend(note);
        lines
    }

    /// The body of a message about several: two lines for each of the first, and a count of the rest.
    fn list(&self, entries: &[Entry<'_>], listed: usize) -> Vec<Line> {
        let mut lines = Vec::new();
        let (first, rest) = entries.split_at(listed.min(entries.len()));
        for entry in first {
            let headline = self.headline(Line::default(), entry);
            lines.push(match canary(entry.incident) {
                Some(canary) => headline.plain(" in ").quoted(&canary, self.name_width()),
                None => headline,
            });
            lines.push(self.why(entry).plain(format!(" · {}", self.when(entry))));
            lines.extend(self.note(entry));
        }
        if !rest.is_empty() {
            lines.push(Line::default().bold(format!("and {}", tally(rest, " more"))));
        }
        lines
    }

    fn why(&self, entry: &Entry<'_>) -> Line {
        let line = Line::of(if entry.is_open() { "" } else { "Was: " });
        match entry.incident.message.trim() {
            "" => line.plain(entry.incident.reason.name()),
            message => line.quoted(message, self.width),
        }
    }

    fn when(&self, entry: &Entry<'_>) -> String {
        let start = entry.incident.started_at;
        let end = entry.incident.ended_at.unwrap_or(self.now);
        let seconds = u64::try_from(end.duration_since(start).as_secs()).unwrap_or(0);
        let lasted = spec::Duration(Duration::from_secs(match seconds {
            ..60 => seconds.max(1),
            _ => seconds - seconds % 60,
        }));
        match entry.is_open() {
            true => format!("Since {} ({lasted})", clock(start)),
            false => format!("Ended {} after {lasted}", clock(end)),
        }
    }

    fn targets(&self, incident: &Summary) -> Option<Line> {
        let (first, others) = incident.targets.split_first()?;
        let mut line = Line::of("Targets: ").quoted(&first.target, self.name_width());
        let mut unnamed = incident.target_count.saturating_sub(1);
        for other in others.iter().take(NAMED_TARGETS - 1) {
            line = line.plain(", ").quoted(&other.target, self.name_width());
            unnamed = unnamed.saturating_sub(1);
        }
        Some(match unnamed {
            0 => line,
            _ => line.plain(format!(" and {unnamed} more")),
        })
    }

    fn note(&self, entry: &Entry<'_>) -> Option<Line> {
        (entry.note).map(|note| Line::of("Note: ").quoted(note, self.width))
    }

    /// The lines that apply to the whole message.
    fn closing(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        if !self.message.location.is_empty() {
            lines.push(Line::of("Seen from ").quoted(&self.message.location, self.name_width()));
        }
        if self.message.undelivered > 0 {
            let lost = counted(self.message.undelivered, "earlier notification");
            lines.push(Line::of(format!("{lost} could not be delivered.")));
        }
        lines
    }

    fn name_width(&self) -> usize {
        self.width.min(NAME_WIDTH)
    }
}

fn heading(entry: &Entry<'_>) -> String {
    let (state, still) = match (entry.incident.state, entry.incident.severity) {
        (Impact::Degraded, _) => ("Degraded", "Still degraded"),
        (_, Severity::Warning) => ("Down (warning)", "Still down (warning)"),
        (_, Severity::Critical) => ("Down", "Still down"),
    };
    let (open, again) = (icon(entry.tone()), entry.has_recurred);
    match entry.change {
        Change::Opened => format!("{open} {state}:"),
        Change::Escalated => format!("{open} Now critical:"),
        Change::Reminder => format!("{open} {still}:"),
        Change::PartlyRecovered => "🟠 Partly recovered:".into(),
        Change::Ended(outcome) if again => format!("🔁 Failing again, had {}:", ending(outcome)),
        Change::Ended(Outcome::Recovered) => "✅ Recovered:".into(),
        Change::Ended(Outcome::Gone) => "⚪ No longer checked:".into(),
        Change::Ended(Outcome::Paused) => "⏸️ Paused:".into(),
        Change::Ended(Outcome::Merged) => "🔀 Merged, still failing:".into(),
    }
}

fn ending(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Recovered => "recovered",
        Outcome::Gone => "been removed",
        Outcome::Paused => "been paused",
        Outcome::Merged => "been merged",
    }
}

/// Only a recovery is good news, and no other end may be mistaken for one.
fn caveat(outcome: Outcome) -> Option<&'static str> {
    match outcome {
        Outcome::Recovered => None,
        Outcome::Gone => Some("It was removed, and was not seen to recover."),
        Outcome::Paused => Some("It was suspended or silenced, and was not seen to recover."),
        Outcome::Merged => Some("Another incident has taken it over."),
    }
}

/// `🔴 12 incidents: 10 opened, 2 recovered`
fn overview(entries: &[Entry<'_>], tone: Tone) -> String {
    let has_recovered = |entry: &Entry<'_>| entry.change == Change::Ended(Outcome::Recovered);
    let icon = match entries.iter().all(has_recovered) {
        true => "✅",
        false => icon(tone),
    };
    format!("{icon} {} incidents: {}", entries.len(), tally(entries, ""))
}

fn icon(tone: Tone) -> &'static str {
    match tone {
        Tone::Critical => "🔴",
        Tone::Warning => "🟠",
        Tone::Ended => "⚪",
    }
}

fn tally(entries: &[Entry<'_>], more: &str) -> String {
    let mut counts = BTreeMap::new();
    for entry in entries {
        *counts.entry(entry.change).or_insert(0_usize) += 1;
    }
    let parts = counts.into_iter().map(|(change, count)| {
        let words = match change {
            Change::Opened => "opened",
            Change::Escalated => "now critical",
            Change::Reminder => "still open",
            Change::PartlyRecovered => "partly recovered",
            Change::Ended(Outcome::Gone) => "no longer checked",
            Change::Ended(outcome) => outcome.name(),
        };
        format!("{count}{more} {words}")
    });
    Vec::from_iter(parts).join(", ")
}

/// `NAMESPACE/NAME`, if all its targets are of one Canary.
fn canary(incident: &Summary) -> Option<String> {
    let label = |name| incident.labels.get(name);
    Some(format!(
        "{}/{}",
        label("canary_namespace")?,
        label("canary")?
    ))
}

fn link(label: &'static str, url: &str) -> Option<Link> {
    let url = String::from(url::Url::parse(url).ok()?);
    (url.len() <= MAX_LINK_LENGTH).then_some(Link { label, url })
}

fn clock(time: Timestamp) -> String {
    time.strftime("%-d %b %H:%M UTC").to_string()
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
