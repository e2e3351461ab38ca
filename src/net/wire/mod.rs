//! What stands between hyper and the socket, so that a check takes what curl and browsers take,
//! and a failure names its cause. The exchange itself is in `net/http.rs`.

mod errors;
mod http1;
pub(crate) mod normalizer;
mod observed;

pub(super) use errors::{explain, is_from_http2_server};
pub(crate) use http1::HeaderSpellings;
pub(super) use http1::Http1Stream;
pub(super) use observed::{Observed, ObservedStream};

/// The most that the headers of an HTTP/2 answer may take. Browsers allow as much.
pub(super) const MAX_HEADER_BYTES: u32 = 256 << 10;
/// The most header lines of an HTTP/1 answer. hyper allocates room for that many each time.
pub(super) const MAX_HEADERS: usize = 1000;
