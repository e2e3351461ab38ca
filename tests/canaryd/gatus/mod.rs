//! Gatus's configuration in `run`, `serve`, `validate` and `import`.

mod conditions;
mod files;
mod served;

use serde_json::Value;

use crate::support::binary::{Report, list};

/// The Canary of this name in a report.
#[track_caller]
fn canary<'r>(report: &'r Report, name: &str) -> &'r Value {
    let found = list(&report.0["canaries"])
        .iter()
        .find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {:#}", report.0))
}
