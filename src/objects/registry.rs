//! The watches that are running, and the choice of one for a query. No I/O.
//!
//! A query gets a watch of just its namespace, name and selectors, so that memory follows what is
//! read. Each watch is a connection, so once a kind has many, further queries go to one shared
//! watch of the namespace or the cluster. That one keeps whole only the objects that are read.

use std::collections::HashMap;
use std::sync::Arc;

use super::Error;
use super::scope::Scope;
use super::watch::Watch;

/// Watches of one kind in one namespace, past which they are shared.
const MAX_SIBLINGS_IN_NAMESPACE: usize = 8;
/// The same for selectors over the whole cluster, each of which may match nearly every object.
const MAX_CLUSTER_SELECTORS: usize = 3;
const MAX_SIBLINGS: usize = 16;
/// The limit when RBAC refuses a shared watch. It is per namespace, so a tenant can exhaust only
/// its own.
const MAX_IN_NAMESPACE: usize = 1_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum WatchKey {
    /// Every object of the scope is kept.
    Objects(Scope),
    /// Only those that are read are kept.
    Shared(Scope),
    /// The catalog, followed only while some spec names a kind that it lacks.
    Kinds,
}

#[derive(Default)]
pub(super) struct Registry {
    pub(super) watches: HashMap<WatchKey, Arc<Watch>>,
    /// Goes up when every refusal so far is to be checked again.
    pub(super) epoch: u64,
}

impl Registry {
    /// The watch to read `scope` from, other than those that RBAC has `refused`. The last resort
    /// is a watch of `scope` itself.
    pub(super) fn choose(&self, scope: &Scope, refused: &[WatchKey]) -> Result<WatchKey, Error> {
        let is_usable = |key: &WatchKey| {
            (self.watches.get(key)).is_some_and(|watch| !watch.is_forbidden())
                && !refused.contains(key)
        };
        let exact = WatchKey::Objects(scope.clone());
        if is_usable(&exact) {
            return Ok(exact);
        }
        let wider = [scope.whole_namespace(), scope.whole_cluster()];
        let whole = wider.clone().map(WatchKey::Objects);
        let [in_namespace, in_cluster] = wider.map(WatchKey::Shared);
        // A reader of every object gains nothing from stubs.
        let can_share = whole[1] != exact;
        let shared = [&in_namespace, &in_cluster]
            .into_iter()
            .filter(|_| can_share);
        if let Some(key) = whole.iter().chain(shared).find(|one| is_usable(one)) {
            return Ok(key.clone());
        }
        let counts = self.counts(scope);
        let is_namespace_crowded = match (&scope.namespace, &scope.name) {
            _ if whole[0] == exact => false,
            (None, None) => counts.unnamed_siblings_in_namespace >= MAX_CLUSTER_SELECTORS,
            _ => counts.siblings_in_namespace >= MAX_SIBLINGS_IN_NAMESPACE,
        };
        let is_cluster_crowded = can_share && counts.siblings >= MAX_SIBLINGS;
        let key = match () {
            () if is_cluster_crowded && !refused.contains(&in_cluster) => in_cluster,
            () if is_namespace_crowded && !refused.contains(&in_namespace) => in_namespace,
            () => exact,
        };
        if counts.in_namespace >= MAX_IN_NAMESPACE && !self.watches.contains_key(&key) {
            let namespace = scope.namespace.as_deref().unwrap_or("*");
            return Err(Error::Limit(format!(
                "namespace {namespace} is at the limit of 1,000 watches"
            )));
        }
        Ok(key)
    }

    fn counts(&self, scope: &Scope) -> WatchCounts {
        let mut counts = WatchCounts::default();
        for key in self.watches.keys() {
            let (WatchKey::Objects(other) | WatchKey::Shared(other)) = key else {
                continue;
            };
            let is_sibling = other.is_sibling_of(scope);
            counts.siblings += usize::from(is_sibling);
            if other.namespace == scope.namespace {
                counts.in_namespace += 1;
                counts.siblings_in_namespace += usize::from(is_sibling);
                counts.unnamed_siblings_in_namespace +=
                    usize::from(is_sibling && other.name.is_none());
            }
        }
        counts
    }
}

/// Counts of the running watches that are related to a scope.
#[derive(Default)]
struct WatchCounts {
    in_namespace: usize,
    siblings: usize,
    siblings_in_namespace: usize,
    unnamed_siblings_in_namespace: usize,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::Kind;
    use crate::objects::retention::Retention;

    fn pods(namespace: &str, name: &str) -> Scope {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Scope {
            namespace: given(namespace),
            name: given(name),
            ..Scope::all(Kind::assumed("v1", "Pod", true).into())
        }
    }

    fn open(
        registry: &mut Registry,
        scope: &Scope,
        refused: &[WatchKey],
    ) -> Result<WatchKey, Error> {
        let key = registry.choose(scope, refused)?;
        let watch = Arc::new(Watch::new(Retention::All, 0));
        registry.watches.insert(key.clone(), watch);
        Ok(key)
    }

    #[test]
    fn a_few_queries_get_watches_of_their_own_unless_one_already_covers_them() {
        let mut registry = Registry::default();
        for (scope, watched) in [
            (pods("a", "x"), pods("a", "x")),
            (pods("b", ""), pods("b", "")),
            (pods("b", "x"), pods("b", "")),
            (pods("", ""), pods("", "")),
            (pods("c", "x"), pods("", "")),
        ] {
            let chosen = open(&mut registry, &scope, &[]);
            assert_eq!(chosen, Ok(WatchKey::Objects(watched)));
        }
    }

    #[test]
    fn any_number_of_queries_takes_few_watches() {
        for seed in 0..20 {
            let (mut random, mut registry) = (fastrand::Rng::with_seed(seed), Registry::default());
            let namespaces = random.usize(1..200);
            for _ in 0..500 {
                let namespace = format!("n{}", random.usize(..namespaces));
                let mut scope = pods(&namespace, &format!("p{}", random.u16(..)));
                if random.bool() {
                    scope.labels = scope.name.take().unwrap().parse().unwrap();
                }
                open(&mut registry, &scope, &[]).unwrap();
            }
            assert!(registry.watches.len() <= MAX_SIBLINGS + 1, "seed {seed}");
        }
    }

    #[test]
    fn one_namespace_causes_no_watch_of_the_cluster() {
        let mut registry = Registry::default();
        let last = (0..100).map(|index| open(&mut registry, &pods("a", &format!("p{index}")), &[]));
        assert_eq!(last.last(), Some(Ok(WatchKey::Shared(pods("a", "")))));
    }

    #[test]
    fn without_the_right_to_share_a_namespace_reaches_a_limit_of_its_own() {
        let mut registry = Registry::default();
        let refused = [pods("", ""), pods("a", "")].map(WatchKey::Shared);
        let mut open = |namespace, index| {
            open(
                &mut registry,
                &pods(namespace, &format!("p{index}")),
                &refused,
            )
        };
        assert!((0..1_000).all(|index| open("a", index).is_ok()));
        assert!(matches!(open("a", 1_000), Err(Error::Limit(_))));
        assert!(open("a", 5).is_ok() && open("b", 0).is_ok());
    }
}
