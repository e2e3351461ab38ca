//! The language of `${ … }`: CEL, with the extensions that Flux enables.
//!
//! The `cel` crate parses it and supplies the functions over text, times and bytes (`library`).
//! The tree is walked here, because the crate's evaluator cannot be bounded: it copies a value each
//! time that a list or a macro holds it, and a loop goes on after a counter has failed.

mod analysis;
mod datum;
mod division;
mod duration;
mod evaluate;
mod extensions;
mod functions;
mod library;
mod lower;
mod objects;
mod parse;
mod strings;
mod tokens;

use std::ops::Range;

pub(super) use evaluate::{evaluate, operands};
#[cfg(test)]
pub(super) use library::{FUNCTIONS, METHODS};
pub(super) use lower::compile;
pub(crate) use tokens::{Token, cel_tokens};

use datum::Datum;

#[derive(Debug)]
pub(super) struct Node {
    kind: NodeKind,
    /// The node's byte range in the source.
    span: Range<usize>,
}

#[derive(Debug)]
enum NodeKind {
    Constant(Datum),
    Name(String),
    /// A macro's variable, by how many others enclose it.
    Local(usize),
    /// A parent and a key.
    Get(Access, Box<[Node; 2]>),
    Not(Box<Node>),
    /// `||` when the outcome that decides it is true, `&&` when it is false.
    Logic(bool, Box<[Node; 2]>),
    /// The condition, then its two outcomes.
    If(Box<[Node; 3]>),
    List(Vec<Element>),
    Map(Vec<(Node, Element)>),
    /// The range, the condition of a three-argument `map`, and the body.
    Macro(Macro, Box<Node>, Option<Box<Node>>, Box<Node>),
    /// An operator or a function. A method's receiver is its first operand.
    Call(library::Callee, Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    /// `a.b`, `a[b]`
    Required,
    /// `a.?b`, `a[?b]`
    Optional,
    /// `has(a.b)`
    Presence,
}

#[derive(Debug)]
struct Element {
    value: Node,
    /// Whether it is written with `?`, which leaves out an empty optional.
    is_optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Macro {
    All,
    Exists,
    ExistsOne,
    Filter,
    Map,
    OptMap,
    OptFlatMap,
}
