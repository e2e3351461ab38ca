//! The action of a step that has none. It does nothing, so only `assert` and `warn` decide.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::{Action, Context, Family, Literal, Policy, Role};
use crate::results::{Failure, Field, Findings};
use crate::value::Value;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Assert {}

impl Action for Assert {
    const NAME: &str = "assert";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = false;
    const RESULT: &[&Field] = &[];
    const ROLES: &[(&str, Role)] = &[];

    fn validate(_: &mut Literal<'_>) {}

    fn target(_: &Value, _: &str) -> Option<String> {
        None
    }

    fn policy(&self) -> Policy {
        Policy::default()
    }

    async fn run(&self, _: &Context<'_>, _: &mut Findings) -> Result<(), Failure> {
        Ok(())
    }
}
