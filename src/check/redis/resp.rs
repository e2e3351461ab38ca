//! Reads replies in RESP2, Redis's protocol. A client crate would keep connections, and read
//! replies of any size.

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, Take};

use crate::check::{payload, too_long};
use crate::net::broken;
use crate::results::{Failure, Reason};
use crate::spec::Size;
use crate::value::Value;

const MAX_REPLY_SIZE: Size = Size(1 << 20);
const MAX_DEPTH: usize = 16;

/// A value, or the server's error.
pub(super) type Reply = Result<Value, String>;

pub(super) fn not_redis(start: &[u8]) -> Failure {
    let failure = Failure::new(Reason::Protocol, "the server did not answer as Redis");
    failure.quoting(format!(": {}", payload::quote(start)))
}

pub(crate) async fn read_reply(from: impl AsyncBufRead + Send + Unpin) -> Result<Reply, Failure> {
    let mut limited = from.take(MAX_REPLY_SIZE.0 as u64);
    match read_value(&mut limited, 0).await {
        Err(_) if limited.limit() == 0 => Err(too_long("reply", MAX_REPLY_SIZE)),
        other => other,
    }
}

fn read_value<R: AsyncBufRead + Send + Unpin>(
    from: &mut Take<R>,
    depth: usize,
) -> BoxFuture<'_, Result<Reply, Failure>> {
    async move {
        let start = from.fill_buf().await.map_err(|error| broken(&error))?;
        if start.first().is_some_and(|kind| !b"+-:$*".contains(kind)) || depth > MAX_DEPTH {
            return Err(not_redis(start));
        }
        let mut line = Vec::new();
        (from.read_until(b'\n', &mut line).await).map_err(|error| broken(&error))?;
        let [kind, text @ .., b'\r', b'\n'] = &line[..] else {
            return Err(match line.ends_with(b"\n") {
                true => not_redis(&line),
                false => broken(&std::io::ErrorKind::UnexpectedEof.into()),
            });
        };
        let text = String::from_utf8_lossy(text);
        let number = text.parse::<i64>().ok();
        let value = match (kind, number.and_then(|it| usize::try_from(it).ok())) {
            (b'+', _) => text.as_ref().into(),
            (b'-', _) => return Ok(Err(text.into_owned())),
            (b':', _) => number.ok_or_else(|| not_redis(&line))?.into(),
            (_, None) if number == Some(-1) => Value::Null,
            (_, None) => return Err(not_redis(&line)),
            (_, Some(length)) if length as u64 > from.limit() => {
                return Err(too_long("reply", MAX_REPLY_SIZE));
            }
            (b'$', Some(length)) => {
                let mut bytes = vec![0; length + 2];
                (from.read_exact(&mut bytes).await).map_err(|error| broken(&error))?;
                let text = bytes
                    .strip_suffix(b"\r\n")
                    .ok_or_else(|| not_redis(&line))?;
                String::from_utf8_lossy(text).as_ref().into()
            }
            (_, Some(length)) => {
                let mut members = Vec::new();
                for _ in 0..length {
                    match read_value(from, depth + 1).await? {
                        Ok(member) => members.push(member),
                        error => return Ok(error),
                    }
                }
                members.into()
            }
        };
        Ok(Ok(value))
    }
    .boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_a_value_an_error_or_a_failure() {
        let deep = "*1\r\n".repeat(100);
        for (bytes, expected) in [
            ("+OK\r\n", Ok(r#""OK""#)),
            (
                "*4\r\n:-7\r\n$-1\r\n$3\r\na\r\n\r\n*0\r\n",
                Ok(r#"[-7,null,"a\r\n",[]]"#),
            ),
            ("-ERR no\r\n", Ok("error: ERR no")),
            ("*2\r\n:1\r\n-ERR no\r\n", Ok("error: ERR no")),
            ("$3\r\nab", Err(Reason::Protocol)),
            ("$1\r\nabc", Err(Reason::Protocol)),
            ("$-2\r\n", Err(Reason::Protocol)),
            ("* OK IMAP ready\r\n", Err(Reason::Protocol)),
            ("$9223372036854775807\r\n", Err(Reason::Limit)),
            ("*2000000\r\n", Err(Reason::Limit)),
            (&deep, Err(Reason::Protocol)),
            ("", Err(Reason::Protocol)),
        ] {
            let read = match read_reply(bytes.as_bytes()).now_or_never().unwrap() {
                Ok(Ok(value)) => Ok(serde_json::to_string(&value).unwrap()),
                Ok(Err(error)) => Ok(format!("error: {error}")),
                Err(failure) => Err(failure.reason),
            };
            assert_eq!(read, expected.map(String::from), "{bytes:?}");
        }
    }
}
