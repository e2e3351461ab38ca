//! The language of `$( … )`: minijinja's expressions.
//!
//! minijinja parses them, and does arithmetic and most filters (`bridge`). Paths, comparisons and
//! logic are evaluated here, because its own rules would let a mistake pass for an answer: it
//! orders null before numbers, and carries a missing value along as "undefined".

mod analysis;
mod bridge;
mod cost;
mod evaluate;
mod filters;
mod lists;
mod lower;
mod tokens;

use std::ops::Range;

pub(super) use evaluate::{evaluate, operands};
#[cfg(test)]
pub(super) use filters::{FILTERS, TESTS};
pub(super) use lower::compile;

use crate::value::Value;

#[derive(Debug)]
pub(super) struct Node {
    kind: NodeKind,
    /// The node's byte range in the source.
    span: Range<usize>,
    /// Whether a `default` or an `is defined` further out allows for its absence.
    guarded: bool,
    /// Whether it is itself the subject of `is defined`, so that its value is never read.
    is_tested: bool,
}

#[derive(Debug)]
enum NodeKind {
    Constant(Value),
    Name(String),
    /// A parent and a key.
    Get(Box<[Node; 2]>),
    Not(Box<Node>),
    And(Box<[Node; 2]>),
    Or(Box<[Node; 2]>),
    /// The condition, then its two outcomes.
    If(Box<[Node; 3]>),
    /// `a < b <= c`: the first operand, then the name of each test and what it compares with.
    Compare(Box<Node>, Vec<(&'static str, Node)>),
    Apply(Operation, Operands<Node>),
}

#[derive(Debug)]
enum Operation {
    List,
    /// The operands are keys and values in turn.
    Map,
    Concatenate,
    /// An operator written over `a`, `b`, `c` and `d`, as in `a + b`.
    Operator(&'static str),
    Filter(String),
    Test(String),
    Function(String),
}

/// For a filter or a test, the first operand is the subject.
#[derive(Debug)]
struct Operands<T> {
    positional: Vec<T>,
    named: Vec<(String, T)>,
}

impl<T> From<Vec<T>> for Operands<T> {
    fn from(positional: Vec<T>) -> Operands<T> {
        Operands {
            positional,
            named: Vec::new(),
        }
    }
}

/// The arguments of a filter or a test, without its subject.
#[derive(Clone, Copy, Default)]
struct Arguments<'a> {
    positional: &'a [Value],
    named: &'a [(String, Value)],
}

impl<'a> Arguments<'a> {
    fn get(self, name: &str) -> Option<&'a Value> {
        self.named
            .iter()
            .find(|(given, _)| given == name)
            .map(|(_, value)| value)
    }

    /// Returns one value for each of `names`, whether it was given by position or by name.
    fn bind<const N: usize>(
        self,
        names: [&str; N],
    ) -> Result<[Option<&'a Value>; N], super::Error> {
        if let Some((name, _)) = self
            .named
            .iter()
            .find(|(name, _)| !names.contains(&&**name))
        {
            return Err(super::Error::invalid(format!("unknown argument {name:?}")));
        }
        if self.positional.len() > N {
            return Err(super::Error::invalid("too many arguments"));
        }
        let mut positional = self.positional.iter();
        Ok(names.map(|name| positional.next().or_else(|| self.get(name))))
    }

    fn split_first(self) -> Option<(&'a Value, Arguments<'a>)> {
        let (first, positional) = self.positional.split_first()?;
        Some((first, Arguments { positional, ..self }))
    }
}
