//! `canaryd render`: the Plugins, with every option resolved.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::interrupt::Interrupt;
use super::options::{GlobalOptions, ObjectSource, is_named};
use super::{Error, Outcome, output, validate};
use crate::diagnostic::suggestion;
use crate::engine::{Environment, resolve_once};
use crate::results::{Failure, PluginState, Plugins};
use crate::tenancy::Tenancy;
use crate::value::{Value, yaml};

#[derive(Args)]
pub(super) struct Arguments {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// How to print: YAML documents, or one JSON list
    #[arg(
        short,
        long,
        env = "CANARYD_OUTPUT",
        default_value = "yaml",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    output: Format,
    /// Print only this Plugin's Helm values
    #[arg(long, env = "CANARYD_VALUES", value_name = "[NAMESPACE/]PLUGIN")]
    values: Option<String>,
    /// Run the Canaries that refs read, once
    #[arg(long, env = "CANARYD_RUN_CANARIES")]
    run_canaries: bool,
    #[command(flatten)]
    source: ObjectSource,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub(super) async fn run(arguments: Arguments, global: &GlobalOptions) -> Result<Outcome, Error> {
    let (catalog, _) = validate::load(&arguments.paths)?;
    if !catalog.has_plugins() {
        return Err("there is no PluginPreset or Plugin to render".into());
    }
    let objects = arguments.source.snapshot()?;
    let (net, settings) = (global.net()?, global.settings());
    let environment = Environment::new(
        net,
        objects,
        Default::default(),
        Tenancy::default(),
        settings,
    );
    let mut interrupt = Interrupt::new(arguments.run_canaries && catalog.cleans_up())?;
    let resolving = resolve_once(&catalog, &environment, arguments.run_canaries);
    interrupt.run(&environment, resolving).await?;

    let plugins = &environment.store.plugins;
    let failures = match &arguments.values {
        Some(name) => print_values(plugins, name, arguments.output)?,
        None => {
            output::to_stdout(|out| write_plugins(&plugins.snapshot(), arguments.output, out))?;
            plugins.failures()
        }
    };
    output::warn_of_unreported(&environment.store.snapshot());
    output::print_failures(&failures);
    Ok(Outcome::passed_if(failures.is_empty()))
}

/// Plugins that failed are left out.
fn write_plugins(plugins: &[PluginState], format: Format, out: &mut dyn Write) -> io::Result<()> {
    let mut objects = (plugins.iter()).filter_map(|plugin| Some(&plugin.good.as_ref()?.object));
    match format {
        Format::Yaml => {
            objects.try_for_each(|object| write!(out, "---\n{}", yaml::to_string(object)))
        }
        Format::Json => write_json(&objects.cloned().collect(), out),
    }
}

fn write_json(value: &Value, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// Gives the failures that kept it from printing. Those of other Plugins do not matter here.
fn print_values(plugins: &Plugins, name: &str, format: Format) -> Result<Vec<Failure>, Error> {
    let all = plugins.snapshot();
    let named = all.iter().filter(|plugin| is_named(&plugin.key, name));
    match Vec::from_iter(named)[..] {
        [plugin] => {
            if let Some(good) = &plugin.good {
                output::to_stdout(|out| match format {
                    Format::Yaml => out.write_all(yaml::to_string(&good.helm_values).as_bytes()),
                    Format::Json => write_json(&good.helm_values, out),
                })?;
            }
            Ok(Vec::from_iter(plugin.failure.clone()))
        }
        [first, second, ..] => {
            let (first, second) = (&first.key, &second.key);
            Err(format!("{name:?} may be {first} or {second}: give its namespace").into())
        }
        [] => {
            // The Plugin may belong to a preset that could not list its clusters.
            let presets = plugins.presets().into_iter();
            let failures: Vec<_> = presets.filter_map(|preset| preset.failure).collect();
            if !failures.is_empty() {
                return Ok(failures);
            }
            let names = all.iter().map(|plugin| &*plugin.key.name);
            let hint = match names.clone().find(|it| it.starts_with(&format!("{name}-"))) {
                Some(whole) => format!(": a preset's are named PRESET-CLUSTER, such as {whole:?}"),
                None => suggestion(name, names),
            };
            Err(format!("there is no Plugin called {name:?}{hint}").into())
        }
    }
}
