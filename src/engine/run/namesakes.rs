//! Jobs with the same name. Equal ones share a result, and different ones each get a suffix.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

use super::job::Job;
use super::owner::OwnerEffects;
use crate::budget::{Allowance, Exceeded};
use crate::engine::compile::Step;
use crate::resolve::CompiledValue;
use crate::results::text;
use crate::value::Value;

/// The hashes of all that decides a job's result: its action, its labels, and what else it reads of
/// its item.
pub(super) struct Fingerprint {
    whole: String,
    /// The hash of the redacted parts. It is stable across restarts and rotated tokens, and reveals
    /// no secret.
    shown: String,
}

impl Fingerprint {
    pub(super) fn of(step: &Step, job: &Job, allowance: &Allowance) -> Result<Self, Exceeded> {
        let action = match &job.action {
            Ok(action) => action.clone(),
            Err(failure) => failure.message.as_str().into(),
        };
        let read_of_item = step
            .assertion_uses()
            .chain(step.params().filter_map(CompiledValue::uses))
            .flat_map(|uses| &uses.reads)
            .filter_map(|read| read.path.split_first().filter(|(root, _)| *root == "item"))
            .map(|(_, path)| job.item.deepest(path).0);
        let own = [action, job.labels.clone().into()];
        let OwnerEffects {
            timeout,
            is_silenced,
            is_restricted,
        } = job.owner;
        // One owner's silence must not cover another's target. Default effects are left out, so
        // that they do not change the suffix.
        let effects = (job.owner != OwnerEffects::default())
            .then(|| format!("{timeout:?} {is_silenced} {is_restricted}").into());
        let identity: Value = own.into_iter().chain(read_of_item).chain(effects).collect();
        allowance.scan(allowance.weigh(&identity)?)?;
        let whole = text::sha256_of_json(&identity.revealed());
        let mut shown = match identity.is_sensitive() {
            true => text::sha256_of_json(&identity.redacted()),
            false => whole.clone(),
        };
        shown.truncate(8);
        Ok(Fingerprint { whole, shown })
    }
}

/// The jobs that share one name. It is created when the second appears.
#[derive(Default)]
pub(super) struct SameNameJobs(HashMap<String, (usize, String)>);

impl SameNameJobs {
    /// The index of the job with this fingerprint: `index`, unless an equal one came before.
    pub(super) fn add(&mut self, fingerprint: Fingerprint, index: usize) -> usize {
        let entry = self.0.entry(fingerprint.whole);
        entry.or_insert((index, fingerprint.shown)).0
    }

    /// Each job that needs a new name, with that name. Jobs that differ in secrets alone get a
    /// suffix that only this process can compute.
    pub(super) fn distinct_names(&self, name: &str) -> Vec<(usize, Arc<str>)> {
        static PRIVATE: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        if self.0.len() < 2 {
            return Vec::new();
        }
        let mut sharing: HashMap<&str, usize> = HashMap::new();
        for (_, shown) in self.0.values() {
            *sharing.entry(shown).or_default() += 1;
        }
        let rename = |(whole, (index, shown)): (&String, &(usize, String))| {
            let name = match sharing[shown.as_str()] {
                1 => format!("{name}#{shown}"),
                _ => format!("{name}#{:016x}", PRIVATE.hash_one(whole)),
            };
            (*index, text::target(name).into())
        };
        self.0.iter().map(rename).collect()
    }
}
