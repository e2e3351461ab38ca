//! `canaryd availability`: a report from a store, which a daemon may have open.

use clap::{Args, ValueEnum};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::options::{GlobalOptions, OutputOption};
use super::store::StoreAddress;
use super::{Error, Outcome, output, stderr};
use crate::history::Database;
use crate::incidents::FIXED_LABELS;
use crate::publish::availability::{Parameters, Report};

#[derive(Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    address: StoreAddress,
    /// The start: an RFC 3339 time, or a date, which means its start in UTC [default: 30 days before the end]
    #[arg(long, env = "CANARYD_FROM", value_name = "TIME")]
    from: Option<String>,
    /// The end, which is not included [default: now]
    #[arg(long, env = "CANARYD_TO", value_name = "TIME")]
    to: Option<String>,
    /// How far back from the end it starts, in place of --from
    #[arg(long, env = "CANARYD_LAST", value_name = "DURATION")]
    last: Option<String>,
    /// A row for each value of this label, such as team; separate several with commas [default: a row for each target]
    #[arg(long, env = "CANARYD_BY", value_name = "LABEL")]
    by: Option<String>,
    /// Only this Canary
    #[arg(long, env = "CANARYD_CANARY", value_name = "[NAMESPACE/]NAME")]
    canary: Option<String>,
    #[command(flatten)]
    output: OutputOption<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
}

pub(super) async fn run(arguments: Arguments, global: &GlobalOptions) -> Result<Outcome, Error> {
    let Arguments {
        address,
        from,
        to,
        last,
        by,
        canary,
        output,
    } = arguments;
    let backend = address.backend()?;
    if backend.is_memory() {
        return Err("name the store with --store, as the daemon does".into());
    }
    let question = Parameters {
        from,
        to,
        last,
        by,
        canary,
    }
    .question(jiff::Timestamp::now())?;
    let database = Database::new(backend, global.net()?, Handle::current());
    let read = move || {
        let report = Report::new(&database, None, question);
        report.map_err(|error| format!("cannot read {}: {error}", database.backend))
    };
    let report = spawn_blocking(read).await.map_err(std::io::Error::from)??;
    for name in report.unknown_labels() {
        let own = FIXED_LABELS.join(", ");
        stderr::print(format!(
            "warning: no target has the label {name:?}: there are {own}, and the steps' own"
        ));
    }
    output::to_stdout(|out| match output.format {
        Format::Table => report.write_table(out),
        Format::Csv => report.write_csv(out),
        Format::Json => report.write_json(out),
    })?;
    Ok(Outcome::Passed)
}
