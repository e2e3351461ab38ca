//! What a step's action must provide. Lookups, checks and `config` each implement [`Action`], and
//! `registry` lists them.
//!
//! An action takes its rendered spec, writes what it learns into [`Findings`], and returns its
//! verdict. Timeouts, retries, `assert`, targets' names and redaction are the engine's, which goes
//! by what the action declares here.

mod context;
mod deadline;
mod demand;
mod kind;
mod literal;
pub(crate) mod target;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub(crate) use context::Context;
pub(crate) use deadline::Deadline;
pub(crate) use demand::{Demand, Need};
pub(crate) use kind::{ActionKind, AnyAction};
pub(crate) use literal::Literal;

use crate::net::Dial;
use crate::owner::Settings;
use crate::results::{Failure, Field, Findings, Output, Reason};
use crate::spec::{Addresses, Duration};
use crate::value::{self, Value};

/// The type is the action's spec. Its doc comments are for users: they go into the schemas.
pub(crate) trait Action: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// The field of a step that holds it.
    const NAME: &'static str;
    const FAMILY: Family;
    /// Whether it opens a socket, and so has to be paced.
    const DIALS: bool;
    /// Whether it sends the run's cookies.
    const USES_COOKIES: bool = false;
    /// The fields of its result, from [`result_fields`].
    const RESULT: &'static [&'static Field];
    /// The fields of its spec that are more than data to send. A dot goes one level down.
    const ROLES: &'static [(&'static str, Role)];

    /// Reports, at load, the errors that the schema cannot express and that do not depend on a
    /// template.
    fn validate(written: &mut Literal<'_>);

    /// Whether this spec can never see a certificate, although other specs of the action can.
    fn is_plaintext(_written: &Value) -> bool {
        false
    }

    /// The default name of its result, from its spec as rendered and redacted.
    fn target(shown: &Value, own_namespace: &str) -> Option<String>;

    /// Adjusts the rendered spec to the item's own properties and to its owner's settings.
    fn adapt(rendered: Value, _item: &Value, _owner: &Settings) -> Value {
        rendered
    }

    fn policy(&self) -> Policy;

    fn run(
        &self,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Applies the side effects of a [`Family::Config`] action, once its result has passed every
    /// assert.
    fn commit(
        &self,
        _: &Context<'_>,
    ) -> impl Future<Output = Result<Option<Output>, Failure>> + Send {
        async { Ok(None) }
    }

    fn parse(rendered: &Value) -> Result<Self, Failure> {
        read_spec(rendered)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// It finds things for later steps, and sets `count` whenever it has an answer, even an empty one.
    Lookup,
    Check,
    Config,
}

/// What a field of a spec is for. A secret in a field with no role makes the answer secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// A URL or an address that names the target.
    Host,
    /// Another URL, address or name, of which a message may show a part.
    Location,
    /// It is used here and is not sent, as a root certificate is.
    Local,
    /// It obtains a secret that is then sent, whatever it holds itself.
    Login,
    /// It authenticates reports to the step, and is not sent. In a daemon, a step with one has an
    /// inbox and runs when that changes. Other commands skip the step.
    ReportToken,
}

/// What the engine does around an action, as that action's spec asks.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub(crate) allow_empty: bool,
    /// How long the last good answer stands in for a missing one.
    pub(crate) stale_for: Duration,
    pub(crate) max_duration: Option<Duration>,
    /// For `addresses: all`, the host whose addresses each get a result.
    pub(crate) each_address_of: Option<Box<Result<Dial, Failure>>>,
}

pub(crate) const DEFAULT_STALE_FOR: Duration = Duration::seconds(3600);

impl Policy {
    pub(crate) fn of_lookup(allow_empty: bool, stale_for: Option<Duration>) -> Policy {
        Policy {
            allow_empty,
            stale_for: stale_for.unwrap_or(DEFAULT_STALE_FOR),
            ..Policy::default()
        }
    }

    pub(crate) fn of_network_check(
        max_duration: Option<Duration>,
        addresses: Addresses,
        dial: impl FnOnce() -> Result<Dial, Failure>,
    ) -> Policy {
        Policy {
            max_duration,
            each_address_of: (addresses == Addresses::All).then(|| Box::new(dial())),
            ..Policy::default()
        }
    }
}

/// Declares a constant for each of an action's own result fields, and `RESULT`, which lists them
/// after the shared ones in brackets. So a field that can be set has always been declared.
macro_rules! result_fields {
    ([$($shared:expr),*] $($name:ident = $field:expr;)*) => {
        $(const $name: &$crate::results::Field = &$field;)*
        const RESULT: &[&$crate::results::Field] = &[$($shared,)* $($name,)*];
    };
}
pub(crate) use result_fields;

pub(crate) fn read_spec<T: DeserializeOwned>(rendered: &Value) -> Result<T, Failure> {
    value::from_value(rendered).map_err(|error| unusable(error.to_string()))
}

/// The failure for a field whose value cannot be used. Literal values were validated at load, so
/// the value came from a template.
pub(crate) fn unusable(why: impl Into<String>) -> Failure {
    Failure::new(Reason::Template, why)
}
