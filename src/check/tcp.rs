//! The `tcp` check: a connection, and perhaps some bytes each way.

use std::borrow::Cow;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout_at};

use super::{Literal, unusable};
use crate::context::Context;
use crate::net::{Address, Dial, broken, excerpt};
use crate::results::{Failure, Findings, Phase, Reason};
use crate::spec::{self, Size};

const LONGEST_REPLY: Size = Size(1 << 20);
/// With nothing to look for, a reply is taken to be whole after this much silence.
const SILENCE: Duration = Duration::from_millis(100);

pub(super) async fn run(
    spec: &spec::Tcp,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    // A wrong reply on a connection that stays open is told as such, just ahead of the timeout.
    let give_up = Instant::now() + context.timeout.mul_f32(0.9);
    let payload = match (&spec.send, &spec.send_base64) {
        (_, Some(encoded)) => Cow::Owned(decode(encoded).map_err(unusable)?),
        (text, None) => text.as_deref().unwrap_or_default().as_bytes().into(),
    };
    let dial = dial(spec)?.pinned(context.pinned);
    let (mut stream, address) = context.net.connect(&dial, &mut found.phases).await?;
    found.set("address", address.to_string());
    found.phases.enter(Phase::Wait);
    let sent = stream.write_all(&payload).await;
    sent.map_err(|error| broken(&error))?;
    let wanted = spec.expect.contains.as_deref();
    if wanted.is_none() && !context.wants.body {
        return Ok(());
    }
    let reply = read_reply(&mut stream, wanted, give_up).await?;
    let reply = String::from_utf8_lossy(&reply);
    found.set("reply", &*reply);
    match wanted {
        Some(wanted) if !reply.contains(wanted) => {
            let message = format!("the reply does not contain {wanted:?}");
            Err(Failure::new(Reason::Body, message).quoting(format!(", found {}", excerpt(&reply))))
        }
        _ => Ok(()),
    }
}

pub(super) fn dial(spec: &spec::Tcp) -> Result<Dial, Failure> {
    Ok(Dial {
        to: Address::parse(&spec.address, None).map_err(unusable)?,
        family: spec.ip_family,
    })
}

pub(super) fn validate(fields: &mut Literal<'_>) {
    fields.parse("address", |address| Address::parse(address, None));
    fields.at_most_one(&["send", "sendBase64"]);
    fields.parse("sendBase64", decode);
}

fn decode(encoded: &str) -> Result<Vec<u8>, String> {
    let bytes = BASE64_STANDARD.decode(encoded.split_whitespace().collect::<String>());
    bytes.map_err(|_| "sendBase64 is not base64".into())
}

async fn read_reply(
    stream: &mut TcpStream,
    wanted: Option<&str>,
    give_up: Instant,
) -> Result<Vec<u8>, Failure> {
    let mut reply = Vec::new();
    loop {
        let known = reply.len();
        reply.reserve(1024);
        let read = stream.read_buf(&mut reply);
        let read = match wanted {
            _ if known == 0 => Ok(read.await),
            Some(_) => timeout_at(give_up, read).await,
            None => timeout_at(Instant::now() + SILENCE, read).await,
        };
        match read {
            Ok(Ok(1..)) => {}
            Ok(Err(error)) if known == 0 => return Err(broken(&error)),
            _ => return Ok(reply),
        }
        if let Some(wanted) = wanted {
            let unsearched = reply.get(known.saturating_sub(wanted.len())..);
            if String::from_utf8_lossy(unsearched.unwrap_or_default()).contains(wanted) {
                return Ok(reply);
            }
        }
        if reply.len() > LONGEST_REPLY.0 {
            let message = format!("the reply is longer than the limit of {LONGEST_REPLY}");
            return Err(Failure::new(Reason::Limit, message));
        }
    }
}
