//! Feeds the network of presets and refs from the world, and publishes what comes of it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;

use super::fetch::{self, in_time};
use super::inputs::{file_changed, steps_now};
use super::{Catalog, Environment};
use crate::objects::{Query, Reader};
use crate::resolve::Request;
use crate::resolve::presets::{Network, Outcome, Question, Source, Specs};
use crate::results::{Changes, Failure, Reason};
use crate::spec::{Key, Kind};
use crate::value::{Map, Value};

/// How soon a source that gave no answer is asked again, if nothing tells of a change before.
const RETRY: Duration = Duration::from_secs(10);

/// The newest specs, and the answers to their Canaries' refs.
#[derive(Default)]
pub(super) struct Refs {
    specs: watch::Sender<Arc<Specs>>,
    answers: watch::Sender<Answers>,
}

#[derive(Default)]
struct Answers {
    /// The specs that they were worked out from.
    specs: Arc<Specs>,
    outcomes: HashMap<Question, Outcome>,
}

impl Refs {
    /// From now on, nobody is given an answer that comes of earlier specs.
    pub(super) fn apply(&self, specs: Specs) {
        self.specs.send_replace(Arc::new(specs));
    }

    /// Waits while it is pending, or the same as `seen`.
    pub(super) async fn answer(
        &self,
        question: &Question,
        seen: Option<&Result<Value, Failure>>,
    ) -> Result<Value, Failure> {
        let mut updates = self.answers.subscribe();
        loop {
            let specs = self.specs.borrow().clone();
            let outcome = {
                let answers = updates.borrow_and_update();
                let outcome = answers.outcomes.get(question).cloned().flatten();
                outcome.filter(|_| Arc::ptr_eq(&answers.specs, &specs))
            };
            match outcome {
                Some(answer) if seen != Some(&answer) => return answer,
                _ => drop(updates.changed().await),
            }
        }
    }
}

impl Environment {
    /// Waits until the Plugins in the store are those of this catalog's presets.
    pub(crate) async fn has_resolved(&self, catalog: &Catalog) {
        let mut answers = self.refs.answers.subscribe();
        let is_of_it = |answers: &Answers| Arc::ptr_eq(&answers.specs.documents, &catalog.presets);
        answers.wait_for(is_of_it).await.ok();
    }
}

pub(super) struct Fleet {
    pub(super) network: Network,
    environment: Arc<Environment>,
    /// When false, no Canary is going to run, so none is waited for.
    canaries_run: bool,
    specs: watch::Receiver<Arc<Specs>>,
    wired: Arc<Specs>,
    runs: Changes,
    followers: HashMap<Source, AbortOnDropHandle<()>>,
    outbox: mpsc::UnboundedSender<(Source, Result<Value, Failure>)>,
    inbox: mpsc::UnboundedReceiver<(Source, Result<Value, Failure>)>,
}

impl Fleet {
    pub(super) fn new(environment: Arc<Environment>, canaries_run: bool) -> Fleet {
        let (outbox, inbox) = mpsc::unbounded_channel();
        Fleet {
            network: Network::new(environment.base_domain.clone()),
            canaries_run,
            specs: environment.refs.specs.subscribe(),
            wired: Arc::default(),
            runs: environment.store.changes(),
            followers: HashMap::new(),
            outbox,
            inbox,
            environment,
        }
    }

    /// A daemon's: it follows the specs for ever, and logs what fails and recovers.
    pub(super) async fn keep_resolving(mut self) {
        let store = self.environment.store.clone();
        let all = &store.plugins;
        let plugin = |key: &Key| all.get(key).map(|one| (one.is_pending, one.failure));
        let preset = |key: &Key| all.preset(key).map(|one| (one.is_pending, one.failure));
        tokio::select! {
            () = log(Kind::Plugin, all.changes(), plugin) => {}
            () = log(Kind::PluginPreset, all.preset_changes(), preset) => {}
            _ = async { loop { self.turn().await } } => {}
        }
    }

    /// Waits for news, and publishes what follows from it. Safe to cancel.
    pub(super) async fn turn(&mut self) {
        tokio::select! {
            biased;
            _ = self.specs.changed() => {
                self.wired = self.specs.borrow_and_update().clone();
                self.network.set_specs(self.wired.clone());
            }
            keys = self.runs.next() => {
                let read: Vec<Key> = keys.into_iter().filter(|key| self.network.needs(key)).collect();
                if read.is_empty() {
                    return;
                }
                read.into_iter().for_each(|key| self.read_canary(key));
            }
            Some((source, answer)) = self.inbox.recv() => self.network.give(source, Some(answer)),
        }
        while let Ok((source, answer)) = self.inbox.try_recv() {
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
        let resolved = self.network.settle();
        let plugins = &environment.store.plugins;
        resolved
            .into_iter()
            .for_each(|plugin| plugins.record(plugin));
        if is_rewired {
            plugins.regroup(self.network.presets(), |key| self.network.has_plugin(key));
        }
        let outcomes = self.network.answers();
        environment.refs.answers.send_if_modified(|answers| {
            let is_news = is_rewired || answers.outcomes != outcomes;
            (answers.specs, answers.outcomes) = (self.wired.clone(), outcomes);
            is_news
        });
    }

    fn follow_sources(&mut self) {
        let sources = self.network.sources();
        self.followers.retain(|source, _| sources.contains(source));
        for source in sources {
            match source {
                Source::Canary(key) => self.read_canary(key),
                source => drop(self.followers.entry(source).or_insert_with_key(|source| {
                    let (environment, outbox) = (self.environment.clone(), self.outbox.clone());
                    AbortOnDropHandle::new(tokio::spawn(follow(
                        source.clone(),
                        environment,
                        outbox,
                    )))
                })),
            }
        }
    }

    fn read_canary(&mut self, key: Key) {
        let outcome = match self.canaries_run || !self.wired.canaries.contains_key(&key) {
            true => steps_now(&self.environment.store, &key).map(|steps| steps.map(Value::from)),
            false => {
                let message = format!("Canary {key} has not run: add --run-canaries");
                Some(Err(Failure::new(Reason::Unavailable, message)))
            }
        };
        self.network.give(Source::Canary(key), outcome);
    }
}

/// `look` tells whether one that is still there is pending, and why it has failed.
async fn log(
    kind: Kind,
    mut changes: Changes,
    look: impl Fn(&Key) -> Option<(bool, Option<Failure>)>,
) {
    let (kind, mut failing) = (kind.name(), BTreeSet::new());
    loop {
        for key in changes.next().await {
            match look(&key) {
                Some((
                    _,
                    Some(Failure {
                        reason, message, ..
                    }),
                )) if failing.insert(key.clone()) => {
                    tracing::warn!(kind, name = %key, reason = reason.name(), cause = message, "not resolved");
                }
                Some((false, None)) if failing.remove(&key) => {
                    tracing::info!(kind, name = %key, "resolved")
                }
                None => drop(failing.remove(&key)),
                _ => {}
            }
        }
    }
}

/// Sends the source's answer, and a new one whenever that may have changed.
async fn follow(
    source: Source,
    environment: Arc<Environment>,
    outbox: mpsc::UnboundedSender<(Source, Result<Value, Failure>)>,
) {
    let (Source::Value(namespace, ..) | Source::Clusters(namespace, _)) = &source else {
        return;
    };
    // What was read last keeps its watches alive until the next reading holds them.
    let mut last_reads = None;
    loop {
        let objects = environment.reader_for(namespace);
        let answer = match &source {
            Source::Value(_, folder, request) => {
                fetch::fetch(request, folder, &objects, &environment).await
            }
            Source::Clusters(_, query) => in_time(&query.kind, clusters(query, &objects)).await,
            Source::Canary(_) => return,
        };
        outbox.send((source.clone(), answer.clone())).ok();
        let reads = last_reads.insert(objects.into_reads());
        match (&source, answer.as_ref().map_err(|failure| failure.reason)) {
            (Source::Value(_, _, Request::File(_)), Err(Reason::Forbidden)) => return,
            (Source::Value(_, folder, Request::File(path)), _) => {
                file_changed(path, folder, &answer).await;
            }
            (_, Err(Reason::Unavailable)) => {
                drop(tokio::time::timeout(RETRY, reads.changed()).await)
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
