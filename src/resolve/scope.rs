//! The names that an expression may read.

use crate::value::{Map, Value};

#[derive(Clone, Debug)]
pub(crate) struct Scope<'a>(Layer<'a>);

#[derive(Clone, Debug)]
enum Layer<'a> {
    Root(Map),
    Inner(&'static str, Value, &'a Scope<'a>),
}

impl Scope<'_> {
    pub(crate) fn new(names: Map) -> Self {
        Scope(Layer::Root(names))
    }

    /// This scope and one more name, with nothing copied.
    pub(crate) fn with(&self, name: &'static str, value: Value) -> Scope<'_> {
        Scope(Layer::Inner(name, value, self))
    }

    pub(super) fn get(&self, wanted: &str) -> Option<&Value> {
        match &self.0 {
            Layer::Root(names) => names.get(wanted),
            Layer::Inner(name, value, _) if *name == wanted => Some(value),
            Layer::Inner(_, _, outer) => outer.get(wanted),
        }
    }

    pub(super) fn names(&self) -> Vec<&str> {
        match &self.0 {
            Layer::Root(names) => names.iter().map(|(name, _)| name).collect(),
            Layer::Inner(name, _, outer) => [vec![*name], outer.names()].concat(),
        }
    }
}
