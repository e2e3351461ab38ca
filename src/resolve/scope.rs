//! The names that an expression may read, and the allowance that pays for it.

use crate::budget::{Allowance, Exceeded};
use crate::value::{Map, Value};

#[derive(Clone)]
pub(crate) struct Scope<'a> {
    layer: Layer<'a>,
    /// Without an allowance, only the limits of each expression apply.
    pub(super) allowance: Option<&'a Allowance>,
}

#[derive(Clone)]
enum Layer<'a> {
    Root(Map),
    Inner(&'static str, Value, &'a Scope<'a>),
}

impl<'a> Scope<'a> {
    pub(crate) fn new(names: Map) -> Self {
        Scope {
            layer: Layer::Root(names),
            allowance: None,
        }
    }

    pub(crate) fn charged_to(self, allowance: &'a Allowance) -> Self {
        Scope {
            allowance: Some(allowance),
            ..self
        }
    }

    /// Returns this scope with one more name, without copying it.
    pub(crate) fn with(&self, name: &'static str, value: Value) -> Scope<'_> {
        Scope {
            layer: Layer::Inner(name, value, self),
            allowance: self.allowance,
        }
    }

    pub(super) fn get(&self, wanted: &str) -> Option<&Value> {
        match &self.layer {
            Layer::Root(names) => names.get(wanted),
            Layer::Inner(name, value, _) if *name == wanted => Some(value),
            Layer::Inner(_, _, outer) => outer.get(wanted),
        }
    }

    pub(super) fn names(&self) -> Vec<&str> {
        match &self.layer {
            Layer::Root(names) => names.iter().map(|(name, _)| name).collect(),
            Layer::Inner(name, _, outer) => [vec![*name], outer.names()].concat(),
        }
    }

    /// Pays for writing this many bytes and for keeping them.
    pub(super) fn pay_for(&self, bytes: usize) -> Result<(), Exceeded> {
        self.allowance.map_or(Ok(()), |it| it.scan(bytes))?;
        self.reserve(bytes)
    }

    pub(super) fn reserve(&self, bytes: usize) -> Result<(), Exceeded> {
        self.allowance.map_or(Ok(()), |it| it.reserve(bytes))
    }
}
