//! Row keys. They are hashes of names, so a writer needs no lookup and no counter. They are part of
//! the stored format, and must never change.

use aws_lc_rs::digest::{Context, SHA256};

use crate::spec::Key;

/// Identifies who writes a set of rows. Each shard and location that shares a database has its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Source {
    /// The operator's Lease, as `NAMESPACE/NAME`. Empty under `serve`.
    pub(crate) lease: String,
    pub(crate) location: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct CanaryId(pub(super) i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct TargetId(pub(super) i64);

impl Source {
    pub(super) fn canary(&self, key: &Key) -> CanaryId {
        let parts = [&*self.lease, &self.location, &key.namespace, &key.name];
        CanaryId(hash(&parts.map(str::as_bytes)))
    }
}

impl CanaryId {
    pub(super) fn target(self, step: &str, name: &str) -> TargetId {
        TargetId(hash(&[
            &self.0.to_be_bytes(),
            step.as_bytes(),
            name.as_bytes(),
        ]))
    }
}

fn hash(parts: &[&[u8]]) -> i64 {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&(part.len() as u32).to_be_bytes());
        context.update(part);
    }
    let digest = context.finish();
    digest
        .as_ref()
        .first_chunk()
        .map_or(0, |start| i64::from_be_bytes(*start))
}
