//! A map as one sorted, shared slice, and the sharing of its keys.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use super::Value;
use super::packed::Packed;

/// Keys are sorted, as the API server sorts them, so a spec means the same from a file or a cluster.
/// Any [`Value::Absent`] comes after all of them.
#[derive(Clone)]
pub(crate) struct Map(Storage);

#[derive(Clone)]
enum Storage {
    Plain(Arc<[(Arc<str>, Value)]>),
    Packed(Arc<Packed>),
}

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
        Map(Storage::Plain(entries.into()))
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
        let all = self.all();
        let last = all.iter().rposition(|entry| !is_absence(entry));
        &all[..last.map_or(0, |last| last + 1)]
    }

    pub(super) fn absences(&self) -> &[(Arc<str>, Value)] {
        &self.all()[self.as_slice().len()..]
    }

    fn all(&self) -> &[(Arc<str>, Value)] {
        match &self.0 {
            Storage::Plain(entries) => entries,
            Storage::Packed(packed) => packed.open().all(),
        }
    }

    /// That of the allocation which its clones have in common.
    pub(crate) fn address(&self) -> usize {
        match &self.0 {
            Storage::Plain(entries) => Arc::as_ptr(entries).addr(),
            Storage::Packed(packed) => Arc::as_ptr(packed).addr(),
        }
    }

    pub(crate) fn has_clones(&self) -> bool {
        match &self.0 {
            Storage::Plain(entries) => Arc::strong_count(entries) > 1,
            Storage::Packed(packed) => Arc::strong_count(packed) > 1,
        }
    }

    /// An equal map that takes less memory for as long as nobody reads it, and the least if it
    /// resembles `like`.
    pub(crate) fn packed(&self, like: Option<&Map>) -> Map {
        let packed = Packed::new(&self.unpacked(), like.and_then(Map::as_packed));
        packed.map_or_else(|| self.clone(), |it| Map(Storage::Packed(it.into())))
    }

    /// An equal map that can be read while this one stays packed.
    pub(crate) fn unpacked(&self) -> Map {
        self.as_packed()
            .map_or_else(|| self.clone(), Packed::unpack)
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.as_packed().is_some()
    }

    pub(super) fn as_packed(&self) -> Option<&Packed> {
        match &self.0 {
            Storage::Plain(_) => None,
            Storage::Packed(packed) => Some(packed),
        }
    }

    /// A copy with `key` set.
    pub(crate) fn with(&self, key: &str, value: Value) -> Map {
        let added = [(intern(key), value)];
        Map::new(self.all().iter().cloned().chain(added).collect())
    }

    /// A copy that lacks `key`.
    pub(crate) fn without(&self, key: &str) -> Map {
        let kept = self.all().iter().filter(|entry| &*entry.0 != key);
        Map(Storage::Plain(kept.cloned().collect()))
    }

    /// The same keys over other values.
    pub(crate) fn map_values(&self, mut change: impl FnMut(&Value) -> Value) -> Map {
        let entries = self.as_slice().iter();
        let changed = entries.map(|(key, value)| (key.clone(), change(value)));
        Map(Storage::Plain(
            changed.chain(self.absences().iter().cloned()).collect(),
        ))
    }
}

impl Default for Map {
    fn default() -> Map {
        Map(Storage::Plain(Arc::default()))
    }
}

impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        match (&self.0, &other.0) {
            (Storage::Plain(own), Storage::Plain(other)) => own == other,
            (Storage::Packed(own), Storage::Packed(other)) => own == other,
            _ => self.unpacked() == other.unpacked(),
        }
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Map")
            .field(&self.unpacked().all())
            .finish()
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

/// The longest text that [`intern`] shares, in bytes.
pub(crate) const MAX_INTERNED: usize = 64;

/// Shares short text with a recent equal one. The table is of fixed size, so unlike a true
/// interner it cannot grow with the names that come and go in a cluster.
pub(crate) fn intern(text: &str) -> Arc<str> {
    const BUCKETS: usize = 2048;
    thread_local! {
        static RECENT: RefCell<Vec<[Option<Arc<str>>; 2]>> = RefCell::new(vec![[None, None]; BUCKETS]);
    }

    if text.len() > MAX_INTERNED {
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
