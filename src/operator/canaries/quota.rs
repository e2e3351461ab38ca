//! How much memory the compiled Canaries of each untrusted namespace take.

use std::collections::HashMap;
use std::sync::Arc;

use crate::load;
use crate::spec::{Key, Kind, Size};
use crate::value::Value;

/// The bytes by which a Canary exceeds an ordinary one. A ResourceQuota can bound the ordinary
/// ones.
pub(super) fn weight(canary: &Value) -> usize {
    const ORDINARY: usize = 64 << 10;
    load::footprint_of(Kind::Canary, canary).saturating_sub(ORDINARY)
}

#[derive(Default)]
pub(super) struct Quota {
    of_canaries: HashMap<Key, usize>,
    of_namespaces: HashMap<Arc<str>, usize>,
}

impl Quota {
    /// Counts a new spec in place of the Canary's last one, unless its namespace has no room for it.
    pub(super) fn admit(&mut self, key: &Key, bytes: usize, limit: Size) -> Result<(), String> {
        self.release(key);
        let used = self.of_namespaces.get(&key.namespace).copied().unwrap_or(0);
        if used + bytes > limit.0 {
            return Err(format!(
                "with it, the namespace's large Canaries would take more than their limit of {limit} of \
                 memory (half of --max-namespace-memory)"
            ));
        }
        self.of_namespaces
            .insert(key.namespace.clone(), used + bytes);
        self.of_canaries.insert(key.clone(), bytes);
        Ok(())
    }

    pub(super) fn release(&mut self, key: &Key) {
        let bytes = self.of_canaries.remove(key).unwrap_or(0);
        if let Some(used) = self
            .of_namespaces
            .remove(&key.namespace)
            .filter(|used| *used > bytes)
        {
            self.of_namespaces
                .insert(key.namespace.clone(), used - bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_holds_specs_up_to_its_limit() {
        let mut quota = Quota::default();
        for (namespace, name, bytes, is_admitted) in [
            ("a", "one", 60, true),
            ("a", "two", 41, false),
            ("b", "two", 100, true),
            ("a", "one", 70, true),
            ("a", "two", 30, true),
            ("a", "one", 71, false),
            ("a", "three", 70, true),
        ] {
            let admitted = quota.admit(&Key::new(namespace, name), bytes, Size(100));
            assert_eq!(
                admitted.is_ok(),
                is_admitted,
                "{namespace}/{name} of {bytes}"
            );
        }
        quota.release(&Key::new("b", "two"));
        assert_eq!(Vec::from_iter(quota.of_namespaces), [("a".into(), 100)]);
    }
}
