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

    /// At load: reports what can be known before any template is rendered, and the schema cannot say.
    fn validate(written: &mut Literal<'_>);

    /// Whether it is sure to see no certificate as it is written, although its kind can.
    fn is_plaintext(_written: &Value) -> bool {
        false
    }

    /// The default name of its result, from its spec as rendered and redacted.
    fn target(shown: &Value, own_namespace: &str) -> Option<String>;

    /// Its spec as rendered, changed for what the item says of itself and for its owner's settings.
    fn adapt(rendered: Value, _item: &Value, _owner: &Settings) -> Value {
        rendered
    }

    fn policy(&self) -> Policy;

    fn run(
        &self,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// For [`Family::Config`]: what it changes in the world, once its result has passed every assert.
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
    /// It admits a report to the step, and is not sent. A step with one has an inbox in a daemon, runs
    /// when that changes, and is skipped by any other command.
    ReportToken,
}

/// What the engine does around an action, as that action's spec asks.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    pub(crate) allow_empty: bool,
    /// How long the last good answer stands in for a missing one.
    pub(crate) stale_for: Duration,
    pub(crate) max_duration: Option<Duration>,
    /// A host of which each address gets a result of its own.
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

/// A field's value cannot be used. Literal values were judged at load, so a template gave it.
pub(crate) fn unusable(why: impl Into<String>) -> Failure {
    Failure::new(Reason::Template, why)
}
