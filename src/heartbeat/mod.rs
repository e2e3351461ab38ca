//! Reports from jobs that cannot be probed: who may send one, and what is kept of the last.
//!
//! Each Canary that takes reports has an `inbox` on every replica, whether it runs there or not. The
//! route puts a report in, the `writer` saves it to a [`Storage`], and a run reads it through a
//! `subscription`. `record` is what is stored, and has no I/O and no clock.

mod inbox;
mod record;
mod subscription;
#[cfg(test)]
mod tests;
mod token;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::RwLock;

pub(crate) use inbox::Inbox;
pub(crate) use record::{Change, Record, Records, Report};
pub(crate) use subscription::Subscription;
pub(crate) use token::{Access, Token};

use crate::spec::Key;

/// Where one Canary's records outlast this process.
pub(crate) trait Storage: Send + Sync {
    /// Applies the change to what is stored, atomically, and gives what is stored then. The error is
    /// a whole message.
    fn save<'a>(&'a self, change: &'a Change) -> BoxFuture<'a, Result<Records, String>>;
}

/// A daemon's inboxes.
#[derive(Default)]
pub(crate) struct Heartbeats(RwLock<HashMap<Key, Arc<Inbox>>>);

impl Heartbeats {
    pub(crate) fn get(&self, canary: &Key) -> Option<Arc<Inbox>> {
        self.0.read().get(canary).cloned()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.read().is_empty()
    }

    pub(crate) fn insert(&self, canary: Key, inbox: Arc<Inbox>) {
        self.0.write().insert(canary, inbox);
    }

    pub(crate) fn remove(&self, canary: &Key) {
        self.0.write().remove(canary);
    }

    /// It reads and writes no storage, and does the same work for an unknown step as for a wrong token.
    pub(crate) async fn admit(&self, canary: &Key, step: &str, offered: &[u8]) -> Admission {
        let inbox = self.get(canary);
        let access = match &inbox {
            Some(inbox) => inbox.access(step).await,
            None => Access::Closed,
        };
        match (access.admits(offered), inbox) {
            (true, Some(inbox)) => Admission::Granted(inbox),
            _ if access.is_unread() => Admission::Undecided,
            (false, Some(inbox)) => {
                if inbox.is_time_to_warn() {
                    tracing::warn!(%canary, "a heartbeat report was refused: its token or its step is wrong");
                }
                Admission::Refused
            }
            (_, None) => Admission::Refused,
        }
    }
}

pub(crate) enum Admission {
    Granted(Arc<Inbox>),
    Refused,
    /// The step's token has not been read yet.
    Undecided,
}

/// The step of an external endpoint of Gatus's, which its push route reports to.
pub(crate) const EXTERNAL_STEP: &str = "external";
