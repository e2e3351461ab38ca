//! Fetches the sources that presets and refs read, and publishes the resolved values.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::block_in_place;
use tokio::time::{Instant, Interval, interval_at};
use tokio_util::task::AbortOnDropHandle;

use crate::engine::compile::Catalog;
use crate::engine::run::{Environment, fetch, file_changed, in_time, steps_now};
use crate::objects::{Query, Reader};
use crate::resolve::Request;
use crate::resolve::presets::{Network, Source, Specs};
use crate::results::{Changes, Failure, Reason};
use crate::spec::Key;
use crate::value::{Map, Value};

/// How soon a source that gave no answer is asked again, if nothing tells of a change before.
const RETRY_INTERVAL: Duration = Duration::from_secs(10);

/// The period after which a namespace's work budget is refilled.
const REFILL_INTERVAL: Duration = Duration::from_secs(60);

impl Environment {
    /// Waits until the Plugins in the store are those of this catalog's presets.
    pub(crate) async fn has_resolved(&self, catalog: &Catalog) {
        self.refs.has_resolved(&catalog.presets).await;
    }
}

pub(super) struct PresetResolver {
    pub(super) network: Network,
    environment: Arc<Environment>,
    /// When false, no Canary is going to run, so none is waited for.
    canaries_run: bool,
    specs: watch::Receiver<Arc<Specs>>,
    applied_specs: Arc<Specs>,
    runs: Changes,
    refill: Interval,
    followers: HashMap<Source, AbortOnDropHandle<()>>,
    sender: mpsc::UnboundedSender<(Source, Result<Value, Failure>)>,
    receiver: mpsc::UnboundedReceiver<(Source, Result<Value, Failure>)>,
}

impl PresetResolver {
    pub(super) fn new(environment: Arc<Environment>, canaries_run: bool) -> PresetResolver {
        let (sender, receiver) = mpsc::unbounded_channel();
        PresetResolver {
            network: Network::new(environment.settings.base_domain.clone()),
            canaries_run,
            specs: environment.refs.watch_specs(),
            applied_specs: Arc::default(),
            runs: environment.store.changes(),
            refill: interval_at(Instant::now() + REFILL_INTERVAL, REFILL_INTERVAL),
            followers: HashMap::new(),
            sender,
            receiver,
            environment,
        }
    }

    /// Never returns.
    pub(super) async fn run(mut self) {
        loop {
            self.step().await;
        }
    }

    /// Waits for a change of the specs or a source, and publishes the result. Safe to cancel.
    pub(super) async fn step(&mut self) {
        tokio::select! {
            biased;
            _ = self.specs.changed() => {
                self.applied_specs = self.specs.borrow_and_update().clone();
                self.network.set_specs(self.applied_specs.clone());
            }
            keys = self.runs.next() => {
                let read: Vec<Key> = keys.into_iter().filter(|key| self.network.needs(key)).collect();
                if read.is_empty() {
                    return;
                }
                read.into_iter().for_each(|key| self.read_canary(key));
            }
            _ = self.refill.tick() => {
                if !self.network.retry_refused() {
                    return;
                }
            }
            Some((source, answer)) = self.receiver.recv() => self.network.give(source, Some(answer)),
        }
        while let Ok((source, answer)) = self.receiver.try_recv() {
            self.network.give(source, Some(answer));
        }
        // A large fleet takes a while, which must not add to the latency of a check in flight.
        block_in_place(|| self.publish())
    }

    fn publish(&mut self) {
        let environment = self.environment.clone();
        let is_rewired = self.network.rewire();
        if is_rewired {
            self.follow_sources();
        }
        let resolved = self
            .network
            .settle(|namespace| environment.new_budget(namespace, Default::default()));
        let plugins = &environment.store.plugins;
        resolved
            .into_iter()
            .for_each(|plugin| plugins.record(plugin));
        if is_rewired {
            plugins.regroup(self.network.presets(), |key| self.network.has_plugin(key));
        }
        environment
            .refs
            .publish(&self.applied_specs, self.network.answers());
    }

    fn follow_sources(&mut self) {
        let sources = self.network.sources();
        self.followers.retain(|source, _| sources.contains(source));
        for source in sources {
            match source {
                Source::Canary(key) => self.read_canary(key),
                source => drop(self.followers.entry(source).or_insert_with_key(|source| {
                    let (environment, sender) = (self.environment.clone(), self.sender.clone());
                    AbortOnDropHandle::new(tokio::spawn(follow(
                        source.clone(),
                        environment,
                        sender,
                    )))
                })),
            }
        }
    }

    fn read_canary(&mut self, key: Key) {
        let outcome = match self.canaries_run || !self.applied_specs.canaries.contains_key(&key) {
            true => steps_now(&self.environment.store, &key).map(|steps| steps.map(Value::from)),
            false => {
                let message = format!("Canary {key} has not run: add --run-canaries");
                Some(Err(Failure::new(Reason::Unavailable, message)))
            }
        };
        self.network.give(Source::Canary(key), outcome);
    }
}

/// Sends the source's answer, and a new one whenever that may have changed.
async fn follow(
    source: Source,
    environment: Arc<Environment>,
    sender: mpsc::UnboundedSender<(Source, Result<Value, Failure>)>,
) {
    let (Source::Value(namespace, ..) | Source::Clusters(namespace, _)) = &source else {
        return;
    };
    // Holding the last reads keeps their watches alive until the next reads take them over.
    let mut last_reads = None;
    loop {
        let objects = environment.reader_for(namespace);
        let answer = match &source {
            Source::Value(_, folder, request) => {
                fetch(request, folder, &objects, &environment).await
            }
            Source::Clusters(_, query) => in_time(&query.kind, clusters(query, &objects)).await,
            Source::Canary(_) => return,
        };
        sender.send((source.clone(), answer.clone())).ok();
        let reads = last_reads.insert(objects.into_reads());
        match (&source, answer.as_ref().map_err(|failure| failure.reason)) {
            (Source::Value(_, _, Request::File(_)), Err(Reason::Forbidden)) => return,
            (Source::Value(_, folder, Request::File(path)), _) => {
                file_changed(path, folder, &answer).await;
            }
            (_, Err(Reason::Unavailable)) => {
                drop(tokio::time::timeout(RETRY_INTERVAL, reads.changed()).await)
            }
            _ => reads.changed().await,
        }
    }
}

async fn clusters(query: &Query, objects: &Reader) -> Result<Value, Failure> {
    let found = objects.list(query).await?;
    let clusters = found.iter().filter_map(|object| {
        let metadata = &object["metadata"];
        let labels: Map = metadata["labels"].as_map().cloned().unwrap_or_default();
        Some((metadata["name"].as_str()?, labels.into()))
    });
    Ok(Value::map(clusters))
}
