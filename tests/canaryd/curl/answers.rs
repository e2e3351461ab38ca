//! Odd HTTP.

use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Case, compare};
use crate::support::binary::Folder;
use crate::support::pki::Issued;
use crate::support::web::Raw;

const READY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nready";

/// Gives `answer` for the path `/`. Any other is ready if its request holds `wanted`.
fn serving(answer: Vec<u8>, wanted: &'static str) -> Raw {
    Raw::start(move |mut stream| {
        let answer = answer.clone();
        async move {
            let mut head = Vec::new();
            while !head.ends_with(b"\r\n\r\n") {
                head.push(stream.read_u8().await?);
            }
            let is_wanted = String::from_utf8_lossy(&head)
                .to_lowercase()
                .contains(&wanted.to_lowercase());
            let answer = match head.starts_with(b"GET / ") {
                true => &answer,
                false if is_wanted => READY,
                false => b"HTTP/1.1 404 Not Found\r\n\r\n",
            };
            stream.write_all(answer).await?;
            stream.shutdown().await?;
            stream.read_to_end(&mut Vec::new()).await
        }
    })
}

fn written<W: Write>(mut encoder: W, bytes: &[u8]) -> W {
    encoder.write_all(bytes).unwrap();
    encoder
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    written(GzEncoder::new(Vec::new(), Compression::fast()), bytes)
        .finish()
        .unwrap()
}

#[test]
fn the_verdict_on_an_odd_answer_is_curls() {
    let text = |text: &str| text.as_bytes().to_vec();
    let ok = |rest: &str| format!("HTTP/1.1 200 OK\r\n{rest}").into_bytes();
    let coded = |coding: &str, body: &[u8]| {
        [&ok(&format!("Content-Encoding: {coding}\r\n\r\n")), body].concat()
    };
    let chunked = |chunks: &str| ok(&format!("Transfer-Encoding: chunked\r\n\r\n{chunks}"));
    let zipped = gzip(b"ready");
    let zlib = written(ZlibEncoder::new(Vec::new(), Compression::fast()), b"ready")
        .finish()
        .unwrap();
    let raw = written(
        DeflateEncoder::new(Vec::new(), Compression::fast()),
        b"ready",
    )
    .finish()
    .unwrap();
    let zstd = ruzstd::encoding::compress_to_vec(
        &b"ready"[..],
        ruzstd::encoding::CompressionLevel::Fastest,
    );
    let (passes, fails, only_curl, only_canaryd) =
        ([true; 2], [false; 2], [true, false], [false, true]);
    let answers = [
        (
            "HTTP/1.0 with no length",
            text("HTTP/1.0 200 OK\r\n\r\nready"),
            passes,
        ),
        (
            "no reason phrase",
            text("HTTP/1.1 200\r\n\r\nready"),
            passes,
        ),
        (
            "a reason in Latin-1",
            b"HTTP/1.1 200 Gr\xfc\xdf\r\n\r\nready".to_vec(),
            passes,
        ),
        (
            "the status 299",
            text("HTTP/1.1 299 Fine\r\n\r\nready"),
            passes,
        ),
        (
            "bare line feeds",
            text("HTTP/1.1 200 OK\nA: b\n\nready"),
            passes,
        ),
        ("a folded header", ok("A: b\r\n c\r\n\r\nready"), passes),
        ("a space before a colon", ok("A : b\r\n\r\nready"), passes),
        (
            "a header in Latin-1",
            [&ok("A: ")[..], b"\xe9\r\n\r\nready"].concat(),
            passes,
        ),
        (
            "a header of 60 KB",
            ok(&format!("A: {}\r\n\r\nready", "a".repeat(60_000))),
            passes,
        ),
        (
            "early hints",
            [b"HTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n", READY].concat(),
            passes,
        ),
        (
            "a 100 that nobody asked for",
            [b"HTTP/1.1 100 Continue\r\n\r\n", READY].concat(),
            passes,
        ),
        (
            "more than the length",
            ok("Content-Length: 5\r\n\r\nready and more"),
            passes,
        ),
        (
            "the same length twice",
            ok("Content-Length: 5\r\nContent-Length: 5\r\n\r\nready"),
            passes,
        ),
        (
            "a length beside chunks",
            ok("Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nready\r\n0\r\n\r\n"),
            passes,
        ),
        (
            "chunk extensions and trailers",
            chunked("05;a=b\r\nready\r\n0\r\nA: b\r\n\r\n"),
            passes,
        ),
        (
            "Transfer-Encoding: identity",
            ok("Transfer-Encoding: identity\r\n\r\nready"),
            passes,
        ),
        ("gzip", coded("gzip", &zipped), passes),
        ("deflate", coded("deflate", &zlib), passes),
        ("deflate with no wrapper", coded("deflate", &raw), passes),
        ("br", coded("br", b"\x0b\x02\x80ready\x03"), passes),
        ("zstd", coded("zstd", &zstd), passes),
        ("nothing at all", Vec::new(), fails),
        ("HTTP/0.9", text("ready"), fails),
        (
            "a status that is no number",
            text("HTTP/1.1 OK\r\n\r\nready"),
            fails,
        ),
        (
            "the version HTTP/9.9",
            text("HTTP/9.9 200 OK\r\n\r\nready"),
            only_canaryd,
        ),
        (
            "the status 999",
            text("HTTP/1.1 999 No\r\n\r\nready"),
            fails,
        ),
        (
            "a 304 that nobody asked for",
            text("HTTP/1.1 304 Same\r\n\r\nready"),
            fails,
        ),
        ("only a 100", text("HTTP/1.1 100 Continue\r\n\r\n"), fails),
        ("a NUL in a header", ok("A: \0\r\n\r\nready"), fails),
        (
            "less than the length",
            ok("Content-Length: 6\r\n\r\nready"),
            fails,
        ),
        (
            "a length below zero",
            ok("Content-Length: -5\r\n\r\nready"),
            fails,
        ),
        ("no last chunk", chunked("5\r\nready\r\n"), fails),
        (
            "a chunk's size that is no number",
            chunked("5\r\nready\r\nxyz\r\n"),
            fails,
        ),
        (
            "plain text that is said to be gzip",
            coded("gzip", b"ready, and not gzip"),
            fails,
        ),
        ("an unknown coding", coded("lz4", b"ready"), fails),
        (
            "a redirect with no Location",
            text("HTTP/1.1 302 Found\r\n\r\nready"),
            fails,
        ),
        (
            "a redirect to itself",
            text("HTTP/1.1 302 Found\r\nLocation: /\r\n\r\n"),
            fails,
        ),
        (
            "a redirect to a file",
            text("HTTP/1.1 302 Found\r\nLocation: file:///dev/null\r\n\r\n"),
            fails,
        ),
        (
            "Content-Lengths that differ",
            ok("Content-Length: 4\r\nContent-Length: 5\r\n\r\nready"),
            only_curl,
        ),
        (
            "gzip that is cut short",
            coded("gzip", &zipped[..zipped.len() - 4]),
            only_curl,
        ),
        (
            "compressed twice",
            coded("gzip, gzip", &gzip(&zipped)),
            only_curl,
        ),
        (
            "more than 1,000 header lines",
            ok(&("A: b\r\n".repeat(2_000) + "\r\nready")),
            only_curl,
        ),
        (
            "a 300 with a Location",
            text("HTTP/1.1 300 Choose\r\nLocation: /next\r\n\r\n"),
            only_curl,
        ),
        (
            "a header line with no colon",
            ok("no colon\r\n\r\nready"),
            only_canaryd,
        ),
        (
            "a header of more than 100 KiB",
            ok(&format!("A: {}\r\n\r\nready", "a".repeat(200_000))),
            only_canaryd,
        ),
        (
            "a charset's name as the Content-Encoding",
            coded("utf-8", b"ready"),
            only_canaryd,
        ),
        (
            "a body in UTF-16",
            [&ok("\r\n")[..], b"\xff\xfer\0e\0a\0d\0y\0"].concat(),
            only_canaryd,
        ),
    ];
    let redirects = [
        ("a relative Location", "Location: ../a/./b?c", "GET /a/b?c "),
        ("a space in a Location", "Location: /a b", "GET /a%20b "),
        ("UTF-8 in a Location", "Location: /é", "GET /%C3%A9 "),
        ("a fragment in a Location", "Location: /a#b", "GET /a "),
        ("two Locations", "Location: /a\r\nLocation: /b", "GET /a "),
        (
            "a cookie on the way",
            "Set-Cookie: a=b; Path=/; SameSite=Lax\r\nLocation: /a",
            "Cookie: a=b\r",
        ),
    ];
    let redirects = redirects.map(|(name, headers, wanted)| {
        (
            name,
            serving(
                text(&format!("HTTP/1.1 302 Found\r\n{headers}\r\n\r\n")),
                wanted,
            ),
            passes,
        )
    });
    let answers = answers.map(|(name, answer, verdicts)| (name, serving(answer, ""), verdicts));
    let cases = answers.iter().chain(&redirects).map(
        |&(name, ref server, [curl_passes, canaryd_passes])| Case {
            name,
            url: format!("http://{}/", server.address),
            curl_passes,
            canaryd_passes,
        },
    );
    let folder = Folder::new();
    folder.write("root.pem", Issued::root("Root").pem);
    compare(&Vec::from_iter(cases), "ready", &folder);
}
