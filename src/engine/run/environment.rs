//! What every run shares: network and object access, the limits, and the latest results.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use super::capacity::Capacity;
use super::cleanup::Cleanups;
use super::focus::Focus;
use super::ref_answers::RefAnswers;
use super::stalls::StallDetector;
use crate::budget::{Budget, Limits};
use crate::heartbeat::Heartbeats;
use crate::net::Net;
use crate::objects::{Objects, Reader};
use crate::results::Store;
use crate::tenancy::Tenancy;

pub(crate) struct Environment {
    net: Net,
    objects: Arc<dyn Objects>,
    pub(crate) store: Arc<Store>,
    pub(crate) tenancy: Tenancy,
    pub(crate) progress: Progress,
    pub(crate) cleanups: Cleanups,
    pub(in crate::engine) settings: Settings,
    pub(in crate::engine) refs: RefAnswers,
    /// Set in a daemon.
    pub(in crate::engine) heartbeats: OnceLock<Arc<Heartbeats>>,
    pub(super) capacity: Arc<Capacity>,
    pub(super) stalls: StallDetector,
}

pub(crate) struct Settings {
    /// What presets read as `global.greenhouse.baseDomain`.
    pub(crate) base_domain: Option<String>,
    pub(crate) run_limits: Limits,
    /// How many file descriptors the process may have.
    pub(crate) descriptors: u64,
    /// Receives the trace of each attempt.
    pub(crate) tracer: Option<fn(String)>,
    pub(crate) focus: Option<Arc<Focus>>,
}

/// Counts of items, over all runs so far.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) planned: AtomicU64,
    pub(crate) done: AtomicU64,
}

impl Environment {
    /// This spawns a task, so it must be called inside a runtime.
    pub(crate) fn new(
        net: Net,
        objects: Arc<dyn Objects>,
        store: Arc<Store>,
        tenancy: Tenancy,
        settings: Settings,
    ) -> Arc<Environment> {
        Arc::new(Environment {
            net,
            objects,
            store,
            tenancy,
            progress: Progress::default(),
            cleanups: Cleanups::default(),
            refs: RefAnswers::default(),
            heartbeats: OnceLock::new(),
            capacity: Capacity::for_descriptors(settings.descriptors),
            stalls: StallDetector::watch(),
            settings,
        })
    }

    pub(in crate::engine) fn new_budget(
        &self,
        namespace: &Arc<str>,
        cancelled: CancellationToken,
    ) -> Arc<Budget> {
        Budget::new(
            self.settings.run_limits,
            self.tenancy.budget(namespace),
            cancelled,
        )
    }

    pub(crate) fn reader_for(&self, namespace: &str) -> Reader {
        Reader::new(
            self.objects.clone(),
            namespace,
            self.tenancy.trusts(namespace),
        )
    }

    pub(super) fn net_for(&self, namespace: &str) -> Net {
        match self.tenancy.trusts(namespace) {
            true => self.net.clone(),
            false => self.restricted(&self.net),
        }
    }

    pub(super) fn restricted(&self, net: &Net) -> Net {
        match self.tenancy.deny_list() {
            Some(deny) => net.denying(deny),
            None => net.clone(),
        }
    }
}
