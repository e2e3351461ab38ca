//! `canaryd demo`: `serve` or `run`, pointed at servers that it starts first.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use clap::Args;
use tokio::task::spawn_blocking;

use super::options::{GlobalOptions, ObjectSource, has_colour};
use super::public::PublicOptions;
use super::serve::{self, Serving};
use super::{Error, Outcome, output, run, stderr};
use crate::demo::{FAULTS, World};
use crate::publish::table;
use crate::results::{State, Status, Store};

#[derive(Args)]
pub(super) struct Arguments {
    /// Run once, and exit with 0 if just the planted faults were found
    #[arg(long, env = "CANARYD_ONCE")]
    once: bool,
    /// The address of the routes
    #[arg(
        long,
        env = "CANARYD_LISTEN",
        default_value = "127.0.0.1:9711",
        value_name = "IP:PORT"
    )]
    listen: SocketAddr,
}

pub(super) async fn run(arguments: Arguments, global: &GlobalOptions) -> Result<Outcome, Error> {
    let world = World::start().await;
    let world = world.map_err(|error| format!("cannot start the demo: {error}"))?;
    let mut global = global.clone();
    global.resolver = Some(world.name_server);
    global.ca_file = Some(world.ca_file.clone());
    if arguments.once {
        once(&world, &global).await
    } else {
        until_stopped(&world, arguments.listen, &global).await
    }
}

async fn once(world: &World, global: &GlobalOptions) -> Result<Outcome, Error> {
    let mut arguments = run::Arguments::default();
    arguments.source = objects(world);
    let (catalog, _) = super::validate::load(std::slice::from_ref(&world.spec))?;
    let round = run::run_rounds(catalog, Default::default(), &arguments, global).await?;
    Ok(report(&round.store)?)
}

async fn until_stopped(
    world: &World,
    listen: SocketAddr,
    global: &GlobalOptions,
) -> Result<Outcome, Error> {
    let arguments = serve::Arguments {
        paths: vec![world.spec.clone()],
        listen,
        flags_listen: None,
        deny_network: Vec::new(),
        daemon: Default::default(),
        public: PublicOptions {
            public_listen: Some((Ipv4Addr::LOCALHOST, 0).into()),
            public_page: None,
        },
        source: objects(world),
    };
    let serving = Serving::start(arguments, global).await?;
    let (published, url) = (serving.daemon.published.clone(), serving.daemon.url.clone());
    let public = serving.daemon.public.as_ref().map(|it| it.address);
    let introduce = async {
        stderr::print("Started the demo's servers on loopback. The first checks run within 5s.");
        await_first_runs(&published.store).await;
        published.incidents.synced_board().await;
        // Printing gets its own thread, so that a signal is handled even if nobody reads stdout.
        let mut rows = addresses(world, &url);
        rows.splice(
            1..1,
            public.map(|it| ("public page", format!("http://{it}/"))),
        );
        let print = move || {
            let store = &published.store;
            published
                .history
                .generate_past(&store.snapshot())
                .map_err(io::Error::other)?;
            report(store).and_then(|_| print_addresses(&rows))
        };
        spawn_blocking(print).await.map_err(io::Error::from)??;
        std::future::pending().await
    };
    tokio::select! {
        outcome = serving.until_stopped() => outcome,
        failure = introduce => failure,
    }
}

fn objects(world: &World) -> ObjectSource {
    ObjectSource {
        objects: vec![world.objects.clone()],
        ..ObjectSource::default()
    }
}

async fn await_first_runs(store: &Store) {
    for state in store.snapshot() {
        if let Some(mut changes) = store.get(&state.key).map(|slot| slot.watch()) {
            let has_run = |state: &State| state.run.is_some() || state.suspended;
            changes.wait_for(has_run).await.ok();
        }
    }
    let mut changes = store.plugins.changes();
    while store
        .plugins
        .snapshot()
        .iter()
        .any(|plugin| plugin.is_pending)
    {
        changes.next().await;
    }
}

/// Prints the results and which faults they show. It passes when they show just the planted ones.
fn report(store: &Store) -> io::Result<Outcome> {
    let (states, unresolved) = (&store.snapshot(), store.plugins.failures());
    output::print_failures(&unresolved);
    let mut unexplained = unresolved.len();
    let mut problems = Vec::new();
    for state in states {
        for step in state.run.iter().flat_map(|run| &run.steps) {
            let has_failed = step.status == Status::Failed;
            unexplained += usize::from(has_failed && step.failures().next().is_none());
            let results = step.results.iter().filter(|it| it.problem().is_some());
            problems.extend(results.map(|result| (&*state.key.name, result)));
        }
    }
    let found = FAULTS.map(|fault| fault.take_from(&mut problems));
    unexplained += problems.len();
    output::to_stdout(|out| {
        table::write(states, has_colour(&io::stdout()), out)?;
        writeln!(out, "\nThe Helm values of each Plugin:")?;
        for plugin in store.plugins.snapshot() {
            let values = plugin.good.map(|good| good.helm_values);
            writeln!(
                out,
                "  {:<15}{}",
                plugin.key.name,
                values.unwrap_or_default()
            )?;
        }
        writeln!(out, "\nThe faults that the demo planted:")?;
        for (fault, found) in FAULTS.iter().zip(found) {
            let verdict = if found { "found " } else { "MISSED" };
            writeln!(out, "  {verdict} {}", fault.what)?;
        }
        match unexplained {
            0 => writeln!(out, "Nothing else failed."),
            count => writeln!(out, "Failures that were NOT planted: {count}"),
        }
    })?;
    Ok(Outcome::passed_if(
        unexplained == 0 && !found.contains(&false),
    ))
}

fn addresses(world: &World, url: &str) -> Vec<(&'static str, String)> {
    let url = url.trim_end_matches('/');
    vec![
        ("status page", format!("{url}/")),
        ("metrics", format!("{url}/metrics")),
        ("report", format!("{url}/api/v1/canaries")),
        ("plugins", format!("{url}/api/v1/plugins")),
        ("spec", world.spec.display().to_string()),
        ("objects", world.objects.display().to_string()),
        ("CA", world.ca_file.display().to_string()),
        ("name server", world.name_server.address.to_string()),
        ("gateway", world.gateway.to_string()),
    ]
}

fn print_addresses(rows: &[(&str, String)]) -> io::Result<()> {
    output::to_stdout(|out| {
        writeln!(out)?;
        for (name, place) in rows {
            writeln!(out, "{name:<13}{place}")?;
        }
        let advice = "The 45 days of history before now are made up.\nEdit the spec or the objects, and they are reloaded.";
        writeln!(
            out,
            "\n{advice} Ctrl-C ends the demo and removes its files."
        )
    })
}
