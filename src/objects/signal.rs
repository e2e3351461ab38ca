//! How a source tells readers that it changed, and how it knows that it still has readers.

use parking_lot::Mutex;
use tokio::sync::watch;

use super::Error;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Starting,
    Current,
    Failed(Error),
}

/// Fires on every change of a source's objects or state. A watch lives while one is held.
pub(super) type Signal = watch::Receiver<State>;

#[derive(Default)]
pub(crate) struct Signals(Mutex<Vec<Signal>>);

impl Signals {
    /// Adds `signal`, and tells whether it was new. An older signal of the same source is kept,
    /// since it has seen more changes.
    pub(super) fn hold(&self, signal: &Signal) -> bool {
        let mut held = self.0.lock();
        let is_new = !held.iter().any(|other| other.same_channel(signal));
        if is_new {
            held.push(signal.clone());
        }
        is_new
    }

    pub(super) fn release(&self, signal: &Signal) {
        self.0.lock().retain(|other| !other.same_channel(signal));
    }

    /// Waits until any of them has fired since it was taken.
    pub(super) async fn fired(&self) {
        let copies = self.0.lock().clone();
        if copies.is_empty() {
            return std::future::pending().await;
        }
        let waits = copies.into_iter().map(|mut signal| {
            Box::pin(async move {
                if signal.changed().await.is_err() {
                    std::future::pending::<()>().await;
                }
            })
        });
        futures::future::select_all(waits).await;
    }
}

/// Waits until the source has an answer, good or bad.
pub(super) async fn settled(signal: &mut Signal) -> Result<(), Error> {
    let state = signal.wait_for(|state| *state != State::Starting).await;
    match state.as_deref() {
        Ok(State::Failed(error)) => Err(error.clone()),
        Ok(_) => Ok(()),
        Err(_) => Err(Error::Unavailable("the watch has stopped".into())),
    }
}
