//! `canaryd coverage`: what is not checked, and why.

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};

use super::options::{GlobalOptions, ObjectSource, OutputOption, parse_namespace};
use super::{Error, Outcome, output, stderr, validate};
use crate::budget::Limits;
use crate::engine::{Catalog, Compiled, Environment, Extent, Library, RunSelection, run_once};
use crate::lookup::Inventory;
use crate::net::DenyList;
use crate::objects::{Metadata, Query, Reader};
use crate::publish::coverage::Coverage;
use crate::results::{State, Store};
use crate::spec::{API_VERSION, Share};
use crate::tenancy::Tenancy;

#[derive(Args)]
pub(super) struct Arguments {
    /// YAML or JSON files, folders of them, or - for standard input [default: the cluster's Canaries]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputOption<Format>,
    /// Exit with status 1 if fewer objects are checked: a percentage such as 95%, or a count
    #[arg(long, env = "CANARYD_MIN", value_name = "SHARE")]
    min: Option<Share>,
    /// Count only the objects of this namespace [default: all]
    #[arg(short, long, env = "CANARYD_NAMESPACE", value_name = "NAME", value_parser = parse_namespace)]
    namespace: Option<String>,
    /// As the operator has it: Canaries elsewhere read only their own namespace [default: all are trusted]
    #[arg(long, env = "CANARYD_TRUSTED_NAMESPACE", value_name = "NAME", value_delimiter = ',', value_parser = parse_namespace)]
    trusted_namespace: Vec<String>,
    #[command(flatten)]
    source: ObjectSource,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Json,
}

pub(super) async fn run(arguments: Arguments, global: &GlobalOptions) -> Result<Outcome, Error> {
    let objects = arguments.source.snapshot()?;
    let (reader, store) = (
        Reader::new(objects.clone(), "", true),
        Arc::new(Store::default()),
    );
    let tenancy = arguments.tenancy(global.settings().run_limits);
    let catalog = match arguments.paths.as_slice() {
        [] => canaries_of_cluster(&reader, &tenancy).await?,
        paths => validate::load(paths)?.0,
    };
    // This comes first, since its lists also serve most of the Canaries' lookups.
    let inventory = Inventory::of(arguments.namespace.as_deref().unwrap_or("*"), &reader).await;
    let environment = Environment::new(
        global.net()?,
        objects,
        store.clone(),
        tenancy,
        global.settings(),
    );
    let running = catalog.canaries().filter(|key| !catalog.is_suspended(key));
    let running = Vec::from_iter(running.cloned());
    let once = RunSelection {
        canaries: &running,
        plugins: false,
        extent: Extent::Objects,
    };
    run_once(&catalog, once, &environment).await;
    let mut states = store.snapshot();
    states.retain(|state| running.contains(&state.key));
    states.iter().for_each(warn_of_failures);

    let coverage = Coverage::new(inventory.objects, &states);
    output::to_stdout(|out| match arguments.output.format {
        Format::Table => coverage.write_table(out),
        Format::Json => writeln!(out, "{:#}", serde_json::json!(coverage)),
    })?;
    for error in &inventory.errors {
        stderr::print(format!("canaryd: some objects are not counted: {error}"));
    }
    // Nothing to count fails `--min`, so that a mistyped namespace cannot pass a CI gate.
    let is_enough = |min: Share| coverage.total > 0 && min.is_met(coverage.covered, coverage.total);
    Ok(Outcome::passed_if(
        inventory.errors.is_empty() && arguments.min.is_none_or(is_enough),
    ))
}

impl Arguments {
    fn tenancy(&self, limits: Limits) -> Tenancy {
        let nothing = Arc::new(DenyList::new(Vec::new(), Vec::new()));
        match self.trusted_namespace.as_slice() {
            [] => Tenancy::default(),
            trusted => Tenancy::new(trusted.iter().cloned().collect(), nothing, limits),
        }
    }
}

async fn canaries_of_cluster(reader: &Reader, tenancy: &Tenancy) -> Result<Catalog, String> {
    let query = Query {
        kind: "Canary".into(),
        api_version: Some(API_VERSION.into()),
        namespace: Some("*".into()),
        ..Query::default()
    };
    let canaries = reader.list(&query).await;
    let canaries =
        canaries.map_err(|error| format!("cannot list Canaries, so give their files: {error}"))?;
    let mut library = Library::default();
    for canary in &canaries {
        let metadata = Metadata::of(canary);
        let key = metadata.key();
        library.insert_canary(key, Compiled::new(canary), metadata.labels());
    }
    let (catalog, errors) = library.catalog(tenancy);
    for (key, error) in errors {
        stderr::print(format!("warning: Canary {key} does not load: {error}"));
    }
    Ok(catalog)
}

/// A lookup that got no answer selects nothing, which the report alone would not explain.
fn warn_of_failures(state: &State) {
    for step in state.run.iter().flat_map(|run| run.failed_steps()) {
        if let Some(failure) = step.failures().find(|result| result.answer.is_none()) {
            let (key, name, message) = (&state.key, &step.name, &failure.message);
            stderr::print(format!("warning: Canary {key}, step {name}: {message}"));
        }
    }
}
