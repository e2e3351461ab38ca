//! Servers that fail, Canaries that check them second by second, and the real store and tracker.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::incidents::ledger::Event;
use crate::incidents::tracker::Tracker;
use crate::incidents::{Board, Cause, Incident, Incidents, Site};
use crate::results::{
    CertificateId, CheckResult, Contact, Coverage, Past, Peer, Reason, Run, State, Status,
    StepResult, Store, Symptom, TargetState, Thresholds, short_hash,
};
use crate::spec::Key;
use crate::value::Map;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    Refused,
    Unavailable,
    NotFound,
    Unresolved,
    Slow,
    /// The certificate with this number has expired, or is about to.
    Expired(u8),
    Expiring(u8),
}

#[derive(Clone)]
pub(crate) struct App {
    pub(crate) name: String,
    /// The last part of its address.
    pub(crate) host: u8,
    /// Its label `team`, and the namespace of its object.
    pub(crate) team: String,
}

pub(crate) struct Canary {
    pub(crate) key: Key,
    pub(crate) apps: Vec<App>,
    pub(crate) interval: i64,
    pub(crate) thresholds: Thresholds,
    pub(crate) labels: Vec<(&'static str, &'static str)>,
    pub(crate) tolerates_down: bool,
    /// How its step is skipped, if it is.
    pub(crate) skipped: Option<Coverage>,
    next_run: i64,
    /// The run under way: the apps yet to check, and the results so far.
    underway: Option<(Vec<App>, Vec<CheckResult>)>,
}

pub(crate) struct World {
    /// In seconds.
    pub(crate) now: i64,
    pub(crate) canaries: Vec<Canary>,
    /// A host's fault hides those of its apps.
    pub(crate) hosts: BTreeMap<u8, Fault>,
    pub(crate) apps: BTreeMap<String, Fault>,
    pub(crate) store: Store,
    pub(crate) events: Vec<Event>,
    incidents: Incidents,
    tracker: Tracker,
    changed: BTreeSet<Key>,
}

/// `count` apps at one host, with `teams` teams among them. Each is called `PREFIX` and a number.
pub(crate) fn apps(prefix: &str, count: usize, host: u8, teams: usize) -> Vec<App> {
    let app = |index| App {
        name: format!("{prefix}{index}"),
        host,
        team: format!("{prefix}-team{}", index % teams),
    };
    (0..count).map(app).collect()
}

impl World {
    pub(crate) fn new() -> World {
        World {
            now: 1_000_000,
            canaries: Vec::new(),
            hosts: BTreeMap::new(),
            apps: BTreeMap::new(),
            store: Store::default(),
            events: Vec::new(),
            incidents: new_incidents(),
            tracker: Tracker::new("here".into(), 0),
            changed: BTreeSet::new(),
        }
    }

    /// Namespaces that begin with `tenant` are untrusted. A run spreads over half of the interval.
    pub(crate) fn add(&mut self, namespace: &str, interval: i64, apps: Vec<App>) -> &mut Canary {
        self.canaries.push_mut(Canary {
            key: Key::new(namespace, &format!("c{}", self.canaries.len())),
            apps,
            interval,
            thresholds: Thresholds::AT_ONCE,
            labels: Vec::new(),
            tolerates_down: false,
            skipped: None,
            next_run: self.now,
            underway: None,
        })
    }

    pub(crate) fn board(&self) -> Arc<Board> {
        self.incidents.board()
    }

    pub(crate) fn pass(&mut self, seconds: i64) -> &mut World {
        for _ in 0..seconds {
            self.tick();
        }
        self
    }

    /// One second. Tells whether anything happened.
    pub(crate) fn tick(&mut self) -> bool {
        let mut canaries = std::mem::take(&mut self.canaries);
        canaries.iter_mut().for_each(|canary| self.advance(canary));
        self.canaries = canaries;
        self.now += 1;
        let (keys, now) = (std::mem::take(&mut self.changed), time(self.now, 0));
        let has_news = !keys.is_empty() || self.tracker.due().is_some_and(|due| due <= now);
        let events = self
            .incidents
            .update(&mut self.tracker, keys, &self.store, now);
        self.events.extend(events);
        has_news
    }

    pub(crate) fn change(&mut self, canary: usize, change: impl FnOnce(&mut State)) {
        let canary = &mut self.canaries[canary];
        canary.underway = None;
        self.store.open(&canary.key).update(change);
        self.changed.insert(canary.key.clone());
    }

    pub(crate) fn delete(&mut self, canary: usize) {
        let key = self.canaries.remove(canary).key;
        self.store.remove(&key);
        self.changed.insert(key);
    }

    /// A new process, which reads the last one's statuses or else knows nothing.
    pub(crate) fn restart(&mut self, from_status: bool) {
        let (states, board) = (std::mem::take(&mut self.store).snapshot(), self.board());
        self.tracker = Tracker::new("there".into(), (self.now as u64) << 32);
        self.incidents = new_incidents();
        for old in states.iter().filter(|_| from_status) {
            self.store.open(&old.key).update(|state| {
                let memberships =
                    crate::operator::take_over(old, board.memberships_of(&old.key), state);
                self.incidents.restore(state, memberships);
            });
            self.changed.insert(old.key.clone());
        }
        for (canary, delay) in self.canaries.iter_mut().zip(1..) {
            (canary.underway, canary.next_run) = (None, self.now + delay);
        }
    }

    fn advance(&mut self, canary: &mut Canary) {
        let slot = self.store.open(&canary.key);
        let state = slot.state();
        if state.suspended || state.error.is_some() {
            return;
        }
        if canary.underway.is_none() && canary.next_run <= self.now {
            let apps = canary
                .apps
                .iter()
                .rev()
                .filter(|_| canary.skipped.is_none());
            canary.underway = Some((apps.cloned().collect(), Vec::new()));
            canary.next_run = self.now + canary.interval;
        }
        let Some((mut left, mut results)) = canary.underway.take() else {
            return;
        };
        let previous = state.last_run().and_then(|run| run.steps.first());
        let seconds = (canary.interval as usize / 2).clamp(1, 120);
        for turn in 0..(left.len() + results.len()).div_ceil(seconds) {
            let Some(app) = left.pop() else { break };
            let mut result = self.check(&app, canary, time(self.now, turn));
            match previous.map(|step| step.past_of(&app.name)) {
                None => result.follow(Past::Assumed(TargetState::Unknown), Thresholds::AT_ONCE),
                Some(Past::Result(it)) if state.was_suspended => {
                    result.follow(Past::Paused(it), canary.thresholds)
                }
                Some(past) => result.follow(past, canary.thresholds),
            }
            results.push(result);
        }
        if !left.is_empty() {
            canary.underway = Some((left, results));
            return;
        }
        slot.record(
            finish(canary, results, previous, self.now),
            canary.thresholds,
        );
        self.changed.insert(canary.key.clone());
    }

    fn check(&self, app: &App, canary: &Canary, at: Timestamp) -> CheckResult {
        let fault = self
            .hosts
            .get(&app.host)
            .or(self.apps.get(&app.name))
            .copied();
        let (reason, warning, symptom) = match fault {
            None => (None, None, Symptom::Other),
            Some(Fault::Refused) => (Some(Reason::Connect), None, Symptom::Unreachable),
            Some(Fault::Unavailable) => (Some(Reason::Status), None, Symptom::Unserved),
            Some(Fault::NotFound) => (Some(Reason::Status), None, Symptom::Other),
            Some(Fault::Unresolved) => (Some(Reason::Dns), None, Symptom::Unresolved),
            Some(Fault::Slow) => (None, Some(Reason::Slow), Symptom::Other),
            Some(Fault::Expired(_)) => (Some(Reason::Certificate), None, Symptom::Certificate),
            Some(Fault::Expiring(_)) => (None, Some(Reason::Certificate), Symptom::Certificate),
        };
        let certificate = match fault {
            Some(Fault::Expired(number) | Fault::Expiring(number)) => {
                Some(Arc::new(CertificateId {
                    subject: format!("CN={number}"),
                    sha256: [number; 32],
                }))
            }
            _ => None,
        };
        let peer = Peer::new([IpAddr::from([192, 0, 2, app.host])].into(), 443);
        let labels = canary
            .labels
            .iter()
            .copied()
            .chain([("team", app.team.as_str())]);
        CheckResult {
            labels: Map::from_iter(labels.map(|(name, value)| (name, value.into()))),
            reason,
            warning,
            message: fault
                .map(|fault| format!("{fault:?}"))
                .unwrap_or_default()
                .into(),
            duration: Duration::from_micros(100),
            contact: Contact {
                host: peer.host(),
                peer: (symptom != Symptom::Unresolved).then(|| Arc::new(peer)),
                source: short_hash(&app.team),
                is_connected: !matches!(symptom, Symptom::Unresolved | Symptom::Unreachable),
                symptom,
                certificate,
                ..Contact::default()
            },
            ..CheckResult::new(app.name.as_str().into(), at)
        }
    }

    /// The open incidents, a few words each, in alphabetical order.
    pub(crate) fn open(&self) -> Vec<String> {
        let mut open: Vec<_> = self.board().open.iter().map(|it| describe(it)).collect();
        open.sort();
        open
    }

    /// The same of those that have ended, but for targets' incidents that were merged.
    pub(crate) fn ended(&self) -> Vec<String> {
        let ended = self.events.iter().filter_map(|event| match event {
            Event::Ended(it) => Some(format!(
                "{} {}",
                describe(it),
                it.end.as_ref()?.outcome.name()
            )),
            _ => None,
        });
        let mut ended: Vec<_> = ended
            .filter(|it| it.contains(" x") || !it.ends_with("merged"))
            .collect();
        ended.sort();
        ended
    }
}

fn describe(incident: &Incident) -> String {
    match incident.cause {
        Cause::Target => incident.subject.to_string(),
        cause => format!("{} x{}", cause.name(), incident.target_count()),
    }
}

fn new_incidents() -> Incidents {
    let incidents = Incidents::new(Site::default());
    incidents.set_trust(|namespace| !namespace.starts_with("tenant"));
    incidents
}

/// `turn` keeps apart the checks of one second.
fn time(second: i64, turn: usize) -> Timestamp {
    Timestamp::from_microsecond(second * 1_000_000 + 200 * turn as i64).unwrap()
}

fn finish(
    canary: &Canary,
    mut results: Vec<CheckResult>,
    previous: Option<&StepResult>,
    now: i64,
) -> Run {
    results.sort_by(|left, right| left.target.cmp(&right.target));
    let skipped = canary.skipped.filter(|_| results.is_empty());
    let status = match results.iter().all(CheckResult::ok) {
        _ if skipped.is_some() => Status::Skipped,
        true => Status::Passed,
        false => Status::Failed,
    };
    let mut step = StepResult {
        results,
        coverage: skipped.unwrap_or(Coverage::Complete),
        tolerates_down: canary.tolerates_down,
        ..StepResult::new("get".into(), "http", status)
    };
    previous
        .into_iter()
        .for_each(|previous| step.keep_unchecked(previous));
    Run {
        started_at: time(now, 0),
        duration: Duration::ZERO,
        steps: vec![step],
        memory: None,
    }
}
