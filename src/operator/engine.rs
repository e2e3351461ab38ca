//! The specs that run here. The controllers edit the library, and `sync` applies it to the
//! scheduler.

use std::sync::Arc;

use crate::engine::{Environment, Health, Library, Scheduler};
use crate::publish::Metrics;
use crate::spec::Key;
use crate::value::Value;

pub(super) struct Engine {
    environment: Arc<Environment>,
    library: Library,
    scheduler: Scheduler,
    is_dirty: bool,
}

impl Engine {
    pub(super) fn new(environment: Arc<Environment>, health: Arc<Health>) -> Engine {
        Engine {
            scheduler: Scheduler::new(environment.clone(), health),
            library: Library::default(),
            is_dirty: false,
            environment,
        }
    }

    pub(super) fn library(&mut self) -> &mut Library {
        self.is_dirty = true;
        &mut self.library
    }

    /// Removes a Canary that does not run here. `labels` is None if it was deleted. Usually only
    /// its status has changed, and the scheduler is then left alone.
    pub(super) fn leave(&mut self, canary: Key, labels: Option<&Value>) {
        self.is_dirty |= self.library.remove_canary(canary, labels);
    }

    pub(super) async fn stop(&mut self, canary: &Key) {
        self.scheduler.stop(canary).await;
    }

    pub(super) async fn sync(&mut self, metrics: &Metrics) {
        if std::mem::take(&mut self.is_dirty) {
            let (catalog, errors) = self.library.catalog(&self.environment.tenancy);
            self.scheduler.apply(&catalog, &errors).await;
            metrics.reload_successful.set(errors.is_empty().into());
        }
    }
}
