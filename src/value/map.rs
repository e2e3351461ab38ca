//! A map as one sorted, shared slice, and the sharing of its keys.

use std::cell::RefCell;
use std::sync::Arc;

use super::Value;

/// Keys are sorted, as the API server sorts them, so a spec means the same from a file or a cluster.
/// Any [`Value::Absent`] comes after all of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Map(Arc<[(Arc<str>, Value)]>);

impl Map {
    /// Of two entries with one key, the later stays.
    pub(crate) fn new(mut entries: Vec<(Arc<str>, Value)>) -> Map {
        if !entries.is_sorted_by(|left, right| left.0 < right.0) {
            entries.reverse();
            entries.sort_by(|left, right| left.0.cmp(&right.0));
            entries.dedup_by(|left, right| left.0 == right.0);
        }
        if entries.iter().any(is_absence) {
            entries.sort_by_key(is_absence);
        }
        Map(entries.into())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        let present = self.as_slice();
        let entry = match present.binary_search_by(|entry| (*entry.0).cmp(key)) {
            Ok(index) => &present[index],
            Err(_) => (self.absences().iter())
                .find(|(name, value)| **name == *key && value.why_unreadable().is_some())?,
        };
        Some(&entry.1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_slice().iter().map(|(key, value)| (&**key, value))
    }

    pub(crate) fn as_slice(&self) -> &[(Arc<str>, Value)] {
        let last = self.0.iter().rposition(|entry| !is_absence(entry));
        &self.0[..last.map_or(0, |last| last + 1)]
    }

    pub(super) fn absences(&self) -> &[(Arc<str>, Value)] {
        &self.0[self.as_slice().len()..]
    }

    /// The allocation that its clones have in common.
    pub(crate) fn as_shared(&self) -> &Arc<[(Arc<str>, Value)]> {
        &self.0
    }

    /// A copy with `key` set.
    pub(crate) fn with(&self, key: &str, value: Value) -> Map {
        let added = [(intern(key), value)];
        Map::new(self.0.iter().cloned().chain(added).collect())
    }

    /// A copy that lacks `key`.
    pub(crate) fn without(&self, key: &str) -> Map {
        let kept = self.0.iter().filter(|entry| &*entry.0 != key);
        Map(kept.cloned().collect())
    }

    /// The same keys over other values.
    pub(crate) fn map_values(&self, mut change: impl FnMut(&Value) -> Value) -> Map {
        let entries = self.as_slice().iter();
        let changed = entries.map(|(key, value)| (key.clone(), change(value)));
        Map(changed.chain(self.absences().iter().cloned()).collect())
    }
}

fn is_absence(entry: &(Arc<str>, Value)) -> bool {
    matches!(entry.1, Value::Absent(_))
}

impl<K: AsRef<str>> FromIterator<(K, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, Value)>>(entries: I) -> Map {
        let entries = entries.into_iter();
        Map::new(
            entries
                .map(|(key, value)| (intern(key.as_ref()), value))
                .collect(),
        )
    }
}

/// Shares short text with a recent equal one. The table is of fixed size, so unlike a true
/// interner it cannot grow with the names that come and go in a cluster.
pub(crate) fn intern(text: &str) -> Arc<str> {
    const LONGEST: usize = 64;
    const BUCKETS: usize = 2048;
    thread_local! {
        static RECENT: RefCell<Vec<[Option<Arc<str>>; 2]>> = RefCell::new(vec![[None, None]; BUCKETS]);
    }

    if text.len() > LONGEST {
        return text.into();
    }
    let hash = text.bytes().fold(0_usize, |hash, byte| {
        hash.wrapping_mul(31).wrapping_add(byte.into())
    });
    RECENT.with_borrow_mut(|recent| match &mut recent[hash % BUCKETS] {
        [Some(proven), _] if **proven == *text => proven.clone(),
        // Only text that is seen twice takes the first place, so unique names evict no keys.
        [proven, Some(newcomer)] if **newcomer == *text => {
            let shared = newcomer.clone();
            if let Some(proven) = proven {
                std::mem::swap(proven, newcomer);
            } else {
                *proven = Some(shared.clone());
            }
            shared
        }
        [_, newcomer] => newcomer.insert(text.into()).clone(),
    })
}
