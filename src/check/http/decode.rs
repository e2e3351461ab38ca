//! Turns the bytes of a body into text as they arrive: its content coding, then its charset.

use std::io::Write;

use encoding_rs::{CoderResult, Encoding, UTF_8};
use flate2::write::GzDecoder;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, TRANSFER_ENCODING};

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
const GZIP_MAGIC: u8 = 0x1f;

pub(super) struct Decoder {
    coding: Coding,
    charset: Charset,
}

enum Coding {
    Identity,
    Gzip(Box<GzDecoder<Vec<u8>>>),
    /// The last gzip member has ended. What follows is ignored, as curl and browsers ignore it.
    Ended,
}

struct Charset {
    decoder: encoding_rs::Decoder,
    /// The name that the server gave, if that is no charset that can be read.
    unknown: Option<String>,
    is_garbled: bool,
    /// The bytes so far, after decompression.
    size: usize,
    limit: Size,
    text: String,
}

impl Decoder {
    pub(super) fn new(headers: &HeaderMap, limit: Size) -> Result<Decoder, Failure> {
        let coding = match codings(headers).as_slice() {
            [] => Coding::Identity,
            [gzip] if gzip == "gzip" || gzip == "x-gzip" => Coding::gzip(),
            others => {
                let failure = Failure::new(Reason::Body, "the body's encoding cannot be read");
                let names = excerpt(&others.join(", "));
                return Err(failure.quoting(format!(": it is {names}, and only gzip is read")));
            }
        };
        let label = charset_label(headers);
        let known =
            (label.as_ref()).and_then(|it| Encoding::for_label_no_replacement(it.as_bytes()));
        let charset = Charset {
            decoder: known.unwrap_or(UTF_8).new_decoder(),
            unknown: label.filter(|_| known.is_none()),
            is_garbled: false,
            size: 0,
            limit,
            text: String::new(),
        };
        Ok(Decoder { coding, charset })
    }

    /// How many bytes to push at a time. A few compressed ones can be much work and much text.
    pub(super) fn piece_size(&self) -> usize {
        match self.coding {
            Coding::Gzip(_) => 256,
            Coding::Identity | Coding::Ended => 64 << 10,
        }
    }

    pub(super) fn is_compressed(&self) -> bool {
        !matches!(self.coding, Coding::Identity)
    }

    pub(super) fn push(
        &mut self,
        mut bytes: &[u8],
        sink: &mut impl FnMut(&str),
    ) -> Result<(), Failure> {
        while let Some(first) = bytes.first() {
            let member = match &mut self.coding {
                Coding::Identity => return self.charset.push(bytes, false, sink),
                Coding::Ended => break,
                Coding::Gzip(member) => member,
            };
            let taken = member.write(bytes).map_err(damaged)?;
            if taken == 0 {
                member.try_finish().map_err(damaged)?;
            }
            self.charset.push(member.get_ref(), false, sink)?;
            member.get_mut().clear();
            match (taken, *first) {
                (0, GZIP_MAGIC) => self.coding = Coding::gzip(),
                (0, _) => self.coding = Coding::Ended,
                _ => bytes = bytes.get(taken..).unwrap_or_default(),
            }
        }
        Ok(())
    }

    /// Gives what a message should add about the text, if it was not valid in its charset.
    pub(super) fn finish(mut self, sink: &mut impl FnMut(&str)) -> Result<String, Failure> {
        let rest = match self.coding {
            Coding::Gzip(member) => member.finish().map_err(damaged)?,
            Coding::Identity | Coding::Ended => Vec::new(),
        };
        self.charset.push(&rest, true, sink)?;
        Ok(match self.charset.is_garbled {
            true => format!(
                " (it is not valid {})",
                self.charset.decoder.encoding().name()
            ),
            false => String::new(),
        })
    }
}

impl Coding {
    fn gzip() -> Coding {
        Coding::Gzip(Box::new(GzDecoder::new(Vec::new())))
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
            let (result, read, is_garbled) =
                self.decoder
                    .decode_to_string(bytes, &mut self.text, is_last);
            self.is_garbled |= is_garbled;
            // Servers misspell the name of UTF-8. Text in a truly different charset does not read as it.
            if let Some(label) = &self.unknown
                && (is_garbled || self.text.contains('\0'))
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

fn damaged(error: std::io::Error) -> Failure {
    Failure::new(Reason::Body, format!("the gzip body is damaged: {error}"))
}

/// Those that change the bytes, in the order that they were applied.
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
                    (Decoder::new(&headers, Size(100_000))?, String::new());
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
