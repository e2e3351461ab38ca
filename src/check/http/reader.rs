//! Reads a body as text, a piece at a time, so that no answer can hold up other checks.

use std::time::{Duration, Instant};

use bytes::Bytes;
use http::HeaderMap;

use super::decode::{Decoder, too_large};
use crate::net::http::Body;
use crate::results::Failure;
use crate::spec::Size;

/// Decoding yields to other tasks after this long.
const TIME_SLICE: Duration = Duration::from_micros(500);

pub(super) struct TextReader<'a> {
    headers: &'a HeaderMap,
    charset: Option<&'a str>,
    limit: Size,
    /// Made at the first byte, since an answer to HEAD names a coding and has nothing to decode.
    decoder: Option<Decoder>,
    unread: Bytes,
    slice_began: Instant,
    /// How long the text will be, where the headers tell.
    pub(super) length: Option<usize>,
    /// Set at the end. Added to messages if the text was not valid in its charset.
    pub(super) charset_note: String,
    /// Set at the end, to the body's size after decompression.
    pub(super) size: usize,
}

impl<'a> TextReader<'a> {
    pub(super) fn new(
        headers: &'a HeaderMap,
        charset: Option<&'a str>,
        limit: Size,
    ) -> TextReader<'a> {
        TextReader {
            headers,
            charset,
            limit,
            decoder: None,
            unread: Bytes::new(),
            slice_began: Instant::now(),
            length: None,
            charset_note: String::new(),
            size: 0,
        }
    }

    /// Passes the next piece of text to `sink`. Returns false once the body has ended.
    pub(super) async fn advance(
        &mut self,
        body: &mut Body,
        sink: &mut impl FnMut(&str),
    ) -> Result<bool, Failure> {
        if self.slice_began.elapsed() > TIME_SLICE {
            tokio::task::yield_now().await;
            self.slice_began = Instant::now();
        }
        while self.unread.is_empty() {
            let Some(data) = body.data().await? else {
                let finished = self.decoder.take().map(|decoder| decoder.finish(sink));
                (self.size, self.charset_note) = finished.transpose()?.unwrap_or_default();
                return Ok(false);
            };
            self.unread = data;
        }
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            none => none.insert(Decoder::new(self.headers, self.charset, self.limit)?),
        };
        self.length = body.declared_length().filter(|_| !decoder.is_compressed());
        if self.length.is_some_and(|length| length > self.limit.0) {
            return Err(too_large(self.limit));
        }
        let piece = self
            .unread
            .split_to(self.unread.len().min(decoder.piece_size()));
        decoder.push(&piece, sink).map(|()| true)
    }
}
