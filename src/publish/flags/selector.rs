//! Which Canaries' flags a client wants.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use crate::spec::{Key, name_fault, namespace_fault};

/// A key with no name selects its namespace, and an empty key selects everything. No key covers
/// another, so equal selections compare equal and no flag is listed twice.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Selector(BTreeSet<Key>);

impl Selector {
    /// The selected entries of `canaries`, in order. It does not scan the others.
    pub(super) fn pick<'a, T>(
        &'a self,
        canaries: &'a BTreeMap<Key, T>,
    ) -> impl Iterator<Item = &'a T> {
        self.0.iter().flat_map(|part| {
            let covered = (canaries.range(part..)).take_while(|(key, _)| covers(part, key));
            covered.map(|(_, entry)| entry)
        })
    }

    pub(super) fn selects_any<T>(&self, canaries: &BTreeMap<Key, T>) -> bool {
        self.pick(canaries).next().is_some()
    }
}

fn covers(part: &Key, key: &Key) -> bool {
    let fits = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
    fits(&part.namespace, &key.namespace) && fits(&part.name, &key.name)
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Selector, String> {
        let written = text.split(',').map(str::trim);
        let mut parts = (written.filter(|part| !part.is_empty()).map(part))
            .collect::<Result<BTreeSet<Key>, String>>()?;
        let everything = Key::new("", "");
        if parts.is_empty() || parts.contains(&everything) {
            parts = BTreeSet::from([everything]);
        }
        let is_needed =
            |part: &&Key| part.name.is_empty() || !parts.contains(&Key::new(&part.namespace, ""));
        Ok(Selector(parts.iter().filter(is_needed).cloned().collect()))
    }
}

fn part(text: &str) -> Result<Key, String> {
    let (key, fault) = match text.split_once('/') {
        Some((namespace, name)) => (
            Key::new(namespace, name),
            namespace_fault(namespace).or_else(|| name_fault(name)),
        ),
        None if text == "*" => (Key::new("", ""), None),
        None => (Key::new(text, ""), namespace_fault(text)),
    };
    let Some(rule) = fault else { return Ok(key) };
    let text = crate::results::text::cut(text, 100, "…");
    Err(format!(
        "{text:?} in the selector is not NAMESPACE or NAMESPACE/NAME: use {rule}"
    ))
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(|part| match part.name.is_empty() {
            true => part.namespace.to_string(),
            false => part.to_string(),
        });
        formatter.write_str(&Vec::from_iter(parts).join(","))
    }
}
