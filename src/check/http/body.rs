//! How much of a body is read, and for how long.
//!
//! The body is a part of the answer, so it is read and timed even if nothing uses it. A body with
//! no declared length may be an endless stream, so it is read only briefly unless the verdict
//! depends on it. What only later steps read never changes this step's verdict.

use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use http::HeaderMap;
use tokio::time::{Instant, timeout_at};

use super::content::{self, Content};
use super::spec::Http;
use super::{BODY, JSON, SIZE};
use crate::action::{Context, Need};
use crate::net::http::Body;
use crate::results::{Failure, Findings, Phase};
use crate::spec::Size;

const DEFAULT_MAX_BODY: Size = Size(10 << 20);
/// How long to read a body that may be an endless stream.
const STREAM_WAIT: Duration = Duration::from_millis(250);
/// How long the body of an answer that has already failed is waited for, if later steps read it.
const FAILED_BODY_WAIT: Duration = Duration::from_millis(500);

pub(super) fn need(spec: &Http, context: &Context<'_>) -> Need {
    match spec.expect.body_contains.is_empty() {
        true => [BODY, JSON, SIZE].iter().fold(Need::None, |most, field| {
            most.max(context.demand.need(field))
        }),
        false => Need::ForVerdict,
    }
}

/// A verdict, and the body's text if that is to be kept.
pub(super) type BodyOutcome = (Result<(), Failure>, Option<Result<Content, Failure>>);

/// Reads and judges the body of an answer whose status and headers have passed.
pub(super) async fn judge(
    body: &mut Body,
    headers: &HeaderMap,
    spec: &Http,
    context: &Context<'_>,
    found: &mut Findings,
) -> BodyOutcome {
    found.phases.enter(Phase::Transfer);
    let limit = max_body(spec);
    let is_finite = body
        .declared_length()
        .is_some_and(|length| length <= limit.0);
    match need(spec, context) {
        Need::None if is_finite && spec.read_body => (body.discard(limit).await.map(drop), None),
        // Boxed, so that the most common check does not carry their state.
        Need::ForVerdict => {
            match Box::pin(content::read(body, headers, spec, limit, context, found)).await {
                Ok((content, verdict)) => (verdict, content.map(Ok)),
                Err(failure) => (Err(failure), None),
            }
        }
        Need::None | Need::ByOthers => {
            Box::pin(judge_transfer(
                body, headers, spec, is_finite, context, found,
            ))
            .await
        }
    }
}

/// Judges a body whose text does not decide the verdict, by whether its transfer succeeds.
async fn judge_transfer(
    body: &mut Body,
    headers: &HeaderMap,
    spec: &Http,
    is_finite: bool,
    context: &Context<'_>,
    found: &mut Findings,
) -> BodyOutcome {
    let limit = max_body(spec);
    let stream_end = (Instant::now() + STREAM_WAIT).min(context.deadline.almost_due());
    let mut content = None;
    if need(spec, context) == Need::ByOthers {
        let read = Box::pin(content::read(body, headers, spec, limit, context, found));
        let read = match is_finite {
            true => Some(read.await),
            false => context.deadline.limit_early(read).await,
        };
        let read = read.unwrap_or_else(|| Err(content::unfinished()));
        content = read.map(|(content, _)| content).transpose();
    }
    let verdict = match &content {
        Some(Err(failure)) if failure.is_shortage => Err(failure.clone()),
        _ if !spec.read_body => discount_transfer(found),
        _ if !is_finite && content.is_some() && Instant::now() >= stream_end => {
            discount_transfer(found)
        }
        Some(Err(failure)) if body.is_broken() => Err(failure.clone()),
        _ if is_finite => body.discard(limit).await.map(drop),
        _ => match timeout_at(stream_end, body.discard(limit)).await {
            Ok(Ok(true)) => Ok(()),
            Ok(Ok(false)) | Err(_) => discount_transfer(found),
            Ok(Err(failure)) => Err(failure),
        },
    };
    (verdict, content)
}

/// The body was not read to its end, so its transfer time is left out of the duration.
fn discount_transfer(found: &mut Findings) -> Result<(), Failure> {
    found.phases.discount();
    Ok(())
}

/// Reads the body of a failed answer for later steps. The wait is short, so that a body that hangs
/// does not turn a wrong status into a timeout.
pub(super) async fn read_after_failure(
    body: &mut Body,
    headers: &HeaderMap,
    spec: &Http,
    context: &Context<'_>,
    found: &mut Findings,
) -> Option<Result<Content, Failure>> {
    if ![BODY, JSON, SIZE]
        .iter()
        .any(|field| context.demand.kept.contains(field.name))
    {
        return None;
    }
    found.phases.enter(Phase::Transfer);
    let deadline = (Instant::now() + FAILED_BODY_WAIT).min(context.deadline.almost_due());
    let read = Box::pin(content::read(
        body,
        headers,
        spec,
        max_body(spec),
        context,
        found,
    ));
    let read = timeout_at(deadline, read).await;
    let read = read.unwrap_or_else(|_| Err(content::unfinished()));
    read.map(|(content, _)| content).transpose()
}

/// Closes the connection without counting the time. An unread body, such as a redirect's, is read
/// first.
pub(super) async fn hang_up(
    mut body: Body,
    spec: &Http,
    context: &Context<'_>,
    found: &mut Findings,
) {
    skip_unread(&mut body, spec, context, found).await;
    let mut hang_up = pin!(body.hang_up());
    // Most often the server has already closed, and there is no wait to account for.
    if hang_up.as_mut().now_or_never().is_none() {
        Box::pin(context.untimed(&mut found.phases, hang_up)).await;
    }
}

pub(super) async fn skip_unread(
    body: &mut Body,
    spec: &Http,
    context: &Context<'_>,
    found: &mut Findings,
) {
    if spec.read_body && !body.is_begun() {
        let rest = tokio::time::timeout(STREAM_WAIT, body.discard(max_body(spec)));
        Box::pin(context.untimed(&mut found.phases, rest))
            .await
            .ok();
    }
}

fn max_body(spec: &Http) -> Size {
    spec.max_body.unwrap_or(DEFAULT_MAX_BODY)
}
