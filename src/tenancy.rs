//! Who may read, dial and use what, where several teams share one daemon.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::budget::{Limits, NamespaceBudget};
use crate::net::DenyList;
use crate::objects::Reader;
use crate::results::{Failure, Reason};
use crate::spec::{Key, Size};

/// By default every namespace is trusted.
#[derive(Clone, Default)]
pub(crate) struct Tenancy(Option<Arc<Restrictions>>);

struct Restrictions {
    trusted_namespaces: BTreeSet<String>,
    deny: Arc<DenyList>,
    limits: Limits,
    /// A namespace's budget lives as long as one of its runs is under way or in the store.
    budgets: Mutex<HashMap<Arc<str>, Weak<NamespaceBudget>>>,
}

impl Tenancy {
    /// Namespaces that are not trusted may not dial `deny`, and each has a budget of `limits`.
    pub(crate) fn new(
        trusted_namespaces: BTreeSet<String>,
        deny: Arc<DenyList>,
        limits: Limits,
    ) -> Tenancy {
        Tenancy(Some(Arc::new(Restrictions {
            trusted_namespaces,
            deny,
            limits,
            budgets: Mutex::default(),
        })))
    }

    pub(crate) fn trusts(&self, namespace: &str) -> bool {
        self.restrictions(namespace).is_none()
    }

    /// None where every namespace is trusted.
    pub(crate) fn deny_list(&self) -> Option<Arc<DenyList>> {
        Some(self.0.as_ref()?.deny.clone())
    }

    /// The most memory that an untrusted namespace's compiled Canaries may take, beside its budget.
    pub(crate) fn spec_limit(&self, namespace: &str) -> Option<Size> {
        Some(Size(self.restrictions(namespace)?.limits.memory.0 / 2))
    }

    /// None for a trusted namespace.
    pub(crate) fn budget(&self, namespace: &Arc<str>) -> Option<Arc<NamespaceBudget>> {
        let restrictions = self.restrictions(namespace)?;
        let mut budgets = restrictions.budgets.lock();
        let known = budgets.get(namespace).and_then(Weak::upgrade);
        known.or_else(|| {
            let budget = NamespaceBudget::new(restrictions.limits);
            budgets.retain(|_, budget| budget.strong_count() > 0);
            budgets.insert(namespace.clone(), Arc::downgrade(&budget));
            Some(budget)
        })
    }

    pub(crate) fn may_read(&self, reader: &Key, read: &Key) -> Result<(), Failure> {
        if reader.namespace == read.namespace || self.trusts(&reader.namespace) {
            return Ok(());
        }
        Err(untrusted(&reader.namespace, &format!("read Canary {read}")))
    }

    fn restrictions(&self, namespace: &str) -> Option<&Restrictions> {
        (self.0.as_deref()).filter(|it| !it.trusted_namespaces.contains(namespace))
    }
}

/// The daemon's own environment and files are for trusted namespaces alone.
pub(crate) fn require_trust(objects: &Reader, action: &str) -> Result<(), Failure> {
    match objects.is_trusted() {
        true => Ok(()),
        false => Err(untrusted(objects.namespace(), action)),
    }
}

fn untrusted(namespace: &str, action: &str) -> Failure {
    let message = format!("namespace {namespace} is not trusted, so it may not {action}");
    Failure::new(Reason::Forbidden, message)
}
