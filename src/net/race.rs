//! Tries candidates in order without waiting for one that hangs.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::results::Failure;

/// Starts the next attempt when one fails, or when `head_start` has passed. The first success wins
/// and the others are dropped. Failures come back in the order of their attempts.
pub(super) async fn staggered<T>(
    attempts: Vec<impl Future<Output = Result<T, Failure>>>,
    head_start: Duration,
) -> Result<T, Vec<Failure>> {
    let mut waiting = attempts.into_iter().enumerate();
    let mut running = FuturesUnordered::new();
    let mut failures = Vec::new();
    loop {
        if let Some((order, attempt)) = waiting.next() {
            running.push(async move { (order, attempt.await) });
        }
        tokio::select! {
            biased;
            finished = running.next() => match finished {
                Some((_, Ok(success))) => return Ok(success),
                Some((_, Err(failure))) if failure.is_shortage => return Err(vec![failure]),
                Some((order, Err(failure))) => failures.push((order, failure)),
                None => break,
            },
            () = tokio::time::sleep(head_start), if waiting.len() > 0 => {}
        }
    }
    failures.sort_by_key(|(order, _)| *order);
    Err(failures.into_iter().map(|(_, failure)| failure).collect())
}

/// The first failure, with the next few in its message.
pub(super) fn combined(failures: Vec<Failure>) -> Option<Failure> {
    const SHOWN: usize = 3;
    let hidden = failures.len().saturating_sub(SHOWN);
    let mut all = failures.into_iter().take(SHOWN).reduce(|mut all, next| {
        all.message = format!("{}; {}", all.message, next.message);
        all.is_unanswered &= next.is_unanswered;
        all
    })?;
    if hidden > 0 {
        all.message += &format!("; and {hidden} more");
    }
    Some(all)
}
