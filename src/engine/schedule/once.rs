//! Runs Canaries one time, side by side, and resolves Plugins one time.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::crash;
use super::preset_resolver::PresetResolver;
use crate::engine::compile::Catalog;
use crate::engine::run::{Environment, Extent, RunOptions, run};
use crate::spec::Key;

/// A user is waiting, so even a large step starts all its checks within this time.
const WINDOW: Duration = Duration::from_secs(10);

pub(crate) struct RunSelection<'a> {
    pub(crate) canaries: &'a [Key],
    /// Also resolve every Plugin.
    pub(crate) plugins: bool,
    pub(crate) extent: Extent,
}

/// Runs what is chosen, and the Canaries that it reads. The results are in the environment's store.
pub(crate) async fn run_once(
    catalog: &Catalog,
    chosen: RunSelection<'_>,
    environment: &Arc<Environment>,
) {
    let slots: Vec<_> = (catalog.linked(&environment.tenancy).into_iter())
        .map(|(key, linked)| (environment.store.open(&key), key, linked))
        .collect();
    for (slot, ..) in &slots {
        slot.update(|state| (state.awaits_first_run, state.suspended) = (true, false));
    }
    let mut resolver = start_resolver(catalog, environment, true).await;
    let mut wanted = catalog.with_dependencies(chosen.canaries);
    wanted.extend(
        resolver
            .network
            .canary_dependencies(&wanted, chosen.plugins),
    );

    let mut running = JoinSet::new();
    for (slot, key, linked) in slots {
        if !wanted.contains(&key) {
            slot.update(|state| state.suspended = linked.plan.suspend);
            continue;
        }
        let environment = environment.clone();
        running.spawn(async move {
            let options = RunOptions {
                window: WINDOW,
                extent: chosen.extent,
                previous: slot.state().run,
                was_suspended: false,
                uses_thresholds: false,
                previous_inputs: None,
                cancelled: &CancellationToken::new(),
            };
            if let Some((run, _)) =
                crash::catch_panic(&slot, run(&linked, &environment, options)).await
            {
                slot.record(run, linked.plan.thresholds);
            }
        });
        tokio::task::yield_now().await;
    }
    let mut runs = std::pin::pin!(running.join_all());
    loop {
        tokio::select! {
            _ = &mut runs => break,
            () = resolver.step() => {}
        }
    }
    while chosen.plugins && resolver.network.awaits_plugins() {
        resolver.step().await;
    }
}

/// Resolves every Plugin. Unless `runs_canaries`, an option that reads a Canary fails.
pub(crate) async fn resolve_once(
    catalog: &Catalog,
    environment: &Arc<Environment>,
    runs_canaries: bool,
) {
    if runs_canaries {
        let chosen = RunSelection {
            canaries: &[],
            plugins: true,
            extent: Extent::All,
        };
        return run_once(catalog, chosen, environment).await;
    }
    let mut resolver = start_resolver(catalog, environment, false).await;
    while resolver.network.awaits_plugins() {
        resolver.step().await;
    }
}

/// A resolver that has listed its clusters, and so knows which Canaries are read.
async fn start_resolver(
    catalog: &Catalog,
    environment: &Arc<Environment>,
    canaries_run: bool,
) -> PresetResolver {
    let mut resolver = PresetResolver::new(environment.clone(), canaries_run);
    environment.refs.apply(catalog.specs());
    resolver.step().await;
    while resolver.network.awaits_clusters() {
        resolver.step().await;
    }
    resolver
}
