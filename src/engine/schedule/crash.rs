//! Keeps a panic in one Canary's run from harming the others.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, LazyLock};

use futures::FutureExt;

use crate::results::{Slot, State};

/// A state has crashed if its error is this very allocation, whatever a spec's error may say.
static CRASHED: LazyLock<Arc<str>> =
    LazyLock::new(|| "canaryd crashed while running it, which is a bug: see its log".into());

/// The outcome of `running`. If it panics there is none, and the Canary is marked invalid.
pub(super) async fn catch_panic<T>(slot: &Slot, running: impl Future<Output = T>) -> Option<T> {
    let outcome = AssertUnwindSafe(running).catch_unwind().await.ok();
    if outcome.is_none() {
        tracing::error!(canary = %slot.state().key, "its run crashed");
        slot.update(|state| {
            state.stall();
            state.error.get_or_insert_with(|| CRASHED.clone());
        });
    } else if has_crashed(&slot.state()) {
        slot.update(|state| state.error = None);
    }
    outcome
}

pub(super) fn has_crashed(state: &State) -> bool {
    (state.error.as_ref()).is_some_and(|error| Arc::ptr_eq(error, &CRASHED))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Standing, Store};
    use crate::spec::Key;

    #[tokio::test]
    async fn a_canary_that_panics_is_invalid_until_it_runs_again() {
        let store = Store::default();
        let [slot, other] = ["one", "other"].map(|name| store.open(&Key::new("default", name)));
        assert_eq!(
            catch_panic(&slot, async { panic!("a bug") }).await,
            None::<()>
        );
        assert_eq!(slot.state().standing(), Standing::Invalid);
        // Those that read it must not wait for a first run.
        assert!(!slot.state().awaits_first_run);
        assert_eq!(other.state().standing(), Standing::Pending);

        assert_eq!(catch_panic(&slot, async { 1 }).await, Some(1));
        assert_eq!(slot.state().error, None);
    }
}
