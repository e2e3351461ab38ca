//! Rewrites an HTTP/1 answer into the form that hyper insists on. No I/O.
//!
//! hyper has settings for odd header lines, but none for what curl and browsers also take: a loose
//! status line, control characters in a value, and chunks with bare line feeds or in HTTP/1.0.

use crate::net::excerpt;

/// A little more than hyper allows a whole head.
const MAX_LINE_BYTES: usize = 512 << 10;

#[derive(Default)]
pub(crate) struct Normalizer {
    state: State,
    /// The start of a line whose end has not come yet.
    partial: Vec<u8>,
    /// Every answer is handed on as HTTP/1.1, so hyper cannot tell.
    pub(super) is_http10: bool,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    StatusLine,
    /// Of a 1xx answer, which another answer follows.
    InterimHeaders,
    Headers {
        is_chunked: bool,
    },
    ChunkSize,
    ChunkData {
        left: usize,
    },
    ChunkEnd,
    Trailers,
    /// A body that is not chunked, or whatever follows one that is.
    Rest,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Malformed {
    /// With an excerpt of what came instead.
    #[error("the answer is not HTTP")]
    NotHttp(String),
    #[error("a header of the answer holds a NUL byte")]
    Nul,
    #[error("a line of the answer's headers is too long")]
    LongLine,
    #[error("the answer's chunked encoding is damaged")]
    Chunks,
}

impl Normalizer {
    /// Accounts for the next `length` bytes if they are all body data, which needs no copy.
    pub(super) fn skip_data(&mut self, length: usize) -> bool {
        match &mut self.state {
            State::ChunkData { left } if length < *left => *left -= length,
            State::Rest => {}
            _ => return false,
        }
        true
    }

    /// Adds to `output` what the next bytes become. The input may be cut anywhere.
    pub(crate) fn feed(&mut self, mut input: &[u8], output: &mut Vec<u8>) -> Result<(), Malformed> {
        while !input.is_empty() {
            if self.skip_data(input.len()) {
                output.extend(input);
                break;
            }
            if let State::ChunkData { left } = self.state {
                output.extend(input.split_off(..left).unwrap_or_default());
                self.state = State::ChunkEnd;
                continue;
            }
            let Some(end) = memchr::memchr(b'\n', input) else {
                return self.keep_partial(input);
            };
            let mut line = input.split_off(..=end).unwrap_or_default();
            let mut joined = std::mem::take(&mut self.partial);
            if !joined.is_empty() {
                joined.extend(line);
                line = &joined;
            }
            if matches!(self.state, State::StatusLine) {
                self.is_http10 = line.trim_ascii_start().get(4..8) == Some(b"/1.0");
            }
            self.state = self.state.after(without_line_break(line), output)?;
        }
        Ok(())
    }

    fn keep_partial(&mut self, input: &[u8]) -> Result<(), Malformed> {
        self.partial.extend(input);
        // Another protocol may never send a line feed.
        let mut start = self.partial.trim_ascii_start().iter().zip(b"HTTP/");
        let is_http = start.all(|(found, wanted)| found.eq_ignore_ascii_case(wanted));
        match self.state {
            State::StatusLine if !is_http => Err(not_http(&self.partial)),
            _ if self.partial.len() <= MAX_LINE_BYTES => Ok(()),
            State::ChunkSize | State::ChunkEnd => Err(Malformed::Chunks),
            _ => Err(Malformed::LongLine),
        }
    }
}

impl State {
    /// Writes out one line, and gives the state that follows it.
    fn after(self, line: &[u8], output: &mut Vec<u8>) -> Result<State, Malformed> {
        let next = match self {
            State::StatusLine if line.is_empty() => return Ok(self),
            State::StatusLine => match status_code(line).ok_or_else(|| not_http(line))? {
                code @ [b'1', ..] if code != b"101" => return Ok(State::InterimHeaders),
                code => {
                    output.extend(b"HTTP/1.1 ".iter().chain(code));
                    State::Headers { is_chunked: false }
                }
            },
            State::InterimHeaders if line.is_empty() => return Ok(State::StatusLine),
            State::Headers { is_chunked: true } if line.is_empty() => State::ChunkSize,
            State::Headers { .. } | State::Trailers if line.is_empty() => State::Rest,
            State::Headers { .. } if line.contains(&0) => return Err(Malformed::Nul),
            State::Headers { is_chunked } => {
                let blanked = |byte: &u8| match byte.is_ascii_control() && *byte != b'\t' {
                    true => b' ',
                    false => *byte,
                };
                output.extend(line.iter().map(blanked));
                let is_chunked = says_chunked(line).unwrap_or(is_chunked);
                State::Headers { is_chunked }
            }
            State::ChunkSize => {
                let (digits, size) = chunk_size(line).ok_or(Malformed::Chunks)?;
                output.extend(digits);
                match size {
                    0 => State::Trailers,
                    left => State::ChunkData { left },
                }
            }
            State::ChunkEnd if line.is_empty() => State::ChunkSize,
            State::ChunkEnd => return Err(Malformed::Chunks),
            // No check reads these lines.
            _ => return Ok(self),
        };
        output.extend(b"\r\n");
        Ok(next)
    }
}

fn without_line_break(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r' | b'\n'] = line {
        line = rest;
    }
    line
}

fn not_http(start: &[u8]) -> Malformed {
    Malformed::NotHttp(excerpt(&String::from_utf8_lossy(start)))
}

/// The three digits after a version of HTTP, which may be any.
fn status_code(line: &[u8]) -> Option<&[u8]> {
    let words = line.split(u8::is_ascii_whitespace);
    let mut words = words.filter(|word| !word.is_empty());
    let is_http = words.next()?.get(..5)?.eq_ignore_ascii_case(b"HTTP/");
    let code = words.next()?.split(|byte| !byte.is_ascii_digit()).next()?;
    (is_http && matches!(code, [b'1'..=b'9', _, _])).then_some(code)
}

/// None unless the line is a Transfer-Encoding. Its last coding is the one that frames the body.
fn says_chunked(line: &[u8]) -> Option<bool> {
    const NAME: &[u8] = b"transfer-encoding";
    let (name, rest) = line.split_at_checked(NAME.len())?;
    let codings = rest.trim_ascii_start().strip_prefix(b":");
    let codings = codings.filter(|_| name.eq_ignore_ascii_case(NAME))?;
    let last = codings.rsplit(|byte| *byte == b',').next()?;
    Some(last.trim_ascii().eq_ignore_ascii_case(b"chunked"))
}

fn chunk_size(line: &[u8]) -> Option<(&[u8], usize)> {
    let digits = line.split(|byte| *byte == b';').next()?.trim_ascii();
    let size = usize::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
    Some((digits, size))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same must come out however the answer is cut.
    fn normalize(answer: &str) -> Option<String> {
        let in_pieces = |size| {
            let (mut normalizer, mut output) = (Normalizer::default(), Vec::new());
            for piece in answer.as_bytes().chunks(size) {
                normalizer.feed(piece, &mut output).ok()?;
            }
            String::from_utf8(output).ok()
        };
        let whole = in_pieces(answer.len());
        for size in 1..answer.len() {
            assert_eq!(in_pieces(size), whole, "{answer:?} in pieces of {size}");
        }
        whole
    }

    #[test]
    fn a_loose_answer_becomes_a_strict_one_with_the_same_data() {
        for (loose, strict) in [
            ("\nhttp/1.0  200\n\na\nb", "HTTP/1.1 200\r\n\r\na\nb"),
            (
                "HTTP/1.1 103 Hints\r\nLink: a\r\n\r\nHTTP/2 204 No Content\r\nA: b\x01c\r\n\r\n",
                "HTTP/1.1 204\r\nA: b c\r\n\r\n",
            ),
            (
                "HTTP/1.0 200 OK\nTransfer-Encoding : Chunked\n\n3 ;x=y\na\nb\n1\r\n\n\r\n0\nSum: 1\n\n",
                "HTTP/1.1 200\r\nTransfer-Encoding : Chunked\r\n\r\n3\r\na\nb\r\n1\r\n\n\r\n0\r\n\r\n",
            ),
        ] {
            assert_eq!(normalize(loose).as_deref(), Some(strict));
        }
    }

    #[test]
    fn what_no_client_takes_is_refused() {
        let chunked = |body| format!("HTTP/1.1 200\nTransfer-Encoding: chunked\n\n{body}");
        for answer in [
            "+PONG".to_owned(),
            "HTTP/1.1 OK\n".to_owned(),
            "HTTP/1.1 2000\n".to_owned(),
            "HTTP/1.1 200\nA: \0\n".to_owned(),
            chunked("xyz\n"),
            chunked("1\nab\n"),
            chunked("fffffffffffffffff\n"),
        ] {
            assert_eq!(normalize(&answer), None, "{answer:?}");
        }
    }
}
