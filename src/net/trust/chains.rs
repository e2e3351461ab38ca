//! Caches what is known of a served chain, since a server sends the same one at each check.
//!
//! That saves parsing it and verifying the signatures between its certificates. Dates, the name and
//! the handshake's own signature are checked every time.

use std::collections::HashMap;
use std::sync::Arc;

use aws_lc_rs::digest;
use jiff::Timestamp;
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;

use super::algorithms::ServerKey;
use crate::net::certificate::Summary;
use crate::results::Failure;

/// What an entry takes apart from its certificate, which it holds as bytes and again as a summary.
const ENTRY_BYTES: usize = 1 << 10;

/// What follows from a chain's bytes and the roots, whichever server sent it.
pub(in crate::net) struct ExaminedChain {
    pub(in crate::net) summary: Summary,
    pub(in crate::net) key: ServerKey,
    /// Whether it leads to a trusted root.
    pub(in crate::net) path: Result<(), Failure>,
    /// When the outcome may change: the path expires, or a certificate that may give a longer one
    /// becomes valid.
    pub(super) recheck_at: Timestamp,
}

pub(super) struct ChainCache {
    max_bytes: usize,
    entries: Mutex<Entries>,
}

#[derive(Default)]
struct Entries {
    /// By a hash of the chain's bytes: when it was examined, and the outcome.
    by_hash: HashMap<Vec<u8>, (Timestamp, Arc<ExaminedChain>)>,
    bytes: usize,
}

impl ChainCache {
    pub(super) fn new(max_bytes: usize) -> ChainCache {
        ChainCache {
            max_bytes,
            entries: Mutex::default(),
        }
    }

    /// An untrusted chain is not cached. A cached one is used only between its examination and its
    /// `recheck_at`.
    pub(super) fn get(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        now: Timestamp,
        examine: impl FnOnce() -> Result<ExaminedChain, Failure>,
    ) -> Result<Arc<ExaminedChain>, Failure> {
        let mut hash = digest::Context::new(&digest::SHA256);
        for der in std::iter::once(leaf).chain(others) {
            hash.update(&der.len().to_be_bytes());
            hash.update(der);
        }
        let hash = hash.finish();
        if let Some((since, chain)) = self.entries.lock().by_hash.get(hash.as_ref())
            && (*since..chain.recheck_at).contains(&now)
        {
            return Ok(chain.clone());
        }
        let chain = Arc::new(examine()?);
        if chain.path.is_ok() {
            let (mut entries, bytes) = (self.entries.lock(), ENTRY_BYTES + 2 * leaf.len());
            if entries.bytes + bytes > self.max_bytes {
                *entries = Entries::default();
            }
            entries.bytes += bytes;
            (entries.by_hash).insert(hash.as_ref().to_vec(), (now, chain.clone()));
        }
        Ok(chain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::certificate::{Bundle, ChainEnd};
    use crate::net::trust::Roots;
    use crate::results::Reason;

    #[test]
    fn a_chain_is_examined_again_for_other_bytes_outside_its_time_and_after_a_refusal() {
        let new = || {
            let issued = rcgen::generate_simple_self_signed(["a.test".to_owned()]);
            issued.unwrap().cert.der().clone()
        };
        let (leaf, other, untrusted, chains) = (new(), [new()], [new()], ChainCache::new(4 << 10));
        let is_examined = |others: &[CertificateDer<'_>], second| {
            let (bundle, mut is_examined) = (Bundle::served(&leaf, &[]).unwrap(), false);
            let at = |second| Timestamp::from_second(second).unwrap();
            let examine = || {
                is_examined = true;
                Ok(ExaminedChain {
                    summary: bundle.summary(ChainEnd {
                        not_after: at(100),
                        issuer: None,
                    }),
                    key: ServerKey::of(&bundle.leaf),
                    recheck_at: at(100),
                    path: match others == untrusted {
                        true => Err(Failure::new(Reason::Certificate, "no path")),
                        false => Ok(()),
                    },
                })
            };
            chains.get(&leaf, others, at(second), examine).unwrap();
            is_examined
        };
        for (others, second, expected) in [
            (&[][..], 50, true),
            (&[], 99, false),
            (&other, 99, true),
            (&[], 49, true),
            // Two fit, so that one has emptied the cache.
            (&other, 99, true),
            (&[], 100, true),
            (&untrusted, 50, true),
            (&untrusted, 51, true),
        ] {
            assert_eq!(is_examined(others, second), expected, "at {second}");
        }
    }

    #[test]
    fn a_chain_is_examined_again_when_an_issuer_or_a_root_becomes_valid() {
        let valid_from = |year| {
            let mut params = rcgen::CertificateParams::new(["a.test".to_owned()]).unwrap();
            params.not_before = rcgen::date_time_ymd(year, 1, 1);
            params.not_after = rcgen::date_time_ymd(4000, 1, 1);
            let key = rcgen::KeyPair::generate().unwrap();
            params.self_signed(&key).unwrap().der().clone()
        };
        let leaf = valid_from(2000);
        for (issuer, root, expected) in [
            (2001, 2002, "4000-01-01T00:00:00Z"),
            (3001, 2002, "3001-01-01T00:00:00Z"),
            (3002, 3001, "3001-01-01T00:00:00Z"),
        ] {
            let roots = Roots::new([leaf.clone(), valid_from(root)], 0);
            let chain = roots.examine(&leaf, &[valid_from(issuer)]).unwrap();
            assert_eq!(chain.path, Ok(()));
            assert_eq!(chain.recheck_at.to_string(), expected);
        }
    }
}
