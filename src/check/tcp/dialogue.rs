//! The rounds of a `tcp` check: wait for something, answer it, and perhaps begin TLS.

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio::time::timeout_at;

use super::{CLOSED, Connection, GROUPS, IDLE_TIMEOUT, MAX_REPLY_SIZE, READ_SIZE, ROUNDS};
use crate::action::{Context, Literal};
use crate::budget::Allowance;
use crate::check::{payload, too_long};
use crate::net::broken;
use crate::resolve::pattern;
use crate::results::{Failure, Findings, Phase, Reason};
use crate::value::{Map, Value};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Round {
    /// What to wait for first.
    pub(super) expect: Option<RoundExpect>,
    /// Text to send next, exactly: no line break is added.
    send: Option<String>,
    /// Bytes to send next, as base64.
    send_base64: Option<String>,
    /// Text to send next, in which `${1}` or `${name}` is what that group of `expect.matches` took.
    send_with_groups: Option<String>,
    /// Then make a TLS handshake, with the check's `tls` options.
    #[serde(default)]
    pub(super) start_tls: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct RoundExpect {
    /// Read until this text has come.
    contains: Option<String>,
    /// Read until these bytes have come, as base64.
    contains_base64: Option<String>,
    /// The very next bytes must be these, as base64.
    next_base64: Option<String>,
    /// Read until a line matches this regular expression.
    matches: Option<String>,
}

pub(super) fn validate(round: &mut Literal<'_>) {
    let written = round.value;
    let has_any = |map: &Value, fields: &[&str]| {
        map.as_map().is_none() || fields.iter().any(|field| !map[field].is_null())
    };
    if !has_any(
        written,
        &["expect", "send", "sendBase64", "sendWithGroups", "startTls"],
    ) {
        round.refuse_whole("a round needs expect, send, sendBase64 or startTls");
    }
    payload::validate(round, "send");
    round.at_most_one(&["send", "sendWithGroups"]);
    round.at_most_one(&["sendBase64", "sendWithGroups"]);
    payload::require_groups(round);
    let mut expect = round.within("expect");
    let kinds = ["contains", "containsBase64", "nextBase64", "matches"];
    if !has_any(expect.value, &kinds) {
        expect
            .refuse_whole("a round's expect needs contains, containsBase64, nextBase64 or matches");
    }
    payload::validate(&mut expect, "contains");
    payload::validate(&mut expect, "next");
    expect.at_most_one(&kinds);
    expect.parse("matches", pattern::validate);
}

/// Runs every round, and returns all that the server sent.
pub(super) async fn run_rounds(
    rounds: &[Round],
    connection: &mut Connection<'_>,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<Vec<u8>, Failure> {
    let mut buffer = ReceiveBuffer::default();
    for (index, round) in rounds.iter().enumerate() {
        let running = round.run(&mut buffer, connection, context, found);
        let outcome = context.deadline.limit_round(running).await;
        context.end_round(index, outcome, found)?;
        found.set(ROUNDS, index + 1);
    }
    Ok(buffer.bytes)
}

impl Round {
    async fn run(
        &self,
        buffer: &mut ReceiveBuffer,
        connection: &mut Connection<'_>,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        found.phases.enter(Phase::Wait);
        if let Some(expect) = &self.expect {
            buffer.wait_for(expect, connection, context, found).await?;
        }
        let groups = self.groups(buffer, context).await?;
        if let Some(text) = &self.send_with_groups {
            connection
                .send(pattern::expand(text, &groups).as_bytes(), found)
                .await?;
            buffer.received_before_send = buffer.bytes.len();
        }
        if context.demand.wants(GROUPS) {
            buffer.groups.push(groups.into());
            found.set(GROUPS, Value::from_iter(buffer.groups.iter().cloned()));
        }
        if let Some(bytes) = payload::bytes("send", &self.send, &self.send_base64)? {
            connection.send(&bytes, found).await?;
            buffer.received_before_send = buffer.bytes.len();
        }
        if self.start_tls {
            // Unread plain text is discarded, so that it cannot pass for data that came over TLS.
            buffer.consumed = buffer.bytes.len();
            connection.secure(context, found).await?;
        }
        Ok(())
    }

    /// Returns the capture groups of the line that has just matched, if anything reads them.
    async fn groups(&self, buffer: &ReceiveBuffer, context: &Context<'_>) -> Result<Map, Failure> {
        let is_read = self.send_with_groups.is_some() || context.demand.wants(GROUPS);
        let pattern = self.expect.as_ref().and_then(|it| it.matches.as_deref());
        let Some(pattern) = pattern.filter(|_| is_read) else {
            return Ok(Map::default());
        };
        let line = String::from_utf8_lossy(&buffer.bytes[buffer.line_start..buffer.consumed]);
        let line = line.trim_end_matches(['\r', '\n']);
        let search = |allowance: &Allowance| pattern::groups(pattern, line, allowance);
        context.budget.compute(search).await.0
    }
}

#[derive(Default)]
struct ReceiveBuffer {
    bytes: Vec<u8>,
    /// Where the last match ended. The next round begins there.
    consumed: usize,
    /// How much had come at the last send. None of that is a reply to it.
    received_before_send: usize,
    /// How far the present round has searched.
    searched: usize,
    /// Where the last line that matched begins.
    line_start: usize,
    /// The capture groups of each round so far.
    groups: Vec<Value>,
}

impl ReceiveBuffer {
    async fn wait_for(
        &mut self,
        expect: &RoundExpect,
        connection: &mut Connection<'_>,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        let wanted = payload::bytes("contains", &expect.contains, &expect.contains_base64)?;
        let next = payload::bytes("next", &None, &expect.next_base64)?;
        let give_up = context.deadline.almost_due();
        let (mut is_quiet, mut has_ended, mut hang_up) = (false, false, None);
        self.searched = self.consumed;
        loop {
            let unread = &self.bytes[self.consumed..];
            let end = match (&expect.matches, &next) {
                (Some(pattern), _) => self.find_line(pattern, is_quiet, context).await?,
                (_, Some(next)) if unread.starts_with(next) => Some(self.consumed + next.len()),
                (_, Some(next)) if next.starts_with(unread) => None,
                (_, Some(_)) => return Err(self.mismatch(expect)),
                _ => self.find_bytes(wanted.as_deref().unwrap_or_default()),
            };
            if let Some(end) = end {
                self.consumed = end;
                return Ok(());
            }
            if has_ended {
                return Err(hang_up.unwrap_or_else(|| self.mismatch(expect)));
            }
            if self.bytes.len() > MAX_REPLY_SIZE.0 {
                return Err(too_long("reply", MAX_REPLY_SIZE));
            }
            let known = self.bytes.len();
            let has_some = known > self.consumed;
            // What an earlier round left unread may still match, but it is never a wrong reply.
            let has_reply = has_some && known > self.received_before_send;
            let pause_ends = (tokio::time::Instant::now() + IDLE_TIMEOUT).min(give_up);
            self.bytes.reserve(READ_SIZE);
            let read = connection.stream()?.read_buf(&mut self.bytes);
            let read = match (has_some, is_quiet) {
                (false, _) => Ok(read.await),
                (true, false) => timeout_at(pause_ends, read).await,
                (true, true) if !has_reply => Ok(read.await),
                (true, true) => timeout_at(give_up, read).await,
            };
            if matches!(read, Ok(Ok(0))) {
                found.set(CLOSED, true);
            }
            hang_up = match &read {
                Ok(Ok(0)) if !has_reply => {
                    let message = "the server closed the connection, with no reply";
                    Some(Failure::new(Reason::Protocol, message))
                }
                Ok(Err(error)) if !has_reply => Some(broken(error)),
                _ => None,
            };
            (is_quiet, has_ended) = match read {
                Ok(Ok(1..)) => (false, false),
                Ok(_) => (true, true),
                Err(_) => (true, is_quiet),
            };
            if self.bytes.len() > known {
                found
                    .trace
                    .answer("", || payload::quote(&self.bytes[known..]));
                context
                    .keep_answer(found, self.bytes.len(), MAX_REPLY_SIZE)
                    .await;
            }
        }
    }

    fn find_bytes(&mut self, wanted: &[u8]) -> Option<usize> {
        let start = self
            .searched
            .saturating_sub(wanted.len())
            .max(self.consumed);
        self.searched = self.bytes.len();
        Some(start + memchr::memmem::find(&self.bytes[start..], wanted)? + wanted.len())
    }

    /// A prompt has no line break, so an unfinished line counts once the server has fallen silent.
    async fn find_line(
        &mut self,
        pattern: &str,
        is_quiet: bool,
        context: &Context<'_>,
    ) -> Result<Option<usize>, Failure> {
        let (start, new) = (self.searched, &self.bytes[self.searched..]);
        let whole = memchr::memrchr(b'\n', new).map_or(0, |at| at + 1);
        let lines = if is_quiet { new } else { &new[..whole] };
        let search = |allowance: &Allowance| {
            let mut end = start;
            for line in lines.split_inclusive(|byte| *byte == b'\n') {
                end += line.len();
                let text = String::from_utf8_lossy(line);
                if pattern::is_found(pattern, text.trim_end_matches(['\r', '\n']), allowance)? {
                    return Ok(Some(end - line.len()..end));
                }
            }
            Ok(None)
        };
        let line: Result<_, Failure> = context.budget.compute(search).await.0;
        self.searched += whole;
        Ok(line?
            .inspect(|line| self.line_start = line.start)
            .map(|line| line.end))
    }

    fn mismatch(&self, expect: &RoundExpect) -> Failure {
        let reply = &self.bytes[self.consumed..];
        let failure = payload::mismatch(&expect.contains, &expect.contains_base64, reply);
        let message = match (&expect.matches, &expect.next_base64) {
            (Some(pattern), _) => format!("no line of the reply matches {pattern:?}"),
            (_, Some(next)) => format!("the next bytes of the reply are not {next:?} (base64)"),
            _ => return failure,
        };
        Failure { message, ..failure }
    }
}
