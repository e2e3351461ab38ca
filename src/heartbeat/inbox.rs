//! One Canary's tokens and reports on this replica.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use super::record::{Change, Records, Report, Unsaved};
use super::{Access, Storage};

/// How long a request waits for a token that is just being read.
const TOKEN_WAIT: Duration = Duration::from_secs(2);
/// How long a report's sender waits for it to be saved.
const SAVE_WAIT: Duration = Duration::from_secs(10);
/// Anybody can have a report refused, and must not be able to fill the log.
const WARNING_INTERVAL: Duration = Duration::from_secs(600);

pub(crate) struct Inbox {
    pub(super) state: watch::Sender<State>,
    access: watch::Sender<BTreeMap<String, Access>>,
    warned_at: Mutex<Option<Instant>>,
}

pub(super) struct State {
    pub(super) storage: Arc<dyn Storage>,
    pub(super) change: Change,
    /// Write requests are numbered. These are the last that was made, tried and saved.
    pub(super) requested: u64,
    pub(super) tried: u64,
    pub(super) saved: u64,
    /// Why the last write failed.
    pub(super) error: Option<String>,
}

impl Inbox {
    /// It takes no report until it has steps, and saves none unless [`Inbox::run_writer`] runs.
    pub(crate) fn new(storage: Arc<dyn Storage>) -> Inbox {
        Inbox {
            state: watch::Sender::new(State {
                storage,
                change: Change::default(),
                requested: 0,
                tried: 0,
                saved: 0,
                error: None,
            }),
            access: watch::Sender::default(),
            warned_at: Mutex::default(),
        }
    }

    /// For a new or edited spec. The steps that stay keep their records.
    pub(crate) fn set_steps(&self, names: &[&str], storage: Arc<dyn Storage>, now: Timestamp) {
        let unread = names.iter().map(|name| (name.to_string(), Access::Reading));
        self.access.send_replace(unread.collect());
        self.state.send_modify(|state| {
            let Change { steps, reports, .. } = &mut state.change;
            steps.retain(|step, _| names.contains(&step.as_str()));
            reports.retain(|step, _| names.contains(&step.as_str()));
            for name in names {
                steps.entry(name.to_string()).or_insert(now);
            }
            state.storage = storage;
            state.requested += u64::from(!state.change.matches_stored_steps());
        });
    }

    pub(crate) fn set_access(&self, step: &str, next: Access) {
        self.access.send_modify(|all| {
            if let Some(access) = all.get_mut(step) {
                *access = access.followed_by(next);
            }
        });
    }

    pub(super) async fn access(&self, step: &str) -> Access {
        let mut all = self.access.subscribe();
        let is_read = all.wait_for(|all| !matches!(all.get(step), Some(Access::Reading)));
        drop(timeout(TOKEN_WAIT, is_read).await);
        let access = all.borrow().get(step).copied();
        access.unwrap_or(Access::Closed)
    }

    pub(super) fn is_time_to_warn(&self) -> bool {
        let mut warned_at = self.warned_at.lock();
        let is_time = warned_at.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL);
        if is_time {
            *warned_at = Some(Instant::now());
        }
        is_time
    }

    /// Takes in the stored records, which another replica may have written.
    pub(crate) fn observe(&self, stored: Records) {
        (self.state).send_if_modified(|state| state.change.observe(stored));
    }

    /// Resolves once the report, or a later one, is saved. After an error it still counts here and is
    /// tried again, since to forget a failure would be a false green.
    pub(crate) async fn receive(&self, step: &str, report: Report) -> Result<(), String> {
        let (mut states, mut own) = (self.state.subscribe(), 0);
        self.state.send_modify(|state| {
            let unsaved = Unsaved {
                report,
                is_late: false,
            };
            state.change.reports.insert(step.into(), unsaved);
            state.requested += 1;
            own = state.requested;
        });
        drop(timeout(SAVE_WAIT, states.wait_for(|state| state.tried >= own)).await);
        let state = states.borrow();
        match &state.error {
            _ if state.saved >= own => Ok(()),
            Some(why) => Err(why.clone()),
            None => Err("the write has taken more than 10s".into()),
        }
    }
}
