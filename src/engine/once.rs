//! Runs Canaries one time, side by side.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::run::{Manner, run};
use super::{Catalog, Environment};
use crate::spec::Key;

/// Somebody is waiting for the answer, so even a large step has started everything by then.
const WINDOW: Duration = Duration::from_secs(10);

/// Runs `chosen`, and the Canaries that they read. The results are in the environment's store.
pub(crate) async fn run_once(
    catalog: &Catalog,
    chosen: &[Key],
    environment: &Arc<Environment>,
    dry: bool,
) {
    let wanted = catalog.with_those_read(chosen);
    let mut starting = Vec::new();
    for (key, linked) in catalog.linked() {
        let slot = environment.store.open(&key);
        let runs = wanted.contains(&key);
        slot.update(|state| {
            state.awaits_first_run = true;
            state.suspended = linked.plan.suspend && !runs;
        });
        starting.extend(runs.then_some((linked, slot)));
    }
    let mut running = JoinSet::new();
    for (linked, slot) in starting {
        let environment = environment.clone();
        let manner = Manner {
            window: WINDOW,
            dry,
        };
        running.spawn(async move { drop(run(&linked, &environment, &slot, None, manner).await) });
        tokio::task::yield_now().await;
    }
    running.join_all().await;
}
