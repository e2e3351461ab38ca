//! Who may read and dial what, where several teams share one daemon.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Environment;
use super::plan::{CanaryRead, Plan};
use crate::net::{DenyList, Net};
use crate::objects::Reader;
use crate::results::{Failure, Reason};
use crate::spec::Key;

pub(crate) struct Tenancy {
    pub(crate) trusted_namespaces: BTreeSet<String>,
    /// What the other namespaces may not dial.
    pub(crate) deny: Arc<DenyList>,
}

impl Environment {
    /// The tenancy that restricts this namespace, if any does.
    fn restriction(&self, namespace: &str) -> Option<&Tenancy> {
        let tenancy = self.tenancy.as_ref()?;
        (!tenancy.trusted_namespaces.contains(namespace)).then_some(tenancy)
    }

    pub(super) fn reader_for(&self, namespace: &str) -> Reader {
        let trusted = self.restriction(namespace).is_none();
        Reader::new(self.objects.clone(), namespace, trusted)
    }

    pub(super) fn net_for(&self, namespace: &str) -> Net {
        match self.restriction(namespace) {
            Some(tenancy) => self.net.denying(tenancy.deny.clone()),
            None => self.net.clone(),
        }
    }

    /// A read that will be refused must have no effect on the Canary that it names.
    pub(super) fn allowed_reads<'a>(
        &'a self,
        plan: &'a Plan,
    ) -> impl Iterator<Item = &'a CanaryRead> {
        (plan.canary_reads.iter()).filter(|read| self.may_read(&plan.key, &read.key).is_ok())
    }

    pub(super) fn may_read(&self, reader: &Key, read: &Key) -> Result<(), Failure> {
        if reader.namespace == read.namespace || self.restriction(&reader.namespace).is_none() {
            return Ok(());
        }
        Err(untrusted(&reader.namespace, &format!("read Canary {read}")))
    }
}

/// The daemon's own environment and files are for trusted namespaces alone.
pub(super) fn require_trust(objects: &Reader, deed: &str) -> Result<(), Failure> {
    match objects.is_trusted() {
        true => Ok(()),
        false => Err(untrusted(objects.namespace(), deed)),
    }
}

fn untrusted(namespace: &str, deed: &str) -> Failure {
    let message = format!("namespace {namespace} is not trusted, so it may not {deed}");
    Failure::new(Reason::Forbidden, message)
}
