//! An SVG badge with a Canary's name and its condition or availability, for a README or a wiki.

use std::sync::Arc;

use axum::extract::{Path, RawQuery, State};
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use minijinja::HtmlEscape;

use super::availability::percent;
use super::page::condition::{Classifier, Condition};
use super::routes::Published;
use crate::history::{DAY, Period, Scope, Tally};
use crate::results::text;
use crate::spec::Key;

const MAX_NAME_LENGTH: usize = 64;
const PADDING: usize = 7;

const RED: &str = "#c4281c";
const AMBER: &str = "#9a5b00";
const GREEN: &str = "#1a7a45";
const GREY: &str = "#666d78";

pub(super) async fn respond(
    State(published): State<Arc<Published>>,
    Path((namespace, file)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Response {
    let name = file.strip_suffix(".svg").unwrap_or(&file);
    let key = Key::new(&namespace, name);
    let mut parameters =
        url::form_urlencoded::parse(query.as_deref().unwrap_or_default().as_bytes());
    let shows_availability =
        parameters.any(|(name, value)| name == "show" && value == "availability");
    let (status, picture) = match published.store.get(&key) {
        Some(_) if shows_availability => {
            let (words, colour) = availability(&published, key).await;
            (StatusCode::OK, draw(name, &words, colour))
        }
        Some(slot) => {
            let condition = Classifier::new(&published).condition(&slot.state());
            let picture = draw(name, condition.name(), colour(condition));
            (StatusCode::OK, picture)
        }
        // The requested name is not drawn, or anyone could make this daemon serve arbitrary text.
        None => (StatusCode::NOT_FOUND, draw("canary", "not found", GREY)),
    };
    let headers = [
        (CONTENT_TYPE, "image/svg+xml"),
        (CACHE_CONTROL, "no-cache, no-store"),
        (CONTENT_SECURITY_POLICY, "default-src 'none'"),
    ];
    (status, headers, picture).into_response()
}

/// The badge's text and colour for the last 30 days.
async fn availability(published: &Published, key: Key) -> (String, &'static str) {
    let period = Period::ending_at(jiff::Timestamp::now(), 30 * DAY);
    let tally = published.read_history(move |database, source| {
        let mut tally = Tally::default();
        database.timelines_of_checks(Some(source), Scope::Canary(&key), period, |it| {
            tally += it.tally(period)
        })?;
        Ok(tally)
    });
    let tally = tally.await.unwrap_or_default();
    let Some(share) = tally.availability() else {
        return ("availability unknown".into(), GREY);
    };
    let known = match (tally.known_share() * 100.0).round() {
        0.0 => "<1".into(),
        whole => whole.to_string(),
    };
    let colour = match share {
        ..0.99 => RED,
        ..0.999 => AMBER,
        _ if tally.known_share() < 0.95 => GREY,
        _ => GREEN,
    };
    (
        format!("{} available, {known}% of 30d known", percent(share)),
        colour,
    )
}

fn colour(condition: Condition) -> &'static str {
    match condition {
        Condition::Failing => RED,
        Condition::Invalid
        | Condition::Late
        | Condition::Unsteady
        | Condition::Recovering
        | Condition::Degraded
        | Condition::Silenced => AMBER,
        Condition::Passing => GREEN,
        Condition::Pending | Condition::Suspended => GREY,
    }
}

fn draw(name: &str, word: &str, colour: &str) -> String {
    let name = text::cut(&text::label(name), MAX_NAME_LENGTH, "…");
    let (name_width, word_width) = (width(&name), width(word));
    let seam = name_width + 2 * PADDING;
    let (word_start, total) = (seam + PADDING, seam + word_width + 2 * PADDING);
    let (name, word) = (HtmlEscape(&name), HtmlEscape(word));
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{total}" height="20" role="img">
<title>{name}: {word}</title>
<rect width="{total}" height="20" rx="4" fill="{colour}"/>
<path d="M{seam} 0H4a4 4 0 0 0-4 4v12a4 4 0 0 0 4 4H{seam}z" fill="#343a44"/>
<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
<text x="{PADDING}" y="14" textLength="{name_width}">{name}</text>
<text x="{word_start}" y="14" textLength="{word_width}">{word}</text>
</g>
</svg>
"##
    )
}

/// Estimates the width in pixels. `textLength` then fits the reader's font to it.
fn width(text: &str) -> usize {
    let of_letter = |letter| match letter {
        'i' | 'j' | 'l' | 'f' | 't' | '.' | ' ' => 4,
        'r' | '-' => 5,
        'm' | 'w' => 10,
        _ => 7,
    };
    text.chars().map(of_letter).sum()
}
