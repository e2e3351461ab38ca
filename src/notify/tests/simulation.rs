//! A daemon's loop, second by second, with a store and destinations that are only data.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::destination::{Event as Kind, Message, Notice, Retry, SendError};
use crate::engine::{Compiled, Notifier, Params};
use crate::history::Millis;
use crate::incidents::tests::world::World;
use crate::incidents::{Cause, Event, Site, Snapshot};
use crate::notify::dispatcher::Dispatcher;
use crate::notify::row::Row;
use crate::spec::Key;
use crate::value::yaml;

pub(super) const CHAT: &str = "slack: {url: 'https://chat.test/hook'}";
pub(super) const HOOK: &str = "webhook: {url: 'https://hook.test/'}";

/// The steps of one second, after each of which the daemon can be killed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    Decided,
    Stored,
    Sent,
    Answered,
}

pub(super) struct Simulation {
    pub(super) world: World,
    pub(super) dispatcher: Dispatcher,
    pub(super) rows: BTreeMap<(Key, String), String>,
    /// How each destination fails, if it does.
    pub(super) faults: BTreeMap<&'static str, Retry>,
    pub(super) attempts: Vec<Attempt>,
    pub(super) kill_after: Option<Step>,
    notifiers: Vec<Arc<Notifier>>,
    events_read: usize,
}

pub(super) struct Attempt {
    pub(super) notifier: Arc<str>,
    /// In seconds.
    pub(super) at: i64,
    pub(super) message: Message,
    pub(super) is_delivered: bool,
}

impl Simulation {
    pub(super) fn new(world: World) -> Simulation {
        Simulation {
            world,
            dispatcher: Dispatcher::default(),
            rows: BTreeMap::new(),
            faults: BTreeMap::new(),
            attempts: Vec::new(),
            kill_after: None,
            notifiers: Vec::new(),
            events_read: 0,
        }
    }

    /// One whose name begins with `tenant` is in the untrusted namespace of that name.
    pub(super) fn add(&mut self, name: &str, spec: &str) -> &mut Simulation {
        let namespace = if name.starts_with("tenant") {
            name
        } else {
            "platform"
        };
        let document = format!(
            "{{kind: Notifier, metadata: {{name: {name}, namespace: {namespace}}}, spec: {{{spec}}}}}"
        );
        let compiled = Compiled::new(&yaml::parse(&document).unwrap());
        assert_eq!(compiled.error(), None);
        let plan = compiled.notifier().unwrap();
        self.configure(&plan);
        self.notifiers.push(plan);
        self
    }

    fn configure(&mut self, plan: &Arc<Notifier>) {
        let (now, is_trusted) = (self.now(), !plan.key.namespace.starts_with("tenant"));
        let recipient = self.dispatcher.add(&plan.key, is_trusted);
        recipient.configure(plan.clone(), Params::default(), now);
    }

    pub(super) fn now(&self) -> Millis {
        self.world.now * 1_000
    }

    pub(super) fn pass(&mut self, seconds: i64) -> &mut Simulation {
        for _ in 0..seconds {
            self.world.tick();
            if self.second().is_none() {
                self.restart(true);
            }
        }
        self
    }

    /// None if the daemon was killed.
    fn second(&mut self) -> Option<()> {
        let events = self.world.events[self.events_read..].iter();
        let ended = Vec::from_iter(events.filter_map(|event| match event {
            Event::Ended(incident) => Some(incident.clone()),
            _ => None,
        }));
        self.events_read = self.world.events.len();
        let (board, site, now) = (self.world.board(), Site::default(), self.now());
        (self.dispatcher).update(
            &ended,
            &Snapshot::new(&board, &self.world.store),
            &site,
            now,
        );
        self.survive(Step::Decided)?;
        self.store();
        self.survive(Step::Stored)?;
        let mut answers = Vec::new();
        for (key, message) in self.dispatcher.start(&site, now) {
            let fault = self.faults.get(&*key.name).copied();
            self.attempts.push(Attempt {
                notifier: key.name.clone(),
                at: self.world.now,
                message,
                is_delivered: fault.is_none(),
            });
            answers.push((key, fault));
        }
        self.survive(Step::Sent)?;
        for (key, fault) in answers {
            let message = "it failed".to_owned();
            let outcome = fault.map_or(Ok(()), |retry| Err(SendError { message, retry }));
            self.dispatcher.finish(&key, outcome, now);
        }
        self.survive(Step::Answered)?;
        self.store();
        Some(())
    }

    fn survive(&mut self, step: Step) -> Option<()> {
        self.kill_after
            .take_if(|it| *it == step)
            .is_none()
            .then_some(())
    }

    fn store(&mut self) {
        for (key, changes) in self.dispatcher.take_changes() {
            for (name, row) in changes.0 {
                let name = (key.clone(), name.to_string());
                match row {
                    Some(row) => self.rows.insert(name, serde_json::to_string(&row).unwrap()),
                    None => self.rows.remove(&name),
                };
            }
        }
    }

    /// A new process, with the stored rows. Its incidents keep their ids only `from_status`.
    pub(super) fn restart(&mut self, from_status: bool) {
        self.world.restart(from_status);
        self.reload();
    }

    /// The same, where the world has restarted already.
    pub(super) fn reload(&mut self) {
        (self.dispatcher, self.events_read) = (Dispatcher::default(), self.world.events.len());
        self.notifiers
            .clone()
            .iter()
            .for_each(|plan| self.configure(plan));
        let mut rows: BTreeMap<Key, Vec<Row>> = BTreeMap::new();
        for ((key, _), body) in &self.rows {
            rows.entry(key.clone())
                .or_default()
                .push(serde_json::from_str(body).unwrap());
        }
        self.dispatcher.restore(rows, self.now());
    }

    pub(super) fn delivered<'a>(&'a self, notifier: &'a str) -> impl Iterator<Item = &'a Attempt> {
        (self.attempts.iter()).filter(move |it| it.is_delivered && *it.notifier == *notifier)
    }

    pub(super) fn notices<'a>(&'a self, notifier: &'a str) -> impl Iterator<Item = &'a Notice> {
        self.delivered(notifier).flat_map(|it| &it.message.notices)
    }

    /// Each delivered message in a few words: `opened app1, opened app2`.
    pub(super) fn messages(&self, notifier: &str) -> Vec<String> {
        let describe = |attempt: &Attempt| {
            let mut notices = Vec::from_iter(attempt.message.notices.iter().map(describe));
            notices.sort();
            notices.join(", ")
        };
        self.delivered(notifier).map(describe).collect()
    }
}

fn describe(
    Notice {
        event,
        incident,
        still_failing,
        ..
    }: &Notice,
) -> String {
    let what = match (event, incident.outcome) {
        (Kind::Resolved, _) if still_failing.is_some() => "partly ended",
        (Kind::Resolved, Some(outcome)) => outcome.name(),
        _ => event.name(),
    };
    match incident.cause {
        Cause::Target => format!("{what} {}", incident.subject),
        cause => format!("{what} {} x{}", cause.name(), incident.target_count),
    }
}
