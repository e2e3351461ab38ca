//! Which objects of a list or watch are kept whole, and which only as stubs.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::scope::{Detail, Scope};
use super::{Metadata, Object};
use crate::value::Value;

/// How much JSON a shared watch keeps before anybody has read it. That saves a request for each
/// object where many small ones are read, as a release's or a route's Services are.
const PREFETCH_BYTES: usize = 4 << 20;
const MAX_PREFETCHED: u32 = 16 << 10;

#[derive(Clone)]
pub(super) enum Retention {
    All,
    /// The objects that have been read, and small ones while these bytes last.
    OnDemand(Arc<Semaphore>),
}

impl Retention {
    pub(super) fn on_demand() -> Retention {
        Retention::OnDemand(Arc::new(Semaphore::new(PREFETCH_BYTES)))
    }

    /// What to ask the API server for. The bytes of a Secret are sent only once it is read.
    pub(super) fn requested(&self, scope: &Scope) -> Scope {
        let detail = match self {
            Retention::OnDemand(_) if scope.kind.is_secret() => Detail::Metadata,
            _ => scope.detail,
        };
        Scope {
            detail,
            ..scope.clone()
        }
    }

    /// `known` is the object's last state, `similar` an object that it may share memory with, and
    /// `size` the length of its JSON.
    pub(super) fn store(
        &self,
        scope: &Scope,
        value: Value,
        size: usize,
        known: Option<&Arc<Object>>,
        similar: Option<&Arc<Object>>,
    ) -> Arc<Object> {
        let similar = known.or(similar);
        let Retention::OnDemand(room) = self else {
            return scope.store(value, similar);
        };
        let (is_whole, prefetch) = match known {
            // Only metadata has come, so a fetched object stays until its version changes.
            _ if scope.detail == Detail::Metadata => {
                let is_same = |known: &&Arc<Object>| {
                    Metadata::of(&known.value).is_same_state(Metadata::of(&value))
                };
                if let Some(known) = known.filter(is_same) {
                    return known.clone();
                }
                (false, None)
            }
            Some(known) => (!known.is_stub, known.prefetch.clone()),
            None => {
                let permit = reserve(room, size);
                (permit.is_some(), permit)
            }
        };
        if !is_whole {
            return Object::stub(&value, similar);
        }
        let mut object = scope.store(value, similar);
        // An unchanged object is `known` itself, which has its share already.
        if let Some(new) = Arc::get_mut(&mut object) {
            new.prefetch = prefetch;
        }
        object
    }
}

fn reserve(room: &Arc<Semaphore>, size: usize) -> Option<Arc<OwnedSemaphorePermit>> {
    let size = u32::try_from(size)
        .ok()
        .filter(|it| *it <= MAX_PREFETCHED)?;
    room.clone().try_acquire_many_owned(size).ok().map(Arc::new)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::Kind;
    use crate::value::yaml;

    fn store(
        retention: &Retention,
        kind: &str,
        text: &str,
        size: usize,
        known: Option<&Arc<Object>>,
    ) -> Arc<Object> {
        let scope = retention.requested(&Scope::all(Kind::assumed("v1", kind, true).into()));
        retention.store(&scope, yaml::parse(text).unwrap(), size, known, None)
    }

    /// Offers 1,000 objects of 8 KiB, and returns those that are kept whole.
    fn fill(retention: &Retention) -> Vec<Arc<Object>> {
        let all = (0..1_000).map(|_| store(retention, "Pod", "spec: {}", 8 << 10, None));
        all.filter(|object| !object.is_stub).collect()
    }

    #[test]
    fn unread_objects_are_kept_only_while_they_are_small_and_few() {
        let retention = Retention::on_demand();
        assert!(store(&retention, "Pod", "spec: {}", 20 << 10, None).is_stub);
        assert_eq!(fill(&retention).len(), 512);
    }

    #[test]
    fn a_deleted_object_makes_room_for_another_and_a_changed_one_does_not() {
        let retention = Retention::on_demand();
        let mut kept = fill(&retention);
        kept[0] = store(&retention, "Pod", "spec: {a: 1}", 8 << 10, Some(&kept[0]));
        assert_eq!(fill(&retention).len(), 0);
        kept.drain(..3);
        assert_eq!(fill(&retention).len(), 3);
    }

    #[test]
    fn a_kept_object_follows_changes_even_if_its_kind_has_no_versions() {
        let retention = Retention::on_demand();
        let known = store(&retention, "PodMetrics", "cpu: 1", 10, None);
        let changed = store(&retention, "PodMetrics", "cpu: 2", 1 << 20, Some(&known));
        assert_eq!(changed.value["cpu"].as_i64(), Some(2));
    }

    #[test]
    fn a_fetched_secret_is_dropped_when_it_changes() {
        let version = |number| format!("metadata: {{resourceVersion: '{number}'}}");
        let fetched = store(&Retention::All, "Secret", &version(1), 10, None);
        let after = |number, known| {
            store(
                &Retention::on_demand(),
                "Secret",
                &version(number),
                10,
                known,
            )
        };
        assert!(after(1, None).is_stub);
        assert!(!after(1, Some(&fetched)).is_stub);
        assert!(after(2, Some(&fetched)).is_stub);
    }
}
