//! A body as text: searched while it is read, and kept only if a template reads it.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;

use super::decode::too_large;
use super::reader::TextReader;
use super::search::Search;
use super::spec::{ContentEncoding, Http};
use super::{BODY, JSON, SIZE};
use crate::action::{Context, Need};
use crate::budget::{Budget, BufferPermit, Exceeded, block_in_place};
use crate::net::http::Body;
use crate::results::{Failure, Findings, Reason};
use crate::spec::Size;
use crate::value::Value;

const SMALL: usize = Context::SMALL_ANSWER;
/// A server may give up on a client that has read nothing for this long.
const LONG_WAIT: Duration = Duration::from_millis(500);
/// An upper bound on the memory of one parsed JSON value, with its key.
const NODE_BYTES: usize = 56;

pub(super) struct Content {
    text: String,
    /// Added to messages if the text was not valid in its charset.
    charset_note: String,
}

/// Reads the whole body. Returns its text if a template reads that, and the verdict of
/// `bodyContains`.
pub(super) async fn read(
    body: &mut Body,
    headers: &HeaderMap,
    spec: &Http,
    limit: Size,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(Option<Content>, Result<(), Failure>), Failure> {
    let is_kept = context.demand.wants(BODY) || context.demand.wants(JSON);
    let needs_text = is_kept || !spec.expect.body_contains.is_empty();
    if !needs_text && spec.content_encoding == Some(ContentEncoding::Identity) {
        let (size, verdict) = count(body, limit).await;
        found.set(SIZE, size);
        verdict?;
        return Ok((None, Ok(())));
    }
    let (mut kept, mut search) = (String::new(), Search::new(&spec.expect.body_contains));
    let (mut reader, mut waited) = (
        TextReader::new(headers, spec.charset.as_deref(), limit),
        Duration::ZERO,
    );
    loop {
        let sink = &mut |text: &str| {
            search.push(text);
            kept.push_str(if is_kept { text } else { "" });
        };
        match reader.advance(body, sink).await {
            Ok(true) if kept.len() > SMALL => {
                waited += make_room(&mut kept, reader.length, limit, context, found).await?;
            }
            Ok(true) => {}
            Ok(false) => break,
            // The next attempt keeps the room, and so will not wait.
            Err(_) if body.is_broken() && waited > LONG_WAIT => {
                return Err(Failure::shortage("room for large bodies"));
            }
            Err(failure) => return Err(failure),
        }
    }
    if context.demand.wants(SIZE) {
        found.set(SIZE, reader.size);
    }
    let charset_note = reader.charset_note;
    let verdict = search.missing().map_or(Ok(()), |(missing, start)| {
        let message = format!("the body does not contain {missing:?}{charset_note}");
        Err(Failure::new(Reason::Body, message).quoting(format!(", found {start}")))
    });
    Ok((
        is_kept.then_some(Content {
            text: kept,
            charset_note,
        }),
        verdict,
    ))
}

/// Counts the body's bytes up to the limit. The count is returned even if the body is too large or
/// breaks off.
async fn count(body: &mut Body, limit: Size) -> (usize, Result<(), Failure>) {
    let mut size = 0;
    while size <= limit.0 {
        match body.data().await {
            Ok(Some(data)) => size += data.len(),
            ended => return (size, ended.map(drop)),
        }
    }
    (limit.0, Err(too_large(limit)))
}

/// Waits until the budget has room for the whole body, and returns how long that took.
async fn make_room(
    kept: &mut String,
    length: Option<usize>,
    limit: Size,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<Duration, Failure> {
    // It will be copied once, and so must fit in the run's budget twice.
    let (left, exceeded) = context.budget.bytes_left();
    if length.unwrap_or(0).max(kept.len()) > left / 2 {
        return Err(exceeded.into());
    }
    let waited = context
        .make_room(found, kept.len(), length.unwrap_or(limit.0))
        .await;
    if found.room.as_ref().is_some_and(BufferPermit::is_whole) {
        kept.reserve_exact(length.unwrap_or(0).saturating_sub(kept.len()));
    }
    Ok(waited)
}

pub(super) fn unfinished() -> Failure {
    Failure::new(Reason::Body, "the body did not end in time")
}

/// Sets `body` and `json`, as far as they are wanted. It fails if the step's own asserts need JSON
/// that does not fit in the budget.
pub(super) async fn set_fields(
    content: Result<Content, Failure>,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let content = match content {
        Ok(content) => content,
        Err(failure) => {
            let absent = match failure.is_over_budget {
                true => Value::over_budget(&failure.message),
                false => Value::unreadable(&failure.message),
            };
            found.set(BODY, absent.clone());
            found.set(SIZE, absent.clone());
            found.set(JSON, absent);
            return Ok(());
        }
    };
    let is_large = content.text.len() > SMALL;
    // A tree can be many times the size of its text, so a run has one large one at a time.
    if is_large {
        found.turn = Some(
            context
                .untimed(&mut found.phases, context.budget.turn())
                .await,
        );
    }
    if context.demand.wants(JSON) {
        let parse = || json(&content, context.budget);
        let json = found.phases.pause(|| {
            if is_large {
                block_in_place(parse)
            } else {
                parse()
            }
        });
        match json {
            Ok(json) => found.set(JSON, json),
            Err(limit) if context.demand.need(JSON) == Need::ForVerdict => return Err(limit.into()),
            Err(limit) => found.set(JSON, Value::over_budget(&limit.to_string())),
        }
    }
    if context.demand.wants(BODY) {
        found.set(BODY, content.text);
    }
    Ok(())
}

fn json(Content { text, charset_note }: &Content, budget: &Arc<Budget>) -> Result<Value, Exceeded> {
    if text.is_empty() {
        return Ok(Value::unreadable("the body is empty, not JSON"));
    }
    let most_nodes = 1 + memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count();
    let _tree = budget.reserve(text.len() + most_nodes * NODE_BYTES)?;
    let not_json =
        |error| Value::unreadable(&format!("the body is not JSON{charset_note}: {error}"));
    Ok(serde_json::from_str(text).unwrap_or_else(not_json))
}
