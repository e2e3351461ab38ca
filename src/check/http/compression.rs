//! Decompresses a body incrementally.

use std::io::Write;

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::write::GzDecoder;
use flate2::{Decompress, FlushDecompress, Status};
use ruzstd::decoding::FrameDecoder;

use crate::results::{Failure, Reason};

const GZIP_MAGIC: u8 = 0x1f;
const OUTPUT_SIZE: usize = 16 << 10;
/// The largest window that RFC 9659 allows in HTTP.
const MAX_ZSTD_WINDOW: u64 = 8 << 20;
const MAX_ZSTD_HEADER_BYTES: usize = 18;

type Sink<'a> = dyn FnMut(&[u8]) -> Result<(), Failure> + 'a;

pub(crate) struct Decompressor {
    name: &'static str,
    state: State,
}

enum State {
    Gzip(Box<GzDecoder<Vec<u8>>>),
    /// None until the first byte, which tells whether it has zlib's wrapper.
    Deflate(Option<Decompress>),
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    Zstd(Box<Zstd>),
    /// Bytes after the end of the stream are ignored, as in curl and browsers.
    Ended,
}

/// ruzstd takes only whole blocks, so an incomplete block is buffered here.
#[derive(Default)]
struct Zstd {
    frame: Option<FrameDecoder>,
    waiting: Vec<u8>,
}

impl Decompressor {
    pub(crate) fn for_coding(coding: &str) -> Option<Decompressor> {
        let alloc = StandardAlloc::default;
        let (name, state) = match coding {
            "gzip" | "x-gzip" => ("gzip", State::Gzip(GzDecoder::new(Vec::new()).into())),
            "deflate" => ("deflate", State::Deflate(None)),
            "br" => (
                "br",
                State::Brotli(BrotliState::new_strict(alloc(), alloc(), alloc()).into()),
            ),
            "zstd" => ("zstd", State::Zstd(Box::default())),
            _ => return None,
        };
        Some(Decompressor { name, state })
    }

    pub(crate) fn push(&mut self, mut bytes: &[u8], sink: &mut Sink<'_>) -> Result<(), Failure> {
        while let Some(&first) = bytes.first() {
            let has_ended = match &mut self.state {
                State::Gzip(member) => gunzip(member, &mut bytes, sink)?,
                State::Deflate(stream) => {
                    // Some servers leave out the wrapper, whose first byte names the method 8.
                    let stream = stream.get_or_insert_with(|| Decompress::new(first & 0x8f == 8));
                    inflate(stream, std::mem::take(&mut bytes), sink)?
                }
                State::Brotli(state) => unbrotli(state, std::mem::take(&mut bytes), sink)?,
                State::Zstd(zstd) => return zstd.push(bytes, false, sink),
                State::Ended => break,
            };
            self.state = match self.state {
                _ if !has_ended => continue,
                // A gzip body may have several members.
                State::Gzip(_) if first == GZIP_MAGIC => {
                    State::Gzip(GzDecoder::new(Vec::new()).into())
                }
                _ => State::Ended,
            };
        }
        Ok(())
    }

    pub(crate) fn finish(self, sink: &mut Sink<'_>) -> Result<(), Failure> {
        match self.state {
            State::Gzip(member) => sink(&member.finish().map_err(|it| damaged("gzip", it))?),
            State::Zstd(mut zstd) => zstd.push(&[], true, sink),
            State::Deflate(_) | State::Brotli(_) => Err(cut_short(self.name)),
            State::Ended => Ok(()),
        }
    }
}

/// This function, `inflate` and `unbrotli` return whether the stream has ended.
fn gunzip(
    member: &mut GzDecoder<Vec<u8>>,
    bytes: &mut &[u8],
    sink: &mut Sink<'_>,
) -> Result<bool, Failure> {
    let taken = member.write(bytes).map_err(|it| damaged("gzip", it))?;
    if taken == 0 {
        member.try_finish().map_err(|it| damaged("gzip", it))?;
    }
    sink(member.get_ref())?;
    member.get_mut().clear();
    *bytes = bytes.get(taken..).unwrap_or_default();
    Ok(taken == 0)
}

fn inflate(
    stream: &mut Decompress,
    mut bytes: &[u8],
    sink: &mut Sink<'_>,
) -> Result<bool, Failure> {
    let mut output = Vec::with_capacity(OUTPUT_SIZE);
    loop {
        let before = stream.total_in();
        output.clear();
        let status = stream.decompress_vec(bytes, &mut output, FlushDecompress::None);
        let status = status.map_err(|error| damaged("deflate", error))?;
        let taken = (stream.total_in() - before) as usize;
        bytes = bytes.get(taken..).unwrap_or_default();
        sink(&output)?;
        if status == Status::StreamEnd || (taken == 0 && output.is_empty()) {
            return Ok(status == Status::StreamEnd);
        }
    }
}

fn unbrotli(
    state: &mut BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>,
    bytes: &[u8],
    sink: &mut Sink<'_>,
) -> Result<bool, Failure> {
    let (mut unread, mut read, mut output) = (bytes.len(), 0, vec![0; OUTPUT_SIZE]);
    loop {
        let (mut room, mut written) = (output.len(), 0);
        let outcome = BrotliDecompressStream(
            &mut unread,
            &mut read,
            bytes,
            &mut room,
            &mut written,
            &mut output,
            &mut 0,
            state,
        );
        sink(&output[..written])?;
        match outcome {
            BrotliResult::NeedsMoreOutput => {}
            BrotliResult::NeedsMoreInput => return Ok(false),
            BrotliResult::ResultSuccess => return Ok(true),
            BrotliResult::ResultFailure => return Err(damaged("br", "it is not Brotli")),
        }
    }
}

impl Zstd {
    fn push(&mut self, bytes: &[u8], is_last: bool, sink: &mut Sink<'_>) -> Result<(), Failure> {
        self.waiting.extend(bytes);
        let mut output = vec![0; OUTPUT_SIZE];
        while let Some(mut frame) = self.next_frame(is_last)? {
            // Given fewer than the four bytes of its checksum, ruzstd says that it has read them.
            let (read, written) = (frame.decode_from_to(&self.waiting, &mut output))
                .map_err(|error| damaged("zstd", error))?;
            let read = if read > self.waiting.len() { 0 } else { read };
            self.waiting.drain(..read);
            sink(&output[..written])?;
            if frame.is_finished() && frame.can_collect() == 0 {
                let stated = frame.get_checksum_from_data();
                if stated.is_some() && stated != frame.get_calculated_checksum() {
                    return Err(damaged("zstd", "its checksum is wrong"));
                }
                continue;
            }
            self.frame = Some(frame);
            if read == 0 && written == 0 {
                return if is_last {
                    Err(cut_short("zstd"))
                } else {
                    Ok(())
                };
            }
        }
        Ok(())
    }

    /// The frame that is being read, or the next one once its header has come.
    fn next_frame(&mut self, is_last: bool) -> Result<Option<FrameDecoder>, Failure> {
        let needed = if is_last { 1 } else { MAX_ZSTD_HEADER_BYTES };
        if self.frame.is_some() || self.waiting.len() < needed {
            return Ok(self.frame.take());
        }
        let (mut frame, mut rest) = (FrameDecoder::new(), &self.waiting[..]);
        frame.set_max_window_size(MAX_ZSTD_WINDOW);
        frame.init(&mut rest).map_err(|it| damaged("zstd", it))?;
        self.waiting = rest.to_vec();
        Ok(Some(frame))
    }
}

fn damaged(coding: &str, why: impl std::fmt::Display) -> Failure {
    Failure::new(Reason::Body, format!("the {coding} body is damaged: {why}"))
}

fn cut_short(coding: &str) -> Failure {
    damaged(coding, "it is cut short")
}
