//! An [`Action`] with its type erased, as the engine and the schema see it.

use futures::FutureExt;
use futures::future::BoxFuture;

use super::{Action, Context, Family, Literal, Policy, Role};
use crate::owner::Settings;
use crate::results::{Failure, Field, Findings, Output, Type};
use crate::spec::inlined_schema;
use crate::value::Value;

/// What one type of action declares. [`Action`] describes each part.
pub(crate) struct ActionKind {
    pub(crate) name: &'static str,
    pub(crate) family: Family,
    pub(crate) dials: bool,
    pub(crate) uses_cookies: bool,
    pub(crate) result: &'static [&'static Field],
    pub(crate) roles: &'static [(&'static str, Role)],
    pub(crate) schema: fn() -> serde_json::Value,
    pub(crate) validate: fn(&mut Literal<'_>),
    pub(crate) is_plaintext: fn(&Value) -> bool,
    pub(crate) target: fn(&Value, &str) -> Option<String>,
    pub(crate) adapt: fn(Value, &Value, &Settings) -> Value,
    parse: fn(&Value) -> Parsed,
}

type Parsed = Result<Box<dyn AnyAction>, Failure>;

impl ActionKind {
    pub(crate) const fn of<A: Action>() -> ActionKind {
        ActionKind {
            name: A::NAME,
            family: A::FAMILY,
            dials: A::DIALS,
            uses_cookies: A::USES_COOKIES,
            result: A::RESULT,
            roles: A::ROLES,
            schema: inlined_schema::<A>,
            validate: A::validate,
            is_plaintext: A::is_plaintext,
            target: A::target,
            adapt: A::adapt,
            parse: |rendered| Ok(Box::new(A::parse(rendered)?)),
        }
    }

    pub(crate) fn parse(&self, rendered: &Value) -> Parsed {
        (self.parse)(rendered)
    }

    /// The lists that a lookup gives, which `forEach` joins over its items.
    pub(crate) fn lists(&self) -> impl Iterator<Item = &'static str> {
        let is_list = |field: &&&Field| matches!(field.r#type, Type::List(_));
        let lists = self.result.iter().filter(is_list).map(|field| field.name);
        lists.filter(|_| self.family == Family::Lookup)
    }

    /// The field with [`Role::ReportToken`], if its steps take reports.
    pub(crate) fn report_token(&self) -> Option<&'static str> {
        let found = (self.roles.iter()).find(|(_, role)| *role == Role::ReportToken);
        found.map(|(field, _)| *field)
    }

    pub(crate) fn field(&self, name: &str) -> Option<&'static Field> {
        self.result.iter().copied().find(|field| field.name == name)
    }
}

/// One rendered action, ready to run.
pub(crate) trait AnyAction: Send + Sync {
    fn policy(&self) -> Policy;

    fn run<'a>(
        &'a self,
        context: &'a Context<'a>,
        found: &'a mut Findings,
    ) -> BoxFuture<'a, Result<(), Failure>>;

    fn commit<'a>(
        &'a self,
        context: &'a Context<'a>,
    ) -> BoxFuture<'a, Result<Option<Output>, Failure>>;
}

impl<A: Action> AnyAction for A {
    fn policy(&self) -> Policy {
        Action::policy(self)
    }

    fn run<'a>(
        &'a self,
        context: &'a Context<'a>,
        found: &'a mut Findings,
    ) -> BoxFuture<'a, Result<(), Failure>> {
        Action::run(self, context, found).boxed()
    }

    fn commit<'a>(
        &'a self,
        context: &'a Context<'a>,
    ) -> BoxFuture<'a, Result<Option<Output>, Failure>> {
        Action::commit(self, context).boxed()
    }
}
