//! `canaryd notify`: a test message through each Notifier.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use futures::{StreamExt, stream};

use super::daemon::Place;
use super::options::{Common, ObjectSource};
use super::{Error, Outcome, output, validate};
use crate::diagnostic::suggestion;
use crate::engine::{Environment, Notifier, Notifiers};
use crate::notify::send_test;
use crate::objects::{self, Objects};
use crate::tenancy::Tenancy;

const AT_ONCE: usize = 8;

#[derive(Args)]
pub(super) struct Arguments {
    /// YAML or JSON files, folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Try only this Notifier; may be repeated
    #[arg(long, env = "CANARYD_NOTIFIER", value_name = "[NAMESPACE/]NAME")]
    notifier: Vec<String>,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    source: ObjectSource,
}

pub(super) async fn run(arguments: Arguments, common: &Common) -> Result<Outcome, Error> {
    let (catalog, _) = validate::load(&arguments.paths)?;
    let chosen = choose(&catalog.notifiers, &arguments.notifier)?;
    let objects: Arc<dyn Objects> = match arguments.source.manifests()? {
        Some(manifests) => manifests,
        None => objects::listed(arguments.source.cluster.connection()),
    };
    let environment = Environment::new(
        common.net()?,
        objects,
        Arc::default(),
        Tenancy::default(),
        common.settings(),
    );
    let site = arguments
        .place
        .site("http://127.0.0.1:9711", ([127, 0, 0, 1], 9711).into());
    let send = |plan| send_test(plan, &site, &environment);
    let mut answers = stream::iter(chosen.iter().copied())
        .map(send)
        .buffered(AT_ONCE)
        .zip(stream::iter(&chosen));
    let mut outcome = Outcome::Passed;
    while let Some((answer, plan)) = answers.next().await {
        let (key, destination) = (&plan.key, plan.destination.name);
        let line = match answer {
            Ok(answer) => format!("{key}: sent to {destination}: {answer}"),
            Err(error) => {
                outcome = Outcome::Failed;
                format!("{key}: not sent to {destination}: {}", error.message)
            }
        };
        output::to_stdout(|out| writeln!(out, "{line}"))?;
    }
    Ok(outcome)
}

fn choose<'a>(all: &'a Notifiers, names: &[String]) -> Result<Vec<&'a Notifier>, String> {
    let is_called =
        |plan: &Notifier, name: &str| *plan.key.name == *name || plan.key.to_string() == name;
    if let Some(name) = names
        .iter()
        .find(|name| !all.values().any(|it| is_called(it, name)))
    {
        let hint = suggestion(name, all.keys().map(|key| &*key.name));
        return Err(format!("there is no Notifier {name:?}{hint}"));
    }
    if all.is_empty() {
        return Err("the files have no Notifier".into());
    }
    let is_chosen =
        |it: &&Notifier| names.is_empty() || names.iter().any(|name| is_called(it, name));
    Ok(all.values().map(Arc::as_ref).filter(is_chosen).collect())
}
