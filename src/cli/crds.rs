//! `canaryd crds`: the CustomResourceDefinitions.

use std::path::PathBuf;

use clap::Args;

use super::{Error, Outcome};
use crate::operator::crds::{DEFINITIONS, Definition};

#[derive(Args)]
pub(super) struct Arguments {
    /// Only these kinds, such as Canary [default: all]
    #[arg(value_name = "KIND")]
    kinds: Vec<String>,
    /// Write one file for each into this folder, instead of printing them
    #[arg(long, value_name = "FOLDER")]
    output_dir: Option<PathBuf>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Outcome, Error> {
    let chosen: Vec<&Definition> = match arguments.kinds.as_slice() {
        [] => DEFINITIONS.iter().collect(),
        kinds => kinds
            .iter()
            .map(|kind| find(kind))
            .collect::<Result<_, _>>()?,
    };
    for definition in chosen {
        let text = definition.to_yaml()?;
        let Some(folder) = &arguments.output_dir else {
            super::print(text.as_bytes())?;
            continue;
        };
        let file = folder.join(definition.name() + ".yaml");
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&file, text));
        written.map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    Ok(Outcome::Passed)
}

fn find(kind: &str) -> Result<&'static Definition, String> {
    let found = DEFINITIONS
        .iter()
        .find(|definition| definition.is_called(kind));
    found.ok_or_else(|| {
        let names: Vec<String> = DEFINITIONS.iter().map(Definition::name).collect();
        format!("there is no CRD for {kind:?}, only {}", names.join(", "))
    })
}
