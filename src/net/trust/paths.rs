//! Remembers the path that was found for a chain, since a server sends the same one at each check.
//!
//! Only the signatures between certificates are spared. Dates, names and the handshake's own
//! signature are checked every time.

use std::collections::HashMap;

use aws_lc_rs::digest;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::net::certificate::{Bundle, ChainEnd};

const MOST_KEPT: usize = 4_096;

/// By a hash of the chain's bytes: when its path was found, and where that ends.
#[derive(Default)]
pub(super) struct Paths(Mutex<HashMap<Vec<u8>, (Timestamp, ChainEnd)>>);

impl Paths {
    /// A refusal is not kept, and neither is a path at a time for which it may not hold.
    pub(super) fn get(
        &self,
        bundle: &Bundle<'_>,
        now: Timestamp,
        find: impl FnOnce() -> Result<ChainEnd, String>,
    ) -> Result<ChainEnd, String> {
        let mut hash = digest::Context::new(&digest::SHA256);
        for certificate in std::iter::once(&bundle.leaf).chain(&bundle.others) {
            hash.update(&certificate.der.len().to_be_bytes());
            hash.update(certificate.der);
        }
        let hash = hash.finish();
        if let Some((since, end)) = self.0.lock().get(hash.as_ref())
            && (*since..end.not_after).contains(&now)
        {
            return Ok(end.clone());
        }
        let end = find()?;
        let mut known = self.0.lock();
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        known.insert(hash.as_ref().to_vec(), (now, end.clone()));
        Ok(end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_sought_anew_for_other_bytes_and_outside_its_time() {
        let new = || {
            rcgen::generate_simple_self_signed(["a.test".to_owned()])
                .unwrap()
                .cert
                .der()
                .clone()
        };
        let (one, other, paths) = (new(), [new()], Paths::default());
        let is_sought = |others, second| {
            let (bundle, mut is_sought) = (Bundle::served(&one, others).unwrap(), false);
            let at = |second| Timestamp::from_second(second).unwrap();
            let find = || {
                is_sought = true;
                Ok(ChainEnd {
                    not_after: at(100),
                    issuer: None,
                })
            };
            paths.get(&bundle, at(second), find).unwrap();
            is_sought
        };
        let cases = [
            (&[][..], 50),
            (&[], 99),
            (&other, 99),
            (&[], 49),
            (&[], 100),
        ];
        assert_eq!(
            cases.map(|(others, second)| is_sought(others, second)),
            [true, false, true, true, true]
        );
    }
}
