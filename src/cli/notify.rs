//! `canaryd notify`: a test message through each Notifier.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use futures::{StreamExt, stream};

use super::options::{GlobalOptions, ObjectSource, is_named, parse_namespace};
use super::site::SiteOptions;
use super::{Error, Outcome, output, validate};
use crate::budget::Limits;
use crate::diagnostic::suggestion;
use crate::engine::{Environment, Notifier, Notifiers};
use crate::net::DenyList;
use crate::notify::send_test;
use crate::tenancy::Tenancy;

const MAX_CONCURRENT_SENDS: usize = 8;

#[derive(Args)]
pub(super) struct Arguments {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Try only this Notifier; may be repeated
    #[arg(long, env = "CANARYD_NOTIFIER", value_name = "[NAMESPACE/]NAME")]
    notifier: Vec<String>,
    /// Let this namespace's Notifiers read your files and environment, though they are from a cluster; may be repeated
    #[arg(long, env = "CANARYD_TRUSTED_NAMESPACE", value_name = "NAME", value_delimiter = ',', value_parser = parse_namespace)]
    trusted_namespace: Vec<String>,
    #[command(flatten)]
    site_options: SiteOptions,
    #[command(flatten)]
    source: ObjectSource,
}

pub(super) async fn run(arguments: Arguments, global: &GlobalOptions) -> Result<Outcome, Error> {
    let (catalog, _) = validate::load(&arguments.paths)?;
    let chosen = choose(&catalog.notifiers, &arguments.notifier)?;
    let objects = arguments.source.snapshot()?;
    let settings = global.settings();
    let tenancy = tenancy(&chosen, &arguments.trusted_namespace, settings.run_limits);
    let environment = Environment::new(global.net()?, objects, Arc::default(), tenancy, settings);
    let site = arguments
        .site_options
        .site("http://127.0.0.1:9711", ([127, 0, 0, 1], 9711).into());
    let send = |plan| send_test(plan, &site, &environment);
    let mut answers = stream::iter(chosen.iter().copied())
        .map(send)
        .buffered(MAX_CONCURRENT_SENDS)
        .zip(stream::iter(&chosen));
    let mut outcome = Outcome::Passed;
    while let Some((answer, plan)) = answers.next().await {
        let (key, destination) = (&plan.key, plan.destination.name);
        let line = match answer {
            Ok(answer) => format!("{key}: sent to {destination}: {answer}"),
            Err(error) => {
                outcome = Outcome::Failed;
                let remark = match environment.tenancy.trusts(&key.namespace) {
                    true => "",
                    false => " (it was tried as a tenant's: see --trusted-namespace)",
                };
                format!(
                    "{key}: not sent to {destination}: {}{remark}",
                    error.message
                )
            }
        };
        output::to_stdout(|out| writeln!(out, "{line}"))?;
    }
    Ok(outcome)
}

/// A tenant's Notifier could otherwise have an administrator's files sent to the tenant.
fn tenancy(chosen: &[&Notifier], trusted: &[String], limits: Limits) -> Tenancy {
    let namespaces = |is_from_cluster| {
        let those = chosen
            .iter()
            .filter(|it| it.is_from_cluster == is_from_cluster);
        BTreeSet::from_iter(those.map(|it| it.key.namespace.to_string()))
    };
    let mut all_trusted = &namespaces(false) - &namespaces(true);
    all_trusted.extend(trusted.iter().cloned());
    let deny = DenyList::new(DenyList::default_ranges(), Vec::new());
    Tenancy::new(all_trusted, Arc::new(deny), limits)
}

fn choose<'a>(all: &'a Notifiers, names: &[String]) -> Result<Vec<&'a Notifier>, String> {
    if let Some(name) = names
        .iter()
        .find(|name| !all.keys().any(|key| is_named(key, name)))
    {
        let hint = suggestion(name, all.keys().map(|key| &*key.name));
        return Err(format!("there is no Notifier {name:?}{hint}"));
    }
    if all.is_empty() {
        return Err("the files have no Notifier".into());
    }
    let is_chosen =
        |it: &&Notifier| names.is_empty() || names.iter().any(|name| is_named(&it.key, name));
    Ok(all.values().map(Arc::as_ref).filter(is_chosen).collect())
}
