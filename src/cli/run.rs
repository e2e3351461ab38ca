//! `canaryd run`: each Canary once, or again and again until all pass.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};

use super::cluster_canaries::ClusterCanaryOptions;
use super::interrupt::Interrupt;
use super::options::{GlobalOptions, ObjectSource, OutputOption, has_colour, is_named};
use super::{Error, Outcome, output, stderr, validate};
use crate::diagnostic::suggestion;
use crate::engine::{Catalog, Environment, Extent, Focus, RunSelection, Settings, run_once};
use crate::objects::{self, Objects};
use crate::publish::{junit, report, table};
use crate::results::{Failure, Reason, State, Status, Store};
use crate::spec::{self, Key};
use crate::tenancy::Tenancy;

const PAUSE_BETWEEN_ROUNDS: Duration = Duration::from_secs(2);

#[derive(Args, Default)]
pub(super) struct Arguments {
    /// YAML or JSON files, folders of them, - for standard input, or cny/NAME for a Canary in the cluster
    #[arg(required = true, value_name = "PATH")]
    pub(super) paths: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputOption<Format>,
    /// Run only this Canary, even if it is suspended; may be repeated
    #[arg(long, env = "CANARYD_CANARY", value_name = "[NAMESPACE/]NAME")]
    canary: Vec<String>,
    /// Run only the step of this name, and the earlier ones that it needs
    #[arg(long, env = "CANARYD_STEP", value_name = "NAME")]
    step: Option<String>,
    /// Check only the targets whose name holds this text, and publish nothing
    #[arg(long, env = "CANARYD_TARGET", value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    target: Option<String>,
    /// Show each attempt on standard error: addresses, handshake, request, answer and assertions
    #[arg(short, long, env = "CANARYD_VERBOSE")]
    pub(super) verbose: bool,
    /// Set a param in every Canary that has it; may be repeated
    #[arg(
        long,
        env = "CANARYD_PARAM",
        hide_env_values = true,
        value_name = "NAME=VALUE"
    )]
    param: Vec<String>,
    /// Repeat until all pass, for at most this long
    #[arg(
        long,
        env = "CANARYD_WAIT",
        value_name = "DURATION",
        conflicts_with = "dry_run"
    )]
    wait: Option<spec::Duration>,
    /// Make only the lookups, and print the checks as they are rendered
    #[arg(long, env = "CANARYD_DRY_RUN")]
    dry_run: bool,
    #[command(flatten)]
    pub(super) source: ObjectSource,
    #[command(flatten)]
    cluster_canaries: ClusterCanaryOptions,
}

impl Arguments {
    pub(super) fn traced(output: OutputOption<Format>) -> Arguments {
        Arguments {
            output,
            verbose: true,
            ..Arguments::default()
        }
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub(super) enum Format {
    #[default]
    Table,
    Json,
    Junit,
}

/// The results of running each chosen Canary once.
pub(super) struct Round {
    /// The Canaries that were asked for. `others` ran only because these read them.
    states: Vec<State>,
    others: Vec<State>,
    unresolved: Vec<Failure>,
    pub(super) store: Arc<Store>,
}

impl Round {
    fn passes(&self) -> bool {
        report::all_pass(&self.states) && self.unresolved.is_empty()
    }

    /// The error for `--step`, if every chosen Canary that has the step skipped it.
    fn skip_error(&self, step: &str, chosen: &[Key]) -> Option<String> {
        let states = self.states.iter().filter(|it| chosen.contains(&it.key));
        let results = Vec::from_iter(states.filter_map(|state| {
            let steps = &state.run.as_ref()?.steps;
            Some((&state.key, steps.iter().find(|it| *it.name == *step)?))
        }));
        let (canary, first) = *results.first()?;
        let is_skipped = results.iter().all(|(_, it)| it.status == Status::Skipped);
        let why = &first.message;
        is_skipped.then(|| {
            format!("step {step:?} of Canary {canary} was skipped, so it was not checked: {why}")
        })
    }

    fn has_failed_with(&self, reason: Reason) -> bool {
        let steps = self
            .states
            .iter()
            .flat_map(|state| &state.run)
            .flat_map(|run| &run.steps);
        steps
            .flat_map(|step| &step.results)
            .any(|it| it.reason == Some(reason))
    }
}

pub(super) async fn run(
    mut arguments: Arguments,
    global: &GlobalOptions,
) -> Result<Outcome, Error> {
    let limits = global.settings().run_limits;
    let Some(fetched) =
        (arguments
            .cluster_canaries
            .fetch(&arguments.paths, &arguments.source, limits))
        .await?
    else {
        let (catalog, _) = validate::load(&arguments.paths)?;
        return run_catalog(catalog, Tenancy::default(), &arguments, global).await;
    };
    arguments.canary = fetched.named.iter().map(Key::to_string).collect();
    run_catalog(fetched.catalog, fetched.tenancy, &arguments, global).await
}

pub(super) async fn run_catalog(
    catalog: Catalog,
    tenancy: Tenancy,
    arguments: &Arguments,
    global: &GlobalOptions,
) -> Result<Outcome, Error> {
    let is_restricted = tenancy.deny_list().is_some();
    let round = run_rounds(catalog, tenancy, arguments, global).await?;
    print(&round, arguments)?;
    output::warn_of_unreported(&round.others);
    output::print_failures(&round.unresolved);
    if is_restricted && round.has_failed_with(Reason::Forbidden) {
        arguments.cluster_canaries.suggest_trust();
    }
    Ok(Outcome::passed_if(round.passes()))
}

fn print(round: &Round, arguments: &Arguments) -> std::io::Result<()> {
    let states = &round.states;
    output::to_stdout(|out| match arguments.output.format {
        Format::Table => table::write(states, has_colour(&std::io::stdout()), out),
        Format::Json => report::write(states, &round.unresolved, None, out),
        Format::Junit => junit::write(states, &round.unresolved, out),
    })
}

pub(super) async fn run_rounds(
    mut catalog: Catalog,
    tenancy: Tenancy,
    arguments: &Arguments,
    global: &GlobalOptions,
) -> Result<Round, Error> {
    for param in &arguments.param {
        let (name, text) = param.split_once('=').ok_or("--param takes NAME=VALUE")?;
        catalog.set_param(name, text)?;
    }
    let chosen = choose(&catalog, &arguments.canary)?;
    let (net, manifests) = (global.net()?, arguments.source.manifests()?);
    let store = Arc::new(Store::default());
    let deadline = Instant::now() + arguments.wait.unwrap_or_default().0;
    let mut last_logged = String::new();
    let focus = focus(&catalog, &chosen, arguments)?;
    let mut interrupt = Interrupt::new(catalog.cleans_up())?;
    loop {
        // Each round lists anew, or it would wait for a change that it cannot see.
        let objects: Arc<dyn Objects> = match &manifests {
            Some(manifests) => manifests.clone(),
            None => objects::listed(arguments.source.cluster.connection()),
        };
        let environment = Environment::new(
            net.clone(),
            objects,
            store.clone(),
            tenancy.clone(),
            Settings {
                tracer: arguments.verbose.then_some(stderr::print::<String>),
                focus: focus.clone(),
                ..global.settings()
            },
        );
        let once = RunSelection {
            canaries: &chosen,
            plugins: arguments.canary.is_empty() && !arguments.dry_run && focus.is_none(),
            extent: match arguments.dry_run {
                true => Extent::Lookups,
                false => Extent::All,
            },
        };
        let resolves_plugins = once.plugins;
        let running = async {
            tokio::select! {
                () = run_once(&catalog, once, &environment) => {}
                () = show_progress(&environment), if !arguments.verbose => {}
            }
        };
        interrupt.run(&environment, running).await?;
        let is_asked = |state: &State| arguments.canary.is_empty() || chosen.contains(&state.key);
        let (states, others) = store.snapshot().into_iter().partition(is_asked);
        let mut unresolved = store.plugins.failures();
        unresolved.retain(|_| resolves_plugins);
        let round = Round {
            states,
            others,
            unresolved,
            store: store.clone(),
        };
        let left = deadline.saturating_duration_since(Instant::now());
        if let Some(text) = &arguments.target
            && round.passes()
            && focus.as_ref().is_some_and(|focus| !focus.has_matched())
        {
            return Err(
                format!("no target's name holds {text:?}: --dry-run lists the targets").into(),
            );
        }
        // A dry run skips every check by design.
        let step = arguments.step.as_deref().filter(|_| !arguments.dry_run);
        let skipped = step.and_then(|step| round.skip_error(step, &chosen));
        match (round.passes(), skipped, left.is_zero()) {
            (true, None, _) | (false, _, true) => return Ok(round),
            (true, Some(error), true) => return Err(error.into()),
            (_, _, false) => {}
        }
        log_first_failure(&round.states, &mut last_logged);
        interrupt.sleep(left.min(PAUSE_BETWEEN_ROUNDS)).await?;
    }
}

fn focus(
    catalog: &Catalog,
    chosen: &[Key],
    arguments: &Arguments,
) -> Result<Option<Arc<Focus>>, String> {
    let (step, target) = (arguments.step.as_deref(), arguments.target.as_deref());
    let steps = || chosen.iter().flat_map(|canary| catalog.step_names(canary));
    if let Some(name) = step.filter(|name| !steps().any(|own| own == *name)) {
        return Err(format!(
            "there is no step called {name:?}{}",
            suggestion(name, steps())
        ));
    }
    Ok(step
        .or(target)
        .map(|_| Arc::new(Focus::new(chosen, step, target))))
}

fn choose(catalog: &Catalog, names: &[String]) -> Result<Vec<Key>, String> {
    let mut chosen = Vec::new();
    for name in names {
        let before = chosen.len();
        chosen.extend(
            catalog
                .canaries()
                .filter(|key| is_named(key, name))
                .cloned(),
        );
        if chosen.len() == before {
            let hint = suggestion(name, catalog.canaries().map(|key| &*key.name));
            return Err(format!("there is no Canary called {name:?}{hint}"));
        }
    }
    if names.is_empty() {
        chosen.extend(
            catalog
                .canaries()
                .filter(|key| !catalog.is_suspended(key))
                .cloned(),
        );
    }
    match (chosen.is_empty(), catalog.canaries().next()) {
        (true, Some(_)) => {
            Err("every Canary is suspended: name one with --canary to run it anyway".into())
        }
        (true, None) if catalog.has_plugins() => {
            Err("there is no Canary to run: canaryd render resolves presets".into())
        }
        (true, None) => Err("there is no Canary to run".into()),
        (false, _) => Ok(chosen),
    }
}

/// Draws only on a terminal, and never ends: the bar is cleared when this is dropped.
async fn show_progress(environment: &Environment) {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} checks, {elapsed}");
    let bar =
        ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        bar.set_length(environment.progress.planned.load(Ordering::Relaxed));
        bar.set_position(environment.progress.done.load(Ordering::Relaxed));
    }
}

fn log_first_failure(states: &[State], last_logged: &mut String) {
    let failure = states
        .iter()
        .find_map(|state| Some((&state.key, state.run.as_ref()?.first_failure()?)));
    let Some((key, first)) = failure else { return };
    let line = format!(
        "waiting for {key}, step {}: {}: {}",
        first.step, first.target, first.message
    );
    if line != *last_logged {
        tracing::info!("{line}");
        *last_logged = line;
    }
}
