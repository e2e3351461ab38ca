//! Turns the bytes of a body into text as they arrive: its content coding, then its charset.

use encoding_rs::{CoderResult, Encoding, UTF_8};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, TRANSFER_ENCODING};

use super::compression::Decompressor;
use crate::net::excerpt;
use crate::results::{Failure, Reason};
use crate::spec::Size;

/// What servers send for "not encoded", besides the name of a charset.
const PLAIN_CODINGS: [&str; 8] = [
    "",
    "identity",
    "none",
    "chunked",
    "aws-chunked",
    "binary",
    "8bit",
    "7bit",
];

pub(super) struct Decoder {
    decompressor: Option<Box<Decompressor>>,
    charset: Charset,
}

struct Charset {
    decoder: encoding_rs::Decoder,
    /// The charset that the server named, if it is not a known one.
    unknown: Option<String>,
    is_malformed: bool,
    /// The bytes so far, after decompression.
    size: usize,
    limit: Size,
    text: String,
}

impl Decoder {
    /// `charset` takes the place of the one that the headers name.
    pub(super) fn new(
        headers: &HeaderMap,
        charset: Option<&str>,
        limit: Size,
    ) -> Result<Decoder, Failure> {
        let codings = codings(headers);
        let decompressor = match codings.as_slice() {
            [only] => Decompressor::for_coding(only).map(Box::new),
            _ => None,
        };
        if decompressor.is_none() && !codings.is_empty() {
            let failure = Failure::new(Reason::Body, "the body's encoding cannot be read");
            let (names, known) = (excerpt(&codings.join(", ")), "gzip, deflate, br or zstd");
            return Err(failure.quoting(format!(": it is {names}, and not one of {known}")));
        }
        let label = charset.map(String::from).or_else(|| charset_label(headers));
        let known =
            (label.as_ref()).and_then(|it| Encoding::for_label_no_replacement(it.as_bytes()));
        let charset = Charset {
            decoder: match known {
                // A UTF-16 byte order mark must not override the spec's `charset`.
                Some(own) if charset.is_some() && own == UTF_8 => {
                    own.new_decoder_with_bom_removal()
                }
                _ => known.unwrap_or(UTF_8).new_decoder(),
            },
            unknown: label.filter(|_| known.is_none()),
            is_malformed: false,
            size: 0,
            limit,
            text: String::new(),
        };
        Ok(Decoder {
            decompressor,
            charset,
        })
    }

    /// How many bytes to push at a time. It is small for compressed input, which can expand a
    /// thousandfold.
    pub(super) fn piece_size(&self) -> usize {
        if self.is_compressed() { 256 } else { 64 << 10 }
    }

    pub(super) fn is_compressed(&self) -> bool {
        self.decompressor.is_some()
    }

    pub(super) fn push(
        &mut self,
        bytes: &[u8],
        sink: &mut impl FnMut(&str),
    ) -> Result<(), Failure> {
        let mut decode = |plain: &[u8]| self.charset.push(plain, false, sink);
        match &mut self.decompressor {
            Some(decompressor) => decompressor.push(bytes, &mut decode),
            None => decode(bytes),
        }
    }

    /// Returns the size after decompression, and a note for messages if the text was not valid in
    /// its charset.
    pub(super) fn finish(
        mut self,
        sink: &mut impl FnMut(&str),
    ) -> Result<(usize, String), Failure> {
        if let Some(decompressor) = self.decompressor {
            decompressor.finish(&mut |plain| self.charset.push(plain, false, sink))?;
        }
        self.charset.push(&[], true, sink)?;
        let charset_note = match self.charset.is_malformed {
            true => format!(
                " (it is not valid {})",
                self.charset.decoder.encoding().name()
            ),
            false => String::new(),
        };
        Ok((self.charset.size, charset_note))
    }
}

impl Charset {
    fn push(
        &mut self,
        mut bytes: &[u8],
        is_last: bool,
        sink: &mut impl FnMut(&str),
    ) -> Result<(), Failure> {
        self.size = self.size.saturating_add(bytes.len());
        if self.size > self.limit.0 {
            return Err(too_large(self.limit));
        }
        loop {
            self.text.clear();
            self.text.reserve(bytes.len().clamp(16, 16 << 10));
            let (result, read, is_malformed) =
                self.decoder
                    .decode_to_string(bytes, &mut self.text, is_last);
            self.is_malformed |= is_malformed;
            // An unknown charset is often a misspelling of UTF-8, so it fails only if the text is
            // not valid UTF-8.
            if let Some(label) = &self.unknown
                && (is_malformed || self.text.contains('\0'))
            {
                let failure = Failure::new(Reason::Body, "the body's charset cannot be read");
                return Err(failure.quoting(format!(": it is {}", excerpt(label))));
            }
            sink(&self.text);
            bytes = bytes.get(read..).unwrap_or_default();
            if result == CoderResult::InputEmpty {
                return Ok(());
            }
        }
    }
}

pub(super) fn too_large(limit: Size) -> Failure {
    let message = format!("the body is larger than the limit of {limit} (maxBody)");
    Failure::new(Reason::Limit, message)
}

pub(super) fn check_charset(label: &str) -> Result<(), String> {
    let known = Encoding::for_label_no_replacement(label.as_bytes());
    known
        .map(drop)
        .ok_or_else(|| format!("{label:?} is not a charset that browsers know"))
}

/// The codings that change the bytes, in the order that they were applied.
fn codings(headers: &HeaderMap) -> Vec<String> {
    let values = headers.get_all(CONTENT_ENCODING).iter();
    let values = values.chain(headers.get_all(TRANSFER_ENCODING));
    let names = values.flat_map(|value| value.as_bytes().split(|byte| *byte == b','));
    let names = names.map(|name| String::from_utf8_lossy(name.trim_ascii()).to_ascii_lowercase());
    let is_plain = |name: &String| {
        PLAIN_CODINGS.contains(&name.as_str())
            || Encoding::for_label(name.as_bytes()).is_some_and(Encoding::is_ascii_compatible)
    };
    names.filter(|name| !is_plain(name)).collect()
}

fn charset_label(headers: &HeaderMap) -> Option<String> {
    let content_type: mime::Mime = headers.get(CONTENT_TYPE)?.to_str().ok()?.parse().ok()?;
    Some(content_type.get_param(mime::CHARSET)?.to_string())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn gzip(text: &str) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    }

    /// The text or the failure, which must not depend on how the bytes are cut into pieces.
    fn decode(header: &str, bytes: &[u8]) -> Result<String, Reason> {
        let (name, value) = header.split_once(": ").unwrap();
        let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        let [whole, others @ ..] = [usize::MAX, 1, 7]
            .map(|size| {
                let (mut decoder, mut text) =
                    (Decoder::new(&headers, None, Size(100_000))?, String::new());
                let sink = &mut |piece: &str| text.push_str(piece);
                bytes
                    .chunks(size)
                    .try_for_each(|piece| decoder.push(piece, sink))?;
                decoder.finish(sink).map(|_| text)
            })
            .map(|outcome: Result<String, Failure>| outcome.map_err(|failure| failure.reason));
        assert!(
            others.iter().all(|other| *other == whole),
            "{header}: {others:?}"
        );
        whole
    }

    #[test]
    fn gzip_is_read_member_by_member_and_what_follows_is_ignored() {
        let (one, long) = (gzip("é"), "é".repeat(50_000));
        for (bytes, text) in [
            (one.clone(), Ok("é")),
            (gzip(&long), Ok(&long)),
            ([&one[..], &gzip(""), &one].concat(), Ok("éé")),
            ([&one[..], b"\r\n"].concat(), Ok("é")),
            ([&one[..], &[0; 9]].concat(), Ok("é")),
            ([&gzip(&long)[..], &one].concat(), Err(Reason::Limit)),
            ([&one[..], &one[..12]].concat(), Err(Reason::Body)),
            (one[..one.len() - 1].to_vec(), Err(Reason::Body)),
            (b"plain text, not gzip".to_vec(), Err(Reason::Body)),
        ] {
            assert_eq!(
                decode("content-encoding: GZip", &bytes),
                text.map(String::from)
            );
        }
    }

    #[test]
    fn each_coding_is_read_in_any_pieces_and_refused_when_cut_short_or_too_large() {
        let squeezed =
            |coding: &str, text: &str| {
                let (level, mut bytes) = (flate2::Compression::fast(), Vec::new());
                match coding {
                    "zlib" => flate2::write::ZlibEncoder::new(&mut bytes, level)
                        .write_all(text.as_bytes()),
                    "raw" => flate2::write::DeflateEncoder::new(&mut bytes, level)
                        .write_all(text.as_bytes()),
                    _ => {
                        let level = ruzstd::encoding::CompressionLevel::Fastest;
                        return ruzstd::encoding::compress_to_vec(text.as_bytes(), level);
                    }
                }
                .unwrap();
                bytes
            };
        let (text, huge) = ("é and more ".repeat(5_000), "a".repeat(300_000));
        for (coding, form) in [("deflate", "zlib"), ("deflate", "raw"), ("zstd", "zstd")] {
            let (header, whole) = (format!("content-encoding: {coding}"), squeezed(form, &text));
            assert_eq!(decode(&header, &whole).as_ref(), Ok(&text), "{form}");
            assert_eq!(
                decode(&header, &squeezed(form, "ok")),
                Ok("ok".into()),
                "{form}"
            );
            assert_eq!(
                decode(&header, &whole[..whole.len() - 2]),
                Err(Reason::Body),
                "{form}"
            );
            assert_eq!(
                decode(&header, &squeezed(form, &huge)),
                Err(Reason::Limit),
                "{form}"
            );
        }
        let two_frames = [squeezed("zstd", "o"), squeezed("zstd", "k")].concat();
        assert_eq!(
            decode("content-encoding: zstd", &two_frames),
            Ok("ok".into())
        );
        // One block that is stored as it is, and an empty last one.
        let brotli = b"\x8b\x00\x80ok\x03";
        assert_eq!(decode("content-encoding: br", brotli), Ok("ok".into()));
        assert_eq!(
            decode("content-encoding: br", &brotli[..5]),
            Err(Reason::Body)
        );
    }

    #[test]
    fn an_encoding_is_decoded_or_refused() {
        let (zipped, utf32) = (gzip("ok"), b"o\0\0\0k\0\0\0");
        for (header, bytes, is_read) in [
            ("content-encoding: identity, gzip", &zipped[..], true),
            ("transfer-encoding: gzip, chunked", &zipped, true),
            ("content-encoding: UTF-8", b"ok", true),
            ("content-encoding: gzip, gzip", &zipped, false),
            ("content-encoding: gzip, br", &zipped, false),
            ("content-encoding: lz4", b"ok", false),
            (
                "content-type: text/plain; charset=utf-16be",
                b"\0o\0k",
                true,
            ),
            ("content-type: text/plain", b"\xff\xfeo\0k\0", true),
            ("content-type: text/plain; charset=utf8mb4", b"ok", true),
            ("content-type: text/plain; charset=utf-32", utf32, false),
            (
                "content-type: text/plain; charset=ibm037",
                b"\x96\x92",
                false,
            ),
        ] {
            let expected = if is_read {
                Ok("ok".into())
            } else {
                Err(Reason::Body)
            };
            assert_eq!(decode(header, bytes), expected, "{header}");
        }
    }
}
