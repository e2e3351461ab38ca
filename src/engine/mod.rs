//! Compiles a spec to a plan, fetches its values, runs it and schedules it.
//!
//! A run goes through the steps in order (`run`). A step renders its items into jobs (`jobs`),
//! starts them at a pace (`pace`), has each one tried and judged (`attempt`), and sums them up
//! (`summary`). Timeouts, retries, `assert`, targets and redaction are written here once, for
//! every action. The engine publishes nothing: it records runs in the store. Beside the runs,
//! `fleet` keeps Plugins resolved and answers refs.

mod action;
mod attempt;
mod catalog;
mod compile;
mod config;
mod fetch;
mod fleet;
mod inputs;
mod jobs;
mod library;
mod once;
mod pace;
mod plan;
mod redact;
mod references;
mod refs;
mod run;
mod runner;
mod scheduler;
mod step;
mod summary;
mod target;
mod tenancy;
mod timetable;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

pub(crate) use catalog::Catalog;
pub(crate) use library::{Compiled, Library};
pub(crate) use once::{Once, resolve_once, run_once};
pub(crate) use scheduler::{Health, Scheduler};

pub(crate) use tenancy::Tenancy;

use crate::net::Net;
use crate::objects::Objects;
use crate::results::Store;

/// What every run shares: the ways out to the world, and the place for results.
pub(crate) struct Environment {
    net: Net,
    objects: Arc<dyn Objects>,
    pub(crate) store: Arc<Store>,
    pub(crate) progress: Progress,
    capacity: Arc<pace::Capacity>,
    /// None where every spec is trusted.
    tenancy: Option<Tenancy>,
    /// What presets read as `global.greenhouse.baseDomain`.
    base_domain: Option<String>,
    refs: fleet::Refs,
}

/// Jobs over all runs so far.
#[derive(Default)]
pub(crate) struct Progress {
    pub(crate) planned: AtomicU64,
    pub(crate) done: AtomicU64,
}

impl Environment {
    pub(crate) fn new(
        net: Net,
        objects: Arc<dyn Objects>,
        store: Arc<Store>,
        tenancy: Option<Tenancy>,
        base_domain: Option<String>,
    ) -> Arc<Environment> {
        Arc::new(Environment {
            net,
            objects,
            store,
            tenancy,
            base_domain,
            refs: fleet::Refs::default(),
            progress: Progress::default(),
            capacity: pace::Capacity::of_this_process(),
        })
    }
}
